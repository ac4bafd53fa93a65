"""The exact solver, as estimators and plugins see it."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from sgsim import checks
from sgsim.checks import Array
from sgsim.moments.basis import Basis
from sgsim.moments.clock import Clock
from sgsim.moments.curve import Curve
from sgsim.moments.modes import BORDERLINE, AccuracyError, find_modes
from sgsim.moments.packing import Packing, check_rank
from sgsim.moments.source import Source
from sgsim.moments.stability import largest_stable_step
from sgsim.moments.tall import Tall
from sgsim.problem import Design, Metric
from sgsim.threads import SMALL_PRODUCT, one_blas_thread

# Closer to the limit than this, or past it, an error in one mode's share can grow until it is all
# that one sees. So two independent solves must agree.
_DELICATE = 5e-4
# At a borderline step, the rounding error of the slowest rate shows after this time, over L.
_BORDERLINE_HORIZON = 1e8


class Moments:
    """The exact covariance C(t) of SGD (`discrete=True`) or of stochastic gradient flow.

    Each metric is solved once, and then costs almost nothing at any times. Values are within 1e-6
    of their curve's running maximum; where they could not be, `AccuracyError` is raised.

    Parameters
    ----------
    design : Design
    step_size : float
        ε.
    batch_factor : float
        q, the covariance of the batch gradient over that of one row's: 1/m with replacement, and
        (n - m)/(m (n - 1)) without.
    discrete : bool
    """

    def __init__(
        self, design: Design, step_size: float, batch_factor: float, *, discrete: bool
    ) -> None:
        design.require_rows("sgsim.Moments")
        self._design = design
        self._step = checks.positive("step_size", step_size)
        self._batch_factor = checks.nonnegative("batch_factor", batch_factor)
        self._clock = Clock(self._step if discrete else 0.0)
        self._curves: dict[tuple[Metric, bool], tuple[Curve, float]] = {}

    @cached_property
    def max_step_size(self) -> float:
        """The step below which second moments stay bounded; inf if there is no limit."""
        discrete = bool(self._clock.step)
        return largest_stable_step(self._design, self._batch_factor, discrete=discrete)

    @property
    def is_stable(self) -> bool:
        """Whether the step is below `max_step_size`, which small steps need not compute."""
        return self._margin > 0

    def algorithmic_variance(self, t: ArrayLike, metric: Metric) -> Array:
        """Return tr(W C(t)), averaged over the noise and the prior."""
        return self._variance(t, metric, given=False)

    def conditional_variance(self, t: ArrayLike, metric: Metric) -> Array:
        """Return tr(W C(t)) for the design's own y."""
        return self._variance(t, metric, given=True)

    @cached_property
    def _margin(self) -> float:
        """At most 1 - ε/limit."""
        # The limit is at least 2/maxᵢ‖xᵢ‖², which is four safe steps.
        margin = 1 - max(self._batch_factor, 1) * self._step / (4 * self._design.safe_step)
        return margin if margin >= 0.25 else 1 - self._step / self.max_step_size

    def _variance(self, t: ArrayLike, metric: Metric, *, given: bool) -> Array:
        times = checks.times("t", t)
        check_rank(self._design.spectrum)
        if self._batch_factor == 0 or not times.any() or not metric.weight.any():
            return np.zeros_like(times)
        if (metric, given) not in self._curves:
            with one_blas_thread(self._design.n * self._design.rank**2 < SMALL_PRODUCT):
                self._solve(metric, given)
        curve, horizon = self._curves[metric, given]
        if (times > horizon).any():
            raise AccuracyError(
                f"At step_size={self._step:.12g}, where the limit is {self.max_step_size:.12g}, "
                f"rounding error decides the variance after t={horizon:.3g}. Change step_size, or "
                "ask for earlier times."
            )
        return curve(times.ravel()).reshape(times.shape)

    def _solve(self, metric: Metric, given: bool) -> None:
        if self._margin >= _DELICATE and (tall := Tall.of(self._design)):
            noise = self._step * self._batch_factor
            curve = tall.curve(self._design, self._clock, noise, self._margin, metric.weight, given)
            self._curves[metric, given] = curve, np.inf
            return
        # The basis is too large to keep, so the metrics of train and test error take both sources.
        sources = (False, True) if metric.name in ("in_sample", "test") else (given,)
        curves, horizons = self._find_curves(metric, sources, 0), [np.inf] * len(sources)
        if self._margin < _DELICATE:
            s = self._design.spectrum.eigenvalues
            start, stop = 0.01 / s[0], 1e3 / (max(abs(self._margin), BORDERLINE) * s[-1])
            times = np.append(np.geomspace(start, max(stop, 1e3 * self._step), 1000), np.inf)
            latest = _BORDERLINE_HORIZON / s[0] if abs(self._margin) < BORDERLINE else np.inf
            pairs = zip(curves, self._find_curves(metric, sources, 1), strict=True)
            horizons = [min(curve.agrees_until(other, times), latest) for curve, other in pairs]
        for source, curve, horizon in zip(sources, curves, horizons, strict=True):
            self._curves[metric, source] = curve, horizon

    def _find_curves(self, metric: Metric, sources: tuple[bool, ...], variant: int) -> list[Curve]:
        design, clock, noise = self._design, self._clock, self._step * self._batch_factor
        size = np.abs(metric.weight).max()
        basis = Basis(Packing(design.spectrum), clock, noise, metric.weight / size)
        modes = find_modes(basis, clock, self._margin, variant)
        shares = modes.vectors * (size * noise * (basis.target @ modes.vectors))
        curves = []
        for given in sources:
            source = Source.given(design) if given else Source.averaged(design)
            rates, amplitudes = source.project(modes, clock)
            curves.append(Curve(clock, modes.rates, rates, shares.T @ amplitudes))
        return curves
