"""Each curve beside that of another estimator: their ratio, and the excess."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from sgsim import analysis, checks
from sgsim.analysis.reading import (
    along,
    find_label,
    has_rows,
    labels,
    of_estimator,
    of_label,
    variable,
)
from sgsim.checks import Array
from sgsim.plot import frames, style
from sgsim.plot.curves import axis_label, draw
from sgsim.plot.labels import fitted
from sgsim.plot.series import Series, least_position, one_metric, split
from sgsim.plot.timing import ends_of_steps, is_blurred, read

# Where rounding to whole steps cannot be undone, it may be this share of the curve's height.
_BLUR = 0.05
# The early excess of a method that lags is shown up to this many times the largest later one.
_HEADROOM = 3
# Exact values are good to about this share, so a smaller excess is not magnified.
_ACCURACY = 1e-7


def ratio(
    results: xr.Dataset, *, metric: str = "estimation", to: str = "ridge", ax: Axes | None = None
) -> Axes:
    """Draw each risk divided by that of the estimator `to` at the same time, steps or epochs."""
    ratios = analysis.risk_ratio(results, to=to)
    relative = results.get("risk_stderr", 0) / results["risk"]
    # Estimators' runs are independent, so relative errors add in squares.
    of_reference = of_estimator(relative, results, to)
    errors = (ratios * np.hypot(relative, of_reference)).where(ratios != 1, 0)
    errors = errors.where((relative != np.inf) & (of_reference != np.inf), np.inf)
    reference = of_estimator(results["risk"], results, to)
    compared = results.assign(ratio=ratios, ratio_stderr=errors, reference=reference)
    series = split(one_metric(compared, metric), "ratio")
    is_smooth = "steps" not in results or of_estimator(results["steps"], results, to).isnull().all()
    if along(results) == "time" and is_smooth:
        series = [one if one.unstable else _without_rounding(one) for one in series]
    label = f"{axis_label(ratios, results, metric)}\nat equal {along(results)}"
    ax = style.axes(ax)
    limits = frames.whole(series, ["ratio"])
    style.legend(ax, draw(ax, series, {"ratio": None}, label, limits))
    return ax


def _without_rounding(one: Series) -> Series:
    kept, times, slack = ends_of_steps(one)
    data = one.data.isel(time=kept)
    reference = read(one.points, one["reference"], times)
    height = float(abs(data["ratio"] - 1).fillna(0).max())
    blurred = is_blurred(times, slack, reference, _BLUR * height * reference)
    moved = data["reference"] / np.where(blurred, np.nan, reference)
    data = data.assign(ratio=data["ratio"] * moved).assign_coords(time=times)
    return Series(one.label, data, one.unstable, one.place)


def excess(
    results: xr.Dataset,
    *,
    metric: str = "estimation",
    over: str | xr.Dataset = "gradient_flow",
    of: str = "risk",
    ax: Axes | None = None,
) -> Axes:
    """Draw each risk minus gradient flow's at the same time: what steps and their noise cost.

    A marker shows where each estimator is at its best. Ridge is not an approximation of the flow,
    and is left out unless it is the only other estimator.

    Parameters
    ----------
    over : str or xarray.Dataset
        The estimator to subtract, or the results of a study of it alone.
    of : str
        `risk`, `test_error` or `cv_error`.
    """
    ax = style.axes(ax)
    style.legend(ax, draw_excess(ax, results, metric, over, of))
    return ax


def draw_excess(
    ax: Axes, results: xr.Dataset, metric: str, over: str | xr.Dataset, of: str, start: float = 0
) -> list[style.Entry]:
    """Draw `excess` from `start` on, with each curve in the look that it has in `risk`."""
    checks.choice("variable in of", of, ["risk", "test_error", "cv_error"])
    what = axis_label(variable(results, of), results, metric)
    results = one_metric(results, metric) if of == "risk" else results
    name, reference = _reference(results, over, of, metric)
    series = split(results, of)
    names = [str(one.data["estimator"].item()) for one in series]
    others = set(names) - {find_label(results, name)}
    shown = others - {find_label(results, "ridge")} or others
    entries, drawn, late = [], [], []
    for index, one in enumerate(series):
        if names[index] not in shown:
            continue
        points, values, stderr, best = _excess(one, reference, of)
        look = style.look(index, len(series), best)
        entries.append((one.label, ax.plot(points, values, **look)[0]))
        style.band(ax, points, values, stderr, look["color"])
        if best is not None:
            drawn += values[np.isfinite(values) & (points >= start)].tolist()
            late += values[best:][np.isfinite(values[best:])].tolist()
    if not drawn:
        style.remark(ax, "There is no stable curve to compare.")
        ax.tick_params(left=False, labelleft=False)
    least = max(_ACCURACY * float(reference[of].where(np.isfinite).max().fillna(0)), 1e-300)
    if not has_rows(results).any() and max(drawn, default=0) > least:
        # On a population the excess follows a power law.
        lowest = min((value for value in late if value > 0), default=least)
        style.log_axis(ax, min(max(lowest, max(drawn) * _ACCURACY**2), max(drawn) / 10), max(drawn))
    else:
        ax.axhline(0, color="0.3", linewidth=0.8, zorder=1)
        style.linear_axis(ax, *_about_the_optima(drawn, late, least))
    style.grid_axis(ax, series[0].grid, series[0].points[series[0].points >= start])
    style.y_label(ax, f"{what} minus\n{fitted(name, 18)}'s at equal time")
    return entries


def _about_the_optima(drawn: list[float], late: list[float], least: float) -> tuple[float, float]:
    """Return a range with 0 and all that is `late`, from each best on, and room for the rest."""
    low, high = min([0, *drawn]), max([least, *drawn])
    if (size := max(map(abs, late), default=0)) <= least:
        return low, high
    return max(low, min(*late, -size / _HEADROOM)), min(high, _HEADROOM * size)


def _reference(
    results: xr.Dataset, over: str | xr.Dataset, of: str, metric: str
) -> tuple[str, xr.Dataset]:
    """Return the name of what is subtracted, and its `of` with the standard error and the times."""
    if isinstance(over, xr.Dataset):
        if len(labels(over)) != 1:
            raise ValueError("over must hold one estimator; choose it with .sel(estimator=...)")
        results, over = one_metric(over, metric) if of == "risk" else over, labels(over)[0]
    if (label := find_label(results, over)) is None:
        raise ValueError(
            f"The results have no estimator {over!r}; add it to the study, or name one of "
            f"{', '.join(labels(results)) or 'its estimators'} in `over`"
        )
    stderr = results.get(f"{of}_stderr", xr.zeros_like(results[of]))
    parts = {of: variable(results, of), "stderr": stderr, "at": variable(results, "time")}
    return over, xr.Dataset({key: of_label(part, label) for key, part in parts.items()})


def _excess(one: Series, reference: xr.Dataset, of: str) -> tuple[Array, Array, Array, int | None]:
    """Return the points, the excess and its standard error, and the position of the best."""
    own = reference.isel({name: at for name, at in one.place.items() if name in reference.dims})
    kept, times, slack = ends_of_steps(one)
    known = own["at"].values
    values = one.estimates(of)[kept]
    stderr = np.zeros_like(values)
    if of != "cv_error":  # all curves share the folds' luck
        nearest = np.abs(known[:, None] - times).argmin(axis=0)
        stderr = np.hypot(one.stderr(of)[kept], own["stderr"].values[nearest])
    flow, best = (
        read(known, own[of].values, times),
        None if one.unstable else least_position(values),
    )
    with np.errstate(invalid="ignore"):
        gaps = np.where(np.isinf(stderr), np.nan, values - flow)
    if best is not None:
        size = np.abs(np.nan_to_num(gaps[best:])).max()
        gaps[:best][is_blurred(times, slack, flow, _BLUR * size)[:best]] = np.nan
    points = times if one.grid == "time" else one.points[kept]
    return points, np.clip(gaps, -1e100, 1e100), stderr, best
