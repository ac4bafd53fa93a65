"""Gradient descent and ridge, SVD included, beside EarlyStoppingPy and himalaya."""

from collections.abc import Iterator

import numpy as np
from EarlyStopping import Landweber
from himalaya.kernel_ridge import solve_kernel_ridge_eigenvalues
from himalaya.ridge import solve_ridge_svd

from benchmarks.timing import Row, seconds
from sgsim import Array, Design
from sgsim.estimators import GradientDescent, Ridge


def descent_row() -> Row:
    beta = np.full(100, 0.1)
    design = Design.synthetic(500, 100, beta=beta)
    X, y = design.X.copy(), design.y.copy()

    def ours() -> Array:
        fresh = Design(X, y=y, beta=beta, noise_variance=1)
        return GradientDescent(step_size=0.1).on(fresh).risk(0.1 * np.arange(1001))

    def theirs() -> Array:
        peer = Landweber(X, y, 0.1 / 500, np.zeros(100), true_signal=beta, true_noise_level=1)
        peer.iterate(1000)
        return peer.strong_risk

    np.testing.assert_allclose(ours(), theirs(), rtol=1e-8)
    job = "gradient descent's risk, 500×100, 1,000 steps"
    return Row(job, "EarlyStoppingPy", *seconds(ours, theirs, rounds=3))


def ridge_rows(n: int, p: int) -> Iterator[Row]:
    design, times = Design.synthetic(n, p, correlation=0.5), np.geomspace(1e-3, 1e3, 200)
    X, y = design.X.copy(), design.y.copy()
    responses = np.repeat(y[:, None], len(times), axis=1)  # himalaya takes one penalty a target

    def ours() -> Array:
        ridge = Ridge().on(Design(X, y=y, beta=design.beta, noise_variance=1))
        ridge.risk(times)
        return ridge.path(times)

    def by_svd() -> Array:
        return solve_ridge_svd(X, responses, alpha=n / times, warn=False).T

    def by_kernel() -> Array:
        return solve_kernel_ridge_eigenvalues(X @ X.T, responses, alpha=n / times).T @ X

    peers = [by_svd, by_kernel] if p > n else [by_svd]
    for peer in peers:
        np.testing.assert_allclose(ours(), peer(), rtol=1e-6, atol=1e-10)
    tall = X if n > p else X.T
    spent, svd, *theirs = seconds(ours, lambda: np.linalg.svd(tall, full_matrices=False), *peers)
    job = f"ridge's path and risk, {n}×{p}"
    yield Row(job, "himalaya's path", spent, min(theirs))
    yield Row(job, "one thin SVD", spent, svd, is_cost=True)


def rows() -> Iterator[Row]:
    yield descent_row()
    yield from ridge_rows(20_000, 200)
    yield from ridge_rows(200, 20_000)
