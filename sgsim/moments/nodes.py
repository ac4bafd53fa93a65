"""A few eigenvalues that stand for all of them.

Whatever a rule does along an eigenvalue s is a smooth function of log s. So the spectrum is cut
into panels, and on each, Chebyshev's points replace the eigenvalues, unless those are fewer.
"""

from collections.abc import Callable, Iterator

import attrs
import numpy as np
from numpy.polynomial import chebyshev

from sgsim.checks import Array
from sgsim.rules import Coefficients

# Functions are tried on this many points. They are resolved if the last few terms are negligible.
_TRIAL, _SPARE = 24, 3
_TRIAL_POINTS = chebyshev.chebpts1(_TRIAL)[::-1]
_TO_SERIES = np.linalg.inv(chebyshev.chebvander(_TRIAL_POINTS, _TRIAL - 1))
# A panel is cut at a gap that is at least this share of its width, and else in the middle.
_GAP = 0.25
_EIGENVALUES_AT_ONCE = 1 << 13


@attrs.frozen(eq=False)
class Panel:
    """The eigenvalues `s`, from position `start` on, and the `values` that stand for them."""

    start: int
    s: Array
    values: Array

    @property
    def is_exact(self) -> bool:
        return self.values is self.s

    def spread(self, weights: Array) -> Array:
        """Move `weights`, of shape (..., len(s)), onto the nodes, as `Nodes.spread` does."""
        if self.is_exact:
            return weights
        count = len(self.values)
        moments = np.zeros((*weights.shape[:-1], count))
        low, high = np.log(self.s[[-1, 0]])
        for first in range(0, len(self.s), _EIGENVALUES_AT_ONCE):
            part = slice(first, first + _EIGENVALUES_AT_ONCE)
            x = np.clip((2 * np.log(self.s[part]) - low - high) / (high - low or 1), -1, 1)
            moments += weights[..., part] @ chebyshev.chebvander(x, count - 1)
        terms = chebyshev.chebvander(chebyshev.chebpts1(count)[::-1], count - 1)
        spread: Array = moments @ np.linalg.inv(terms)
        return spread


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
        return cls(list(_panels(functions, s, 0, tolerance, widest)))

    @property
    def values(self) -> Array:
        return np.concatenate([panel.values for panel in self.panels])

    def spread(self, weights: Array) -> Array:
        """Return u with Σ_a weights_a f(s_a) ≈ Σ_μ u_μ f(values_μ), along the last axis."""
        parts = [
            panel.spread(weights[..., panel.start : panel.start + len(panel.s)])
            for panel in self.panels
        ]
        return np.concatenate(parts, axis=-1)


def _panels(
    functions: Callable[[Array], Array], s: Array, start: int, tolerance: float, widest: float
) -> Iterator[Panel]:
    count = _TRIAL
    if len(s) > 2 and s[0] <= widest * s[-1]:
        with np.errstate(all="ignore"):
            series = functions(_between(s, _TRIAL_POINTS)).reshape(-1, _TRIAL) @ _TO_SERIES.T
        count = int(np.flatnonzero(~(np.abs(series).max(axis=0) <= tolerance)).max(initial=0)) + 1
    if s[0] == s[-1]:
        count = 1
    if len(s) <= min(count, _TRIAL // 2):
        yield Panel(start, s, s)
    elif count <= _TRIAL - _SPARE:
        nodes = _between(s, chebyshev.chebpts1(count)[::-1])
        yield Panel(start, s, nodes if count < len(s) else s)
    else:
        cut = _cut(s)
        yield from _panels(functions, s[:cut], start, tolerance, widest)
        yield from _panels(functions, s[cut:], start + cut, tolerance, widest)


def _between(s: Array, points: Array) -> Array:
    """Map points of [-1, 1] to the range of `s`, on a log scale."""
    mapped: Array = s[-1] * (s[0] / s[-1]) ** ((points + 1) / 2)
    return mapped


def _cut(s: Array) -> int:
    """Return where to split the eigenvalues. Any wide gap holds one of the `marks`."""
    marks = _between(s, np.linspace(-1, 1, round(1 / _GAP) + 1)[1:-1])
    cuts = np.clip(len(s) - np.searchsorted(s[::-1], marks), 1, len(s) - 1)
    gaps = np.log(s[cuts - 1] / s[cuts]) / np.log(s[0] / s[-1])
    return int(cuts[gaps.argmax()] if gaps.max() >= _GAP else cuts[len(cuts) // 2])


def responses(steps: Coefficients, horizon: float, s: Array) -> Array:
    """Return the functions of `s` that a rule's moments are made of, scaled to at most 1.

    They are the entries of Tᵏ, for each of `steps` repeated 1, 2, 4, ... times up to `horizon`.
    """
    change = steps.changes(s).transpose(0, 2, 3, 1)
    identity = np.eye(steps.slots)[..., None]
    powers, lag = [change], 1.0
    while lag < 2 * horizon and 1e-12 < np.abs(change + identity).max() < 1e100:
        powers.append(change + identity)
        change = 2 * change + np.einsum("kija,kjla->kila", change, change)
        lag *= 2
    if not np.abs(change).max() < 1e100:
        return np.full((1, len(s)), np.nan)
    stacked = np.array(powers)
    stacked /= np.abs(stacked).max(axis=(0, -1), keepdims=True) + 1e-300
    return np.vstack([stacked.reshape(-1, len(s)), s / s.max()])
