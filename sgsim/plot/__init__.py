"""Pictures of a study's Dataset.

Each function draws on `ax`, or on a new pyplot figure, and returns the axes. It changes none of
matplotlib's settings. Nothing is averaged: a further dimension gives one curve for each value.
"""

from sgsim.plot.curves import bias_variance, error, paths, ratio, risk
from sgsim.plot.sweep import sweep
from sgsim.plot.tuning import tuning

__all__ = ["bias_variance", "error", "paths", "ratio", "risk", "sweep", "tuning"]
