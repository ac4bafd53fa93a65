"""Values that a study file can write as a table with a name."""

from collections.abc import Mapping
from typing import Any, TypeVar

import attrs

from sgsim import checks

_Value = TypeVar("_Value")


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
