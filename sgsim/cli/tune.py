"""`sgsim tune`: its table, its remarks and its files."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from sgsim import Design, plot
from sgsim.checks import Array, rounded_down
from sgsim.cli import coefficients, output, pictures
from sgsim.cli.report import number, supported
from sgsim.cli.terminal import say, show_table
from sgsim.digest import digest
from sgsim.estimators import SGD
from sgsim.tuning import AdviceWarning, tune

PICTURE = "tuning.png"
_SETTING = ("batch_size", "step_size", "steps")
_COLUMNS = {
    "batch_size": ("batch size", ",.0f"),
    "max_step_size": ("largest stable step", "#.4g"),
    "step_size": ("step size", "#.4g"),
    "pytorch_lr": ("PyTorch lr", ".5g"),
    "steps": ("steps", ",.0f"),
    "epochs": ("epochs", ",.2f"),
    "error": ("error", "#.6g"),
}


def carry_out(design: Design, folder: Path, overwrite: bool, **options: Any) -> None:
    """Tune SGD on `design`, print the answer, and write it to `folder`."""
    fingerprint = digest(design.fingerprint, options)
    output.claim(folder / output.TUNING, fingerprint, overwrite, [PICTURE])
    output.claim_coefficients(folder, overwrite)
    say("\n".join([f"Design: {design.description}", *design.notes]))
    with warnings.catch_warnings(action="ignore", category=AdviceWarning):  # shown with the table
        tuned = tune(design, **options).assign_attrs(study=fingerprint)
    _show(tuned, design.n)
    output.write(tuned, folder / output.TUNING, overwrite)
    coefficients.write(folder, design.features, _models(tuned, design), tuned=True)
    figure = Figure(figsize=(8.5, 4.5), layout="constrained")
    plot.tuning(tuned, ax=figure.add_subplot())
    figure.suptitle("SGD's steps against its batch size", weight="bold")
    pictures.save(figure, folder / PICTURE, overwrite)
    say(f"\nWrote {folder / output.TUNING}, {coefficients.FILE} and {PICTURE} beside it.")


def _models(tuned: xr.Dataset, design: Design) -> dict[str, Array]:
    """Return the expected coefficients at the end of each batch size's advice."""
    models = {}
    for size, step, steps in zip(*(tuned[name].values for name in _SETTING), strict=True):
        if not np.isnan(steps):
            sgd = SGD(step_size=step if steps else None).on(design)
            models[f"{coefficients.OF_TUNE}{size}"] = coefficients.expected(sgd, steps * sgd.step)
    return models


def _show(tuned: xr.Dataset, rows: int) -> None:
    limits = [rounded_down(limit, digits=4) for limit in tuned["max_step_size"].values]
    tuned = tuned.assign(max_step_size=("batch_size", limits))
    say()
    for name in ("initial_error", "ridge_error", "target"):
        text = tuned[name].attrs["long_name"]
        say(f"{text[0].upper()}{text[1:]}: {float(tuned[name]):.6g}")
    columns = [
        [number(v, form) for v in tuned[name].values] for name, (_, form) in _COLUMNS.items()
    ]
    header = [text for text, _ in _COLUMNS.values()]
    if "cv_error" in tuned:
        header.append("cv error")
        columns.append(
            list(map(supported, tuned["cv_error"].values, tuned["cv_error_stderr"].values))
        )
    title = f"Fewest steps to come within {100 * float(tuned['tolerance']):.3g}% of ridge's best"
    show_table(title, header, list(zip(*columns, strict=True)), 0)
    say(f"\n{_verdict(tuned, rows)}")
    if (tuned["steps"] > 0).any():
        say(f"Error: {tuned['error'].attrs['long_name']}.")
        if "cv_error" in tuned:
            say(f"Cv error: {tuned['cv_error'].attrs['long_name']}, ± its standard error.")
    for remark in tuned.attrs["remarks"].splitlines():
        say(f"\n{remark}")
    if (tuned["steps"] > 0).any():
        say(f"\n{tuned.attrs['loss']}")
        say("The step sizes are for standardised features and a centred target, with no intercept.")


def _verdict(tuned: xr.Dataset, rows: int) -> str:
    if (tuned["steps"] == 0).any():
        return "Predicting the mean already meets the target, so no step is needed."
    if tuned["steps"].isnull().all():
        return "The target is out of reach at these batch sizes."
    critical, fewest = float(tuned["critical_batch_size"]), float(tuned["full_batch_steps"])
    reason = (
        "Larger batches save steps all the way up to the whole training set"
        if critical == rows
        else "No larger batch saves more than half of its steps"
    )
    return f"Critical batch size: {critical:,.0f}. {reason}; the full batch needs {fewest:,.0f}."
