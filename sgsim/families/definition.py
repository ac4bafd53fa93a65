"""What an estimator's author writes."""

import abc
import inspect
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Self, cast

import attrs
import numpy as np

from sgsim import checks, progress
from sgsim.checks import Array
from sgsim.families.memory import Memory
from sgsim.families.reach import time_of
from sgsim.problem import Design, Metric, Problem
from sgsim.rules import DEFAULT_BATCH_SIZE

CLOSED_FORMS = (
    "exact_bias",
    "exact_noise_variance",
    "exact_algorithmic_variance",
    "exact_conditional_variance",
)
MOST_STEPS_A_RUN, MOST_STEPS_IN_ALL = 1e9, 2e10
# On a population, the random numbers that all runs may draw, and that one step may.
MOST_DRAWS, MOST_DRAWS_A_STEP = 1e12, 2e8


@attrs.frozen(kw_only=True)
class Definition(abc.ABC):
    """The methods that define an estimator. Only `trajectory` is required.

    `times` arrives checked, ascending and one-dimensional.
    """

    name: ClassVar[str]
    #: False promises that `trajectory` ignores `rng`, which saves runs.
    stochastic: ClassVar[bool] = True

    seed: int = checks.field(0, checks.integer, least=0)
    runs: int = checks.field(200, checks.integer, least=2)
    _design: Problem | None = attrs.field(init=False, default=None, repr=False)

    def on(self, design: Problem) -> Self:
        """Return a copy that is bound to a design or a population."""
        if not isinstance(design, Problem):
            raise TypeError(
                f"design must be a sgsim.Design or Population, not {type(design).__name__}; "
                "try sgsim.Design(X)"
            )
        check_named(self)
        bound = attrs.evolve(self)
        object.__setattr__(bound, "_design", design)
        if not bound.has_filter:
            bound.check_rows()
        bound.check_design()
        return bound

    @property
    def design(self) -> Design:
        """What `on` bound. If that is a population, whatever needs rows raises ValueError."""
        if self._design is None:
            raise ValueError(
                f"{type(self).__name__} is not bound to a design; call .on(design) first"
            )
        return cast(Design, self._design)

    @property
    def parameters(self) -> dict[str, Any]:
        """The constructor's arguments."""
        return {f.alias: getattr(self, f.name) for f in attrs.fields(type(self)) if f.init}

    @abc.abstractmethod
    def trajectory(self, times: Array, y: Array, rng: np.random.Generator) -> Array:
        """Fit `self.design.X` to `y`, and return coefficients of shape (len(times), p)."""

    def trajectories(
        self, times: Array, responses: Array, rngs: Sequence[np.random.Generator]
    ) -> Array:
        """Return a `trajectory` for each row of `responses`. Override it to run them as a batch."""
        pairs = zip(responses, progress.track(rngs), strict=True)
        return np.array([self.trajectory(times, y.copy(), rng) for y, rng in pairs], dtype=float)

    @property
    def has_filter(self) -> bool:
        """Whether its mean is least squares shrunk by `filter`, as in the three families."""
        return False

    def filter_table(self, s: Array, times: Array) -> Array:
        """Return the filter of an estimator that has one, with shape (times, len(s))."""

        def evaluate() -> Array:
            with np.errstate(all="ignore"):  # t may be 0 or inf; a NaN is reported to the caller
                values = self.filter(s[None, :], times[:, None])  # type: ignore[attr-defined]
            return np.broadcast_to(np.asarray(values, dtype=float), (len(times), len(s)))

        return self._memory.keep("filter", (s.tobytes(), times.tobytes()), evaluate, most=4)

    @property
    def needs_rows(self) -> bool:
        """False promises that `trajectories` also works on a population."""
        return True

    def check_rows(self) -> None:
        """Refuse runs on a population, if they need rows."""
        if self.needs_rows:
            self.design.require_rows(f"The `trajectory` of {self.name}")

    def _overrides(self, family: type, *names: str) -> bool:
        """Return whether the author replaced any of these members of `family`."""
        return any(getattr(type(self), name) is not getattr(family, name) for name in names)

    def _filtered(self, times: Array, y: Array) -> Array:
        """Return the best fit to `y`, shrunk by the filter."""
        design = self.design
        return design.from_basis(self.filter_table(design.eigenvalues, times) * design.best_fit(y))

    def exact_bias(self, times: Array, metric: Metric) -> Array | None:
        """Return the squared bias, or None to simulate it."""
        if not self.has_filter:
            return None
        return self.design.filter_bias(lambda s: self.filter_table(s, times), metric)

    def exact_noise_variance(self, times: Array, metric: Metric) -> Array | None:
        """Return the variance of E(β̂ | y), or None to simulate it."""
        if not self.has_filter:
            return None
        return self.design.filter_variance(lambda s: self.filter_table(s, times), metric)

    def exact_algorithmic_variance(self, times: Array, metric: Metric) -> Array | None:
        """Return E tr(W Cov(β̂ | y)), or None to simulate it."""
        return None if self.stochastic else np.zeros_like(times)

    def exact_conditional_variance(self, times: Array, metric: Metric) -> Array | None:
        """Return tr(W Cov(β̂ | y)) for `design.y`, or None to simulate train and test error."""
        return None if self.stochastic else np.zeros_like(times)

    def steps(self, times: Array) -> Array:
        """Return the number of iterations that reach each time; NaN if it does not iterate."""
        return np.full(np.shape(times), np.nan)

    def epochs(self, times: Array) -> Array:
        """Return the number of passes over the rows; NaN if it does not iterate."""
        return np.full(np.shape(times), np.nan)

    def time_after(self, steps: Array) -> Array:
        """Return the time at which `steps` have been taken: by default the inverse of `steps`.

        A flow is at t = kε, and an estimator with no step takes those of default SGD.
        """
        counts = np.asarray(steps, dtype=float)
        return time_of(self.steps, counts, self.step or self.design.safe_step)

    def steps_in(self, epochs: Array) -> Array:
        """Return the whole number of steps that is nearest to `epochs`."""
        self.design.require_rows("epochs")
        n, some_time = self.design.n, self.time_after(np.ones(1))
        steps, passes = self.steps(some_time)[0], self.epochs(some_time)[0]
        if passes > 0 and steps > 0:
            per_epoch = steps / passes
        elif self.step is not None and not self.stochastic:
            per_epoch = 1  # it has no batches
        else:
            per_epoch = n / self.parameters.get("batch_size", DEFAULT_BATCH_SIZE)
        counts: Array = np.rint(np.asarray(epochs, dtype=float) * per_epoch)
        return counts

    def sampling_steps(self, times: Array) -> Array:
        """Return about how many steps `trajectory` takes to each time; NaN if that is unknown."""
        steps = np.asarray(self.steps(times), dtype=float)
        return np.where(np.isnan(steps), times / (self.step or np.nan), steps)

    def check_design(self) -> None:  # noqa: B027
        """Raise ValueError if the parameters do not suit `self.design`. `on` calls it."""

    def check_sampling(self, times: Array, runs: int) -> None:
        """Raise ValueError if `runs` runs to the last of `times` would not end in good time."""
        self.check_rows()
        steps = self.sampling_steps(times[-1:])[0]
        if np.isinf(times[-1]) and not np.isfinite(steps):
            raise ValueError(f"{self.name} cannot be simulated to t=inf; ask for finite times")
        if steps > MOST_STEPS_A_RUN or runs * steps > MOST_STEPS_IN_ALL:
            raise checks.LimitError(
                f"Simulating {self.name} to {self._describe_point(times[-1])} would take {runs} × "
                f"{steps:.3g} steps, past the limit of {MOST_STEPS_A_RUN:.0e} a run or "
                f"{MOST_STEPS_IN_ALL:.0e} in all; ask for earlier times or fewer runs"
            )
        each = self._draws_a_step
        if runs * steps * each > MOST_DRAWS or (steps > 0 and each > MOST_DRAWS_A_STEP):
            raise checks.LimitError(
                f"Simulating {self.name} on this population would draw {each:.3g} numbers in each "
                f"of {runs} × {steps:.3g} steps, past the limit of {MOST_DRAWS_A_STEP:.0e} a step "
                f"or {MOST_DRAWS:.0e} in all; take fewer steps, runs, features or rows in a batch"
            )

    def _describe_point(self, point: float) -> str:
        """Name one of `times` in a message."""
        return f"t={point:.3g}"

    @property
    def _draws_a_step(self) -> int:
        """The size of the fresh rows that one step of a run takes."""
        return 0 if self.design.has_rows else self.design.rank

    @property
    def step(self) -> float | None:
        """The step size in use on this design: by default the parameter `step_size`, if any."""
        parameters = self.parameters
        if "step_size" not in parameters:
            return None
        step: float = parameters["step_size"] or self.design.safe_step
        return step

    @property
    def max_step_size(self) -> float:
        """The largest stable step; inf if there is no limit, and NaN if none is known."""
        return np.inf

    @property
    def is_stable(self) -> bool:
        """False if `step` is known to be too large: at or past `max_step_size`."""
        return self.step is None or not self.step >= self.max_step_size

    @cached_property
    def _memory(self) -> Memory:
        return Memory()


def check_named(estimator: Definition) -> None:
    """Refuse an estimator whose class has no `name`."""
    if not hasattr(estimator, "name"):
        raise TypeError(f'{type(estimator).__name__} needs a class attribute such as name = "mine"')


def drop_parameters(cls: type[Definition], family: type, names: Sequence[str]) -> None:
    """Declare a family's fields anew in `cls`, as constants that the constructor does not take."""
    fields = attrs.fields_dict(family)
    cls.__annotations__ = inspect.get_annotations(cls) | {name: fields[name].type for name in names}
    for name in names:
        setattr(cls, name, attrs.field(default=fields[name].default, init=False, repr=False))
