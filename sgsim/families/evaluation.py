"""An estimator's values at some times: closed forms where they exist, else Monte Carlo."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

import attrs
import numpy as np

from sgsim import checks
from sgsim.checks import Array
from sgsim.families.definition import Definition
from sgsim.families.monte_carlo import Job, Simulation, Tallies
from sgsim.families.tally import Tally
from sgsim.problem import Metric, Problem
from sgsim.streams import stream

if TYPE_CHECKING:
    from sgsim.families.base import Estimator

RISKS = ("bias", "variance", "risk", "algorithmic_variance")
ERRORS = ("train_error", "test_error")
# The most eigenvalues at which a filter is checked for overflow, and closed forms that are kept.
_MOST_EIGENVALUES, _MOST_PARTS = 5000, 64
#: Some of an estimator's simulated runs: by job, and then by the first run of each part.
Share: TypeAlias = dict[tuple[str, bytes], dict[int, Tallies]]


def errors_of(design: Problem) -> tuple[str, ...]:
    """Return those of `ERRORS` that a problem has the rows for."""
    if not design.has_rows:
        return ()
    return ("train_error",) if design.y_test is None else ERRORS


@attrs.frozen(eq=False)
class Evaluation:
    """A bound estimator at ascending `times`."""

    estimator: Definition
    times: Array

    def value(self, quantity: str, metric: str) -> Array:
        exact, simulated = self._parts(quantity, self._weight(quantity, metric))
        if simulated:
            exact = sum(map(self._tally(quantity, metric).mean, simulated), exact)
        return exact

    def stderr(self, quantity: str, metric: str) -> Array:
        exact, simulated = self._parts(quantity, self._weight(quantity, metric))
        if simulated:
            return self._tally(quantity, metric).error_bar(simulated, exact)
        return np.zeros_like(self.times)

    def simulated(self, quantity: str, metric: str) -> list[str]:
        """Return the names of the parts of `quantity` that have no closed form."""
        return self._parts(quantity, self._weight(quantity, metric))[1]

    def sample(self, runs: int) -> Array:
        """Return independent runs on the design's own y."""
        design, count = self.estimator.design, runs if self.estimator.stochastic else 1
        checks.result_size("runs × times × features", runs * len(self.times) * design.p)
        self.estimator.check_sampling(self.times, count)
        responses = np.broadcast_to(design.response, (count, len(design.response)))
        paths = self._fit(responses, self._streams("path", range(count)))
        return paths if count == runs else paths.repeat(runs, axis=0)

    def without_nan(self, compute: Callable[[], Array], axis: int = 0) -> Array:
        """Return `compute()`. A NaN becomes inf if overflow made it, and else is an error."""
        estimator, overflows = self.estimator, list[object]()
        with np.errstate(over="call", invalid="ignore", call=lambda *why: overflows.append(why)):
            values = compute()
        if not (missing := np.isnan(values)).any():
            return values
        if estimator.is_stable and not overflows and not self._mean_overflows():
            first = self.times[np.nonzero(missing)[axis].min()]
            raise ValueError(f"{estimator.name} has no value at t={first:g}: its formula gives NaN")
        return np.where(missing, np.inf, values)

    def _mean_overflows(self) -> bool:
        if not self.estimator.has_filter:
            return False
        s = self.estimator.design.eigenvalues
        some = np.ascontiguousarray(s[:: 1 + len(s) // _MOST_EIGENVALUES])
        return bool(np.isinf(self.estimator.filter_table(some, self.times)).any())

    def _weight(self, quantity: str, metric: str) -> Metric:
        """Return the metric of a risk. Train and test error have their own."""
        design = self.estimator.design
        if quantity in ERRORS:
            design.require_rows(quantity)
        if quantity == "test_error":
            return design.test_metric()
        return design.metric("in_sample" if quantity == "train_error" else metric)

    def _parts(self, quantity: str, metric: Metric) -> tuple[Array, list[str]]:
        """Split `quantity` into a part in closed form, and the names of parts to simulate."""
        key = (quantity, metric, self.times.tobytes())
        split = partial(self._split, quantity, metric)
        exact, simulated = self.estimator._memory.keep("parts", key, split, most=_MOST_PARTS)
        # `without_nan` has to see the overflow that made a NaN.
        return split() if np.isnan(exact).any() else (np.array(exact), simulated)

    def _split(self, quantity: str, metric: Metric) -> tuple[Array, list[str]]:
        estimator, times = self.estimator, self.times
        exact: Array | None = None
        terms: list[str] = []
        if quantity == "risk":
            exact, terms = np.zeros_like(times), ["bias", "variance"]
        elif quantity == "variance":
            exact, terms = estimator.exact_noise_variance(times, metric), ["algorithmic_variance"]
        elif quantity == "bias":
            exact = estimator.exact_bias(times, metric)
        elif quantity == "algorithmic_variance":
            exact = estimator.exact_algorithmic_variance(times, metric)
        elif estimator.has_filter:
            # Work in the basis V, since a path has p numbers a time, and p may be far above r.
            is_test = quantity == "test_error"
            exact = estimator.design.squared_error(self._mean, test=is_test, in_basis=True)
            spread = estimator.exact_conditional_variance(times, metric)
            return (exact, [quantity]) if spread is None else (exact + spread, [])
        if exact is None:
            return np.zeros_like(times), [quantity]
        if np.shape(exact) != times.shape:
            raise ValueError(
                f"{estimator.name}: a closed form for {quantity} has shape {np.shape(exact)}, "
                f"not that of times, {times.shape}"
            )
        simulated: list[str] = []
        for term in terms:
            more, names = self._parts(term, metric)
            exact, simulated = exact + more, simulated + names
        return exact, simulated

    @property
    def _mean(self) -> Array:
        """E(β̂ | y) for the design's own y, in the basis V."""
        design = self.estimator.design
        return self.estimator.filter_table(design.eigenvalues, self.times) * design.least_squares

    def _streams(self, purpose: str, runs: range) -> list[np.random.Generator]:
        estimator = self.estimator
        keys = purpose, estimator.design.seed, estimator.name, estimator.seed
        return [stream(*keys, run) for run in runs]

    def _fit(self, responses: Array, rngs: Sequence[np.random.Generator]) -> Array:
        estimator = self.estimator
        estimator.check_rows()

        def checked() -> Array:
            paths = np.asarray(estimator.trajectories(self.times, responses, rngs), dtype=float)
            if paths.shape != (shape := (len(rngs), len(self.times), estimator.design.p)):
                raise ValueError(
                    f"{estimator.name}: trajectory returned shape {paths.shape[1:]}, "
                    f"not (len(times), p) = {shape[1:]}"
                )
            return paths

        paths, start = self.without_nan(checked, axis=1), estimator.design.start
        return paths + start if start.any() else paths

    def _tally(self, quantity: str, metric: str) -> Tally:
        """Simulate once for these times, whichever method and metric asks."""
        kind, times = key = _job_key(quantity, self.times)

        def simulate() -> Tallies:
            return self._job(kind).whole(_adopted(self.estimator).get(key))

        return self.estimator._memory.keep(kind, times, simulate)[metric if kind == "risks" else ""]

    def _job(self, kind: str) -> Job:
        design, has_filter = self.estimator.design, self.estimator.has_filter
        if kind == "errors":
            mean = design.start + design.from_basis(self._mean) if has_filter else None
            return self._simulation().errors(mean)
        needed = {name for metric in design.metrics for name in self.simulated("risk", metric)}
        return self._simulation().risks(second_response=bool(needed & {"bias", "variance"}))

    def _simulation(self) -> Simulation:
        estimator, runs = self.estimator, self.estimator.runs
        estimator.check_sampling(self.times, runs)
        return Simulation(
            estimator.design, self._fit, self._streams, runs, len(self.times), estimator.stochastic
        )


def simulate_share(
    estimator: "Estimator", curves: Iterable[tuple[str, str, Array]], chosen: slice
) -> Share:
    """Return the `chosen` parts of the runs for some curves, each a quantity, metric and times."""
    share: Share = {}
    for quantity, metric, given in curves:
        times = checks.frozen(np.unique(given))
        key = _job_key(quantity, times)
        if len(times) and key not in share and estimator.simulates(quantity, times, metric):
            job = Evaluation(estimator, times)._job(key[0])
            with np.errstate(over="ignore", invalid="ignore"):  # runs may diverge
                share[key] = {first: job.part(first) for first in job.parts[chosen]}
    return share


def adopt(estimator: Definition, share: Share) -> None:
    """Let a bound estimator use runs that were simulated elsewhere, and simulate only the rest."""
    for key, parts in share.items():
        _adopted(estimator).setdefault(key, {}).update(parts)


def _job_key(quantity: str, times: Array) -> tuple[str, bytes]:
    """Name the simulation that serves `quantity`."""
    return "errors" if quantity in ERRORS else "risks", times.tobytes()


def _adopted(estimator: Definition) -> Share:
    return estimator._memory.keep("adopted", None, dict)
