"""A heat map of the least risk over two swept parameters."""

import math
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.collections import PolyCollection
from matplotlib.colors import BoundaryNorm
from matplotlib.patches import Patch, Rectangle

from sgsim import checks
from sgsim.analysis.reading import along, estimates, variable
from sgsim.plot import labels, style
from sgsim.plot.series import (
    by_estimator,
    changes_along,
    describe,
    further_dimensions,
    metric_suffix,
    one_metric,
    percent,
)

_MOST_TICKS, _COLOURS = 12, 10
# Differences below this share are within the accuracy of the values, and get no colour.
_ACCURACY = 1e-6
_SQUARE = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])
_MARKED = {"unstable": ("0.88", "///"), "failed": ("white", "xx"), "no estimate": ("white", "..")}


def sweep(
    results: xr.Dataset,
    *,
    metric: str = "estimation",
    estimator: str | None = None,
    x: str | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the least risk over time for each pair of settings. Unstable ones are hatched.

    The results need two dimensions among `design` and the swept ones; `x` names the horizontal
    one. `estimator` is needed only if the sweep changes several.
    """
    name = variable(results, "risk").attrs.get("long_name", "risk") + metric_suffix(results, metric)
    results = _one_estimator(one_metric(results, metric), estimator)
    results, across, up = _plane(results, x)
    risk = estimates(results, "risk")
    least = risk.min(along(risk)).transpose(up, across).values
    status = np.full(least.shape, "ok", dtype=object)  # averaging drops it, as it is text
    if "status" in results:
        status[:] = results["status"].transpose(up, across).values
    # A best is not known if a value with no error bar lies below it.
    hidden = results["risk"].min(along(risk)).transpose(up, across).values
    status[(status == "ok") & np.isfinite(hidden) & ~(least <= hidden)] = "no estimate"
    shown = np.ma.masked_where((status != "ok") | ~np.isfinite(least), least)

    ax = style.axes(ax)
    keys: list[Patch] = []
    if shown.count():
        _colour(ax, shown, f"least {name}")
        row, column = np.unravel_index(shown.argmin(), shown.shape)
        best = Rectangle((column - 0.5, row - 0.5), 1, 1, fill=False, color="#D55E00", lw=2.5)
        best.set(label=f"best: {shown.min():.4g}", clip_on=False, zorder=3)
        keys.append(ax.add_patch(best))
    for mark, (colour, hatch) in _MARKED.items():
        if len(cells := np.argwhere((status == mark).T)):
            squares = list(cells[:, None] + _SQUARE)
            region = PolyCollection(squares, facecolor=colour, edgecolor="0.45", linewidth=0)
            region.set(hatch=hatch, label=mark)
            ax.add_collection(region)
            keys.append(Patch(facecolor=colour, edgecolor="0.45", hatch=hatch, label=mark))
    ax.set(xlim=(-0.5, shown.shape[1] - 0.5), ylim=(-0.5, shown.shape[0] - 0.5))
    _label(ax.xaxis, results, across)
    _label(ax.yaxis, results, up)
    ax.set_title("", loc="left").set(**labels.plain(str(results["estimator"].item()), 32, 2))
    ax.legend(
        handles=keys,
        loc="lower right",
        bbox_to_anchor=(1, 1),
        borderaxespad=0,
        ncols=4,
        frameon=False,
        fontsize="small",
    )
    return ax


def _colour(ax: Axes, shown: "np.ma.MaskedArray[Any, Any]", label: str) -> None:
    """Give each colour to equally many cells, so that a few large values do not take them all."""
    edges = np.quantile(shown.compressed(), np.linspace(0, 1, _COLOURS + 1))
    edges = edges[np.append(True, np.diff(edges) > _ACCURACY * edges[1:])]
    if len(edges) == 1:
        edges = np.append(edges, edges[0] * 1.01 or 1)
    norm = BoundaryNorm(edges, 256, clip=True)
    image = ax.imshow(shown, norm=norm, cmap="viridis_r", origin="lower", aspect="auto")
    digits = 2 + math.ceil(np.log10((edges[1:] / np.diff(edges)).max()))
    bar = ax.figure.colorbar(image, ax=ax, ticks=edges, format=f"%.{max(digits - 1, 3)}g")
    bar.set_label(label, parse_math=False)
    if max(shown.shape) <= _MOST_TICKS and shown.min() > 0:
        for row, column in np.argwhere(~np.ma.getmaskarray(shown)):
            value = shown[row, column]
            gap = percent(round(value / shown.min() - 1, 6), sign=True)
            ink = "white" if norm(value) > 128 else "black"
            ax.text(column, row, gap, ha="center", va="center", size="x-small", color=ink)


def swept_estimators(results: xr.Dataset) -> list[str]:
    """Return the estimators whose risk changes along the most dimensions."""
    changes = xr.zeros_like(results["estimator"], dtype=int)
    for dimension in further_dimensions(results["risk"]):
        changes = changes + changes_along(results["risk"], dimension)
    return list(map(str, results["estimator"].values[changes.values == changes.values.max()]))


def _one_estimator(results: xr.Dataset, estimator: str | None) -> xr.Dataset:
    results = by_estimator(results)
    if estimator is None:
        estimator, *others = swept_estimators(results)
        if others:
            raise ValueError(
                f"A heat map shows one estimator; choose among {', '.join([estimator, *others])}, "
                f"as in estimator={estimator!r}"
            )
    names = map(str, results["estimator"].values)
    return results.sel(estimator=checks.choice("estimator", estimator, names))


def _plane(results: xr.Dataset, x: str | None) -> tuple[xr.Dataset, str, str]:
    """Return the results in ascending order, with their horizontal and vertical dimension."""
    dimensions = further_dimensions(results["risk"])
    for name in list(dimensions):
        if len(dimensions) > 2 and results.sizes[name] == 1:
            dimensions.remove(name)
            results = results.isel({name: 0})
    if len(dimensions) != 2:
        remedy = "choose with results.sel" if len(dimensions) > 2 else "sweep two parameters"
        raise ValueError(
            f"A heat map needs two swept dimensions, but the results have {len(dimensions)}"
            f"{' (' + ', '.join(dimensions) + ')' if dimensions else ''}; {remedy}"
        )
    if x is not None and checks.choice("dimension in x", x, dimensions) != dimensions[0]:
        dimensions.reverse()
    for name in dimensions:
        if results[name].dtype.kind in "if":
            results = results.sortby(name)
    return results, dimensions[0], dimensions[1]


def _label(axis: Axis, results: xr.Dataset, dimension: str) -> None:
    """Give each setting a cell of the same size, however the values are spaced."""
    count = results.sizes[dimension]
    positions = range(0, count, -(-count // _MOST_TICKS))
    values = [
        ", ".join(part.partition("=")[2] for part in describe(results, {dimension: position}))
        for position in positions
    ]
    values = [labels.fitted(value, 24) for value in values]
    axis.set_ticks(positions, values, parse_math=False, family=labels.families("".join(values)))
    if isinstance(axis, XAxis) and len(values) * max(map(len, values)) > 50:
        for label in axis.get_ticklabels():
            label.set(rotation=40, ha="right", rotation_mode="anchor")
    axis.set_label_text(dimension.replace("_", " "), parse_math=False)
