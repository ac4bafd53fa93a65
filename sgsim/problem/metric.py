"""The weight W of a risk E (β̂ - β₀)ᵀ W (β̂ - β₀), with no p×p matrix that the user did not give."""

import abc
from functools import cached_property

import attrs
import numpy as np
from numpy.typing import ArrayLike

from sgsim import checks
from sgsim.checks import Array, frozen
from sgsim.problem.spectrum import Spectrum

METRICS = ("estimation", "in_sample", "prediction")


@attrs.frozen(eq=False)
class Form(abc.ABC):
    """A symmetric p×p matrix W."""

    @abc.abstractmethod
    def apply(self, vectors: Array) -> Array:
        """Return `vectors @ W`."""

    def image(self, vectors: Array) -> Array:
        """Return the linear map of the rows on which `dot` works."""
        return vectors

    def dot(self, left: Array, right: Array) -> Array:
        """Return lᵀWr for each pair of rows, given their images."""
        products: Array = np.vecdot(self.apply(left), right)
        return products

    @abc.abstractmethod
    def entries(self) -> Array:
        """Return the diagonal of W."""


@attrs.frozen(eq=False)
class Diagonal(Form):
    """W = diag(diagonal) + constant 11ᵀ."""

    diagonal: Array
    constant: float = 0.0

    def apply(self, vectors: Array) -> Array:
        product = vectors * self.diagonal
        product += self.constant * vectors.sum(axis=-1, keepdims=True)
        return product

    def dot(self, left: Array, right: Array) -> Array:
        if np.ptp(self.diagonal):
            return super().dot(left, right)
        products: Array = self.diagonal[0] * np.vecdot(left, right)
        if self.constant:
            products += self.constant * left.sum(axis=-1) * right.sum(axis=-1)
        return products

    def entries(self) -> Array:
        return self.diagonal + self.constant if self.constant else self.diagonal


@attrs.frozen(eq=False)
class Dense(Form):
    """W as given."""

    matrix: Array

    def apply(self, vectors: Array) -> Array:
        return vectors @ self.matrix

    def entries(self) -> Array:
        return np.diag(self.matrix)


@attrs.frozen(eq=False)
class Gram(Form):
    """W = XᵀX/n."""

    X: Array

    @cached_property
    def factor(self) -> Array:
        """F with FᵀF = W, and no more rows than columns."""
        n, p = self.X.shape
        factor: Array = np.asarray(np.linalg.qr(self.X, mode="r") if n > p else self.X) / np.sqrt(n)
        return factor

    def apply(self, vectors: Array) -> Array:
        return (vectors @ self.factor.T) @ self.factor

    def image(self, vectors: Array) -> Array:
        return vectors @ self.factor.T

    def dot(self, left: Array, right: Array) -> Array:
        products: Array = np.vecdot(left, right)
        return products

    def entries(self) -> Array:
        squares: Array = np.einsum("ij,ij->j", self.X, self.X)
        return squares / len(self.X)


def covariance_form(covariance: ArrayLike, p: int) -> Form:
    """Check a user's covariance, which is a matrix or its diagonal."""
    given = checks.finite("covariance", covariance)
    if given.shape == (p,):
        if (given < 0).any():
            raise ValueError(f"covariance has the negative variance {given.min():g}")
        return Diagonal(given)
    if given.shape != (p, p):
        raise ValueError(
            f"covariance has shape {given.shape}, but X has {p} columns: "
            f"pass a {p}×{p} matrix or its diagonal"
        )
    slack = 1e-6 * np.abs(given).max()  # admits a matrix that was rounded to float32
    if np.abs(given - given.T).max() > slack:
        raise ValueError("covariance is not symmetric")
    if (least := np.linalg.eigvalsh(given)[0]) < -slack * np.sqrt(p):
        raise ValueError(f"covariance is not positive semidefinite: an eigenvalue is {least:g}")
    return Dense((given + given.T) / 2)


@attrs.frozen(eq=False, repr=False)
class Metric:
    """A metric's weight W on one problem. Get it from the problem's method `metric`.

    Attributes
    ----------
    name : str
    diagonal : (r,) array
        The diagonal of `weight`.
    outside_trace : float
        tr W - tr VᵀWV, the weight of the directions outside the row space of X.

    Examples
    --------
    >>> import sgsim
    >>> metric = sgsim.Design([[2.0, 0], [0, 1]]).metric("in_sample")
    >>> metric.diagonal.round(6).tolist()
    [2.0, 0.5]
    """

    name: str
    diagonal: Array
    outside_trace: float
    _form: Form
    _dense: Array | None = None

    @classmethod
    def build(cls, name: str, form: Form, spectrum: Spectrum, diagonal: Array | None) -> "Metric":
        """Put `form` in the basis V. Where that is known to give a `diagonal`, use it as it is."""
        (p, rank), dense = spectrum.directions.shape, None
        if diagonal is None:
            dense = form.apply(spectrum.V.T) @ spectrum.V
            dense = frozen((dense + dense.T) / 2)
            diagonal = np.diag(dense)
        outside = 0.0
        if name != "in_sample" and p > rank:
            trace = float(form.entries().sum())
            outside = trace - float(diagonal.sum())
            if outside < 1e-12 * trace:
                outside = 0.0  # all that the subtraction left is rounding error
        return cls(name, frozen(diagonal), outside, form, dense)

    @cached_property
    def weight(self) -> Array:
        """VᵀWV, the weight in the basis V, of shape (r, r)."""
        checks.result_size("the rank, or use `diagonal`", len(self.diagonal) ** 2)
        return frozen(np.diag(self.diagonal)) if self._dense is None else self._dense

    @property
    def feature_weights(self) -> Array:
        """The diagonal of W."""
        return self._form.entries()

    def apply(self, coefficients: Array) -> Array:
        """Return `coefficients @ W`, for an array of shape (..., p)."""
        return self._form.apply(coefficients)

    def inner(self, left: Array, right: Array) -> Array:
        """Return lᵀWr along the last axis of two arrays of one shape (..., p)."""
        image = self.image(left)
        return self.dot(image, image if right is left else self.image(right))

    def image(self, coefficients: Array) -> Array:
        """Return the costly half of `inner`. It is linear, so differences need no images anew."""
        rows = coefficients.reshape(-1, coefficients.shape[-1])
        images = self._form.image(rows)
        return images.reshape(*coefficients.shape[:-1], images.shape[-1])

    def dot(self, left: Array, right: Array) -> Array:
        """Return `inner`, given the two arrays' images."""
        rows = left.reshape(-1, left.shape[-1])
        return self._form.dot(rows, right.reshape(rows.shape)).reshape(left.shape[:-1])

    def square(self, image: Array) -> Array:
        """Return `dot` of an image with itself."""
        return self.dot(image, image)

    def __repr__(self) -> str:
        return f"Metric({self.name!r})"
