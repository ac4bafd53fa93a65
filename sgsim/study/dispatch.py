"""Handing cells to an executor, and collecting what comes back."""

from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from sgsim import progress
from sgsim.study.cells import Cell, Outcome, Request, Simulated, compute
from sgsim.study.pieces import Piece

#: Takes each cell and its outcome, as soon as it is finished.
Keep = Callable[[Cell, Outcome], None]

LOST = (
    "The executor or its cluster stopped before the study was done; run again to carry on. "
    "If a cell crashes it each time, run with workers=2, which fails that cell alone"
)


def _compute_all(cells: list[Cell], request: Request, simulated: list[Simulated]) -> list[Outcome]:
    return [compute(cell, request, simulated) for cell in cells]


class Attempt:
    """One try at some cells. As progress it reports the cost of finished pieces of open cells."""

    def __init__(self, executor: Executor, request: Request, keep: Keep) -> None:
        self._executor, self._request, self._keep = executor, request, keep
        self._handlers: dict[Future[Any], Callable[[Future[Any]], None]] = {}
        self._finished: SimpleQueue[Future[Any]] = SimpleQueue()
        self._errors: dict[Cell, Exception] = {}
        self._waiting: deque[Piece] = deque()
        self._arrived: dict[Cell, list[Simulated]] = {}
        self._ahead: dict[Cell, float] = {}

    def run(
        self, batches: list[list[Cell]], pieces: Iterable[Piece] = (), at_once: int = 0
    ) -> dict[Cell, Exception]:
        """Keep the outcomes that come back, and return the error of each cell whose batch did not.

        Pieces go out `at_once` at a time, so that a cell whose pieces are in does not queue behind
        all the others, where an interruption would lose it.
        """
        for batch in batches:
            self._send_cells(batch, [])
        self._waiting.extend(pieces)
        for _ in range(at_once):
            self._send_piece()
        while self._handlers:
            progress.report(sum(self._ahead.values()))
            try:
                future = self._finished.get(timeout=0.5)
            except Empty:
                continue
            if future.cancelled() or isinstance(future.exception(), CancelledError):
                raise ConnectionError(LOST)
            self._handlers.pop(future)(future)
        return self._errors

    def _send(self, handler: Callable[[Future[Any]], None], work: Any, *arguments: Any) -> None:
        with suppress(BrokenExecutor):  # what a broken pool refuses is left undone
            future = self._executor.submit(work, *arguments)
            self._handlers[future] = handler
            future.add_done_callback(self._finished.put)

    def _send_cells(self, batch: list[Cell], simulated: list[Simulated]) -> None:
        self._send(partial(self._take_cells, batch), _compute_all, batch, self._request, simulated)

    def _send_piece(self) -> None:
        if self._waiting:
            piece = self._waiting.popleft()
            self._send(partial(self._take_piece, piece), Piece.simulate, piece, self._request)

    def _take_cells(self, batch: list[Cell], future: Future[list[Outcome]]) -> None:
        for cell in batch:
            self._ahead.pop(cell, None)
        try:
            outcomes = future.result()
        except Exception as error:
            self._errors.update(dict.fromkeys(batch, error))
            return
        for cell, outcome in zip(batch, outcomes, strict=True):
            self._keep(cell, outcome)

    def _take_piece(self, piece: Piece, future: Future[Simulated]) -> None:
        # If the error is the cell's own, the cell will meet it again, and report it.
        cell, arrived = piece.cell, self._arrived.setdefault(piece.cell, [])
        arrived.append(Simulated({}, {}) if future.exception() else future.result())
        self._ahead[cell] = cell.cost * len(arrived) / (piece.count + 1)
        if len(arrived) == piece.count:
            self._send_cells([cell], self._arrived.pop(cell))
        self._send_piece()
