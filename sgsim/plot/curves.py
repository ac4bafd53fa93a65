"""Curves against time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from sgsim import analysis, checks
from sgsim.checks import Array
from sgsim.plot import style
from sgsim.plot.series import Series, one_metric, split

_MOST_FEATURES = 10
# A curve that decays to zero is followed down this far, relative to the highest.
_DEPTH = 1e-8


def risk(results: xr.Dataset, *, metric: str = "estimation", ax: Axes | None = None) -> Axes:
    """Draw risk against time, with a 95% band wherever it is not exact."""
    label = _axis_label(analysis.variable(results, "risk"), metric)
    series = split(one_metric(results, metric), "risk")
    return _draw(ax, series, {"risk": None}, label)


def bias_variance(
    results: xr.Dataset, *, metric: str = "estimation", ax: Axes | None = None
) -> Axes:
    """Draw squared bias, variance, and the algorithmic part of the variance."""
    label = "parts of the " + _axis_label(analysis.variable(results, "risk"), metric)
    parts = {"bias": "-", "variance": (0, (4, 1.5)), "algorithmic_variance": (0, (1, 1.5))}
    return _draw(ax, split(one_metric(results, metric), "variance"), parts, label)


def ratio(
    results: xr.Dataset, *, metric: str = "estimation", to: str = "ridge", ax: Axes | None = None
) -> Axes:
    """Draw each risk divided by that of the estimator `to` at the same time."""
    ratios = analysis.risk_ratio(results, to=to)
    relative = results["risk_stderr"] / results["risk"]
    # Estimators' runs are independent, so relative errors add in squares.
    of_reference = analysis.of_estimator(relative, results, to)
    errors = (ratios * np.hypot(relative, of_reference)).where(ratios != 1, 0)
    series = split(one_metric(results.assign(ratio=ratios, ratio_stderr=errors), metric), "ratio")
    label = _axis_label(ratios, metric)
    return _draw(ax, series, {"ratio": None}, label)


def error(results: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """Draw train error, and test error if there are test rows."""
    analysis.variable(results, "train_error")
    series = split(results, "train_error")
    if "test_error" not in results:
        return _draw(ax, series, {"train_error": None}, "mean squared train error")
    parts = {"test_error": "-", "train_error": (0, (4, 1.5))}
    return _draw(ax, series, parts, "mean squared error")


def paths(
    results: xr.Dataset, *, features: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw every kept run of the `features`: by default the ten that end farthest from 0."""
    names = list(map(str, np.atleast_1d(analysis.variable(results, "path")["feature"].values)))
    series = split(results, "path")
    curves = [_runs(one) for one in series]
    reference = next((c for c, one in zip(curves, series, strict=True) if not one.unstable), None)
    ends = np.nan_to_num((curves[0] if reference is None else reference)[0, -1])
    if features is None:
        chosen = np.sort(np.argsort(-np.abs(ends))[:_MOST_FEATURES]).tolist()
    else:
        listed = [features] if isinstance(features, str) else features
        chosen = [names.index(checks.choice("feature", name, names)) for name in listed]
    ax, entries = style.axes(ax), []
    bounded = [c[..., chosen] for c, one in zip(curves, series, strict=True) if not one.unstable]
    reach = 2 * max((np.abs(np.nan_to_num(c)).max() for c in bounded), default=0) or 1e100
    for index, (one, runs) in enumerate(zip(series, curves, strict=True)):
        look = style.look(index, len(series), len(one.times))
        look["linewidth"] *= 0.7
        # A run that diverges is followed until it leaves the picture.
        gone = np.logical_or.accumulate((np.abs(runs[..., chosen]) > reach).any(axis=2), axis=1)
        drawn = np.where(gone[..., None], np.nan, runs[..., chosen])
        entries.append((one.label, ax.plot(one.times, drawn[0], **look)[0]))
        if len(runs) > 1 and (runs != runs[0]).any():
            faint = np.hstack(list(drawn[1:]))
            ax.plot(one.times, faint, color=look["color"], linewidth=0.5, alpha=0.4, zorder=1)
    style.time_axis(ax)
    count = "" if len(chosen) == len(names) else f" ({len(chosen)} of {len(names)} features)"
    ax.set_ylabel("coefficient" + count)
    style.end_labels(ax, series[0].times, [names[i] for i in chosen], ends[chosen])
    style.legend(ax, entries)
    return ax


def _runs(series: Series) -> Array:
    """Return the paths with shape (run, time, feature), also if a dimension was selected away."""
    path = series.data["path"]
    path = path.expand_dims([name for name in ("run", "feature") if name not in path.dims])
    return np.asarray(path.transpose("run", "time", "feature").values)


def _axis_label(values: xr.DataArray, metric: str) -> str:
    return f"{values.attrs.get('long_name', values.name)} ({metric})"


def _draw(
    ax: Axes | None,
    series: list[Series],
    parts: dict[str, Any],
    label: str,
) -> Axes:
    """Draw the variables `parts` on log axes, each with its own dashes unless those are None."""
    low, high = _limits(series, list(parts))
    ax, entries = style.axes(ax), []

    def visible(values: Array) -> Array:
        return np.where(values > 0, np.clip(values, low * 1e-3, high * 1e3), np.nan)

    for index, one in enumerate(series):
        look = style.look(index, len(series), len(one.times))
        lines = [
            ax.plot(one.times, visible(one[name]), **look | ({"linestyle": dash} if dash else {}))[
                0
            ]
            for name, dash in parts.items()
        ]
        lines[0].set_label(one.label)
        entries.append((one.label, lines[0]))
        for name in parts:
            if f"{name}_stderr" in one.data and (one[f"{name}_stderr"] > 0).any():
                half = 1.96 * np.minimum(one[f"{name}_stderr"], high * 1e3)
                edges = np.clip([one[name] - half, one[name] + half], low * 1e-3, high * 1e3)
                ax.fill_between(one.times, *edges, color=look["color"], alpha=0.2, linewidth=0)
    if len(parts) > 1:
        names = {name: name.replace("_", " ") for name in parts} | {"bias": "squared bias"}
        entries += [(names[k], Line2D([], [], color="0.4", linestyle=v)) for k, v in parts.items()]
    style.time_axis(ax)
    style.log_axis(ax, low, high)
    ax.set_ylabel(label, parse_math=False)
    style.legend(ax, entries)
    return ax


def _limits(series: list[Series], names: list[str]) -> tuple[float, float]:
    """Return the range to show, which a curve that diverges or vanishes may leave."""
    lows, highs = [], []
    for one in series:
        for name in names:
            values = one[name][np.isfinite(one[name]) & (one[name] > 0)]
            if len(values):
                lows.append(values.min())
                highs.append(min(values.max(), 10 * values[0]) if one.unstable else values.max())
    high = max(highs, default=1.0)
    return max(min(lows, default=1.0), _DEPTH * high), high
