"""Measure how a walk mixes, in the terms of Chen and Eldan's paper on hit-and-run."""

from hnr.mixing.bounds import core_share_bound, distance_bound, mixing_time_bound
from hnr.mixing.chain import conductance, dirichlet_form, distance_to_stationarity
from hnr.mixing.core import core_share
from hnr.mixing.kernel import step_size, transition_density
from hnr.mixing.measurement import Measurement

__all__ = [
    "Measurement",
    "conductance",
    "core_share",
    "core_share_bound",
    "dirichlet_form",
    "distance_bound",
    "distance_to_stationarity",
    "mixing_time_bound",
    "step_size",
    "transition_density",
]
