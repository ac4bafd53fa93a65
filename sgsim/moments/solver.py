"""The exact solver, as estimators and plugins see it."""

import math
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from sgsim import checks, progress
from sgsim.checks import Array
from sgsim.moments.basis import Basis
from sgsim.moments.curve import Curve
from sgsim.moments.floats import SUM_ROUNDING, TINY
from sgsim.moments.modes import BORDERLINE, AccuracyError, find_modes
from sgsim.moments.packing import Packing, check_rank
from sgsim.moments.projection import Projection, Setting
from sgsim.moments.sharing import LEAST_MARGIN, Growing, far_apart, note, shared_with
from sgsim.moments.source import Source
from sgsim.moments.stability import largest_stable_step, margin
from sgsim.moments.tall import Tall
from sgsim.problem import Design, Metric
from sgsim.threads import SMALL_PRODUCT, one_blas_thread

# Closer to the limit than this, or past it, an error in one mode's share can grow until it is all
# that one sees. So two independent solves must agree.
_DELICATE = 5e-4
# At a borderline step, the rounding error of the slowest rate shows after this time, over L.
_BORDERLINE_HORIZON = 1e8
# A shared basis is complete when this many settings in a row, each unlike all before, add nothing.
_IDLE_SETTINGS = 3
# Test rows that span this many directions, and see their share of the noise, need no finer basis.
_MANY_DIRECTIONS = 20
# For the progress bar, each setting takes about this share of the work of the one before.
_EASING = 0.7
# The two solves are compared at so many times, from well before the fastest mode has moved until
# well after the slowest has, in units of those modes' own times.
_COMPARED, _BEFORE, _AFTER = 1000, 0.01, 1e3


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

    Examples
    --------
    >>> import sgsim
    >>> design = sgsim.Design.synthetic(n=50, p=5)
    >>> moments = sgsim.Moments(design, step_size=0.05, batch_factor=1 / 4, discrete=True)
    >>> moments.algorithmic_variance([0, 5], design.metric("estimation")).round(4).tolist()
    [0.0, 0.0286]
    """

    def __init__(
        self, design: Design, step_size: float, batch_factor: float, *, discrete: bool
    ) -> None:
        design.require_rows("sgsim.Moments")
        self._design = design
        self._step = checks.positive("step_size", step_size)
        factor = checks.nonnegative("batch_factor", batch_factor)
        self._setting = Setting(self._step, factor, bool(discrete))
        self._curves: dict[tuple[Metric, bool], tuple[Curve, float]] = {}

    @cached_property
    def max_step_size(self) -> float:
        """The step below which second moments stay bounded; inf if there is no limit."""
        _, factor, discrete = self._setting
        return largest_stable_step(self._design, factor, discrete=discrete)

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
        return margin(self._design, self._setting)

    def _variance(self, t: ArrayLike, metric: Metric, *, given: bool) -> Array:
        times = checks.times("t", t)
        check_rank(self._design.spectrum)
        if self._setting.noise:
            note(self._setting)
        if not (self._setting.noise and times.any() and metric.diagonal.any()):
            return np.zeros_like(times)
        metric = self._first_equal(metric)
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

    def _first_equal(self, metric: Metric) -> Metric:
        """With isotropic features prediction is estimation, and need not be solved again."""
        estimation = self._design.metric("estimation")
        if metric.name != "prediction":
            return metric
        is_isotropic = np.abs(metric.weight - estimation.weight).max() < SUM_ROUNDING
        return estimation if is_isotropic else metric

    def _solve(self, metric: Metric, given: bool) -> None:
        design, setting, room = self._design, self._setting, self._margin
        # The basis is too large to keep, so the metrics of train and test error take both sources.
        sources = (False, True) if metric.name in ("in_sample", "test") else (given,)
        horizons = dict.fromkeys(sources, np.inf)
        shared = shared_with(design, setting) if room >= LEAST_MARGIN else None
        if room >= _DELICATE and (tall := Tall.of(design)):
            curves = tall.projection(design, metric.weight, given).curves(setting, room)
        elif isinstance(shared, Growing):
            basis = shared.bases[metric] = shared.bases.get(metric) or _empty(design, metric)
            projection, _ = _project(design, metric, basis, (given,), {setting: room})
            curves = projection.curves(setting, room)
        elif shared:
            if metric not in shared.projections or given not in shared.projections[metric].sources:
                margins = {other: margin(design, other) for other in shared.settings}
                served = {other: size for other, size in margins.items() if size >= LEAST_MARGIN}
                basis = _empty(design, metric)
                shared.projections[metric], _ = _project(design, metric, basis, sources, served)
            curves = shared.projections[metric].curves(setting, room)
        else:
            with progress.share(0, 0.5 if room < _DELICATE else 1):
                curves = self._alone(metric, sources, 0)
        if room < _DELICATE:
            s = design.eigenvalues
            start, stop = _BEFORE / s[0], _AFTER / (max(abs(room), BORDERLINE) * s[-1])
            times = np.append(
                np.geomspace(start, max(stop, _AFTER * self._step), _COMPARED), np.inf
            )
            latest = _BORDERLINE_HORIZON / s[0] if abs(room) < BORDERLINE else np.inf
            with progress.share(0.5, 1):
                others = self._alone(metric, sources, 1)
            for source, other in others.items():
                horizons[source] = min(curves[source].agrees_until(other, times), latest)
        for source, curve in curves.items():
            self._curves[metric, source] = curve, horizons[source]

    def _alone(self, metric: Metric, sources: tuple[bool, ...], variant: int) -> dict[bool, Curve]:
        margins, basis = {self._setting: self._margin}, _empty(self._design, metric)
        projection, shift = _project(self._design, metric, basis, sources, margins, variant)
        return projection.curves(self._setting, self._margin, shift)


def _empty(design: Design, metric: Metric) -> Basis:
    weight = metric.weight / np.abs(metric.weight).max()
    fineness = _fineness(design, weight) if metric.name == "test" else 1.0
    return Basis(Packing(design.spectrum), weight, fineness)


def _fineness(design: Design, weight: Array) -> float:
    """Return less than 1 if the test rows span few directions, or those with little of the noise.

    The basis's errors see all the noise, and would then be large beside the variance.
    """
    gradients = design.spectrum.rows * design.response[:, None]
    gradients -= gradients.mean(axis=0)
    gradients /= np.abs(gradients).max() + TINY
    share = np.vdot(gradients @ weight, gradients) / (np.vdot(gradients, gradients) + TINY)
    over_even_share = share * design.rank / np.trace(weight)
    directions = np.trace(weight) ** 2 / np.vdot(weight, weight)
    return float(min(over_even_share * directions / _MANY_DIRECTIONS, 1))


def _project(
    design: Design,
    metric: Metric,
    basis: Basis,
    sources: tuple[bool, ...],
    margins: dict[Setting, float],
    variant: int = 0,
) -> tuple[Projection, float]:
    """Grow `basis` for the settings in `margins`. Return its projection, and the last shift."""
    size, idle = np.abs(metric.weight).max(), 0
    is_alone = len(margins) == 1
    settings = iter(margins) if is_alone else far_apart(margins)
    for index, setting in enumerate(settings):
        known = len(basis.target)
        basis.aim(setting.clock, setting.noise)
        with progress.share(1 - _EASING**index, 1 if is_alone else 1 - _EASING ** (index + 1)):
            # An irrational offset checks each setting at frequencies of its own.
            shift = find_modes(basis, setting.clock, margins[setting], variant + index * math.e)
        idle = idle + 1 if len(basis.target) == known else 0
        if idle == _IDLE_SETTINGS:
            break
    clock = max((setting.clock for setting in margins), key=lambda clock: clock.step)
    decays = {}
    for given in sources:
        source = Source.given(design) if given else Source.averaged(design)
        decays[given] = source.project(basis, clock, shift)
    noise = basis.feedback - basis.products
    return Projection(basis.sums, basis.products, noise, size * basis.target, decays), shift
