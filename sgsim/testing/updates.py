"""Checks of an `IterativeEstimator`: what is derived from `update`, against running it plainly."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from sgsim.checks import Array
from sgsim.families import IterativeEstimator, State
from sgsim.families.definition import CLOSED_FORMS
from sgsim.rules.probing import Probe, needs_whole_k
from sgsim.rules.schedule import Constant, Schedule
from sgsim.testing.cases import ROUNDING, Case, has_own_runs, is_own, times_after
from sgsim.testing.faults import Fault, blaming

_COUNTS = np.array([0.0, 1, 2, 3, 8, 24, 100, 400])
# Both sides are exact, so this need only leave room for the solver's own 1e-6.
_TOLERANCE = 1e-4
# A run that diverges is compared until it is this large.
_HUGE = 1e30
_REMOVE = "Mend it, or remove it to have it derived from `update`."


def check_update(case: Case) -> None:
    """Check the update, and each member that the author wrote in place of a derived one."""
    estimator = case.estimator
    if not isinstance(estimator, IterativeEstimator):
        return
    with blaming("running `update` in a plain loop", "It must work on vectors, at any k."):
        _check_step_is_used(estimator)
        # Shuffling has no filter to compare with, and does not change the update.
        plain = attrs.evolve(estimator, shuffle=False) if estimator.shuffle else estimator
        _check_mean(plain.on(case.design))
    with blaming("a member that it overrides", _REMOVE):
        _check_properties(estimator)
        if not has_own_runs(estimator):
            _check_closed_forms(estimator, case.times)


def _check_step_is_used(estimator: IterativeEstimator) -> None:
    def after_a_few(factor: float) -> Array:
        return list(_iterates(estimator, np.full(8, factor)))[-1]

    whole = after_a_few(1.0)
    if whole.any() and np.array_equal(whole, after_a_few(0.5)):
        raise Fault(
            "`update` ignores its argument `step`, so a schedule would do nothing, and the largest "
            "stable step would be wrong. Use `step`, not `self.step_size`."
        )


def _check_mean(estimator: IterativeEstimator) -> None:
    """For a linear update, the mean over the batches is the run on the full gradient."""
    design, times = estimator.design, times_after(estimator, _COUNTS)
    counts, s = estimator.steps(times), design.spectrum.eigenvalues
    runs = (estimator.schedule or Constant()).runs(counts)
    looped = np.concatenate([_reports(estimator, run, counts[own]) for run, own in runs])

    def first_miss(gains: Array) -> int | None:
        return _first_miss((gains * design.least_squares) @ design.spectrum.V.T, looped)

    derived = IterativeEstimator.filter(estimator, s[None], times[:, None])
    if (at := first_miss(derived)) is not None:
        raise Fault(
            f"`update`, run in a plain loop, has left the mean that is derived from it by step "
            f"{counts[at]:.0f}. So it is not linear at every size, or treats coordinates "
            "differently, or keeps something outside `state`, or is not elementwise in `step` and "
            "`k`. For a method that is not linear, subclass sgsim.Estimator and write `trajectory`."
        )
    if (at := first_miss(estimator.filter_table(s, times))) is not None:
        raise Fault(
            f"`filter` disagrees with `update` at t={times[at]:.3g}, which is step "
            f"{counts[at]:.0f}. It must follow the weight decay, schedule and average. {_REMOVE}"
        )


def _reports(estimator: IterativeEstimator, schedule: Schedule, counts: Array) -> Array:
    """Return the iterate, or its average, after each of `counts` steps of one run."""
    iterates = list(_iterates(estimator, schedule.factors(np.arange(counts[-1]))))
    if (average := estimator.averaging) is None:
        return np.array([iterates[int(count)] for count in counts])
    totals = [iterates[0]]
    for beta in iterates[1:]:
        totals.append((1 - average.leak) * totals[-1] + average.weight * beta)
    before, after = np.array(totals)[np.array([average.starts(counts), counts], dtype=int)]
    reports: Array = (after - before) / average.divisors(counts)[:, None]
    return reports


def _iterates(estimator: IterativeEstimator, factors: Array) -> Iterator[Array]:
    """Yield the estimate at the start, and after each step on the full gradient."""
    X, y = estimator.design.X, estimator.design.y

    def gradient(point: Array) -> Array:
        slope: Array = X.T @ (X @ point - y) / len(y) + estimator.weight_decay * point
        return slope

    state: State = tuple(np.zeros((estimator.slots, X.shape[1])))
    yield state[0].copy()
    for taken, step in enumerate(estimator.step * factors):
        k: Any = np.float64(taken)
        # Each try gets copies, since an update may write into its state.
        try:
            state = estimator.update(tuple(np.array(state)), gradient, step, k)
        except (IndexError, TypeError) as error:
            if not needs_whole_k(error):
                raise
            state = estimator.update(tuple(np.array(state)), gradient, step, k.astype(int))
        yield np.array(state[0])


def _check_properties(estimator: IterativeEstimator) -> None:
    # An update that reads k has no steady pace and no known limit, so its author's word holds.
    if Probe(estimator.update, estimator.slots, estimator.name).reads_k(estimator.step):
        return
    for name in ("gain", "max_step_size"):
        if not is_own(estimator, name):
            continue
        claimed, derived = getattr(estimator, name), vars(IterativeEstimator)[name].fget(estimator)
        is_unknown = np.isnan(claimed) or np.isnan(derived)
        if not is_unknown and not np.isclose(claimed, derived, rtol=_TOLERANCE, atol=0):
            raise Fault(f"`{name}` is {claimed:.6g}, but `update` gives {derived:.6g}. {_REMOVE}")


def _check_closed_forms(estimator: IterativeEstimator, times: Array) -> None:
    design = estimator.design
    for method in filter(lambda name: is_own(estimator, name), CLOSED_FORMS):
        if method == "exact_conditional_variance":
            metrics = [design.metric("in_sample"), design.test_metric()]
        else:
            metrics = [design.metric(name) for name in design.metrics]
        for metric in metrics:
            claimed = getattr(estimator, method)(times, metric)
            derived = getattr(IterativeEstimator, method)(estimator, times, metric)
            if claimed is None or derived is None:
                continue
            if (at := _first_miss(np.reshape(claimed, (-1, 1)), derived[:, None])) is not None:
                raise Fault(
                    f"`{method}` disagrees with `update`: at t={times[at]:.3g}, for the metric "
                    f"{metric.name}, it gives {claimed[at]:.6g}, but should give "
                    f"{derived[at]:.6g}. {_REMOVE}"
                )


def _first_miss(claimed: Array, true: Array) -> int | None:
    """Return the first row that is off, beside the largest true value so far."""
    sizes = np.maximum.accumulate(np.abs(true).max(axis=1))
    rounding = ROUNDING * sizes[sizes < _HUGE].max(initial=0)
    is_near = np.abs(claimed - true).max(axis=1) <= _TOLERANCE * sizes + rounding
    is_off = ~is_near & (sizes < _HUGE)
    return int(np.argmax(is_off)) if is_off.any() else None
