"""`tune`, and the Dataset that it returns."""

import bisect
import warnings
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import attrs
import numpy as np
import xarray as xr

from sgsim import checks
from sgsim.estimators import SGD, GradientDescent
from sgsim.problem import Design
from sgsim.study import __version__
from sgsim.tuning.goal import DEFAULT_TOLERANCE, Error, Goal
from sgsim.tuning.search import Search, Setting

# A batch size is critical once it takes at most this many times the steps of the full gradient.
_CRITICAL_RATIO = 2
_LOSS = (
    "The loss is half the mean squared error, and the coefficients start at 0. PyTorch's MSELoss "
    "has no half, so its lr is half the step size. scikit-learn's squared_error has the half, so "
    "SGDRegressor's eta0 is the step size at batch size 1. Draw each batch independently, and "
    "take exactly this many steps; docs/tuning.md has a recipe for each library."
)


class OutOfReachWarning(UserWarning):
    """No stable step brings SGD's expected error within the tolerance of ridge's best."""


def tune(
    design: Design,
    *,
    batch_sizes: Iterable[int] | None = None,
    tolerance: float | None = None,
    metric: str | None = None,
    replace: bool = True,
) -> xr.Dataset:
    """For each batch size, find the step that soonest brings SGD's error near ridge's best.

    The error is exact, in expectation over the batches; nothing is simulated.

    Parameters
    ----------
    design : Design
    batch_sizes : sequence of int, optional
        By default 1, 2, 4, ... up to the number of rows.
    tolerance : float, optional
        The target is (1 + tolerance) times ridge's least error. By default 0.01; if SGD cannot
        come so near, the default widens, with a warning, to within 1% of SGD's own best.
    metric : {"test", "prediction", "in_sample"}, optional
        The mean squared error on the held-out rows, or the design's noise variance plus that
        risk. By default the first of these that the design supports.
    replace : bool
        Whether one batch may hold a row twice.

    Returns
    -------
    xarray.Dataset
        Along `batch_size`: `max_step_size`, `step_size`, `pytorch_lr`, `steps`, `epochs` and
        `error`, all but the first NaN where the target is out of reach. Single values:
        `critical_batch_size`, `full_batch_steps`, `target`, `tolerance`, `ridge_error` and
        `initial_error`.
    """
    sgd = SGD(batch_size=1, replace=replace).on(design)
    sizes = _batch_sizes(batch_sizes, design.n)
    attrs.evolve(sgd, batch_size=sizes[-1]).on(design)  # refuses a batch that is too large
    wanted = DEFAULT_TOLERANCE if tolerance is None else checks.positive("tolerance", tolerance)
    goal = Goal.measure(Error.choose(design, metric), wanted)
    shortfall = ""
    if tolerance is None and goal.flow_error > goal.target:
        shortfall = f"{_out_of_reach(goal)} The tolerance is widened to "
        goal = attrs.evolve(goal, tolerance=goal.workable_tolerance)
        shortfall += f"{goal.tolerance:g}."
    tuned = _assemble(goal, sizes, _Batches(goal, sgd))
    if missed := tuned["batch_size"][tuned["steps"].isnull()].values.tolist():
        where = f" at batch size {', '.join(map(str, missed))}" * (missed != sizes)
        shortfall = f"{_out_of_reach(goal, where)} Try a tolerance of {goal.workable_tolerance:g}."
    if shortfall:
        warnings.warn(shortfall, OutOfReachWarning, stacklevel=2)
    return tuned.assign_attrs(replace=int(replace), warning=shortfall)


def _batch_sizes(given: Iterable[int] | None, n: int) -> list[int]:
    if given is None:
        return [2**power for power in range(n.bit_length())]
    listed = given if np.iterable(given) and not isinstance(given, str) else [given]
    sizes = sorted({checks.integer("each of batch_sizes", size) for size in listed})
    if not sizes:
        raise ValueError("batch_sizes is empty; give at least one")
    return sizes


