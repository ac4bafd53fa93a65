"""Holding BLAS to one thread where more would only wait for each other."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

# Products of fewer multiply-adds gain nothing from threads, and on a busy machine lose a lot.
SMALL_PRODUCT = 2e7
_LOCK = threading.Lock()
# The limit belongs to the whole process, so the first caller sets it and the last one lifts it.
_LIMITS: list[Any] = []


@contextmanager
def one_blas_thread(when: bool = True) -> Iterator[None]:
    """Use one BLAS thread for the enclosed work, which is small or has threads of its own."""
    if not when:
        yield
        return
    with _LOCK:
        _LIMITS.append(None if _LIMITS else _pools("scipy.linalg" in sys.modules).limit(limits=1))
    try:
        yield
    finally:
        with _LOCK:
            if limit := _LIMITS.pop():
                limit.restore_original_limits()


@cache
def _pools(with_scipy: bool) -> Any:
    """Find the loaded BLAS libraries. SciPy brings one of its own."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
