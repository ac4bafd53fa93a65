"""A study: its arguments checked and laid out as cells, and its run."""

import math
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from functools import cached_property
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from sgsim import checks
from sgsim.checks import Array
from sgsim.digest import digest
from sgsim.families import UnstableStepWarning
from sgsim.problem import Problem
from sgsim.problem.folds import check_folds
from sgsim.study.arguments import Estimators, check_designs, check_estimators, check_metrics
from sgsim.study.cache import Cache
from sgsim.study.cells import Cell, Outcome, Request
from sgsim.study.dataset import RESERVED_NAMES, assemble, size
from sgsim.study.grid import POINTS, default_times, given_grid
from sgsim.study.layout import lay_out
from sgsim.study.running import run_cells
from sgsim.study.sweep import Sweep, check_sweep

if TYPE_CHECKING:
    import xarray as xr

MOST_CELLS = 500_000
_MOST_LISTED = 5


class FailedCellWarning(UserWarning):
    """A cell raised an error. Its values are NaN, and the other cells are kept.

    Examples
    --------
    >>> import warnings
    >>> import sgsim
    >>> class Broken(sgsim.SpectralEstimator):
    ...     name = "broken"
    ...
    ...     def filter(self, s, t):
    ...         raise ArithmeticError
    >>> study = sgsim.Study(sgsim.Design.synthetic(n=50, p=5), ["ridge", Broken()], times=[1])
    >>> with warnings.catch_warnings(record=True) as caught:
    ...     warnings.simplefilter("always")
    ...     results = study.run()
    >>> caught[0].category.__name__
    'FailedCellWarning'
    >>> results.status.values.tolist()
    ['ok', 'failed']
    """


