"""Reading curves from results, of which the user may have averaged or dropped any part."""

import json
from collections.abc import Hashable

import numpy as np
import xarray as xr

from sgsim import checks
from sgsim.minimum import TIE
from sgsim.problem.base import NeedsRowsError
from sgsim.problem.signal import START_WORDS
from sgsim.study.dataset import GRID_NAMES, RESERVED_NAMES

_REMEDIES = {
    "test_error": "give the design test rows, with test_fraction or X_test and y_test",
    "cv_error": "run the Study with folds=10",
    "path": "run the Study with paths=1 or more",
}
_OF_ROWS = ("train_error", "test_error", "cv_error", "gcv_error", "epochs")


def has_rows(results: xr.Dataset) -> xr.DataArray:
    """Return False for a population's results, along `design` if only some are such."""
    rows = results["n"].variable if "n" in results.coords else 0
    return xr.DataArray(rows != np.inf)


def has_start(results: xr.Dataset) -> bool:
    """Return whether the description of any design tells of a `start`."""
    return START_WORDS in str(results.attrs.get("designs", ""))


def along(curves: xr.Dataset | xr.DataArray) -> str:
    """Return the dimension that curves run along: `time`, `steps` or `epochs`."""
    for name in GRID_NAMES:
        if name in curves.dims:
            return name
    name = next((name for name in GRID_NAMES if name in curves.coords), "time")
    raise ValueError(f"There is no {name} dimension here; select with a list or a slice")


def held(results: xr.Dataset, name: str) -> xr.DataArray:
    """Return one variable, or say how to get it."""
    if not isinstance(results, xr.Dataset):
        raise TypeError(f"results must be a Study's Dataset, not {type(results).__name__}")
    if name not in results.variables:
        if name in _OF_ROWS and not has_rows(results).any():
            raise NeedsRowsError.because(name)
        if name in _REMEDIES:
            raise ValueError(f"The results have no {name}; {_REMEDIES[name]}")
        if name in RESERVED_NAMES:
            raise ValueError(
                f"The results have no {name}; keep it when you select variables, or run the study "
                "again"
            )
        checks.choice("variable", name, map(str, results.data_vars))
    return results[name]


def variable(results: xr.Dataset, name: str) -> xr.DataArray:
    """Return one variable's curves."""
    along(curves := held(results, name))
    return curves


def estimates(results: xr.Dataset, name: str) -> xr.DataArray:
    """Return a variable's curves, with NaN where the runs support no estimate."""
    curves = variable(results, name)
    if f"{name}_stderr" not in results:
        return curves
    return curves.where(results[f"{name}_stderr"] != np.inf)


def is_least(curves: xr.DataArray) -> xr.DataArray:
    """Return where each curve is at its least."""
    least = curves.min(along(curves))
    return curves <= least + TIE * abs(least)


def first(holds: xr.DataArray) -> xr.DataArray:
    """Return the earliest point of the grid at which `holds`, or NaN."""
    grid = along(holds)
    return holds[grid].where(holds).min(grid)


def at(curves: xr.DataArray, point: xr.DataArray) -> xr.DataArray:
    """Return each curve's value at its own point of the grid, or NaN where that is NaN."""
    grid = along(curves)
    return curves.where(curves[grid] == point).max(grid)


def deals(results: xr.Dataset | xr.DataArray) -> int:
    """Return how many times the rows were dealt into folds."""
    return len(np.unique(results["repeat"])) if "repeat" in results.coords else 1


def labels(results: xr.Dataset) -> list[str]:
    """Return the estimators' labels; none if they were dropped."""
    if "estimator" not in results.coords:
        return []
    return list(map(str, np.atleast_1d(results["estimator"].values)))


def find_label(results: xr.Dataset, wanted: str) -> str | None:
    """Return the label of the estimator that has `wanted` as its label, or else as its name."""
    if wanted in labels(results):
        return wanted
    return next((label for label in labels(results) if _name(results, label) == wanted), None)


def _name(results: xr.Dataset, label: str) -> str | None:
    if "parameters" in results:
        text = of_label(results["parameters"], label).values.flat[0]
        return json.loads(text)["name"] if isinstance(text, str) else None
    # Averaging drops the text, but keeps the numbers that only ridge has.
    if "ridge_best_risk" in results and of_label(results["ridge_best_risk"], label).count():
        return "ridge"
    return None


def of_label(values: xr.DataArray, label: str) -> xr.DataArray:
    """Return the `values` of the estimator with this label."""
    return values.sel(estimator=label, drop=True) if "estimator" in values.dims else values


def of_estimator(values: xr.DataArray, results: xr.Dataset, wanted: str) -> xr.DataArray:
    """Return the `values` of the estimator whose label, or else whose name, is `wanted`."""
    if not labels(results):
        raise ValueError(f"The results name no estimators, so {wanted!r} is not among them")
    label = find_label(results, wanted) or checks.choice("estimator", wanted, labels(results))
    return of_label(values, label)


def named(values: xr.DataArray, name: Hashable, long_name: str) -> xr.DataArray:
    """Return `values` under a new name, with no attribute but `long_name`."""
    renamed = values.rename(name)
    renamed.attrs = {"long_name": long_name}
    return renamed
