"""The model y = Xβ₀ + η: what was given, what is assumed, and what is fitted."""

from functools import cached_property

import attrs
import numpy as np
from numpy.typing import ArrayLike

from sgsim import checks
from sgsim.checks import Array, frozen
from sgsim.problem.directions import Directions
from sgsim.problem.labels import Names, by_feature
from sgsim.problem.prior import Prior, fit_prior
from sgsim.problem.spectrum import Spectrum, check_size, decompose

#: A description has these words if the estimators do not start at 0.
START_WORDS = "start of squared norm"


@attrs.frozen(eq=False)
class Signal:
    """β₀, σ² and the estimators' start, and which of the first two were fitted to a response.

    A prior that was given is centred at 0, and a fitted one at `start`.
    """

    beta: Array | Prior
    noise_variance: float
    start: Array
    beta_fitted: bool = False
    noise_fitted: bool = False

    @classmethod
    def check(
        cls,
        p: int,
        names: Names | None,
        beta: ArrayLike | Prior | None,
        noise_variance: float | None,
        start: ArrayLike | None,
    ) -> "Signal":
        """Check a user's arguments for p features, and fill in the defaults."""

        def vector(name: str, value: ArrayLike, hint: str = "") -> Array:
            return frozen(checks.vector(name, by_feature(name, value, names), p, "features" + hint))

        if beta is None or isinstance(beta, Prior):
            beta = (beta or Prior()).aligned(p, names)
        else:
            beta = vector("beta", beta, " (or pass a Prior)")
        noise = 1.0 if noise_variance is None else noise_variance
        start = frozen(np.zeros(p)) if start is None else vector("start", start)
        return cls(beta, checks.nonnegative("noise_variance", noise), start)

    def fit(
        self, X: Array, y: Array, spectrum: Spectrum, *, beta: bool, noise: bool, centred: bool
    ) -> "Signal":
        """Return the model with its signal, its noise or both fitted to `y`."""
        if y.any():
            check_size("y", np.abs(y).max())
        dimensions, signal, variance = len(X) - centred, self.beta, self.noise_variance
        if beta:
            given = None if noise else variance
            signal, variance = fit_prior(spectrum, y - X @ self.start, dimensions, None, given)
        elif noise and not isinstance(signal, Prior):
            variance = float(np.sum((y - X @ signal) ** 2)) / dimensions
        elif noise and isinstance(signal, Prior):
            if signal.variances is not None:
                # Uneven variances are even ones on rescaled columns.
                scaled = X * np.sqrt(self.p * Prior(1, signal.variances).spread(self.p))
                spectrum = decompose(
                    scaled, np.zeros(self.p) if centred else None, np.zeros(self.p)
                )
            variance = fit_prior(spectrum, y, dimensions, signal, None)[1]
        return Signal(signal, variance, self.start, beta, noise)

    @property
    def p(self) -> int:
        return len(self.start)

    @cached_property
    def mean(self) -> Array:
        """E β₀ - start."""
        if not isinstance(self.beta, Prior):
            return self.beta - self.start
        return -self.start if self.start.any() and not self.beta_fitted else np.zeros(self.p)

    @cached_property
    def variances(self) -> Array:
        """Those of the entries of β₀, which are independent."""
        beta = self.beta
        return frozen(beta.spread(self.p) if isinstance(beta, Prior) else np.zeros(self.p))

    @property
    def strength(self) -> float:
        """E ‖β₀ - start‖²."""
        return float(self.mean @ self.mean + self.variances.sum())

    def in_basis(self, V: Directions) -> tuple[Array, float, Array | None]:
        """Return the mean of Vᵀ(β₀ - start), and its covariance as a number × I + a matrix."""
        variances = self.variances
        if np.ptp(variances) == 0:
            return V.to_basis(self.mean), float(variances[0]), None
        return V.to_basis(self.mean), 0.0, (V.matrix.T * variances) @ V.matrix

    def draw(self, rng: np.random.Generator) -> Array:
        """Return β₀, drawn if it has a prior."""
        if not isinstance(self.beta, Prior):
            return self.beta
        centre = self.start if self.beta_fitted else 0.0
        return centre + np.sqrt(self.variances) * rng.standard_normal(self.p)

    def draw_responses(self, X: Array, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        """Return β₀, as `draw` does, and `count` responses to it on the rows X."""
        beta = self.draw(rng)
        return beta, X @ beta + np.sqrt(self.noise_variance) * rng.standard_normal((count, len(X)))

    @property
    def given(self) -> tuple[object, ...]:
        """What the user chose, for a fingerprint. Fitted values differ from machine to machine."""
        beta = None if self.beta_fitted else self.beta
        return beta, None if self.noise_fitted else self.noise_variance, self.start

    def __str__(self) -> str:
        if isinstance(self.beta, Prior):
            kind = "prior" if self.beta.variances is None else "uneven prior"
            signal = f"{kind} of strength {self.beta.strength:.6g}"
        else:
            signal = f"fixed signal of squared norm {self.beta @ self.beta:.6g}"
        origin = {True: "fitted", False: "given"}
        start = f"; {START_WORDS} {self.start @ self.start:.6g}" if self.start.any() else ""
        return (
            f"{signal} ({origin[self.beta_fitted]}); "
            f"noise variance {self.noise_variance:.6g} ({origin[self.noise_fitted]}){start}"
        )
