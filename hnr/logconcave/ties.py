"""Keep rounded data from looking like spikes when a few finer values lie among them."""

import numpy as np

from hnr.checks import Array
from hnr.logconcave.sample import Sample

SAME = 1e-9  # of the usual spacing; 0.1 + 0.2 and 0.3 are one rounded value
LIGHT = 1 / 8  # a value with this share of a nearby one's mass is not on the rounding grid
FINE_GRID, FINE_GRID_MASS = 12, 0.1  # so many ties are no spikes; fewer need most of the data
WINDOW_DOUBLINGS = 5  # "nearby" is within 2^5 values


def absorb_strays(sample: Sample) -> tuple[Array, Array]:
    """Return values and masses, with strays moved onto the grid that the others are rounded to."""
    values, masses = sample.values, sample.masses
    if sample.step or not 3 <= len(values) < sample.size:
        return values, masses
    heavy = masses * sample.size > 1.5
    if masses.sum(where=heavy) <= FINE_GRID_MASS:
        return values, masses
    peaks = masses.copy()
    for shift in 2 ** np.arange(WINDOW_DOUBLINGS):
        peaks[shift:] = np.maximum(peaks[shift:], peaks[:-shift])
        peaks[:-shift] = np.maximum(peaks[shift:], peaks[:-shift])
    heavy &= masses >= LIGHT * peaks
    grid = values[heavy]
    if len(grid) < 3 or masses.sum(where=heavy) <= (
        0.5 if len(grid) < FINE_GRID else FINE_GRID_MASS
    ):
        return values, masses
    grid = grid[np.diff(grid, prepend=-np.inf) > SAME * np.quantile(np.diff(grid), 0.75)]
    spacings = np.diff(grid)
    reach = np.minimum(np.append(spacings, np.inf), np.append(np.inf, spacings))
    reach = np.minimum(reach, np.median(spacings)) * 0.5001  # halfway, whatever the round-off
    nearest = np.searchsorted(grid[:-1] + spacings / 2, values)
    moved = np.where(np.abs(values - grid[nearest]) <= reach[nearest], grid[nearest], values)
    firsts = np.flatnonzero(np.diff(moved, prepend=-np.inf) > 0)
    return moved[firsts], np.add.reduceat(masses, firsts)
