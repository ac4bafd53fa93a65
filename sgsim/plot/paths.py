"""Coefficients along single runs."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from sgsim import checks
from sgsim.analysis.reading import variable
from sgsim.checks import Array
from sgsim.plot import style
from sgsim.plot.series import Series, split

_MOST_FEATURES = 10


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
        look = style.look(index, len(series))
        look["linewidth"] *= 0.7
        # A run that diverges is followed until it leaves the picture.
        gone = np.logical_or.accumulate((np.abs(runs[..., chosen]) > reach).any(axis=2), axis=1)
        drawn = np.where(gone[..., None], np.nan, runs[..., chosen])
        entries.append((one.label, ax.plot(one.points, drawn[0], **look)[0]))
        if len(runs) > 1 and (runs != runs[0]).any():
            faint = np.hstack(list(drawn[1:]))
            ax.plot(one.points, faint, color=look["color"], linewidth=0.5, alpha=0.4, zorder=1)
    style.grid_axis(ax, series[0].grid, series[0].points)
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
