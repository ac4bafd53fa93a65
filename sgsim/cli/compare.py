"""`sgsim compare`: the paper's estimators on a user's table, and the models that they end with."""

from pathlib import Path

import numpy as np
import xarray as xr

from sgsim import Design, Estimator, Study
from sgsim.cli import coefficients, output, penalty, report, study
from sgsim.cli.terminal import say
from sgsim.estimators import SGD, SGF, ConstantCovarianceSGF, GradientDescent, GradientFlow, Ridge

# On a small table the luck of one deal would decide the best times, so the rows are dealt anew.
_REPEATS, _SMALL_WORK = 5, 10**6


def estimators_for(design: Design, step_size: float | None, batch_size: int) -> list[Estimator]:
    # The fitted noise has the target's units. Its last digits depend on the machine.
    noise = float(f"{design.noise_variance:.6g}")
    return [
        Ridge(),
        GradientFlow(),
        GradientDescent(step_size=step_size),
        SGD(step_size=step_size, batch_size=batch_size),
        SGF(step_size=step_size, batch_size=batch_size),
        ConstantCovarianceSGF(step_size=step_size, batch_size=batch_size, residual_variance=noise),
    ]


def carry_out(
    design: Design,
    estimators: list[Estimator],
    folds: int | None,
    folder: Path,
    overwrite: bool,
    workers: int,
    scheduler: str | None,
    remark: str,
) -> None:
    """Run the comparison, print it, and write its files."""
    is_cheap = design.n * design.rank**2 <= _SMALL_WORK
    repeats = _REPEATS if folds and folds < design.n and is_cheap else 1
    comparison = Study(design, estimators, folds=folds, repeats=repeats)
    output.claim_coefficients(folder, overwrite)
    results, pictures = study.run(comparison, folder, overwrite, workers, scheduler, remark)
    spreads = {"cv": float(np.var(design.y))}
    if design.y_test is not None:
        spreads["holdout"] = float(np.var(design.y_test))
    summary = report.show_summary(results, spreads)
    if "best_cv_error" in summary and 0 < spreads["cv"] <= summary["best_cv_error"].min():
        say("\nNo R² is above 0: there is no sign that any fit beats zero coefficients.")
    times, how = _stopping_times(summary)
    times.loc["ridge"] = best = penalty.rounded_time(float(times.loc["ridge"]), design.n)
    columns = {
        one.name: coefficients.expected(one.on(design), time)
        for one, time in zip(estimators, times.values, strict=True)
        if not np.isnan(time)
    }
    coefficients.write(folder, design.features, columns, tuned=False)
    say()
    if not np.isnan(best):
        say(penalty.describe(results, best, design.n, how))
    say(f"{coefficients.FILE} has each estimator's expected coefficients at its own best time.")
    study.finish(results, summary, folder, [coefficients.FILE, *pictures])


def _stopping_times(summary: xr.Dataset) -> tuple[xr.DataArray, str]:
    """Return each estimator's best time in the table that comes first, and what that goes by."""
    if "cv_time" in summary:
        return summary["cv_time"], "cross-validation"
    if "holdout_time" in summary:
        return summary["holdout_time"], "test error"
    return summary["best_time"].sel(metric="in_sample"), "model-based in-sample risk"
