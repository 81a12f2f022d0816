"""The errors that hnr raises."""

from collections.abc import Sequence

from numpy.typing import NDArray


class Error(Exception):
    """The base of every error that is hnr's own."""


class InputError(Error, ValueError):
    """An argument or a file is malformed, or lies past a stated limit."""


class _RowsError(Error, ValueError):
    def __init__(self, message: str, rows: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.rows = tuple(rows)


class EmptyError(_RowsError):
    """No point meets all the constraints. `rows` names some that conflict."""


class PrecisionError(_RowsError):
    """float64 cannot decide the geometry. `rows` names the constraints in doubt."""


class UnboundedError(Error, ValueError):
    """The target has infinite mass on the body. It does not decay along `direction`."""

    def __init__(self, message: str, direction: NDArray | None = None) -> None:
        super().__init__(message)
        self.direction = direction


class ConvergenceError(Error, RuntimeError):
    """The chains do not mix well enough to keep the promise of the defaults."""


class MissingExtraError(Error, ImportError):
    """An optional package is not installed."""
