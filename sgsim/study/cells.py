"""A cell: one design, one estimator and one setting of its parameters."""

import json
import traceback
from functools import cached_property
from typing import Any

import attrs
import numpy as np

from sgsim import checks, progress
from sgsim.checks import Array
from sgsim.families.base import WARN_IF_UNSTABLE, Estimator
from sgsim.problem import Design
from sgsim.study.curves import Curves
from sgsim.study.reference import ridges_best
from sgsim.study.verdict import caveats, instability


@attrs.frozen(eq=False)
class Request:
    """What a study asks of each of its cells.

    `is_default` says that the user did not choose the times. Then what would take too many steps
    is left out, and ridge's best is also sought off the grid.
    """

    times: Array
    metrics: tuple[str, ...]
    paths: int
    is_default: bool = False


@attrs.frozen(eq=False)
class Cell:
    """An estimator, not yet bound, and its design.

    `label` names it in messages, and `sampled` says whether it needs runs.
    """

    design: Design
    estimator: Estimator
    label: str
    sampled: bool

    @classmethod
    def plan(cls, design: Design, estimator: Estimator, label: str, paths: int) -> "Cell":
        """Return the cell, or raise if the estimator does not suit the design."""
        bound = estimator.on(design)
        try:
            exact = bound.is_exact
        except checks.LimitError:
            raise
        except Exception:
            exact = True  # the cell will meet the same error, and fail without stopping the others
        return cls(design, estimator, label, not exact or (paths > 0 and bound.stochastic))

    def check_sampling(self, request: Request) -> None:
        """Raise ValueError if the runs that `request` needs would not end in good time."""
        if self.sampled:
            bound = self.estimator.on(self.design)
            if len(reached := Curves(bound, request.times, request.is_default).reached("path")):
                bound.check_sampling(reached, request.paths or bound.runs)

    @property
    def cost(self) -> float:
        """A rough guess at its seconds, for grouping cells and for the progress bar."""
        solve = 0.03 + 1e-8 * self.design.n * self.design.rank**2
        return solve + 3 if self.sampled else solve if self.estimator.stochastic else solve / 20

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


def compute(cell: Cell, request: Request) -> Outcome:
    """Compute one cell, from nothing but its arguments. An error marks it as failed."""
    token = WARN_IF_UNSTABLE.set(False)
    try:
        estimator = cell.estimator.on(cell.design)
        values = _values(estimator, request, cell.sampled)
        if estimator.name == "ridge" and request.is_default and not cell.sampled:
            values |= ridges_best(estimator, request.metrics, values)
        unstable = instability(estimator, request.times, request.metrics, values)
        message = ". ".join(filter(None, [unstable, *caveats(request.times, values)]))
        return Outcome(values, "unstable" if unstable else "ok", message)
    except Exception as error:
        return failure(error)
    finally:
        WARN_IF_UNSTABLE.reset(token)


def failure(error: Exception) -> Outcome:
    """Return the outcome of a cell that met `error`."""
    trace = "".join(traceback.format_exception(error))
    return Outcome({}, "failed", f"{type(error).__name__}: {error}", trace)


def _values(estimator: Estimator, request: Request, sampled: bool) -> dict[str, Array]:
    times, curves = request.times, Curves(estimator, request.times, request.is_default)
    # The shares of the work, counted in runs: risks take about three times as many as errors.
    simulated = sampled and not estimator.is_exact
    marks = np.cumsum([0, 3, 1, request.paths / (estimator.runs if simulated else 1)])
    marks = marks / marks[-1]
    with progress.share(*marks[:2]):
        values = curves.risks(request.metrics, simulated)
    with progress.share(*marks[1:3]):
        values |= curves.errors()
    for name, counts in (("steps", estimator.steps(times)), ("epochs", estimator.epochs(times))):
        values[name] = np.broadcast_to(np.asarray(counts, dtype=float), times.shape)
    if request.paths:
        with progress.share(*marks[2:]):
            values["path"] = curves.paths(request.paths)
    return values
