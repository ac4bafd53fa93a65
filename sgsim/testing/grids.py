"""Checks that what an estimator gives at one time does not depend on the other times asked for."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from sgsim import checks
from sgsim.checks import Array
from sgsim.families.definition import CLOSED_FORMS
from sgsim.streams import stream
from sgsim.testing.cases import FLOAT32_SLACK, MOST_STEPS, NEGLIGIBLE, Case, is_own, run, show
from sgsim.testing.faults import Fault, blaming
from sgsim.testing.formulas import DOUBTFUL, MEAN_SLACK, ROUNDS, SQUARE_SLACK, WRONG, sample_mean

# What the exact solver promises, as a share of a curve's largest value.
_SOLVER_ACCURACY = 1e-6
_REMEDY = (
    "Its value at t must not depend on the other times. Take a horizon from a parameter, not from "
    "`times[-1]`, and do not step from one time to the next."
)


def check_grids(case: Case) -> None:
    """Compare each time asked for alone with the same time on a grid."""
    # The second grid is finer and longer, and does not start at 0.
    later = 1.5 * case.times[1:]
    with blaming("`steps`", "It must work at any finite times."):
        is_far = case.estimator.steps(later) > 2 * MOST_STEPS  # as it may be if the step decays
    finer = np.union1d(case.times[1:], np.where(is_far, case.times[1:], later))
    for grid in (case.times, checks.frozen(finer)):
        for method, formula in _formulas(case):
            _check_formula(method, formula, case.times[1:], grid)
        _check_path(case, case.times[1:], grid)


def _formulas(case: Case) -> Iterator[tuple[str, Callable[[Array], Array | None]]]:
    """Yield the author's functions of the times."""
    estimator, s = case.estimator, case.design.spectrum.eigenvalues

    def closed_form(method: str, times: Array) -> Array | None:
        values: Array | None = getattr(estimator, method)(times, case.design.metric("in_sample"))
        return values

    if gains := getattr(estimator, "filter", None):
        yield "filter", lambda t: np.broadcast_to(gains(s[None], t[:, None]), (len(t), len(s)))
    for method in CLOSED_FORMS:
        if is_own(estimator, method):
            yield method, partial(closed_form, method)
    for method in ("steps", "epochs"):
        yield method, getattr(estimator, method)


def _check_formula(
    method: str, formula: Callable[[Array], Array | None], times: Array, grid: Array
) -> None:
    with blaming(f"`{method}`", "It must work at a single time."):
        if (values := formula(grid)) is None or np.ndim(values) == 0:
            return
        together = np.asarray(values)[np.searchsorted(grid, times)]
        alone = np.concatenate([np.asarray(formula(time)) for time in times[:, None]])
    slack = _SOLVER_ACCURACY * np.nan_to_num(np.abs(together)).max()
    if not np.allclose(alone, together, rtol=MEAN_SLACK, atol=slack, equal_nan=True):
        raise Fault(
            f"`{method}` is not elementwise: it gives other values at times {show(grid)} than at "
            f"each alone. {_REMEDY}"
        )


def _check_path(case: Case, times: Array, grid: Array) -> None:
    """A random path may be drawn anew for other times, so long as its distribution stays."""
    estimator, y, on_grid = case.estimator, case.design.y, np.searchsorted(grid, times)
    alone = np.concatenate([run(estimator, time, y) for time in times[:, None]])
    together = run(estimator, grid, y)[on_grid]
    slack = FLOAT32_SLACK if estimator.stochastic else MEAN_SLACK
    gaps = np.linalg.norm(alone - together, axis=1)
    differs = gaps > slack * np.linalg.norm(together, axis=1) + NEGLIGIBLE * np.abs(together).max()
    if not differs.any():
        return
    if not estimator.stochastic:
        raise _fault("path", times[differs][0], grid)
    for runs in ROUNDS:
        singles = np.concatenate([_sample(case, time, runs) for time in times[:, None]], axis=1)
        joint = _sample(case, grid, runs)[:, on_grid]
        if not _change(singles, joint, DOUBTFUL):
            return
        # The first round may have missed the rare runs that carry a mean.
        if runs > ROUNDS[0] and (change := _change(singles, joint, WRONG)):
            what, at = change
            raise _fault(what, times[at], grid)


def _sample(case: Case, times: Array, runs: int) -> Array:
    responses = np.tile(case.design.y, (runs, 1))
    rngs = [stream("conformance", "grids", runs, number) for number in range(runs)]
    with blaming(f"`trajectories` at times {show(times)}", "It must work at any times."):
        return np.asarray(case.estimator.trajectories(times.copy(), responses, rngs), dtype=float)


def _change(first: Array, second: Array, stderrs: float) -> tuple[str, int] | None:
    """Return a moment that differs between two sets of runs, and the index of its time."""
    size = np.linalg.norm(first.mean(axis=0), axis=-1, keepdims=True)
    direction = first.mean(axis=0) / np.where(size, size, 1)

    def components(paths: Array) -> Array:
        """Add the one along the mean, in which a small change of every coefficient adds up."""
        return np.concatenate([paths, np.sum(paths * direction, axis=-1, keepdims=True)], axis=-1)

    def spread(paths: Array) -> Array:
        squares: Array = np.sum((paths - paths.mean(axis=0)) ** 2, axis=-1, keepdims=True)
        return squares

    variance_slack = SQUARE_SLACK * spread(first).mean(axis=0) + (FLOAT32_SLACK * size) ** 2
    moments = (("mean", components, MEAN_SLACK * size), ("variance", spread, variance_slack))
    for what, measure, slack in moments:
        # Run i has the same generator in both sets, so the differences are what is independent.
        gap, stderr = sample_mean(measure(first) - measure(second))
        if (differs := np.abs(gap) > stderrs * stderr + slack).any():
            return what, int(np.nonzero(differs)[0][0])
    return None


def _fault(what: str, time: float, grid: Array) -> Fault:
    return Fault(
        f"`trajectory` depends on which times are asked for: its {what} at t={time:.3g} alone "
        f"differs from that among times {show(grid)}. {_REMEDY}"
    )
