"""Whole figures: a study's overview, and bias and variance with a panel for each estimator.

They are laid out in inches. A layout engine would double the time, and labels have bounded widths.
"""

import json
import math
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from sgsim.analysis.reading import along, find_label, variable
from sgsim.analysis.reading import labels as estimator_labels
from sgsim.plot import curves, frames, labels, ranking, relative, style
from sgsim.plot.choosing import leading_metric, leading_variable, thinned
from sgsim.plot.series import Series, one_metric, percent, split

# In inches: one design's part of a figure, and the room left of it for the axis.
_WIDTH, _MARGIN = 9.0, 0.95
# The heights of the title, a design's description, a row of panels with their text, and a bar.
_TITLE, _SUBTITLE, _PANELS, _ROW = 0.38, 0.45, 3.4, 0.23
_MOST_DESIGNS, _FLOW = 6, "gradient_flow"
# Given places for titles and labels spare matplotlib a search that measures every tick label.
_HEADING: dict[str, Any] = {"loc": "left", "size": "medium", "weight": "bold", "y": 1}
_PARTS = {
    "risk": ("risk", "black", "-"),
    "bias": ("squared bias", "#0072B2", "-"),
    "variance": ("variance", "#D55E00", "--"),
    "algorithmic_variance": ("algorithmic part of the variance", "#009E73", ":"),
}


def overview(
    results: xr.Dataset,
    *,
    metric: str | None = None,
    over: str | xr.Dataset = "gradient_flow",
    figure: Figure | None = None,
) -> Figure:
    """Draw the curves, their excess over gradient flow, and each one's best, for each design.

    It shows cross-validated error, or else test error, or else the risk in the first metric. Name
    a `metric` to get its risk. `over` is as in `excess`.
    """
    of = "risk" if metric else leading_variable(results)
    metric = metric or leading_metric(results)
    what = curves.axis_label(variable(results, of), results, metric)
    designs = results.sizes.get("design", 1)
    name = over if isinstance(over, str) else ", ".join(estimator_labels(over))
    heading = "b  Excess" + (" over gradient flow" if name == _FLOW else "")
    lacks_flow = isinstance(over, str) and over == _FLOW and not find_label(results, over)
    blocks = []
    for index in range(min(designs, _MOST_DESIGNS)):
        own = results.isel(design=index, missing_dims="ignore")
        flow = over if isinstance(over, str) else over.isel(design=index, missing_dims="ignore")
        own, choice = thinned(one_metric(own, metric), of)
        blocks.append((own, flow, _description(own) + choice))
    columns = 1 if len(blocks) == 1 else 3 if len(blocks) in (3, 5, 6) else 2
    rows = max(len(split(own, of)) for own, *_ in blocks)
    height = _SUBTITLE + _PANELS + 0.95 + _ROW * rows
    title = f"{what[0].upper()}{what[1:]} of each estimator"
    if designs > len(blocks):
        title += f", on the first {len(blocks)} of {designs} designs"
    figure = _sheet(figure, columns * _WIDTH, math.ceil(len(blocks) / columns) * height, title)
    for index, (own, flow, description) in enumerate(blocks):
        left, top = index % columns * _WIDTH, _TITLE + index // columns * height
        _subtitle(figure, left + _WIDTH / 2, top, description)
        top += _SUBTITLE + 0.25
        path = _panel(
            figure, (left + _MARGIN, top, 3.3, _PANELS - 0.8), "a  The paths, with each optimum"
        )
        series = split(own, of)
        curves.draw_optima(path, series, of, what, close_up=True)
        cost = _panel(figure, (left + 5.45, top, 3.35, _PANELS - 0.8), heading)
        if lacks_flow:
            style.remark(cost, f"Add {_FLOW} to the study to see it.")
            cost.set_axis_off()
        else:
            relative.draw_excess(cost, own, metric, flow, of, start=path.get_xlim()[0])
        key = ranking.key_width(series)
        box = (
            left + _MARGIN + key,
            top + _PANELS + 0.1,
            _WIDTH - _MARGIN - key - 0.2,
            _ROW * len(series),
        )
        bars = _panel(figure, box)
        bars.set_title("c  Each at its optimum", x=-key / box[2], **_HEADING)
        ranking.draw(bars, own, series, of)
    return figure


