"""A study's summary, as tables in the terminal."""

import math

import numpy as np
import xarray as xr

from sgsim import analysis
from sgsim.cli.terminal import say, show_table
from sgsim.plot.series import describe, further_dimensions, settings

# The summary's variables for a table's value, error, ratio, time, steps, epochs, flag and remark.
_HOLDOUT = (
    "best_test_error", "best_test_error_stderr", "test_ratio_to_ridge",
    "holdout_time", "holdout_steps", "holdout_epochs", "holdout_at_grid_end", "holdout_remark",
)  # fmt: skip
_RISK = (
    "best_risk", "best_risk_stderr", "ratio_to_ridge",
    "best_time", "best_steps", "best_epochs", "at_grid_end", "remark",
)  # fmt: skip
_MOST_MESSAGES = 5


def show_summary(results: xr.Dataset) -> None:
    """Print each estimator's best point: first by test error, if there is one, then by risk."""
    summary, by_epochs = analysis.summary(results), "epochs" in results.dims
    if "best_test_error" in summary:
        title = "Least test error (minimised on the held-out rows, so it is optimistic)"
        _show(summary, title, "test error", _HOLDOUT, by_epochs)
    for metric in summary["metric"].values:
        title = f"{summary['best_risk'].attrs['long_name'].capitalize()}, metric {metric}"
        _show(summary.sel(metric=metric), title, "risk", _RISK, by_epochs)
    if any(summary[flag].any() for flag in map(str, summary) if flag.endswith("at_grid_end")):
        note = "\n* The best lies at an end of the curve."
        has_ratios = "ratio_to_ridge" in summary and summary["ratio_to_ridge"].notnull().any()
        on_grid = has_ratios and "ridge_best_risk" not in results
        say(f"{note} Ratios are to ridge's best at the given times." if on_grid else note)
    _show_messages(results)


def _show(
    summary: xr.Dataset, title: str, what: str, names: tuple[str, ...], by_epochs: bool
) -> None:
    further = further_dimensions(summary["status"])
    # A population has no ratio and no epochs.
    has_ratio, absent = names[2] in summary, xr.full_like(summary[names[0]], np.nan)
    columns = [
        summary.get(name, absent).transpose(*further, "estimator").values
        for name in (*names, "status")
    ]
    rows, remarks = [], []
    for setting in settings(summary, further):
        where = [", ".join(describe(summary, setting))] if further else []
        for position, label in enumerate(summary["estimator"].values):
            place = (*setting.values(), position)
            value, error, ratio, time, steps, epochs, at_end, remark, status = (
                column[place] for column in columns
            )
            remarks.append(str(remark))
            rows.append(
                [
                    *where,
                    str(label) + ("" if status == "ok" else f" ({status})"),
                    number(value, "#.6g") + (f" ± {error:.2g}" if 0 < error < math.inf else ""),
                    *([number(ratio, ".4f" if ratio < 1e6 else ".3g")] if has_ratio else []),
                    number(time, ".4g") + ("*" if at_end else " "),
                    number(steps, ",.0f" if steps < 1e12 else ".3g"),
                    *([number(epochs, ".4g")] if by_epochs else []),
                ]
            )
    header = [*(["setting"] if further else []), "estimator", what]
    header += ["÷ ridge", "time ", "steps"] if has_ratio else ["time ", "steps"]
    if by_epochs:
        header.append("epochs")
    distinct = list(dict.fromkeys(filter(None, remarks)))
    marks = {remark: f"[{index}]" for index, remark in enumerate(distinct, start=1)}
    if marks:
        header.append("")
        rows = [[*row, marks.get(remark, "")] for row, remark in zip(rows, remarks, strict=True)]
    show_table(title, header, rows, left=1 + bool(further))
    for remark, mark in marks.items():
        say(f"{mark} {remark.capitalize()}.")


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
