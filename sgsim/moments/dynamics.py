"""A rule's stability and exact variance on one problem, by the quickest solver that applies."""

from contextlib import AbstractContextManager
from functools import cached_property

import attrs
import numpy as np

from sgsim import progress
from sgsim.checks import Array
from sgsim.moments.block import Block
from sgsim.moments.coupling import Coupling
from sgsim.moments.covariance import Covariance
from sgsim.moments.fresh import FreshNoise
from sgsim.moments.limit import find_limit, is_surely_stable
from sgsim.moments.march import march
from sgsim.moments.mean import window_sums
from sgsim.moments.noise import Noise, RowNoise
from sgsim.moments.solver import Moments
from sgsim.problem import Design, Metric, Population, Problem
from sgsim.rules import Batches, Rule
from sgsim.threads import SMALL_PRODUCT, one_blas_thread

# A window's variance is a difference of totals, which cancel as the square of its share of the run.
_THINNEST_WINDOW = 1e-4
# A rule's solve has many small products beside its large ones, so threads pay only from here on.
_THREADED_PRODUCT = 10 * SMALL_PRODUCT


@attrs.frozen(eq=False)
class Dynamics:
    """The second moments of `rule`, when its batches are independent of one another."""

    problem: Problem
    rule: Rule
    batches: Batches

    @cached_property
    def _noise(self) -> Noise:
        if isinstance(self.problem, Population):
            return FreshNoise(self.problem, self.batches.factor)
        assert isinstance(self.problem, Design)
        return RowNoise(self.problem, self.batches)

    @cached_property
    def _plain(self) -> Moments | None:
        """The solver for plain SGD on equally likely rows, if that is what the bare rule is."""
        is_plain = self.rule.bare().is_plain and self.batches.probabilities is None
        if not is_plain or not isinstance(self.problem, Design):
            return None
        return Moments(self.problem, self.rule.step, self.batches.factor, discrete=True)

    @cached_property
    def max_step_size(self) -> float:
        """The largest stable step, without the schedule and the average."""
        if self._plain:
            return self._plain.max_step_size
        guess = min(self.rule.step, self.problem.safe_step)
        with self._threads():
            return find_limit(lambda size: self.rule.bare(size).first, self._noise, guess)

    @cached_property
    def is_stable(self) -> bool:
        """Whether the step is below `max_step_size`, which small steps need not compute."""
        if self._plain:
            return self._plain.is_stable
        is_sure = is_surely_stable(self.rule.bare().first, self._noise)
        return is_sure or self.rule.step < self.max_step_size

    def is_exact(self, counts: Array) -> bool:
        """Return False if a window is too thin for `variances` to be accurate."""
        counts = counts[np.isfinite(counts)]
        starts, widths = self.rule.windows(counts)
        is_thin = (widths > 1) & (widths < _THINNEST_WINDOW * starts)
        return self.batches.factor == 0 or not is_thin.any()

    def variances(
        self, counts: Array, metrics: list[Metric], wanted: Metric, given: bool
    ) -> dict[Metric, Array]:
        """Return tr(W Cov(β̂ | y)) after ascending `counts`: averaged, or `given` the problem's y.

        The result holds `wanted`, and the other `metrics` if they cost little more.
        """
        if self.batches.factor:
            self._noise.check_size()
        if self._plain and self.rule.is_plain:
            solve = self._plain.conditional_variance if given else self._plain.algorithmic_variance
            return {wanted: solve(counts * self.rule.step, wanted)}
        if self.batches.factor == 0 or not counts.any():
            return {metric: np.zeros_like(counts) for metric in metrics}
        values, is_finite = np.zeros((len(counts), len(metrics))), np.isfinite(counts)
        with self._threads(), np.errstate(all="ignore"):
            if not is_finite.all():
                values[~is_finite] = self._limit(metrics, given)
            if runs := self.rule.runs(counts[is_finite]):
                values[is_finite] = self._solve(runs, counts[is_finite], metrics, given)
        values = np.where(np.isfinite(values), np.maximum(values, 0), np.inf)
        return dict(zip(metrics, values.T.copy(), strict=True))

    def _solve(
        self, runs: list[tuple[Rule, slice]], counts: Array, metrics: list[Metric], given: bool
    ) -> Array:
        longest = runs[-1][0]
        longest.check_reach(counts[-1])
        coupling = self._noise.coupling(longest, counts[-1], metrics, given)
        parts = [_run(run, coupling, counts[own]) for run, own in progress.track_shares(runs)]
        return np.concatenate(parts)

    def _limit(self, metrics: list[Metric], given: bool) -> Array | float:
        rule = self.rule
        if settled := rule.settled():
            return self._solve([(settled[0], slice(1))], settled[1], metrics, given)
        if not attrs.evolve(self, rule=rule.eventual()).is_stable:
            return np.inf
        if not rule.is_constant or (rule.average and not rule.average.leak):
            return 0.0  # ever smaller steps, or an ever longer window, leave no noise
        covariance = Covariance(rule, self._noise.coupling(rule, np.inf, metrics, given))
        covariance.cross(Block.steady(), rule.first)
        variances: Array = covariance.reading()[:, rule.reported, rule.reported].sum(axis=0)
        return variances

    def _threads(self) -> AbstractContextManager[None]:
        problem = self.problem
        is_large = problem.has_rows and problem.training_rows * problem.rank**2 > _THREADED_PRODUCT
        return one_blas_thread(not is_large)


def _run(rule: Rule, coupling: Coupling, counts: Array) -> Array:
    """Return the variance of what one run reports, of shape (counts, metrics)."""
    if counts[-1] > rule.longest_total:
        # By then a constant rule is steady, and a window's variance falls as one over its width.
        shorter = np.minimum(counts, rule.longest_total)
        return _run(rule, coupling, shorter) * (shorter / np.maximum(counts, 1))[:, None]
    starts, divisors = rule.windows(counts)
    stops, places = np.unique([starts, counts], return_inverse=True)
    before, after = march(Covariance(rule, coupling), rule, stops)[places.reshape(2, -1)]
    slot = rule.reported
    variance: Array = (after - before)[:, :, slot, slot].sum(axis=1)
    if starts.any():
        # The total S grows by hᵀz plus later noise, where z is the state at the window's start. So
        # Var(S_k - S_j) = Var S_k - Var S_j - 2 hᵀ Cov(z_j, S_j).
        sums = window_sums(rule, coupling.pairs.eigenvalues, starts, counts)
        variance -= 2 * np.einsum("tai,taim->tm", sums, before[:, :, :, slot])
    variance = variance / divisors[:, None] / divisors[:, None]
    is_last = rule.is_last_iterate(counts)
    variance[is_last] = after[is_last, :, 0, 0].sum(axis=1)
    return variance
