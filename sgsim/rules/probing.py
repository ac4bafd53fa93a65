"""Reading an author's `update` as coefficients, and refusing one that has none."""

from collections.abc import Callable
from typing import Any, NoReturn, TypeAlias

import attrs
import numpy as np

from sgsim.checks import Array
from sgsim.rules.coefficients import Coefficients

#: `IterativeEstimator.update`, bound to its estimator.
UpdateFunction: TypeAlias = Callable[[tuple[Array, ...], Callable[[Array], Array], Any, Any], Any]

# Besides unit vectors, an update meets states of these sizes, where a clip or a floor would show.
_SIZES = np.array([-1e-30, 0.37, 1e30, -1e30])
_ROUNDING = 1e-9
# Once an update is refused, results that differ by less than this count as equal in saying why.
_EQUAL = 1e-12
_INSTEAD = "For any other method, subclass sgsim.Estimator and write `Estimator.trajectory`."
_NOT_SCALARS = (
    "gets arrays, also as `step` and `k`, so it cannot use them in `if`, `min`, `max` or `math`; "
    "use np.where, np.minimum, np.sqrt and their like"
)
# Words in Python's or NumPy's own message, and what they say about the update.
_MISTAKES = {
    "truth value": _NOT_SCALARS,
    "Python scalars": _NOT_SCALARS,
    "values to unpack": "unpacks more or fewer values than the state has; set the class's `slots`",
    "broadcast": f"must treat all coordinates alike, and so work on any number of them. {_INSTEAD}",
    "out of bounds": "looks up a table that ends, but is tried at k up to 5000 and at every k of "
    "a run; index it by np.minimum(k, len(table) - 1)",
}


class _Unread:
    """Stands in for k. Arithmetic on it raises by itself, and these uses are made to."""

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        raise TypeError("k was read")

    __eq__ = __ne__ = __bool__ = __array__ = __hash__ = _refuse


@attrs.frozen(eq=False)
class Probe:
    """Calls `function`, the update of the estimator `name`, on states of its own choosing."""

    function: UpdateFunction
    slots: int
    name: str

    def reads_k(self, step: float) -> bool:
        """Return whether the update uses k at all."""
        try:
            self._call(np.ones((self.slots + 1, 1)), np.float64(step), _Unread())
        except Exception:  # any other fault shows again when it is called with a real k
            return True
        return False

    def coefficients(self, steps: Array, k: Array) -> Coefficients:
        """Return the coefficients of each step of size `steps`, taken after `k` others."""
        count = self.slots + 1
        mixed = np.sqrt(np.arange(1.0, count + 1))[:, None] * _SIZES
        inputs = np.hstack([np.eye(count), mixed])
        outputs = self._call(np.repeat(inputs[..., None], len(k), axis=2), steps, k)
        # Rows: the next state, then the point. Columns: the state, then the gradient.
        matrices = outputs[:, :count].transpose(2, 0, 1)
        if not (finite := np.isfinite(matrices).all(axis=(1, 2))).all():
            raise ValueError(
                f"{self.name}: `update` gives NaN or inf at k={k[~finite][0]:.0f}. Look for a "
                f"division by k = 0. An update must be linear. {_INSTEAD}"
            )
        if not _agrees(outputs[:, count:].transpose(2, 0, 1), matrices, mixed):
            self._refuse(steps, k, width=len(k))
        change = matrices[:, :-1, :-1] - np.eye(self.slots)
        return Coefficients(change, -matrices[:, :-1, -1], matrices[:, -1, :-1])

    def check_coordinates(self, step: float, k: float, width: int) -> None:
        """Refuse an update that does not do the same to each of `width` coordinates alone."""
        count, size, at = self.slots + 1, np.float64(step), np.float64(k)
        units = np.eye(count)[..., None]
        matrix = np.array([self._call(unit.repeat(width, 1), size, at)[:, 0] for unit in units]).T
        # Each size has a call of its own, since a clip by the norm would scale them all alike.
        for inputs in _SIZES[:, None, None] * _uneven(count, width):
            outputs = self._call(inputs, size, at)
            if np.isfinite(matrix).all() and not _agrees(outputs, matrix, inputs):
                self._refuse(size, at, width)

    def _refuse(self, step: Any, k: Any, width: int) -> NoReturn:
        """Raise for an update that no coefficients describe, and say why."""
        first = _uneven(self.slots + 1, width)
        second = first[::-1, ::-1] ** 2
        one, other = self._call(first, step, k), self._call(second, step, k)
        is_linear = all(
            np.allclose(
                self._call(size * (first + second), step, k) / size, one + other, atol=_EQUAL
            )
            for size in _SIZES
        )
        even = self._call(np.ones_like(first), step, k)
        mirrored = self._call(first[:, ::-1], step, k)[:, ::-1]
        alone = self._call(np.where(np.arange(width) == 0, first, 0), step, k)
        is_alike = np.allclose(even, even[:, :1], rtol=_EQUAL, atol=0) and np.allclose(
            mirrored, one
        )
        is_one_step = np.ndim(k) == 0
        if is_linear and is_one_step and not (is_alike and not alone[:, 1:].any()):
            cause = "treats coordinates differently, or mixes them"
        else:
            cause = "is not linear in its state and the gradient"
        raise ValueError(
            f"{self.name}: `update` {cause}. Exact risk needs a linear update that treats all "
            f"coordinates alike. {_INSTEAD}"
        )

    def _call(self, inputs: Array, step: Any, k: Any) -> Array:
        """Map a state and a gradient to the next state and the gradient's point."""
        points: list[Array] = []

        def gradient(point: Array) -> Array:
            points.append(np.array(point, dtype=float))  # the update may go on to write into it
            return np.array(inputs[-1])

        try:
            with np.errstate(all="ignore"):
                state = self.function(tuple(inputs[:-1].copy()), gradient, step, k)
        except (IndexError, ValueError, TypeError) as error:
            if (
                needs_whole_k(error)
                and isinstance(k, np.ndarray | np.generic)
                and k.dtype.kind == "f"
            ):
                return self._call(inputs, step, k.astype(np.int64))
            for sign, advice in _MISTAKES.items():
                if sign in str(error):
                    raise ValueError(f"{self.name}: `update` {advice}") from error
            raise
        if len(points) != 1:
            how = "never calls `gradient`" if not points else "calls `gradient` twice or more"
            raise ValueError(f"{self.name}: `update` {how}, but must call it once. {_INSTEAD}")
        if not isinstance(state, tuple | list) or len(state) != self.slots:
            raise ValueError(
                f"{self.name}: `update` must return a tuple of {self.slots}, the class's `slots`"
                + ("; write `return (beta,)`" if self.slots == 1 else "")
            )
        outputs = np.empty_like(inputs)
        for index, value in enumerate([*state, *points]):
            outputs[index] = value
        return outputs


def needs_whole_k(error: Exception) -> bool:
    """k is a float, so that k ** -1 and k ** 3 are safe, unless this error asks for an integer."""
    return isinstance(error, IndexError) or "ufunc" in str(error)


def _uneven(count: int, width: int) -> Array:
    """Return `count` vectors with entries of both signs, and no pattern."""
    return np.random.default_rng(0).uniform(-2, 2, (count, width))


def _agrees(outputs: Array, matrices: Array, inputs: Array) -> bool:
    allowed = _ROUNDING * (np.abs(matrices) @ np.abs(inputs))
    return bool((np.abs(outputs - matrices @ inputs) <= allowed).all())
