"""Orthonormal columns that may be kept as a product, and multiplied out only if they are needed."""

from functools import cached_property

import attrs
import numpy as np

from sgsim.checks import Array, frozen


@attrs.frozen(eq=False)
class Directions:
    """The columns of `span @ mixing`, or of `span` if there is no `mixing`.

    For a wide X, V is Xᵀ times a small matrix. Forming it costs as much as the rest of the SVD and
    doubles the design's memory, and a filter's path and risk can do without.
    """

    span: Array
    mixing: Array | None = None

    @cached_property
    def matrix(self) -> Array:
        product = self.span if self.mixing is None else self.span @ self.mixing
        return frozen(np.ascontiguousarray(product))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.span), (self.span if self.mixing is None else self.mixing).shape[1]

    def to_basis(self, vectors: Array) -> Array:
        """Return `vectors @ matrix`."""
        return vectors @ self.span if self.mixing is None else vectors @ self.span @ self.mixing

    def from_basis(self, coordinates: Array) -> Array:
        """Return `coordinates @ matrix.T`."""
        return (coordinates if self.mixing is None else coordinates @ self.mixing.T) @ self.span.T
