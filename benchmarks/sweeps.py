"""Whole sweeps, and cells with every metric, beside the least part of each."""

from collections.abc import Iterator

import numpy as np

from benchmarks.timing import Row, seconds
from sgsim import Design, Study
from sgsim.estimators import SGD


def sweep(n: int, p: int) -> Row:
    def design() -> Design:
        return Design.synthetic(n, p, correlation=0.5)

    steps = design().safe_step * 2.0 ** np.arange(-6, 2)
    values = {"step_size": steps, "batch_size": 2 ** np.arange(8)}
    middle = SGD(step_size=steps[4], batch_size=16)
    results = {}

    def whole() -> None:
        results["sweep"] = Study(design(), ["sgd"], sweep=values).run()

    def alone() -> None:
        results["alone"] = Study(design(), [middle]).run()

    ours, theirs = seconds(whole, alone, rounds=3 if n < 500 else 1)
    within = results["sweep"].sel(step_size=steps[4], batch_size=16)
    np.testing.assert_allclose(within.risk, results["alone"].risk, rtol=1e-6)
    job = f"SGD over 8 steps × 8 batch sizes, {n}×{p}"
    return Row(job, "one such cell, alone", ours, theirs, is_cost=True)


def metrics(n: int, p: int) -> Row:
    rows = Design.synthetic(n + 200, p)
    split = {"y": rows.y[:n], "X_test": rows.X[n:], "y_test": rows.y[n:]}
    sgd, times = SGD(batch_size=1), np.geomspace(1e-2, 1e4, 200)
    ours, theirs = seconds(
        lambda: Study(Design(rows.X[:n], **split), [sgd], times=times).run(),
        lambda: sgd.on(Design(rows.X[:n], **split)).risk(times),
        rounds=1,
    )
    job = f"a cell with three metrics and both errors, {n}×{p}"
    return Row(job, "one metric's risk", ours, theirs, is_cost=True)


def rows() -> Iterator[Row]:
    yield sweep(100, 500)
    yield sweep(1000, 2000)
    yield metrics(1000, 1200)
