"""Timing two ways to one answer, in the same run."""

import time
from collections.abc import Callable

import attrs
import numpy as np

import sgsim


@attrs.frozen
class Row:
    """One comparison. The figure is a cost, ours over the peer's, or else a speed-up."""

    job: str
    peer: str
    ours: float
    theirs: float
    is_cost: bool = attrs.field(default=False, kw_only=True)

    def __str__(self) -> str:
        if self.is_cost:
            ratio = f"{_rounded(self.ours / self.theirs)}× its time"
        else:
            ratio = f"{_rounded(self.theirs / self.ours)}× as fast"
        cells = [self.job, _rounded(1e3 * self.ours), self.peer, _rounded(1e3 * self.theirs), ratio]
        return f"| {' | '.join(cells)} |"


def _rounded(value: float) -> str:
    """Return three significant digits, written out in full."""
    return f"{float(f'{value:.3g}'):,.15g}"


def seconds(*jobs: Callable[[], object], rounds: int = 5) -> list[float]:
    """Return each job's best time. They take turns, and each first runs once to warm up."""
    best = [np.inf] * len(jobs)
    for job in jobs:
        job()
    for _ in range(rounds):
        for index, job in enumerate(jobs):
            time.sleep(0.15)  # lets the last job's BLAS threads stop spinning
            began = time.perf_counter()
            while time.perf_counter() < began + 0.2:
                start = time.perf_counter()
                job()
                best[index] = min(best[index], time.perf_counter() - start)
    return best


def check_same_spread(ours: sgsim.Array, theirs: sgsim.Array) -> None:
    """Two sets of runs must have one mean and one total variance, within standard errors."""
    centre = np.vstack([ours, theirs]).mean(axis=0)
    spreads = [np.sum((runs - centre) ** 2, axis=1) for runs in (ours, theirs)]
    stderr = np.sqrt(sum(spread.var() / len(spread) for spread in spreads))
    apart = np.sum((ours.mean(axis=0) - theirs.mean(axis=0)) ** 2)
    expected = sum(spread.mean() / len(spread) for spread in spreads)
    if abs(spreads[0].mean() - spreads[1].mean()) > 4 * stderr or apart > 16 * expected:
        raise AssertionError("The peer's runs and ours differ in distribution")
