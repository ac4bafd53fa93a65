"""Every bound that has a closed form, in one Dataset."""

import warnings

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from sgsim import checks
from sgsim.bounds import terms, variance
from sgsim.bounds.distance import gradient_flow_distance
from sgsim.bounds.loss import LossBound, expected_loss, loss_bound, unmet_condition
from sgsim.checks import Array
from sgsim.estimators import SGF, ConstantCovarianceSGF, GradientFlow, Ridge
from sgsim.families import UnstableStepWarning
from sgsim.moments import Moments
from sgsim.problem import Design
from sgsim.study.grid import given_times

# The paper's constants: the maximum of φ², and coth(1/2), both rounded up.
_INFLATION, _COTH_HALF = 1.6862, 2.164

_Row = tuple[str, Array, Array]  # the paper's name for a result, its bound, and the exact value


def evaluate(
    design: Design,
    times: ArrayLike,
    *,
    step_size: float | None,
    batch_size: int,
    metric: str = "estimation",
    loss: str = "exact",
) -> xr.Dataset:
    """Return the paper's bounds for stochastic gradient flow, beside what they bound.

    Parameters
    ----------
    design : Design
    times : number or sequence
        They may be 0 or inf. As in a `Study`, the result has each once, ascending.
    step_size : float or None
        ε; None means `design.safe_step`.
    batch_size : int
        m. Batches are drawn with replacement.
    metric : {"estimation", "in_sample"}
    loss : {"exact", "lemma5"}
        What stands for the expected loss in Δ, Lemma 4's bound on the algorithmic variance. The
        exact loss holds at any step. Lemma 5's bound is looser, and raises ValueError unless the
        step is below `largest_step`.

    Returns
    -------
    xarray.Dataset
        `value` and `exact` have the dimensions `bound` and `time`, and the coordinate `result` has
        the paper's name for each bound. Theorem 3's terms are the variables `ridge_variance_term`,
        `price_of_stochasticity` and `limiting_error`; the last two add up to Δ. At a step too large
        for Lemmas 5 and 6 those are left out, and the attribute `left_out` says why.
    """
    flow = SGF(step_size=step_size, batch_size=batch_size).on(design)
    t, weights = given_times(times), terms.weights(design, metric)
    checks.choice("loss", loss, ("exact", "lemma5"))
    failure = unmet_condition(flow)
    if failure and loss == "lemma5":
        raise ValueError(f"{failure}; loss='exact' holds at any step")
    lemma5 = None if failure else loss_bound(design, step_size=step_size, batch_size=batch_size)
    moments = Moments(design, flow.step, flow.batch_factor, discrete=False)
    if not moments.is_stable:
        warnings.warn(flow.instability, UnstableStepWarning, stacklevel=2)

    if lemma5 and loss == "lemma5":
        price, limiting = variance.from_constants(flow, weights, t, lemma5)
    else:
        price, limiting = variance.from_exact_loss(flow, weights, t, moments)
    spread = moments.algorithmic_variance(t, design.metric(metric))
    rows = _at_any_step(flow, metric, t, price + limiting, spread)
    if lemma5:
        risk = GradientFlow().on(design).risk(t, metric) + spread
        by_flow, by_ridge = _lemma6(flow, metric, t, lemma5)
        rows |= {
            "sgf_loss": ("Lemma 5", lemma5(t), expected_loss(design, moments, t)),
            "sgf_risk_by_gradient_flow_simplified": ("Lemma 6", by_flow, risk),
            "sgf_risk_by_ridge_simplified": ("Lemma 6", by_ridge, risk),
        }

    results, values, exact = zip(*rows.values(), strict=True)
    inflation = (_INFLATION - 1) * Ridge().on(design).variance(t, metric)
    return xr.Dataset(
        {
            "value": (("bound", "time"), np.array(values), {"long_name": "the bound"}),
            "exact": (("bound", "time"), np.array(exact), {"long_name": "what it bounds"}),
            "ridge_variance_term": ("time", inflation, {"long_name": "scaled variance of ridge"}),
            "price_of_stochasticity": ("time", price, {"long_name": "price of stochasticity"}),
            "limiting_error": ("time", limiting, {"long_name": "limiting optimisation error"}),
        },
        {
            "bound": ("bound", list(rows), {"long_name": "what is bounded"}),
            "result": ("bound", list(results), {"long_name": "result in the paper"}),
            "time": ("time", t, terms.TIME_ATTRIBUTES),
        },
        terms.attributes(flow, metric) | {"loss": loss, "left_out": failure},
    )


