"""`tune` over twelve batch sizes, beside simulating one setting."""

import argparse
from collections.abc import Iterator

import numpy as np

import sgsim
from benchmarks.timing import Row, seconds
from sgsim.tuning import tune

BATCH_SIZES = [2**power for power in range(12)]
RUNS, EPOCHS, BATCH_SIZE = 100, 100, 32


def synthetic_table() -> tuple[sgsim.Array, sgsim.Array]:
    """Return heavy-tailed features and a noisy response, of the size of California housing."""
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


def row(design: sgsim.Design, name: str) -> Row:
    times = seconds(
        lambda: tune(design, batch_sizes=BATCH_SIZES),
        lambda: simulate(design, design.safe_step),
        rounds=2,
    )
    peer = f"simulating {RUNS} runs of {EPOCHS} epochs at batch {BATCH_SIZE}"
    return Row(f"tune, twelve batch sizes, {name}", peer, *times, is_cost=True)


def rows() -> Iterator[Row]:
    yield row(sgsim.Design.from_data(*synthetic_table(), test_fraction=0.2), "20433×13")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tune", description=__doc__)
    parser.add_argument("table", help="a text table")
    parser.add_argument("target", help="its response column")
    given = parser.parse_args()
    print(row(sgsim.Design.from_csv(given.table, given.target, test_fraction=0.2), "your table"))
