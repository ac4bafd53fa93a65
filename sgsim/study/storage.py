"""Results in NetCDF files, sealed with a checksum.

The seal follows the end of the HDF5 data, where other readers ignore it. Damage can crash HDF5, so
the seal is checked before that reads anything. A program that rewrites or edits the file drops the
seal, as it would not drop an attribute, so a user's changes do not pass for damage.
"""

import hashlib
import io
import mmap
import os
import re
import struct
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING

from sgsim.study import encoding

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 2

_MARK = b"\nsgsim sha256 "
_SEAL_SIZE = len(_MARK) + 64
# By the version in byte 8 of an HDF5 file, where its header states the size of the data.
_SIZE_OFFSETS = {b"\0": 40, b"\2": 28, b"\3": 28}
_BLOCK_SIZE = 1 << 20
# HDF5 keeps text in heaps. A heap and each item in it start with 16 bytes that end in its size.
_HEAP, _HEAP_HEADER = re.compile(b"GCOL\x01\0\0\0"), struct.Struct("<H6xQ")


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
    # An encoding left over from an earlier load would cut labels to their old length.
    results = results.drop_encoding()
    results.attrs = {"format_version": FORMAT_VERSION} | results.attrs
    try:
        contents = _netcdf(encoding.encode(results.compute()))
    except (AttributeError, TypeError, ValueError) as error:
        raise ValueError(f"The results cannot be saved to {path}: {error}") from None
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with replacing(target) as draft, draft.open("wb") as file:
            file.write(contents)
            file.write(_MARK + hashlib.sha256(contents).hexdigest().encode())
    except OSError as error:  # it would name the draft, or no file at all
        raise OSError(error.errno, error.strerror, str(path)) from None


def _netcdf(results: "xr.Dataset") -> memoryview:
    """Return the file's bytes. HDF5 writes only to memory, since a failed write crashes it."""
    import h5netcdf
    from xarray.backends import H5NetCDFStore

    # `to_netcdf` would ask any open Dask cluster for a lock, which fails for a file in memory.
    with h5netcdf.File(buffer := io.BytesIO(), "w") as file:
        results.dump_to_store(H5NetCDFStore(file, mode="w"))
    return buffer.getbuffer()


def load(path: str | os.PathLike[str]) -> "xr.Dataset":
    """Read what `save` wrote, into memory."""
    import xarray as xr

    source = Path(path).expanduser()
    if not source.is_file():
        raise FileNotFoundError(f"There is no results file at {path}")
    if _has_broken_seal(source):
        raise ValueError(f"{path} is damaged: its contents no longer match their checksum")
    if _has_broken_heap(source):
        raise ValueError(f"{path} is damaged: some of its text has been overwritten")
    try:
        results = encoding.decode(xr.load_dataset(source, engine="h5netcdf").drop_encoding())
    except MemoryError:
        raise
    except Exception as error:  # what HDF5 raises depends on the byte that is wrong
        raise ValueError(f"{path} is not a whole NetCDF file of sgsim results: {error}") from None
    found = results.attrs.get("format_version")
    if not isinstance(found, Real):
        raise ValueError(f"{path} holds no sgsim results: it has no format_version")
    if float(found) > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {found}, but this sgsim reads up to {FORMAT_VERSION}; "
            "upgrade sgsim-lsq"
        )
    return results


def _has_broken_seal(path: Path) -> bool:
    """Return whether the file was sealed, and has changed since."""
    size = path.stat().st_size - _SEAL_SIZE
    with path.open("rb") as file:
        header = file.read(64)
        file.seek(max(size, 0))
        seal = file.read()
        # If the damage has hit the seal itself, the header still tells that there was one.
        offset = _SIZE_OFFSETS.get(header[8:9], 0)
        stated_size = int.from_bytes(header[offset : offset + 8], "little")
        if not seal.startswith(_MARK) and stated_size != size:
            return False
        file.seek(0)
        checksum = hashlib.sha256()
        for start in range(0, size, _BLOCK_SIZE):
            checksum.update(file.read(min(_BLOCK_SIZE, size - start)))
    return seal != _MARK + checksum.hexdigest().encode()


def _has_broken_heap(path: Path) -> bool:
    """Return whether zeros lie in place of an item of text, over which HDF5 would loop for ever.

    This is all that guards a file without a seal, such as one of format 1.
    """
    if not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        last = len(data) - _HEAP_HEADER.size
        for start in [heap.start() for heap in _HEAP.finditer(data) if heap.start() <= last]:
            end = min(start + _HEAP_HEADER.unpack_from(data, start)[1], len(data))
            at = start + _HEAP_HEADER.size
            while at + _HEAP_HEADER.size <= end:
                number, size = _HEAP_HEADER.unpack_from(data, at)
                if not number and not size:
                    return True
                # Item 0 is the free space, whose size includes its header. Others are padded to 8.
                padded = (size + 7) // 8 * 8
                at += _HEAP_HEADER.size + padded if number else size
    return False
