"""Gaussian features, of which every step draws fresh rows."""

from functools import cached_property
from typing import TYPE_CHECKING, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from sgsim import checks
from sgsim.checks import Array, frozen
from sgsim.digest import digest
from sgsim.problem.base import NeedsRowsError, OfEigenvalues, Problem, check_seed
from sgsim.problem.data import Data
from sgsim.problem.design import Design
from sgsim.problem.eigenbasis import Eigenbasis
from sgsim.problem.labels import by_feature, column_names, row_names
from sgsim.problem.metric import Diagonal, Metric, covariance_form
from sgsim.problem.prior import Prior
from sgsim.problem.quadrature import spectral_sum
from sgsim.problem.signal import Signal
from sgsim.streams import stream

MOST_FEATURES = 10**8
_OF_ROWS = ("X", "y", "n", "spectrum", "least_squares", "residual", "predict", "squared_error")


class Population(Problem):
    """Rows x ~ N(0, Σ) with y = xᵀβ₀ + noise, of which no row is ever seen twice.

    The metrics are `estimation` and `prediction`. All variance is algorithmic, so a method without
    batches has bias alone.

    Parameters
    ----------
    covariance : (p, p) or (p,) array
        Σ, or its diagonal.
    beta : (p,) array or Prior, optional
        The signal β₀, by default `Prior(1.0)`. Under a prior, sample paths share one draw of it.
    noise_variance : float
        σ².
    start : (p,) array, optional
        The coefficients at t = 0.
    seed : int
        Seeds that draw, and every estimator's runs.

    Examples
    --------
    >>> from sgsim import Population
    >>> from sgsim.estimators import SGD
    >>> population = Population([1.0, 0.1], beta=[1, 1], noise_variance=0)
    >>> SGD().on(population).risk(steps=[0, 1e6], metric="prediction").round(6).tolist()
    [1.1, 0.0]
    """

    has_rows = False
    training_rows = np.inf
    X_test = y_test = None
    notes: tuple[str, ...] = ()

    def __init__(
        self,
        covariance: ArrayLike,
        *,
        beta: ArrayLike | Prior | None = None,
        noise_variance: float = 1.0,
        start: ArrayLike | None = None,
        seed: int = 0,
    ) -> None:
        is_array = isinstance(covariance, np.ndarray)
        shape = np.shape(covariance if is_array else checks.floats("covariance", covariance))
        if len(shape) not in (1, 2) or len(set(shape)) > 1 or not shape[0]:
            raise ValueError(
                f"covariance must be a p×p matrix or its diagonal, not of shape {shape}"
            )
        self._names = column_names(covariance) or row_names(covariance)
        covariance = by_feature("covariance", covariance, self._names, square=True)
        self._covariance = covariance_form(covariance, shape[0])
        self._basis = Eigenbasis.of(self._covariance)
        self._signal = Signal.check(shape[0], self._names, beta, noise_variance, start)
        self._source = "Gaussian population"
        self._metrics: dict[str, Metric] = {}
        self.seed = check_seed(seed)

    @classmethod
    def power_law(
        cls,
        p: int,
        decay: float,
        *,
        source: float = 0.0,
        strength: float = 1.0,
        noise_variance: float = 1.0,
        start: ArrayLike | None = None,
        seed: int = 0,
    ) -> Self:
        """Eigenvalues i^-decay, and a prior whose variances are in proportion to i^-source."""
        p, decay = checks.integer("p", p), checks.nonnegative("decay", decay)
        source = checks.number("source", source)
        if p > MOST_FEATURES:
            raise checks.LimitError(f"p={p:,} is past the limit of {MOST_FEATURES:.0e} features")
        index = np.arange(1.0, p + 1)
        prior = Prior(strength, index**-source if source else None)
        population = cls(
            index**-decay, beta=prior, noise_variance=noise_variance, start=start, seed=seed
        )
        population._source += f" with decay {decay:g} and source {source:g}"
        return population

    def design(self, n: int, seed: int = 0) -> Design:
        """Draw a design of n rows, with this signal, noise, start and covariance."""
        n, seed = checks.integer("n", n), check_seed(seed)
        checks.result_size("n", n * self.p)
        normals = stream("population's rows", seed).standard_normal((n, self.rank))
        X = self.from_basis(normals * np.sqrt(self.eigenvalues))
        source = f"rows of a {self._source}"
        data = Data(X, covariance=self._covariance, names=self._names, source=source)
        return Design.assemble(data, self.beta, self.noise_variance, self.start, seed)

    @property
    def eigenvalues(self) -> Array:
        return self._basis.eigenvalues

    @cached_property
    def features(self) -> tuple[str, ...]:
        """The features' names; x0, x1, ... if they had none."""
        return self._names or tuple(f"x{column}" for column in range(self.p))

    @cached_property
    def safe_step(self) -> float:
        """1/(2 tr Σ + 4L): stable for gradient descent, SGD and the flows at any batch size."""
        return float(1 / (2 * self.eigenvalues.sum() + 4 * self.eigenvalues[0]))

    @cached_property
    def feedback(self) -> float:
        s = self.eigenvalues
        return float(s @ s + s[0] ** 2)

    @property
    def metrics(self) -> tuple[str, ...]:
        return ("estimation", "prediction")

    def metric(self, name: str) -> Metric:
        """Return the weight of `estimation` or `prediction` risk."""
        if name == "in_sample":
            self.require_rows("The metric 'in_sample'")
        if checks.choice("metric", name, self.metrics) not in self._metrics:
            if name == "estimation":
                ones = np.broadcast_to(1.0, self.p)
                metric = Metric(name, ones[: self.rank], self.p - self.rank, Diagonal(ones))
            else:
                metric = Metric(name, self.eigenvalues, 0.0, self._covariance)
            self._metrics[name] = metric
        return self._metrics[name]

    @property
    def description(self) -> str:
        """One line on the features, the signal and the noise."""
        return f"{self._source}; p={self.p}, rank {self.rank}, seed {self.seed}; {self._signal}"

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that the population was made from."""
        return digest("population", self._covariance, self._names, self._signal.given, self.seed)

    @cached_property
    def response(self) -> Array:
        """With no rows to fit, a response is β₀ - start itself."""
        return frozen(self.draw_responses(stream("response", self.seed), 1)[1][0])

    def draw_responses(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        beta = self._signal.draw(rng)
        return beta, np.tile(beta - self.start, (count, 1))

    def best_fit(self, responses: Array) -> Array:
        return self.to_basis(responses)

    def to_basis(self, coefficients: Array) -> Array:
        return self._basis.coordinates(coefficients)

    def from_basis(self, coordinates: Array) -> Array:
        return self._basis.vectors(coordinates)

    @cached_property
    def signal_squares(self) -> Array:
        """The mean square of β₀ - start along each eigenvector."""
        signal, basis = self._signal, self._basis
        squares = np.ascontiguousarray(basis.variances(signal.variances))
        if signal.mean.any():
            squares = squares + basis.coordinates(signal.mean) ** 2
        return frozen(squares)

    def trace(self, function: OfEigenvalues, metric: Metric) -> Array:
        return spectral_sum(function, self.eigenvalues, metric.diagonal)

    def filter_bias(self, gains: OfEigenvalues, metric: Metric) -> Array:
        weights = self.signal_squares * metric.diagonal
        bias = spectral_sum(lambda s: (1 - gains(s)) ** 2, self.eigenvalues, weights)
        if metric.outside_trace:
            bias += self._basis.outside(self._signal.mean, self._signal.variances)
        return bias

    def filter_variance(self, gains: OfEigenvalues, metric: Metric) -> Array:
        return np.zeros(len(gains(self.eigenvalues[:1])))

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            if name in _OF_ROWS:
                raise NeedsRowsError.because(f"`design.{name}`")
            raise AttributeError(f"'Population' object has no attribute {name!r}")
