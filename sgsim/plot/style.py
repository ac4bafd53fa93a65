"""A look in which curves that coincide can still be told apart."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from sgsim.checks import Array
from sgsim.plot import labels

#: A line of a legend: its text, and the curve.
Entry = tuple[str, Line2D]

# Okabe and Ito's colour-blind-safe palette without its faint yellow, and then five of Tol's.
_COLOURS = (
    "#000000", "#56B4E9", "#E69F00", "#0072B2", "#CC79A7", "#009E73", "#D55E00",
    "#999999", "#332288", "#999933", "#882255", "#44AA99",
)  # fmt: skip
_MARKERS = "osD^vph<>8"
_DASHES = ("-", "-", "-", "-", (0, (4, 2.5)), (0, (1, 1.5)), (0, (5, 1.5, 1, 1.5)))
_GRID_LABELS = {"time": "time t (1/λ for ridge)", "steps": "steps", "epochs": "epochs"}
_LEGEND_LINES = 24
ROUND_STEPS = [1, 2, 5, 10]


def look(index: int, count: int, marked: int | None = None) -> dict[str, Any]:
    """Style curve `index` of `count`, with a marker at the point `marked`.

    Later curves are thinner and their hollow markers smaller, so that none hides an earlier one.
    """
    left = 1 - index / max(count - 1, 1)
    style = {
        "color": _COLOURS[index % len(_COLOURS)],
        "linewidth": 1.3 + min(0.25 * (count - 1), 1.2) * left if index else 1.4,
        "linestyle": _DASHES[index % len(_DASHES)],
    }
    if marked is None:
        return style
    return style | {
        "marker": _MARKERS[index % len(_MARKERS)],
        "markevery": [marked],
        "markersize": 6 + 4 * left if index else 7,
        "markerfacecolor": "none",
        "markeredgewidth": 1.4,
    }


def band(
    ax: Axes, points: Array, values: Array, stderr: Array, colour: str, low: float = -np.inf
) -> None:
    """Shade the 95% interval of `values`, down to `low`, unless they are exact."""
    if (stderr > 0).any():
        edges = np.maximum([values - 1.96 * stderr, values + 1.96 * stderr], low)
        ax.fill_between(points, *edges, color=colour, alpha=0.2, linewidth=0)


def remark(ax: Axes, text: str) -> None:
    """Say why there is nothing to see."""
    ax.text(0.5, 0.5, text, ha="center", transform=ax.transAxes)


def axes(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new figure."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(8.5, 4.5), layout="constrained")
    return ax


def grid_axis(ax: Axes, grid: str, points: Array, most_ticks: int = 7) -> None:
    """Make the horizontal axis a log scale that shows `points` of `time`, `steps` or `epochs`."""
    ax.set_xscale("log")
    ax.set_xlabel(_GRID_LABELS[grid])
    pad = max((points.max() / points.min()) ** 0.025, 1.02)
    ax.set_xlim(points.min() / pad, points.max() * pad)
    ax.grid(alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)
    _log_ticks(ax.xaxis, *ax.get_xlim(), most_ticks)


def y_label(ax: Axes, text: str) -> None:
    ax.set_ylabel(text, parse_math=False)


def log_axis(ax: Axes, low: float, high: float) -> None:
    """Show `low` to `high` on a vertical log scale."""
    ax.set_yscale("log")
    pad = max((high / low) ** 0.06, 1.001)
    ax.set_ylim(low / pad, high * pad)
    _log_ticks(ax.yaxis, low / pad, high * pad, 8)


def linear_axis(ax: Axes, low: float, high: float) -> None:
    """Show `low` to `high` on a vertical linear scale."""
    pad = 0.06 * (high - low)
    ax.set_ylim(low - pad, high + pad)
    ax.yaxis.set_major_locator(MaxNLocator(6, steps=ROUND_STEPS))
    ax.yaxis.set_major_formatter(_short)


def _log_ticks(axis: Axis, low: float, high: float, most: int) -> None:
    """Label decades, or plain numbers in a narrow range.

    Minor ticks and mathtext would take most of the time that a picture needs.
    """
    axis.set_minor_locator(NullLocator())
    if high < 100 * low:
        if high > 6 * low:
            subs: tuple[int, ...] = (1, 2, 3, 5) if high < 20 * low else (1, 2, 5)
            axis.set_major_locator(LogLocator(subs=subs if most > 5 else (1, 3)))
        elif high > 3 * low and most > 5:
            # Even steps would leave the low end, where the minima are, without a number.
            axis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 4, 6, 8)))
        else:
            axis.set_major_locator(MaxNLocator(most - 1, steps=ROUND_STEPS))
        axis.set_major_formatter(_short)
    else:
        axis.set_major_locator(LogLocator(numticks=most))
        axis.set_major_formatter(_power_of_ten)


def _short(value: float, _: float) -> str:
    text = f"{value:.5g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")
    return text.replace("-", "−")


def _power_of_ten(value: float, _: float) -> str:
    exponent = round(np.log10(value))
    if not np.isclose(value / 10.0**exponent, 1):
        return f"{value:g}"
    return "10" + str(exponent).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))


def legend(ax: Axes, entries: Sequence[Entry], title: str | None = None) -> None:
    """Put a legend beside the axes. Labels are plain text, whatever characters they hold."""
    box = ax.legend(
        [line for _, line in entries],
        ["-"] * len(entries),
        loc="upper left",
        bbox_to_anchor=(1.01, 1),
        frameon=False,
        fontsize="small" if len(entries) <= 18 else "x-small",
        handlelength=3,
        title=title,
        title_fontsize="small",
        alignment="left",
    )
    lines = min(max(_LEGEND_LINES // max(len(entries), 1), 1), 3)
    for text, (label, _) in zip(box.get_texts(), entries, strict=True):
        text.set(**labels.plain(label, 46, lines))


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
            "",
            (times[last], heights[index]),
            (times[-1] * span**0.04, height),
            arrowprops={"arrowstyle": "-", "color": "0.6", "linewidth": 0.5, "relpos": (0, 0.5)},
            va="center",
            fontsize="x-small",
        ).set(**labels.plain(names[index], 24))
    longest = min(max(map(len, names), default=0), 24)
    ax.set_xlim(right=times[-1] * span ** (0.06 + 0.014 * longest))