class _Batches:
    """The best setting of each batch size, found once. Each search starts where the last ended."""

    def __init__(self, goal: Goal, sgd: SGD) -> None:
        self._goal, self._sgd, self._guess = goal, sgd, 0.5
        self._found: dict[int, Setting] = {}

    def setting(self, size: int) -> Setting:
        if size not in self._found:
            search = Search(self._goal, self._at(size))
            self._found[size] = found = search.run(self._guess, self._scaled_steps(size))
            if found.steps > 0:
                self._guess = found.step_size / found.max_step_size
        return self._found[size]

    def _at(self, size: int) -> SGD:
        return attrs.evolve(self._sgd, batch_size=size).on(self._sgd.design)

    def _scaled_steps(self, size: int) -> float:
        """Return the steps at `size` if the linear scaling rule held from the smallest batch."""
        if (smallest := min(self._found, default=size)) >= size:
            return 0.0
        noise, most_noise = (self._at(m).batch_factor for m in (size, smallest))
        return self._found[smallest].steps * noise / most_noise

    @cached_property
    def fewest_steps(self) -> float:
        """The steps of the full gradient. Noise only adds error, so no batch size needs fewer."""
        full_batch = Search(self._goal, GradientDescent()).run(self._guess)
        return float(np.fmin.reduce([one.steps for one in (full_batch, *self._found.values())]))

    def critical_size(self) -> float:
        """Return the least power of two that nearly matches the full gradient, or else n."""
        if not self.fewest_steps > 0:
            return np.nan

        def suffices(size: int) -> bool:
            return self.setting(size).steps <= _CRITICAL_RATIO * self.fewest_steps

        n = self._sgd.design.n
        too_small = max((size for size in self._found if not suffices(size)), default=0)
        enough = min((size for size in self._found if size > too_small), default=n)
        sizes = [size for size in _batch_sizes(None, n) if too_small < size] + [n]
        last = min(bisect.bisect_left(sizes, enough), len(sizes) - 1)
        return sizes[bisect.bisect_left(sizes, True, hi=last, key=suffices)]


def _out_of_reach(goal: Goal, where: str = "") -> str:
    return (
        f"A {goal.error.name} within {100 * goal.tolerance:.3g}% of ridge's best is out of reach"
        f"{where}: with ever smaller steps, SGD comes no "
        f"nearer than {100 * goal.flow_excess:.3g}%."
    )


def _assemble(goal: Goal, sizes: list[int], batches: _Batches) -> xr.Dataset:
    settings = [attrs.astuple(batches.setting(size)) for size in sizes]
    limits, step_sizes, steps, errors = np.array(settings, dtype=float).T
    name, design = goal.error.name, goal.error.design
    chosen = " (minimised on the held-out rows, so optimistic)" * (goal.error.metric == "test")
    exact = " (set just above 0, since ridge fits exactly)" * goal.is_exact_fit
    along = {
        "max_step_size": (limits, "largest stable step size"),
        "step_size": (step_sizes, "step size that reaches the target soonest"),
        "pytorch_lr": (step_sizes / 2, "that step as a learning rate for PyTorch's MSELoss"),
        "steps": (steps, "steps to reach the target"),
        "epochs": (steps * sizes / design.n, "passes over the training rows"),
        "error": (errors, f"expected {name} after these steps{chosen}"),
    }
    single = {
        "critical_batch_size": (
            batches.critical_size(),
            "batch size past which no larger one saves more than half of the steps",
        ),
        "full_batch_steps": (batches.fewest_steps, "steps that full-batch gradient descent needs"),
        "target": (goal.target, f"target {name}{exact}"),
        "tolerance": (goal.tolerance, "the target's excess over ridge's least error, as a share"),
        "ridge_error": (goal.ridge_error, f"ridge's least {name}{chosen}"),
        "initial_error": (goal.initial_error, f"{name} before the first step"),
    }
    variables: dict[str, Any] = {
        key: ("batch_size", values, {"long_name": text}) for key, (values, text) in along.items()
    }
    variables |= {key: ((), float(v), {"long_name": text}) for key, (v, text) in single.items()}
    attributes = {
        "sgsim_version": __version__,
        "design": design.description,
        "metric": goal.error.metric,
        "loss": _LOSS,
    }
    coordinates = {"batch_size": ("batch_size", sizes, {"long_name": "batch size"})}
    return xr.Dataset(variables, coordinates, attributes)
