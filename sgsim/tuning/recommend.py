"""`tune`, and the Dataset that it returns."""

import warnings
from collections.abc import Iterable
from typing import Any

import attrs
import numpy as np
import xarray as xr

from sgsim import checks
from sgsim.estimators import SGD
from sgsim.families import IterativeEstimator
from sgsim.families.divergence import without_stability_warnings
from sgsim.moments.sharing import Growing, sharing
from sgsim.problem import Design, Population
from sgsim.problem.folds import check_folds
from sgsim.study import __version__
from sgsim.study.arguments import check_estimator
from sgsim.tuning import doubts
from sgsim.tuning.batches import BatchSizes, batch_sizes_for
from sgsim.tuning.goal import DEFAULT_TOLERANCE, Error, Goal

_LOSS = (
    "The loss is half the mean squared error, and the coefficients start at {start}. PyTorch's "
    "MSELoss has no half, so its lr is half the step size. scikit-learn's squared_error has the "
    "half, so SGDRegressor's eta0 is the step size at batch size 1. Draw each batch independently, "
    "and take exactly this many steps; docs/tuning.md has a recipe for each library."
)


class OutOfReachWarning(UserWarning):
    """No stable step brings the expected error to the target, or only absurdly many steps do.

    Examples
    --------
    >>> import warnings
    >>> import sgsim
    >>> design = sgsim.Design.synthetic(n=50, p=5)
    >>> with warnings.catch_warnings(record=True) as caught:
    ...     warnings.simplefilter("always")
    ...     tuned = sgsim.tuning.tune(design, batch_sizes=[4], target=1.001)
    >>> caught[0].category.__name__
    'OutOfReachWarning'
    """


class AdviceWarning(UserWarning):
    """Cross-validation disagrees with the tuned error, or a few rows set the step limit.

    Examples
    --------
    >>> import warnings
    >>> import sgsim
    >>> X = sgsim.Design.synthetic(n=200, p=5).X.copy()
    >>> X[0] *= 30  # one long row
    >>> with warnings.catch_warnings(record=True) as caught:
    ...     warnings.simplefilter("always")
    ...     tuned = sgsim.tuning.tune(sgsim.Design(X), batch_sizes=[1])
    >>> caught[0].category.__name__
    'AdviceWarning'
    """


def tune(
    design: Design | Population,
    *,
    estimator: IterativeEstimator | str | None = None,
    batch_sizes: Iterable[int] | None = None,
    tolerance: float | None = None,
    target: float | None = None,
    metric: str | None = None,
    replace: bool | None = None,
    folds: int | None = None,
) -> xr.Dataset:
    """For each batch size, find the step that soonest brings the error near ridge's best.

    The error is exact, in expectation over the batches; only `shuffle` is simulated.

    Parameters
    ----------
    design : Design or Population
    estimator : IterativeEstimator or a registered name, optional
        By default SGD. Its step size and batch size are tuned, and its other parameters kept.
    batch_sizes : sequence of int, optional
        By default 1, 2, 4, ... up to the number of rows, or on a population to 4,096.
    tolerance : float, optional
        The target is (1 + tolerance) times ridge's least error. By default 0.01, which widens,
        with a warning, to stay 0.5% above the best that SGD can attain.
    target : float, optional
        The error to reach, noise variance included, in place of that. A population needs it.
    metric : {"test", "prediction", "in_sample"}, optional
        The mean squared error on the held-out rows, or the noise variance plus that risk. By
        default the first of these that the design supports.
    replace : bool, optional
        Whether one batch may hold a row twice. By default as the estimator has it.
    folds : int, optional
        Also cross-validate each setting, over so many folds. That does not change the advice.

    Returns
    -------
    xarray.Dataset
        Along `batch_size`: `max_step_size`, `step_size`, `pytorch_lr`, `steps`, `epochs`, `error`,
        and with folds `cv_error` and `cv_error_stderr`; all but the first are NaN where the target
        is out of reach. Single values: `critical_batch_size`, `full_batch_steps`, `target`,
        `tolerance`, `ridge_error` and `initial_error`.
    """
    method = _method(estimator, replace).on(design)
    sizes = batch_sizes_for(method, design, batch_sizes)
    folds = None if folds is None else check_folds(folds, method.design)
    goal, shortfall = _goal(Error.choose(design, metric), tolerance, target)
    # Where no limit is known, the search must try unstable steps and see.
    with without_stability_warnings(), sharing(Growing(design)):
        tuned = _assemble(goal, sizes, BatchSizes(goal, method), folds, target is not None)
    if missed := tuned["batch_size"][tuned["steps"].isnull()].values.tolist():
        where = "" if missed == sizes else f" at batch size {', '.join(map(str, missed))}"
        shortfall = _out_of_reach(goal, method.name, where, target is not None)
    if shortfall:
        warnings.warn(shortfall, OutOfReachWarning, stacklevel=2)
    for remark in tuned.attrs["remarks"].splitlines():
        warnings.warn(remark, AdviceWarning, stacklevel=2)
    return tuned.assign_attrs(estimator=method.name, replace=int(method.replace), warning=shortfall)


