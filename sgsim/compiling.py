"""How inner loops are compiled. Importing numba is slow, so import this only when it is needed."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """Compile `function`. The cache watches only its own file, so its callees must be there."""
    # Sums may be reordered, but inf and NaN keep their meaning for runs that diverge.
    options: dict[str, Any] = {
        "nogil": True,
        "fastmath": {"reassoc", "contract"},
        "error_model": "numpy",
    }
    try:
        return cast(_Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no folder is writable
        return cast(_Function, numba.njit(**options)(function))
