"""Averages of the iterates, for the parameter `average` of any iterative estimator."""

from sgsim.rules.averaging import EMA, Tail

__all__ = ["EMA", "Tail"]
