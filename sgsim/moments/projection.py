"""Plain SGD's covariance equation in a small basis, for any step size and batch size."""

from collections.abc import Sequence
from typing import NamedTuple

import attrs
import numpy as np

from sgsim.checks import Array
from sgsim.moments.clock import Clock
from sgsim.moments.curve import Curve
from sgsim.moments.modes import eigenpairs


class Setting(NamedTuple):
    """ε, q, and whether the process takes steps or flows."""

    step: float
    batch_factor: float
    discrete: bool

    @property
    def clock(self) -> Clock:
        return Clock(self.step if self.discrete else 0.0)

    @property
    def noise(self) -> float:
        """c = εq."""
        return self.step * self.batch_factor


class Decays(NamedTuple):
    """A source ⟨Q_j, F(t)⟩ = c Σ_m amplitudes_jm decay(first_m, t) decay(second_m, t)."""

    first: Array
    second: Array
    amplitudes: Array

    @classmethod
    def steady(cls, amplitudes: Array) -> "Decays":
        return cls(np.zeros(1), np.zeros(1), amplitudes[:, None])

    @classmethod
    def joined(cls, terms: Sequence["Decays"]) -> "Decays":
        return cls(*(np.hstack(parts) for parts in zip(*terms, strict=True)))


@attrs.frozen(eq=False)
class Projection:
    """In a basis Q_j: the maps (s_a + s_b) ∘ M, S M S and 𝒩(M)/c, a metric, and the sources.

    `sources` holds the one that is averaged under False, and the one given y under True.
    """

    sums: Array
    products: Array
    noise: Array
    target: Array
    sources: dict[bool, Decays]

    def curves(self, setting: Setting, margin: float, shift: float = 0.0) -> dict[bool, Curve]:
        """Return tr(W C(t)) for each source. See `find_modes` for `margin` and `shift`."""
        clock = setting.clock
        operator = self.sums - clock.step * self.products - setting.noise * self.noise
        rates, modes = eigenpairs(operator, shift, margin)
        shares = (modes * (setting.noise * (self.target @ modes))).T
        return {
            given: Curve(clock, rates, clock.pair_rate(first, second), shares @ amplitudes)
            for given, (first, second, amplitudes) in self.sources.items()
        }
