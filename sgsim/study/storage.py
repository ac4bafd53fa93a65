"""Results in NetCDF files."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 1


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path beside `path`, and move it there only once it is whole."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".writing-") as folder:
        draft = Path(folder, path.name)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        os.replace(draft, path)


def save(results: "xr.Dataset", path: str | os.PathLike[str]) -> None:
    """Write `results` to a NetCDF file. If that fails, a file already at `path` stays whole."""
    import xarray as xr

    if not isinstance(results, xr.Dataset):
        raise TypeError(f"results must be an xarray.Dataset, not {type(results).__name__}")
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise ValueError(f"path {path} is a folder; name a file, such as results.nc")
    target.parent.mkdir(parents=True, exist_ok=True)
    # An encoding left over from an earlier load would cut labels to their old length.
    results = results.drop_encoding()
    results.attrs = {"format_version": FORMAT_VERSION} | results.attrs
    with replacing(target) as draft:
        results.to_netcdf(draft, engine="h5netcdf")


def load(path: str | os.PathLike[str]) -> "xr.Dataset":
    """Read what `save` wrote, into memory."""
    import xarray as xr

    source = Path(path).expanduser()
    if not source.is_file():
        raise FileNotFoundError(f"There is no results file at {path}")
    try:
        results = xr.load_dataset(source, engine="h5netcdf")
    except OSError as error:
        raise ValueError(f"{path} is not a whole NetCDF file of sgsim results: {error}") from None
    found = results.attrs.get("format_version")
    if found is None:
        raise ValueError(f"{path} holds no sgsim results: it has no format_version")
    if found > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {found}, but this sgsim reads up to {FORMAT_VERSION}; "
            "upgrade sgsim-lsq"
        )
    return results.drop_encoding()
