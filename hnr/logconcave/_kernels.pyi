from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from hnr.checks import Array

Indices: TypeAlias = NDArray[np.intp]
Flags: TypeAlias = NDArray[np.uint8]

TIE: float

def segment_moments(nodes: Array, logs: Array, step: float, out: Array) -> None: ...
def evaluate(
    function: int, nodes: Array, logs: Array, below: Array, step: float, x: Array, out: Array
) -> None: ...
def maximise(
    nodes: Array,
    weights: Array,
    step: float,
    tolerance: float,
    logs: Array,
    bends: Flags,
    gains: Array,
) -> None: ...
def bin_linearly(
    values: Array, masses: Array, chosen: Indices, weights: Array, inner: Array
) -> None: ...
def merge_ties(values: Array, masses: Array) -> int: ...
def fit_lines(edges: Array, masses: Array, breaks: Indices, out: Array) -> None: ...
def largest_union(excess: Array, price: float) -> float: ...
def likeliest_ratios(
    seen: Array,
    expected: Array,
    ratios: Array,
    entry: float,
    switch: float,
    band: float,
    origins: Flags,
    states: Indices,
) -> None: ...
def relax(
    pieces: Array,
    step: float,
    reward: float,
    places: Indices,
    levels: Array,
    heights: Array,
    tails: Indices,
    heads: Indices,
    best: Array,
    taken: Flags,
) -> None: ...
