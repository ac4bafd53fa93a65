"""What estimators need of any problem: a `Design` or a `Population`."""

import abc
from collections.abc import Callable
from typing import ClassVar, TypeAlias

import numpy as np

from sgsim import checks
from sgsim.checks import Array
from sgsim.problem.metric import Metric
from sgsim.problem.prior import Prior
from sgsim.problem.signal import Signal

#: Maps eigenvalues s to values of shape (times, len(s)).
OfEigenvalues: TypeAlias = Callable[[Array], Array]


class NeedsRowsError(ValueError):
    """Something that only a design has was asked of a population."""

    @classmethod
    def because(cls, what: str) -> "NeedsRowsError":
        return cls(
            f"{what} needs a fixed set of rows, but a Population draws fresh ones at every step; "
            "use population.design(n)"
        )


class Problem(abc.ABC):
    """A quadratic loss with a signal β₀ and noise. Its *basis* is that of its curvature.

    Estimators start at 0 and fit a *response*, which stands for β₀ - `start`.

    Examples
    --------
    >>> import sgsim
    >>> problems = [sgsim.Design.synthetic(n=50, p=2), sgsim.Population([1.0, 0.1])]
    >>> [(problem.kind, problem.p, problem.training_rows) for problem in problems]
    [('design', 2, 50), ('population', 2, inf)]
    """

    __slots__ = ()
    has_rows: ClassVar[bool]
    seed: int
    _signal: Signal

    @property
    def p(self) -> int:
        """The number of features."""
        return len(self.start)

    @property
    def rank(self) -> int:
        """The number of directions in which the features vary."""
        return len(self.eigenvalues)

    @property
    def beta(self) -> Array | Prior:
        """The signal β₀, or its prior."""
        return self._signal.beta

    @property
    def noise_variance(self) -> float:
        """σ²."""
        return self._signal.noise_variance

    @property
    def start(self) -> Array:
        """The coefficients at t = 0, towards which ridge and weight decay shrink."""
        return self._signal.start

    @property
    def signal(self) -> Signal:
        """The moments of β₀ - `start`, which is what there is to learn."""
        return self._signal

    @property
    def fitted(self) -> bool:
        """Whether the signal or the noise was fitted to y, which makes risks model-based."""
        return self._signal.beta_fitted or self._signal.noise_fitted

    @property
    def kind(self) -> str:
        """What messages call it."""
        return "design" if self.has_rows else "population"

    def require_rows(self, what: str) -> None:
        """Refuse `what` on a population."""
        if not self.has_rows:
            raise NeedsRowsError.because(what)

    @property
    @abc.abstractmethod
    def eigenvalues(self) -> Array:
        """s, the nonzero eigenvalues of the loss's curvature, descending."""

    @property
    @abc.abstractmethod
    def safe_step(self) -> float: ...

    @property
    def largest_curvature(self) -> float:
        """maxᵢ‖xᵢ‖², the most that one row's loss curves; tr Σ + 2L takes its place if no rows."""
        return 0.5 / self.safe_step

    @property
    @abc.abstractmethod
    def feedback(self) -> float:
        """K. Batch noise of strength c breeds variance at a rate of at most cK."""

    @property
    @abc.abstractmethod
    def metrics(self) -> tuple[str, ...]: ...

    @abc.abstractmethod
    def metric(self, name: str) -> Metric: ...

    @property
    @abc.abstractmethod
    def features(self) -> tuple[str, ...]: ...

    @property
    @abc.abstractmethod
    def notes(self) -> tuple[str, ...]: ...

    @property
    @abc.abstractmethod
    def y_test(self) -> Array | None: ...

    @property
    @abc.abstractmethod
    def training_rows(self) -> float:
        """n, which is inf for a population."""

    @property
    @abc.abstractmethod
    def description(self) -> str: ...

    @property
    @abc.abstractmethod
    def fingerprint(self) -> str: ...

    @property
    @abc.abstractmethod
    def response(self) -> Array:
        """The response that `path` and `sample` fit."""

    @abc.abstractmethod
    def draw_responses(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        """Draw β₀, if it has a prior, and `count` responses to it."""

    @abc.abstractmethod
    def best_fit(self, responses: Array) -> Array:
        """Return the least coefficients that minimise each response's loss, in the basis."""

    @abc.abstractmethod
    def to_basis(self, coefficients: Array) -> Array:
        """Return the coordinates of shape (..., r) of coefficients of shape (..., p)."""

    @abc.abstractmethod
    def from_basis(self, coordinates: Array) -> Array:
        """Return coefficients of shape (..., p), given their coordinates of shape (..., r)."""

    @abc.abstractmethod
    def trace(self, function: OfEigenvalues, metric: Metric) -> Array:
        """Return Σ_a W_aa function(s_a), for a function that is not negative."""

    @abc.abstractmethod
    def filter_bias(self, gains: OfEigenvalues, metric: Metric) -> Array:
        """Return the squared bias of the best fit, shrunk by `gains`."""

    @abc.abstractmethod
    def filter_variance(self, gains: OfEigenvalues, metric: Metric) -> Array:
        """Return the variance that it has from the noise in y."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.description}>"


def check_seed(seed: int) -> int:
    return checks.integer("seed", seed, least=0)
