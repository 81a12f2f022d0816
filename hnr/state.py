"""The part of a sampler that changes as it draws."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hnr.chains import Chains
from hnr.checks import Array


@dataclass
class State:
    """The chains, the draws of their last round not yet handed out, and the seed for `spawn`."""

    chains: Chains
    spare: Array
    seed: NDArray[np.uint32]

    @classmethod
    def fresh(cls, chains: Chains, size: int, rng: np.random.Generator) -> "State":
        return cls(chains, np.empty((0, size)), cls.next_seed(rng))

    @staticmethod
    def next_seed(rng: np.random.Generator) -> NDArray[np.uint32]:
        return rng.integers(2**32, size=8, dtype=np.uint32)
