"""Turn a sampler's options into chains that are ready to draw."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from hnr import checks, limits, threads, walks
from hnr.bodies.base import Body
from hnr.chains import Chains, Crew
from hnr.checks import Array
from hnr.errors import InputError
from hnr.frame import Frame, triangular
from hnr.progress import Progress
from hnr.rounding.isotropic import Rounding
from hnr.rounding.probe import first_guess
from hnr.rounding.warmup import BURN_IN, Tuned, fastest, settle, tune
from hnr.targets import Target
from hnr.walks.base import Walk
from hnr.walks.still import Still

FORGETTING = 6  # after this many independent draws, a start leaves a correlation of about 1e-6
KEEP_GIVEN = 8.0  # a user's rounding is corrected only if variances are off by this factor
SAME_HULL = 1e-6  # the share of a rounding's axis that round-off may put outside the body's hull


@dataclass(frozen=True)
class Options:
    """The checked options of `Sampler` that bear on the draws."""

    walk: str
    chains: int | None
    thin: int | None
    warmup: int | None
    rounding: bool | Rounding
    start: Array | None
    lazy: bool

    @classmethod
    def checked(
        cls,
        walk: str,
        chains: int | None,
        thin: int | None,
        warmup: int | None,
        rounding: bool | Rounding,
        start: ArrayLike | None,
        lazy: bool,
    ) -> "Options":
        walks.check_name(walk)
        if not isinstance(rounding, bool | np.bool_ | Rounding):
            raise InputError(f"rounding must be True, False or a Rounding, not {rounding!r}")
        if chains is not None:
            limits.check("chains", checks.count("chains", chains, 1), limits.CHAINS)
        for name, steps, least in ("thin", thin, 1), ("warmup", warmup, 0):
            if steps is not None:
                limits.check(name, checks.count(name, steps, least), limits.STEPS)
        return cls(
            walk,
            None if chains is None else int(chains),
            None if thin is None else int(thin),
            None if warmup is None else int(warmup),
            rounding,
            None if start is None else checks.floats("start", start),
            bool(lazy),
        )


@dataclass(frozen=True)
class Plan:
    """A finished set-up, which independent samplers can share.

    `origin` holds the chains before their `warmup`. Chains that begin there anew are independent
    of the first ones after `rewarm` steps.
    """

    origin: Chains
    thin: int
    warmup: int
    rewarm: int
    rounded: bool


def _starts(body: Body, options: Options) -> Array | None:
    """Return the user's starting points as rows, each checked to be in the body."""
    start, size = options.start, body.ambient_dim
    if start is None:
        return None
    if start.ndim != 2 or start.shape[1] != size or not len(start):
        start = checks.vector("start", start, size)[None]
    if len(start) != 1 and options.chains not in (None, len(start)):
        raise InputError(f"start has {len(start)} points, but there are {options.chains} chains")
    outside = np.flatnonzero(~body.contains(start))
    if outside.size:
        raise InputError(f"start{f'[{outside[0]}]' if len(start) > 1 else ''} is outside the body")
    return start


def _given_frame(body: Body, target: Target, rounding: Rounding) -> Frame:
    """Put the body itself in the rounding's coordinates, so that a stray one changes no law."""
    if rounding.source is body:
        return Frame(rounding.region, target)
    if rounding.matrix.shape == (body.ambient_dim, body.dim) and body.contains(rounding.shift):
        base = body.region(rounding.shift)
        change = Rounding(base).inverse @ rounding.matrix
        error = np.abs(base.matrix @ change - rounding.matrix).max(axis=1)
        if (error <= SAME_HULL * np.abs(rounding.matrix).max(axis=1)).all():
            region = base.transform(change, np.zeros(body.dim))
            if region.holds(np.zeros(body.dim)):
                return Frame(region, target)
    raise InputError("rounding was made for another body")


