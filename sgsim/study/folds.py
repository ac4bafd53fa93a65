"""Cross-validated error: an estimator's test error in each fold of its design.

The whole design fixes the step size and the number of steps, and every fold takes the same.
"""

from collections.abc import Mapping
from typing import Any, TypeVar

import attrs
import numpy as np

from sgsim import progress
from sgsim.checks import Array
from sgsim.families import Estimator
from sgsim.families.evaluation import Share, adopt, simulate_share
from sgsim.problem.folds import Folds
from sgsim.study.leave_one_out import filtered_errors

_Estimator = TypeVar("_Estimator", bound=Estimator)


def in_fold(estimator: _Estimator, folds: Folds, index: int, **changes: Any) -> _Estimator:
    """Return a bound estimator's twin on one fold, with any `changes` to its parameters."""
    fold, own, pinned = folds[index], estimator.parameters, _pinned(estimator)
    if own.get("replace") is False and own.get("batch_size", 0) > fold.n:
        changes["batch_size"] = fold.n
    if isinstance(own.get("probabilities"), tuple):
        changes["probabilities"] = np.array(own["probabilities"])[~folds.rows(index)]
    return attrs.evolve(pinned, **changes).on(fold)


def _pinned(estimator: _Estimator) -> _Estimator:
    """Return it unbound, with the step size that it has on its design."""
    changes: dict[str, Any] = {}
    if "step_size" in estimator.parameters:
        changes["step_size"] = estimator.step
    return attrs.evolve(estimator, **changes)


def _is_a_free_filter(estimator: Estimator) -> bool:
    """Whether a bound estimator is a filter and nothing more, which never looks at its design."""
    if estimator.stochastic or not estimator.has_filter:
        return False
    # A fold's limit is its own, and at a large step only its design can tell.
    if estimator.step and not 2 * estimator.step < estimator.max_step_size:
        return False
    try:
        _pinned(estimator).filter_table(estimator.design.spectrum.eigenvalues, np.ones(1))
    except ValueError:  # it asked for its design
        return False
    return True


def mean_and_stderr(errors: Array, count: int) -> tuple[Array, Array]:
    """Return the mean over the folds, which come first, and its standard error.

    One deal has `count` folds. Further deals bring no new rows, so they do not lower that error.
    """
    with np.errstate(over="ignore", invalid="ignore"):
        mean = errors.mean(axis=0)
        unit = np.where(mean > 0, mean, 1)  # the squares of a diverging error would overflow
        spread = unit * (errors / unit).std(axis=0, ddof=1)
    return mean, np.where(np.isinf(mean), np.inf, spread / np.sqrt(count))


@attrs.frozen(eq=False)
class Trials:
    """A bound estimator to try in each fold, at ascending times or after counts of steps."""

    estimator: Estimator
    folds: Folds
    points: Array
    by_steps: bool = False

    @classmethod
    def after_steps(cls, estimator: Estimator, folds: Folds, counts: Array) -> "Trials":
        if estimator.step is None and np.isnan(estimator.steps(np.ones(1))).all():
            # It borrows the steps of default SGD, whose step size would differ from fold to fold.
            return cls(estimator, folds, estimator.time_after(counts))
        return cls(estimator, folds, counts, by_steps=True)

    def read(self, twin: Estimator) -> tuple[Estimator, Array]:
        """Return the estimator to ask for a twin's values, and the times at which to ask."""
        return twin.counted(self.points) if self.by_steps else (twin, self.points)

    def simulate(self, chosen: slice) -> dict[int, Share]:
        """Return the runs that `Validation.measure` would simulate in the `chosen` folds."""
        shares = {}
        for index in range(len(self.folds))[chosen]:
            if self.folds.idle_error(index) is None:
                reader, times = self.read(in_fold(self.estimator, self.folds, index))
                shares[index] = simulate_share(reader, [("test_error", "", times)], slice(None))
        return shares


@attrs.frozen(eq=False)
class Validation:
    """Each fold's error, of shape (folds, points).

    `heavy` marks the points at which some fold's runs support no estimate, and `unstable` counts
    the folds on whose rows the step is past the limit.
    """

    folds: Folds
    errors: Array
    heavy: Array
    unstable: int

    @classmethod
    def measure(cls, trials: Trials, simulated: Mapping[int, Share]) -> "Validation":
        """Run the trials, given the runs of any folds that are already `simulated`."""
        estimator, folds, points = trials.estimator, trials.folds, trials.points
        errors, left = np.empty((len(folds), len(points))), np.arange(len(folds))
        leaves_one_out = folds.count == estimator.design.n and folds.repeats == 1
        if leaves_one_out and _is_a_free_filter(estimator):
            reader, times = trials.read(_pinned(estimator))
            left = filtered_errors(reader, folds, times, out=errors)
        heavy, unstable = np.zeros(len(points), dtype=bool), 0
        for index in progress.track_shares(left.tolist()):
            if (idle := folds.idle_error(index)) is not None:
                errors[index] = idle
                continue
            twin = in_fold(estimator, folds, index)
            reader, times = trials.read(twin)
            adopt(reader, simulated.get(index, {}))
            errors[index] = reader.test_error(times)
            if reader.stochastic:
                heavy |= np.isinf(reader.stderr("test_error", times))
            unstable += not twin.is_stable
        return cls(folds, errors, heavy, unstable)

    def variables(self, points: int) -> dict[str, Array]:
        """Return a study's variables on a grid of so many points, NaN past those measured."""
        mean, stderr = mean_and_stderr(self.errors, self.folds.count)
        found = {
            "fold_error": self.errors,
            "cv_error": mean,
            "cv_error_stderr": np.where(self.heavy, np.inf, stderr),
        }
        widths = [(0, 0), (0, points - len(mean))]
        return {
            name: np.pad(values, widths[-values.ndim :], constant_values=np.nan)
            for name, values in found.items()
        }

    @property
    def caveat(self) -> str:
        if not self.unstable:
            return ""
        return (
            f"The step is past the limit on the rows of {self.unstable} of the {len(self.errors)} "
            "folds, so the cross-validated error diverges. Take a smaller step"
        )
