"""The built-in estimators."""

from sgsim_estimators import SGD, SGF, ConstantCovarianceSGF, GradientDescent, GradientFlow, Ridge

__all__ = ["SGD", "SGF", "ConstantCovarianceSGF", "GradientDescent", "GradientFlow", "Ridge"]
