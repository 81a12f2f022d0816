"""The control matrix C_t of equation 5: a constant, a user's function, or that of section 4.1."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from hnr import checks
from hnr.bodies.base import Body
from hnr.checks import Array
from hnr.errors import InputError
from hnr.localization.state import State
from hnr.sampler import sample
from hnr.studies import Statistic, members

ROUND_OFF = 1e-9  # of a time, or of a matrix's greatest eigenvalue
MASS_DRAWS = 4000  # the mass of E sets only the length of stage 1, so 1% is enough

# Given the time, the time of the next output and the state: C, and how long it may be held.
Rule = Callable[[float, float, State], tuple[Array, float]]


def checked_matrix(name: str, value: ArrayLike, size: int) -> Array:
    """Return a scalar, a diagonal or a positive semidefinite matrix as a matrix."""
    matrix = checks.floats(name, value)
    if matrix.ndim < 2:
        matrix = np.diag(checks.vector(name, matrix, size))
    if matrix.shape != (size, size):
        raise InputError(f"{name} must have shape {(size, size)}, but has shape {matrix.shape}")
    allowed = checks.SYMMETRY_TOLERANCE * np.abs(matrix).max()
    if np.abs(matrix - matrix.T).max() > allowed:
        raise InputError(f"{name} is not symmetric")
    if np.linalg.eigvalsh(matrix)[0] < -size * allowed:
        raise InputError(f"{name} is not positive semidefinite")
    return (matrix + matrix.T) / 2


def stepwise(control: Callable[[float, State], ArrayLike], step: float) -> Rule:
    """Hold a user's function over equal steps. It is asked at the middle time of each."""

    def rule(now: float, until: float, state: State) -> tuple[Array, float]:
        hold = (until - now) / math.ceil((until - now) / step * (1 - ROUND_OFF))
        answer = control(now + hold / 2, state)
        return checked_matrix("the result of control", answer, len(state.c)), hold

    return rule


class ThreeStage:
    """The control of section 4.1, which keeps the mass of a set for as long as it can.

    Stage 1 is the identity, until `first`. Stage 2 moves in every direction in which B has not
    reached `horizon`, save the one that would change the mass of `E`. That leaves
    ``horizon * I - B`` of rank one, with eigenvalue λ1. Stage 3 moves along its eigenvector for a
    time λ1, so that ``B = horizon * I``. (The paper's text has n - λ1, but its equation 13 needs
    λ1.) The path then rests, so ``times=[numpy.inf]`` gives its end.

    Parameters
    ----------
    body
        The body that will be localized.
    E
        The set: a body, or a function that tests each row of an array of points.
    horizon
        The paper's n. The default is the number of coordinates.
    first
        The length of stage 1. The default is ``min(m, 1 - m) / log(n)``, for a set of mass m: the
        paper's, with 1 for its unknown constant.
    stages
        Rest after this many stages.

    Examples
    --------
    >>> import hnr
    >>> from hnr.localization import ThreeStage
    >>> body = hnr.shapes.cube(2)
    >>> control = ThreeStage(body, lambda x: x[:, 0] > 0)
    >>> hnr.localize(body, [np.inf], control=control, rng=0).B[0, 0].round(6) + 0
    array([[2., 0.],
           [0., 2.]])
    """

    def __init__(
        self,
        body: Body,
        E: Body | Statistic,
        *,
        horizon: float | None = None,
        first: float | None = None,
        stages: int = 3,
    ) -> None:
        mass = members("E", E, sample(body, MASS_DRAWS, rng=0)).mean()
        if not 0 < mass < 1:
            raise InputError(f"E holds {'all' if mass else 'none'} of the body's mass")
        n = body.ambient_dim
        self.E, self.stages = E, checks.count("stages", stages, 1)
        if self.stages > 3:
            raise InputError(f"stages must be 1, 2 or 3, not {stages}")
        self.horizon = checks.positive("horizon", n if horizon is None else horizon)
        usual = min(min(mass, 1 - mass) / math.log(max(n, 2)), self.horizon)
        self.first = checks.positive("first", usual if first is None else first)
        if self.first > self.horizon:
            raise InputError(f"first must be at most the horizon, {self.horizon:g}")

    def rule(self, step: float) -> Rule:
        """Return the rule that renews the direction of stage 2 every `step`."""

        def rule(now: float, until: float, state: State) -> tuple[Array, float]:
            identity = np.eye(len(state.c))
            if now < self.first * (1 - ROUND_OFF):
                return identity, self.first - now
            left, axes = np.linalg.eigh(self.horizon * identity - state.B)
            unspent = left > ROUND_OFF * self.horizon
            left, axes = left[unspent], axes[:, unspent]
            if not len(left) or self.stages < (2 if len(left) > 1 else 3):
                return 0 * identity, np.inf
            if len(left) == 1:
                return axes @ axes.T, left[0]
            pull = members("E", self.E, state.draws) @ (state.draws - state.mean) @ axes
            # The rest of an orthonormal basis that begins with the pull, even if that is zero.
            free = np.linalg.qr(pull[:, None], mode="complete")[0][:, 1:]
            longest = np.linalg.norm(free / np.sqrt(left)[:, None], 2) ** -2
            return axes @ free @ (axes @ free).T, min(step, longest)

        return rule

    def __repr__(self) -> str:
        return f"ThreeStage(first={self.first:.4g}, horizon={self.horizon:g}, stages={self.stages})"