def _unrounded(frame: Frame) -> tuple[Frame, Array]:
    """Return the frame with the user's own lengths and axes, and the matrix that maps into it."""
    matrix = frame.region.matrix
    full = len(matrix) == frame.dim
    into = matrix if full else triangular(matrix)
    raw = frame.transform(np.linalg.inv(into), np.zeros(frame.dim))
    region = replace(raw.region, matrix=np.eye(frame.dim)) if full else raw.region
    return Frame(
        region, frame.target, float(np.linalg.svd(into, compute_uv=False)[-1]), raw=True
    ), into


def _tuned(
    settled: Tuned,
    frame: Frame,
    into: Array | None,
    options: Options,
    rng: np.random.Generator,
    crew: Crew,
) -> Tuned:
    """Choose the walk, and measure its thinning on `frame`."""

    def measure(kind: type[Walk], lazy: bool) -> Tuned:
        points = settled.points(kind.chains, crew)
        tuned = tune(kind, frame, points if into is None else points @ into.T, rng, crew, lazy=lazy)
        assert tuned is not None
        return tuned

    kind = walks.ranked(options.walk, frame)[0]
    best = settled
    if into is not None or type(settled.chains.walk) is not kind:
        best = measure(kind, False)
    if options.walk == "auto":
        best = fastest(best, rng, crew)
    return measure(type(best.chains.walk), True) if options.lazy else best


def make_plan(
    body: Body,
    target: Target,
    options: Options,
    rng: np.random.Generator,
    crew: Crew,
    progress: Progress,
) -> tuple[Plan, Rounding | None]:
    """Round, warm up and tune as far as the options leave to us. Also return the rounding."""
    start = _starts(body, options)
    count = options.chains or (len(start) if start is not None and len(start) > 1 else None)
    given = options.rounding if isinstance(options.rounding, Rounding) else None
    if not body.dim:
        frame = Frame(body.region(), target)
        chains = Chains.start(Still, frame, np.zeros((count or Still.chains, 0)), rng)
        return Plan(chains, options.thin or 1, 0, 0, True), Rounding(frame.region, body)
    walks.ranked(options.walk, Frame(body.region(), target))  # refuse before the long work

    with threads.serial_blas():
        frame = _given_frame(body, target, given) if given else first_guess(body, target, start)
        settled = None
        if options.rounding is True or options.thin is None or options.warmup is None:
            settled = settle(frame, rng, crew, progress, KEEP_GIVEN if given else 1.0)
            frame, given = settled.frame, given if settled.frame is frame else None
        rounding = (given or Rounding(frame.region, body)) if options.rounding else None
        frame, into = (frame, None) if options.rounding else _unrounded(frame)

        kind = walks.ranked(options.walk, frame)[0]
        best = settled if settled and into is None and type(settled.chains.walk) is kind else None
        if settled and options.thin is None:
            progress.note = "choosing the thinning"
            best = _tuned(settled, frame, into, options, rng, crew)
            kind = type(best.chains.walk)

        count = count or kind.chains
        limits.check("chains times dimension", count * frame.dim, limits.ARRAY_VALUES)
        from_start = start is not None and options.warmup is not None
        if start is not None and from_start:
            points = np.broadcast_to(Rounding(frame.region).to_rounded(start), (count, frame.dim))
        elif settled:
            points = settled.points(count, crew)
            points = points if into is None else points @ into.T
        else:
            points = np.zeros((count, frame.dim))

        if best:
            chains = best.chains.restarted(points, rng, options.lazy)
        else:
            chains = Chains.start(kind, frame, points, rng, lazy=options.lazy)
            if kind.adapts:
                # Other chains tune the walk, so that the user's begin where they were asked to.
                scouts = chains.restarted(np.zeros((kind.chains, frame.dim)), rng)
                scouts.burn_in(BURN_IN, crew)
                chains.walk = scouts.walk
    steps = best.thin if best else math.ceil(kind.forecast(frame)[0])
    warmup = options.warmup or 0
    rewarm = warmup if from_start else max(warmup, FORGETTING * steps * (1 + options.lazy))
    return Plan(chains, options.thin or steps, warmup, rewarm, bool(options.rounding)), rounding
