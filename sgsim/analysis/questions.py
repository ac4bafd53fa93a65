"""When to stop, how two estimators compare, and how many steps reach a target."""

import warnings

import xarray as xr

from sgsim import checks
from sgsim.analysis.reading import (
    along,
    at,
    estimates,
    find_label,
    first,
    has_rows,
    held,
    is_least,
    named,
    of_estimator,
    variable,
)

# The rules that stop at the least of a variable.
_LEAST_OF = {"risk": "risk", "holdout": "test_error", "cv": "cv_error", "gcv": "gcv_error"}
RULES = ("risk", "balance", "holdout", "cv", "gcv", "discrepancy")


def optimal_time(results: xr.Dataset, *, rule: str = "risk") -> xr.DataArray:
    """Return the point on the grid at which to stop: a time, or steps or epochs in such a study.

    `risk`, `holdout`, `cv` and `gcv` stop at the least risk, test error, cross-validated error and
    generalised cross-validation error. `balance` stops when variance first reaches bias, and
    `discrepancy` when train error is first at most the noise variance. A rule that never stops
    gives NaN, with a warning.
    """
    if checks.choice("rule", rule, RULES) in _LEAST_OF:
        curves = estimates(results, _LEAST_OF[rule])
        points, never = first(is_least(curves)), ""
        if rule == "gcv":
            curves = results.get("train_error", curves)
            never = "There is no filter to give the degrees of freedom"
    elif rule == "balance":
        curves, variance = estimates(results, "bias"), estimates(results, "variance")
        points = first((variance >= curves) & (variance > 0))
        never = "Variance never reaches bias on this grid"
    else:
        curves = estimates(results, "train_error")
        points = first(curves <= held(results, "model_noise_variance"))
        never = "Train error never falls to the noise variance on this grid"
    if never and (count := int((points.isnull() & curves.notnull().any(along(curves))).sum())):
        message = f"{never} for {count} of {points.size} curves, whose {rule} time is NaN"
        warnings.warn(message, stacklevel=2)
    return named(points, "optimal_time", f"{along(results)} at which the {rule} rule stops")


def risk_ratio(results: xr.Dataset, *, to: str = "ridge") -> xr.DataArray:
    """Return each risk divided by that of the estimator `to` at the same point of the grid."""
    risk = estimates(results, "risk")
    ratio = risk / of_estimator(risk, results, to)
    if find_label(results, to) == find_label(results, "ridge"):
        if not has_rows(results).any():
            raise ValueError(
                "On a population, ridge sees every row there is, so a ratio to it means nothing; "
                "name another estimator in `to`, or use population.design(n)"
            )
        ratio = ratio.where(has_rows(results))
    return named(ratio, "risk_ratio", f"{risk.attrs.get('long_name', 'risk')} relative to {to}")


def steps_to_target(
    results: xr.Dataset, target: float | xr.DataArray, *, of: str = "risk"
) -> xr.DataArray:
    """Return the steps to the first point on the grid at which `of` is at most `target`.

    It is NaN where the target is not reached, and where the results count no steps.
    """
    if not isinstance(target, xr.DataArray):
        target = checks.number("target", target)
    elif "estimator" not in target.dims:
        target = target.drop_vars("estimator", errors="ignore")
    with xr.set_options(arithmetic_join="exact"):  # type: ignore[no-untyped-call]
        steps = at(variable(results, "steps"), first(estimates(results, of) <= target))
    return named(steps, "steps_to_target", f"steps until {of} reaches the target")
