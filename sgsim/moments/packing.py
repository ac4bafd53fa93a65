"""Symmetric r×r matrices as vectors, and the two products from which batch noise is made."""

import attrs
import numpy as np
from numpy.typing import NDArray

from sgsim.checks import Array, LimitError
from sgsim.problem import Spectrum

MOST_RANK = 5000
# Within one band the eigenvalues differ by at most this factor.
_BAND_RATIO = 10.0
# Products go panel by panel, which skips most of the redundant lower triangle.
_PANEL_ROWS = 64


@attrs.frozen(eq=False)
class _Panel:
    rows: slice
    entries: slice  # where it lies in a packed vector
    index: NDArray[np.intp]  # where those entries lie in the flattened M[rows, rows.start:]


@attrs.frozen(eq=False)
class Band:
    """Rows of the upper triangle whose eigenvalues are alike, and so are their rates D_ab."""

    rows: slice
    entries: slice
    panels: list[_Panel]


def check_rank(spectrum: Spectrum) -> None:
    """Refuse a design whose r×r matrices would not fit in memory."""
    if (rank := len(spectrum.eigenvalues)) > MOST_RANK:
        raise LimitError(
            f"X has rank {rank:,}, past the limit of {MOST_RANK:,} for exact moments; use fewer "
            "rows or features, or simulate with sample()"
        )


class Packing:
    """Packs the upper triangle row by row, scaled so that dot products are Frobenius products."""

    def __init__(self, spectrum: Spectrum) -> None:
        check_rank(spectrum)
        self.eigenvalues = s = spectrum.eigenvalues
        self.columns = np.ascontiguousarray(spectrum.rows.T)
        self.rank, self.n = r, _ = self.columns.shape
        self._upper = np.triu(np.ones((r, r), dtype=bool))
        self.row_starts = np.concatenate([[0], np.cumsum(np.arange(r, 0, -1))])
        self._fold = np.full(self.row_starts[-1], np.sqrt(2))
        self._fold[self.row_starts[:-1]] = 1
        self.bands: list[Band] = []
        start = 0
        while start < r:
            stop = int(np.count_nonzero(s * _BAND_RATIO >= s[start]))
            edges = np.linspace(start, stop, 1 + -(-(stop - start) // _PANEL_ROWS)).astype(int)
            panels = [
                _Panel(slice(i, j), self._entries(i, j), np.flatnonzero(self._upper[i:j, i:]))
                for i, j in zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True)
            ]
            self.bands.append(Band(slice(start, stop), self._entries(start, stop), panels))
            start = stop

    def _entries(self, start: int, stop: int) -> slice:
        return slice(int(self.row_starts[start]), int(self.row_starts[stop]))

    def pack(self, matrix: Array) -> Array:
        """Return a symmetric matrix as a vector."""
        return self.elementwise(matrix) * self._fold

    def elementwise(self, factors: Array) -> Array:
        """Return the vector by which to multiply a packed M, to get `factors ∘ M`."""
        return factors[self._upper]

    def row_forms(self, band: Band, vectors: Array) -> Array:
        """Return diag(A M Aᵀ), of shape (k, n), for k matrices that are zero outside `band`."""
        forms = np.zeros((len(vectors), self.n))
        for panel in band.panels:
            product = self._multiply(band, panel, vectors, self.columns)
            forms += np.einsum("kai,ai->ki", product, self.columns[panel.rows])
        return forms

    def bilinear_forms(self, band: Band, vectors: Array, G: Array) -> Array:
        """Return GᵀMG, of shape (k, l, l), for k matrices that are zero outside `band`."""
        forms = np.zeros((len(vectors), G.shape[1], G.shape[1]))
        for panel in band.panels:
            forms += G[panel.rows].T @ self._multiply(band, panel, vectors, G)
        return (forms + forms.transpose(0, 2, 1)) / 2

    def _multiply(self, band: Band, panel: _Panel, vectors: Array, right: Array) -> Array:
        """Return the panel's rows of T @ right, where T is triangular and T + Tᵀ = 2M."""
        rows, offset = panel.rows, band.entries.start
        height, width = rows.stop - rows.start, self.rank - rows.start
        own = vectors[:, panel.entries.start - offset : panel.entries.stop - offset]
        blocks = np.zeros((len(vectors), height * width))
        for block, vector in zip(blocks, own * self._fold[panel.entries], strict=True):
            block[panel.index] = vector
        product = blocks.reshape(-1, width) @ right[rows.start :]
        return product.reshape(len(vectors), height, -1)

    def weighted_grams(self, weights: Array) -> Array:
        """Return Aᵀ diag(w) A, packed, for each row w of `weights`."""
        grams = np.empty((len(weights), len(self._fold)))
        for panel in (panel for band in self.bands for panel in band.panels):
            left = (weights[:, None, :] * self.columns[panel.rows]).reshape(-1, self.n)
            blocks = left @ self.columns[panel.rows.start :].T
            grams[:, panel.entries] = blocks.reshape(len(weights), -1).take(panel.index, axis=1)
        grams *= self._fold
        return grams