def bias_variance_panels(
    results: xr.Dataset, *, metric: str | None = None, figure: Figure | None = None
) -> Figure:
    """Draw the risk and its parts in a panel for each estimator and setting, on shared axes."""
    metric = metric or leading_metric(results)
    what = curves.axis_label(variable(results, "risk"), results, metric)
    results, choice = thinned(one_metric(results, metric), "risk")
    series = split(results, "risk")
    parts = curves.present(results, _PARTS)
    crossing = frames.crossing(series, list(parts))
    low, high = crossing or frames.whole(series, list(parts))
    columns = 2 if len(series) == 4 else min(len(series), 3)
    rows, width, height = math.ceil(len(series) / columns), (_WIDTH - _MARGIN) / columns, 2.3
    figure = _sheet(figure, _WIDTH, _SUBTITLE + rows * height + 0.85, "Bias and variance")
    _subtitle(figure, _WIDTH / 2, _TITLE, _description(results) + choice)
    for index, one in enumerate(series):
        row, column = divmod(index, columns)
        top = _TITLE + _SUBTITLE + 0.35 + row * height
        ax = _panel(figure, (_MARGIN + column * width, top, width - 0.15, height - 0.45))
        ax.set_title("", size="medium", y=1).set(**labels.plain(one.label, int(11 * width), 2))
        for name, (_, colour, dashes) in parts.items():
            look = {"color": colour, "linestyle": dashes}
            if name == "risk" and not one.unstable and (best := one.best(name)) is not None:
                look |= {"marker": "o", "markevery": [best]}
            curves.draw_one(ax, one, name, look, (low, high))
        style.grid_axis(ax, one.grid, one.points, most_ticks=5)
        if crossing:  # both leave room at the top for the note
            style.linear_axis(ax, 0, 1.12 * high)
        else:
            style.log_axis(ax, low, high * (high / low) ** 0.1)
        _note_the_best(ax, one)
        if index + columns < len(series):
            ax.set_xlabel("")
            ax.tick_params(labelbottom=False)
        else:
            ax.set_xlabel(along(results))
        ax.tick_params(labelleft=not column)
    keys = [Line2D([], [], color=c, linestyle=d, label=text) for text, c, d in parts.values()]
    keys.append(Line2D([], [], color="black", marker="o", linestyle="", label="least risk"))
    figure.supylabel(what, x=0.015, size="medium", parse_math=False)
    figure.legend(handles=keys, loc="lower center", ncols=len(keys), frameon=False)
    return figure


def _note_the_best(ax: Axes, one: Series) -> None:
    """Give the least risk, and the share of it that is the algorithm's own variance."""
    if (best := one.best("risk")) is None:
        return
    least = one["risk"][best]
    text = f"least {least:.4g}"
    if "algorithmic_variance" in one.data and (noise := one["algorithmic_variance"][best]) > 0:
        text += f", {percent(noise / least)} algorithmic"
    backing = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1}
    ax.text(0.99, 0.99, text, transform=ax.transAxes, ha="right", va="top", size=8, bbox=backing)


def _description(results: xr.Dataset) -> str:
    if "description" in results.coords and not results["description"].ndim:
        label = f"{results['design'].item()}: " if "design" in results.coords else ""
        return f"{label}{results['description'].item()}"
    described = list(json.loads(results.attrs.get("designs", "{}")).values())
    return str(described[0]) if len(described) == 1 else ""


def _sheet(figure: Figure | None, width: float, height: float, title: str) -> Figure:
    """Return a figure with a title, and room of `width` by `height` inches below that."""
    if figure is None:
        from matplotlib import pyplot

        figure = pyplot.figure()
    figure.set_layout_engine("none")
    figure.set_size_inches(width, _TITLE + height)
    figure.suptitle(title, y=1 - 0.12 / (_TITLE + height), weight="bold", parse_math=False)
    return figure


def _subtitle(figure: Figure, middle: float, top: float, text: str) -> None:
    width, height = figure.get_size_inches()
    written = figure.text(middle / width, 1 - top / height, "", ha="center", va="top")
    written.set(color="0.3", size="small", **labels.plain(text, 145, 3))


def _panel(figure: Figure, box: tuple[float, float, float, float], title: str = "") -> Axes:
    """Add axes at `box`: their left, top, width and height, in inches from the top left corner."""
    left, top, width, height = np.array(box) / np.tile(figure.get_size_inches(), 2)
    ax = figure.add_axes((left, 1 - top - height, width, height))
    ax.set_title(title, **_HEADING)
    ax.xaxis.set_label_coords(0.5, -0.3 / box[3])
    if not title:  # such a panel has no y label to find a place for
        ax.yaxis.set_label_coords(0, 0.5)
    return ax
