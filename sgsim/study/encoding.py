"""What analysis leaves in a Dataset and NetCDF cannot hold, written as text and read back.

Each change is noted in an attribute of what it changed, so it survives edits in plain xarray.
"""

import json
import re
from collections.abc import Hashable, Mapping
from contextlib import suppress
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import xarray as xr

# The attributes that hold JSON; the form of a variable's text; the dimension that a level indexes.
_JSON_NAMES, _FORM, _LEVEL = "sgsim_json", "sgsim_form", "sgsim_level"
_CLOSED = {"(]": "right", "[)": "left", "[]": "both", "()": "neither"}
# HDF5 refuses these attributes, or xarray changes a variable's numbers by them. They get a prefix.
_RESERVED = {"NAME", "CLASS", "DIMENSION_LIST", "REFERENCE_LIST", "_FillValue", "_Unsigned"}
_RESERVED |= {"add_offset", "scale_factor", "missing_value", "coordinates", "dtype"}
_TIME_UNITS = re.compile(r".*since.*|days|hours|minutes|\w*seconds")
_PREFIX = "sgsim_user_"


def encode(results: "xr.Dataset") -> "xr.Dataset":
    """Return a copy that NetCDF can hold."""
    import pandas as pd

    results = results.copy()
    for dimension in list(results.dims):
        if isinstance(index := results.indexes.get(dimension), pd.MultiIndex):
            results = results.reset_index(dimension)
            for position, level in enumerate(index.names):
                results.variables[level].attrs[_LEVEL] = position
    for name in list(results.variables):
        if not isinstance(name, str):
            raise ValueError(f"the variable {name!r} needs a name that is text")
        variable = results.variables[name]
        variable.attrs = _encode_attributes(variable.attrs, f" of {name!r}")
        if variable.dtype.kind == "O" or not isinstance(variable.dtype, np.dtype):
            results[name] = _encode_objects(variable, name)
    results.attrs = _encode_attributes(results.attrs, "")
    return results


def decode(stored: "xr.Dataset") -> "xr.Dataset":
    """Undo `encode`."""
    levels: dict[Hashable, dict[int, Any]] = {}
    for name in list(stored.variables):
        variable = stored.variables[name]
        variable.attrs = _decode_attributes(variable.attrs)
        if (position := variable.attrs.pop(_LEVEL, None)) is not None and variable.ndim == 1:
            levels.setdefault(variable.dims[0], {})[position] = name
        if form := variable.attrs.pop(_FORM, None):
            stored[name] = (variable.dims, _decode_objects(variable.values, form), variable.attrs)
    stored.attrs = _decode_attributes(stored.attrs)
    for dimension, names in levels.items():
        ordered: Any = [names[position] for position in sorted(names)]
        stored = stored.set_index({dimension: ordered})
    return stored


def _encode_objects(variable: "xr.Variable", name: Hashable) -> tuple[Any, ...]:
    """Write bins as "(0.1, 1.0]", and mixtures, such as text with NaN in it, as JSON."""
    values, attributes = np.asarray(variable.values), variable.attrs
    if values.dtype.kind != "O" or all(isinstance(value, str) for value in values.flat):
        return variable.dims, values, attributes
    if _holds_bins(values):
        form, texts = "interval", [str(value) for value in values.flat]
    else:
        form, texts = "json", [_json(value, f"the variable {name!r}") for value in values.flat]
    return variable.dims, np.reshape(texts, values.shape), attributes | {_FORM: form}


def _holds_bins(values: Any) -> bool:
    """Return whether all are intervals of numbers, but for the NaN of what fell in no bin."""
    import pandas as pd

    present = [value for value in values.flat if not (isinstance(value, float) and np.isnan(value))]
    return bool(present) and all(
        isinstance(value, pd.Interval) and isinstance(value.left, Real) for value in present
    )


def _decode_objects(texts: Any, form: str) -> Any:
    import pandas as pd

    values = np.vectorize(_interval if form == "interval" else json.loads, otypes=[object])(texts)
    return pd.IntervalIndex(values) if form == "interval" and values.ndim == 1 else values


def _interval(text: str) -> Any:
    import pandas as pd

    if text == "nan":
        return np.nan
    ends = [int(end) if end.lstrip("-").isdigit() else float(end) for end in text[1:-1].split(", ")]
    closed: Any = _CLOSED[text[0] + text[-1]]
    return pd.Interval(ends[0], ends[1], closed)


def _encode_attributes(attributes: Mapping[Any, Any], owner: str) -> dict[Any, Any]:
    encoded, json_names = {}, []
    for name, value in attributes.items():
        is_time = name == "units" and _TIME_UNITS.fullmatch(str(value))
        key = _PREFIX + name if name in _RESERVED or is_time else name
        if _is_native(value):
            encoded[key] = value
        else:
            encoded[key] = _json(value, f"the attribute {name!r}{owner}")
            json_names.append(key)
    if json_names:
        encoded[_JSON_NAMES] = json.dumps(json_names)
    return encoded


def _decode_attributes(attributes: dict[Any, Any]) -> dict[Any, Any]:
    for name in json.loads(attributes.pop(_JSON_NAMES, "[]")):
        # The user may have removed it since, or put a value of their own in its place.
        with suppress(KeyError, TypeError, ValueError):
            attributes[name] = json.loads(attributes[name])
    return {name.removeprefix(_PREFIX): value for name, value in attributes.items()}


def _is_native(value: Any) -> bool:
    """Return whether an attribute is text, a number or a row of numbers."""
    if isinstance(value, str | bytes):
        return True
    is_number = isinstance(value, int | float | np.number | np.ndarray)
    return is_number and np.asarray(value).dtype.kind in "iuf" and np.ndim(value) <= 1


def _json(value: Any, what: str) -> str:
    def plain(part: Any) -> Any:
        if isinstance(part, np.ndarray | np.generic) and part.dtype.kind in "biufUO":
            return part.tolist()
        raise ValueError(f"{what} holds a {type(part).__name__}; make it text or a number")

    return json.dumps(value, default=plain, ensure_ascii=False)
