import matplotlib
import numpy as np
import pytest

import sgsim

matplotlib.use("Agg")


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
