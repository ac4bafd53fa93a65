"""A variance as a closed form in t: Σ_jm amplitude_jm κ(θ_j, d_m, t)."""

import numpy as np

from sgsim.checks import Array
from sgsim.moments.clock import Clock

# Closer rates than this lose more than three digits when κ is split into its two decays.
_NEAR = 1e-3
_CHUNK = 1 << 20
# Past this, terms overflow a little before their sum does.
_HUGE = 1e280
# Two solves agree within this, which leaves room for the errors of both in the promised 1e-6.
_AGREEMENT = 3e-7


class Curve:
    """Modes of rates θ_j, each fed by sources of rates d_m. Its cost does not depend on t."""

    def __init__(self, clock: Clock, modes: Array, sources: Array, amplitudes: Array) -> None:
        self._clock, self._latest = clock, (np.empty(0), np.empty(0))
        gaps = sources - modes[:, None]
        near = np.abs(gaps) <= _NEAR * np.abs(modes[:, None])
        mode, source = np.nonzero(near)
        self._near = modes[mode], sources[source], amplitudes[near]
        gaps[near] = np.inf
        split = amplitudes / gaps
        rates = np.concatenate([modes, sources])
        weights = np.concatenate([split.sum(axis=1), -split.sum(axis=0)])
        self._rates, self._weights = rates[weights != 0], weights[weights != 0]
        self._slowest = np.abs(self._rates[self._rates != 0]).min(initial=np.inf)

    def __call__(self, times: Array) -> Array:
        """Return the variance at one-dimensional `times`; inf where it overflows."""
        asked, known = self._latest
        if np.array_equal(times, asked):  # risk, variance and its algorithmic part ask in turn
            return known.copy()
        values = np.empty(len(times))
        chunk = max(_CHUNK // max(len(self._rates), len(self._near[0]), 1), 1)
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, len(times), chunk):
                values[start : start + chunk] = self._evaluate(times[start : start + chunk, None])
        values = np.where(np.isfinite(values), np.maximum(values, 0), np.inf)
        self._latest = times.copy(), values.copy()
        return values

    def agrees_until(self, other: "Curve", times: Array) -> float:
        """Return the last of `times` up to which two curves agree, well within 1e-6."""
        ours, theirs = (np.minimum(curve(times), _HUGE) for curve in (self, other))
        apart = np.abs(ours - theirs) > _AGREEMENT * np.maximum.accumulate(ours)
        return float(np.append(0, times)[np.argmax(np.append(apart, True))])

    def _evaluate(self, t: Array) -> Array:
        modes, sources, amplitudes = self._near
        values = self._clock.convolve(modes, sources, t) @ amplitudes
        # The weights sum to 0, so rises can stand in for decays. Use whichever are small.
        late = self._clock.elapsed(t[:, 0]) * self._slowest > 1
        values[late] += self._clock.decay(self._rates, t[late]) @ self._weights
        values[~late] -= self._clock.rise(self._rates, t[~late]) @ self._weights
        return values
