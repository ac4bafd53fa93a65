"""How far a long computation has come, for whoever is watching."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

_Item = TypeVar("_Item")
_WATCHER: ContextVar[Callable[[float], object] | None] = ContextVar("watcher", default=None)


@contextmanager
def watched(watcher: Callable[[float], object] | None) -> Iterator[None]:
    """Tell `watcher` the fraction that is done, as the enclosed work reports it."""
    previous = _WATCHER.get()
    _WATCHER.set(watcher)
    try:
        yield
    finally:
        _WATCHER.set(previous)


def report(fraction: float) -> None:
    """Say that `fraction` of the present piece of work is done."""
    if watcher := _WATCHER.get():
        watcher(fraction)


def pulse() -> None:
    """Say that work goes on, where there is no telling how much is left."""
    report(0)


@contextmanager
def share(start: float, stop: float) -> Iterator[None]:
    """Count the enclosed work as the part from `start` to `stop` of the present piece."""
    outer = _WATCHER.get()
    with watched(outer and (lambda fraction: outer(start + fraction * (stop - start)))):
        yield
    report(stop)


def track(items: Sequence[_Item]) -> Iterator[_Item]:
    """Yield the items, and report each as an equal part of the present piece of work."""
    for done, item in enumerate(items, start=1):
        yield item
        report(done / len(items))


def track_shares(items: Sequence[_Item]) -> Iterator[_Item]:
    """Like `track`, for items whose own work reports its progress."""
    for done, item in enumerate(items):
        with share(done / len(items), (done + 1) / len(items)):
            yield item
