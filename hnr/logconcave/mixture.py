"""Mixtures, grown one component at a time from the best of a few starts."""

from collections.abc import Iterator

import numpy as np

from hnr.checks import Array
from hnr.logconcave.curves import Curve
from hnr.logconcave.histogram import Histogram
from hnr.logconcave.refine import Refinement
from hnr.logconcave.robust import projection

TRIAL_ROUNDS = 15  # enough to rank the starts
FINAL_ROUNDS = 100
BASE_SHARES = (0.2, 0.45)  # of the data, that lie where a wide component stands alone
SMALLEST_PART = 1e-12  # less mass than this is round-off, and no component
MOST_SPLITS = 3  # only the components that fit worst are worth splitting


def fit_mixture(histogram: Histogram, k: int, guarded: bool) -> list[Curve]:
    """Return `k` log-concave functions whose sum is close to the data."""
    best = _tried(histogram, [projection(histogram)(0.0)])
    for _ in range(k - 1):
        best = min((_tried(histogram, start) for start in _starts(best)), key=Refinement.distance)
    return Refinement(histogram, best.curves(), guarded).finish(FINAL_ROUNDS)


def _tried(histogram: Histogram, start: list[Curve]) -> Refinement:
    trial = Refinement(histogram, start)
    trial.run(TRIAL_ROUNDS)
    return trial


def _starts(fit: Refinement) -> Iterator[list[Curve]]:
    """Yield rough fits with one more component: for what is left over, or by splitting one."""
    histogram, curves = fit.histogram, fit.curves()

    def rough(masses: Array) -> Curve:
        curve = projection(histogram._replace(masses=masses / masses.sum()))(0.0)
        return curve._replace(logs=curve.logs + np.log(masses.sum()))

    left_over = np.maximum(histogram.masses - fit.expected, 0)
    yield [*curves, rough(left_over if left_over.sum() > SMALLEST_PART else histogram.masses)]

    masses = np.array([component.moments[0] for component in fit.components])
    parts = histogram.masses * (masses / np.maximum(fit.expected, np.finfo(float).tiny))
    errors = (parts - masses).cumsum(axis=1)
    for i in np.argsort(-np.ptp(errors, axis=1), kind="stable")[:MOST_SPLITS].tolist():
        for first in _splits(parts[i], errors[i], np.diff(histogram.edges)):
            second = parts[i] - first
            if min(first.sum(), second.sum()) > SMALLEST_PART:
                yield [*curves[:i], rough(first), rough(second), *curves[i + 1 :]]


def _splits(masses: Array, errors: Array, widths: Array) -> Iterator[Array]:
    """Yield parts of `masses` that might be one component, given a fit's cumulative `errors`."""
    # Side by side: cut at the median, or where the data fall furthest behind the fit.
    end = (np.maximum.accumulate(errors) - errors).argmax()
    valley = (errors[: end + 1].argmax() + end) // 2
    for cut in sorted({int(valley), int(np.searchsorted(masses.cumsum(), masses.sum() / 2))}):
        yield masses * (np.arange(len(masses)) <= cut)
    # One on top of the other: cut at the density that a share of the data lie below.
    densities = masses / widths
    order = densities.argsort(kind="stable")
    for rank in np.searchsorted(masses[order].cumsum(), np.multiply(BASE_SHARES, masses.sum())):
        yield np.minimum(masses, densities[order[rank]] * widths)
