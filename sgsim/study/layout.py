"""Which cells a study has, and where each goes in its results."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from sgsim.families import Estimator
from sgsim.moments.projection import Setting
from sgsim.moments.sharing import Shared
from sgsim.problem import Problem
from sgsim.study.cells import Cell
from sgsim.study.sweep import Axis


@attrs.frozen(eq=False)
class Layout:
    """Where each cell goes. `index` has dimensions design, the `axes` and estimator."""

    designs: Mapping[Any, Problem]
    several: bool  # whether the results have the dimension `design`
    axes: Sequence[Axis]
    estimators: Sequence[str]
    index: NDArray[np.intp]


def lay_out(
    designs: dict[Any, Problem],
    several: bool,
    axes: list[Axis],
    estimators: dict[str, Estimator],
    paths: int,
) -> tuple[Layout, list[Cell]]:
    """Make one cell for each distinct setting, so that what lacks a parameter is computed once."""
    index = np.empty((len(designs), *(len(a.points) for a in axes), len(estimators)), dtype=np.intp)
    design_items, estimator_items = list(designs.items()), list(estimators.items())
    cells: list[Cell] = []
    numbers: dict[tuple[Any, ...], int] = {}
    for place in np.ndindex(index.shape):
        (design_label, design), (label, estimator) = (
            design_items[place[0]],
            estimator_items[place[-1]],
        )
        own = estimator.parameters
        setting = {
            name: value
            for axis, point in zip(axes, place[1:-1], strict=True)
            for name, value in zip(axis.names, axis.points[point], strict=True)
            if name in own
        }
        key = (place[0], place[-1], repr(setting))
        if key not in numbers:
            numbers[key] = len(cells)
            where = ({"design": design_label} if several else {}) | setting
            text = ", ".join([label, *(f"{name}={value}" for name, value in where.items())])
            cells.append(Cell.plan(design, attrs.evolve(estimator, **setting), text, paths))
        index[place] = numbers[key]
    return Layout(designs, several, axes, list(estimators), index), _with_shared_bases(cells)


def _with_shared_bases(cells: list[Cell]) -> list[Cell]:
    """Let the cells that use the plain solver on one design share its basis."""
    settings: dict[Problem, set[Setting]] = defaultdict(set)
    for cell in cells:
        settings[cell.design] |= cell.settings
    shared = {
        design: Shared(design, frozenset(own)) for design, own in settings.items() if len(own) > 1
    }
    return [
        attrs.evolve(cell, shared=shared.get(cell.design)) if cell.settings else cell
        for cell in cells
    ]
