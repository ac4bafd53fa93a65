"""Splitting a Dataset into labelled curves."""

from collections.abc import Iterable, Iterator
from typing import Any

import attrs
import numpy as np
import xarray as xr

from sgsim import checks
from sgsim.checks import Array

MOST_CURVES = 24
_OWN_DIMENSIONS = ("metric", "time", "run", "feature")


@attrs.frozen(eq=False)
class Series:
    """One cell's results, at the times that a log axis can show."""

    label: str
    data: xr.Dataset
    unstable: bool

    @property
    def times(self) -> Array:
        return self["time"]

    def __getitem__(self, name: str) -> Array:
        return np.asarray(self.data[name].values, dtype=float)


def one_metric(results: xr.Dataset, metric: str) -> xr.Dataset:
    """Return the results for `metric`."""
    checks.choice("metric in these results", metric, np.atleast_1d(results["metric"].values))
    return results.sel(metric=metric) if "metric" in results.dims else results


def further_dimensions(results: xr.Dataset) -> list[str]:
    """Return `design` and the swept dimensions, as far as the results have them."""
    return [str(d) for d in results["status"].dims if d not in (*_OWN_DIMENSIONS, "estimator")]


def settings(results: xr.Dataset, dimensions: Iterable[str]) -> Iterator[dict[str, int]]:
    """Yield every combination of positions along `dimensions`."""
    names = list(dimensions)
    for place in np.ndindex(*(results.sizes[name] for name in names)):
        yield dict(zip(names, place, strict=True))


def describe(results: xr.Dataset, setting: dict[str, int]) -> list[str]:
    """Return "name=value" for each position of `setting`."""
    parts = []
    for dimension, position in setting.items():
        paired = dimension.split("_and_")
        for name in paired if all(name in results.coords for name in paired) else [dimension]:
            parts.append(f"{name}={text(results[name].values[position])}")
    return parts


def text(value: Any) -> str:
    """Return a coordinate's value as short text."""
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def split(results: xr.Dataset, name: str) -> list[Series]:
    """Return one series for each estimator, and each setting that changes its variable `name`."""
    time = results["time"].values
    results = results.isel(time=(time > 0) & np.isfinite(time)).sortby("time")
    if not results.sizes["time"]:
        raise ValueError("A log axis needs times above 0 and below inf, and the results have none")
    if "estimator" not in results.dims:
        results = results.expand_dims("estimator")
    further = further_dimensions(results)
    found: list[Series] = []
    for position, label in enumerate(results["estimator"].values):
        own = results.isel(estimator=position)
        constant = {d: 0 for d in further if _is_constant(own[name], d)}
        own = own.isel(constant)
        for setting in settings(own, (d for d in further if d not in constant)):
            if len(found) == MOST_CURVES:
                dimensions = ", ".join(f"{d}=..." for d in (*further, "estimator"))
                raise ValueError(
                    f"There are more than {MOST_CURVES} curves to draw; choose some with "
                    f"results.sel({dimensions}), or reduce a dimension yourself"
                )
            data = own.isel(setting)
            status = str(data["status"].item())
            suffix = f" ({status})" if status in ("unstable", "failed") else ""
            title = ", ".join([str(label), *describe(own, setting)]) + suffix
            found.append(Series(title, data, status == "unstable"))
    return found


def _is_constant(values: xr.DataArray, dimension: str) -> bool:
    along = np.moveaxis(values.values, values.get_axis_num(dimension), 0)
    return all(np.array_equal(along[0], other, equal_nan=True) for other in along[1:])
