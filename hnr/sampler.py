"""The sampler that users hold."""

import math
import os
import threading
from collections.abc import Iterator
from concurrent.futures import Executor
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hnr import checks, diagnostics, limits, threads
from hnr.bodies.base import Body
from hnr.chains import Chains, Crew, Output
from hnr.checks import Array, Seed, StrPath
from hnr.errors import ConvergenceError, InputError
from hnr.plan import Options, make_plan
from hnr.progress import Progress
from hnr.rounding.isotropic import Rounding, checked_problem
from hnr.state import State
from hnr.targets import Target
from hnr.trace import Trace

DEFAULT_DRAWS = 1000
RHAT = 1.01
STALLED = 2**16  # draws of each chain that may go to one effective draw before `run` gives up


class Sampler:
    """Draw from `target` on `body`. With no option set, the draws are close to independent.

    Building a sampler does the whole set-up: presolve, rounding, warm-up and tuning.

    Parameters
    ----------
    body
        A `Polytope`, `Ball`, `Ellipsoid`, `ConvexBody`, or an intersection of them.
    target
        `Uniform` (the default), `Gaussian`, `Exponential` or `LogDensity`.
    walk
        "billiard", "coordinate", "hit_and_run", "ball", or "auto" for the fastest that applies.
    chains
        How many chains to run. Threads take whole chains, so use more on a machine of many cores.
    thin, warmup
        Steps of each chain between draws, and before the first. None chooses them.
    rounding
        True, False, or a `Rounding` to reuse.
    start
        One point of the body, or one for each chain. With ``warmup=None`` the warm-up forgets it.
    lazy
        Stay put with probability 1/2 at each step.
    rng
        A seed, `SeedSequence` or `Generator`. On one machine and build it fixes the draws, whatever
        `workers` and `executor` are, and however the calls are split.
    workers
        The most threads to use. None allows every core.
    executor
        A `concurrent.futures.Executor` to run the chains on. The set-up stays local.
    progress
        Whether to show bars. None shows them for long work on a terminal or in a notebook.

    Raises
    ------
    EmptyError, UnboundedError, PrecisionError
        If there is no law to sample, or float64 cannot tell.
    ConvergenceError
        If the chosen walk cannot give close to independent draws in reasonable time.

    Examples
    --------
    >>> import hnr
    >>> sampler = hnr.Sampler(hnr.shapes.simplex(3), rng=0)
    >>> sampler.sample(100_000).mean(axis=0).round(2)
    array([0.25, 0.25, 0.25])
    """

    def __init__(
        self,
        body: Body,
        target: Target | None = None,
        *,
        walk: str = "auto",
        chains: int | None = None,
        thin: int | None = None,
        warmup: int | None = None,
        rounding: bool | Rounding = True,
        start: ArrayLike | None = None,
        lazy: bool = False,
        rng: Seed = None,
        workers: int | None = None,
        executor: Executor | None = None,
        progress: bool | None = None,
    ) -> None:
        options = Options.checked(walk, chains, thin, warmup, rounding, start, lazy)
        generator = checks.generator(rng)
        self._hire(workers, executor, progress)
        self.body, self.target = body, checked_problem(body, target, progress)
        with Progress(progress, "rounding") as bar:
            self._plan, self.rounding = make_plan(
                body, self.target, options, generator, Crew(workers), bar
            )
        self._state = self._begin(self._plan.warmup, generator)

    def _hire(self, workers: int | None, executor: Executor | None, progress: bool | None) -> None:
        threads.count_workers(workers)
        if executor is not None and not hasattr(executor, "submit"):
            raise InputError(f"executor must be a concurrent.futures.Executor, not {executor!r}")
        self._crew, self.progress = Crew(workers, executor), progress
        self._locks: dict[int, threading.Lock] = {}

    def _begin(self, steps: int, rng: np.random.Generator) -> State:
        """Return new chains, `steps` steps on from the plan's origin."""
        chains = self._plan.origin.reseeded(rng)
        if steps:
            with Progress(self.progress, "warm-up", self.chains, "chain") as bar:
                chains.advance(1, steps, Crew(self._crew.workers), progress=bar)
        return State.fresh(chains, self.body.ambient_dim, rng)

    @property
    def walk(self) -> str:
        """The name of the walk in use."""
        return self._plan.origin.walk.name

    @property
    def chains(self) -> int:
        """The number of chains."""
        return len(self._plan.origin.points)

    @property
    def thin(self) -> int:
        """The steps of each chain between draws."""
        return self._plan.thin

    @cached_property
    def rounding(self) -> Rounding | None:
        """The coordinates in which the chains run, or None with ``rounding=False``."""
        chains = self._plan.origin
        return Rounding(chains.outer_frame().region, self.body) if self._plan.rounded else None

    @cached_property
    def _output(self) -> Output:
        region = self._plan.origin.walk.frame.region
        bounds = np.array([[-np.inf], [np.inf]]).repeat(self.body.ambient_dim, axis=1)
        self.body.clip(bounds)
        return Output(region.matrix, region.shift, *bounds)

    def _lock(self) -> threading.Lock:
        """One for each process, since a fork copies a lock that is held as held for ever."""
        return self._locks.setdefault(os.getpid(), threading.Lock())

    def _fill(self, chains: Chains, out: Array) -> None:
        with Progress(self.progress, "sampling", len(out) * self.chains, "draw") as bar:
            chains.advance(len(out), self.thin, self._crew, self._output, bar, out)

    def _take(self, state: State, n: int) -> tuple[Array, State]:
        """Return `n` draws and the state after them. `state` stays as it was, even on Ctrl-C."""
        size, ready = self.body.ambient_dim, len(state.spare)
        if n <= ready:
            return state.spare[:n].copy(), State(state.chains, state.spare[n:], state.seed)
        limits.check_draws(n * size)
        chains, rounds = replace(state.chains), -((ready - n) // self.chains)
        x = np.empty((ready + rounds * self.chains, size))
        x[:ready] = state.spare
        self._fill(chains, x[ready:].reshape(rounds, self.chains, size))
        return x[:n], State(chains, x[n:].copy(), state.seed)

    def sample(self, n: int) -> Array:
        """Return the next `n` draws as rows, taking the chains in turn."""
        n = checks.count("n", n)
        with self._lock():
            x, self._state = self._take(self._state, n)
        return x

    def batches(self, size: int) -> Iterator[Array]:
        """Return an endless iterator over ``sample(size)``, which runs in constant memory."""
        size = checks.count("size", size, 1)
        return (self.sample(size) for _ in iter(int, 1))

    def rvs(self, size: int | tuple[int, ...] | None = 1, random_state: Seed = None) -> Array:
        """Return draws of shape ``(*size, ambient_dim)``, as a frozen SciPy distribution does.

        With a `random_state` they come from new chains that it fixes; the sampler's do not move.
        """
        shape = () if size is None else checks.shape("size", size)
        if random_state is None:
            x = self.sample(math.prod(shape))
        else:
            state = self._begin(self._plan.rewarm, checks.generator(random_state, "random_state"))
            x = self._take(state, math.prod(shape))[0]
        return x.reshape(*shape, self.body.ambient_dim)

    def run(self, draws: int | None = None, *, ess: float | None = None) -> Trace:
        """Continue each chain for `draws` draws (1,000 by default), and return them by chain.

        With `ess` instead, run until every coordinate that varies has that effective sample size
        and an R-hat under 1.01.

        Examples
        --------
        >>> import hnr
        >>> trace = hnr.Sampler(hnr.shapes.cube(4), rng=0).run(ess=1000)
        >>> bool(trace.ess.min() >= 1000 and trace.rhat.max() < 1.01)
        True
        """
        if draws is not None and ess is not None:
            raise InputError("give draws or ess, not both")
        draws = checks.count("draws", DEFAULT_DRAWS if draws is None else draws, 1)
        with self._lock():
            chains = replace(self._state.chains)
            if ess is None:
                self._fill(chains, out := self._room(draws))
                trace = self._trace(out)
            else:
                trace = self._run_to(chains, checks.positive("ess", ess))
            self._state = replace(self._state, chains=chains, spare=self._state.spare[:0])
        return trace

    def _room(self, draws: int) -> Array:
        shape = draws, self.chains, self.body.ambient_dim
        limits.check_draws(math.prod(shape))
        return np.empty(shape)

    def _trace(self, out: Array) -> Trace:
        return Trace(out.swapaxes(0, 1), self.body.names)

    def _run_to(self, chains: Chains, goal: float) -> Trace:
        out = self._room(0)
        # Enough to pass at once, as a rule: the worst of many estimates of each is noisy.
        noise = math.sqrt(2 * math.log(2 * self.body.dim + 2) / self.chains)
        draws = math.ceil(max(1.5 * goal / self.chains, (0.2 + noise) / (RHAT - 1)))
        with Progress(self.progress, "sampling", math.ceil(goal), "ESS") as bar:
            while True:
                out, old = self._room(draws), out
                out[: len(old)] = old
                bar.scale, bar.done = goal / (draws * self.chains), len(old) * self.chains
                new = out[len(old) :]
                chains.advance(len(new), self.thin, self._crew, self._output, bar, new)
                del old
                trace = self._trace(out)
                trace.diagnostics = diagnostics.ess_and_rhat(trace.draws, self._crew.workers)
                ess = np.fmin.reduce(trace.ess, initial=np.inf)
                rhat = np.fmax.reduce(trace.rhat, initial=1)
                if self.body.dim and ess == np.inf:  # nothing has moved yet
                    ess = 1
                if ess >= goal and rhat < RHAT:
                    return trace
                if draws > STALLED * max(ess / self.chains, 1):
                    raise ConvergenceError(
                        f"after {draws:,} draws of each chain the ESS is {ess:.0f} and R-hat is "
                        f"{rhat:.3f}; leave thin, warmup and rounding at their defaults"
                    )
                bar.note = f"ESS {ess:.0f}, R-hat {rhat:.3f}"
                # The ESS grows as the draws, and R-hat's excess over 1 falls as their inverse.
                draws = math.ceil(draws * min(1.15 * max(goal / ess, (rhat - 1) / (RHAT - 1)), 8))

    def spawn(self, k: int) -> list["Sampler"]:
        """Return `k` samplers that share this one's set-up, each independent of all the rest."""
        k = checks.count("k", k)
        limits.check("k times chains", k * self.chains, limits.CHAINS)
        with self._lock():
            rng = np.random.default_rng(self._state.seed)
            children = []
            for _ in range(k):
                child = object.__new__(type(self))
                vars(child).update(vars(self), _locks={}, _output=self._output)
                child._state = self._begin(self._plan.rewarm, rng)
                children.append(child)
            self._state = replace(self._state, seed=State.next_seed(rng))
            return children

    def save(self, path: StrPath) -> None:
        """Write the sampler, atomically, to a versioned ``.npz`` file that holds no pickle."""
        from hnr.saving import write_sampler

        write_sampler(path, self.body, self.target, self._plan, self._state)

    @classmethod
    def load(
        cls,
        path: StrPath,
        *,
        workers: int | None = None,
        executor: Executor | None = None,
        progress: bool | None = None,
    ) -> "Sampler":
        """Read a saved sampler, which continues exactly where it was."""
        from hnr.saving import read_sampler

        self = object.__new__(cls)
        self._hire(workers, executor, progress)
        self.body, self.target, self._plan, self._state = read_sampler(path)
        return self

    def __getstate__(self) -> dict[str, Any]:
        kept = {key: value for key, value in vars(self).items() if key != "_output"}
        return kept | {"_locks": {}, "_crew": Crew(self._crew.workers)}

    def __repr__(self) -> str:
        return (
            f"Sampler({self.body!r}, {self.target!r}, walk={self.walk!r}, "
            f"chains={self.chains}, thin={self.thin})"
        )


def sample(body: Body, n: int, target: Target | None = None, **options: Any) -> Array:
    """Return `n` draws of `target` on `body`, as rows. The options are those of `Sampler`.

    Examples
    --------
    >>> import hnr
    >>> hnr.sample(hnr.Polytope(A_eq=[[1, 1, 1]], b_eq=1, lb=0), 5, rng=0).sum(axis=1)
    array([1., 1., 1., 1., 1.])
    """
    values = checks.count("n", n) * getattr(body, "ambient_dim", 0)
    limits.check_draws(values)
    return Sampler(body, target, **options).sample(n)
