"""What a function's code refers to, and whether a package is a library or the user's own."""

import dis
import importlib
import importlib.util
import os
import site
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

OUR_PACKAGES = ("sgsim", "sgsim_estimators")


def locations(package: str) -> list[Path]:
    """Return a top-level package's folders, or a module's file, without importing it."""
    places: list[str | None] = []
    if module := sys.modules.get(package):
        places = list(getattr(module, "__path__", [getattr(module, "__file__", None)]))
    elif spec := importlib.util.find_spec(package):
        places = [*(spec.submodule_search_locations or [])] or [spec.origin]
    return [Path(place) for place in places if place]


def is_library(package: str) -> bool:
    """Return whether `package` is sgsim's, Python's or installed, and so not being worked on."""
    if package in (*OUR_PACKAGES, "builtins", "numpy"):
        return True
    if package == "__main__":
        return False
    places = locations(package)
    roots = [*site.getsitepackages(), site.getusersitepackages()]
    if package in sys.stdlib_module_names:  # but a user's own file may be called `profile.py`
        roots += [sys.base_prefix, sys.base_exec_prefix]
        if not any(place.is_absolute() for place in places):  # it is built into the interpreter
            return True
    return bool(places) and all(any(map(place.is_relative_to, roots)) for place in places)


def is_named(function: FunctionType) -> bool:
    """Return whether its module holds `function` under its name, as it does not hold a closure."""
    found: Any = sys.modules.get(function.__module__)
    for name in function.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is function


def behaviour(code: CodeType) -> list[Any]:
    """Return what decides how `code` runs, without the file and the lines where it stands."""
    signature = (code.co_argcount, code.co_kwonlyargcount, code.co_varnames)
    return [signature, code.co_code, code.co_consts, code.co_names, code.co_exceptiontable]


def captured(function: FunctionType) -> list[Any]:
    """Return the values that `function` took from the functions around it."""
    values = []
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # the variable has no value yet
            values.append(cell.cell_contents)
    return values


def global_paths(function: FunctionType) -> list[list[str]]:
    """Return each use of a global, with the attributes that follow: ["np", "linalg", "norm"]."""
    paths: list[list[str]] = []
    in_path = False
    for instruction in _instructions(function.__code__):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            paths.append([instruction.argval])
            in_path = True
        elif in_path and instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            paths[-1].append(instruction.argval)
        else:
            in_path = False
    return paths


def names(function: FunctionType) -> set[str]:
    """Return the names of the globals and attributes that `function` uses."""
    return {one.argval for one in _instructions(function.__code__) if one.opcode in dis.hasname}


def opens_to_read(function: FunctionType) -> bool:
    """Return whether `function` calls `open` more often than it names a mode that only writes."""
    steps = list(_instructions(function.__code__))
    opened = sum(one.opcode in dis.hasname and one.argval == "open" for one in steps)
    texts = [one.argval for one in steps if one.opname == "LOAD_CONST" and type(one.argval) is str]
    return opened > sum(text.rstrip("bt") in ("w", "a", "x") for text in texts)


def imports(function: FunctionType) -> list[str]:
    """Return the modules that statements inside `function` import, and their members' names."""
    instructions, found = list(_instructions(function.__code__)), []
    for at, instruction in enumerate(instructions):
        if instruction.opname == "IMPORT_NAME":
            # The statement first loads its number of leading dots, then the names after `import`.
            dots, members = instructions[at - 2].argval, instructions[at - 1].argval
            package = function.__globals__.get("__package__")
            module = importlib.util.resolve_name("." * dots + instruction.argval, package)
            # After a plain `import`, any name in the function may be one of its attributes.
            members = members or function.__code__.co_names
            found += [module, *(f"{module}.{member}" for member in members)]
    return found


def imported(name: str) -> ModuleType | None:
    """Return the module `name`, or None if there is none."""
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


def run_time_input(name: str) -> Any:
    """Return the command line or the environment, if that is what the dotted `name` reads."""
    return {"sys.argv": sys.argv, "os.environ": os.environ, "os.getenv": os.environ}.get(name)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Yield the instructions of `code`, and of the functions and comprehensions inside it."""
    yield from (one for one in dis.get_instructions(code) if one.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)
