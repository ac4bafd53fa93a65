"""What every estimator offers its callers: closed forms where they exist, else Monte Carlo."""

import threading
import warnings
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cached_property, partial
from typing import Any, TypeVar

import attrs
import numpy as np
from numpy.typing import ArrayLike

from sgsim import checks
from sgsim.checks import Array
from sgsim.families.definition import Definition
from sgsim.families.divergence import diverges, risk_scale
from sgsim.families.monte_carlo import Simulation, Tally
from sgsim.families.reach import CHEAP_STEPS, latest_time
from sgsim.problem import Metric
from sgsim.streams import stream

RISKS = ("bias", "variance", "risk", "algorithmic_variance")
ERRORS = ("train_error", "test_error")
# A study gives one warning for all its cells. Unlike a warnings filter, this is safe in threads.
WARN_IF_UNSTABLE = ContextVar("WARN_IF_UNSTABLE", default=True)
_Result = TypeVar("_Result")
# One lock for all, since an estimator that held its own would not pickle.
_MEMORY_LOCK = threading.Lock()


class UnstableStepWarning(UserWarning):
    """The step size is past the largest stable one, so the risk grows without bound."""


@attrs.frozen(kw_only=True)
class Estimator(Definition):
    """A path of coefficients β̂(t) that starts at 0. Subclasses write `trajectory`.

    Callers' methods take `t`, a number or a sequence in any order, and return arrays whose leading
    shape is that of `t`.

    Parameters
    ----------
    seed : int
        With the design's seed, the estimator's name and the run's number, it fixes each run.
    runs : int
        The number of Monte Carlo runs, for what has no closed form.
    """

    def path(self, t: ArrayLike) -> Array:
        """Return coefficients fitted to `design.y`, of shape t.shape + (p,); one run if random."""
        return self._at(t, lambda times: self._sample(times, 1)[0])

    def sample(self, t: ArrayLike, runs: int) -> Array:
        """Return independent runs on `design.y`, of shape (runs,) + t.shape + (p,)."""
        count = checks.integer("runs", runs)
        return self._at(t, lambda times: self._sample(times, count), axis=1)

    def bias(self, t: ArrayLike, metric: str = "estimation") -> Array:
        """Return the squared bias, (Eβ̂ - β₀)ᵀ W (Eβ̂ - β₀), averaged over any prior."""
        return self._at(t, partial(self._estimate, "bias", metric))

    def variance(self, t: ArrayLike, metric: str = "estimation") -> Array:
        """Return tr(W Cov β̂), over both the noise and the algorithm's randomness."""
        return self._at(t, partial(self._estimate, "variance", metric))

    def algorithmic_variance(self, t: ArrayLike, metric: str = "estimation") -> Array:
        """Return E tr(W Cov(β̂ | y)), the part of the variance due to the algorithm alone."""
        return self._at(t, partial(self._estimate, "algorithmic_variance", metric))

    def risk(self, t: ArrayLike, metric: str = "estimation") -> Array:
        """Return E (β̂ - β₀)ᵀ W (β̂ - β₀), which is bias + variance."""
        return self._at(t, partial(self._judged, "risk", metric))

    def risk_stderr(self, t: ArrayLike, metric: str = "estimation") -> Array:
        """Return the standard error of `risk`: 0 where that is exact.

        It is inf where a few runs carry the mean, which is then no estimate and usually too low.
        """
        return self._at(t, partial(self._estimate, "risk", metric, stderr=True))

    def train_error(self, t: ArrayLike) -> Array:
        """Return ‖y - Xβ̂‖²/n for `design.y`, in expectation over the algorithm's randomness."""
        return self._at(t, partial(self._judged, "train_error", ""))

    def test_error(self, t: ArrayLike) -> Array:
        """Return the same as `train_error`, on the held-out rows."""
        return self._at(t, partial(self._estimate, "test_error", ""))

    def stderr(self, quantity: str, t: ArrayLike, metric: str = "estimation") -> Array:
        """Return the standard error of `bias`, `variance` or any other of the methods above."""
        checks.choice("quantity", quantity, RISKS + ERRORS)
        return self._at(t, partial(self._estimate, quantity, metric, stderr=True))

    @property
    def is_exact(self) -> bool:
        """Whether every risk and error has a closed form, so that nothing is simulated."""
        asked = [("risk", metric) for metric in self.design.metrics]
        asked += [(name, "") for name in ERRORS[: 1 + (self.design.y_test is not None)]]
        start = np.zeros(1)
        return not any(self._parts(name, self._weight(name, key), start)[1] for name, key in asked)

    @property
    def instability(self) -> str:
        """What to tell the user if the step is not stable."""
        return (
            f"step_size={self.step:.6g} makes {self.name} diverge on this design; "
            f"the limit with these parameters is {self.max_step_size:.6g}"
        )

    def divergence(self, quantity: str, times: Array, curve: Array, metric: str = "") -> str:
        """Return what to tell the user if, with no known limit, this curve diverges; else "".

        `quantity` is `risk`, with its `metric`, or `train_error`.
        """
        design = self.design
        if quantity == "risk":
            scale = risk_scale(design, design.metric(metric))
        else:
            scale = float(np.mean(design.y**2))
        if not diverges(times, curve, scale) or self._knows_limit:
            return ""
        at = np.nanargmax(curve)
        step = "" if self.step is None else f" at step_size={self.step:.6g}"
        return (
            f"{self.name} diverges on this design{step}: its {quantity.replace('_', ' ')} reaches "
            f"{curve[at]:.3g} at t={times[at]:.3g}. No exact limit is known for it"
        )

    def simulates(self, quantity: str, times: Array, metric: str = "estimation") -> bool:
        """Return whether `risk`, `bias` or another of the methods above needs runs at `times`."""
        return bool(self._parts(quantity, self._weight(quantity, metric), times)[1])

    def reach(self, quantity: str, until: float, metric: str = "estimation") -> float:
        """Return the latest time, up to `until`, at which `quantity` is still cheap.

        `quantity` is `path`, or `risk` or another of the methods above. On its default grid, a
        study asks for nothing later.
        """
        if quantity == "path":
            needs_runs = self.stochastic or not self.is_exact
        else:
            needs_runs = self.simulates(quantity, np.array([until]), metric)
        if not needs_runs:
            return until
        if self.stochastic and np.isnan(self.sampling_steps(np.array([until]))[0]):
            return min(until, CHEAP_STEPS * self.design.safe_step)  # a loop that does not say so
        return latest_time(self.sampling_steps, CHEAP_STEPS, until)

    @property
    def _knows_limit(self) -> bool:
        """Whether `is_stable` rests on a limit that the author stated, and not on the default."""
        stated = (
            getattr(type(self), name) is not getattr(Definition, name)
            for name in ("max_step_size", "is_stable")
        )
        return any(stated) and not np.isnan(self.max_step_size)

    def _judged(self, quantity: str, metric: str, times: Array) -> Array:
        """Return a curve, which itself gives the warning if `max_step_size` is NaN."""
        curve = self._estimate(quantity, metric, times)
        verdict = self.divergence(quantity, times, curve, metric) if WARN_IF_UNSTABLE.get() else ""
        if verdict and np.isnan(self.max_step_size):
            warnings.warn(verdict, UnstableStepWarning, stacklevel=5)
        return curve

    def _at(self, t: ArrayLike, compute: Callable[[Array], Array], axis: int = 0) -> Array:
        """Compute once at each distinct time, in ascending order, and arrange as `t` is."""
        given = checks.times("t", t)
        times, order = np.unique(given if given.size else 0.0, return_inverse=True)
        if not self.is_stable and WARN_IF_UNSTABLE.get():
            warnings.warn(self.instability, UnstableStepWarning, stacklevel=3)
        values = self._without_nan(compute, checks.frozen(times), axis)
        if given.ndim == 1 and np.array_equal(times, given):
            return values
        return values.take(order.ravel()[: given.size].reshape(given.shape), axis=axis)

    def _without_nan(self, compute: Callable[[Array], Array], times: Array, axis: int) -> Array:
        """Return `compute(times)`. A NaN becomes inf if overflow made it, and else is an error."""
        overflows: list[object] = []
        with np.errstate(over="call", invalid="ignore", call=lambda *why: overflows.append(why)):
            values = compute(times)
        if not (missing := np.isnan(values)).any():
            return values
        if self.is_stable and not overflows and not self._mean_overflows(times):
            first = times[np.nonzero(missing)[axis].min()]
            raise ValueError(f"{self.name} has no value at t={first:g}: its formula gives NaN")
        return np.where(missing, np.inf, values)

    def _estimate(self, quantity: str, metric: str, times: Array, stderr: bool = False) -> Array:
        weight = self._weight(quantity, metric)
        exact, simulated = self._parts(quantity, weight, times)
        if not simulated:
            return np.zeros_like(times) if stderr else exact
        tally = self._errors(times) if quantity in ERRORS else self._risks(times)[metric]
        return tally.error_bar(simulated) if stderr else sum(map(tally.mean, simulated), exact)

    def _weight(self, quantity: str, metric: str) -> Metric:
        """Return the metric of a risk. Train and test error have their own."""
        if quantity == "test_error":
            return self.design.test_metric()
        return self.design.metric("in_sample" if quantity == "train_error" else metric)

    def _parts(self, quantity: str, metric: Metric, times: Array) -> tuple[Array, list[str]]:
        """Split `quantity` into a part in closed form, and the names of parts to simulate."""
        exact: Array | None
        terms: list[str] = []
        if quantity == "risk":
            exact, terms = np.zeros_like(times), ["bias", "variance"]
        elif quantity == "variance":
            exact, terms = self.exact_noise_variance(times, metric), ["algorithmic_variance"]
        elif quantity == "bias":
            exact = self.exact_bias(times, metric)
        elif quantity == "algorithmic_variance":
            exact = self.exact_algorithmic_variance(times, metric)
        elif (exact := self._error_of_mean(times, quantity)) is not None:
            spread = self.exact_conditional_variance(times, metric)
            return (exact, [quantity]) if spread is None else (exact + spread, [])
        if exact is None:
            return np.zeros_like(times), [quantity]
        if np.shape(exact) != times.shape:
            raise ValueError(
                f"{self.name}: a closed form for {quantity} has shape {np.shape(exact)}, "
                f"not that of times, {times.shape}"
            )
        simulated: list[str] = []
        for term in terms:
            more, names = self._parts(term, metric, times)
            exact, simulated = exact + more, simulated + names
        return exact, simulated

    def _mean(self, times: Array) -> Array | None:
        """Return E(β̂ | y) for `design.y`, if the family knows it."""
        return None

    def _mean_overflows(self, times: Array) -> bool:
        return False

    def _error_of_mean(self, times: Array, which: str) -> Array | None:
        """Return the `train_error` or `test_error` of `_mean`."""
        return None

    def _streams(self, purpose: str, runs: range) -> list[np.random.Generator]:
        return [stream(purpose, self.design.seed, self.name, self.seed, run) for run in runs]

    def _fit(self, times: Array, responses: Array, rngs: Sequence[np.random.Generator]) -> Array:
        def checked(times: Array) -> Array:
            paths = np.asarray(self.trajectories(times, responses, rngs), dtype=float)
            if paths.shape != (shape := (len(rngs), len(times), self.design.p)):
                raise ValueError(
                    f"{self.name}: trajectory returned shape {paths.shape[1:]}, "
                    f"not (len(times), p) = {shape[1:]}"
                )
            return paths

        return self._without_nan(checked, times, axis=1)

    def _sample(self, times: Array, runs: int) -> Array:
        design, count = self.design, runs if self.stochastic else 1
        checks.result_size("runs × times × features", runs * len(times) * design.p)
        self.check_sampling(times, count)
        responses = np.broadcast_to(design.y, (count, design.n))
        paths = self._fit(times, responses, self._streams("path", range(count)))
        return paths if count == runs else paths.repeat(runs, axis=0)

    def _simulation(self, times: Array) -> Simulation:
        self.check_sampling(times, self.runs)
        fit = partial(self._fit, times)
        return Simulation(self.design, fit, self._streams, self.runs, len(times), self.stochastic)

    def _risks(self, times: Array) -> dict[str, Tally]:
        def simulate() -> dict[str, Tally]:
            metrics = map(self.design.metric, self.design.metrics)
            needed = {name for metric in metrics for name in self._parts("risk", metric, times)[1]}
            return self._simulation(times).risks(
                second_response=bool(needed & {"bias", "variance"})
            )

        return self._kept("risks", times, simulate)

    def _errors(self, times: Array) -> Tally:
        return self._kept(
            "errors", times, lambda: self._simulation(times).errors(self._mean(times))
        )

    @cached_property
    def _memory(self) -> dict[str, dict[bytes, Any]]:
        return {}

    def _kept(
        self, kind: str, times: Array, compute: Callable[[], _Result], most: int = 8
    ) -> _Result:
        """Compute once for these times, whichever method and metric asks. Keep the `most` last."""
        key = times.tobytes()
        with _MEMORY_LOCK:
            kept = self._memory.setdefault(kind, {})
            result: _Result | None = kept.get(key)
        if result is None:
            result = compute()  # outside the lock: two threads may both compute it, but none waits
            with _MEMORY_LOCK:
                kept[key] = result
                for old in list(kept)[:-most]:
                    del kept[old]
        return result
