"""Crossing many steps at once, where a recursion's solution is smooth in k.

On a block of H steps the solution is taken to be a polynomial, which obeys the recursion at a few
whole steps: Radau's points, rounded. As in Radau's method, modes that die within the block do no
harm, however long it is.
"""

import math
from collections.abc import Sequence

import attrs
import numpy as np
from numpy.polynomial import chebyshev, legendre
from numpy.typing import NDArray

from sgsim.checks import Array

DEGREE = 9
# By the time that blocks are this long, a schedule may have left the estimate's variance far below
# a velocity's. A second solve, for the residual, keeps the small entries accurate.
_REFINED = 1e9
# Radau's knots on (0, 1] are the roots of the difference of the last two Legendre polynomials.
_RADAU = (legendre.legroots([0] * (DEGREE - 1) + [-1, 1]) + 1) / 2
_ORDERS = np.arange(1, DEGREE + 1)
# Taylor's terms for Chebyshev series. With them x(k + 1) - x(k) is formed without a subtraction.
_TAYLOR = np.array(
    [
        np.pad(chebyshev.chebder(np.eye(DEGREE + 1), order), ((0, order), (0, 0)))
        / math.factorial(order)
        for order in _ORDERS.tolist()
    ]
)


@attrs.frozen(eq=False)
class Block:
    """The steps from `start` on. Its *values* are those at `start`, and then at each of `knots`.

    Attributes
    ----------
    knots : (P,) array
        The counts at which the recursion is imposed.
    differences : (P, P + 1) array
        Maps values to x(k + 1) - x(k) at the knots.
    final : (P + 1,) array
        Maps values to the one after the block's last step.
    """

    start: float
    length: float
    knots: Array
    differences: Array
    final: Array
    _to_series: Array

    @classmethod
    def of(cls, start: float, length: float) -> "Block":
        offsets = np.rint(_RADAU * (length - 1))
        terms = _terms(np.append(0, offsets) / length)
        to_series: Array = np.linalg.inv(terms).astype(float)
        one_step = np.tensordot((2 / length) ** _ORDERS, _TAYLOR, axes=1)
        differences = terms[1:] @ one_step @ to_series
        return cls(start, length, start + offsets, differences, to_series.sum(axis=0), to_series)

    @classmethod
    def steady(cls) -> "Block":
        """The endless block on which nothing changes. It solves for a constant rule's limit."""
        return cls(0, np.inf, np.zeros(1), np.zeros((1, 2)), np.array([0.0, 1]), np.zeros((1, 2)))

    def at(self, values: Array, counts: Array) -> Array:
        """Return the polynomial through `values`, along their first axis, at other counts."""
        weights = _terms((counts - self.start) / self.length) @ self._to_series
        return np.tensordot(weights, values, axes=1)

    def roughness(self, values: Array) -> Array:
        """Return the size of that polynomial's top coefficient, which estimates its error."""
        size: Array = np.abs(np.tensordot(self._to_series[-1], values, axes=1))
        return size

    def respond(self, changes: Array, pushes: Array, groups: Sequence[NDArray[np.intp]]) -> Array:
        """Solve x(k + 1) - x(k) = J x(k) + f(k) push, for each unit input in turn.

        `changes` holds J, with shape (systems, P, n, n), and `pushes` has shape (P, n). The inputs
        are f at each knot, and then x at the start, so the result has shape (systems, P, n, P + n).
        No entry of x depends on one in a later of the `groups`, which makes the solves smaller.
        """
        systems, count, size, _ = changes.shape
        each, across = np.arange(count), self.differences[:, 1:]
        inputs = np.zeros((count, size, count + size))
        inputs[each, :, each] = pushes
        inputs[..., count:] = -self.differences[:, :1, None] * np.eye(size)
        response = np.zeros((systems, *inputs.shape))
        for index, group in enumerate(groups):
            width, rows = len(group), changes[:, :, group]
            known = inputs[:, group] + rows @ response if index else inputs[None, :, group]
            own = rows[..., group]
            # A slow slot's rows are as small as 1/length, and would never be chosen as pivots.
            scales = 1 / (np.abs(own) @ np.ones(width) + np.abs(across).sum(axis=1)[:, None])
            matrix = np.zeros((systems, count, width, count, width))
            for slot in range(width):
                matrix[:, :, slot, :, slot] = scales[..., slot, None] * across
            matrix[:, each, :, each] -= (scales[..., None] * own).swapaxes(0, 1)
            order = count * width
            square = matrix.reshape(systems, order, order)
            right = (scales[..., None] * known).reshape(systems, order, -1)
            solved = np.linalg.solve(square, right)
            if self.length > _REFINED:
                solved += np.linalg.solve(square, right - square @ solved)
            response[:, :, group] = solved.reshape(systems, count, width, -1)
        return response


def _terms(fractions: Array) -> Array:
    """Return Chebyshev's polynomials at these fractions of a block."""
    angles = np.arccos(np.clip(2 * fractions - 1, -1, 1))
    return np.cos(np.outer(angles, np.arange(DEGREE + 1)))