class Study:
    """Estimators to run over shared designs and times. Mistakes are reported before any work.

    Parameters
    ----------
    design : Design or Population, or dict from label to either
        A dict adds the dimension `design`.
    estimators : list of instances or registered names, or dict from label to either
        With a population, by default gradient descent, and plain, momentum and averaged SGD.
    times : sequence of float, optional
        By default 200 log-spaced points from 0.01/L to 100/μ, or further if ridge is best outside
        that. There, what must be sampled stops after 100,000 steps, and is NaN from then on.
    steps, epochs : sequence of float, optional
        Either may stand in place of `times`, and then replaces the dimension `time`. Each cell
        turns epochs into steps by its own batch size. Ridge takes the steps of default SGD.
    metrics : sequence of str, optional
        By default all that every design supports.
    sweep : dict, optional
        `{"batch_size": [1, 8]}` adds one dimension for each key. A tuple of names as key takes a
        list of tuples, along one dimension.
    paths : int
        How many sample paths to keep.
    folds : int, optional
        Adds cross-validated error, over so many folds of the training rows; n leaves one out.
    repeats : int
        How many times the rows are dealt into those folds, to average out the luck of the deal.

    Examples
    --------
    >>> import sgsim
    >>> design = sgsim.Design.synthetic(n=50, p=5)
    >>> sweep = {"batch_size": [1, 8]}
    >>> study = sgsim.Study(design, ["ridge", "sgd"], times=[0.1, 1, 10], sweep=sweep)
    >>> dict(study.run().risk.sizes)
    {'batch_size': 2, 'estimator': 2, 'metric': 3, 'time': 3}
    """

    def __init__(
        self,
        design: Problem | Mapping[Any, Problem],
        estimators: Estimators | None = None,
        *,
        times: ArrayLike | None = None,
        steps: ArrayLike | None = None,
        epochs: ArrayLike | None = None,
        metrics: Iterable[str] | None = None,
        sweep: Sweep | None = None,
        paths: int = 0,
        folds: int | None = None,
        repeats: int = 1,
    ) -> None:
        designs = check_designs(design)
        labelled = check_estimators(estimators, designs.values())
        axes = check_sweep(sweep, labelled.values(), RESERVED_NAMES)
        names, paths = (
            check_metrics(metrics, designs.values()),
            checks.integer("paths", paths, least=0),
        )
        if len(widths := {design.p for design in designs.values()}) > 1 and paths:
            raise ValueError(f"paths needs equal p across designs, but p is {sorted(widths)}")
        folds = 0 if folds is None else min(check_folds(folds, one) for one in designs.values())
        if (repeats := checks.integer("repeats", repeats)) > 1 and not folds:
            raise ValueError("repeats needs folds")
        unit, grid = given_grid(times=times, steps=steps, epochs=epochs)
        if unit == "epochs":
            for one in designs.values():
                one.require_rows("epochs")
        places = len(designs) * len(labelled) * math.prod(len(axis.points) for axis in axes)
        if places > MOST_CELLS:
            raise checks.LimitError(
                f"The study has {places:,} cells, past the limit of {MOST_CELLS:,}; sweep fewer "
                "values, pair the parameters, or split the study"
            )
        numbers = size(
            places,
            POINTS if grid is None else len(grid),
            len(names),
            paths * max(widths) + folds * repeats,
        )
        checks.result_size("times, paths, folds, the sweep or the designs", numbers)
        several = isinstance(design, Mapping)
        self._layout, self._cells = lay_out(designs, several, axes, labelled, paths)
        is_default = grid is None
        grid = default_times(designs.values()) if grid is None else grid
        self._request = Request(
            checks.frozen(grid),
            names,
            paths,
            unit=unit,
            is_default=is_default,
            folds=folds,
            repeats=repeats,
        )
        for cell in self._cells:
            cell.check_sampling(self._request)
        self._finished: dict[Cell, Outcome] = {}

    @property
    def designs(self) -> dict[Any, Problem]:
        """The designs by label; a single one has the label "design"."""
        return dict(self._layout.designs)

    @property
    def times(self) -> Array:
        """The grid, ascending: of times, or else of the steps or epochs that were given."""
        return self._request.points

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the study's inputs, which its results keep as the attribute `study`."""
        layout, request = self._layout, self._request
        cells = [
            (cell.design.fingerprint, cell.label, cell.estimator.name, cell.estimator.parameters)
            for cell in self._cells
        ]
        # The default grid comes from the designs' SVD, whose last digits depend on the machine.
        grid = None if request.is_default else (request.unit, request.points)
        return digest(
            cells,
            layout.index,
            grid,
            request.metrics,
            request.paths,
            request.folds,
            request.repeats,
        )

    def run(
        self,
        *,
        workers: int = 1,
        executor: Executor | None = None,
        cache: str | os.PathLike[str] | None = None,
    ) -> "xr.Dataset":
        """Compute every cell, and return the results. After Ctrl-C, a second call carries on.

        Parameters
        ----------
        workers : int
            The number of processes on this machine.
        executor : concurrent.futures.Executor, optional
            Runs the cells instead; Dask's is `client.get_executor(pure=False)`.
        cache : folder, optional
            Keeps each finished cell, so that a later run computes only what is missing.
        """
        if (workers := checks.integer("workers", workers)) > 1 and executor is not None:
            raise ValueError("Give workers or executor, not both")
        if executor is not None and not isinstance(executor, Executor):
            raise TypeError(
                f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}; "
                "for Dask, pass client.get_executor(pure=False)"
            )
        stored, finished = None if cache is None else Cache(cache, self._request), self._finished

        def keep(cell: Cell, outcome: Outcome) -> None:
            finished[cell] = outcome
            if stored:
                stored.store(cell, outcome)

        for cell in self._cells:
            if stored and (outcome := stored.load(cell)):
                finished[cell] = outcome
        missing = [cell for cell in self._cells if cell not in finished]
        run_cells(missing, self._request, keep, workers, executor)
        outcomes = [finished[cell] for cell in self._cells]
        results = assemble(self._layout, self._cells, outcomes, self._request)
        results.attrs["study"] = self.fingerprint
        finished.clear()
        _report(self._cells, outcomes)
        return results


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
