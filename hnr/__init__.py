"""Random points from convex bodies, by hit-and-run and its faster relatives."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hnr import mixing, shapes
    from hnr.bodies.base import Body
    from hnr.bodies.ellipsoid import Ball, Ellipsoid
    from hnr.bodies.oracle import ConvexBody
    from hnr.bodies.polytope import Polytope
    from hnr.density import LogDensity
    from hnr.errors import ConvergenceError, EmptyError, Error, PrecisionError, UnboundedError
    from hnr.integrals import Estimate, gaussian_probability, volume
    from hnr.io import read
    from hnr.localization import Localization, localize
    from hnr.logconcave import fit_logconcave, fit_logconcave_mixture
    from hnr.rounding import Rounding, round_isotropic
    from hnr.sampler import Sampler, sample
    from hnr.targets import Exponential, Gaussian, Uniform
    from hnr.trace import Trace
    from hnr.truncated import truncated_normal

__version__ = "0.1.0"

__all__ = [
    "Ball",
    "Body",
    "ConvergenceError",
    "ConvexBody",
    "Ellipsoid",
    "EmptyError",
    "Error",
    "Estimate",
    "Exponential",
    "Gaussian",
    "Localization",
    "LogDensity",
    "Polytope",
    "PrecisionError",
    "Rounding",
    "Sampler",
    "Trace",
    "UnboundedError",
    "Uniform",
    "fit_logconcave",
    "fit_logconcave_mixture",
    "gaussian_probability",
    "localize",
    "mixing",
    "read",
    "round_isotropic",
    "sample",
    "shapes",
    "truncated_normal",
    "volume",
]

# Each module loads on first use, so that a program pays only for what it calls.
_HOMES = {
    "bodies.base": ["Body"],
    "bodies.ellipsoid": ["Ball", "Ellipsoid"],
    "bodies.oracle": ["ConvexBody"],
    "bodies.polytope": ["Polytope"],
    "density": ["LogDensity"],
    "errors": ["ConvergenceError", "EmptyError", "Error", "PrecisionError", "UnboundedError"],
    "integrals": ["Estimate", "gaussian_probability", "volume"],
    "io": ["read"],
    "localization": ["Localization", "localize"],
    "logconcave": ["fit_logconcave", "fit_logconcave_mixture"],
    "rounding": ["Rounding", "round_isotropic"],
    "sampler": ["Sampler", "sample"],
    "targets": ["Exponential", "Gaussian", "Uniform"],
    "trace": ["Trace"],
    "truncated": ["truncated_normal"],
}


def __getattr__(name: str) -> Any:
    if name in ("interop", "mixing", "shapes"):
        return import_module(f"hnr.{name}")
    for home, names in _HOMES.items():
        if name in names:
            globals()[name] = value = getattr(import_module(f"hnr.{home}"), name)
            return value
    raise AttributeError(f"module 'hnr' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
