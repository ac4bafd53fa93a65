"""A study: its arguments checked and laid out as cells, and its run."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import ArrayLike

from sgsim import checks
from sgsim.checks import Array
from sgsim.digest import digest
from sgsim.families import Estimator, UnstableStepWarning
from sgsim.problem import METRICS, Design
from sgsim.registry import get_estimator
from sgsim.study.cells import Cell, Outcome, Request, compute
from sgsim.study.dataset import RESERVED_NAMES, Layout, assemble
from sgsim.study.grid import default_times, given_times
from sgsim.study.sweep import Axis, Sweep, check_sweep

if TYPE_CHECKING:
    import xarray as xr

Estimators: TypeAlias = Iterable[Estimator | str] | Mapping[str, Estimator | str] | Estimator
_MOST_LISTED = 5


class FailedCellWarning(UserWarning):
    """A cell raised an error. Its values are NaN, and the other cells are kept."""


class Study:
    """Estimators to run over shared designs and times. Mistakes are reported before any work.

    Parameters
    ----------
    design : Design, or dict from label to Design
        A dict adds the dimension `design`.
    estimators : list of instances or registered names, or dict from label to either
    times : sequence of float, optional
        By default 200 log-spaced points from 0.01/L to 100/μ. If anything must be sampled, that
        grid ends where a run takes 100,000 steps.
    metrics : sequence of str, optional
        By default all that every design supports.
    sweep : dict, optional
        `{"batch_size": [1, 8]}` adds one dimension for each key. A tuple of names as key takes a
        list of tuples, along one dimension.
    paths : int
        How many sample paths to keep.
    """

    def __init__(
        self,
        design: Design | Mapping[Any, Design],
        estimators: Estimators,
        *,
        times: ArrayLike | None = None,
        metrics: Iterable[str] | None = None,
        sweep: Sweep | None = None,
        paths: int = 0,
    ) -> None:
        designs, labelled = _designs(design), _estimators(estimators)
        parameters = {name for estimator in labelled.values() for name in estimator.parameters}
        axes = check_sweep(sweep, parameters, RESERVED_NAMES)
        self._layout, self._cells = _lay_out(designs, isinstance(design, Mapping), axes, labelled)
        paths = checks.integer("paths", paths, least=0)
        if paths and len(widths := {design.p for design in designs.values()}) > 1:
            raise ValueError(f"paths needs equal p across designs, but p is {sorted(widths)}")
        bound = [cell.estimator.on(cell.design) for cell in self._cells]
        sampled = [estimator for estimator in bound if paths or not _is_exact(estimator)]
        grid = default_times(self._cells, sampled) if times is None else given_times(times)
        for estimator in sampled:
            estimator.check_sampling(grid)
        self._request = Request(checks.frozen(grid), _metrics(metrics, designs.values()), paths)

    @property
    def designs(self) -> dict[Any, Design]:
        """The designs by label; a single one has the label "design"."""
        return dict(self._layout.designs)

    @property
    def times(self) -> Array:
        """The time grid, ascending."""
        return self._request.times

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the study's inputs, which its results keep as the attribute `study`."""
        layout, request = self._layout, self._request
        cells = [(cell.design.fingerprint, cell.label, cell.parameters) for cell in self._cells]
        # The default grid comes from the SVD, whose last digits depend on the machine.
        times = [f"{time:.6g}" for time in request.times]
        return digest(cells, layout.index, times, request.metrics, request.paths)

    def run(self) -> "xr.Dataset":
        """Compute every cell, and return the results."""
        outcomes = [compute(cell, self._request) for cell in self._cells]
        results = assemble(self._layout, self._cells, outcomes, self._request)
        results.attrs["study"] = self.fingerprint
        _report(self._cells, outcomes)
        return results


def _designs(design: Design | Mapping[Any, Design]) -> dict[Any, Design]:
    designs = dict(design) if isinstance(design, Mapping) else {"design": design}
    if not designs:
        raise ValueError("design is an empty dict; give at least one Design")
    for value in designs.values():
        if not isinstance(value, Design):
            raise TypeError(
                f"design must be a sgsim.Design or a dict of them, not {type(value).__name__}"
            )
    _distinct("design", map(str, designs), "")
    return designs


def _estimators(estimators: Estimators) -> dict[str, Estimator]:
    if isinstance(estimators, str | Estimator | type):
        estimators = [estimators]
    if isinstance(estimators, Mapping):
        pairs = [(str(label), _instance(value)) for label, value in estimators.items()]
    else:
        pairs = [(estimator.name, estimator) for estimator in map(_instance, estimators)]
    if not pairs:
        raise ValueError("estimators is empty; give at least one")
    hint = "; pass a dict from distinct labels to estimators"
    _distinct("estimator", (label for label, _ in pairs), hint)
    return dict(pairs)


def _instance(estimator: object) -> Estimator:
    if isinstance(estimator, str):
        return get_estimator(estimator)()
    if not isinstance(estimator, Estimator):
        hint = f"; write {estimator.__name__}()" if isinstance(estimator, type) else ""
        raise TypeError(f"estimators takes instances or registered names, not {estimator!r}{hint}")
    return estimator


def _distinct(kind: str, labels: Iterable[str], hint: str) -> None:
    seen = set()
    for label in labels:
        if label in seen:
            raise ValueError(f"The {kind} label {label!r} is repeated{hint}")
        seen.add(label)


def _metrics(metrics: Iterable[str] | None, designs: Iterable[Design]) -> tuple[str, ...]:
    if metrics is None:
        return tuple(name for name in METRICS if all(name in d.metrics for d in designs))
    listed = [metrics] if isinstance(metrics, str) or not np.iterable(metrics) else metrics
    names = tuple(dict.fromkeys(checks.choice("metric", name, METRICS) for name in listed))
    if not names:
        raise ValueError(f"metrics is empty; give some of {', '.join(METRICS)}")
    for design in designs:
        for name in set(names) - set(design.metrics):
            design.metric(name)  # raises, and says what the design lacks
    return names


def _is_exact(estimator: Estimator) -> bool:
    try:
        return estimator.is_exact
    except Exception:
        return True  # its cell will meet the same error, and fail without stopping the others


def _lay_out(
    designs: dict[Any, Design], several: bool, axes: list[Axis], estimators: dict[str, Estimator]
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
            cells.append(Cell(design, attrs.evolve(estimator, **setting), text))
        index[place] = numbers[key]
    return Layout(designs, several, axes, list(estimators), index), cells


def _report(cells: Sequence[Cell], outcomes: Sequence[Outcome]) -> None:
    """Give one warning for the unstable cells, and one for the failed."""
    for status, category in (("unstable", UnstableStepWarning), ("failed", FailedCellWarning)):
        lines = [
            f"{cell.label} ({status}): {outcome.traceback or outcome.message}"
            for cell, outcome in zip(cells, outcomes, strict=True)
            if outcome.status == status
        ]
        if len(lines) > _MOST_LISTED:
            lines[_MOST_LISTED:] = [f"and {len(lines) - _MOST_LISTED} more; see results.message"]
        if lines:
            warnings.warn("\n".join(lines), category, stacklevel=3)
