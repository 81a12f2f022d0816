"""Find spikes among a few coarse cells, such as one count that is too common.

Among fine cells a spike towers over the fit. Among coarse ones it may only double a cell, and a
log-concave fit would bend to meet it halfway. Its neighbours give it away.
"""

import numpy as np

from hnr.logconcave.histogram import Histogram

COARSE_MASS, COARSE_COUNT = 0.015, 20  # a cell with less is left to the refinement
NEIGHBOURS = 4  # one more than a parabola needs, so that they can be checked against each other
CONVEX = 1.5  # standard errors by which a spike breaks concavity; a true corner does not
ABOVE = 3.2  # standard errors by which it stands above its neighbours' parabola
CLIFF = 8.0  # a cell between two that differ by this factor may be the end of the support
MISFIT = 0.05  # in log-density, that a smooth law's neighbours may show beyond their noise


def without_spikes(histogram: Histogram) -> Histogram:
    """Return the histogram with each spike cut down to what its neighbours suggest."""
    masses, size = histogram.masses, histogram.size
    suspects = np.flatnonzero(masses > max(COARSE_MASS, COARSE_COUNT / size))
    if not suspects.size or len(masses) <= NEIGHBOURS:
        return histogram
    first = (suspects - NEIGHBOURS // 2).clip(0, len(masses) - NEIGHBOURS - 1)
    around = first[:, None] + np.arange(NEIGHBOURS)
    around += around >= suspects[:, None]
    widths, counts = np.diff(histogram.edges), masses * size
    even = np.abs(widths[around] / widths[suspects, None] - 1) < MISFIT
    usable = (even & (counts[around] > 0.5)).all(axis=1)
    beside = masses[np.clip([suspects - 1, suspects + 1], 1, len(masses) - 2)]
    usable &= beside.max(axis=0) < CLIFF * beside.min(axis=0)
    suspects, around = suspects[usable], around[usable]
    if not suspects.size:
        return histogram

    logs, variances = np.log(counts), 1 / counts
    powers = (around - suspects[:, None])[..., None] ** np.arange(3)
    weights = 1 / (variances[around] + (MISFIT / ABOVE) ** 2)
    covariance = np.linalg.inv(np.einsum("sni,sn,snj->sij", powers, weights, powers))
    parabola = np.einsum("sij,snj,sn->si", covariance, powers, weights * logs[around])
    misfit = logs[around] - np.einsum("sni,si->sn", powers, parabola)
    smooth = (weights * misfit**2).sum(axis=1) < ABOVE**2
    smooth &= parabola[:, 2] < ABOVE * np.sqrt(covariance[:, 2, 2])
    above = (logs[suspects] - parabola[:, 0]) / np.sqrt(covariance[:, 0, 0] + variances[suspects])

    # Second differences about the cells to the left and right; NaN where there are none.
    bends = np.pad(np.diff(logs, 2), 2, constant_values=np.nan)
    errors = np.pad(np.convolve(variances, [1, 4, 1], "valid") ** 0.5, 2, constant_values=np.nan)
    left, right = (bends / errors)[[suspects, suspects + 2],]
    convex = np.fmax(np.fmax(left, right), (left + right) / 1.5) > CONVEX

    scores = np.zeros(len(masses))
    scores[suspects] = np.where(smooth & convex & (above > ABOVE), above, 0)
    spikes = scores[suspects] > scores[around].max(axis=1)
    masses = masses.copy()
    masses[suspects[spikes]] = np.exp(parabola[spikes, 0]) / size
    return histogram._replace(masses=masses / masses.sum(), size=size * masses.sum())
