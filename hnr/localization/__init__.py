"""Stochastic localization, after Chen and Eldan, "Hit-and-run mixing via localization schemes"."""

from hnr.localization.controls import ThreeStage
from hnr.localization.paths import Localization, localize
from hnr.localization.state import State

__all__ = ["Localization", "State", "ThreeStage", "localize"]
