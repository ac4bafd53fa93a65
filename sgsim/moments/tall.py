"""Plain SGD on many rows of few features: one pass over the rows serves every step and batch size.

There is then nothing to project. The batch noise is a small matrix on the pairs of directions.
"""

from weakref import WeakKeyDictionary

import attrs
import numpy as np
from numpy.typing import NDArray

from sgsim.checks import Array
from sgsim.moments.projection import Decays, Projection
from sgsim.moments.source import Source
from sgsim.problem import Design

# The work grows as the sixth power of the rank. Past this, or on fewer rows, projecting is quicker.
_MOST_RANK, _FEWEST_ROWS = 16, 256
_ROWS_AT_ONCE = 1024
_KNOWN: "WeakKeyDictionary[Design, Tall]" = WeakKeyDictionary()


@attrs.frozen(eq=False)
class Tall:
    """The fourth moments of a design's rows, with symmetric matrices packed as `Packing` does.

    Attributes
    ----------
    noise : (pairs, pairs) array
        M ↦ Aᵀ diag(diag(A M Aᵀ)) A/n - S M S.
    cross : (pairs, r) array
        Aᵀ diag(e ∘ A_c) A/n for each column c of A, where e is the residual of least squares.
    rest : (pairs,) array
        Aᵀ diag(e²) A/n.
    """

    eigenvalues: Array
    first: NDArray[np.intp]
    second: NDArray[np.intp]
    noise: Array
    cross: Array
    rest: Array

    @classmethod
    def of(cls, design: Design) -> "Tall | None":
        """Return the moments of `design`, computed once; None if it is not tall."""
        if design.rank > _MOST_RANK or design.n < _FEWEST_ROWS:
            return None
        if design not in _KNOWN:
            _KNOWN[design] = cls._measure(design)
        return _KNOWN[design]

    @classmethod
    def _measure(cls, design: Design) -> "Tall":
        s = design.spectrum.eigenvalues
        first, second = np.triu_indices(design.rank)
        pairs = len(first)
        width = pairs + design.rank + 1  # the three kinds of product below
        sums = np.zeros((width, width))
        for start in range(0, design.n, _ROWS_AT_ONCE):
            part = slice(start, start + _ROWS_AT_ONCE)
            columns, residual = design.spectrum.rows[part].T.copy(), design.residual[part]
            products = np.vstack(
                [columns[first] * columns[second], columns * residual, residual**2]
            )
            sums += products @ products.T
        fold = _fold(first, second)
        means = fold[:, None] * sums[:pairs] / design.n
        noise = means[:, :pairs] * fold - np.diag(s[first] * s[second])
        return cls(s, first, second, noise, means[:, pairs:-1], means[:, -1])

    def pack(self, matrix: Array) -> Array:
        return matrix[self.first, self.second] * _fold(self.first, self.second)

    def largest_stable_step(self, batch_factor: float, discrete: bool, rounding: float) -> float:
        """See the function of this name."""
        first, second = self.eigenvalues[self.first], self.eigenvalues[self.second]
        growth = batch_factor * self.noise + discrete * np.diag(first * second)
        scale = (first + second) ** -0.5
        top = float(np.linalg.eigvalsh(scale[:, None] * growth * scale)[-1])
        return 1 / top if top > rounding else np.inf

    def projection(self, design: Design, weight: Array, given: bool) -> Projection:
        """Return the whole equation, with its source on average or `given` the design's own y."""
        s = self.eigenvalues
        first, second = s[self.first], s[self.second]
        source = Source.given(design) if given else Source.averaged(design)
        # The mean's residual is e + A (b ∘ decay), so its square has three kinds of decay.
        terms = [Decays(first, second, self.noise * self.pack(source.second_moment))]
        if given:
            terms += [
                Decays(s, np.zeros_like(s), 2 * self.cross * source.mean),
                Decays.steady(self.rest),
            ]
        else:
            A = design.spectrum.rows
            terms.append(Decays.steady(self.pack((A.T * source.residual_variances) @ A) / design.n))
        sums, products = np.diag(first + second), np.diag(first * second)
        sources = {given: Decays.joined(terms)}
        return Projection(sums, products, self.noise, self.pack(weight), sources)


def _fold(first: NDArray[np.intp], second: NDArray[np.intp]) -> Array:
    """An entry off the diagonal stands for two."""
    return np.where(first == second, 1, np.sqrt(2))
