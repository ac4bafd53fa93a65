"""What every estimator offers its callers."""

import warnings
from collections.abc import Callable
from typing import Self

import attrs
import numpy as np
from numpy.typing import ArrayLike

from sgsim import checks
from sgsim.checks import Array
from sgsim.families.definition import Definition
from sgsim.families.divergence import WARN_IF_UNSTABLE, UnstableStepWarning, diverges, risk_scale
from sgsim.families.evaluation import ERRORS, RISKS, Evaluation, errors_of
from sgsim.families.reach import CHEAP_DRAWS, CHEAP_STEPS, latest_time

_Axis = ArrayLike | None


@attrs.frozen(kw_only=True)
class Estimator(Definition):
    """A path of coefficients β̂(t) that starts at 0. Subclasses write `trajectory`.

    Callers' methods take `t`, a number or a sequence in any order, and return arrays whose leading
    shape is that of `t`. `steps` or `epochs` may stand in its place.

    Parameters
    ----------
    seed : int
        With the design's seed, the estimator's name and the run's number, it fixes each run.
    runs : int
        The number of Monte Carlo runs, for what has no closed form.

    Examples
    --------
    >>> import sgsim
    >>> class Halfway(sgsim.Estimator):
    ...     name, stochastic = "halfway", False
    ...
    ...     def trajectory(self, times, y, rng):
    ...         fit = self.design.from_basis(self.design.best_fit(y))
    ...         return (times[:, None] > 0) * fit / 2
    >>> Halfway().on(sgsim.Design([[1.0], [-1.0]], y=[2.0, -2.0])).path([0, 1]).round(6).tolist()
    [[0.0], [1.0]]
    """

    def path(self, t: _Axis = None, *, steps: _Axis = None, epochs: _Axis = None) -> Array:
        """Return coefficients fitted to `design.y`, of shape t.shape + (p,); one run if random."""
        reader, times = self._clocked(t, steps, epochs)
        return reader._at(times, lambda evaluation: evaluation.sample(1)[0])

    def sample(
        self, t: _Axis = None, runs: int | None = None, *, steps: _Axis = None, epochs: _Axis = None
    ) -> Array:
        """Return independent runs on `design.y`, of shape (runs,) + t.shape + (p,).

        `runs` is by default the parameter of that name.
        """
        count = self.runs if runs is None else checks.integer("runs", runs)
        reader, times = self._clocked(t, steps, epochs)
        return reader._at(times, lambda evaluation: evaluation.sample(count), axis=1)

    def bias(
        self,
        t: _Axis = None,
        metric: str = "estimation",
        *,
        steps: _Axis = None,
        epochs: _Axis = None,
    ) -> Array:
        """Return the squared bias, (Eβ̂ - β₀)ᵀ W (Eβ̂ - β₀), averaged over any prior."""
        return self._curve("bias", metric, t, steps, epochs)

    def variance(
        self,
        t: _Axis = None,
        metric: str = "estimation",
        *,
        steps: _Axis = None,
        epochs: _Axis = None,
    ) -> Array:
        """Return tr(W Cov β̂), over both the noise and the algorithm's randomness."""
        return self._curve("variance", metric, t, steps, epochs)

    def algorithmic_variance(
        self,
        t: _Axis = None,
        metric: str = "estimation",
        *,
        steps: _Axis = None,
        epochs: _Axis = None,
    ) -> Array:
        """Return E tr(W Cov(β̂ | y)), the part of the variance due to the algorithm alone."""
        return self._curve("algorithmic_variance", metric, t, steps, epochs)

    def risk(
        self,
        t: _Axis = None,
        metric: str = "estimation",
        *,
        steps: _Axis = None,
        epochs: _Axis = None,
    ) -> Array:
        """Return E (β̂ - β₀)ᵀ W (β̂ - β₀), which is bias + variance."""
        return self._curve("risk", metric, t, steps, epochs)

    def train_error(self, t: _Axis = None, *, steps: _Axis = None, epochs: _Axis = None) -> Array:
        """Return ‖y - Xβ̂‖²/n for `design.y`, in expectation over the algorithm's randomness."""
        return self._curve("train_error", "", t, steps, epochs)

    def test_error(self, t: _Axis = None, *, steps: _Axis = None, epochs: _Axis = None) -> Array:
        """Return the same as `train_error`, on the held-out rows."""
        return self._curve("test_error", "", t, steps, epochs)

    def degrees_of_freedom(
        self, t: _Axis = None, *, steps: _Axis = None, epochs: _Axis = None
    ) -> Array:
        """Return the sum of the filter over the eigenvalues, without any intercept."""
        if not self.has_filter:
            raise ValueError(f"{self.name} has no filter, so its degrees of freedom are not known")
        reader, times = self._clocked(t, steps, epochs)
        count = self.design.metric("estimation")

        def total(asked: Evaluation) -> Array:
            return self.design.trace(lambda s: reader.filter_table(s, asked.times), count)

        return reader._at(times, total)

    def risk_stderr(
        self,
        t: _Axis = None,
        metric: str = "estimation",
        *,
        steps: _Axis = None,
        epochs: _Axis = None,
    ) -> Array:
        """Return the standard error of `risk`: 0 where that is exact.

        It is inf where a few runs carry the mean, which is then no estimate and usually too low.
        """
        return self.stderr("risk", t, metric, steps=steps, epochs=epochs)

    def stderr(
        self,
        quantity: str,
        t: _Axis = None,
        metric: str = "estimation",
        *,
        steps: _Axis = None,
        epochs: _Axis = None,
    ) -> Array:
        """Return the standard error of `bias`, `variance` or any other of the methods above."""
        checks.choice("quantity", quantity, RISKS + ERRORS)
        reader, times = self._clocked(t, steps, epochs)
        return reader._at(times, lambda evaluation: evaluation.stderr(quantity, metric))

    def counted(self, steps: Array) -> tuple[Self, Array]:
        """Return an estimator, and the `t` at which it gives this one's values after `steps`."""
        return self, self.time_after(steps)

    @property
    def is_exact(self) -> bool:
        """Whether every risk and error has a closed form, so that nothing is simulated."""
        asked = [("risk", metric) for metric in self.design.metrics]
        asked += [(name, "") for name in errors_of(self.design)]
        return not any(self.simulates(name, np.zeros(1), metric) for name, metric in asked)

    @property
    def instability(self) -> str:
        """What to tell the user if the step is not stable."""
        return (
            f"step_size={self.step:.6g} makes {self.name} diverge on this {self.design.kind}; "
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
            scale = float(np.mean(design.response**2))
        if not diverges(times, curve, scale) or self._knows_limit:
            return ""
        at = np.nanargmax(curve)
        step = "" if self.step is None else f" at step_size={self.step:.6g}"
        return (
            f"{self.name} diverges on this {design.kind}{step}: its {quantity.replace('_', ' ')} "
            f"reaches {curve[at]:.3g} at {self._describe_point(times[at])}. "
            "No exact limit is known for it"
        )

    def simulates(self, quantity: str, times: Array, metric: str = "estimation") -> bool:
        """Return whether `risk`, `bias` or another of the methods above needs runs at `times`."""
        return bool(Evaluation(self, times).simulated(quantity, metric))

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
        most = min(CHEAP_STEPS, CHEAP_DRAWS // max(self._draws_a_step, 1))
        if self.stochastic and np.isnan(self.sampling_steps(np.array([until]))[0]):
            return min(until, most * self.design.safe_step)  # a loop that does not say so
        return latest_time(self.sampling_steps, most, until)

    @property
    def _knows_limit(self) -> bool:
        """Whether `is_stable` rests on a limit that the author stated, and not on the default."""
        is_stated = self._overrides(Definition, "max_step_size", "is_stable")
        return is_stated and not np.isnan(self.max_step_size)

    def _clocked(self, t: _Axis, steps: _Axis, epochs: _Axis) -> tuple[Self, Array]:
        """Check the one of the three that is given, and return it as `counted` does."""
        axes = {"t": t, "steps": steps, "epochs": epochs}
        given = [name for name, value in axes.items() if value is not None]
        if len(given) > 1:
            raise ValueError(f"Give one of t, steps and epochs, not {' and '.join(given)} together")
        if t is not None:
            return self, checks.times("t", t)
        if steps is not None:
            return self.counted(checks.steps("steps", steps))
        if epochs is not None:
            return self.counted(self.steps_in(checks.times("epochs", epochs)))
        raise ValueError("t must be given, or steps or epochs in its place, but all are None")

    def _curve(self, quantity: str, metric: str, t: _Axis, steps: _Axis, epochs: _Axis) -> Array:
        """Return a quantity. Where no limit decides, risk and train error give the warning."""
        reader, times = self._clocked(t, steps, epochs)
        curve = reader._at(times, lambda evaluation: evaluation.value(quantity, metric), depth=4)
        if quantity in ("risk", "train_error") and WARN_IF_UNSTABLE.get() and times.size:
            distinct, first = np.unique(times, return_index=True)
            verdict = reader.divergence(quantity, distinct, curve.ravel()[first], metric)
            if verdict and self.max_step_size != np.inf:
                warnings.warn(verdict, UnstableStepWarning, stacklevel=3)
        return curve

    def _at(
        self, given: Array, compute: Callable[[Evaluation], Array], axis: int = 0, depth: int = 3
    ) -> Array:
        """Compute once at each distinct time, in ascending order, and arrange as `given` is."""
        is_ascending = given.ndim == 1 and given.size and (given[1:] > given[:-1]).all()
        times = given.copy() if is_ascending else np.unique(given if given.size else 0.0)
        if not self.is_stable and WARN_IF_UNSTABLE.get():
            warnings.warn(self.instability, UnstableStepWarning, stacklevel=depth)
        evaluation = Evaluation(self, checks.frozen(times))
        values = evaluation.without_nan(lambda: compute(evaluation), axis)
        return values if is_ascending else values.take(np.searchsorted(times, given), axis=axis)
