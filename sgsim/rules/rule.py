"""A whole method: an update with its step size, schedule, weight decay and average."""

from functools import cached_property

import attrs
import numpy as np
from numpy.typing import NDArray

from sgsim.checks import Array, LimitError
from sgsim.rules.averaging import Average
from sgsim.rules.coefficients import Coefficients
from sgsim.rules.schedule import MOST_SINGLE_STEPS, Constant, Schedule
from sgsim.rules.update import Update

_SAMPLES, _STEPS_AT_ONCE = 8, 1 << 16
# No tolerance is tighter than this, since rounding error would then decide.
_TIGHTEST = 1e-11
# Steps enough for any velocity to run out.
_COASTING = 1e18
# A running total's variance may grow as the square of the count, and overflow.
_LONGEST_TOTAL = 1e100


@attrs.frozen(eq=False)
class Rule:
    """All that decides a run, but for its batches. An average is one more slot of its state."""

    update: Update
    step: float
    weight_decay: float = 0.0
    schedule: Schedule = attrs.field(factory=Constant)
    average: Average | None = None

    @property
    def name(self) -> str:
        return self.update.probe.name

    @property
    def is_constant(self) -> bool:
        """Whether every step is the same."""
        return self.schedule.is_constant and not self.update.reads_k

    @property
    def is_plain(self) -> bool:
        """Whether it is plain SGD: β ← β - step × gradient."""
        return self.is_constant and self.first.is_plain and self.first.push[0, 0] == self.step

    @property
    def has_formula(self) -> bool:
        """Whether its coefficients are known to be smooth in k between the schedule's kinks."""
        return self.schedule.has_formula and not self.update.reads_k

    @property
    def reported(self) -> int:
        """The slot that holds what is reported: the estimate, or the average's running total."""
        return 0 if self.average is None else self.first.slots - 1

    @cached_property
    def first(self) -> Coefficients:
        """The coefficients of the first step."""
        return self.at(np.zeros(1))

    def at(self, k: Array) -> Coefficients:
        """Return the coefficients of the steps that follow `k` others."""
        steps = self.update.at(self.step * self.schedule.factors(k), k).decayed(self.weight_decay)
        return steps if self.average is None else self.average.extend(steps)

    def following(self, start: float, count: int) -> Coefficients:
        """Return the coefficients of consecutive steps; of just one, if they are all the same."""
        return self.first if self.is_constant else self.at(start + np.arange(float(count)))

    def samples(self, count: float) -> Coefficients:
        """Return a few of the first `count` steps that span their range, without the average."""
        rule = attrs.evolve(self, average=None)
        if self.is_constant:
            return rule.first
        last = max(min(count, self.schedule.end) - 1, 1)
        k = [0.0, *np.geomspace(1, last, _SAMPLES), *np.linspace(0, last, _SAMPLES)]
        k.append(min(self.schedule.next_kink(0), last))  # the peak, after a warm-up
        if not self.has_formula:
            k.extend(rule._extremes(last))
        return rule.at(np.unique(np.minimum(np.floor(k), self.schedule.end - 1)))

    def _extremes(self, count: float) -> Array:
        """Return the steps at which each coefficient is least and greatest."""
        best = np.zeros(0)
        for start in np.arange(0, count, _STEPS_AT_ONCE):
            k = np.append(best, np.arange(start, min(start + _STEPS_AT_ONCE, count)))
            numbers = self.at(k).flat()
            best = k[np.append(numbers.argmin(axis=0), numbers.argmax(axis=0))]
        return best

    def bare(self, step: float | None = None) -> "Rule":
        """Return the rule without its schedule and average, perhaps at another step size."""
        return Rule(self.update, self.step if step is None else step, self.weight_decay)

    def runs(self, counts: Array) -> list[tuple["Rule", slice]]:
        """Split ascending, finite `counts` among the runs that they are read from."""
        runs = self.schedule.runs(counts) if len(counts) else []
        return [(attrs.evolve(self, schedule=run), own) for run, own in runs]

    def settled(self) -> tuple["Rule", Array] | None:
        """Return a rule and a count that stand for t = inf, if the steps have a finite sum."""
        if np.isinf(self.schedule.settled) or self.update.reads_k:
            return None
        # A velocity goes on moving the estimate after the steps have died away.
        return attrs.evolve(self, average=None), np.array([self.schedule.settled + _COASTING])

    def eventual(self) -> "Rule":
        """Return the constant rule whose mean has the same limit."""
        if self.update.reads_k:
            raise ValueError(
                f"{self.name} has an update that reads k, so its limit at t=inf is not known; "
                "ask for finite times"
            )
        return self.bare(self.step * self.schedule.eventual)

    def windows(self, counts: Array) -> tuple[Array, Array]:
        """Return the counts whose reported slot is subtracted, and the divisors of the rest."""
        if self.average is None:
            return np.zeros_like(counts), np.ones_like(counts)
        return self.average.starts(counts), self.average.divisors(counts)

    def is_last_iterate(self, counts: Array) -> NDArray[np.bool_]:
        """Return where a window holds one iterate of many, and so is better read directly."""
        starts, divisors = self.windows(counts)
        return np.asarray((starts > 0) & (divisors == 1))

    def tolerance(self, plain: float) -> float:
        """Tighten the tolerance `plain` by as much as a window's subtraction cancels."""
        return max(plain * (self.average.share if self.average else 1) ** 2, _TIGHTEST)

    @property
    def reach(self) -> float:
        """The longest run whose moments take no more than `MOST_SINGLE_STEPS` single steps."""
        return MOST_SINGLE_STEPS if self.update.reads_k else self.schedule.reach

    @property
    def longest_total(self) -> float:
        """The count up to which the variance of an average's running total is sure to be finite."""
        return _LONGEST_TOTAL if self.average and not self.average.leak else np.inf

    def check_reach(self, count: float) -> None:
        """Refuse a run that is longer than `reach`, or too long for floating point."""
        if count > self.longest_total and not self.is_constant:
            raise LimitError(
                f"A tail average under a schedule is limited to {_LONGEST_TOTAL:.0e} steps, but "
                f"{self.name} was asked for {count:.3g}; ask for fewer, or for t=inf"
            )
        if count > self.reach:
            cause = "an update that reads k" if self.update.reads_k else "a schedule that jumps"
            raise LimitError(
                f"{self.name} has {cause}, so its steps must be looked at one by one, and "
                f"{count:.3g} are past the limit of {self.reach:.3g}; ask for fewer"
            )
