"""The base classes of estimators."""

from sgsim.families.base import Estimator, UnstableStepWarning
from sgsim.families.spectral import SpectralEstimator, StochasticEstimator

__all__ = ["Estimator", "SpectralEstimator", "StochasticEstimator", "UnstableStepWarning"]
