from concurrent.futures import ThreadPoolExecutor

import matplotlib
import numpy as np
import pytest
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that it is limited too)
from threadpoolctl import threadpool_limits

import sgsim

matplotlib.use("Agg")


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """The oracles' many small products take ten times as long if threads wait for a busy core."""
    # Set from a thread that ends, so that no thread owns the limit and tests can set their own.
    with ThreadPoolExecutor(1) as other:
        other.submit(threadpool_limits, 1, "blas").result()


@pytest.fixture(scope="session")
def tall():
    """Correlated features, with test rows and a response whose noise differs from row to row."""
    rng = np.random.default_rng(7)
    X = rng.standard_normal((50, 5)) + 0.7 * rng.standard_normal((50, 1))
    y = X @ rng.standard_normal(5) + rng.standard_normal(50) * (0.3 + np.abs(X[:, 0]))
    return sgsim.Design(
        X[:30], y=y[:30], X_test=X[30:], y_test=y[30:], beta=sgsim.Prior(1), noise_variance=1
    )


@pytest.fixture(scope="session")
def wide():
    """A fixed signal, part of which lies outside the row space."""
    return sgsim.Design.synthetic(8, 12, correlation=0.3, beta=np.linspace(-0.5, 1, 12))
