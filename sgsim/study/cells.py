"""A cell: one design, one estimator and one setting of its parameters."""

import json
import traceback
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from sgsim import checks, progress
from sgsim.checks import Array
from sgsim.families import Estimator
from sgsim.families.divergence import without_stability_warnings
from sgsim.families.evaluation import Share, adopt
from sgsim.moments.projection import Setting
from sgsim.moments.sharing import Shared, noting, sharing
from sgsim.problem import Problem
from sgsim.problem.folds import Folds
from sgsim.study.curves import Curves
from sgsim.study.folds import Trials, Validation
from sgsim.study.reference import ridges_best
from sgsim.study.verdict import caveats, instability

# Over so many, rounding to whole steps does not show in the steps of one epoch.
_MANY_EPOCHS = 1e15
# What a shared basis costs, and then each cell that uses it, in solves of one cell alone.
_SHARED_BASIS, _SHARED_CELL = 3, 0.05
# Rough seconds: for any solve, for each unit of its work, and for a cell's runs.
_SOLVE_SECONDS, _WORK_SECONDS, _SAMPLING_SECONDS = 0.03, 1e-8, 3
# A design's work is nr², and a population's this much a direction. A filter alone costs this share.
_WORK_A_DIRECTION, _FILTER_SHARE = 30, 0.05
# For the progress bar, risks are about this many times the work of the errors, or of one fold.
_WORK_OF_RISKS = 3


@attrs.frozen(eq=False)
class Request:
    """What a study asks of each of its cells.

    `points` is the grid, in the `unit` time, steps or epochs. `is_default` says that the user did
    not choose it, so that what would take too many steps is left out.
    """

    points: Array
    metrics: tuple[str, ...]
    paths: int
    unit: str = "time"
    is_default: bool = False
    folds: int = 0
    repeats: int = 1

    @property
    def gives_times(self) -> bool:
        """Whether the user chose times, to which ridge's best is then confined."""
        return self.unit == "time" and not self.is_default

    def counts(self, estimator: Estimator) -> Array:
        """Return the steps that a bound estimator takes to each point, given in steps or epochs."""
        return self.points if self.unit == "steps" else estimator.steps_in(self.points)

    def curves(self, estimator: Estimator) -> Curves:
        """Return a bound estimator's curves on the grid."""
        if self.unit == "time":
            return Curves(estimator, self.points, may_stop=self.is_default)
        return Curves(*estimator.counted(self.counts(estimator)), may_stop=False)

    @property
    def all_folds(self) -> int:
        return self.folds * self.repeats

    def split(self, estimator: Estimator) -> Folds:
        return Folds(estimator.design, self.folds, self.repeats)

    def trials(self, estimator: Estimator) -> Trials:
        """Return a bound estimator's trials in the folds, which go as far as its curves."""
        folds = self.split(estimator)
        if self.unit == "time":
            return Trials(estimator, folds, self.curves(estimator).reached("train_error"))
        return Trials.after_steps(estimator, folds, self.counts(estimator))


@attrs.frozen(eq=False)
class Cell:
    """An estimator, not yet bound, and its design.

    `label` names it in messages, `sampled` says whether it needs runs, and `simulated`
    whether it needs them for more than paths.
    """

    design: Problem
    estimator: Estimator
    label: str
    sampled: bool
    #: Those of the plain solver that it uses, and the basis that it shares with other cells.
    settings: frozenset[Setting] = frozenset()
    shared: Shared | None = None
    simulated: bool = False

    @classmethod
    def plan(cls, design: Problem, estimator: Estimator, label: str, paths: int) -> "Cell":
        """Return the cell, or raise if the estimator does not suit the design."""
        bound = estimator.on(design)
        if paths:
            bound.check_rows()
        try:
            with noting() as settings:
                exact = bound.is_exact
        except checks.LimitError:
            raise
        except Exception:
            exact = True  # the cell will meet the same error, and fail without stopping the others
        sampled = not exact or (paths > 0 and bound.stochastic)
        return cls(design, estimator, label, sampled, frozenset(settings), simulated=not exact)

    def check_sampling(self, request: Request) -> None:
        """Raise ValueError if the runs that `request` needs would not end in good time."""
        if self.sampled:
            curves = request.curves(self.estimator.on(self.design))
            if len(reached := curves.reached("path")):
                runs = request.paths or self.estimator.runs
                if request.folds and not curves.estimator.is_exact:
                    runs += request.all_folds * self.estimator.runs
                curves.estimator.check_sampling(reached, runs)

    @property
    def solve_cost(self) -> float:
        """A rough guess at the seconds of its exact solves, if it shared nothing."""
        design = self.design
        each = design.training_rows * design.rank if design.has_rows else _WORK_A_DIRECTION
        return _SOLVE_SECONDS + _WORK_SECONDS * (each * design.rank)

    @property
    def cost(self) -> float:
        """A rough guess at its seconds, for grouping cells and for the progress bar."""
        solve = self.solve_cost
        if self.shared:
            solve *= min(_SHARED_BASIS / len(self.shared.settings) + _SHARED_CELL, 1)
        if self.sampled:
            return solve + _SAMPLING_SECONDS
        return solve if self.estimator.stochastic else _FILTER_SHARE * solve

    @cached_property
    def parameters(self) -> str:
        """The estimator's name and parameters as JSON, with the step that it uses."""
        bound = self.estimator.on(self.design)
        parameters = {"name": bound.name} | bound.parameters
        if bound.step is not None:
            parameters["step_size"] = bound.step
        return json.dumps(parameters, default=_plain, ensure_ascii=False)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        return value.tolist()
    return getattr(value, "__qualname__", None) or repr(value)


