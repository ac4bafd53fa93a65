"""The model y = Xβ₀ + η: what was given, what is assumed, and what is fitted."""

import attrs
import numpy as np
from numpy.typing import ArrayLike

from sgsim import checks
from sgsim.checks import Array, frozen
from sgsim.problem.prior import Prior, fit_prior
from sgsim.problem.spectrum import Spectrum, check_size


@attrs.frozen(eq=False)
class Signal:
    """β₀ and σ², and which of them were fitted to a response."""

    beta: Array | Prior
    noise_variance: float
    beta_fitted: bool
    noise_fitted: bool

    @classmethod
    def settle(
        cls,
        X: Array,
        y: Array | None,
        spectrum: Spectrum,
        beta: ArrayLike | Prior | None,
        noise_variance: float | None,
        *,
        centred: bool,
    ) -> "Signal":
        """Check what was given. Fit the rest to `y`, or without one take the defaults."""
        n, p = X.shape
        if beta is not None and not isinstance(beta, Prior):
            beta = frozen(checks.vector("beta", beta, p, "columns of X (or pass a Prior)"))
        noise = noise_variance
        if noise is not None:
            noise = checks.nonnegative("noise_variance", noise)
        if y is None:
            return cls(
                Prior() if beta is None else beta, 1.0 if noise is None else noise, False, False
            )
        if y.any():
            check_size("y", np.abs(y).max())
        fitted = beta is None, noise is None
        if isinstance(beta, np.ndarray):
            if noise is None:
                noise = float(np.sum((y - X @ beta) ** 2)) / (n - centred)
        elif beta is None or noise is None:
            beta, noise = fit_prior(spectrum, y, n - centred, beta, noise)
        return cls(beta, noise, *fitted)

    def draw(self, X: Array, rng: np.random.Generator, count: int) -> tuple[Array, Array]:
        """Return β₀, drawn if it has a prior, and `count` responses to it."""
        n, p = X.shape
        beta = self.beta
        if isinstance(beta, Prior):
            beta = np.sqrt(beta.strength / p) * rng.standard_normal(p)
        return beta, X @ beta + np.sqrt(self.noise_variance) * rng.standard_normal((count, n))

    def __str__(self) -> str:
        if isinstance(self.beta, Prior):
            signal = f"prior of strength {self.beta.strength:.6g}"
        else:
            signal = f"fixed signal of squared norm {self.beta @ self.beta:.6g}"
        origin = {True: "fitted", False: "given"}
        return (
            f"{signal} ({origin[self.beta_fitted]}); "
            f"noise variance {self.noise_variance:.6g} ({origin[self.noise_fitted]})"
        )
