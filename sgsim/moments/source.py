"""The source F(t) of the covariance, as a sum of exponentials.

F = c [Aᵀ diag(E res²) A/n - E ḡḡᵀ], where res is the residual of the mean path and ḡ its gradient.
"""

import attrs
import numpy as np

from sgsim.checks import Array
from sgsim.moments.basis import Basis
from sgsim.moments.clock import Clock
from sgsim.moments.projection import Decays
from sgsim.problem import Design

_INTERPOLATION_TOLERANCE = 1e-10


@attrs.frozen(eq=False)
class Source:
    """The moments of the least squares fit b (in the basis V) and of its residual e.

    The covariance of b is diag(`variances`), plus `covariance` under an uneven prior.
    """

    mean: Array
    variances: Array
    residual_mean: Array
    residual_variances: Array
    covariance: Array | None = None

    @classmethod
    def averaged(cls, design: Design) -> "Source":
        """Over the noise, and over the prior if there is one."""
        spectrum, n, noise = design.spectrum, design.n, design.noise_variance
        mean, variance, covariance = design.signal.in_basis(spectrum.directions)
        variances = variance + noise / (n * spectrum.eigenvalues)
        unexplained = np.zeros(n)
        if design.rank < n - design.centred:
            leverages = np.einsum("ia,ia->i", spectrum.U, spectrum.U)
            if design.centred:
                leverages += 1 / n
            unexplained = np.maximum(1 - leverages, 0)
        return cls(mean, variances, np.zeros(n), noise * unexplained, covariance)

    @classmethod
    def given(cls, design: Design) -> "Source":
        """For the design's own y."""
        return cls(design.least_squares, np.zeros(design.rank), design.residual, np.zeros(design.n))

    @property
    def second_moment(self) -> Array:
        """E bbᵀ."""
        moment = np.outer(self.mean, self.mean) + np.diag(self.variances)
        return moment if self.covariance is None else moment + self.covariance

    @property
    def squares(self) -> Array:
        """The diagonal of that."""
        uneven = 0.0 if self.covariance is None else np.diag(self.covariance)
        return self.mean**2 + self.variances + uneven

    def project(self, basis: Basis, clock: Clock, shift: float) -> Decays:
        """Return the source in `basis`, for the step of `clock` or any smaller one.

        A smaller step's decay, and a flow's, is an average of this one's at other times.
        """
        terms = [Decays.steady(basis.forms @ self.residual_variances)]
        if self.variances.any():
            terms.append(self._project_variances(basis))
        has_mean = self.mean.any() or self.residual_mean.any()
        if has_mean or self.covariance is not None:
            few = skeleton(basis.packing.eigenvalues, clock, shift)
            if has_mean:
                terms.append(self._project_mean(basis, *few))
            if self.covariance is not None:
                terms.append(_project_covariance(self.covariance, basis, *few))
        whole = Decays.joined(terms)
        return whole._replace(amplitudes=whole.amplitudes / basis.packing.n)

    def _project_variances(self, basis: Basis) -> Decays:
        packing = basis.packing
        s = packing.eigenvalues
        amplitudes = basis.forms @ (packing.columns**2).T
        for band, at, Q in zip(packing.bands, basis.positions, basis.vectors, strict=True):
            diagonal = Q[:, packing.row_starts[band.rows] - band.entries.start]
            amplitudes[at, band.rows] -= packing.n * s[band.rows] ** 2 * diagonal
        return Decays(s, s, amplitudes * self.variances)

    def _project_mean(self, basis: Basis, nodes: Array, interpolation: Array) -> Decays:
        packing = basis.packing
        s = packing.eigenvalues
        # res(t) = e + A (b ∘ decay(s, t)) has few independent decays; e is the one of rate 0.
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
        return Decays(rates[first], rates[second], amplitudes)


def _project_covariance(
    covariance: Array, basis: Basis, nodes: Array, interpolation: Array
) -> Decays:
    """Entry (a, b) decays as decay(s_a) decay(s_b), and each factor is a mix of a few nodes'."""
    packing = basis.packing
    s = packing.eigenvalues
    first, second = np.triu_indices(len(nodes))
    products, entries = packing.elementwise(np.outer(s, s)), packing.elementwise(covariance)
    amplitudes = np.empty((len(basis.forms), len(first)))
    for band, at, Q in zip(packing.bands, basis.positions, basis.vectors, strict=True):
        for position, vector in zip(at, Q, strict=True):
            felt = packing.weighted_grams(basis.forms[position][None])
            felt[:, band.entries] -= packing.n * products[band.entries] * vector
            felt *= entries
            forms = [
                packing.bilinear_forms(each, felt[:, each.entries], interpolation.T)[0]
                for each in packing.bands
            ]
            amplitudes[position] = np.sum(forms, axis=0)[first, second]
    return Decays(nodes[first], nodes[second], amplitudes * np.where(first == second, 1, 2))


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
