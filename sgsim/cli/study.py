"""Running a study into a folder."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from pathlib import Path

import typer
import xarray as xr

from sgsim import Study
from sgsim.cli import output, pictures, report
from sgsim.cli.finding import finding
from sgsim.cli.terminal import say


def carry_out(
    study: Study, folder: Path, overwrite: bool, workers: int, scheduler: str | None
) -> None:
    """Run `study`, write its files, and print its summary."""
    results, drawn = run(study, folder, overwrite, workers, scheduler)
    finish(results, report.show_summary(results), folder, drawn)


def run(
    study: Study, folder: Path, overwrite: bool, workers: int, scheduler: str | None, *remarks: str
) -> tuple[xr.Dataset, list[str]]:
    """Run `study`, resuming from the folder's cache. Write and return its results and pictures."""
    if scheduler and workers != 1:
        raise ValueError("Give --workers or --scheduler, not both")
    output.claim(folder / output.RESULTS, study.fingerprint, overwrite, pictures.OF_A_STUDY)
    for label, design in study.designs.items():
        name = design.kind.capitalize() + ("" if label in ("design", design.kind) else f" {label}")
        say("\n".join([f"{name}: {design.description}", *design.notes]))
    for remark in remarks:
        say(remark)
    try:
        with _executor(scheduler) as executor:
            results = study.run(workers=workers, executor=executor, cache=folder / "cache")
    except KeyboardInterrupt:
        say("Stopped. The finished cells are kept: repeat the command to carry on.", error=True)
        raise typer.Exit(130) from None
    output.write(results, folder / output.RESULTS, overwrite)
    return results, pictures.draw_study(study, results, folder, overwrite)


def finish(results: xr.Dataset, summary: xr.Dataset, folder: Path, files: list[str]) -> None:
    """Say what was written and what was found, and fail if a cell did."""
    say(f"\nWrote {', '.join([output.RESULTS, *files])} to {folder}.")
    say(f"\n{finding(results, summary)}")
    if (results["status"] == "failed").any():
        raise typer.Exit(1)


@contextmanager
def _executor(scheduler: str | None) -> Iterator[Executor | None]:
    if scheduler is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise ValueError(
            "--scheduler needs Dask: install sgsim-lsq with its extra `dask`"
        ) from None
    with Client(scheduler, timeout=10) as client:
        yield client.get_executor(pure=False)
