"""Small designs and times that suit the estimator under test."""

import attrs
import numpy as np

from sgsim import checks
from sgsim.checks import Array
from sgsim.families import Estimator, IterativeEstimator
from sgsim.problem import Design, Prior
from sgsim.streams import stream
from sgsim.testing.faults import Fault, blaming

KINDS = ("tall", "wide", "rank-deficient")
# In steps. One lies between two steps, where a filter and a loop must round alike.
_TIMES = np.array([0, 1, 2.7, 8, 24])
_FEWEST_ROWS, _TEST_ROWS, MOST_STEPS = 48, 16, 500
# A design has so many more rows than a batch, and a wide one so many more columns than rows.
_SPARE = 16
# A step is sought from far below the nominal one to far above it.
_PACES = 2.0 ** np.arange(-18, 11)
#: As shares of the largest value: two results that are the same even if computed in float32, a
#: coefficient that counts as 0, and float64's rounding error in a sum.
FLOAT32_SLACK, NEGLIGIBLE, ROUNDING = 1e-5, 1e-8, 1e-12


@attrs.frozen(eq=False)
class Case:
    """A bound estimator, and the times at which to try it. The first time is 0."""

    estimator: Estimator
    times: Array

    @property
    def design(self) -> Design:
        return self.estimator.design


def draw_design(estimator: Estimator, kind: str, safe_step: float = 0.5) -> Design:
    """Return a design with more rows than a batch. `safe_step` only rescales X and y."""
    parameters = estimator.parameters
    batches = [v for k, v in parameters.items() if "batch" in k and isinstance(v, int | np.integer)]
    n = max(_FEWEST_ROWS, int(max(batches, default=0)) + _SPARE)
    p = {"tall": 8, "wide": n + _SPARE, "rank-deficient": 12}[kind]
    rng = stream("conformance", kind)
    # Unequal, correlated columns, so that no formula is right by symmetry alone.
    X = rng.standard_normal((n + _TEST_ROWS, p)) * np.linspace(1, 0.6, p)
    X += 0.4 * rng.standard_normal((len(X), 1))
    if kind == "rank-deficient":
        X[:, -2:] = X[:, :2] @ [[1, 0.5], [0, 0.5]]
    # With rows of similar length a few steps go far, and their noise has light tails.
    X *= rng.uniform(0.7, 1, (len(X), 1)) / np.linalg.norm(X, axis=1, keepdims=True)
    X /= np.sqrt(2 * safe_step) * np.linalg.norm(X[:n], axis=1).max()
    beta, noise_variance = rng.standard_normal(p), 0.25 / safe_step
    y = X @ beta + np.sqrt(noise_variance) * rng.standard_normal(len(X))
    signal = Prior(p) if kind == "wide" else beta
    return Design(
        X[:n], y=y[:n], X_test=X[n:], y_test=y[n:], beta=signal, noise_variance=noise_variance
    )


def with_weights_for(estimator: Estimator, design: Design) -> Estimator:
    """Repeat or cut row probabilities that were written for another design, to fit this one."""
    if isinstance(estimator, IterativeEstimator) and isinstance(estimator.probabilities, tuple):
        positive = [weight for weight in estimator.probabilities if weight > 0]
        return attrs.evolve(estimator, probabilities=tuple(np.resize(positive, design.n)))
    return estimator


def suited_case(estimator: Estimator) -> Case:
    """Return a case of a few dozen steps, for an estimator that is bound to its design."""
    times = [0.0]
    with blaming("`steps` or `is_stable`", "They must work for any design and any finite times."):
        # The runs of an unstable method soon have tails too heavy for standard errors.
        counts = _TIMES if estimator.is_stable else _TIMES[:3]
        if isinstance(estimator, IterativeEstimator):
            return Case(estimator, times_after(estimator, counts))
        for time in pace(estimator) * counts[1:]:
            if len(times) > 1 and estimator.sampling_steps(np.array([time]))[0] > MOST_STEPS:
                break
            times.append(time)
    return Case(estimator, checks.frozen(np.array(times)))


def times_after(estimator: IterativeEstimator, counts: Array) -> Array:
    """Return the distinct times after `counts` of steps, which need not be whole."""
    whole = np.arange(counts[-1] + 1)
    times = np.interp(counts, whole, estimator.time_after(whole))
    # Under a quick decay the clock soon stands still, and its last time means a run without end.
    times = np.unique(times[estimator.steps(times) <= MOST_STEPS])
    if len(times) == 1:  # as when the first factors are 0
        times = np.append(times, pace(estimator) / 4)
    return checks.frozen(times)


def pace(estimator: Estimator) -> float:
    """Return about how long one step lasts; for a flow, its step size or else the safe one.

    A step may have any name, or none, so this looks for the time at which the path first jumps.
    """
    if isinstance(estimator, IterativeEstimator):
        return estimator.gain * estimator.step
    with blaming("`step`", "It must return the step size in use, or None."):
        nominal = float(estimator.step or estimator.design.safe_step)
    times = nominal * _PACES
    paths = (run(estimator, times[at : at + 1], estimator.design.y) for at in range(len(times)))
    start = next(paths)
    moves = (not np.array_equal(path, start, equal_nan=True) for path in paths)
    first = next((at for at, moved in enumerate(moves, start=1) if moved), 1)
    return nominal if first == 1 else float(times[first])


def run(estimator: Estimator, times: Array, y: Array, seed: int = 0) -> Array:
    """Call `trajectory` once, and check its shape and that it leaves its arguments alone."""
    own_times, own_y = times.copy(), y.copy()
    remedy = "It must work at t = 0, at a single time, and where XᵀX is singular."
    with blaming(f"{defining_method(estimator)} at times {show(times)}", remedy):
        result = estimator.trajectory(own_times, own_y, stream("conformance", seed))
    for name, given, left in (("y", y, own_y), ("times", times, own_times)):
        if not np.array_equal(given, left):
            raise Fault(
                f"`trajectory` writes into `{name}`, which belongs to its caller. "
                f"Work on a copy: `{name}.copy()`."
            )
    with blaming("reading the result of `trajectory`", "Return an array of real numbers."):
        path = checks.floats("it", result)
    if path.shape != (shape := (len(times), estimator.design.p)):
        raise Fault(
            f"`trajectory` returned shape {path.shape}, not (len(times), p) = {shape}. "
            "Return one row of p coefficients for each time, t = 0 included."
        )
    return path


def is_own(estimator: Estimator, method: str) -> bool:
    """Return whether `method` comes from the author, and not from one of sgsim's base classes."""
    owner = next(cls for cls in type(estimator).__mro__ if method in vars(cls))
    return not owner.__module__.startswith("sgsim.families.")


def has_own_runs(estimator: Estimator) -> bool:
    """Return whether the author wrote the runs, and did not leave them to a filter or an update."""
    return is_own(estimator, "trajectory") or is_own(estimator, "trajectories")


def defining_method(estimator: Estimator) -> str:
    """Name the method that the author wrote to make the path."""
    if is_own(estimator, "trajectory"):
        return "`trajectory`"
    return "`update`" if isinstance(estimator, IterativeEstimator) else "`filter`"


def show(times: Array) -> str:
    return f"[{', '.join(f'{time:.3g}' for time in times)}]"
