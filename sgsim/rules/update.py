"""An author's update, rewritten in the state that is best to compute with.

One method has many forms: heavy ball may keep a velocity or the previous iterate, and a slot may
be idle. All forms become one here, so that none is slower or less accurate than another.
"""

from functools import cached_property

import attrs
import numpy as np

from sgsim.checks import Array
from sgsim.rules.coefficients import Coefficients
from sgsim.rules.probing import Probe

# The state is chosen from these steps, and from these fractions of the step size.
_SAMPLE_K = np.array([0.0, 1, 2, 7, 100, 5000])
_SAMPLE_FRACTIONS = np.array([1.0, 1, 0.7, 0.4, 1, 1])
_ROUNDING = 16 * np.finfo(float).eps
_LARGE_STEP = 2.0**100
# A direction that is this nearly in a subspace is in it.
_DEPENDENT = 1e-12


@attrs.frozen(eq=False)
class Update:
    """A linear update. Its state is `into` times the author's, which `back` recovers."""

    probe: Probe
    reads_k: bool
    into: Array
    back: Array

    @classmethod
    def read(cls, probe: Probe, step: float, width: int) -> "Update":
        """Check an update on `width` coordinates, and choose its state for steps near `step`."""
        reads_k = probe.reads_k(step)
        probe.check_coordinates(step, 1, width)
        samples = probe.coefficients(step * _SAMPLE_FRACTIONS, _SAMPLE_K)
        into = back = np.eye(probe.slots)
        if probe.slots > 1:
            # A slot that is idle at the sampled k may matter at another.
            choices = [_balanced, _at_rest] if reads_k else [_balanced, _needed, _at_rest]
            for choose in choices:
                forward, backward = choose(samples.transformed(into, back))
                into, back = forward @ into, back @ backward
        return cls(probe, reads_k, into, back)

    def at(self, steps: Array, k: Array) -> Coefficients:
        """Return the coefficients of each step of size `steps`, taken after `k` others."""
        given = self.probe.coefficients(steps, k)
        ours = self._rewritten(given)
        if self._line is not None:
            # A decay such as β(1 - step λ) loses its digits as the step shrinks. Where the change
            # is linear in the step, a large step gives them back.
            exact = self._line[0] + steps[:, None, None] * self._line[1]
            sizes = np.abs(self.into) @ (np.abs(given.change) + np.eye(given.slots))
            is_linear = np.abs(exact - ours.change) <= 2 * _ROUNDING * sizes @ np.abs(self.back)
            np.copyto(ours.change, exact, where=is_linear)
        return ours

    @cached_property
    def _line(self) -> tuple[Array, Array] | None:
        """The change at a step of 0, and its slope, if the step makes the estimate decay."""
        if self.reads_k:
            return None
        try:
            ends = self._rewritten(self.probe.coefficients(np.array([0, _LARGE_STEP]), np.zeros(2)))
        except ValueError:  # it divides by the step, or overflows
            return None
        base, slope = ends.change[0], (ends.change[1] - ends.change[0]) / _LARGE_STEP
        return (base, slope) if slope[:, 0].any() else None

    def _rewritten(self, given: Coefficients) -> Coefficients:
        ours = given.transformed(self.into, self.back)
        # At rest, rounding in the author's arithmetic would act as a weight decay of 1e-16 a step.
        sizes = (np.abs(given.change) + np.eye(given.slots)) @ np.abs(self.back[:, 0])
        drift = ours.change[:, :, 0]
        drift[np.abs(drift) <= _ROUNDING * sizes @ np.abs(self.into).T] = 0
        return ours

    def gain(self, step: float) -> float:
        """Return the estimate's steady movement under a unit gradient, over `step`."""
        one = self.at(np.array([step]), np.zeros(1))
        if one.slots > 1:  # what a slot holds at rest may depend on the step
            one = one.transformed(*_at_rest(one))
        change, push = one.change[0], one.push[0]
        try:
            others = np.linalg.solve(-change[1:, 1:], push[1:])
        except np.linalg.LinAlgError:
            return np.inf
        return float(push[0] + change[0, 1:] @ others) / step


def _balanced(samples: Coefficients) -> tuple[Array, Array]:
    """Give all slots the estimate's units: a velocity is smaller by a factor of the step."""
    # How far each slot is moved within a few steps of one unit gradient.
    moved = np.abs(samples.push).max(axis=0)
    for _ in range(samples.slots):
        moved = np.where(moved > 0, moved, np.abs(samples.change).max(axis=0) @ moved)
    if not moved[0]:
        return np.eye(samples.slots), np.eye(samples.slots)
    scales = 2.0 ** np.round(np.log2(moved[0] / np.where(moved > 0, moved, moved[0])))
    return np.diag(scales), np.diag(1 / scales)


def _needed(samples: Coefficients) -> tuple[Array, Array]:
    """Keep only what a gradient can move, and what the estimate or the point can show."""
    identity = np.eye(samples.slots)
    reached = _closure(samples.push, samples.change)
    if len(reached) == samples.slots or not reached[:, 0].any():
        reached = identity
    within = samples.transformed(reached, reached.T)
    estimate = reached[:, 0]
    shown = _closure(np.vstack([estimate, within.point]), within.change.transpose(0, 2, 1))
    if len(shown) == samples.slots:
        return identity, identity
    shown[0] = estimate
    return shown @ reached, reached.T @ np.linalg.pinv(shown)


def _closure(vectors: Array, matrices: Array) -> Array:
    """Return orthonormal rows that span `vectors`, and all that `matrices` make of them."""
    basis, waiting = np.empty((0, vectors.shape[1])), list(vectors)
    while waiting and len(basis) < vectors.shape[1]:
        vector = waiting.pop(0)
        new = vector - (basis @ vector) @ basis
        if np.linalg.norm(new) > _DEPENDENT * np.linalg.norm(vector):
            basis = np.vstack([basis, new / np.linalg.norm(new)])
            waiting.extend(matrices @ basis[-1])
    return basis


def _at_rest(samples: Coefficients) -> tuple[Array, Array]:
    """Subtract from each slot the multiple of the estimate that it holds when nothing moves.

    The previous iterate then becomes a velocity, and slow progress is no longer a difference of
    large numbers.
    """
    identity, change = np.eye(samples.slots), samples.change.reshape(-1, samples.slots)
    rest = np.linalg.lstsq(change[:, 1:], -change[:, 0])[0]
    shift = np.outer(np.append(0, rest), identity[0])
    return identity - shift, identity + shift
