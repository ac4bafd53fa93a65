"""Schedules of the step size, for the parameter `schedule` of any iterative estimator."""

from sgsim.rules.schedules import Cosine, Linear, Power, StepDecay

__all__ = ["Cosine", "Linear", "Power", "StepDecay"]
