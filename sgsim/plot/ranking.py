"""Each curve's best as a bar. With the curves' names beside the bars, it is a legend too."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from sgsim import analysis
from sgsim.analysis.best import NAMES
from sgsim.analysis.reading import has_rows
from sgsim.minimum import EXACT_FIT
from sgsim.plot import labels, style
from sgsim.plot.series import Series, percent

# In inches: a curve's sample, with the gap after it.
_SAMPLE = 0.55
_LONGEST_NAME = 42


def key_width(series: list[Series]) -> float:
    """Return the inches that the curves' samples and names need, left of the bars."""
    names = (labels.fitted(one.label, _LONGEST_NAME) for one in series)
    return _SAMPLE + 1.03 * max(map(labels.inches, names)) + 0.2


def _is_exact(one: Series, of: str) -> bool:
    best = one.best(of)
    return best is not None and bool(has_rows(one.data) and one[of][best] < EXACT_FIT * one[of][0])


def draw(ax: Axes, results: xr.Dataset, series: list[Series], of: str) -> None:
    """Draw each least value: above ridge's in percent, or as it is where that means nothing."""
    summary, names = analysis.summary(results), NAMES[of]
    what = of.replace("_", " ").replace("cv", "cross-validated")
    bests = [summary.isel(one.place, missing_dims="ignore") for one in series]
    least, ratios, errors = (
        np.array([float(best.get(name, np.nan)) for best in bests])
        for name in (names["value"], names["ratio"], names["stderr"])
    )
    is_stable = np.array([not one.unstable for one in series])
    if of == "cv_error":  # the folds' luck cancels in a difference
        errors = np.array([float(best["cv_difference_stderr"]) for best in bests])
    if np.isfinite(ratios[is_stable]).any():
        lengths, errors = 100 * (ratios - 1), 100 * errors * ratios / least
        texts = [percent(ratio - 1, sign=True) for ratio in ratios]
        label = f"least {what} above ridge's, in %"
    else:
        lengths, texts = least, [f"{value:.4g}" for value in least]
        label = f"least {what}"
    is_shown = is_stable & np.isfinite(lengths)
    # What is left of an exact fit is rounding error, and gets no bar.
    is_exact = np.array([_is_exact(one, of) for one in series])
    lengths = np.where(is_shown & ~is_exact, lengths, 0)
    errors = np.where(is_shown & np.isfinite(errors), errors, 0)
    rows, beside = np.arange(len(series)), ax.get_yaxis_transform()
    looks = [style.look(row, len(series), 1) for row in range(len(series))]
    ax.barh(rows, lengths, 0.62, color=[look["color"] for look in looks])
    if errors.any():
        ax.hlines(rows, lengths - errors, lengths + errors, color="0.2", linewidth=0.9)
        label += " (± standard error)"
    inch = ax.figure.dpi / ax.bbox.width  # in widths of the axes
    left = -key_width(series) * inch
    for row, (one, look) in enumerate(zip(series, looks, strict=True)):
        ax.plot(
            left + _SAMPLE * inch * np.array([0, 0.4, 0.8]),
            [row] * 3,
            transform=beside,
            clip_on=False,
            **look,
        )
        name = ax.text(left + _SAMPLE * inch, row, "", transform=beside, va="center")
        name.set(**labels.plain(one.label, _LONGEST_NAME))
        text = texts[row] if is_shown[row] else "no best"
        if is_exact[row]:
            text = "exact fit"
        elif is_shown[row] and bests[row][names["at_end"]]:
            text += ", at an end"
        end = max(lengths[row] + errors[row], 0)
        ax.annotate(text, (end, row), (4, 0), textcoords="offset points", va="center", size="small")
    low, high = min((lengths - errors).min(), 0), max((lengths + errors).max(), 0)
    span = high - low or 1
    room = (2 if any(best[names["at_end"]] for best in bests) else 0.9) * inch
    ax.set(xlim=(low, high + room * span), ylim=(len(series) - 0.5, -0.5), yticks=[])
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=style.ROUND_STEPS))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.set_xlabel(label)
    if high == low:
        ax.set_xticks([0])
    ax.axvline(0, color="black", linewidth=0.8)
    ax.spines[["top", "right", "left"]].set_visible(False)
