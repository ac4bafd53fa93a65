"""Questions asked of a study's Dataset. Each works over any further dimensions."""

import json
import warnings
from collections.abc import Hashable

import numpy as np
import xarray as xr

from sgsim import checks

# Values this close to the least count as equal to it, so that rounding does not pick the time.
_TIE = 1e-12


def variable(results: xr.Dataset, name: str) -> xr.DataArray:
    """Return one variable, or say how to get it."""
    if not isinstance(results, xr.Dataset):
        raise TypeError(f"results must be a Study's Dataset, not {type(results).__name__}")
    if name not in results.data_vars:
        remedies = {
            "test_error": "give the design test rows, with test_fraction or X_test and y_test",
            "path": "run the Study with paths=1 or more",
        }
        if name in remedies:
            raise ValueError(f"The results have no {name}; {remedies[name]}")
        checks.choice("variable", name, map(str, results.data_vars))
    if "time" not in results[name].dims:
        raise ValueError(f"{name} has no time dimension here; select times with a list or a slice")
    return results[name]


def of_estimator(values: xr.DataArray, results: xr.Dataset, wanted: str) -> xr.DataArray:
    """Return the `values` of the estimator whose label, or else whose name, is `wanted`."""
    return _of(
        values, find_label(results, wanted) or checks.choice("estimator", wanted, _labels(results))
    )


def optimal_time(results: xr.Dataset, *, rule: str = "risk") -> xr.DataArray:
    """Return the time on the grid at which to stop.

    `rule` is `risk` (the least risk), `holdout` (the least test error) or `balance` (the first
    time at which variance reaches bias; NaN, with a warning, if it never does).
    """
    if checks.choice("rule", rule, ("risk", "balance", "holdout")) == "balance":
        bias, variance = variable(results, "bias"), variable(results, "variance")
        times = _first((variance >= bias) & (variance > 0))
        if never := int((times.isnull() & bias.notnull().any("time")).sum()):
            warnings.warn(
                f"Variance never reaches bias on this time grid for {never} of {times.size} "
                "curves, whose balance time is NaN",
                stacklevel=2,
            )
    else:
        times = _first(_is_least(variable(results, "risk" if rule == "risk" else "test_error")))
    return _named(times, "optimal_time", f"stopping time by the {rule} rule")


def risk_ratio(results: xr.Dataset, *, to: str = "ridge") -> xr.DataArray:
    """Return each risk divided by that of the estimator `to` at the same time."""
    risk = variable(results, "risk")
    ratio = risk / of_estimator(risk, results, to)
    return _named(ratio, "risk_ratio", f"{risk.attrs.get('long_name', 'risk')} relative to {to}")


def summary(results: xr.Dataset) -> xr.Dataset:
    """Return each curve's best point on the time grid.

    The variables are `best_time`, `best_steps`, `best_risk`, `best_risk_stderr`, `ratio_to_ridge`
    (NaN without ridge), `at_grid_end` and `status`. With test rows they are led by
    `best_test_error`, `holdout_time`, `holdout_steps`, `test_ratio_to_ridge` and
    `holdout_at_grid_end`.
    """
    found: dict[str, tuple[xr.DataArray, str]] = {}
    risk = variable(results, "risk")
    if "test_error" in results:
        value, time, ratio, at_end = _best(results, results["test_error"])
        found |= {
            "best_test_error": (value, "least test error (minimised on the held-out rows)"),
            "holdout_time": (time, "time of the least test error"),
            "holdout_steps": (_at(results["steps"], time), "steps to the least test error"),
            "test_ratio_to_ridge": (ratio, "least test error over ridge's"),
            "holdout_at_grid_end": (at_end, "the least test error lies at an end of the grid"),
        }
    name = risk.attrs.get("long_name", "risk")
    value, time, ratio, at_end = _best(results, risk)
    found |= {
        "best_time": (time, f"time of the least {name}"),
        "best_steps": (_at(results["steps"], time), f"steps to the least {name}"),
        "best_risk": (value, f"least {name}"),
        "best_risk_stderr": (_at(results["risk_stderr"], time), f"standard error of the {name}"),
        "ratio_to_ridge": (ratio, f"least {name} over ridge's"),
        "at_grid_end": (at_end, f"the least {name} lies at an end of the grid"),
    }
    variables = {key: _named(values, key, text) for key, (values, text) in found.items()}
    return xr.Dataset(variables | {"status": results["status"]}, attrs=results.attrs)


def steps_to_target(
    results: xr.Dataset, target: float | xr.DataArray, *, of: str = "risk"
) -> xr.DataArray:
    """Return the steps to the first time on the grid at which `of` is at most `target`.

    It is NaN where the target is not reached, and for estimators that do not iterate.
    """
    if not isinstance(target, xr.DataArray):
        target = checks.number("target", target)
    elif "estimator" not in target.dims:
        target = target.drop_vars("estimator", errors="ignore")
    with xr.set_options(arithmetic_join="exact"):  # type: ignore[no-untyped-call]
        steps = _at(variable(results, "steps"), _first(variable(results, of) <= target))
    return _named(steps, "steps_to_target", f"steps until {of} reaches the target")


def _best(
    results: xr.Dataset, curves: xr.DataArray
) -> tuple[xr.DataArray, xr.DataArray, xr.DataArray, xr.DataArray]:
    """Return the least value, its time, its ratio to ridge's, and whether it lies at an end."""
    value, is_least = curves.min("time"), _is_least(curves)
    ridge = find_label(results, "ridge")
    ratio = value / _of(value, ridge) if ridge else xr.full_like(value, np.nan)
    at_end = is_least & curves["time"].isin([curves["time"].min(), curves["time"].max()])
    return value, _first(is_least), ratio, at_end.any("time")


def _is_least(curves: xr.DataArray) -> xr.DataArray:
    least = curves.min("time")
    return curves <= least + _TIE * abs(least)


def _first(holds: xr.DataArray) -> xr.DataArray:
    """Return the earliest time at which `holds`, or NaN."""
    return holds["time"].where(holds).min("time")


def _at(curves: xr.DataArray, time: xr.DataArray) -> xr.DataArray:
    """Return each curve's value at its own time, or NaN where that is NaN."""
    return curves.where(curves["time"] == time).max("time")


def _labels(results: xr.Dataset) -> list[str]:
    return list(map(str, np.atleast_1d(results["estimator"].values)))


def find_label(results: xr.Dataset, wanted: str) -> str | None:
    """Return the label of the estimator that has `wanted` as its label, or else as its name."""
    labels = _labels(results)
    if wanted in labels:
        return wanted
    for label in labels if "parameters" in results else ():
        text = _of(results["parameters"], label).values.flat[0]
        if isinstance(text, str) and json.loads(text)["name"] == wanted:
            return label
    return None


def _of(values: xr.DataArray, label: str) -> xr.DataArray:
    return values.sel(estimator=label, drop=True) if "estimator" in values.dims else values


def _named(values: xr.DataArray, name: Hashable, long_name: str) -> xr.DataArray:
    named = values.rename(name)
    named.attrs = {"long_name": long_name}
    return named
