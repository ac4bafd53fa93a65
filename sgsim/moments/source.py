"""The source F(t) of the covariance, as a sum of exponentials.

F = c [Aᵀ diag(E res²) A/n - E ḡḡᵀ], where res is the residual of the mean path and ḡ its gradient.
"""

import attrs
import numpy as np

from sgsim.checks import Array
from sgsim.moments.clock import Clock
from sgsim.moments.modes import Modes
from sgsim.problem import Design, Prior

_INTERPOLATION_TOLERANCE = 1e-10


def signal_moments(design: Design) -> tuple[Array, float]:
    """Return the mean of Vᵀβ₀, and the variance of each of its independent entries."""
    if isinstance(design.beta, Prior):
        return np.zeros(design.rank), design.beta.strength / design.p
    return design.beta @ design.spectrum.V, 0.0


def fit_moments(design: Design) -> tuple[Array, Array]:
    """Return the mean and the variances of the independent entries of b, least squares."""
    mean, variance = signal_moments(design)
    return mean, variance + design.noise_variance / (design.n * design.spectrum.eigenvalues)


@attrs.frozen(eq=False)
class Source:
    """The moments of the least squares fit b (in the basis V) and of its residual e."""

    mean: Array
    variances: Array
    residual_mean: Array
    residual_variances: Array

    @classmethod
    def averaged(cls, design: Design) -> "Source":
        """Over the noise, and over the prior if there is one."""
        spectrum, n, noise = design.spectrum, design.n, design.noise_variance
        mean, variances = fit_moments(design)
        unexplained = np.zeros(n)
        if design.rank < n - design.centred:
            leverages = np.einsum("ia,ia->i", spectrum.U, spectrum.U) + design.centred / n
            unexplained = np.maximum(1 - leverages, 0)
        return cls(mean, variances, np.zeros(n), noise * unexplained)

    @classmethod
    def given(cls, design: Design) -> "Source":
        """For the design's own y."""
        return cls(design.least_squares, np.zeros(design.rank), design.residual, np.zeros(design.n))

    @property
    def second_moment(self) -> Array:
        """E bbᵀ."""
        return np.outer(self.mean, self.mean) + np.diag(self.variances)

    def project(self, modes: Modes, clock: Clock) -> tuple[Array, Array]:
        """Return rates d_m and amplitudes, with ⟨Q_j, F(t)⟩ = c Σ_m amplitude_jm decay(d_m, t)."""
        terms = [(np.zeros(1), modes.basis.forms @ self.residual_variances[:, None])]
        if self.variances.any():
            terms.append(self._project_variances(modes, clock))
        if self.mean.any() or self.residual_mean.any():
            terms.append(self._project_mean(modes, clock))
        rates, amplitudes = zip(*terms, strict=True)
        return np.concatenate(rates), np.hstack(amplitudes) / modes.basis.packing.n

    def _project_variances(self, modes: Modes, clock: Clock) -> tuple[Array, Array]:
        basis, packing = modes.basis, modes.basis.packing
        s = packing.eigenvalues
        amplitudes = basis.forms @ (packing.columns**2).T
        for band, at, Q in zip(packing.bands, basis.positions, basis.vectors, strict=True):
            diagonal = Q[:, packing.row_starts[band.rows] - band.entries.start]
            amplitudes[at, band.rows] -= packing.n * s[band.rows] ** 2 * diagonal
        return clock.pair_rate(s, s), amplitudes * self.variances

    def _project_mean(self, modes: Modes, clock: Clock) -> tuple[Array, Array]:
        basis, packing = modes.basis, modes.basis.packing
        s = packing.eigenvalues
        # res(t) = e + A (b ∘ decay(s, t)) has few independent decays; e is the one of rate 0.
        nodes, interpolation = skeleton(s, clock, modes.shift)
        parts = interpolation * self.mean
        rates = np.append(0.0, nodes)
        residuals = np.vstack([self.residual_mean, parts @ packing.columns])
        gradients = np.vstack([np.zeros_like(s), parts * s]).T
        amplitudes = np.hstack(
            [basis.forms @ (row * residuals[index:]).T for index, row in enumerate(residuals)]
        )
        first, second = np.triu_indices(len(rates))
        for band, at, Q in zip(packing.bands, basis.positions, basis.vectors, strict=True):
            if len(Q):
                forms = packing.bilinear_forms(band, Q, gradients)
                amplitudes[at] -= packing.n * forms[:, first, second]
        amplitudes *= np.where(first == second, 1, 2)
        return clock.pair_rate(rates[first], rates[second]), amplitudes


def skeleton(rates: Array, clock: Clock, shift: float) -> tuple[Array, Array]:
    """Return a few of the `rates`, and P with decay(rates, t) ≈ decay(nodes, t) @ P at every t.

    Two decays have the inner product 1/D, a Cauchy matrix, so the relative error of each after
    projecting on the nodes is known exactly: a product with one factor for each node.
    """
    errors = np.ones_like(rates)
    nodes, interpolation = [], np.empty((0, len(rates)))
    while abs(errors[worst := np.abs(errors).argmax()]) > _INTERPOLATION_TOLERANCE:
        kernel = errors / (clock.pair_rate(rates, rates[worst]) + shift)
        new = kernel / kernel[worst]
        interpolation = np.vstack([interpolation - np.outer(interpolation[:, worst], new), new])
        errors = kernel * (rates - rates[worst]) * np.sqrt(1 + clock.step * shift)
        nodes.append(rates[worst])
    return np.array(nodes), interpolation
