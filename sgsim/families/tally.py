"""The means of simulated quantities, and their error bars."""

from collections.abc import Sequence

import numpy as np

from sgsim.checks import Array
from sgsim.families.tails import Tails

_NEGLIGIBLE = 1e-9


class Tally:
    """The mean and covariance of a few quantities at each time, over some runs.

    It starts from `samples` of shape (runs, times), and stays small however many runs are merged.
    """

    def __init__(self, samples: dict[str, Array], tails: Tails | None) -> None:
        self.tails = tails
        #: Tallies of the same runs, as in other metrics. A tail may show in only one of them.
        self.witnesses: list[Tally] = []
        self._names = list(samples)
        block = np.stack(list(samples.values()), axis=-1)
        self._count, self._mean = len(block), block.mean(axis=0)
        self._scatter = np.einsum("rti,rtj->tij", block - self._mean, block - self._mean)

    def merge(self, other: "Tally") -> None:
        """Take in a tally of further runs."""
        total, move = self._count + other._count, other._mean - self._mean
        between = self._count * other._count / total * move[:, :, None] * move[:, None, :]
        self._scatter = self._scatter + between + other._scatter
        self._mean, self._count = self._mean + move * other._count / total, total
        if self.tails and other.tails:
            self.tails.merge(other.tails)

    def mean(self, name: str) -> Array:
        return _overflowed(self._mean[:, self._names.index(name)])

    def stderr(self, names: Sequence[str]) -> Array:
        """Return the standard error of the sum of the named means."""
        at = [self._names.index(name) for name in names]
        scatter = np.maximum(self._scatter[:, at][:, :, at].sum(axis=(1, 2)), 0)
        return _overflowed(np.sqrt(scatter / max(self._count * (self._count - 1), 1)))

    def error_bar(self, names: Sequence[str], exact: Array) -> Array:
        """Return `stderr`, widened for skew, or inf where the runs cannot support one.

        `exact` is the rest of the quantity, beside which the runs' part may not matter.
        """
        stderr = self.stderr(names)
        if self.tails is None:
            return stderr
        witnesses = self.witnesses or [self]
        verdicts = [one.tails.spoil(one.stderr(names)) for one in witnesses if one.tails]
        spoilt = np.any(verdicts, axis=0) & (stderr > _NEGLIGIBLE * exact)
        return np.where(spoilt, np.inf, self.tails.widen(stderr))


def _overflowed(values: Array) -> Array:
    """Paths hold no NaN, so here one can only come of inf - inf."""
    return np.where(np.isfinite(values), values, np.inf)