def _at_any_step(flow: SGF, metric: str, t: Array, delta: Array, spread: Array) -> dict[str, _Row]:
    """Return the results that need only Δ, given the exact algorithmic variance `spread`."""
    design = flow.design
    mean, ridge = GradientFlow().on(design), Ridge().on(design)
    bias, noise = mean.bias(t, metric), mean.variance(t, metric)
    ridge_bias, ridge_noise = ridge.bias(t, metric), ridge.variance(t, metric)
    risk = bias + noise + spread
    excess = (bias - ridge_bias) + (noise - ridge_noise) + spread
    constant = ConstantCovarianceSGF(step_size=flow.step, batch_size=flow.batch_size).on(design)
    remark8 = constant.risk(t, metric)  # an equality: it is that estimator's closed form
    lemma7, distance = gradient_flow_distance(design, t, design.metric(metric))
    return {
        "gradient_flow_bias": ("Theorem 1", ridge_bias, bias),
        "gradient_flow_variance": ("Theorem 1", _INFLATION * ridge_noise, noise),
        "sgf_algorithmic_variance": ("Lemma 4", delta, spread),
        "sgf_risk_by_gradient_flow": ("Theorem 2", bias + noise + delta, risk),
        "sgf_risk_by_ridge": ("Theorem 2", ridge_bias + _INFLATION * ridge_noise + delta, risk),
        "sgf_excess_risk": ("Theorem 3", (_INFLATION - 1) * ridge_noise + delta, excess),
        "constant_covariance_risk": ("Remark 8", remark8, remark8),
        "gradient_flow_distance_to_ridge": ("Lemma 7", lemma7, distance),
        "sgf_distance_to_ridge": ("Theorem 4", lemma7 + delta, distance + spread),
    }


def _lemma6(flow: SGF, metric: str, t: Array, lemma5: LossBound) -> list[Array]:
    """Return bias + α (bias/bias(0))^(u/2L) + γ(t) variance, for gradient flow and for ridge."""
    design, s = flow.design, flow.design.spectrum.eigenvalues
    weights, n = terms.weights(design, metric), design.n
    # (ε/m) μ/(μ - u/2) is 2μ/K, which no small step can turn into 0/0.
    alpha = weights.sum() * np.exp(lemma5.w) * n * 2 * s[-1] / design.spectrum.feedback
    # Without noise v is 0 too.
    floor = lemma5.v / design.noise_variance if lemma5.v else 0.0
    growth = _COTH_HALF * flow.step * flow.batch_factor * floor * n**2

    V = design.spectrum.V
    squares = (design.signal.mean @ V) ** 2 + design.signal.variances @ V**2
    outside = GradientFlow().on(design).bias(np.inf, metric)
    signal = np.append(weights * squares, outside)
    # With no signal any shares are valid, and the fastest direction's gives the least bound.
    shares = signal / signal.sum() if signal.any() else np.eye(1, len(signal))[0]
    with np.errstate(over="ignore"):
        x = np.column_stack([s * t[:, None], np.zeros_like(t)])[:, shares > 0]

    bounds = []
    for estimator, exponents, inflation in (GradientFlow, x, 1), (Ridge, np.log1p(x), _INFLATION):
        fitted = estimator().on(design)
        noise = inflation * fitted.variance(t, metric)
        # In logarithms, since a small power of the bias still matters long after that underflows.
        with np.errstate(over="ignore"):
            log_left = logsumexp(np.log(shares[shares > 0]) - 2 * exponents, axis=1)
        # The variance is of order t², so its product with max(1/t, L) is 0 at t = 0.
        scaled = np.maximum(noise / np.where(t > 0, t, 1), noise * s[0])
        transient = alpha * np.exp(lemma5.u / (2 * s[0]) * log_left)
        bounds.append(fitted.bias(t, metric) + transient + noise + growth * scaled)
    return bounds
