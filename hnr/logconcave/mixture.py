"""Mixtures, grown one component at a time."""

from collections.abc import Iterator

import numpy as np

from hnr.checks import Array
from hnr.logconcave.curves import Curve
from hnr.logconcave.histogram import Histogram
from hnr.logconcave.refine import Refinement
from hnr.logconcave.robust import outline

TRIAL_ROUNDS = 8  # enough to rank the starts
FINAL_ROUNDS = 60


def fit_mixture(histogram: Histogram, k: int, robust: bool) -> list[Curve]:
    """Return `k` log-concave functions whose sum is close to the data."""
    best = Refinement(histogram, [outline(histogram)])
    for _ in range(k - 1):
        best.run(TRIAL_ROUNDS)
        trials = [Refinement(histogram, start) for start in _starts(best)]
        for trial in trials:
            trial.run(TRIAL_ROUNDS)
        best = min(trials, key=Refinement.distance)
    best.run(FINAL_ROUNDS)
    return best.curves()


def _starts(fit: Refinement) -> Iterator[list[Curve]]:
    """Yield rough fits with one more component: for what is left over, or by splitting one."""
    histogram, curves = fit.histogram, fit.curves()

    def rough(masses: Array) -> Curve:
        return outline(histogram._replace(masses=masses))

    left_over = np.maximum(histogram.masses - fit.expected, 0)
    if left_over.any():
        yield [*curves, rough(left_over)]
    for i, component in enumerate(fit.components):
        own = component.moments[0]
        masses = histogram.masses * own / np.maximum(fit.expected, np.finfo(float).tiny)
        below = masses.cumsum()
        cut = np.searchsorted(below, below[-1] / 2)
        first = np.arange(len(masses)) <= cut
        if masses[first].any() and masses[~first].any():
            yield [*curves[:i], rough(masses * first), rough(masses * ~first), *curves[i + 1 :]]