def _method(estimator: IterativeEstimator | str | None, replace: bool | None) -> IterativeEstimator:
    method = SGD() if estimator is None else check_estimator(estimator)
    if not isinstance(method, IterativeEstimator):
        raise ValueError(
            f"{method.name} is not an IterativeEstimator, so it has no steps to tune; for its "
            "best time, use a Study and analysis.optimal_time"
        )
    changes: dict[str, Any] = {"step_size": None}
    if method.batched:
        changes |= {"batch_size": 1, "replace": method.replace if replace is None else replace}
    return attrs.evolve(method, **changes)


def _goal(error: Error, tolerance: float | None, target: float | None) -> tuple[Goal, str]:
    """Return the goal, and what to tell the user if it is not the one that they expect."""
    if target is not None:
        if tolerance is not None:
            raise ValueError("Give tolerance or target, not both")
        target, noise = checks.positive("target", target), error.problem.noise_variance
        if error.metric != "test" and target <= noise:
            raise ValueError(
                f"target={target:g} is not above the noise variance, {noise:g}, which the error "
                f"includes; for a risk of {target:g}, pass target={noise + target:g}"
            )
        return Goal.measure(error).at(target), ""
    if not error.problem.has_rows:
        raise ValueError(
            "A Population has no best ridge to aim for, so give target, the error to reach: a "
            f"prediction risk plus the noise variance, {error.problem.noise_variance:g}"
        )
    if tolerance is not None:
        return Goal.measure(error).within(checks.positive("tolerance", tolerance)), ""
    goal = Goal.measure(error)
    goal = goal.within(goal.workable_tolerance)
    if goal.tolerance == DEFAULT_TOLERANCE:
        return goal, ""
    how = "out of reach" if goal.flow_excess > DEFAULT_TOLERANCE else "nearly out of reach"
    return goal, (
        f"A {error.name} within {DEFAULT_TOLERANCE:.0%} of ridge's best is {how}: "
        f"{_nearest(goal)}. The tolerance is widened to {goal.tolerance:g}."
    )


def _nearest(goal: Goal) -> str:
    return f"with ever smaller steps, SGD comes no nearer than {100 * goal.flow_excess:.3g}%"


def _out_of_reach(goal: Goal, name: str, where: str, is_given: bool) -> str:
    wanted = f"within {100 * goal.tolerance:.3g}% of ridge's best"
    if is_given:
        wanted = f"of {goal.target:g}"
    missed = f"A {goal.error.name} {wanted} is out of reach{where}"
    if goal.flow_error < goal.target:
        return (
            f"{missed} for {name}, though gradient flow meets it. Weight decay, a schedule that "
            "ends, or the limit on steps that are simulated can cause that."
        )
    if is_given:
        return f"{missed}: with ever smaller steps, SGD gets no lower than {goal.flow_error:.6g}."
    return f"{missed}: {_nearest(goal)}. Try a tolerance of {goal.workable_tolerance:g}."


def _assemble(
    goal: Goal, sizes: list[int], batches: BatchSizes, folds: int | None, is_given: bool
) -> xr.Dataset:
    advice = [(batches.at(size), batches.setting(size)) for size in sizes]
    limits, step_sizes, steps, errors = np.array([attrs.astuple(one) for _, one in advice], float).T
    name, problem = goal.error.name, goal.error.problem
    chosen = (
        " (minimised on the held-out rows, so optimistic)" if goal.error.metric == "test" else ""
    )
    is_floor = goal.is_exact_fit and not is_given
    exact = " (set just above 0, since ridge fits exactly)" if is_floor else ""
    rows = problem.training_rows if problem.has_rows else np.nan
    along = {
        "max_step_size": (limits, "largest stable step size"),
        "step_size": (step_sizes, "step size that reaches the target soonest"),
        "pytorch_lr": (step_sizes / 2, "that step as a learning rate for PyTorch's MSELoss"),
        "steps": (steps, "steps to reach the target"),
        "epochs": (steps * sizes / rows, "passes over the training rows"),
        "error": (errors, f"expected {name} after these steps{chosen}"),
    }
    remarks = [doubts.limiting_rows(advice[0][0], limits[0])] if problem.has_rows else []
    if folds:
        mean, stderr = doubts.cross_validate(advice, folds)
        along["cv_error"] = mean, f"error of the same setting, cross-validated over {folds} folds"
        along["cv_error_stderr"] = stderr, "standard error of the cross-validated error"
        if not goal.is_exact_fit:
            remarks.insert(0, doubts.disagreement(name, errors, mean, stderr))
    single = {
        "critical_batch_size": (
            batches.critical_size(),
            "batch size past which no larger one saves more than half of the steps",
        ),
        "full_batch_steps": (batches.fewest_steps, "steps that the full gradient needs"),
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
        "design": problem.description,
        "metric": goal.error.metric,
        "loss": _LOSS.format(start="`start`" if problem.start.any() else 0),
        "remarks": "\n".join(filter(None, remarks)),
    }
    coordinates = {"batch_size": ("batch_size", sizes, {"long_name": "batch size"})}
    return xr.Dataset(variables, coordinates, attributes)
