"""A small basis for the solutions Y of (z + 𝒦)Y = W, at every shift z that matters.

𝒦(M) = D ∘ M - 𝒩(M) drives the covariance, and 𝒩(M) = c [Aᵀ diag(diag(A M Aᵀ)) A/n - S M S] is
the batch noise. Each basis vector lives in one band of rates. That keeps the projection of 𝒦
graded, so that its slow modes keep their relative accuracy however large L/μ is, and lets one
product with A serve every band.
"""

import numpy as np

from sgsim.checks import Array
from sgsim.moments.clock import Clock
from sgsim.moments.floats import TINY
from sgsim.moments.packing import Packing

# A new vector is left out if its squared size is below this share of the error allowed, or if
# orthogonalising left less than this share of it, which is then rounding error.
_NEGLIGIBLE, _CANCELLED = 0.1, 1e-20
_FIRST_ROWS = 24  # a buffer's first size


class Basis:
    """Orthonormal packed matrices Q, with 𝒦 and W projected on them.

    Attributes
    ----------
    vectors, positions : lists, by band
        The band's vectors, as rows, and their places in the order of the whole basis.
    forms : (size, n) array
        diag(A Q Aᵀ) for each vector.
    sums, products, feedback : (size, size) arrays
        The projections of (s_a + s_b) ∘ M, of S M S, and of the first term of 𝒩(M)/c.
    fineness : float
        The share of the usual tolerance that W needs.
    operator, target
        The projections of 𝒦, as last set by `aim`, and of W.
    """

    def __init__(self, packing: Packing, weight: Array, fineness: float = 1.0) -> None:
        s = packing.eigenvalues
        self.packing, self.fineness = packing, fineness
        self._sums = packing.elementwise(s[:, None] + s)
        self._products = products = packing.elementwise(np.outer(s, s))
        # Errors must be small in two norms, with these squared weights. The noise feels an entry
        # of Y in proportion to √(s_a s_b); the rates θ feel all entries of a row alike.
        self._norms = np.array([products, np.repeat(s**2, np.diff(packing.row_starts))])
        self._weight = packing.pack(weight)
        self._band_starts = np.array([band.entries.start for band in packing.bands])
        self.vectors = [np.empty((0, b.entries.stop - b.entries.start)) for b in packing.bands]
        self.positions = [np.empty(0, dtype=np.intp) for _ in packing.bands]
        self.forms = np.empty((0, packing.n))
        self.sums = self.products = self.feedback = np.empty((0, 0))
        self.target = np.empty(0)
        # The first step's variance is ⟨W, F⟩, which may be far below ‖W‖‖F‖. So W is held exactly.
        parts = enumerate(self._weight[None, band.entries] for band in packing.bands)
        self._extend({k: part / size for k, part in parts if (size := np.linalg.norm(part))})

    def aim(self, clock: Clock, noise: float) -> None:
        """Choose the 𝒦 that `improve` works on. What the basis has gained for another, it keeps."""
        self._step, self._noise = clock.step, noise
        self.rates = self._sums - clock.step * self._products
        self._diagonal = self.rates + noise * self._products

    @property
    def operator(self) -> Array:
        return self.sums + (self._noise - self._step) * self.products - self._noise * self.feedback

    def improve(self, z: complex, tolerance: float) -> float:
        """Add what the solution at z lacks, and return its error over the tolerance, or else 0."""
        packing = self.packing
        solved = np.linalg.solve(self.operator + z * np.eye(len(self.target)), self.target)
        parts = np.array([solved.real, solved.imag])
        Y = np.hstack(
            [parts[:, at] @ Q for at, Q in zip(self.positions, self.vectors, strict=True)]
        )
        forms = self._noise * (parts @ self.forms)
        residual = packing.weighted_grams(forms / packing.n)
        residual -= (self._diagonal + z.real) * Y
        residual[0] += self._weight + z.imag * Y[1]
        residual[1] -= z.imag * Y[0]

        shifted = self.rates + z.real
        inverse_square = 1 / (shifted**2 + z.imag**2)
        errors = self._band_sizes(np.einsum("ke,ke,e->e", residual, residual, inverse_square))
        # A band is judged against its own part of Y, or against what the noise feeds into it.
        fed = self._norms[0, self._band_starts] ** 2 * inverse_square[self._band_starts]
        fed *= np.vdot(forms, forms) / packing.n
        allowed = tolerance**2 * (self._band_sizes(np.einsum("ke,ke->e", Y, Y)) + fed)

        added = {}
        for number in np.flatnonzero((errors > allowed).any(axis=0)).tolist():
            entries = packing.bands[number].entries
            real, imaginary = residual[:, entries] * inverse_square[entries]
            rates = shifted[entries]
            steps = np.array([real * rates + imaginary * z.imag, imaginary * rates - real * z.imag])
            if len(new := self._orthonormalise(number, steps, _NEGLIGIBLE * allowed[:, number])):
                added[number] = new
        if not added:
            return 0.0
        self._extend(added)
        return float(np.sqrt(np.max(errors / (allowed + tolerance**2 * errors + TINY))))

    def _band_sizes(self, squares: Array) -> Array:
        """Return the squared size of each band in each norm."""
        sizes = [
            self._norms[:, band.entries] @ squares[band.entries] for band in self.packing.bands
        ]
        return np.array(sizes).T

    def _orthonormalise(self, number: int, steps: Array, negligible: Array) -> Array:
        """Return what is new and not negligible in the two `steps`, as orthonormal rows."""
        old, norms = self.vectors[number], self._norms[:, self.packing.bands[number].entries]
        before = np.einsum("ke,ke->k", steps, steps)
        steps -= (steps @ old.T) @ old
        kept: list[Array] = []
        for step, size in zip(steps, before, strict=True):
            for _ in range(2):  # orthogonalise twice, since the first pass may cancel
                for other in kept:
                    step -= (other @ step) * other
            left = step @ step
            if left > _CANCELLED * size and (norms @ step**2 > negligible).any():
                kept.append(step / np.sqrt(left))
        new = np.array(kept)
        if kept:  # a second pass mends what cancellation did to the first
            new -= (new @ old.T) @ old
        return new

    def _extend(self, added: dict[int, Array]) -> None:
        packing, old = self.packing, len(self.target)
        size = old + sum(map(len, added.values()))
        maps = np.zeros((3, size, size))
        maps[:, :old, :old] = self.sums, self.products, self.feedback
        target, start = [self.target], old
        for number, new in added.items():
            band, stop = packing.bands[number], start + len(new)
            self.vectors[number] = Q = _appended(self.vectors[number], new)
            self.positions[number] = at = np.append(self.positions[number], np.arange(start, stop))
            images = np.vstack([new * self._sums[band.entries], new * self._products[band.entries]])
            maps[:2, start:stop, at] = (images @ Q.T).reshape(2, len(new), -1)
            self.forms = _appended(self.forms, packing.row_forms(band, new))
            target.append(new @ self._weight[band.entries])
            start = stop
        self.target = np.concatenate(target)
        maps[2, old:] = self.forms[old:] @ self.forms.T / packing.n
        symmetric = np.where(np.tri(size, dtype=bool), maps, maps.swapaxes(1, 2))
        self.sums, self.products, self.feedback = symmetric


def _appended(rows: Array, new: Array) -> Array:
    """Return `rows` followed by `new`, as a view of a buffer that has room to spare."""
    buffer, size = rows.base, len(rows) + len(new)
    if buffer is None or len(buffer) < size:
        buffer = np.empty((max(2 * size, _FIRST_ROWS), rows.shape[1]))
        buffer[: len(rows)] = rows
    buffer[len(rows) : size] = new
    return buffer[:size]
