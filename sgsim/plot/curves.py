"""Risk, its parts and errors, against time, steps or epochs."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from sgsim.analysis.reading import variable
from sgsim.plot import frames, style
from sgsim.plot.series import Series, metric_suffix, one_metric, split

_DASHED, _DOTTED = (0, (4, 1.5)), (0, (1, 1.5))
_NAMES = {"bias": "squared bias", "cv_error": "cross-validated error", "test_error": "test error"}
_WITH_OPTIMUM = ("risk", "test_error", "cv_error")
# A curve is drawn up to this factor outside the picture, so that it leaves at the right slope.
_OUTSIDE = 1e3


def risk(results: xr.Dataset, *, metric: str = "estimation", ax: Axes | None = None) -> Axes:
    """Draw risk against time, with its least marked, and a 95% band wherever it is not exact.

    Where the runs support no estimate, this curve has a gap, as have all the others.
    """
    label = axis_label(variable(results, "risk"), results, metric)
    series, ax = split(one_metric(results, metric), "risk"), style.axes(ax)
    style.legend(ax, draw_optima(ax, series, "risk", label, close_up=False), "markers: least risk")
    return ax


def bias_variance(
    results: xr.Dataset, *, metric: str = "estimation", ax: Axes | None = None
) -> Axes:
    """Draw squared bias, variance, and the algorithmic part of the variance, where they cross.

    For more than two or three estimators, `bias_variance_panels` is easier to read.
    """
    parts = present(results, {"bias": "-", "variance": _DASHED, "algorithmic_variance": _DOTTED})
    named = results["risk"] if "risk" in results else xr.DataArray(name="risk")
    # The variance changes along every dimension that another part does.
    leading = "variance" if "variance" in parts else list(parts)[-1]
    series, ax = split(one_metric(results, metric), leading), style.axes(ax)
    label = "parts of the " + axis_label(named, results, metric)
    limits = frames.crossing(series, list(parts)) or frames.whole(series, list(parts))
    style.legend(ax, draw(ax, series, parts, label, limits))
    return ax


def error(results: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """Draw train error, and any test and cross-validated error, close up to the least of those."""
    of_folds = _DOTTED if "test_error" in results else "-"
    parts = present(results, {"test_error": "-", "cv_error": of_folds, "train_error": _DASHED})
    name = list(parts)[-1]
    series, ax = split(results, name), style.axes(ax)
    limits, title = frames.whole(series, list(parts)), None
    if valleys := [frames.valley(series, part) for part in parts if part != "train_error"]:
        low, high = min(low for low, _ in valleys), max(high for _, high in valleys)
        # Train error is followed to its floor only if that leaves the valleys a third of the room.
        is_near = limits[0] >= low * (low / high) ** 2
        limits = limits[0] if is_near else low * (low / high), high
        title = "markers: least error"
    label = "mean squared " + (name.replace("_", " ") if len(parts) == 1 else "error")
    style.legend(
        ax, draw(ax, series, parts if len(parts) > 1 else {name: None}, label, limits), title
    )
    if valleys:
        leading = next(iter(parts))
        style.grid_axis(ax, series[0].grid, frames.points_below(series, leading, limits[1]))
    return ax


def present(results: xr.Dataset, parts: dict[str, Any]) -> dict[str, Any]:
    """Return the `parts` that the results hold. If they hold none, the last is asked for."""
    held = {name: dash for name, dash in parts.items() if name in results}
    for name in held or list(parts)[-1:]:
        variable(results, name)
    return held


def axis_label(values: xr.DataArray, results: xr.Dataset, metric: str) -> str:
    """Return the name of `values`, with the metric if they have one."""
    if values.name in _NAMES:
        return _NAMES[str(values.name)]
    return str(values.attrs.get("long_name", values.name)) + metric_suffix(results, metric)


def draw_optima(
    ax: Axes, series: list[Series], name: str, label: str, close_up: bool
) -> list[style.Entry]:
    """Draw one variable. With `close_up`, leave out the start if it would flatten the minima."""
    turns = any(one.best(name) not in (None, len(one.points) - 1) for one in series)
    is_close = close_up and (turns or name != "risk")
    limits = frames.valley(series, name) if is_close else frames.whole(series, [name])
    entries = draw(ax, series, {name: None}, label, limits)
    if is_close:
        style.grid_axis(ax, series[0].grid, frames.points_below(series, name, limits[1]))
    return entries


def draw(
    ax: Axes, series: list[Series], parts: dict[str, Any], label: str, limits: tuple[float, float]
) -> list[style.Entry]:
    """Draw the variables `parts` on log axes, each with its own dashes unless those are None."""
    entries, extent = [], frames.whole(series, list(parts))
    for index, one in enumerate(series):
        lines = []
        for name, dash in parts.items():
            best = one.best(name) if name in _WITH_OPTIMUM else None
            look = style.look(index, len(series), best) | ({"linestyle": dash} if dash else {})
            lines.append(draw_one(ax, one, name, look, extent))
        has_gaps = not one.unstable and any(np.isinf(one.stderr(name)).any() for name in parts)
        lines[0].set_label(one.label + (" (gaps: no estimate)" if has_gaps else ""))
        entries.append((str(lines[0].get_label()), lines[0]))
    if len(parts) > 1:
        for name, dash in parts.items():
            key = Line2D([], [], color="0.4", linestyle=dash)
            entries.append((_NAMES.get(name, name.replace("_", " ")), key))
    style.grid_axis(ax, series[0].grid, np.concatenate([one.points for one in series]))
    style.log_axis(ax, *limits)
    style.y_label(ax, label)
    return entries


def draw_one(
    ax: Axes, one: Series, name: str, look: dict[str, Any], limits: tuple[float, float]
) -> Line2D:
    """Draw one curve for an axis that shows at most `limits`, with a band if it is not exact."""
    low, high = limits[0] / _OUTSIDE, limits[1] * _OUTSIDE
    values = np.where(one.estimates(name) >= 0, np.clip(one[name], low, high), np.nan)
    # All curves share the folds' luck, so its band would only hide how they differ.
    if name != "cv_error":
        style.band(ax, one.points, values, np.minimum(one.stderr(name), high), look["color"], low)
    return ax.plot(one.points, values, **look)[0]
