"""How far a long computation has come, for whoever is watching."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta
from typing import TypeVar

_Item = TypeVar("_Item")
_WATCHER: ContextVar[Callable[[float], object] | None] = ContextVar("watcher", default=None)
# In seconds: quick work shows no bar, and a bar is not redrawn faster than it is read.
_BAR_DELAY, _BAR_INTERVAL = 1.5, 0.1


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


@contextmanager
def share(start: float, stop: float) -> Iterator[None]:
    """Count the enclosed work as the part from `start` to `stop` of the present piece.

    If that work has several stages that each count from 0, the furthest counts.
    """
    outer, furthest = _WATCHER.get(), 0.0

    def forward(fraction: float) -> None:
        nonlocal furthest
        furthest = max(furthest, fraction)
        if outer:
            outer(start + furthest * (stop - start))

    with watched(outer and forward):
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


@contextmanager
def bar(total: float) -> Iterator[Callable[[float], None]]:
    """Yield a function that draws how much of `total` is done, on one line of standard error."""
    from rich.console import Console
    from rich.progress_bar import ProgressBar

    # rich's live display moves the cursor, which notebooks cannot. All know a carriage return.
    console = Console(stderr=True, force_jupyter=False, force_terminal=True)
    width = min(console.width - 1, 70)
    start = time.monotonic()
    due, is_drawn = start + _BAR_DELAY, False

    def show(done: float) -> None:
        nonlocal due, is_drawn
        if (now := time.monotonic()) < due:
            return
        due, is_drawn = now + _BAR_INTERVAL, True
        part, gone = min(done / total, 1), now - start
        left = timedelta(seconds=round(gone / part - gone)) if part > 1e-6 else "?"
        text = f"{part:4.0%}, {timedelta(seconds=round(gone))} gone, {left} left "
        console.file.write("\r" + text)
        console.print(ProgressBar(1, part, width=max(width - len(text), 1)), end="")

    try:
        yield show
    finally:
        if is_drawn:
            console.file.write("\r" + " " * width + "\r")
            console.file.flush()
