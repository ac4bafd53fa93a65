"""The base classes of estimators."""

from sgsim.families.base import Estimator
from sgsim.families.divergence import UnstableStepWarning
from sgsim.families.iterative import Gradient, IterativeEstimator, State
from sgsim.families.spectral import SpectralEstimator, StochasticEstimator

__all__ = [
    "Estimator",
    "Gradient",
    "IterativeEstimator",
    "SpectralEstimator",
    "State",
    "StochasticEstimator",
    "UnstableStepWarning",
]
