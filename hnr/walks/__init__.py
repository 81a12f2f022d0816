"""The table of walks, and the choice among them."""

import math

from hnr.errors import InputError
from hnr.frame import Frame
from hnr.walks.base import Walk
from hnr.walks.billiard import Billiard
from hnr.walks.callback import (
    AskingBallWalk,
    AskingCoordinate,
    AskingHitAndRun,
    WideAskingCoordinate,
)
from hnr.walks.corrected import CorrectedBilliard, WideCorrectedBilliard
from hnr.walks.line import BallWalk, Coordinate, HitAndRun

WALKS: list[type[Walk]] = [Billiard, Coordinate, HitAndRun, BallWalk]
WALKS += [CorrectedBilliard, AskingCoordinate, AskingHitAndRun, AskingBallWalk]
WALKS += [WideCorrectedBilliard, WideAskingCoordinate]


def check_name(name: str) -> None:
    """Refuse a name that is no walk's."""
    names = ["auto", *dict.fromkeys(kind.name for kind in WALKS)]
    if name not in names:
        raise InputError(f"walk must be one of {', '.join(map(repr, names))}, not {name!r}")


def ranked(name: str, frame: Frame) -> list[type[Walk]]:
    """Return the walks that answer to `name` and apply to `frame`, the likely fastest first."""
    usable = [kind for kind in WALKS if kind.obstacle(frame) is None]
    chosen = [kind for kind in usable if name in ("auto", kind.name)]
    if not chosen:
        # A walk's forms for a user's function come after its form for closed-form problems.
        obstacles = [kind.obstacle(frame) for kind in WALKS if kind.name == name]
        obstacle = obstacles[frame.calls_back]
        others = ", ".join(repr(kind.name) for kind in usable)
        raise InputError(f"walk={name!r} does not apply to {obstacle}; use 'auto', {others}")
    return sorted(chosen, key=lambda kind: math.prod(kind.forecast(frame)))
