"""A design's rows, checked and prepared."""

import warnings
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from numpy.typing import ArrayLike, NDArray

from sgsim import checks
from sgsim.checks import Array, frozen
from sgsim.problem import labels
from sgsim.problem.metric import Form
from sgsim.problem.rounding import storage_error
from sgsim.problem.scaling import Columns, Scaling, held_out_rows
from sgsim.problem.spectrum import Spectrum, decompose, rank_at_equal_sizes
from sgsim.streams import stream

if TYPE_CHECKING:
    from sgsim.problem.reading import Encoding

# Columns whose sizes are within this factor do not hide one another, and need no second SVD.
_UNEVEN = 1e3


def _frozen_or_none(array: Array | None) -> Array | None:
    return None if array is None else frozen(array)


@attrs.frozen(eq=False)
class Data:
    """Everything about a design that comes before its spectrum and its signal."""

    X: Array = attrs.field(converter=frozen)
    y: Array | None = attrs.field(default=None, converter=_frozen_or_none)
    X_test: Array | None = attrs.field(default=None, converter=_frozen_or_none)
    y_test: Array | None = attrs.field(default=None, converter=_frozen_or_none)
    covariance: Form | None = None
    scaling: Scaling | None = None
    names: tuple[str, ...] | None = None
    source: str = "given features"
    notes: tuple[str, ...] = ()
    encoding: "Encoding | None" = None
    """How a table's columns became the features, if they came from a table."""
    raw: "Data | None" = None
    """The training rows before centring and scaling, if there was any."""

    @classmethod
    def check(
        cls,
        X: ArrayLike,
        y: ArrayLike | None,
        X_test: ArrayLike | None = None,
        y_test: ArrayLike | None = None,
    ) -> "Data":
        """Copy and check users' arrays."""
        labels.check_same_rows("y", y, "X", X)
        labels.check_same_rows("y_test", y_test, "X_test", X_test)
        rows, names = checks.matrix("X", X), labels.column_names(X)
        response = None if y is None else checks.vector("y", y, len(rows), "rows of X")
        if X_test is None:
            if y_test is not None:
                raise ValueError("y_test needs X_test")
            return cls(rows, response, names=names)
        test_rows, test_names = checks.matrix("X_test", X_test), labels.column_names(X_test)
        if test_rows.shape[1] != rows.shape[1]:
            raise ValueError(f"X_test has {test_rows.shape[1]} columns, but X has {rows.shape[1]}")
        test_rows = np.ascontiguousarray(test_rows[:, labels.order("X_test", test_names, names)])
        if y_test is None:
            return cls(rows, response, test_rows, names=names)
        test_response = checks.vector("y_test", y_test, len(test_rows), "rows of X_test")
        return cls(rows, response, test_rows, test_response, names=names)

    @property
    def centred(self) -> bool:
        return self.scaling is not None and self.scaling.centred

    def spectrum(self) -> Spectrum:
        """Decompose X, and warn if the sizes of its columns cost it a direction."""
        if not self.X.any():
            cause = "has only constant columns" if self.centred else "is all zero"
            raise ValueError(f"X {cause}, so there is nothing to fit")
        offset, rounding = None, storage_error((self.raw or self).X)
        if self.scaling:
            offset, rounding = self.scaling.offset, rounding / self.scaling.X.scale
        spectrum = decompose(self.X, offset, rounding)
        rank = len(spectrum.eigenvalues)
        if rank < min(len(self.X) - self.centred, self.X.shape[1]):
            sizes = np.abs(self.X).max(axis=0)
            least, most = sizes[sizes > 0].min(), sizes.max()
            if most > _UNEVEN * least and rank_at_equal_sizes(self.X, offset, rounding) > rank:
                warnings.warn(
                    f"The columns of X range in size from {least:.1e} to {most:.1e}, so the "
                    f"smallest are lost in rounding error, and the rank is only {rank}. Rescale "
                    "them, as Design.from_data does with standardize=True.",
                    stacklevel=4,
                )
        return spectrum

    def test_rows(self) -> tuple[Array, Array]:
        """Return X_test and y_test, which must exist."""
        if self.X_test is None or self.y_test is None:
            raise ValueError(
                "test error needs test rows: give the design X_test and y_test, or test_fraction"
            )
        return self.X_test, self.y_test

    def hold_out(self, rows: NDArray[np.bool_]) -> "Data":
        """Return the data with these `rows` as the test rows, and the others to train on."""
        assert self.y is not None
        X, y = self.X, self.y
        return attrs.evolve(self, X=X[~rows], y=y[~rows], X_test=X[rows], y_test=y[rows])

    def prepare(
        self, standardize: bool, intercept: bool, test_fraction: float = 0.0, seed: int = 0
    ) -> "Data":
        """Hold out rows, then centre and scale by what the other rows show."""
        if self.y is None:
            raise ValueError("y must be a response for each row of X, not None")
        standardize = checks.flag("standardize", standardize)
        intercept = checks.flag("intercept", intercept)
        test = held_out_rows(len(self.X), test_fraction, stream("held-out rows", seed))
        if test.any():
            if self.X_test is not None:
                raise ValueError("X_test and test_fraction are two different splits; give only one")
            return self.hold_out(test).prepare(standardize, intercept)
        scaling = Scaling(
            Columns.fit(self.X, centre=intercept, standardize=standardize),
            Columns.fit(self.y, centre=intercept, standardize=False),
            intercept,
            standardize,
        )
        done = [word for word, on in (("centred", intercept), ("scaled", standardize)) if on]
        return attrs.evolve(
            self,
            X=np.ascontiguousarray(scaling.X(self.X, training=True)),
            y=scaling.y(self.y, training=True),
            X_test=None if self.X_test is None else scaling.X(self.X_test, training=False),
            y_test=None if self.y_test is None else scaling.y(self.y_test, training=False),
            scaling=scaling,
            raw=Data(self.X, self.y, names=self.names),
            source=", ".join([self.source, *done]),
        )

    def check_coef(self, coef: ArrayLike) -> Array:
        """Return a user's coefficients, of shape (..., p)."""
        values, p = checks.floats("coef", coef), self.X.shape[1]
        if values.shape[-1:] != (p,):
            raise ValueError(f"coef has shape {values.shape}, but the design has {p} features")
        return values

    def original_units(self, coef: ArrayLike) -> tuple[Array, Any]:
        """Return coefficients and an intercept for the rows before centring and scaling."""
        values = self.check_coef(coef)
        if self.scaling is None:
            return values, np.zeros(values.shape[:-1])[()]
        return self.scaling.undo(values)

    def predict(self, coef: Array, rows: Array) -> Array:
        """Return predictions in the target's units, for `rows` of features in their own."""
        if self.scaling is None:
            return coef @ rows.T
        return coef @ self.scaling.X(rows, training=False).T + self.scaling.y.mean
