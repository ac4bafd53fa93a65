"""Linear methods that take steps. All that sgsim knows of one comes from its `update`."""

import abc
import copy
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import ClassVar, Self, TypeAlias

import attrs
import numpy as np

from sgsim import checks, progress
from sgsim.checks import Array
from sgsim.families.base import Estimator
from sgsim.families.default_step import default_step
from sgsim.families.definition import drop_parameters
from sgsim.families.reach import CHEAP_STEPS
from sgsim.moments import Dynamics, gains
from sgsim.problem import Metric
from sgsim.rules import DEFAULT_BATCH_SIZE, Batches, Rule, Update
from sgsim.rules.averaging import Average, check_average
from sgsim.rules.batches import check_probabilities
from sgsim.rules.probing import Probe
from sgsim.rules.schedule import MOST_COUNTED, Constant, Schedule
from sgsim.rules.schedules import check_schedule
from sgsim.sampling import descend

#: The types of `update`'s first two arguments.
State: TypeAlias = tuple[Array, ...]
Gradient: TypeAlias = Callable[[Array], Array]

_MOST_SAFE_STEPS = 1e60
_ABOUT_BATCHES = ("batch_size", "replace", "probabilities", "shuffle")
# An update is tried on at most this many coordinates. While there is no design, these stand in.
_MOST_COORDINATES, _NOMINAL_WIDTH, _NOMINAL_STEP = 4096, 3, 2.0**-10
# Under a decay such as 1/k, a modest time may mean more steps than could ever be taken.
_MOST_ON_A_DEFAULT_GRID = 1e15
# For the progress bar: the mean is a small part of the work if a variance is to follow.
_SHARE_OF_THE_MEAN = 0.1


