"""The least squares problem: a design or a population, its signal, spectrum and metrics."""

from sgsim.problem.base import Problem
from sgsim.problem.design import Design
from sgsim.problem.metric import METRICS, Metric
from sgsim.problem.population import Population
from sgsim.problem.prior import Prior
from sgsim.problem.spectrum import Spectrum

__all__ = ["METRICS", "Design", "Metric", "Population", "Prior", "Problem", "Spectrum"]
