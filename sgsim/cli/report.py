"""A study's summary, as tables in the terminal."""

import math
from collections.abc import Callable, Mapping
from itertools import product

import numpy as np
import xarray as xr

from sgsim import analysis
from sgsim.analysis.reading import deals
from sgsim.cli.terminal import say, show_table
from sgsim.plot.series import changes_along, describe, further_dimensions, settings

# The summary's variables for a table's time, steps, epochs, flag and remark.
_WHERE = ("time", "steps", "epochs", "at_grid_end", "remark")
_CV, _HOLDOUT = ([f"{rule}_{part}" for part in _WHERE] for rule in ("cv", "holdout"))
_RISK = ["best_time", "best_steps", "best_epochs", "at_grid_end", "remark"]
_TIME = "Time is 1/λ for ridge, and the sum of the effective step sizes for the others."
_METRICS = {
    "estimation": "in the coefficients (estimation)",
    "in_sample": "on the training rows (in_sample)",
    "prediction": "on new rows (prediction)",
}
_MOST_MESSAGES = 5
# A standard error below this share of its value is rounding error.
_LEAST_STDERR = 1e-10


def show_summary(results: xr.Dataset, spreads: Mapping[str, float] | None = None) -> xr.Dataset:
    """Print and return each estimator's best point: by cv error, by test error, and by risk.

    `spreads` has the target's variance on the rows of `cv` or `holdout`, which adds R².
    """
    summary, by_epochs, spreads = analysis.summary(results), "epochs" in results.dims, spreads or {}
    shown = summary.assign(parameters=results["parameters"])
    if "best_cv_error" in summary:
        repeats = deals(results)
        again = f" dealt {repeats} times" if repeats > 1 else ""
        how = f"{results.sizes['fold'] // repeats} folds{again}"
        title = f"Least cross-validated error, over {how} (± standard error)"
        _show(shown, title, _cv_columns(summary, spreads.get("cv")), _CV, by_epochs)
    if "best_test_error" in summary:
        title = "Least test error (minimised on the held-out rows, so it is optimistic)"
        columns = _columns(summary, "test error", "best_test_error", "test_ratio_to_ridge")
        if spread := spreads.get("holdout"):
            columns["R²"] = _texts(number, 1 - summary["best_test_error"] / spread, ".3f")
        _show(shown, title, columns, _HOLDOUT, by_epochs)
    metrics = list(map(str, summary["metric"].values))
    own = shown.sel(metric=metrics[0])
    columns = _columns(own, metrics[0], "best_risk", "ratio_to_ridge")
    others = {
        metric: _columns(summary.sel(metric=metric), metric, "best_risk", "")[metric]
        for metric in metrics[1:]
    }
    title = summary["best_risk"].attrs["long_name"].capitalize()
    if others:
        title += f" in each metric (any ratio, time and steps are for {metrics[0]})"
    _show(own, title, columns, _RISK, by_epochs, others)
    say(f"\n{_TIME}")
    say(f"Risk is expected squared error {_listed([_METRICS[name] for name in metrics])}.")
    if any(own[flag].any() for flag in map(str, own) if flag.endswith("at_grid_end")):
        note = "* The best lies at an end of the curve."
        has_ratios = "ratio_to_ridge" in summary and summary["ratio_to_ridge"].notnull().any()
        on_grid = has_ratios and "ridge_best_risk" not in results
        say(f"{note} Ratios are to ridge's best at the given times." if on_grid else note)
    _show_messages(results)
    return summary


def _listed(parts: list[str]) -> str:
    *others, last = parts
    return f"{', '.join(others)} or {last}" if others else last


def _texts(form: Callable[..., str], *values: object) -> xr.DataArray:
    with np.errstate(invalid="ignore"):  # comparing with NaN
        texts: xr.DataArray = xr.apply_ufunc(np.vectorize(form, otypes=[object]), *values)
    return texts


def _columns(summary: xr.Dataset, what: str, name: str, ratio: str) -> dict[str, xr.DataArray]:
    def with_stderr(value: float, error: float) -> str:
        return number(value, "#.6g") + (f" ± {error:.2g}" if 0 < error < math.inf else "")

    columns = {what: _texts(with_stderr, summary[name], summary[f"{name}_stderr"])}
    if ratio in summary:  # a population has none
        columns["÷ ridge"] = _texts(
            lambda x: number(x, ".4f" if x < 1e6 else ".3g"), summary[ratio]
        )
    return columns


