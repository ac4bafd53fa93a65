"""sgsim's built-in estimators, registered like anyone's."""

import sgsim
from sgsim_estimators.constant_covariance_sgf import ConstantCovarianceSGF
from sgsim_estimators.gradient_descent import GradientDescent
from sgsim_estimators.gradient_flow import GradientFlow
from sgsim_estimators.ridge import Ridge
from sgsim_estimators.sgd import SGD
from sgsim_estimators.sgf import SGF

__all__ = ["SGD", "SGF", "ConstantCovarianceSGF", "GradientDescent", "GradientFlow", "Ridge"]


@sgsim.hookimpl
def sgsim_estimators() -> list[type[sgsim.Estimator]]:
    return [Ridge, GradientFlow, GradientDescent, SGD, SGF, ConstantCovarianceSGF]
