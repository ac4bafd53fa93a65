"""Questions asked of a study's Dataset.

Each works over any further dimensions, and on results that were averaged or cut down.
"""

from sgsim.analysis.best import summary
from sgsim.analysis.exponents import power_law
from sgsim.analysis.questions import optimal_time, risk_ratio, steps_to_target

__all__ = ["optimal_time", "power_law", "risk_ratio", "steps_to_target", "summary"]