def _cv_columns(summary: xr.Dataset, spread: float | None) -> dict[str, xr.DataArray]:
    error, stderr = summary["best_cv_error"], summary["best_cv_error_stderr"]
    columns = {"cv error": _texts(supported, error, stderr)}
    if spread:
        columns["R²"] = _texts(supported, 1 - error / spread, stderr / spread)
    ratio, gap = summary["cv_ratio_to_ridge"], summary["cv_difference"]
    gap_stderr = summary["cv_difference_stderr"]
    columns["minus ridge"] = _texts(supported, gap, gap_stderr)
    columns["÷ ridge"] = _texts(supported, ratio, gap_stderr / (error - gap))
    return columns


def _show(
    summary: xr.Dataset,
    title: str,
    leading: dict[str, xr.DataArray],
    names: list[str],
    by_epochs: bool,
    trailing: Mapping[str, xr.DataArray] | None = None,
) -> None:
    """Print the `leading` columns of text, where each best lies, and the `trailing` columns."""
    trailing = trailing or {}
    further = further_dimensions(summary["status"])
    absent = xr.full_like(summary[names[0]], np.nan)  # a population has no epochs
    variables = [*leading.values(), *(summary.get(name, absent) for name in (*names, "status"))]
    columns = [one.transpose(*further, "estimator").values for one in variables]
    last = [one.transpose(*further, "estimator").values for one in trailing.values()]
    matters = {name: _matters(summary["parameters"], name) for name in further}
    rows, remarks = [], []
    cells = product(settings(summary, further), enumerate(summary["estimator"].values))
    # Within a design, each estimator's settings stand together.
    for setting, (position, label) in sorted(cells, key=lambda c: (c[0].get("design", 0), c[1][0])):
        own = {name: at for name, at in setting.items() if matters[name][position]}
        if any(at for name, at in setting.items() if name not in own):
            continue  # the same cell as an earlier row
        where = [", ".join(describe(summary, own))] if further else []
        place = (*setting.values(), position)
        *texts, time, steps, epochs, at_end, remark, status = (one[place] for one in columns)
        remarks.append(str(remark))
        rows.append(
            [
                *where,
                str(label) + ("" if status == "ok" else f" ({status})"),
                *texts,
                number(time, ".4g") + ("*" if at_end else " "),
                number(steps, ",.0f" if steps < 1e12 else ".3g"),
                *([number(epochs, ".4g")] if by_epochs else []),
                *(one[place] for one in last),
            ]
        )
    header = [*(["setting"] if further else []), "estimator", *leading, "time ", "steps"]
    if by_epochs:
        header.append("epochs")
    header += trailing
    distinct = list(dict.fromkeys(filter(None, remarks)))
    marks = {remark: f"[{index}]" for index, remark in enumerate(distinct, start=1)}
    if marks:
        header.append("")
        rows = [[*row, marks.get(remark, "")] for row, remark in zip(rows, remarks, strict=True)]
    show_table(title, header, rows, left=1 + bool(further))
    for remark, mark in marks.items():
        say(f"{mark} {remark.capitalize()}.")


def _matters(parameters: xr.DataArray, dimension: str) -> list[bool]:
    """Return for each estimator whether to give it a row for each value of `dimension`."""
    if dimension == "design" or parameters.sizes[dimension] == 1:
        return [True] * parameters.sizes["estimator"]
    return list(changes_along(parameters, dimension).values)


def _show_messages(results: xr.Dataset) -> None:
    """Print what sound cells have to say. The others have given a warning."""
    further = further_dimensions(results["status"])
    lines: dict[tuple[str, str], str] = {}
    messages = results["message"].where(results["status"] == "ok", "")
    for *place, position in np.argwhere(messages.transpose(*further, "estimator").values != ""):
        setting = dict(zip(further, place, strict=True))
        label = str(results["estimator"].values[position])
        message = messages.isel(setting | {"estimator": position}).item()
        lines.setdefault((label, message), ", ".join([label, *describe(results, setting)]))
        if len(lines) > _MOST_MESSAGES:
            break
    for (_, message), cell in list(lines.items())[:_MOST_MESSAGES]:
        say(f"\n{cell}: {message}.")
    if len(lines) > _MOST_MESSAGES:
        say("\nOther cells have such messages too; see the variable `message`.")


def number(value: float, form: str) -> str:
    """Format a number, or a dash for NaN."""
    return "-" if math.isnan(value) else format(value, form).removesuffix(".")


def supported(value: float, stderr: float) -> str:
    """Format "value ± stderr" to the error's first digit, or its second if the first is 1 or 2."""
    if not (math.isfinite(value) and _LEAST_STDERR * abs(value) < stderr < math.inf):
        return number(value, ".4g")
    last = math.floor(math.log10(stderr / 3))
    power = 0 if -7 <= last <= 3 else math.floor(math.log10(max(abs(value), stderr)))
    both = " ± ".join(
        f"{round(x, -last) / 10.0**power + 0.0:.{max(power - last, 0)}f}" for x in (value, stderr)
    )
    return f"({both})e{power:+03d}" if power else both
