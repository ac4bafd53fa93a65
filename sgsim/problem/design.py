"""A least squares problem, and the ways to make one."""

import os
from collections.abc import Iterable
from functools import cached_property
from typing import IO, Any, Self

import attrs
import numpy as np
from numpy.typing import ArrayLike

from sgsim import checks
from sgsim.checks import Array, frozen
from sgsim.digest import digest
from sgsim.problem.base import OfEigenvalues, Problem, check_seed
from sgsim.problem.data import Data
from sgsim.problem.filters import filter_bias
from sgsim.problem.labels import by_feature, column_names
from sgsim.problem.metric import METRICS, Diagonal, Form, Gram, Metric, covariance_form
from sgsim.problem.prior import Prior
from sgsim.problem.signal import Signal
from sgsim.problem.spectrum import Spectrum
from sgsim.problem.synthetic import draw_features
from sgsim.streams import stream

_Beta = ArrayLike | Prior | None


@attrs.frozen(init=False, eq=False, repr=False)
class Design(Problem):
    """Features X, a model y = Xβ₀ + η, and one response. The loss is ‖y - Xβ‖²/(2n).

    A design owns a read-only float64 copy of its data, and one SVD.

    Parameters
    ----------
    X : (n, p) array or DataFrame
        Used as given, with no centring or scaling; see `from_data` for those.
    beta : (p,) array or Prior, optional
        The signal β₀. By default `Prior(1.0)`, or with `y` a fitted prior.
    noise_variance : float, optional
        σ², for each row. By default 1, or with `y` fitted.
    covariance : (p, p) or (p,) array, optional
        The features' population covariance or its diagonal, for the `prediction` metric.
    y : (n,) array, optional
        The response. Without it, one is drawn from the model.
    X_test, y_test : arrays, optional
        Held-out rows, for test error, and for `prediction` if there is no `covariance`.
    start : (p,) array, optional
        The coefficients at t = 0. Every estimator fits y - X·start, and adds `start`.
    seed : int
        Seeds the drawn response and every estimator's runs.

    Examples
    --------
    >>> import sgsim
    >>> design = sgsim.Design([[2.0, 0], [0, 1]], beta=[1, 1], noise_variance=0.5)
    >>> design.eigenvalues.round(6).tolist(), design.safe_step
    ([2.0, 0.5], 0.125)
    """

    has_rows = True

    y: Array
    spectrum: Spectrum
    seed: int
    _data: Data
    _signal: Signal
    _metrics: dict[str, Metric] = attrs.field(factory=dict)

    def __init__(
        self,
        X: ArrayLike,
        *,
        beta: ArrayLike | Prior | None = None,
        noise_variance: float | None = None,
        covariance: ArrayLike | None = None,
        y: ArrayLike | None = None,
        X_test: ArrayLike | None = None,
        y_test: ArrayLike | None = None,
        start: ArrayLike | None = None,
        seed: int = 0,
    ) -> None:
        data = Data.check(X, y, X_test, y_test)
        if y is None and y_test is not None and (beta is None or isinstance(beta, Prior)):
            raise ValueError("y_test needs y: a drawn response would have an unrelated signal")
        if covariance is not None:
            covariance = by_feature("covariance", covariance, data.names, square=True)
            data = attrs.evolve(data, covariance=covariance_form(covariance, data.X.shape[1]))
        self._complete(data, beta, noise_variance, start, check_seed(seed))

    @classmethod
    def assemble(
        cls, data: Data, beta: _Beta, noise: float | None, start: ArrayLike | None, seed: int
    ) -> Self:
        """Make a design from data that are already checked and prepared."""
        design = cls.__new__(cls)
        design._complete(data, beta, noise, start, seed)
        return design

    def _complete(
        self, data: Data, beta: _Beta, noise: float | None, start: ArrayLike | None, seed: int
    ) -> None:
        X, spectrum = data.X, data.spectrum()
        signal = Signal.check(X.shape[1], data.names, beta, noise, start)
        if (y := data.y) is None:
            _, responses = signal.draw_responses(X, stream("response", seed), 1)
            y = frozen(responses[0])
        else:
            signal = signal.fit(
                X, y, spectrum, beta=beta is None, noise=noise is None, centred=data.centred
            )
        self.__attrs_init__(y, spectrum, seed, data, signal)

    @classmethod
    def synthetic(
        cls,
        n: int,
        p: int,
        *,
        correlation: float = 0.0,
        decay: float = 0.0,
        distribution: str = "gaussian",
        beta: ArrayLike | Prior | None = None,
        noise_variance: float = 1.0,
        start: ArrayLike | None = None,
        seed: int = 0,
    ) -> Self:
        """Draw X = ZΣ^½, where Z has independent entries of unit variance.

        Σ has ones on its diagonal and `correlation` elsewhere, or is diag(i^-decay). The entries'
        `distribution` is `gaussian`, `student_t` (5 degrees of freedom) or `bernoulli` (±1).
        """
        seed = check_seed(seed)
        data = draw_features(n, p, correlation, decay, distribution, stream("features", seed))
        return cls.assemble(data, beta, noise_variance, start, seed)

    @classmethod
    def from_data(
        cls,
        X: Any,
        y: Any,
        *,
        X_test: Any = None,
        y_test: Any = None,
        categorical: str | int | Iterable[str | int] | None = None,
        missing: str | float | Iterable[str | float] | None = None,
        standardize: bool = True,
        intercept: bool = True,
        test_fraction: float = 0.0,
        beta: ArrayLike | Prior | None = None,
        noise_variance: float | None = None,
        start: ArrayLike | None = None,
        seed: int = 0,
    ) -> Self:
        """Prepare real data, using the training rows alone.

        The test rows are `X_test` and `y_test`, or a random `test_fraction`. `intercept` centres X
        and y, and `standardize` scales each column of X to unit mean square. `beta` and `start`
        refer to the scaled X. A pandas, polars or Arrow frame is read as `from_csv` reads a file,
        and so is an array that comes with `categorical` or `missing`.
        """
        if column_names(X) is None and missing is None and categorical is None:
            data = Data.check(X, y, X_test, y_test)
        else:
            from sgsim.problem.reading import from_frame

            data = from_frame(X, y, X_test, y_test, categorical, missing)
        data = data.prepare(standardize, intercept, test_fraction, seed := check_seed(seed))
        return cls.assemble(data, beta, noise_variance, start, seed)

    @classmethod
    def from_csv(
        cls,
        path: str | os.PathLike[str] | IO[Any],
        target: str | int,
        *,
        drop: str | int | Iterable[str | int] = (),
        categorical: str | int | Iterable[str | int] | None = None,
        missing: str | float | Iterable[str | float] | None = None,
        standardize: bool = True,
        intercept: bool = True,
        test_fraction: float = 0.0,
        beta: ArrayLike | Prior | None = None,
        noise_variance: float | None = None,
        start: ArrayLike | None = None,
        seed: int = 0,
    ) -> Self:
        """Read a text table, a workbook or Parquet, and prepare it as `from_data` does.

        `target`, `drop` and `categorical` give columns by name or by position, from 0. Those in
        `categorical` become levels, whatever they hold. `missing` has further marks or codes for
        a missing value. Rows that lack a number are left out, with a warning; see also `notes`.
        """
        from sgsim.problem.reading import from_file

        data = from_file(path, target, drop, categorical, missing)
        data = data.prepare(standardize, intercept, test_fraction, seed := check_seed(seed))
        return cls.assemble(data, beta, noise_variance, start, seed)

    @property
    def X(self) -> Array:
        """The training rows, after any centring and scaling."""
        return self._data.X

    @property
    def X_test(self) -> Array | None:
        """The held-out rows, centred and scaled as X was."""
        return self._data.X_test

    @property
    def y_test(self) -> Array | None:
        """The held-out responses, centred as y was."""
        return self._data.y_test

    @property
    def n(self) -> int:
        """The number of training rows."""
        return len(self.X)

    @property
    def training_rows(self) -> float:
        return self.n

    @property
    def eigenvalues(self) -> Array:
        return self.spectrum.eigenvalues

    @cached_property
    def features(self) -> tuple[str, ...]:
        """The columns' names; x0, x1, ... if they had none."""
        return self._data.names or tuple(f"x{column}" for column in range(self.p))

    @property
    def centred(self) -> bool:
        """Whether X and y were centred for an intercept."""
        return self._data.centred

    @property
    def notes(self) -> tuple[str, ...]:
        """What was left out or encoded when a table was read."""
        return self._data.notes

    @property
    def description(self) -> str:
        """One line on the data, the signal and the noise."""
        held_out = "" if self.X_test is None else f", {len(self.X_test)} test rows"
        size = f"n={self.n}, p={self.p}, rank {self.rank}{held_out}, seed {self.seed}"
        return f"{self._data.source}; {size}; {self._signal}"

    @cached_property
    def fingerprint(self) -> str:
        """A hash of everything that the design was made from."""
        data = attrs.evolve(self._data, source="", notes=(), encoding=None, raw=None)
        return digest(data, self._signal.given, self.seed)

    @cached_property
    def safe_step(self) -> float:
        """1/(2 maxᵢ‖xᵢ‖²): stable for gradient descent, SGD and the flows at any batch size."""
        return float(0.5 / np.einsum("ij,ij->i", self.X, self.X).max())

    @property
    def feedback(self) -> float:
        return self.spectrum.feedback

    @cached_property
    def response(self) -> Array:
        """y - X·start, which is what estimators fit."""
        return frozen(self.y - self.X @ self.start) if self.start.any() else self.y

    @cached_property
    def least_squares(self) -> Array:
        """b, the minimum-norm least squares fit to `response`, in the basis V."""
        return frozen(self.best_fit(self.response))

    @cached_property
    def residual(self) -> Array:
        """y minus its least squares fit; exactly 0 where X can fit any response."""
        if self.rank == self.n - self.centred:
            return frozen(np.zeros(self.n))
        return frozen(self.y - self.spectrum.U @ (self.y @ self.spectrum.U))

    @property
    def metrics(self) -> tuple[str, ...]:
        """The names of the metrics that this design supports."""
        return METRICS if self._data.covariance or self.X_test is not None else METRICS[:2]

    def metric(self, name: str) -> Metric:
        """Return the weight of `estimation`, `in_sample` or `prediction` risk."""
        if checks.choice("metric", name, METRICS) == "estimation":
            return self._metric(name, Diagonal(np.ones(self.p)), np.ones(self.rank))
        if name == "in_sample":
            return self._metric(name, Gram(self.X), self.spectrum.eigenvalues)
        if self._data.covariance:
            return self._metric(name, self._data.covariance)
        if self.X_test is None:
            raise ValueError(
                "metric 'prediction' needs the features' covariance or test rows: give the design "
                "covariance, X_test or test_fraction, or use 'estimation' or 'in_sample'"
            )
        return self._metric("test", Gram(self.X_test))

    def test_metric(self) -> Metric:
        """Return the weight X_testᵀX_test/n_test, which belongs to test error."""
        return self._metric("test", Gram(self._data.test_rows()[0]))

    def squared_error(self, coef: Array, *, test: bool = False, in_basis: bool = False) -> Array:
        """Return the mean squared error of `coef` on the training rows, or on the `test` rows.

        `coef` has shape (..., p), or (..., r) if it is the distance from `start`, `in_basis` V.
        """
        V = self.spectrum.V
        error: Array
        if test:
            rows, responses = self._test_factor[:, :-1], self._test_factor[:, -1]
            if in_basis:
                rows, responses = rows @ V, responses - rows @ self.start
            error = np.sum((coef @ rows.T - responses) ** 2, axis=-1)
        else:
            missed = (coef if in_basis else coef @ V - self.start @ V) - self.least_squares
            error = missed**2 @ self.spectrum.eigenvalues + np.mean(self.residual**2)
        return error

    @cached_property
    def _test_factor(self) -> Array:
        return Gram(np.column_stack(self._data.test_rows())).factor

    def draw(self, rng: np.random.Generator, count: int = 1) -> tuple[Array, Array]:
        """Draw β₀, if it has a prior, and `count` responses to it; centre them if X is centred."""
        beta, responses = self._signal.draw_responses(self.X, rng, count)
        if self.centred:
            responses -= responses.mean(axis=1, keepdims=True)
        return beta, responses

    def draw_responses(self, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        beta, responses = self.draw(rng, count)
        return beta, responses - (self.y - self.response)

    def best_fit(self, responses: Array) -> Array:
        return self.spectrum.refined_least_squares(self.X, responses)

    def to_basis(self, coefficients: Array) -> Array:
        return self.spectrum.directions.to_basis(coefficients)

    def from_basis(self, coordinates: Array) -> Array:
        return self.spectrum.directions.from_basis(coordinates)

    def trace(self, function: OfEigenvalues, metric: Metric) -> Array:
        return function(self.eigenvalues) @ metric.diagonal

    def filter_bias(self, gains: OfEigenvalues, metric: Metric) -> Array:
        return filter_bias(self._signal, self.spectrum.directions, gains(self.eigenvalues), metric)

    def filter_variance(self, gains: OfEigenvalues, metric: Metric) -> Array:
        variance = self.trace(lambda s: gains(s) ** 2 / s, metric)
        if self.noise_variance == 0:
            return np.zeros_like(variance)  # also where the filter has overflowed
        return self.noise_variance / self.n * variance

    def _metric(self, name: str, form: Form, diagonal: Array | None = None) -> Metric:
        if name not in self._metrics:
            self._metrics[name] = Metric.build(name, form, self.spectrum, diagonal)
        return self._metrics[name]

    def original_units(self, coef: ArrayLike) -> tuple[Array, Any]:
        """Return `(coef, intercept)` in the data's own units, for `coef` of shape (..., p)."""
        return self._data.original_units(coef)

    def predict(self, coef: ArrayLike, rows: Any) -> Array:
        """Return predictions of shape (..., rows) in the target's units, for `coef` from `path`.

        `rows` is a frame, a file or a dict, with its columns in any order, or an array.
        """
        from sgsim.problem.reading import new_rows

        return self._data.predict(self._data.check_coef(coef), new_rows(self._data, rows))
