"""Questions asked of a study's Dataset.

Each works over any further dimensions, and on results that were averaged or cut down.
"""

from sgsim.analysis.best import summary
from sgsim.analysis.questions import optimal_time, risk_ratio, steps_to_target

__all__ = ["optimal_time", "risk_ratio", "steps_to_target", "summary"]
