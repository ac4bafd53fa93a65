"""Time `tune` over twelve batch sizes against simulating one setting.

    python benchmarks/tune.py [TABLE TARGET]

Without a table, it draws one of the size of the California housing data.
"""

import argparse
import time

import numpy as np
import scipy.linalg  # noqa: F401  (the solver loads it on first use, and imports are not timed)

import sgsim
from sgsim.tuning import tune

BATCH_SIZES = [2**power for power in range(12)]
RUNS, EPOCHS, BATCH_SIZE = 100, 100, 32


def synthetic_table() -> tuple[sgsim.Array, sgsim.Array]:
    """Return correlated features with heavy tails, and a noisy linear response."""
    rng = np.random.default_rng(0)
    X = rng.standard_t(5, (20_433, 13)) @ rng.standard_normal((13, 13))
    signal = X @ rng.standard_normal(13)
    return X, signal + 0.75 * signal.std() * rng.standard_normal(len(X))


def simulate(design: sgsim.Design, step_size: float) -> sgsim.Array:
    """Train every run at once, and return their coefficients."""
    rng = np.random.default_rng(0)
    X, y = design.X, design.y
    coef = np.zeros((RUNS, design.p))
    for _ in range(EPOCHS * design.n // BATCH_SIZE):
        batch = rng.integers(design.n, size=(RUNS, BATCH_SIZE))
        rows = X.take(batch, axis=0)
        residual = y.take(batch) - (rows @ coef[:, :, None])[:, :, 0]
        coef += step_size / BATCH_SIZE * (residual[:, None, :] @ rows)[:, 0]
    return coef


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", nargs="?", help="a text table")
    parser.add_argument("target", nargs="?", help="its response column")
    arguments = parser.parse_args()
    if arguments.table is None:
        design = sgsim.Design.from_data(*synthetic_table(), test_fraction=0.2)
    elif arguments.target is None:
        parser.error("a table needs its target column")
    else:
        design = sgsim.Design.from_csv(arguments.table, arguments.target, test_fraction=0.2)
    print(design.description)

    start = time.perf_counter()
    tune(design, batch_sizes=BATCH_SIZES)
    tuning = time.perf_counter() - start
    start = time.perf_counter()
    simulate(design, design.safe_step)
    simulating = time.perf_counter() - start

    print(f"tune, batch sizes 1 to {BATCH_SIZES[-1]}: {tuning:.2f} s")
    print(f"{RUNS} runs of {EPOCHS} epochs at batch size {BATCH_SIZE}: {simulating:.2f} s")
    print(f"ratio, tune over simulation: {tuning / simulating:.2f}")


if __name__ == "__main__":
    main()
