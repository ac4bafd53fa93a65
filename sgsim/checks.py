"""Checks of users' arguments, with errors that name the argument and the cause."""

import difflib
import math
import numbers
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

Array: TypeAlias = NDArray[np.float64]
MOST_NUMBERS = 10**9
# The most that levels or a sparse matrix may expand to. A design then needs about 5 GB.
MOST_EXPANDED = 10**8
# A limit itself is not allowed, also when it is a round number.
_JUST_BELOW = 1 - 1e-12


class LimitError(ValueError):
    """The job is past one of sgsim's stated limits.

    Examples
    --------
    >>> import sgsim
    >>> sgsim.Population.power_law(10**9, decay=1)
    Traceback (most recent call last):
    sgsim.checks.LimitError: p=1,000,000,000 is past the limit of 1e+08 features
    """


def floats(name: str, value: ArrayLike) -> Array:
    """Return a float64 copy of `value`, in C order."""
    if np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries; leave them out or fill them in")
    if hasattr(value, "toarray"):
        if (size := math.prod(np.shape(value))) > MOST_EXPANDED:
            raise LimitError(
                f"{name} is sparse, and would hold {size:.2g} numbers when dense, past the limit "
                f"of {MOST_EXPANDED:.0e}; use fewer rows or columns"
            )
        value = value.toarray()
    try:
        array = np.asarray(value)
        if value is None or array.dtype.kind in "cmM":
            raise TypeError(f"got {'None' if value is None else array.dtype}")
        return np.array(array, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be a regular array of real numbers: {error}") from None


def finite(name: str, value: ArrayLike) -> Array:
    """Return a float64 copy of `value`, which may hold neither NaN nor inf."""
    array = floats(name, value)
    good = np.isfinite(array)
    if not good.all():
        index = np.argwhere(~np.atleast_1d(good))[0]
        kind = "NaN" if np.isnan(np.atleast_1d(array)[tuple(index)]) else "inf"
        raise ValueError(f"{name} must be finite, but has {kind} at index {index.tolist()}")
    return array


def matrix(name: str, value: ArrayLike) -> Array:
    """Return a finite matrix with at least one row and one column."""
    array = finite(name, value)
    if array.size == 0:
        raise ValueError(f"{name} is empty: its shape is {array.shape}")
    if array.ndim != 2:
        raise ValueError(
            f"{name} must be two-dimensional (rows by features), but has shape {array.shape}"
        )
    return array


def vector(name: str, value: ArrayLike, length: int, of: str) -> Array:
    """Return a finite vector with one entry for each of the `length` things called `of`."""
    array = finite(name, value)
    if array.shape not in {(length,), (length, 1)}:
        raise ValueError(
            f"{name} has shape {array.shape}, but needs one value for each of the {length} {of}"
        )
    return array.reshape(length)


def times(name: str, value: ArrayLike) -> Array:
    """Return times, which may be 0 or inf."""
    array = floats(name, value)
    if np.isnan(array).any():
        raise ValueError(f"{name} has NaN; times must be numbers from 0 to inf")
    if (array < 0).any():
        raise ValueError(f"{name} has the negative time {array.min():g}; times start at 0")
    return array + 0.0  # -0.0 becomes 0.0


def steps(name: str, value: ArrayLike) -> Array:
    """Return whole numbers of steps, as floats. They may be 0 or inf."""
    array = floats(name, value)
    if (bad := ~(array >= 0) | (array != np.floor(array))).any():
        raise ValueError(f"{name} must be whole numbers from 0 to inf, not {array[bad].flat[0]:g}")
    return array + 0.0


def number(name: str, value: Any) -> float:
    """Return a finite real number."""
    if isinstance(value, np.ndarray) or hasattr(value, "dims"):
        value = np.asarray(value)[()]
    if isinstance(value, bool) or not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, not {value!r}")
    return float(value)


def positive(name: str, value: Any) -> float:
    """Return a finite number above zero."""
    if (checked := number(name, value)) <= 0:
        raise ValueError(f"{name} must be positive, not {value}")
    return checked


def nonnegative(name: str, value: Any) -> float:
    """Return a finite number that is zero or more."""
    if (checked := number(name, value)) < 0:
        raise ValueError(f"{name} must not be negative, but is {value}")
    return checked


def fraction(name: str, value: Any, *, excluding: float | None = None) -> float:
    """Return a number from 0 to 1, other than the end `excluding`, if that is given."""
    if not 0 <= (checked := number(name, value)) <= 1 or checked == excluding:
        low = "above 0" if excluding == 0 else "at least 0"
        high = "below 1" if excluding == 1 else "at most 1"
        raise ValueError(f"{name} must be {low} and {high}, not {value}")
    return checked


def momentum(name: str, value: Any) -> float:
    """Return a number strictly between -1 and 1."""
    if not -1 < (checked := number(name, value)) < 1:
        raise ValueError(f"{name} must be above -1 and below 1, not {value}")
    return checked


def integer(name: str, value: Any, *, least: int = 1) -> int:
    """Return a whole number that is `least` or more."""
    checked = number(name, value)
    if not checked.is_integer() or checked < least:
        wanted = "a positive integer" if least == 1 else f"an integer of at least {least}"
        raise ValueError(f"{name} must be {wanted}, not {value}")
    return int(value)


def flag(name: str, value: Any) -> bool:
    """Return a boolean. Text such as "false" is refused, since Python counts it as true."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be true or false, not {value!r}")
    return bool(value)


def choice(kind: str, value: Any, valid: Iterable[str]) -> str:
    """Return `value` if it is valid; else name the nearest valid one, and all of them."""
    valid = list(valid)
    if isinstance(value, str) and value in valid:
        return str(value)
    typed = str(value).lower()
    nearest = [name for name in valid if sorted(name) == sorted(typed)]  # swapped letters
    nearest += difflib.get_close_matches(typed, valid, n=1, cutoff=0.4)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    raise ValueError(f"Unknown {kind}: {value!r}.{hint} Valid: {', '.join(valid) or 'none'}.")


def result_size(what: str, count: int) -> None:
    """Refuse a result of more than `MOST_NUMBERS` numbers, before it is allocated."""
    if count > MOST_NUMBERS:
        gigabytes = count * np.dtype(float).itemsize / 1e9
        raise LimitError(
            f"The result would hold {count:.3g} numbers ({gigabytes:.3g} GB), past the limit "
            f"of {MOST_NUMBERS:.0e}; reduce {what}"
        )


def rounded_down(limit: float, digits: int) -> float:
    """Return a limit to so many digits, for a message. The nearest could itself be past it."""
    if not 0 < limit < math.inf:
        return limit
    unit = 10.0 ** (math.floor(math.log10(limit)) + 1 - digits)
    return math.floor(limit * _JUST_BELOW / unit) * unit


def field(default: Any, check: Callable[..., Any], **options: Any) -> Any:
    """Return an attrs field whose values pass through `check`, such as `positive` or `integer`.

    If the default is None, None is accepted too.
    """

    def convert(value: Any, attribute: Any) -> Any:
        return None if value is default is None else check(attribute.name, value, **options)

    return attrs.field(default=default, converter=attrs.Converter(convert, takes_field=True))


def frozen(array: Array) -> Array:
    """Make `array` read-only, and return it."""
    array.flags.writeable = False
    return array
