"""Holding BLAS to one thread where more would only wait for each other."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

# Products of fewer multiply-adds gain nothing from threads, and on a busy machine lose a lot.
SMALL_PRODUCT = 2e7
_LOCK = threading.Lock()
# One entry for each caller. The first holds the limit, which the last to leave lifts.
_LIMITS: list[Any] = []


@contextmanager
def one_blas_thread(when: bool = True) -> Iterator[None]:
    """Use one BLAS thread for the enclosed work, which is small or has threads of its own."""
    if not when:
        yield
        return
    with _LOCK:
        limit, own_limit = None, ExitStack()
        if not _LIMITS:
            shared, others = _pools("scipy.linalg" in sys.modules)
            limit = shared.limit(limits=1)
            # threadpoolctl ignores every other thread until the one that set a limit has left a
            # `with` block. This one changes nothing, and lets any thread lift the limit.
            with shared.limit():
                pass
            own_limit.enter_context(others.limit(limits=1))
        _LIMITS.append(limit)
    try:
        yield
    finally:
        with _LOCK:
            own_limit.close()
            if limit := _LIMITS.pop():
                with limit:  # leaving it restores the original number of threads
                    pass


@cache
def _pools(with_scipy: bool) -> tuple[Any, Any]:
    """Find the loaded BLAS libraries. SciPy brings one of its own.

    First come those whose limit holds for the whole process. The others' may hold for one thread,
    which must then lift it itself.
    """
    from threadpoolctl import ThreadpoolController

    blas = ThreadpoolController().select(user_api="blas")
    shared, others = [], []
    for pool in blas.info():
        if pool["internal_api"] == "openblas" and pool["threading_layer"] != "openmp":
            shared.append(pool["filepath"])
        else:
            others.append(pool["filepath"])
    return blas.select(filepath=shared), blas.select(filepath=others)
