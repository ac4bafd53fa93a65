"""A study's summary, as tables in the terminal."""

import math

import xarray as xr

from sgsim import analysis
from sgsim.cli.terminal import say, show_table
from sgsim.plot.series import describe, further_dimensions, settings

_HOLDOUT = ("best_test_error", "test_ratio_to_ridge", "holdout_time", "holdout_steps")
_RISK = ("best_risk", "ratio_to_ridge", "best_time", "best_steps")


def show_summary(results: xr.Dataset) -> None:
    """Print each estimator's best point: first by test error, if there is one, then by risk."""
    summary = analysis.summary(results)
    if "best_test_error" in summary:
        title = "Least test error (minimised on the held-out rows, so it is optimistic)"
        _show(summary, title, "test error", _HOLDOUT, "holdout_at_grid_end")
    for metric in summary["metric"].values:
        title = f"{summary['best_risk'].attrs['long_name'].capitalize()}, metric {metric}"
        _show(summary.sel(metric=metric), title, "risk", _RISK, "at_grid_end")
    if any(summary[flag].any() for flag in map(str, summary) if flag.endswith("at_grid_end")):
        say(
            "\n* The best lies at an end of the time grid. Ratios are to ridge's best on that grid."
        )


def _show(summary: xr.Dataset, title: str, what: str, names: tuple[str, ...], flag: str) -> None:
    further = further_dimensions(summary)
    order = [*further, "estimator"]
    columns = {name: summary[name].transpose(*order).values for name in (*names, flag, "status")}
    errors = summary["best_risk_stderr"].transpose(*order).values if what == "risk" else None
    rows = []
    for setting in settings(summary, further):
        where = [", ".join(describe(summary, setting))] if further else []
        for position, label in enumerate(summary["estimator"].values):
            place = (*setting.values(), position)
            value, ratio, time, steps, at_end, status = (c[place] for c in columns.values())
            error = f" ± {errors[place]:.2g}" if errors is not None and errors[place] > 0 else ""
            rows.append(
                [
                    *where,
                    str(label) + ("" if status == "ok" else f" ({status})"),
                    number(value, "#.6g") + error,
                    number(ratio, ".4f"),
                    number(time, ".4g") + ("*" if at_end else " "),
                    number(steps, ",.0f" if steps < 1e12 else ".3g"),
                ]
            )
    header = ["setting"] * bool(further) + ["estimator", what, "÷ ridge", "time ", "steps"]
    show_table(title, header, rows, left=1 + bool(further))


def number(value: float, form: str) -> str:
    """Format a number, or a dash for NaN."""
    return "-" if math.isnan(value) else format(value, form).removesuffix(".")
