"""Sums over a long spectrum, from a function's values at a few points."""

from collections.abc import Callable, Iterator

import numpy as np

from sgsim.checks import Array
from sgsim.problem.nodes import Panel, series

# A panel has so many nodes, and its ends are in at most this ratio.
_POINTS, _WIDEST = 14, 3.0
# A panel's last terms may add this share of the sum. The error is far less, since they oscillate.
_TOLERANCE = 1e-8
# A filter g has this rounding error, so (1 - g)² has |1 - g| times it. That need not be resolved.
_ROUNDING = 1e-13
_PANELS_AT_ONCE = 1024


def spectral_sum(function: Callable[[Array], Array], s: Array, weights: Array) -> Array:
    """Return `function(s) @ weights`, each entry accurate relative to itself.

    `s` is descending, and neither the weights nor the values are negative. Where the function is
    not smooth in log s, panels are split until they hold the eigenvalues themselves.
    """
    waiting, total = list(_panels(s, 0)), np.zeros(1)
    floor = _ROUNDING**2 * weights.sum()
    while waiting:
        panels, waiting = waiting[:_PANELS_AT_ONCE], waiting[_PANELS_AT_ONCE:]
        ends = np.cumsum([len(panel.values) for panel in panels])
        values = np.split(function(np.concatenate([p.values for p in panels])), ends[:-1], axis=1)
        masses = [weights[panel.place].sum() for panel in panels]
        least = total + sum(mass * v.min(axis=1) for mass, v in zip(masses, values, strict=True))
        for panel, mass, own in zip(panels, masses, values, strict=True):
            if not mass:
                continue
            if not panel.is_exact:
                error = mass * np.abs(series(own)[:, -2:]).max(axis=1)
                rounding = floor + _ROUNDING * mass * np.sqrt(own.max(axis=1))
                if (error > _TOLERANCE * least + rounding).any():
                    waiting.extend(_halves(panel.s, panel.start))
                    continue
            part = own @ panel.spread([weights])[0]
            total = total + np.where(np.isinf(own).any(axis=1), np.inf, part)
    return np.maximum(np.broadcast_to(total, len(values[0])), 0)


def _panels(s: Array, start: int) -> Iterator[Panel]:
    if len(s) <= _POINTS or s[0] <= _WIDEST * s[-1]:
        yield Panel.of(start, s, _POINTS)
    else:
        yield from _halves(s, start)


def _halves(s: Array, start: int) -> Iterator[Panel]:
    cut = Panel.cut(s)
    yield from _panels(s[:cut], start)
    yield from _panels(s[cut:], start + cut)
