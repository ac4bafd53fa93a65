"""Pictures of a study's Dataset.

Each function draws on `ax`, or on a new pyplot figure, and returns the axes. `overview` and
`bias_variance_panels` fill a whole figure, and return that. None changes matplotlib's settings.
Nothing is averaged: a further dimension gives one curve for each value.
"""

from sgsim.plot.curves import bias_variance, error, risk
from sgsim.plot.figures import bias_variance_panels, overview
from sgsim.plot.paths import paths
from sgsim.plot.relative import excess, ratio
from sgsim.plot.sweep import sweep
from sgsim.plot.tuning import tuning

__all__ = [
    "bias_variance",
    "bias_variance_panels",
    "error",
    "excess",
    "overview",
    "paths",
    "ratio",
    "risk",
    "sweep",
    "tuning",
]