@attrs.frozen(kw_only=True)
class IterativeEstimator(Estimator):
    """A linear method. Subclasses write `update`, and get exact risk at any number of steps.

    Time is `gain` times the sum of the steps, and t means the count whose time is nearest.

    Parameters
    ----------
    step_size : float, optional
        ε. By default `design.safe_step` over `gain`, or less if that is not stable.
    batch_size : int
        m.
    replace : bool
        Whether one batch may hold a row twice.
    weight_decay : float
        λ: the gradient at a point gains λ times that point, as in `torch.optim.SGD`.
    schedule : one of `sgsim.schedules`, or a sequence of factors, optional
        It multiplies the step. After its last step the run is frozen.
    average : one of `sgsim.averaging`, optional
        What to report in place of the last iterate.
    probabilities : (n,) array or "row_norms", optional
        Rows are drawn in this proportion, and reweighted so that the gradient stays unbiased.
    shuffle : bool
        Take the rows in a fresh permutation in each epoch. Risk is then simulated.

    Examples
    --------
    >>> import attrs
    >>> import sgsim
    >>> @attrs.frozen(kw_only=True)
    ... class HeavyBall(sgsim.IterativeEstimator):
    ...     name = "heavy_ball"
    ...     slots = 2
    ...     momentum: float = 0.9
    ...
    ...     def update(self, state, gradient, step, k):
    ...         beta, velocity = state
    ...         velocity = self.momentum * velocity + gradient(beta)
    ...         return beta - step * velocity, velocity
    >>> HeavyBall().on(sgsim.Design.synthetic(50, 5)).risk(steps=[0, 1e9]).shape
    (2,)
    """

    #: The length of the state. All slots start at 0, and the first is the estimate.
    slots: ClassVar[int] = 1
    #: False for a method on the full gradient, which then has no parameters about batches.
    batched: ClassVar[bool] = True

    step_size: float | None = checks.field(None, checks.positive)
    batch_size: int = checks.field(DEFAULT_BATCH_SIZE, checks.integer)
    replace: bool = checks.field(True, checks.flag)
    weight_decay: float = checks.field(0.0, checks.nonnegative)
    schedule: Schedule | None = checks.field(None, check_schedule)
    average: Average | None = checks.field(None, check_average)
    probabilities: str | tuple[float, ...] | None = checks.field(None, check_probabilities)
    shuffle: bool = checks.field(False, checks.flag)
    # If True, this copy's times are counts of steps, which time cannot tell apart late in a decay.
    _by_steps: bool = attrs.field(init=False, default=False, repr=False)

    @abc.abstractmethod
    def update(self, state: State, gradient: Gradient, step: Array, k: Array) -> State:
        """Return the state after one more step, of size `step`, when `k` have been taken.

        Call `gradient(point)` once, for the batch's gradient of the loss plus weight decay. The
        update must be linear, and treat all coordinates alike. `step` and `k` may be arrays.
        """

    def __init_subclass__(cls) -> None:
        # attrs makes each class twice, and reads its fields from the first.
        if "batched" in vars(cls) and "__attrs_attrs__" not in vars(cls):
            cls.stochastic = cls.batched
            if not cls.batched:
                drop_parameters(cls, IterativeEstimator, _ABOUT_BATCHES)

    def __attrs_post_init__(self) -> None:
        if self.probabilities is not None and self.shuffle:
            raise ValueError(
                "shuffle takes every row once an epoch, so it cannot have probabilities"
            )
        if self.probabilities is not None and not self.replace:
            raise ValueError("probabilities needs replace=True")

    @property
    def averaging(self) -> Average | None:
        """The average in use: by default the parameter `average`."""
        return self.average

    @property
    def gain(self) -> float:
        """The steady movement for a unit gradient, over the step; 1 for an update that reads k."""
        return self._derived_gain

    @property
    def step(self) -> float:
        return self.step_size or self._default_step

    @property
    def batch_factor(self) -> float:
        """q, the covariance of the batch gradient over that of one row's."""
        return self._batches.factor

    @property
    def max_step_size(self) -> float:
        """The limit without schedule and average; NaN with `shuffle`, or if the update reads k."""
        return np.nan if self._update.reads_k or self.shuffle else self._dynamics.max_step_size

    @property
    def is_stable(self) -> bool:
        return not self._knows_limit or self._dynamics.is_stable

    @property
    def _knows_limit(self) -> bool:
        return self._rule.is_constant and not self.shuffle

    def check_design(self) -> None:
        if (self.step_size or 0) > _MOST_SAFE_STEPS * self.design.safe_step:
            raise checks.LimitError(
                f"step_size={self.step_size:g} is over {_MOST_SAFE_STEPS:g} times the safe step, "
                f"{self.design.safe_step:.3g}, so that even one step overflows; take a smaller one"
            )
        if not 0 < self.gain < np.inf:
            raise ValueError(
                f"{self.name} has a gain of {self.gain:g}, but a steady gradient must move it "
                "downhill at a steady pace. Check the signs in `update`: `gradient` points uphill"
            )
        _ = self._rule.first, self._batches

    def steps(self, times: Array) -> Array:
        times, schedule = np.asarray(times, dtype=float), self._rule.schedule
        if self._by_steps:
            return np.minimum(times, schedule.end)
        with np.errstate(over="ignore"):
            totals = times.ravel() / (self.gain * self.step)
            counts = self._memory.keep("steps", totals.tobytes(), lambda: schedule.nearest(totals))
        return counts.reshape(times.shape).copy()

    def epochs(self, times: Array) -> Array:
        return self.steps(times) / self._batches.steps_per_epoch

    def time_after(self, steps: Array) -> Array:
        return self.gain * self.step * self._rule.schedule.total(np.asarray(steps, dtype=float))

    def counted(self, steps: Array) -> tuple[Self, Array]:
        return self._twin, np.asarray(steps, dtype=float)

    def _describe_point(self, point: float) -> str:
        return f"steps={point:g}" if self._by_steps else super()._describe_point(point)

    @property
    def has_filter(self) -> bool:
        return not self.shuffle

    def filter(self, s: Array, t: Array) -> Array:
        """Return g(s, t), with E(β̂(t) | y) = V (g(s, t) ∘ b) if batches are independent."""
        eigenvalues, columns = np.unique(np.asarray(s, dtype=float), return_inverse=True)
        counts, rows = np.unique(self._counts(t), return_inverse=True)
        with progress.share(0, _SHARE_OF_THE_MEAN if self.batched else 1):
            table = gains(self._rule, eigenvalues, counts)
        return table[rows.reshape(np.shape(t)), columns.reshape(np.shape(s))]

    def exact_algorithmic_variance(self, times: Array, metric: Metric) -> Array | None:
        return self._variance(times, metric, given=False)

    def exact_conditional_variance(self, times: Array, metric: Metric) -> Array | None:
        return self._variance(times, metric, given=True)

    def simulates(self, quantity: str, times: Array, metric: str = "estimation") -> bool:
        # But for a thin window, the answer is the same at t = 0, where nothing need be solved.
        is_thin = quantity != "bias" and not self._dynamics.is_exact(self.steps(times))
        return is_thin or super().simulates(quantity, np.zeros(1), metric)

    def reach(self, quantity: str, until: float, metric: str = "estimation") -> float:
        most = CHEAP_STEPS if self._update.reads_k else self._rule.reach
        if self._rule.schedule.varies_forever:
            most = min(most, _MOST_ON_A_DEFAULT_GRID)
        if self.steps(np.array(until)) > most:
            until = float(most if self._by_steps else self.time_after(np.array(most)))
        return super().reach(quantity, until, metric)

    @property
    def needs_rows(self) -> bool:
        return self._overrides(IterativeEstimator, "trajectory", "trajectories")

    def trajectory(self, times: Array, y: Array, rng: np.random.Generator) -> Array:
        if not self.batched:
            return self._filtered(times, y)
        path: Array = self.trajectories(times, y[None], [rng])[0]
        return path

    def trajectories(
        self, times: Array, responses: Array, rngs: Sequence[np.random.Generator]
    ) -> Array:
        if not self.batched:
            return super().trajectories(times, responses, rngs)
        return descend(self.design, self._rule, self._batches, self.steps(times), responses, rngs)

    def sampling_steps(self, times: Array) -> Array:
        return self.steps(times) if self.batched else np.zeros_like(times)

    def _counts(self, times: Array) -> Array:
        """Return `steps`, but refuse a finite time whose count would be mistaken for the limit."""
        counts = self.steps(times)
        if self._rule.schedule.varies_forever and (np.isinf(counts) & np.isfinite(times)).any():
            last = self.time_after(np.array(MOST_COUNTED))
            raise checks.LimitError(
                f"With schedule={self.schedule}, {self.name} takes more than {MOST_COUNTED:.0e} "
                f"steps to pass t={last:.3g}; ask for earlier times, or for steps"
            )
        return counts

    @property
    def _draws_a_step(self) -> int:
        return super()._draws_a_step * self._batches.size

    def _variance(self, times: Array, metric: Metric, *, given: bool) -> Array | None:
        design, counts = self.design, self._counts(times)
        if self.shuffle or not self._dynamics.is_exact(counts):
            return None
        solved = self._memory.keep("variances", (given, counts.tobytes()), dict[Metric, Array])
        if metric not in solved:
            # One solve serves every metric, so find the others that may be asked for.
            names = ["in_sample"] if given else design.metrics
            others = [*map(design.metric, names)]
            if given and design.y_test is not None:
                others.append(design.test_metric())
            metrics = others if metric in others else [metric]
            solved.update(self._dynamics.variances(counts, metrics, metric, given))
        return solved[metric].copy()

    @cached_property
    def _update(self) -> Update:
        slots = checks.integer(f"{self.name}'s slots", self.slots)
        width = _NOMINAL_WIDTH if self._design is None else min(self.design.p, _MOST_COORDINATES)
        return Update.read(Probe(self.update, slots, self.name), self._trial_step, width)

    @property
    def _trial_step(self) -> float:
        return self.step_size or (_NOMINAL_STEP if self._design is None else self.design.safe_step)

    @cached_property
    def _derived_gain(self) -> float:
        return 1.0 if self._update.reads_k else self._update.gain(self._trial_step)

    @cached_property
    def _default_step(self) -> float:
        return default_step(
            self.design, self._update, self._batches, gain=self.gain, weight_decay=self.weight_decay
        )

    @cached_property
    def _rule(self) -> Rule:
        schedule = self.schedule or Constant()
        return Rule(self._update, self.step, self.weight_decay, schedule, self.averaging)

    @cached_property
    def _batches(self) -> Batches:
        design = self.design
        if not self.batched:
            return Batches.full(design)
        if self.shuffle:
            return Batches.shuffled(design, self.batch_size)
        if self.probabilities is not None:
            return Batches.weighted(design, self.batch_size, self.probabilities)
        return Batches.independent(design, self.batch_size, replace=self.replace)

    @cached_property
    def _dynamics(self) -> Dynamics:
        return Dynamics(self.design, self._rule, self._batches)

    @cached_property
    def _twin(self) -> Self:
        twin = copy.copy(self)
        object.__setattr__(twin, "_by_steps", True)
        return twin
