"""A few eigenvalues that stand for all of them.

Whatever a rule does along an eigenvalue s is a smooth function of log s. So the spectrum is cut
into panels, and on each, Chebyshev's points replace the eigenvalues, unless those are fewer.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from operator import neg

import attrs
import numpy as np
from numpy.polynomial import chebyshev

from sgsim.checks import Array

# Functions are tried on this many points. They are resolved if the last few terms are negligible.
_TRIAL, _SPARE = 24, 3
# A panel is cut at a gap that is at least this share of its width, and else in the middle.
_GAP = 0.25
_EIGENVALUES_AT_ONCE = 1 << 12


def _points(count: int) -> Array:
    """Return Chebyshev's points from 1 down to -1. With the ends, they see a jump anywhere."""
    return np.cos(np.linspace(0, np.pi, count))


@cache
def _to_series(count: int) -> Array:
    return np.linalg.inv(chebyshev.chebvander(_points(count), count - 1)).astype(float)


def series(values: Array) -> Array:
    """Return the Chebyshev series through a panel's `values`, along the last axis."""
    return values @ _to_series(values.shape[-1]).T


def _between(s: Array, points: Array) -> Array:
    """Map points of [-1, 1] to the range of `s`, on a log scale."""
    mapped: Array = s[-1] * (s[0] / s[-1]) ** ((points + 1) / 2)
    return np.where(points == 1, s[0], mapped)


@attrs.frozen(eq=False)
class Panel:
    """The eigenvalues `s`, from position `start` on, and the `values` that stand for them."""

    start: int
    s: Array
    values: Array

    @classmethod
    def of(cls, start: int, s: Array, count: int) -> "Panel":
        """Return the panel with `count` nodes, or with its own eigenvalues if they are no more."""
        count = 1 if s[0] == s[-1] else max(count, 2)
        return cls(start, s, s if len(s) <= count else _between(s, _points(count)))

    @staticmethod
    def cut(s: Array) -> int:
        """Return where to split eigenvalues that differ. Any wide gap holds one of the `marks`."""
        marks = _between(s, np.linspace(-1, 1, round(1 / _GAP) + 1)[1:-1])
        cuts = np.clip([bisect_left(s, -mark, key=neg) for mark in marks], 1, len(s) - 1)
        gaps = np.log(s[cuts - 1] / s[cuts])
        is_wide = gaps.max() >= _GAP * np.log(s[0] / s[-1])
        return int(cuts[gaps.argmax()] if is_wide else cuts[len(cuts) // 2])

    @property
    def place(self) -> slice:
        return slice(self.start, self.start + len(self.s))

    @property
    def is_exact(self) -> bool:
        return self.values is self.s or len(self.values) == 1

    def spread(self, weights: Sequence[Array] | Array) -> Array:
        """Move this panel's part of each row of `weights` onto its nodes; see `Nodes.spread`."""
        if self.values is self.s:
            return np.array([row[self.place] for row in weights])
        count, width = len(self.values), np.log(self.s[0] / self.s[-1]) or 1
        moments = np.zeros((len(weights), count))
        terms = np.ones((max(count, 2), min(len(self.s), _EIGENVALUES_AT_ONCE)))
        for first in range(0, len(self.s), _EIGENVALUES_AT_ONCE):
            s = self.s[first : first + _EIGENVALUES_AT_ONCE]
            T, part = terms[:, : len(s)], slice(self.start + first, self.start + first + len(s))
            # Chebyshev's recurrence, in place: a million eigenvalues spend most of their time here.
            twice = 4 / width * np.log(s / self.s[-1]) - 2
            T[1] = twice / 2
            for degree in range(2, count):
                np.multiply(twice, T[degree - 1], out=T[degree])
                T[degree] -= T[degree - 2]
            moments += np.array([row[part] for row in weights]) @ T[:count].T
        return moments @ _to_series(count)


@attrs.frozen(eq=False)
class Nodes:
    """Panels that cover a spectrum, in descending order."""

    panels: list[Panel]

    @classmethod
    def exact(cls, s: Array) -> "Nodes":
        return cls([Panel(0, s, s)])

    @classmethod
    def resolving(
        cls, functions: Callable[[Array], Array], s: Array, tolerance: float, widest: float
    ) -> "Nodes":
        """Return nodes on which `functions` can be interpolated to an absolute `tolerance`.

        `functions` maps eigenvalues to an array with those along its last axis. No panel's ends are
        in a ratio above `widest`.
        """

        def panels(s: Array, start: int) -> Iterator[Panel]:
            count = _TRIAL
            if len(s) > 2 and s[0] <= widest * s[-1]:
                with np.errstate(all="ignore"):
                    terms = series(functions(_between(s, _points(_TRIAL))).reshape(-1, _TRIAL))
                matter = ~(np.abs(terms).max(axis=0) <= tolerance)
                count = int(np.flatnonzero(matter).max(initial=0)) + 1
            if count <= _TRIAL - _SPARE or len(s) <= _TRIAL // 2 or s[0] == s[-1]:
                yield Panel.of(start, s, count)
            else:
                cut = Panel.cut(s)
                yield from panels(s[:cut], start)
                yield from panels(s[cut:], start + cut)

        return cls(list(panels(s, 0)))

    @property
    def values(self) -> Array:
        return np.concatenate([panel.values for panel in self.panels])

    def spread(self, weights: Sequence[Array] | Array) -> Array:
        """Return u with Σ_a w_a f(s_a) ≈ Σ_μ u_μ f(values_μ), for each row w of `weights`."""
        return np.hstack([panel.spread(weights) for panel in self.panels])
