"""Exact covariance and stability of mini-batch SGD and stochastic gradient flow."""

from sgsim.moments.clock import Clock
from sgsim.moments.modes import AccuracyError
from sgsim.moments.solver import Moments
from sgsim.moments.stability import largest_stable_step

__all__ = ["AccuracyError", "Clock", "Moments", "largest_stable_step"]
