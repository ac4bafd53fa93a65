"""The commands and their options. Each loads what it needs, so that `--help` is quick."""

import gc
import inspect
from functools import cache
from pathlib import Path
from typing import Annotated

import attrs
import typer

import sgsim
from sgsim.cli.check import check
from sgsim.cli.terminal import reporting_mistakes, say, show_table
from sgsim.estimators import SGD
from sgsim.registry import registry
from sgsim.rules import DEFAULT_BATCH_SIZE

app = typer.Typer(
    help="Exact risk of SGD, gradient flows and ridge in least squares.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Folder for the output. [default: sgsim-results/NAME]"),
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace the results of a different study.")
]
Workers = Annotated[int, typer.Option(help="Processes to use on this machine.")]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's cluster.")
]
Table = Annotated[Path, typer.Argument(metavar="DATA", help="A table: text, Excel or Parquet.")]
Target = Annotated[
    str, typer.Option(metavar="COLUMN", help="The response's name, or its position from 0.")
]
Drop = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="A column to leave out; repeatable.")
]
Categorical = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="A column of levels, even if numbers; repeatable."),
]
Missing = Annotated[
    list[str] | None,
    typer.Option(metavar="[COLUMN=]MARK", help="A mark or code for 'missing'; repeatable."),
]
TestFraction = Annotated[float, typer.Option(help="The share of rows to hold out.")]
Folds = Annotated[
    int | None,
    typer.Option(
        metavar="K",
        help="Folds of cross-validation; 0 for none. [default: 10, or one for each of a few rows; "
        "none with held-out rows]",
    ),
]
Seed = Annotated[int, typer.Option(help="Chooses the folds, and any held-out rows.")]
# Up to `_FEW_ROWS`, `compare` leaves out one row at a time, which owes nothing to the seed.
_FOLDS, _FEW_ROWS = 10, 100


def _folds(given: int | None, design: sgsim.Design, few: int = _FOLDS) -> int | None:
    if given is not None:
        return given or None
    if design.y_test is not None or design.n < 3:
        return None
    return design.n if design.n <= few else _FOLDS


def _default_folder(file: Path) -> Path:
    """Name the folder after `file`. The stem of `...csv` is `..`, which names another folder."""
    return Path("sgsim-results", file.stem if file.stem.strip(". ") else file.name)


@cache
def _load_libraries() -> None:
    """Load xarray and matplotlib, sparing their many objects the search for cycles: 0.3 s."""
    gc.disable()
    try:
        import matplotlib.figure  # noqa: F401
        import xarray

        xarray.DataArray([0])  # the first array loads Dask, if that is installed
    finally:
        gc.freeze()
        gc.enable()


def _show_version(asked: bool) -> None:
    if asked:
        say(f"sgsim {sgsim.__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Take the options that come before a command."""


@app.command()
def run(
    study: Annotated[
        Path | None, typer.Argument(metavar="[STUDY.toml]", help="A study file.")
    ] = None,
    out: Out = None,
    overwrite: Overwrite = False,
    workers: Workers = 1,
    scheduler: Scheduler = None,
) -> None:
    """Run a study file; with none, the paper's main comparison."""
    _load_libraries()
    from sgsim.cli.study import carry_out

    file = study or Path(__file__).with_name("paper.toml")
    with reporting_mistakes():
        folder = out or _default_folder(file)
        carry_out(sgsim.read_study(file), folder, overwrite, workers, scheduler)


@app.command()
def compare(
    data: Table,
    target: Target,
    drop: Drop = None,
    categorical: Categorical = None,
    missing: Missing = None,
    test_fraction: TestFraction = 0.0,
    folds: Folds = None,
    seed: Seed = 0,
    step_size: Annotated[
        float | None, typer.Option(help="By default, one that is stable at any batch size.")
    ] = None,
    batch_size: Annotated[int, typer.Option(help="Rows in a mini-batch.")] = DEFAULT_BATCH_SIZE,
    out: Out = None,
    overwrite: Overwrite = False,
    workers: Workers = 1,
    scheduler: Scheduler = None,
) -> None:
    """Compare ridge, gradient descent, SGD and the flows on your own table."""
    _load_libraries()
    from sgsim.cli.compare import carry_out, estimators_for

    with reporting_mistakes():
        SGD(step_size=step_size, batch_size=batch_size)  # refuses these before the table is read
        design = sgsim.Design.from_csv(
            data,
            target,
            drop=drop or (),
            categorical=categorical,
            missing=missing,
            test_fraction=test_fraction,
            seed=seed,
        )
        estimators = estimators_for(design, step_size, batch_size)
        step = f"Step size {step_size or design.safe_step:.6g}, batch size {batch_size}."
        folder, folds = out or _default_folder(data), _folds(folds, design, _FEW_ROWS)
        carry_out(design, estimators, folds, folder, overwrite, workers, scheduler, step)


@app.command()
def tune(
    data: Table,
    target: Target,
    drop: Drop = None,
    categorical: Categorical = None,
    missing: Missing = None,
    test_fraction: TestFraction = 0.0,
    folds: Folds = None,
    seed: Seed = 0,
    batch_size: Annotated[
        list[int] | None,
        typer.Option(help="A batch size to try; repeatable. [default: 1, 2, 4, ...]"),
    ] = None,
    tolerance: Annotated[
        float | None,
        typer.Option(help="How far above ridge's least error to stop, as a share. [default: 0.01]"),
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The error to tune: in_sample, or with held-out rows also test or prediction. "
            "[default: in_sample, or test with held-out rows]",
        ),
    ] = None,
    out: Out = None,
    overwrite: Overwrite = False,
) -> None:
    """Find SGD's step size, batch size and number of steps for your own table."""
    _load_libraries()
    from sgsim.cli.tune import carry_out

    with reporting_mistakes():
        design = sgsim.Design.from_csv(
            data,
            target,
            drop=drop or (),
            categorical=categorical,
            missing=missing,
            test_fraction=test_fraction,
            seed=seed,
        )
        folder = out or _default_folder(data)
        if metric in ("test", "prediction") and design.y_test is None:
            raise ValueError(f"--metric {metric} needs held-out rows; add --test-fraction 0.2")
        options = {"batch_sizes": batch_size or None, "tolerance": tolerance, "metric": metric}
        carry_out(design, folder, overwrite, folds=_folds(folds, design), **options)


@app.command("list")
def list_estimators() -> None:
    """List the registered estimators, and any plugin that failed to load."""
    found = registry()
    shared = ("weight_decay", "schedule", "average", "probabilities", "shuffle")
    rows = []
    for name, claims in found.estimators.items():
        for plugin, cls in claims:
            own = [f for f in attrs.fields(cls) if f.init and f.alias not in ("seed", "runs")]
            is_linear = issubclass(cls, sgsim.IterativeEstimator)
            if is_linear:
                own = [f for f in own if f.alias not in shared or not f.inherited]
            defaults = [
                f.alias if f.default is attrs.NOTHING else f"{f.alias}={f.default!r}" for f in own
            ]
            about = inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]
            clash = f"name clash: {plugin}" if len(claims) > 1 else ""
            label = f"{name} *" if is_linear else name
            rows.append([label, "\n".join(filter(None, [about, ", ".join(defaults), clash]))])
    show_table("Estimators; each also takes seed and runs", ["name", "about"], rows, left=2)
    say(
        "\n* A linear method. It also takes weight_decay, schedule and average, and\n"
        "  if it has a batch_size, probabilities and shuffle."
    )
    for plugin, error in found.broken.items():
        say(f"\nThe plugin {plugin} failed to load: {error}")


app.command()(check)
