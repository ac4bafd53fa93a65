"""Curves against time, steps or epochs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from sgsim import analysis, checks
from sgsim.analysis.reading import has_rows, of_estimator, variable
from sgsim.checks import Array
from sgsim.plot import style
from sgsim.plot.series import Series, metric_suffix, one_metric, split

_MOST_FEATURES = 10
# A curve that decays to zero is followed down this far, relative to the highest.
_DEPTH = 1e-8
# On a population, power laws are read over ten decades and more.
_POPULATION_DEPTH = 1e-12


def risk(results: xr.Dataset, *, metric: str = "estimation", ax: Axes | None = None) -> Axes:
    """Draw risk against time, with a 95% band wherever it is not exact.

    Where the runs support no estimate, this curve has a gap, as have all the others.
    """
    label = _axis_label(variable(results, "risk"), results, metric)
    series = split(one_metric(results, metric), "risk")
    return _draw(ax, series, {"risk": None}, label)


def bias_variance(
    results: xr.Dataset, *, metric: str = "estimation", ax: Axes | None = None
) -> Axes:
    """Draw squared bias, variance, and the algorithmic part of the variance."""
    dashes = {"bias": "-", "variance": (0, (4, 1.5)), "algorithmic_variance": (0, (1, 1.5))}
    parts = _present(results, dashes)
    named = results["risk"] if "risk" in results else xr.DataArray(name="risk")
    # The variance changes along every dimension that another part does.
    leading = "variance" if "variance" in parts else list(parts)[-1]
    series = split(one_metric(results, metric), leading)
    return _draw(ax, series, parts, "parts of the " + _axis_label(named, results, metric))


def ratio(
    results: xr.Dataset, *, metric: str = "estimation", to: str = "ridge", ax: Axes | None = None
) -> Axes:
    """Draw each risk divided by that of the estimator `to` at the same time."""
    ratios = analysis.risk_ratio(results, to=to)
    relative = results.get("risk_stderr", 0) / results["risk"]
    # Estimators' runs are independent, so relative errors add in squares.
    of_reference = of_estimator(relative, results, to)
    errors = (ratios * np.hypot(relative, of_reference)).where(ratios != 1, 0)
    errors = errors.where((relative != np.inf) & (of_reference != np.inf), np.inf)
    series = split(one_metric(results.assign(ratio=ratios, ratio_stderr=errors), metric), "ratio")
    label = _axis_label(ratios, results, metric)
    return _draw(ax, series, {"ratio": None}, label)


def error(results: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """Draw train error, and any test error and cross-validated error."""
    of_folds = (0, (1, 1.5)) if "test_error" in results else "-"
    dashes = {"test_error": "-", "cv_error": of_folds, "train_error": (0, (4, 1.5))}
    parts = _present(results, dashes)
    if "cv_error_stderr" in results:
        # All curves share the folds' luck, so its band would only hide how they differ.
        stderr = results["cv_error_stderr"]
        results = results.assign(cv_error_stderr=stderr.where(stderr == np.inf, 0))
    name = list(parts)[-1]
    if len(parts) == 1:
        label = "mean squared " + name.replace("_", " ")
        return _draw(ax, split(results, name), {name: None}, label)
    return _draw(ax, split(results, name), parts, "mean squared error")


def paths(
    results: xr.Dataset, *, features: Sequence[str] | None = None, ax: Axes | None = None
) -> Axes:
    """Draw every kept run of the `features`: by default the ten that end farthest from 0."""
    names = list(map(str, np.atleast_1d(variable(results, "path")["feature"].values)))
    series = split(results, "path")
    curves = [_runs(one) for one in series]
    reference = next((c for c, one in zip(curves, series, strict=True) if not one.unstable), None)
    run = (curves[0] if reference is None else reference)[0]
    last = np.flatnonzero(~np.isnan(run[:, 0])).max(initial=0)  # runs may stop before the grid does
    ends = np.nan_to_num(run[last])
    if features is None:
        chosen = np.sort(np.argsort(-np.abs(ends))[:_MOST_FEATURES]).tolist()
    else:
        listed = [features] if isinstance(features, str) else features
        chosen = [names.index(checks.choice("feature", name, names)) for name in listed]
    ax, entries = style.axes(ax), []
    bounded = [c[..., chosen] for c, one in zip(curves, series, strict=True) if not one.unstable]
    reach = 2 * max((np.abs(np.nan_to_num(c)).max() for c in bounded), default=0) or 1e100
    for index, (one, runs) in enumerate(zip(series, curves, strict=True)):
        look = style.look(index, len(series), len(one.points))
        look["linewidth"] *= 0.7
        # A run that diverges is followed until it leaves the picture.
        gone = np.logical_or.accumulate((np.abs(runs[..., chosen]) > reach).any(axis=2), axis=1)
        drawn = np.where(gone[..., None], np.nan, runs[..., chosen])
        entries.append((one.label, ax.plot(one.points, drawn[0], **look)[0]))
        if len(runs) > 1 and (runs != runs[0]).any():
            faint = np.hstack(list(drawn[1:]))
            ax.plot(one.points, faint, color=look["color"], linewidth=0.5, alpha=0.4, zorder=1)
    style.grid_axis(ax, series[0].grid)
    count = "" if len(chosen) == len(names) else f" ({len(chosen)} of {len(names)} features)"
    ax.set_ylabel("coefficient" + count)
    style.end_labels(ax, series[0].points, last, [names[i] for i in chosen], ends[chosen])
    style.legend(ax, entries)
    return ax


def _runs(series: Series) -> Array:
    """Return the paths with shape (run, point, feature), also if a dimension was selected away."""
    path = series.data["path"]
    path = path.expand_dims([name for name in ("run", "feature") if name not in path.dims])
    return np.asarray(path.transpose("run", series.grid, "feature").values)


def _present(results: xr.Dataset, parts: dict[str, Any]) -> dict[str, Any]:
    """Return the `parts` that the results hold. If they hold none, the last is asked for."""
    present = {name: dash for name, dash in parts.items() if name in results}
    for name in present or list(parts)[-1:]:
        variable(results, name)
    return present


def _axis_label(values: xr.DataArray, results: xr.Dataset, metric: str) -> str:
    return str(values.attrs.get("long_name", values.name)) + metric_suffix(results, metric)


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
        look = style.look(index, len(series), len(one.points))
        lines = []
        for name, dash in parts.items():
            values, stderr = one.estimates(name), one.stderr(name)
            dashed = look | {"linestyle": dash} if dash else look
            lines += ax.plot(one.points, visible(values), **dashed)
            if (stderr > 0).any():
                half = 1.96 * np.minimum(stderr, high * 1e3)
                edges = np.clip([values - half, values + half], low * 1e-3, high * 1e3)
                ax.fill_between(one.points, *edges, color=look["color"], alpha=0.2, linewidth=0)
        has_gaps = not one.unstable and any(np.isinf(one.stderr(name)).any() for name in parts)
        lines[0].set_label(one.label + ("\n(gaps: no estimate)" if has_gaps else ""))
        entries.append((str(lines[0].get_label()), lines[0]))
    if len(parts) > 1:
        names = {name: name.replace("_", " ") for name in parts} | {"bias": "squared bias"}
        entries += [(names[k], Line2D([], [], color="0.4", linestyle=v)) for k, v in parts.items()]
    style.grid_axis(ax, series[0].grid)
    style.log_axis(ax, low, high)
    ax.set_ylabel(label, parse_math=False)
    style.legend(ax, entries)
    return ax


def _limits(series: list[Series], names: list[str]) -> tuple[float, float]:
    """Return the range to show, which a curve that diverges or vanishes may leave."""
    lows, highs = [], []
    for one in series:
        for name in names:
            values = one.estimates(name)
            if len(values := values[np.isfinite(values) & (values > 0)]):
                lows.append(values.min())
                highs.append(min(values.max(), 10 * values[0]) if one.unstable else values.max())
    high = max(highs, default=1.0)
    depth = _DEPTH if all(has_rows(one.data) for one in series) else _POPULATION_DEPTH
    return max(min(lows, default=1.0), depth * high), high
