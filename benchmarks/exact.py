"""Exact risk curves, beside one step of the covariance recursion that they replace."""

from collections.abc import Callable, Iterator

import numpy as np

import sgsim
from benchmarks.timing import Row, seconds
from sgsim import Array, Design
from sgsim.estimators import SGD, SGF

PAPER_STEP = 2.2548e-4
TIMES = np.geomspace(2.0**-15, 2.0**15, 200)
SIX = ["ridge", "gradient_flow", "gradient_descent", "sgd", "sgf", "constant_covariance_sgf"]


def recursion(design: Design, step: float) -> Callable[[], object]:
    """Return one step of the recursion at batch size 20, after checking it against our SGD."""
    A, s, n, c = design.spectrum.rows, design.spectrum.eigenvalues, design.n, step / 20
    products = np.outer(s, s)
    keep = 1 - step * (s[:, None] + s - step * products + c * products)
    floor = step * c / n * (A.T * (1 - np.sum(design.spectrum.U**2, axis=1))) @ A

    def advance(M: Array) -> Array:
        forms = np.einsum("ij,ij->i", A @ M, A)
        return keep * M + (A.T * (step * c / n * forms)) @ A + floor

    start = 1 / design.p + 1 / (n * s)
    M = np.diag(start)
    for _ in range(20):
        M = advance(M)
    ours = SGD(step_size=step, batch_size=20).on(design).algorithmic_variance(20 * step)
    np.testing.assert_allclose(ours, np.trace(M) - start @ (1 - step * s) ** 40, rtol=1e-6)
    return lambda: advance(M)


def curves(n: int, p: int) -> Iterator[Row]:
    design = Design.synthetic(n, p, correlation=0.5)
    step = PAPER_STEP if (n, p) == (100, 500) else design.safe_step

    def curve(cls: type[SGD | SGF]) -> Callable[[], object]:
        return lambda: cls(step_size=step, batch_size=20).on(Design(design.X)).risk(TIMES)

    def study() -> object:
        return sgsim.Study(Design.synthetic(n, p, correlation=0.5), SIX).run()

    jobs = {f"{cls.__name__} risk curve, {n}×{p}": curve(cls) for cls in (SGD, SGF)}
    if (n, p) == (100, 500):
        jobs["six-estimator Study, 100×500"] = study
    *ours, theirs = seconds(*jobs.values(), recursion(design, step), rounds=3)
    for name, spent in zip(jobs, ours, strict=True):
        yield Row(name, "one recursion step", spent, theirs, is_cost=True)


def rows() -> Iterator[Row]:
    for n, p in [(100, 500), (1000, 2000), (20_000, 200)]:
        yield from curves(n, p)
