"""One estimator's curves on a study's grid."""

from collections.abc import Iterable

import attrs
import numpy as np

from sgsim import progress
from sgsim.checks import Array
from sgsim.families.base import Estimator
from sgsim.families.evaluation import RISKS, Share, errors_of, simulate_share

# With a smaller share of the rows left over, generalised cross-validation is rounding error.
_LEAST_LEFT = 1e-8


@attrs.frozen(eq=False)
class Curves:
    """A bound estimator at ascending `times`. With `may_stop`, what is not cheap is NaN."""

    estimator: Estimator
    times: Array
    may_stop: bool
    _reaches: dict[tuple[str, str], float] = attrs.field(init=False, factory=dict)

    def risks(self, metrics: tuple[str, ...], simulated: bool) -> dict[str, Array]:
        """Return the risk and its parts by metric, with their standard errors."""

        def by_metric(name: str, metrics: Iterable[str], stderr: bool = False) -> Array:
            return np.array([self._curve(name, key, stderr) for key in metrics])

        # One set of runs serves every metric, so then the runs show the progress.
        tracked = metrics if simulated else progress.track_shares(metrics)
        values = {"risk": by_metric("risk", tracked)}
        values["risk_stderr"] = by_metric("risk", metrics, stderr=True)
        for name in (name for name in RISKS if name != "risk"):
            values[name] = by_metric(name, metrics)
            if values["risk_stderr"].any():
                values[f"{name}_stderr"] = by_metric(name, metrics, stderr=True)
        return values

    def errors(self) -> dict[str, Array]:
        """Return train error and any test error, with their standard errors if simulated."""
        values = {}
        for name in progress.track_shares(errors_of(self.estimator.design)):
            values[name] = self._curve(name)
            if (stderr := self._curve(name, stderr=True)).any():
                values[f"{name}_stderr"] = stderr
        return values

    def for_stopping(self, train_error: Array) -> dict[str, Array]:
        """Return what the rules `gcv` and `discrepancy` read."""
        design = self.estimator.design
        values = {"model_noise_variance": np.array(design.noise_variance)}
        if self.estimator.has_filter:
            used = self.estimator.degrees_of_freedom(self.reached("bias", "estimation"))
            values["degrees_of_freedom"] = used = self._padded(used, axis=0)
            left = 1 - (used + design.centred) / design.n
            with np.errstate(all="ignore"):
                values["gcv_error"] = np.where(left < _LEAST_LEFT, np.inf, train_error / left**2)
        return values

    def counts(self) -> dict[str, Array]:
        """Return the steps and any epochs, which are NaN if the estimator does not count them."""
        methods = {"steps": self.estimator.steps}
        if self.estimator.design.has_rows:
            methods["epochs"] = self.estimator.epochs
        return {
            name: np.broadcast_to(np.asarray(method(self.times), dtype=float), self.times.shape)
            for name, method in methods.items()
        }

    def paths(self, runs: int) -> Array:
        return self._padded(self.estimator.sample(self.reached("path"), runs), axis=1)

    def simulate(self, metrics: tuple[str, ...], chosen: slice) -> Share:
        """Return the `chosen` parts of each simulation that `risks` and `errors` would run."""
        asked = [("risk", metric) for metric in metrics]
        if self.estimator.design.has_rows:
            asked += [(name, "") for name in errors_of(self.estimator.design)]
        curves = [(name, metric, self.reached(name, metric)) for name, metric in asked]
        return simulate_share(self.estimator, curves, chosen)

    def reached(self, name: str, metric: str = "") -> Array:
        """Return the times at which to compute a quantity."""
        if not self.may_stop:
            return self.times
        # Asking costs a closed form, and a part goes at least as far as the whole.
        if name in RISKS and self._reach("risk", metric) == self.times[-1]:
            return self.times
        return self.times[self.times <= self._reach(name, metric)]

    def _reach(self, name: str, metric: str) -> float:
        if (name, metric) not in self._reaches:
            self._reaches[name, metric] = self.estimator.reach(name, self.times[-1], metric)
        return self._reaches[name, metric]

    def _curve(self, name: str, metric: str = "", stderr: bool = False) -> Array:
        reached = self.reached(name, metric)
        arguments = (reached, metric) if metric else (reached,)
        if stderr and not self.estimator.simulates(name, *arguments):
            return self._padded(np.zeros(len(reached)), axis=0)
        if stderr:
            return self._padded(self.estimator.stderr(name, *arguments), axis=0)
        return self._padded(getattr(self.estimator, name)(*arguments), axis=0)

    def _padded(self, values: Array, axis: int) -> Array:
        if not (missing := len(self.times) - values.shape[axis]):
            return values
        widths = [(0, missing if other == axis else 0) for other in range(values.ndim)]
        return np.pad(values, widths, constant_values=np.nan)
