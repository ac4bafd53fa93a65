"""sgsim's built-in estimators, registered like anyone's."""

import sgsim
from sgsim_estimators.averaged_sgd import AveragedSGD
from sgsim_estimators.conjugate_gradient import ConjugateGradient
from sgsim_estimators.constant_covariance_sgf import ConstantCovarianceSGF
from sgsim_estimators.euler_sgf import EulerSGF
from sgsim_estimators.gradient_descent import GradientDescent
from sgsim_estimators.gradient_flow import GradientFlow
from sgsim_estimators.langevin import Langevin
from sgsim_estimators.momentum_sgd import MomentumSGD
from sgsim_estimators.nesterov_flow import NesterovFlow
from sgsim_estimators.principal_components import PrincipalComponents
from sgsim_estimators.ridge import Ridge
from sgsim_estimators.sgd import SGD
from sgsim_estimators.sgf import SGF
from sgsim_estimators.shuffled_sgd import ShuffledSGD

__all__ = [
    "SGD",
    "SGF",
    "AveragedSGD",
    "ConjugateGradient",
    "ConstantCovarianceSGF",
    "EulerSGF",
    "GradientDescent",
    "GradientFlow",
    "Langevin",
    "MomentumSGD",
    "NesterovFlow",
    "PrincipalComponents",
    "Ridge",
    "ShuffledSGD",
]


@sgsim.hookimpl
def sgsim_estimators() -> list[type[sgsim.Estimator]]:
    return [globals()[name] for name in __all__]
