"""Taking a recursion through a run: step by step while it rings, then in blocks."""

import abc

import numpy as np

from sgsim import progress
from sgsim.checks import Array, LimitError
from sgsim.moments.block import DEGREE, Block
from sgsim.moments.floats import TINY
from sgsim.rules import Coefficients, Rule
from sgsim.rules.schedule import MOST_SINGLE_STEPS

# A block costs about as much as this many single steps.
_SHORTEST_BLOCK = 256
# Single steps are taken in stretches, which double in length until a block succeeds.
_FIRST_STRETCH, _LONGEST_STRETCH = 16, 8192
# A rule with no formula is looked at step by step, also within a block. This bounds the memory.
_LONGEST_INSPECTED = 65536
# Coefficients count as smooth if a polynomial meets them this well.
_SMOOTH, _ROUNDING = 1e-9, 1e-14
# A block would damp a mode that grows by more than this many e-folds, however small it still is.
_MOST_GROWTH = 4
# Growth is watched at so many eigenvalues. Age alone lengthens a block by at most this factor.
_WATCHED_EIGENVALUES, _MOST_AGEING = 8, 1.6
# Above this a block's products may overflow, long before single steps would take the state there.
_OVERFLOWING = 1e150
# No block ends later than this, so that its knots stay finite.
_LAST_KNOT = 1e305
# The next block aims a little below the length that would just pass, and is between these
# multiples of the last. After a failure that gives no error to go by, it is a quarter as long.
_CAUTION, _LEAST_RESCALING, _MOST_RESCALING, _AFTER_FAILURE = 0.85, 0.1, 16, 0.25


class Recursion(abc.ABC):
    """A state that a rule's steps move, and a reading of it."""

    eigenvalues: Array
    #: The most single steps that take a moment, so that Ctrl-C is heard.
    longest_stretch: int

    @abc.abstractmethod
    def reading(self) -> Array:
        """Return what is reported of the present state."""

    @abc.abstractmethod
    def step(self, steps: Coefficients, stops: list[int]) -> Array:
        """Take `stops[-1]` single steps, and return the readings after each of `stops`."""

    @abc.abstractmethod
    def cross(self, block: Block, steps: Coefficients) -> tuple[float, Array]:
        """Return a block's error, over the one allowed, and its values. Move on if that is ≤ 1."""


def march(recursion: Recursion, rule: Rule, counts: Array, start: float = 0.0) -> Array:
    """Return the readings at ascending, finite `counts`; inf once the state has overflowed."""
    last = float(counts[-1])
    rule.check_reach(last)
    readings = np.full((len(counts), *recursion.reading().shape), np.inf)
    readings[counts <= start] = recursion.reading()
    k, length, stretch = start, float(_SHORTEST_BLOCK), _FIRST_STRETCH
    # Past 2⁵³ a few steps do not change k, so we also count those taken here, and those to
    # `wait` before a block is tried.
    taken, wait, effort = 0.0, _SHORTEST_BLOCK, 0
    with np.errstate(all="ignore"):
        while k < last and np.isfinite(recursion.reading()).all():
            if effort > 2 * MOST_SINGLE_STEPS:
                raise LimitError(
                    f"{rule.name} is still not smooth after {k:.3g} steps, so it would take more "
                    f"than the limit of {MOST_SINGLE_STEPS:.0e} single steps; ask for fewer"
                )
            # Blocks run on past the last count, so that no value depends on which others are asked.
            room = min(rule.schedule.next_kink(k), rule.schedule.end, _LAST_KNOT) - k
            if not rule.has_formula:
                room = min(room, _LONGEST_INSPECTED, last - k)
            if wait <= 0 and room >= _SHORTEST_BLOCK:
                block = Block.of(k, min(length, room))
                error, values = _try_block(recursion, rule, block)
                is_stuck = length == _SHORTEST_BLOCK and taken > MOST_SINGLE_STEPS
                if is_stuck and error > 1 and np.abs(recursion.reading()).max() > _OVERFLOWING:
                    break
                rescaling = _rescaling(error)
                if error <= 1:
                    # Fast modes keep dying, so blocks can also grow with the steps behind them.
                    rescaling *= min(1 + block.length / taken, _MOST_AGEING)
                    inside = (k < counts) & (counts <= k + block.length)
                    readings[inside] = block.at(values, counts[inside])
                    k, taken, stretch = k + block.length, taken + block.length, _SHORTEST_BLOCK
                length = np.floor(block.length * rescaling)
                if length < _SHORTEST_BLOCK:
                    length, wait = _SHORTEST_BLOCK, stretch
                effort += _SHORTEST_BLOCK
            else:
                count = int(min(stretch, recursion.longest_stretch, last - k))
                inside = (k < counts) & (counts <= k + count)
                stops = [*(counts[inside] - k).astype(int).tolist(), count]
                readings[inside] = recursion.step(rule.following(k, count), stops)[:-1]
                k, taken, wait, effort = k + count, taken + count, wait - count, effort + count
                stretch = int(np.clip(taken, stretch, min(2 * stretch, _LONGEST_STRETCH)))
            done = min((k - start) / (last - start), 1)
            progress.report(np.log1p(k) / np.log1p(max(k, last)) if rule.has_formula else done)
    return np.where(np.isnan(readings), np.inf, readings)


def _rescaling(error: float) -> float:
    """Return the next block's length over this one's. The error grows as its `DEGREE`th power."""
    if not np.isfinite(error):
        return _AFTER_FAILURE
    just_passing = max(error, TINY) ** (-1 / DEGREE)
    return float(np.clip(_CAUTION * just_passing, _LEAST_RESCALING, _MOST_RESCALING))


def _try_block(recursion: Recursion, rule: Rule, block: Block) -> tuple[float, Array]:
    steps = rule.at(np.append(block.start, block.knots))
    s = recursion.eigenvalues
    watched = s[np.linspace(0, len(s) - 1, min(len(s), _WATCHED_EIGENVALUES)).astype(int)]
    growth = (rule.first if rule.is_constant else steps).growth(watched).max()
    if growth > _ROUNDING and growth * block.length > _MOST_GROWTH:
        return np.inf, np.empty(0)
    if not rule.has_formula:
        k = np.arange(block.start, block.start + block.length)
        actual = rule.at(k).flat()
        # Only the change is a difference from 1, with that rounding error.
        allowed = _SMOOTH * np.abs(actual).max(axis=0)
        of_change = allowed[: steps.slots**2]
        of_change[of_change > 0] += _ROUNDING
        if (np.abs(block.at(steps.flat(), k) - actual) > allowed).any():
            return np.inf, np.empty(0)
    try:
        return recursion.cross(block, steps[1:])
    except np.linalg.LinAlgError:  # a mode that grows at just the rate of one of the block's poles
        return np.inf, np.empty(0)


def relative(errors: Array, scales: Array) -> float:
    """Return the largest ratio, where 0/0 is 0 and NaN is inf."""
    largest = float(np.max(errors / (scales + TINY)))
    return np.inf if np.isnan(largest) else largest
