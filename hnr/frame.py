"""A sampling problem in one system of coordinates."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hnr.bodies.region import Region
from hnr.checks import Array
from hnr.targets import Target
from hnr.threads import interruptible


def triangular(matrix: Array) -> Array:
    """Return the square R for which ``|R y| = |matrix @ y|``."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


@dataclass(frozen=True, eq=False)
class Frame:
    """A target on a region, both in the region's coordinates `y`.

    `inner_scale` is about the law's least standard deviation in any direction: 1 once rounded.
    A `raw` frame has the user's own lengths and axes.
    """

    region: Region
    target: Target
    inner_scale: float = 1.0
    raw: bool = False

    @property
    def dim(self) -> int:
        return self.region.dim

    @property
    def flops(self) -> float:
        """About what a change of coordinates costs."""
        return 2.0 * self.dim**2 * (len(self.region.A) + len(self.region.matrix) + self.dim)

    @cached_property
    def potential(self) -> tuple[Array, Array]:
        """`F` and `c` of the closed-form part of the target, ``exp(-|F y|^2 / 2 - c y)``.

        `F` has at most `dim` rows.
        """
        factor, slope = self.target.potential(self.region.matrix, self.region.shift)
        return triangular(factor) if len(factor) > self.dim else factor, slope

    @property
    def is_tilted(self) -> bool:
        """Whether the closed-form part of the target varies."""
        return any(part.any() for part in self.potential)

    @property
    def calls_back(self) -> bool:
        """Whether a step must call a function of the user's."""
        return bool(self.region.oracles) or self.target.log_density is not None

    def transform(self, matrix: Array, shift: Array) -> "Frame":
        """Return the same problem in the coordinates `z` of ``y = matrix @ z + shift``."""
        region = interruptible(lambda: self.region.transform(matrix, shift), self.flops)
        return replace(self, region=region)

    def stripped(self) -> "Frame":
        """Return what a walk needs of the frame: less to send, without the map to the user."""
        if self.calls_back:
            return self
        bare = replace(self.region, matrix=np.zeros((0, self.dim)), shift=np.zeros(0))
        frame = Frame(bare, Target(), self.inner_scale, self.raw)
        vars(frame)["potential"] = self.potential
        return frame
