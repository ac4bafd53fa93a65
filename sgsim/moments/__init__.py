"""A linear rule's exact mean, covariance and stability. Plain SGD and SGF have their own solver."""

from sgsim.moments.clock import Clock
from sgsim.moments.dynamics import Dynamics
from sgsim.moments.flows import PopulationMoments, plain_moments
from sgsim.moments.mean import gains
from sgsim.moments.modes import AccuracyError
from sgsim.moments.solver import Moments
from sgsim.moments.stability import largest_stable_step

__all__ = [
    "AccuracyError",
    "Clock",
    "Dynamics",
    "Moments",
    "PopulationMoments",
    "gains",
    "largest_stable_step",
    "plain_moments",
]
