"""Hashes of values, the same in every process."""

import hashlib
from typing import Any

import attrs
import numpy as np


def digest(*values: Any) -> str:
    """Return a hash of arrays, attrs instances, containers, and anything else by its repr."""
    hashed = hashlib.sha256()

    def add(value: Any) -> None:
        if isinstance(value, np.ndarray) and value.dtype.kind != "O":
            add(f"{value.dtype}{value.shape}")
            hashed.update(np.ascontiguousarray(value).data)
        elif attrs.has(type(value)):
            add([type(value).__qualname__, *attrs.astuple(value, recurse=False)])
        elif isinstance(value, dict):
            add(list(value.items()))
        elif isinstance(value, list | tuple):
            add(len(value))
            for item in value:
                add(item)
        else:
            hashed.update(repr(value).encode() + b"\0")

    add(values)
    return hashed.hexdigest()
