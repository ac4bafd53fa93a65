"""Splitting a simulated cell's runs into pieces, so that a few long cells keep all workers busy.

A piece only saves its cell work. Whatever no piece delivers, the cell simulates itself.
"""

import math
from collections.abc import Sequence

import attrs

from sgsim.families.divergence import without_stability_warnings
from sgsim.families.monte_carlo import MOST_PARTS
from sgsim.study.cells import Cell, Request, Simulated

# Each piece sends the design to a worker, which a few runs would not repay.
_LEAST_RUNS = 8


@attrs.frozen(eq=False)
class Piece:
    """One of `count` pieces of a cell. It takes every `count`-th part of the runs, and fold."""

    cell: Cell
    index: int
    count: int

    def simulate(self, request: Request) -> Simulated:
        chosen = slice(self.index, None, self.count)
        with without_stability_warnings():
            estimator = self.cell.estimator.on(self.cell.design)
            own, in_folds = request.curves(estimator).simulate(request.metrics, chosen), {}
            if request.folds:
                in_folds = request.trials(estimator).simulate(chosen)
            return Simulated(own, in_folds)


def split(cells: Sequence[Cell], tasks: int) -> dict[Cell, list[Piece]]:
    """Return the pieces of those cells that must be split to give about so many long `tasks`."""
    simulated, pieces = [cell for cell in cells if cell.simulated], {}
    for cell in simulated:
        wanted = math.ceil(tasks / len(simulated))
        count = min(wanted, cell.estimator.runs // _LEAST_RUNS, MOST_PARTS)
        if count > 1:
            pieces[cell] = [Piece(cell, index, count) for index in range(count)]
    return pieces
