"""Quantities that several bounds share. All are in the basis V."""

from typing import Any

import numpy as np
from scipy.special import gammainc

from sgsim import checks
from sgsim.checks import Array
from sgsim.estimators import SGF
from sgsim.moments.source import Source
from sgsim.problem import Design, Metric
from sgsim.study.dataset import TIME_NAME

TIME_ATTRIBUTES = {"long_name": TIME_NAME}


def attributes(flow: SGF, metric: str) -> dict[str, Any]:
    """Return what a Dataset of bounds records of its setting."""
    return {
        "design": flow.design.description,
        "step_size": flow.step,
        "batch_size": flow.batch_size,
        "metric": metric,
    }


def weights(design: Design, metric: Any) -> Array:
    """Return the diagonal of VᵀWV, for the two metrics in which that is all of it."""
    if metric == "prediction":
        raise ValueError(
            "The paper's bounds do not hold for metric 'prediction'; "
            "use 'estimation' or 'in_sample'"
        )
    name = checks.choice("metric", metric, ("estimation", "in_sample"))
    return design.metric(name).diagonal


def squared_size(design: Design, gains: Array, metric: Metric) -> Array:
    """Return E ‖V (g ∘ b)‖² in the `metric`, for each row g of `gains`."""
    size: Array = np.vecdot(gains @ (Source.averaged(design).second_moment * metric.weight), gains)
    return np.maximum(size, 0)


def overshoot(x: Array) -> Array:
    """Return φ(x) - 1, where φ(st) is gradient flow's filter over ridge's.

    That is (1 - e^(-x)(1 + x))/x, whose numerator is an incomplete gamma function and so need not
    be found by subtraction.
    """
    excess: Array = gammainc(2, x) / np.where(x > 0, x, 1)
    return excess
