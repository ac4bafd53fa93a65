"""Implicit regularization in least squares, with exact risk for SGD at any step count."""

from importlib import import_module
from types import ModuleType

from sgsim import checks, progress
from sgsim.checks import Array
from sgsim.families import (
    Estimator,
    Gradient,
    IterativeEstimator,
    SpectralEstimator,
    State,
    StochasticEstimator,
    UnstableStepWarning,
)
from sgsim.moments import AccuracyError, Clock, Moments, largest_stable_step
from sgsim.problem import Design, Metric, Population, Prior, Problem, Spectrum
from sgsim.registry import get_estimator, hookimpl
from sgsim.study import FailedCellWarning, Study, __version__, load, read_study, save
from sgsim.threads import one_blas_thread

__all__ = [
    "AccuracyError",
    "Array",
    "Clock",
    "Design",
    "Estimator",
    "FailedCellWarning",
    "Gradient",
    "IterativeEstimator",
    "Metric",
    "Moments",
    "Population",
    "Prior",
    "Problem",
    "SpectralEstimator",
    "Spectrum",
    "State",
    "StochasticEstimator",
    "Study",
    "UnstableStepWarning",
    "__version__",
    "checks",
    "get_estimator",
    "hookimpl",
    "largest_stable_step",
    "load",
    "one_blas_thread",
    "progress",
    "read_study",
    "save",
]

_SUBMODULES = (
    "analysis",
    "averaging",
    "sampling",
    "schedules",
    "sklearn",
    "bounds",
    "estimators",
    "plot",
    "testing",
    "tuning",
)


def __getattr__(name: str) -> ModuleType:
    """Load `sgsim.plot` and its like on first use."""
    if name in _SUBMODULES:
        return import_module(f"sgsim.{name}")
    raise AttributeError(f"module 'sgsim' has no attribute {name!r}")
