"""Random feature matrices."""

from collections.abc import Callable

import numpy as np

from sgsim import checks
from sgsim.checks import Array
from sgsim.problem.data import Data
from sgsim.problem.metric import Diagonal

_UNIT_VARIANCE: dict[str, Callable[[np.random.Generator, tuple[int, int]], Array]] = {
    "gaussian": lambda rng, shape: rng.standard_normal(shape),
    "student_t": lambda rng, shape: rng.standard_t(5, shape) * np.sqrt(3 / 5),
    "bernoulli": lambda rng, shape: 2.0 * rng.integers(2, size=shape) - 1.0,
}


def draw_features(
    n: int, p: int, correlation: float, decay: float, distribution: str, rng: np.random.Generator
) -> Data:
    """Return X = ZΣ^½, for Z with independent entries of unit variance, with its Σ."""
    n, p = checks.integer("n", n), checks.integer("p", p)
    correlation = checks.number("correlation", correlation)
    decay = checks.nonnegative("decay", decay)
    draw = _UNIT_VARIANCE[checks.choice("distribution", distribution, _UNIT_VARIANCE)]
    least = -1 / max(p - 1, 1)
    if not least <= correlation <= 1:
        raise ValueError(
            f"correlation must lie between {least:.4g} and 1 for p={p} features, not {correlation}"
        )
    if correlation and decay:
        raise ValueError("correlation and decay are two different covariances; give only one")
    checks.result_size("n × p", n * p)
    Z = draw(rng, (n, p))
    variances = (1 - correlation) * np.arange(1.0, p + 1) ** -decay
    # With equal correlations, Σ has one eigenvalue along the vector of ones and another across.
    along, across = np.sqrt(max(1 + (p - 1) * correlation, 0)), np.sqrt(1 - correlation)
    shared = (along - across) * Z.mean(axis=1, keepdims=True)
    Z *= np.sqrt(variances)
    Z += shared
    shape = f"decay {decay:g}" if decay else f"correlation {correlation:g}"
    source = f"{distribution} features with {shape}"
    return Data(Z, covariance=Diagonal(variances, correlation), source=source)
