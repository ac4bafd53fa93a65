"""A study's folder: what may be written there, and results.nc."""

from collections.abc import Iterable
from pathlib import Path

import xarray as xr

from sgsim.cli import coefficients
from sgsim.study import load, save

RESULTS, TUNING = "results.nc", "tuning.nc"
_REMEDY = "Choose another --out, or pass --overwrite."


def claim(file: Path, fingerprint: str, overwrite: bool, pictures: Iterable[str]) -> None:
    """Make the file's folder, and refuse one in which anything but this study's would be lost."""
    if (folder := file.parent).is_file():
        raise ValueError(f"--out must name a folder, but {folder} is a file")
    folder.mkdir(parents=True, exist_ok=True)
    if overwrite:
        return
    if not file.exists():
        for picture in (folder / name for name in pictures if (folder / name).exists()):
            raise ValueError(f"{picture} exists, and belongs to no results there. {_REMEDY}")
        return
    try:
        same = load(file).attrs.get("study") == fingerprint
    except ValueError as error:
        raise ValueError(f"{error}. {_REMEDY}") from None
    if not same:
        raise ValueError(f"{file} holds the results of a different study. {_REMEDY}")


def claim_coefficients(folder: Path, overwrite: bool) -> None:
    """Refuse a folder whose coefficients.csv neither `compare` nor `tune` wrote."""
    file = folder / coefficients.FILE
    has_results = any((folder / name).exists() for name in (RESULTS, TUNING))
    if file.exists() and not overwrite and not (has_results and coefficients.is_ours(file)):
        raise ValueError(f"{file} exists, and is not as sgsim wrote it. {_REMEDY}")


def write(results: xr.Dataset, file: Path, overwrite: bool) -> None:
    """Save the results over an earlier run's, unless the user has since added to those."""
    if file.exists() and not overwrite:
        old = load(file)
        if old.sizes != results.sizes or old.variables.keys() - results.variables.keys():
            raise ValueError(f"{file} has been changed since sgsim wrote it. {_REMEDY}")
    save(results, file)
