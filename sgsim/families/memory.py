"""What a bound estimator has already computed."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

_Result = TypeVar("_Result")
# One lock for all, since an estimator that held its own would not pickle.
_LOCK = threading.Lock()


class Memory:
    """The last few results of each kind. Threads may share it."""

    def __init__(self) -> None:
        self._kinds: dict[str, dict[Hashable, Any]] = {}

    def keep(
        self, kind: str, key: Hashable, compute: Callable[[], _Result], most: int = 8
    ) -> _Result:
        """Return `compute()`, unless it is among the `most` last results of its kind."""
        with _LOCK:
            kept = self._kinds.setdefault(kind, {})
            result: _Result | None = kept.get(key)
        if result is None:
            result = compute()  # outside the lock: two threads may both compute it, but none waits
            with _LOCK:
                kept[key] = result
                for old in list(kept)[:-most]:
                    del kept[old]
        return result
