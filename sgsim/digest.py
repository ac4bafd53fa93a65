"""Hashes of data and of functions, the same in every process."""

import copyreg
import functools
import hashlib
import os
import re
import types
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from sgsim import inspection

_SCALARS = (type(None), bool, int, float, complex, str)
_DEFINITIONS = (types.FunctionType, type, types.ModuleType)
# These reach names that the code does not spell out.
_DYNAMIC = ("eval", "exec", "globals", "__import__", "import_module")
# These read files, whose contents are no part of the hash.
_READERS = re.compile(
    r"read|readlines?|(read|load|open)_\w+|load|loadtxt|loadmat|genfromtxt|fromfile|memmap"
)
# attrs writes a string's hash, which differs between processes, into each `__hash__`.
_BOOKKEEPING = ("__hash__", "_abc_impl")


def digest(*values: Any) -> str:
    """Return a hash of the values, as `Survey` takes it."""
    return Survey(values).digest


class Survey:
    """A hash of a value and of all that it refers to.

    A function counts by its code, its defaults, and the values that it captures or reads as
    globals; a class by its members; and any other object by what pickling would keep of it. What
    a library defines counts by its name, unless its package is among `plugins`.

    Attributes
    ----------
    digest : str
    packages : set of str
        The top-level modules whose code was met.
    is_complete : bool
        False if something could not be looked into, so that an equal hash proves nothing.
    """

    def __init__(self, value: Any, plugins: Collection[str] = ()) -> None:
        self.packages: set[str] = set()
        self.is_complete = True
        self._plugins, self._hash = plugins, hashlib.sha256()
        # By id, each with its number. Holding the value keeps its id from being used again.
        self._met: dict[int, tuple[int, Any]] = {}
        try:
            self._add(value)
        except RecursionError:
            self.is_complete = False
        self.digest = self._hash.hexdigest()

    def _add(self, value: Any) -> None:
        if type(value) is bytes:  # such as a file's contents, whose repr is slow
            self._write(f"<bytes {hashlib.sha256(value).hexdigest()}>")
        elif type(value) in _SCALARS:
            self._write(repr(value))
        elif id(value) in self._met:
            self._write(f"<again {self._met[id(value)][0]}>")
        else:
            self._met[id(value)] = len(self._met), value
            try:
                parts = self._parts(value)
            except Exception:  # an object's own pickling methods may raise anything
                parts, self.is_complete = [type(value)], False
            self._write(f"<{type(value).__name__} of {len(parts)}>")
            for part in parts:
                self._add(part)
            # Data is remembered only to end a cycle: one list twice must equal two equal lists.
            if not isinstance(value, _DEFINITIONS):
                del self._met[id(value)]

    def _write(self, text: str) -> None:
        self._hash.update(text.encode() + b"\0")

    def _parts(self, value: Any) -> list[Any]:
        """Return the values that together decide `value`."""
        kind = type(value)
        if kind in (list, tuple):
            return _sequence_parts(value)
        if kind in (dict, types.MappingProxyType):
            return list(value.items())
        if kind in (set, frozenset):  # their order differs between processes
            return sorted(value, key=digest)
        if kind is np.ndarray or isinstance(value, np.generic):
            return _array_parts(np.asarray(value))
        if value is os.environ:
            return sorted(value.items())
        if isinstance(value, types.ModuleType):
            return self._module_parts(value)
        if isinstance(value, type):
            return self._class_parts(value)
        if isinstance(value, types.FunctionType):
            return self._function_parts(value)
        if isinstance(value, types.CodeType):
            return inspection.behaviour(value)
        if isinstance(value, types.MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, property):
            return [value.fget]
        if isinstance(value, functools.cached_property):
            return [value.func]
        if attrs.has(kind):
            return [kind, *attrs.astuple(value, recurse=False)]
        if hasattr(value, "__wrapped__") and not self._is_own(kind.__module__):
            return [kind, value.__wrapped__]  # a static method, or a cached or compiled function
        return self._pickled_parts(value)

    def _pickled_parts(self, value: Any) -> list[Any]:
        reducer: Any = copyreg.dispatch_table.get(type(value))
        reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        if isinstance(reduced, str):  # a compiled function, which pickles as its name
            module = getattr(value, "__module__", None) or type(value).__module__
            self._is_own(module)
            return [module, reduced]
        return [list(part) if isinstance(part, Iterator) else part for part in reduced]

    def _is_own(self, module: str) -> bool:
        """Note that `module` was met, and return whether to look inside what it defines."""
        package = module.partition(".")[0]
        self.packages.add(package)
        return package in self._plugins or not inspection.is_library(package)

    def _module_parts(self, module: types.ModuleType) -> list[Any]:
        if not self._is_own(module.__name__):
            return [module.__name__]
        names = sorted(name for name in vars(module) if not name.startswith("__"))
        return [module.__name__, *((name, vars(module)[name]) for name in names)]

    def _class_parts(self, cls: type) -> list[Any]:
        if not self._is_own(cls.__module__):
            return [cls.__module__, cls.__qualname__]
        members = [
            (name, member)
            for name, member in sorted(vars(cls).items())
            if name not in _BOOKKEEPING and (callable(member) or not name.startswith("__"))
        ]
        return [cls.__qualname__, cls.__bases__, members]

    def _function_parts(self, function: types.FunctionType) -> list[Any]:
        # A decorator copies `__module__` from what it wraps, but the globals tell whose code it is.
        is_own = self._is_own(function.__globals__.get("__name__") or "builtins")
        if not self._is_own(function.__module__ or "builtins") and inspection.is_named(function):
            environment = os.environ if function is os.getenv else None
            return [function.__module__, function.__qualname__, environment]
        parts: list[Any] = [function.__code__, function.__defaults__, function.__kwdefaults__]
        parts += [vars(function), inspection.captured(function)]
        if not is_own:
            return parts
        has_reader = any(map(_READERS.fullmatch, inspection.names(function)))
        if has_reader or inspection.opens_to_read(function):
            self.is_complete = False
        imports = [self._import(name) for name in inspection.imports(function)]
        read = [
            self._read(function.__globals__, path) for path in inspection.global_paths(function)
        ]
        return [*parts, imports, read]

    def _import(self, name: str) -> Any:
        """Return what a function will import. A library's name is enough, and spares loading it."""
        if self._is_own(name):
            return inspection.imported(name)
        if name == "importlib":
            self.is_complete = False
        return name, inspection.run_time_input(name)

    def _read(self, namespace: dict[str, Any], path: list[str]) -> Any:
        """Return the value at a path such as `helper.SCALE`, without the rest of that module."""
        name, *attributes = path
        if name in _DYNAMIC:
            self.is_complete = False
        value = namespace.get(name)
        if not (isinstance(value, types.ModuleType) and attributes):
            return value
        if self._is_own(value.__name__):
            # A module's `__getattr__` may supply the name.
            return self._read({attributes[0]: getattr(value, attributes[0], None)}, attributes)
        if attributes[0] in _DYNAMIC or (value.__name__, attributes[0]) == ("sys", "modules"):
            self.is_complete = False
        return value, inspection.run_time_input(f"{value.__name__}.{attributes[0]}")


def _sequence_parts(values: Sequence[Any]) -> list[Any]:
    """Return the items, but numbers in one piece, since a schedule may hold millions."""
    kinds = set(map(type, values))
    if kinds and kinds <= {float, np.float64}:
        return ["floats", *_array_parts(np.fromiter(values, float, len(values)))]
    if kinds <= {int, float}:
        return ["numbers", repr(values)]
    return ["items", *values]


def _array_parts(array: np.ndarray[Any, Any]) -> list[Any]:
    if array.dtype.hasobject:
        return [array.shape, array.tolist()]
    contents = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    return [str(array.dtype), array.shape, hashlib.sha256(contents.data).hexdigest()]
