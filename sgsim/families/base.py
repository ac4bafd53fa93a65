"""What every estimator offers its callers, and what it asks of its author."""

import abc
import warnings
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any, ClassVar, Self

import attrs
import numpy as np
from numpy.typing import ArrayLike

from sgsim import checks
from sgsim.checks import Array
from sgsim.problem import Design, Metric
from sgsim.streams import stream

MOST_SAMPLED_STEPS = 1e9
# A study gives one warning for all its cells. Unlike a warnings filter, this is safe in threads.
WARN_IF_UNSTABLE = ContextVar("WARN_IF_UNSTABLE", default=True)


class UnstableStepWarning(UserWarning):
    """The step size is past the largest stable one, so the risk grows without bound."""


@attrs.frozen(kw_only=True)
class Estimator(abc.ABC):
    """A path of coefficients β̂(t) that starts at 0. Subclasses write `trajectory`.

    Callers' methods take `t`, a number or a sequence in any order, and return arrays whose leading
    shape is that of `t`. Authors' methods get `times`: checked, ascending and one-dimensional.

    Parameters
    ----------
    seed : int
        With the design's seed, the estimator's name and the run's number, it fixes each run.
    runs : int
        The number of Monte Carlo runs, for what has no closed form.
    """

    name: ClassVar[str]
    #: False promises that `trajectory` ignores `rng`.
    stochastic: ClassVar[bool] = True

    seed: int = checks.field(0, checks.integer, least=0)
    runs: int = checks.field(200, checks.integer, least=2)
    _design: Design | None = attrs.field(init=False, default=None, repr=False)

    def on(self, design: Design) -> Self:
        """Return a copy that is bound to `design`."""
        if not isinstance(design, Design):
            kind = type(design).__name__
            raise TypeError(f"design must be a sgsim.Design, not {kind}; try sgsim.Design(X)")
        if not hasattr(self, "name"):
            raise TypeError(f'{type(self).__name__} needs a class attribute such as name = "mine"')
        bound = attrs.evolve(self)
        object.__setattr__(bound, "_design", design)
        bound.check_design()
        return bound

    @property
    def design(self) -> Design:
        """The design that `on` bound."""
        if self._design is None:
            raise ValueError(
                f"{type(self).__name__} is not bound to a design; call .on(design) first"
            )
        return self._design

    @property
    def parameters(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {f.alias: getattr(self, f.name) for f in attrs.fields(type(self)) if f.init}

    # What callers call.

    def path(self, t: ArrayLike) -> Array:
        """Return coefficients fitted to `design.y`, of shape t.shape + (p,); one run if random."""
        return self._at(t, lambda times: self._sample(times, 1)[0])

    def sample(self, t: ArrayLike, runs: int) -> Array:
        """Return independent runs on `design.y`, of shape (runs,) + t.shape + (p,)."""
        count = checks.integer("runs", runs)
        return self._at(t, lambda times: self._sample(times, count), axis=1)

    def bias(self, t: ArrayLike, metric: str = "estimation") -> Array:
        """Return the squared bias, (Eβ̂ - β₀)ᵀ W (Eβ̂ - β₀), averaged over any prior."""
        return self._at(t, partial(self._bias, self.design.metric(metric)))

    def variance(self, t: ArrayLike, metric: str = "estimation") -> Array:
        """Return tr(W Cov β̂), over both the noise and the algorithm's randomness."""
        return self._at(t, partial(self._variance, self.design.metric(metric)))

    def algorithmic_variance(self, t: ArrayLike, metric: str = "estimation") -> Array:
        """Return E tr(W Cov(β̂ | y)), the part of the variance due to the algorithm alone."""
        return self._at(t, partial(self._algorithmic_variance, self.design.metric(metric)))

    def risk(self, t: ArrayLike, metric: str = "estimation") -> Array:
        """Return E (β̂ - β₀)ᵀ W (β̂ - β₀), which is bias + variance."""
        weight = self.design.metric(metric)
        return self._at(t, lambda times: self._bias(weight, times) + self._variance(weight, times))

    def risk_stderr(self, t: ArrayLike, metric: str = "estimation") -> Array:
        """Return the standard error of `risk`, which is 0 where that is exact."""
        self.design.metric(metric)
        return self._at(t, np.zeros_like)

    def train_error(self, t: ArrayLike) -> Array:
        """Return ‖y - Xβ̂‖²/n for `design.y`, in expectation over the algorithm's randomness."""
        return self._at(t, partial(self._error, self.design.metric("in_sample")))

    def test_error(self, t: ArrayLike) -> Array:
        """Return the same as `train_error`, on the held-out rows."""
        return self._at(t, partial(self._error, self.design.test_metric()))

    # What authors write. Only `trajectory` is required.

    @abc.abstractmethod
    def trajectory(self, times: Array, y: Array, rng: np.random.Generator) -> Array:
        """Fit `self.design.X` to `y`, and return coefficients of shape (len(times), p)."""

    def trajectories(self, times: Array, y: Array, rngs: Sequence[np.random.Generator]) -> Array:
        """Return one `trajectory` for each generator. Override it to run them as a batch."""
        return np.array([self.trajectory(times, y, rng) for rng in rngs], dtype=float)

    def exact_bias(self, times: Array, metric: Metric) -> Array | None:
        """Return the squared bias, or None if there is no closed form."""
        return None

    def exact_noise_variance(self, times: Array, metric: Metric) -> Array | None:
        """Return the variance of E(β̂ | y), or None if there is no closed form."""
        return None

    def exact_algorithmic_variance(self, times: Array, metric: Metric) -> Array | None:
        """Return E tr(W Cov(β̂ | y)), or None if there is no closed form."""
        return None if self.stochastic else np.zeros_like(times)

    def exact_conditional_variance(self, times: Array, metric: Metric) -> Array | None:
        """Return tr(W Cov(β̂ | y)) for `design.y`, or None if there is no closed form."""
        return None if self.stochastic else np.zeros_like(times)

    def steps(self, times: Array) -> Array:
        """Return the number of iterations that reach each time; NaN if it does not iterate."""
        return np.full(np.shape(times), np.nan)

    def epochs(self, times: Array) -> Array:
        """Return the number of passes over the rows; NaN if it does not iterate."""
        return np.full(np.shape(times), np.nan)

    def sampling_steps(self, times: Array) -> Array:
        """Return about how many steps `trajectory` takes to reach each time."""
        return self.steps(times)

    def check_design(self) -> None:  # noqa: B027
        """Raise ValueError if the parameters do not suit `self.design`. `on` calls it."""

    @property
    def step(self) -> float | None:
        """The step size in use on this design, or None if there is none."""
        return None

    @property
    def max_step_size(self) -> float:
        """The largest stable step; inf if there is no limit."""
        return np.inf

    @property
    def is_stable(self) -> bool:
        """Whether `step` is below `max_step_size`."""
        return self.step is None or self.step < self.max_step_size

    @property
    def is_exact(self) -> bool:
        """Whether every risk and error has a closed form, so that nothing is simulated."""
        start, metric = np.zeros(1), self.design.metric("in_sample")
        forms = (
            self.exact_bias,
            self.exact_noise_variance,
            self.exact_algorithmic_variance,
            self.exact_conditional_variance,
            self._error_of_mean,
        )
        return all(form(start, metric) is not None for form in forms)

    # The engine.

    def _at(self, t: ArrayLike, compute: Callable[[Array], Array], axis: int = 0) -> Array:
        """Compute once at each distinct time, in ascending order, and arrange as `t` is."""
        given = checks.times("t", t)
        times, order = np.unique(given, return_inverse=True)
        if self.is_stable:
            values = compute(checks.frozen(times))
            if np.isnan(values).any():
                first = times[np.nonzero(np.isnan(values))[axis].min()]
                raise ValueError(f"{self.name} has no value at t={first:g}: its formula gives NaN")
        else:
            if WARN_IF_UNSTABLE.get():
                warnings.warn(self.instability, UnstableStepWarning, stacklevel=3)
            with np.errstate(over="ignore", invalid="ignore"):
                values = compute(checks.frozen(times))
            values = np.where(np.isnan(values), np.inf, values)  # overflow, in inf - inf
        if given.ndim == 1 and np.array_equal(times, given):
            return values
        return values.take(order.reshape(given.shape), axis=axis)

    @property
    def instability(self) -> str:
        """What to tell the user if the step is not stable."""
        return (
            f"step_size={self.step:.6g} makes {self.name} diverge on this design; "
            f"the limit with these parameters is {self.max_step_size:.6g}"
        )

    def _sample(self, times: Array, runs: int) -> Array:
        design = self.design
        shape = (runs, len(times), design.p)
        if not len(times):
            return np.empty(shape)
        self.check_sampling(times)
        count = runs if self.stochastic else 1
        rngs = [stream("path", design.seed, self.name, self.seed, run) for run in range(count)]
        paths = self.trajectories(times, design.y, rngs)
        if paths.shape != (count, *shape[1:]):
            raise ValueError(
                f"{self.name}: trajectory returned shape {paths.shape[1:]}, "
                f"not (len(times), p) = {shape[1:]}"
            )
        return paths if count == runs else paths.repeat(runs, axis=0)

    def check_sampling(self, times: Array) -> None:
        """Raise ValueError if a run to the last of `times` would not end in reasonable time."""
        if np.isinf(times[-1]):
            raise ValueError(f"{self.name} cannot be simulated to t=inf; ask for finite times")
        if (steps := self.sampling_steps(times)[-1]) > MOST_SAMPLED_STEPS:
            raise ValueError(
                f"Simulating {self.name} to t={times[-1]:g} would take {steps:.3g} steps, past the "
                f"limit of {MOST_SAMPLED_STEPS:.0e}; ask for earlier times, or use a larger step"
            )

    def _bias(self, metric: Metric, times: Array) -> Array:
        return self._closed_form("bias", self.exact_bias(times, metric))

    def _variance(self, metric: Metric, times: Array) -> Array:
        noise = self._closed_form("noise_variance", self.exact_noise_variance(times, metric))
        return noise + self._algorithmic_variance(metric, times)

    def _algorithmic_variance(self, metric: Metric, times: Array) -> Array:
        values = self.exact_algorithmic_variance(times, metric)
        return self._closed_form("algorithmic_variance", values)

    def _error(self, metric: Metric, times: Array) -> Array:
        spread = self.exact_conditional_variance(times, metric)
        mean = self._closed_form("error", self._error_of_mean(times, metric))
        return mean + self._closed_form("conditional_variance", spread)

    def _error_of_mean(self, times: Array, metric: Metric) -> Array | None:
        """Return the mean squared error of E(β̂ | y), on the rows that `metric` belongs to."""
        return None

    def _closed_form(self, quantity: str, values: Array | None) -> Array:
        if values is None:
            raise NotImplementedError(f"{self.name} has no closed form for its {quantity}")
        return values
