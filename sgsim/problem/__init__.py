"""The least squares problem: data, signal, spectrum and metrics."""

from sgsim.problem.design import Design
from sgsim.problem.metric import METRICS, Metric
from sgsim.problem.prior import Prior
from sgsim.problem.spectrum import Spectrum

__all__ = ["METRICS", "Design", "Metric", "Prior", "Spectrum"]
