"""Values as a study file writes them, and as a sweep labels them."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import attrs
import numpy as np

from sgsim import checks

_Value = TypeVar("_Value")
_LISTED = 8


def from_table(kind: str, table: Mapping[str, Any], classes: Mapping[str, type[_Value]]) -> _Value:
    """Return the value that a table such as `{"name": "cosine", "steps": 1000}` describes."""
    if "name" not in table:
        raise ValueError(f"{kind} needs the key 'name', one of {', '.join(classes)}")
    cls = classes[checks.choice(kind, table["name"], classes)]
    fields = attrs.fields_dict(cls)  # type: ignore[arg-type]
    arguments = {key: value for key, value in table.items() if key != "name"}
    for key in arguments:
        checks.choice(f"key of the {kind} {table['name']!r}", key, fields)
    for key, field in fields.items():
        if field.default is attrs.NOTHING and key not in arguments:
            raise ValueError(f"the {kind} {table['name']!r} needs the key {key!r}")
    return cls(**arguments)


def short_list(values: Sequence[float], noun: str) -> str:
    """Return a few numbers as a list, and many by their count and a hash that tells them apart."""
    if len(values) <= _LISTED:
        return repr(list(values))
    mark = hashlib.sha256(np.array(values, dtype="<f8").data).hexdigest()[:8]
    return f"[{len(values)} {noun}, {mark}]"
