"""What to lead with, when the results hold more than one picture can show."""

import numpy as np
import xarray as xr

from sgsim.analysis.reading import along, estimates
from sgsim.plot.series import changes_along, describe, further_dimensions

_MOST_CURVES = 12


def leading_variable(results: xr.Dataset) -> str:
    """Return the measure that rests least on a model: `cv_error`, `test_error` or `risk`."""
    for name in ("cv_error", "test_error"):
        if name in results and results[name].notnull().any([along(results), "estimator"]).all():
            return name
    return "risk"


def leading_metric(results: xr.Dataset) -> str:
    """Return the first of the results' metrics."""
    return str(results["metric"].values.flat[0]) if "metric" in results.coords else "estimation"


def thinned(results: xr.Dataset, name: str) -> tuple[xr.Dataset, str]:
    """Return few enough settings to tell their curves apart, and words that say which they are.

    The last dimensions are held at their best values, and the first keeps evenly spaced ones.
    """
    words = ""
    while _count(results[name]) > _MOST_CURVES:
        dimensions = further_dimensions(results[name])
        if not dimensions:
            break
        last = dimensions[-1]
        if len(dimensions) > 1:
            setting = {last: _best_position(results, name, last)}
            words += f"; at {', '.join(describe(results, setting))}"
            results = results.isel(setting)
            continue
        size = results.sizes[last]
        varied = int(changes_along(results[name], last).sum())
        fixed = results.sizes.get("estimator", 1) - varied
        count = max((_MOST_CURVES - fixed) // max(varied, 1), 1)
        positions = np.linspace(0, size - 1, count).round().astype(int)
        return results.isel({last: positions}), f"{words}; {count} of {size} values of {last}"
    return results, words


def _count(values: xr.DataArray) -> int:
    """Return how many different curves there are."""
    counts = xr.DataArray(np.ones(values.sizes.get("estimator", 1)), dims="estimator")
    for dimension in further_dimensions(values):
        changes = changes_along(values, dimension).values
        counts = counts * np.where(changes, values.sizes[dimension], 1)
    return int(counts.sum())


def _best_position(results: xr.Dataset, name: str, dimension: str) -> int:
    """Return where the estimators that change along `dimension` do best."""
    values = estimates(results, name).where(changes_along(results[name], dimension))
    if "status" in results:
        values = values.where(results["status"] == "ok")
    least = values.fillna(np.inf).min([other for other in values.dims if other != dimension])
    return int(least.values.argmin())
