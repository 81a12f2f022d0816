"""The walk on a single point."""

from hnr.checks import Array
from hnr.frame import Frame
from hnr.walks.base import Streams, Tally, Walk


class Still(Walk):
    """There is nowhere to go, whichever walk was asked for."""

    name = "still"
    chains, group, batch = 16, 16, 16

    @classmethod
    def obstacle(cls, frame: Frame) -> str | None:
        return "a body of more than one point" if frame.dim else None

    @classmethod
    def forecast(cls, frame: Frame) -> tuple[float, float]:
        return 1, 1

    def prepare(self) -> tuple[()]:
        return ()

    def advance(self, points: Array, streams: Streams, thin: int, lazy: bool, out: Array) -> Tally:
        return None
