"""Hashes of the files that a package's code came from."""

import re
import sys
import time
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from sgsim import inspection
from sgsim.digest import digest

# Every plugin imports sgsim, so none was loaded before this.
_STARTED = time.time()
_CODE_SUFFIXES = (".py", ".so", ".pyd")
_NUMERICAL_LIBRARIES = ("numpy", "scipy", "numba")


def environment() -> list[str | None]:
    """Return what identifies the code that every cell runs."""
    versions = [metadata.version(name) for name in _NUMERICAL_LIBRARIES]
    return [*map(_contents, inspection.OUR_PACKAGES), *versions, str(sys.version_info[:2])]


def source(package: str) -> str | None:
    """Hash a package or script; None if it has no files, or they may not be what is running."""
    if not inspection.is_library(package):
        is_absent = package not in sys.modules and not inspection.locations(package)
        return "not installed" if is_absent else _contents(package)
    if package in (*inspection.OUR_PACKAGES, *_NUMERICAL_LIBRARIES, *sys.stdlib_module_names):
        return "part of the environment"
    if not (files := _files(package)):
        return None
    # A library may have gigabytes of code, so its files' sizes and dates stand for their contents.
    stamps = [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]
    return digest(stamps, _requirements(package))


def _contents(package: str) -> str | None:
    files = _files(package)
    return digest([file.read_bytes() for file in files]) if files else None


def _files(package: str) -> list[Path]:
    """Return the package's files of code, or none if any has changed since sgsim was imported."""
    files = []
    for place in inspection.locations(package):
        inside = (file for file in place.rglob("*") if file.suffix in _CODE_SUFFIXES)
        files += sorted(inside) if place.is_dir() else [place]
    return files if all(file.is_file() and _changed(file) < _STARTED for file in files) else []


def _changed(file: Path) -> float:
    status = file.stat()
    return max(status.st_mtime, status.st_ctime)


def _requirements(package: str) -> list[tuple[str, str]]:
    """Return the installer's record of each distribution that a library needs, at any remove."""
    records: dict[str, str] = {}
    waiting = list(_distributions().get(package, []))
    while waiting:
        if (name := waiting.pop()) in records:
            continue
        with suppress(metadata.PackageNotFoundError):  # it is for another platform
            found = metadata.distribution(name)
            records[name] = found.read_text("RECORD") or found.version
            needed = [line for line in found.requires or () if "extra ==" not in line]
            waiting += [re.split(r"[^\w.-]", line)[0] for line in needed]
    return sorted(records.items())


_distributions = cache(metadata.packages_distributions)
