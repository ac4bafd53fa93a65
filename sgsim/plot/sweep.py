"""A heat map of the least risk over two swept parameters."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.collections import PolyCollection
from matplotlib.colors import LogNorm, Normalize
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from sgsim import checks
from sgsim.analysis.reading import along, estimates, variable
from sgsim.plot import style
from sgsim.plot.series import by_estimator, describe, further_dimensions, metric_suffix, one_metric

_MOST_TICKS = 12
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
    keys: list[Patch | Line2D] = []
    if shown.count():
        low, high = shown.min(), shown.max()
        norm = LogNorm(low, high) if 0 < 10 * low < high else Normalize(low, high)
        image = ax.imshow(shown, norm=norm, cmap="viridis_r", origin="lower", aspect="auto")
        bar = ax.figure.colorbar(image, ax=ax)
        bar.set_label(f"least {name}", parse_math=False)
        row, column = np.unravel_index(shown.argmin(), shown.shape)
        keys += ax.plot(column, row, "*", color="black", markersize=11, label="best")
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
    ax.set_title(str(results["estimator"].item()), loc="left", parse_math=False)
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


def swept_estimators(results: xr.Dataset) -> list[str]:
    """Return the estimators whose risk changes along the most dimensions."""
    risk = results["risk"].fillna(-1)
    changes = xr.zeros_like(results["estimator"], dtype=int)
    for dimension in further_dimensions(results["risk"]):
        differs = risk != risk.isel({dimension: 0}, drop=True)
        changes = changes + differs.any([d for d in differs.dims if d != "estimator"])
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
    labels = map(str, results["estimator"].values)
    return results.sel(estimator=checks.choice("estimator", estimator, labels))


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
    axis.set_ticks(positions, values, parse_math=False)
    if isinstance(axis, XAxis) and len(values) * max(map(len, values)) > 50:
        for label in axis.get_ticklabels():
            label.set(rotation=40, ha="right", rotation_mode="anchor")
    axis.set_label_text(dimension.replace("_", " "), parse_math=False)
