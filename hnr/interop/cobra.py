"""Stand-ins for `cobra.sampling`, which draw the net fluxes of a model uniformly."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hnr import checks
from hnr.bodies.polytope import Polytope
from hnr.checks import Array
from hnr.errors import InputError
from hnr.extras import require
from hnr.sampler import Sampler

__all__ = ["FluxSampler", "sample"]

METHODS = "auto", "chrr", "optgp", "achr"


class FluxSampler:
    """Stand in for cobra's `OptGPSampler` and `ACHRSampler`, with close to independent draws.

    Parameters
    ----------
    model : cobra.Model
        It is read once, with its added constraints and variables, and is never changed.
    thinning, nproj
        Accepted and not used: they count steps of cobra's walks, and hnr chooses its own.
    processes
        The most threads to use. None allows every core. No draw depends on it.
    seed
        It fixes the draws. Give it by name, since cobra's two classes differ in its position.

    Attributes
    ----------
    sampler : hnr.Sampler
        The sampler of the net fluxes, followed by any variables added to the model.
    n_samples : int
        The number of draws so far.

    Examples
    --------
    >>> import cobra
    >>> sampler = FluxSampler(cobra.io.load_model("textbook"), seed=0)
    >>> sampler.validate(sampler.sample(3)).tolist()
    ['v', 'v', 'v']
    """

    def __init__(
        self,
        model: Any,
        thinning: int = 100,
        processes: int | None = None,
        nproj: int | None = None,
        seed: int | None = None,
    ) -> None:
        require("cobra", "cobra")
        if processes is not None:
            processes = checks.count("processes", processes, 1)
        if isinstance(seed, Integral):
            seed = int(seed) % 2**64  # cobra takes negative seeds too
        rng = checks.generator(seed, "seed")
        self._body = Polytope.from_cobra(model)
        self.sampler = Sampler(self._body, rng=rng, workers=processes)
        self.model, self.thinning, self.processes, self.nproj = model, thinning, processes, nproj
        self.feasibility_tol = self.bounds_tol = model.tolerance
        self.n_samples = 0

        self._variables = [variable.name for variable in model.variables]
        place = {name: j for j, name in enumerate(self._variables)}
        self.fwd_idx = np.array([place[reaction.id] for reaction in model.reactions], int)
        self.rev_idx = np.array([place[reaction.reverse_id] for reaction in model.reactions], int)
        self._added = np.array([place[name] for name in self._body.names[len(self.fwd_idx) :]], int)
        # The body lists the upper sides of the inequalities first, then the lower ones, negated.
        self._upper_rows = sum(row.ub not in (None, np.inf, row.lb) for row in model.constraints)

    def sample(self, n: int, fluxes: bool = True) -> Any:
        """Return a DataFrame of the next `n` draws, with a column for each reaction.

        With ``fluxes=False`` it has one for each of the solver's variables: the positive and the
        negative part of each net flux, and any variables added to the model.
        """
        pandas = require("pandas", "cobra")
        x = self.sampler.sample(n)
        self.n_samples += len(x)
        if fluxes:
            count = len(self.fwd_idx)
            return pandas.DataFrame(x[:, :count], columns=self._body.names[:count], copy=False)
        return pandas.DataFrame(self._split(x), columns=self._variables, copy=False)

    def batch(self, batch_size: int, batch_num: int, fluxes: bool = True) -> Iterator[Any]:
        """Return an iterator over `batch_num` DataFrames of `batch_size` draws each."""
        size, count = checks.count("batch_size", batch_size), checks.count("batch_num", batch_num)
        return (self.sample(size, fluxes) for _ in range(count))

    def validate(self, samples: ArrayLike) -> NDArray[np.str_]:
        """Return cobra's code for each row of `samples`, which hold fluxes or all the variables.

        The code is "v" for a valid row. Otherwise it has "l" if a lower limit is broken, "u" if an
        upper one is, and "e" if an equality is. Added constraints count too, except that fluxes
        alone cannot show whether a constraint on an added variable holds.
        """
        body, count = self._body, len(self.fwd_idx)
        given = np.atleast_2d(checks.floats("samples", samples))
        if given.shape[1:] == (count,):
            x, lb, ub = given, body.lb[:count], body.ub[:count]
        elif given.shape[1:] == (len(self._variables),):
            x = np.hstack([given[:, self.fwd_idx] - given[:, self.rev_idx], given[:, self._added]])
            lb, ub = np.sort(self._split(np.array([body.lb, body.ub])), axis=0)
        else:
            raise InputError(
                f"samples must have a column for each of the {count} reactions or of the "
                f"{len(self._variables)} variables, but have shape {given.shape}"
            )
        over = _excess(body.A, body.b, x) > self.bounds_tol
        low = (lb - given > self.bounds_tol).any(axis=1) | over[self._upper_rows :].any(axis=0)
        high = (given - ub > self.bounds_tol).any(axis=1) | over[: self._upper_rows].any(axis=0)
        off = (np.abs(_excess(body.A_eq, body.b_eq, x)) > self.feasibility_tol).any(axis=0)
        return np.array(["v", "l", "u", "lu", "e", "le", "ue", "lue"])[low + 2 * high + 4 * off]

    def _split(self, x: Array) -> Array:
        """Return the solver's variables for the points of the body in the rows of `x`."""
        count = len(self.fwd_idx)
        parts = np.hstack([np.maximum(x[:, :count], 0), 0 - np.minimum(x[:, :count], 0)])
        order = np.argsort(np.r_[self.fwd_idx, self.rev_idx, self._added])
        return np.hstack([parts, x[:, count:]]).take(order, axis=1)

    def __repr__(self) -> str:
        return f"FluxSampler(reactions={len(self.fwd_idx)}, dim={self._body.dim})"


def _excess(rows: Any, right: Array, x: Array) -> Array:
    """Return ``rows @ x.T - right``, or zero for a row that needs columns which `x` lacks."""
    known = abs(rows[:, x.shape[1] :]).sum(axis=1) == 0
    return (rows[:, : x.shape[1]] @ x.T - right[:, None]) * known[:, None]


def sample(
    model: Any,
    n: int,
    method: str = "auto",
    thinning: int = 100,
    processes: int = 1,
    seed: int | None = None,
) -> Any:
    """Stand in for `cobra.sampling.sample`: a DataFrame of exactly `n` uniform flux vectors.

    Each of cobra's names for `method` gives the same draws. The rest is as in `FluxSampler`.

    Examples
    --------
    >>> import cobra
    >>> sample(cobra.io.load_model("textbook"), 1000, seed=0).shape
    (1000, 95)
    """
    if method not in METHODS:
        raise InputError(f"method must be one of {', '.join(map(repr, METHODS))}, not {method!r}")
    n = checks.count("n", n)
    return FluxSampler(model, thinning, processes, seed=seed).sample(n)
