"""Which part of a log axis to show, so that what matters fills the picture."""

import numpy as np

from sgsim.analysis.reading import has_rows
from sgsim.checks import Array
from sgsim.plot.series import Series

# A curve that decays to zero is followed down this far, relative to the highest.
_DEPTH = 1e-8
# On a population, power laws are read over ten decades and more.
_POPULATION_DEPTH = 1e-12
# A valley is shown to this many times its depth, and at least to this factor above its floor.
_VALLEY_HEIGHTS, _LEAST_VALLEY = 5, 1.02
# Bias and variance are followed this far below the least risk, and this far above.
_BELOW_CROSSING, _ABOVE_CROSSING = 150, 4
# Least risks further apart than this factor share no frame.
_WIDEST_SPREAD = 30


def whole(series: list[Series], names: list[str]) -> tuple[float, float]:
    """Return the range of the variables `names`, which a curve that diverges or vanishes leaves."""
    lows, highs = [], []
    for one in series:
        for name in names:
            if len(values := _positive(one.estimates(name))):
                lows.append(values.min())
                highs.append(min(values.max(), 10 * values[0]) if one.unstable else values.max())
    high = max(highs, default=1.0)
    depth = _DEPTH if all(has_rows(one.data) for one in series) else _POPULATION_DEPTH
    return max(min(lows, default=1.0), depth * high), high


def valley(series: list[Series], name: str) -> tuple[float, float]:
    """Return a range that shows each curve's least value, and its rise from there."""
    low, high = whole(series, [name])
    curves = [_positive(one.estimates(name)) for one in series if not one.unstable]
    if any(values.min() < low for values in curves if len(values)):
        return low, high  # an exact fit has no floor
    # The highest that any curve is at or after its least.
    rim = max((values[values.argmin() :].max() for values in curves if len(values)), default=high)
    heights = min(_VALLEY_HEIGHTS * np.log(max(rim / low, 1)), np.log(high / low))
    return low, min(high, low * max(np.exp(heights), _LEAST_VALLEY))


def points_below(series: list[Series], name: str, high: float) -> Array:
    """Return the points from shortly before the first curve comes down to `high`."""
    points = np.concatenate([one.points for one in series])
    inside = np.concatenate([one.points[one[name] <= high] for one in series])
    start = inside.min() if inside.size else 0
    return points[points >= min(start / 3, points[points < start].max(initial=0))]


def crossing(series: list[Series], names: list[str]) -> tuple[float, float] | None:
    """Return a range about the least risk, where bias gives way to variance, if it does."""
    if not {"bias", "variance"} <= set(names):
        return None
    sums = [_positive(one["bias"] + one["variance"]) for one in series if not one.unstable]
    floors = [risk.min() for risk in sums if len(risk)]
    # Curves that fall to their end, or over many decades, have no trade-off to frame.
    turns = any(0 < risk.argmin() < len(risk) - 1 for risk in sums if len(risk))
    if not turns or max(floors) > _WIDEST_SPREAD * min(floors):
        return None
    low, high = whole(series, names)
    return max(low, min(floors) / _BELOW_CROSSING), min(high, max(floors) * _ABOVE_CROSSING)


def _positive(values: Array) -> Array:
    return values[np.isfinite(values) & (values > 0)]
