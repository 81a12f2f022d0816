"""Stand-ins for the samplers of other projects, so that one changed import is enough."""

from hnr.interop import botorch, cobra

__all__ = ["botorch", "cobra"]
