"""The conformance check for estimators."""

from sgsim.testing.conformance import check_estimator

__all__ = ["check_estimator"]
