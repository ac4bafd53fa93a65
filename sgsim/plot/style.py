"""A look in which curves that coincide can still be told apart."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.ticker import AutoLocator, LogLocator, NullLocator

from sgsim.checks import Array
from sgsim.study.dataset import GRID_NAMES

# Okabe and Ito's colour-blind-safe palette, with grey for its faint yellow.
_COLOURS = ("#000000", "#56B4E9", "#E69F00", "#0072B2", "#CC79A7", "#009E73", "#D55E00", "#999999")
_MARKERS = "os^Dv<P>X*"
_DASHES = ("-", "-", (0, (5, 2)), "-", (0, (3, 1.5, 1, 1.5)), (0, (1, 1.5)))
_MARKERS_PER_CURVE = 7


def look(index: int, count: int, points: int) -> dict[str, Any]:
    """Style curve `index` of `count`: later ones are thinner, and their markers take turns."""
    widest = min(1.2 + 0.6 * (count - 1), 4.2)
    stride = max(points // _MARKERS_PER_CURVE, 1)
    return {
        "color": _COLOURS[index % len(_COLOURS)],
        "linewidth": 1.5 if index == 0 else widest - (widest - 1.2) * index / (count - 1),
        "linestyle": _DASHES[index % len(_DASHES)],
        "marker": _MARKERS[index % len(_MARKERS)],
        "markevery": (int(stride * (index + 0.5) / count), stride),
        "markersize": 6.5,
        "markeredgecolor": "white",
        "markeredgewidth": 0.6,
        "zorder": 2.5 if index == 0 else 2,
    }


def axes(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(8.5, 4.5), layout="constrained")
    return ax


def grid_axis(ax: Axes, grid: str) -> None:
    """Make the horizontal axis a log scale of `time`, `steps` or `epochs`."""
    ax.set_xscale("log")
    ax.set_xlabel(GRID_NAMES[grid])
    ax.margins(x=0.02)
    ax.grid(alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)
    _log_ticks(ax.xaxis, *ax.get_xlim())


def log_axis(ax: Axes, low: float, high: float) -> None:
    """Show `low` to `high` on a vertical log scale."""
    ax.set_yscale("log")
    pad = max((high / low) ** 0.05, 1.001)
    ax.set_ylim(low / pad, high * pad)
    _log_ticks(ax.yaxis, low, high)


def _log_ticks(axis: Axis, low: float, high: float) -> None:
    """Label decades, or plain numbers in a narrow range.

    Minor ticks and mathtext would take most of the time that a picture needs.
    """
    axis.set_minor_locator(NullLocator())
    if high < 100 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)) if high > 4 * low else AutoLocator())
        axis.set_major_formatter("{x:g}")
    else:
        axis.set_major_formatter(_power_of_ten)


def _power_of_ten(value: float, _: float) -> str:
    exponent = round(np.log10(value))
    if not np.isclose(value / 10.0**exponent, 1):
        return f"{value:g}"
    return "10" + str(exponent).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))


def legend(ax: Axes, entries: Sequence[tuple[str, Line2D]]) -> None:
    """Put a legend beside the axes. Labels are plain text, whatever characters they hold."""
    box = ax.legend(
        [line for _, line in entries],
        ["-"] * len(entries),
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        frameon=False,
        fontsize="small",
        handlelength=3,
    )
    for text, (label, _) in zip(box.get_texts(), entries, strict=True):
        text.set(text=label, parse_math=False)


def end_labels(ax: Axes, times: Array, last: int, names: Sequence[str], heights: Array) -> None:
    """Name curves that end at `times[last]`, moving names apart where they would overlap."""
    low, high = ax.get_ylim()
    order = np.argsort(heights)
    steps = 0.04 * (high - low) * np.arange(len(names))
    wanted = np.clip(heights[order], low, high) - steps
    # The mean of pushing every name up and pushing every name down.
    placed = (np.maximum.accumulate(wanted) + np.minimum.accumulate(wanted[::-1])[::-1]) / 2 + steps
    span = max(times[-1] / times[0], 10)
    for index, height in zip(order, placed, strict=True):
        ax.annotate(
            names[index],
            (times[last], heights[index]),
            (times[-1] * span**0.04, height),
            arrowprops={"arrowstyle": "-", "color": "0.6", "linewidth": 0.5, "relpos": (0, 0.5)},
            va="center",
            fontsize="x-small",
            parse_math=False,
        )
    longest = min(max(map(len, names), default=0), 30)
    ax.set_xlim(right=times[-1] * span ** (0.06 + 0.014 * longest))
