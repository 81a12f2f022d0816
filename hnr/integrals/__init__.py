"""Volumes and Gaussian probabilities, with standard errors."""

from hnr.integrals.estimate import Estimate
from hnr.integrals.measures import gaussian_probability, volume

__all__ = ["Estimate", "gaussian_probability", "volume"]
