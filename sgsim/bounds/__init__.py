"""The bounds of Ali, Dobriban and Tibshirani (2020), each beside the exact value that it bounds."""

from sgsim.bounds.coupling import distance_to_constant_covariance
from sgsim.bounds.distance import distance_to_ridge
from sgsim.bounds.loss import LossBound, largest_step, loss_bound
from sgsim.bounds.theorems import evaluate

__all__ = [
    "LossBound",
    "distance_to_constant_covariance",
    "distance_to_ridge",
    "evaluate",
    "largest_step",
    "loss_bound",
]
