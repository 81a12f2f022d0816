"""A live cobrapy model as a polytope of net fluxes.

The solver's problem is the one source of truth, since users add to it and edit it directly.
There each flux is the difference of a forward and a reverse variable.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from hnr.bodies.polytope import Polytope
from hnr.errors import InputError
from hnr.io.rows import between, quoted, refuse_integers, sparse_matrix

# A pair of coefficients that differ by this share came from one number, by round-off.
OPPOSITE_TOLERANCE = 1e-14


def from_model(model: Any) -> Polytope:
    """Return the net fluxes of a `cobra.Model`, followed by any variables added to it."""
    if not (hasattr(model, "reactions") and hasattr(model, "solver")):
        raise InputError(f"model must be a cobra.Model, not {type(model).__name__}")
    variables, constraints = list(model.variables), list(model.constraints)
    refuse_integers([variable.name for variable in variables if variable.type != "continuous"])
    index = {variable.name: j for j, variable in enumerate(variables)}
    forward = np.array([index[reaction.id] for reaction in model.reactions], dtype=int)
    reverse = np.array([index[reaction.reverse_id] for reaction in model.reactions], dtype=int)
    added = np.setdiff1d(np.arange(len(variables)), np.r_[forward, reverse])
    lb, ub = _limits(variables)
    low, high = _limits(constraints)
    matrix = sparse_matrix(list(_entries(model, index)), len(constraints), len(variables)).tocsc()

    # Where one of a pair is held at zero, the other is the net flux, whatever their coefficients.
    zero = (lb == 0) & (ub == 0)
    both = ~zero[forward] & ~zero[reverse]
    ahead, back = matrix[:, forward[both]], matrix[:, reverse[both]]
    uneven = abs(ahead + back) > OPPOSITE_TOLERANCE * abs(ahead)
    if uneven.nnz:
        names = [constraints[row].name for row in np.unique(uneven.nonzero()[0])]
        raise InputError(
            f"the constraints {quoted(names)} are not functions of the net fluxes: they weigh the "
            "forward and reverse variables of a reversible reaction apart"
        )
    backward = zero[forward] & ~zero[reverse]
    net = matrix[:, np.r_[np.where(backward, reverse, forward), added]]
    net.data *= np.repeat(
        np.r_[np.where(backward, -1, 1), np.ones(len(added))], np.diff(net.indptr)
    )
    return between(
        net,
        low,
        high,
        np.r_[lb[forward] - ub[reverse], lb[added]],
        np.r_[ub[forward] - lb[reverse], ub[added]],
        [variables[j].name for j in np.r_[forward, added]],
    )


def _limits(items: list[Any]) -> np.ndarray:
    """Return the lower and the upper limits of variables or constraints."""
    low = [-math.inf if item.lb is None else item.lb for item in items]
    high = [math.inf if item.ub is None else item.ub for item in items]
    return np.array([low, high], dtype=float)


def _entries(model: Any, index: dict[str, int]) -> Iterator[tuple[int, int, float]]:
    """Yield the row, column and value of each coefficient in the solver's problem."""
    if model.problem.__name__.startswith("optlang.glpk"):
        # cobrapy's default solver. Asking it directly saves building a SymPy sum for each row.
        import swiglpk as glpk

        problem = model.solver.problem
        columns, values = glpk.intArray(len(index) + 1), glpk.doubleArray(len(index) + 1)
        place = [index[glpk.glp_get_col_name(problem, j + 1)] for j in range(len(index))]
        for row, constraint in enumerate(model.constraints):
            number = glpk.glp_find_row(problem, constraint.name)
            for k in range(1, glpk.glp_get_mat_row(problem, number, columns, values) + 1):
                yield row, place[columns[k] - 1], values[k]
        return
    for row, constraint in enumerate(model.constraints):
        for term, value in constraint.expression.as_coefficients_dict().items():
            if not value:
                continue
            if not term.is_Symbol or constraint.indicator_variable is not None:
                raise InputError(f"the constraint {quoted([constraint.name])} is not linear")
            yield row, index[term.name], float(value)
