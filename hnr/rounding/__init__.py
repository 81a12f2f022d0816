"""Isotropic position: a first guess, its correction by pilot runs, and the result."""

from hnr.rounding.isotropic import Rounding, round_isotropic

__all__ = ["Rounding", "round_isotropic"]
