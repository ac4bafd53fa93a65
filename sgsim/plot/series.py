"""Splitting a Dataset into labelled curves."""

from collections.abc import Iterable, Iterator
from typing import Any

import attrs
import numpy as np
import xarray as xr

from sgsim import checks
from sgsim.analysis.reading import along
from sgsim.checks import Array
from sgsim.minimum import TIE

MOST_CURVES = 24
_BLOW_UP = 1e6
_OWN_DIMENSIONS = ("estimator", "metric", "run", "feature", "time", "steps", "epochs")


@attrs.frozen(eq=False)
class Series:
    """One cell's results, at the points of the grid that a log axis can show."""

    label: str
    data: xr.Dataset
    unstable: bool
    place: dict[str, int]  # its position along each dimension that was split

    @property
    def grid(self) -> str:
        """`time`, `steps` or `epochs`."""
        return along(self.data)

    @property
    def points(self) -> Array:
        return self[self.grid]

    def __getitem__(self, name: str) -> Array:
        return np.asarray(self.data[name].values, dtype=float)

    def estimates(self, name: str) -> Array:
        """Return a variable, with NaN where the runs support no estimate."""
        return np.where(np.isinf(self.stderr(name)), np.nan, self[name])

    def best(self, name: str) -> int | None:
        """Return the position of a variable's least value; a curve that diverges has none."""
        return None if self.unstable else least_position(self.estimates(name))

    def stderr(self, name: str) -> Array:
        """Return a variable's standard error, which is 0 if the results hold none."""
        key = f"{name}_stderr"
        return self[key] if key in self.data else np.zeros_like(self.points)


def least_position(values: Array) -> int | None:
    """Return the earliest position of the least value, if there is any."""
    if not np.isfinite(values).any():
        return None
    lowest = np.nanmin(values)
    return int(np.argmax(values <= lowest + TIE * abs(lowest)))


def one_metric(results: xr.Dataset, metric: str) -> xr.Dataset:
    """Return the results for `metric`, or as they are if they no longer tell metrics apart."""
    if "metric" not in results.coords:
        return results
    checks.choice("metric in these results", metric, np.atleast_1d(results["metric"].values))
    return results.sel(metric=metric) if "metric" in results.dims else results


def metric_suffix(results: xr.Dataset, metric: str) -> str:
    """Return the metric in brackets, for a label; nothing if the results do not say what it is."""
    return f" ({metric})" if "metric" in results.coords else ""


def by_estimator(results: xr.Dataset) -> xr.Dataset:
    """Return results with the dimension `estimator`. One whose label was dropped gets ""."""
    if "estimator" not in results.coords and "estimator" not in results.dims:
        results = results.assign_coords(estimator="")
    return results if "estimator" in results.dims else results.expand_dims("estimator")


def further_dimensions(values: xr.DataArray) -> list[str]:
    """Return `design`, the swept dimensions and the user's own, as far as `values` have them."""
    return [str(name) for name in values.dims if name not in _OWN_DIMENSIONS]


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


def percent(share: float, sign: bool = False) -> str:
    """Return a share in percent, to two digits or to whole percent."""
    form = ("+" if sign and share else "") + (",.0f" if 0.1 <= abs(share) < 1e4 else ".2g")
    return f"{100 * share:{form}}%"


def changes_along(values: xr.DataArray, dimension: str) -> xr.DataArray:
    """Return for each estimator whether its `values` change along `dimension`."""
    first = values.isel({dimension: 0}, drop=True)
    differs = (values != first) & (values.notnull() | first.notnull())
    return differs.any([other for other in differs.dims if other != "estimator"])


def split(results: xr.Dataset, name: str) -> list[Series]:
    """Return one series for each estimator, and each setting that changes its variable `name`."""
    grid = along(results)
    points = results[grid].values
    results = results.isel({grid: (points > 0) & np.isfinite(points)}).sortby(grid)
    if not results.sizes[grid]:
        raise ValueError(f"A log axis needs {grid} above 0 and below inf; the results have none")
    results = by_estimator(results)
    further = further_dimensions(results[name])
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
            # Averaging drops the status, which is text.
            status = str(data["status"].values) if "status" in data else ""
            suffix = f" ({status})" if status in ("unstable", "failed") else ""
            title = ", ".join(filter(None, [str(label), *describe(own, setting)])) or name
            place = {"estimator": position, **constant, **setting}
            unstable = status == "unstable" or _blows_up(data)
            found.append(Series(title + suffix, data, unstable, place))
    return found


def _blows_up(data: xr.Dataset) -> bool:
    """Return whether an error leaves the others far behind, in results that lost their status."""
    errors = [data[name] for name in ("risk", "train_error") if name in data]
    return "status" not in data and any(
        (error > _BLOW_UP * error.isel({along(data): 0})).any() for error in errors
    )


def _is_constant(values: xr.DataArray, dimension: str) -> bool:
    first, *others = np.moveaxis(values.values, values.get_axis_num(dimension), 0)
    return all(np.array_equal(first, other, equal_nan=True) for other in others)
