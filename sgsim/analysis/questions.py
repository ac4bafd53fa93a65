"""When to stop, how two estimators compare, and how many steps reach a target."""

import warnings

import xarray as xr

from sgsim import checks
from sgsim.analysis.reading import (
    along,
    at,
    estimates,
    first,
    is_least,
    named,
    of_estimator,
    variable,
)


def optimal_time(results: xr.Dataset, *, rule: str = "risk") -> xr.DataArray:
    """Return the point on the grid at which to stop: a time, or steps or epochs in such a study.

    `rule` is `risk` (the least risk), `holdout` (the least test error) or `balance` (the first
    time at which variance reaches bias; NaN, with a warning, if it never does).
    """
    if checks.choice("rule", rule, ("risk", "balance", "holdout")) == "balance":
        bias, variance = estimates(results, "bias"), estimates(results, "variance")
        points = first((variance >= bias) & (variance > 0))
        if never := int((points.isnull() & bias.notnull().any(along(bias))).sum()):
            warnings.warn(
                f"Variance never reaches bias on this grid for {never} of {points.size} "
                "curves, whose balance time is NaN",
                stacklevel=2,
            )
    else:
        points = first(is_least(estimates(results, "risk" if rule == "risk" else "test_error")))
    return named(points, "optimal_time", f"{along(results)} at which the {rule} rule stops")


def risk_ratio(results: xr.Dataset, *, to: str = "ridge") -> xr.DataArray:
    """Return each risk divided by that of the estimator `to` at the same point of the grid."""
    risk = estimates(results, "risk")
    ratio = risk / of_estimator(risk, results, to)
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
