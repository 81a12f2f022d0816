"""Import an optional package, or say how to install it."""

from importlib import import_module
from types import ModuleType

from hnr.errors import MissingExtraError


def require(module: str, extra: str) -> ModuleType:
    """Return `module`, which hnr's extra called `extra` installs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise MissingExtraError(
            f'this needs {module} ({error}); install it with: pip install "hnr[{extra}]"'
        ) from error
