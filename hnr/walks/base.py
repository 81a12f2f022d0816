"""What every walk offers to `hnr.chains`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from hnr import threads
from hnr.checks import Array
from hnr.frame import Frame

Streams = NDArray[np.uint64]
Tally = NDArray[np.int64] | None


class Walk(ABC):
    """A Markov kernel that leaves the law of `frame` invariant. It never changes once built.

    `settings` holds, as arrays, all that warm-up has chosen. A walk is rebuilt from its frame and
    settings alone, so it can be saved, or sent to another machine.

    Costs are operation counts, weighted to read as nanoseconds of one AVX-512 core.
    """

    name: ClassVar[str]
    chains: ClassVar[int]  # the default number
    group: ClassVar[int]  # chains that share a random stream, and so cannot be parted
    batch: ClassVar[int]  # chains that the kernel runs for the price of one
    caution: ClassVar[float] = 1.0  # extra thinning, for traps too rare for a pilot run to meet
    adapts: ClassVar[bool] = False  # whether `adapted` does anything

    def __init__(self, frame: Frame, settings: Mapping[str, Any] | None = None) -> None:
        self.frame = frame
        self.settings = dict(settings or {})
        self._prepared: Any = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.frame, self.settings)

    @classmethod
    @abstractmethod
    def obstacle(cls, frame: Frame) -> str | None:
        """Return what keeps the walk from applying to `frame`, if anything."""

    @classmethod
    @abstractmethod
    def forecast(cls, frame: Frame) -> tuple[float, float]:
        """Guess the steps to an independent draw, and the cost of each, if `frame` is isotropic."""

    @classmethod
    def fewest_steps(cls, frame: Frame) -> int | None:
        """Return the steps to a draw on the kindest body, or None if "auto" need not try them."""
        return None

    @classmethod
    def basis(cls, frame: Frame) -> Array | None:
        """Return a matrix by which to transform `frame` first, if the walk needs one."""
        return None

    @property
    def cost(self) -> float:
        """The cost of one step of one chain."""
        return self.forecast(self.frame)[1]

    @property
    def threaded(self) -> bool:
        """Whether `advance` may run on several threads at once."""
        return True

    @abstractmethod
    def prepare(self) -> Any:
        """Build the arrays that `advance` reads."""

    def ready(self) -> Any:
        """Return what `prepare` built, which it does once."""
        if self._prepared is None:
            with threads.serial_blas():
                self._prepared = threads.interruptible(self.prepare, self.frame.flops)
        return self._prepared

    @abstractmethod
    def advance(self, points: Array, streams: Streams, thin: int, lazy: bool, out: Array) -> Tally:
        """Fill `out` (draws, chains, dim), and update `points` and `streams` in place.

        What a chain does depends only on its own group, and not on how the draws are split
        between calls. Any counts that `adapted` needs are returned.
        """

    def adapted(self, tally: Tally, steps: int) -> tuple[Self, bool]:
        """Return the walk retuned by the counts of `steps` steps, and whether that is the end."""
        return self, True