@attrs.frozen(eq=False)
class Outcome:
    """A cell's arrays by variable, and its status: `ok`, `unstable` or `failed`."""

    values: dict[str, Array]
    status: str = "ok"
    message: str = ""
    traceback: str = ""

    def get(self, name: str) -> Array | float:
        """Return a variable: NaN if the cell lacks it, but 0 for the error of an exact value."""
        exact = name.endswith("_stderr") and name.removesuffix("_stderr") in self.values
        return self.values.get(name, 0.0 if exact else np.nan)


@attrs.frozen(eq=False)
class Simulated:
    """Some of a cell's runs, on its own design and by fold."""

    own: Share
    in_folds: dict[int, Share]


def compute(cell: Cell, request: Request, simulated: Sequence[Simulated] = ()) -> Outcome:
    """Compute one cell, from nothing but its arguments. An error marks it as failed."""
    try:
        with without_stability_warnings():
            return _outcome(cell, request, simulated)
    except Exception as error:
        return failure(error)


def _outcome(cell: Cell, request: Request, simulated: Sequence[Simulated]) -> Outcome:
    estimator = cell.estimator.on(cell.design)
    curves, in_folds = request.curves(estimator), dict[int, Share]()
    for some in simulated:
        adopt(curves.estimator, some.own)
        in_folds |= some.in_folds
    share, of_folds = _WORK_OF_RISKS / (_WORK_OF_RISKS + request.all_folds), ""
    with progress.share(0, share), sharing(cell.shared):
        values = _values(estimator, curves, request, cell.sampled)
    if request.folds:
        with progress.share(share, 1):
            validation = Validation.measure(request.trials(estimator), in_folds)
        values |= validation.variables(len(request.points))
        of_folds = validation.caveat
    is_reference = estimator.name == "ridge" and cell.design.has_rows
    if is_reference and not request.gives_times and not cell.sampled:
        values |= ridges_best(estimator, request.metrics, values, request.split(estimator))
    times = values.get("time", request.points)
    unstable = instability(estimator, times, request.metrics, values)
    message = ". ".join(
        filter(None, [unstable or of_folds, *caveats(request.points, request.unit, values)])
    )
    return Outcome(values, "unstable" if unstable else "ok", message)


def failure(error: Exception) -> Outcome:
    """Return the outcome of a cell that met `error`."""
    trace = "".join(traceback.format_exception(error))
    return Outcome({}, "failed", f"{type(error).__name__}: {error}", trace)


def _values(
    estimator: Estimator, curves: Curves, request: Request, sampled: bool
) -> dict[str, Array]:
    simulated = sampled and not estimator.is_exact
    work_of_paths = request.paths / (estimator.runs if simulated else 1)
    marks = np.cumsum([0, _WORK_OF_RISKS, 1, work_of_paths])
    marks = marks / marks[-1]
    with progress.share(*marks[:2]):
        values = curves.risks(request.metrics, simulated)
    if estimator.design.has_rows:
        with progress.share(*marks[1:3]):
            values |= curves.errors()
        values |= curves.for_stopping(values["train_error"])
    values |= curves.counts()
    if request.unit != "time":
        values |= _clock(estimator, request, values)
    if request.paths:
        with progress.share(*marks[2:]):
            values["path"] = curves.paths(request.paths)
    return values


def _clock(estimator: Estimator, request: Request, values: dict[str, Array]) -> dict[str, Array]:
    """Return the time, and the steps or epochs that stand in for those which are not counted."""
    counts = request.counts(estimator)
    stand_ins = {"steps": counts}
    if estimator.design.has_rows:
        stand_ins["epochs"] = counts * _MANY_EPOCHS / estimator.steps_in(np.array([_MANY_EPOCHS]))
    return {"time": estimator.time_after(counts)} | {
        name: np.where(np.isnan(values[name]), stand_in, values[name])
        for name, stand_in in stand_ins.items()
    }
