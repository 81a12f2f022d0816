"""The target given by a user's function."""

from collections.abc import Callable
from typing import Any

from hnr.checks import Array
from hnr.errors import InputError
from hnr.targets import Target

SIGNATURES = ("double (int, double *)", "double (int, double *, void *)")


class LogDensity(Target):
    """The density ``exp(f(x))`` for a concave `f`, which may be -inf.

    Parameters
    ----------
    f
        A Python callable that takes a point, or a `scipy.LowLevelCallable` with the signature
        ``double (int n, double *x)`` or ``double (int n, double *x, void *user_data)``.
        It is called only at points of the body. A Python function stays on the calling thread;
        a low-level one runs without the GIL, on several threads unless ``workers=1``.
    vectorized
        Whether `f` takes an array with one point in each row, and returns one value for each.

    Examples
    --------
    >>> import hnr
    >>> target = hnr.LogDensity(lambda x: -abs(x).sum(axis=1), vectorized=True)
    >>> hnr.sample(hnr.shapes.cube(2), 100, target, rng=0).shape
    (100, 2)
    """

    def __init__(self, f: Callable[[Array], Any] | Any, *, vectorized: bool = False) -> None:
        self.signature: str | None = None  # of a low-level function
        if not callable(f):
            from scipy import LowLevelCallable

            if not isinstance(f, LowLevelCallable):
                raise InputError(f"f must be a callable or a scipy.LowLevelCallable, not {f!r}")
            self.signature = f.signature.replace("const ", "")
            if self.signature not in SIGNATURES:
                wanted = " or ".join(map(repr, SIGNATURES))
                raise InputError(f"f must have the signature {wanted}, not {f.signature!r}")
            if vectorized:
                raise InputError("a LowLevelCallable takes one point, so it cannot be vectorized")
        self.f = self.log_density = f
        self.vectorized = bool(vectorized)

    def to_arrays(self) -> dict[str, Any]:
        raise InputError("a LogDensity target holds a function, which cannot be saved in a file")

    def _arguments(self) -> dict[str, Any]:
        return {"f": getattr(self.f, "__name__", self.f), "vectorized": self.vectorized}
