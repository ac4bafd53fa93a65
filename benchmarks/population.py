"""One-pass curves at a million features, beside one step of the plain recursion."""

from collections.abc import Iterator

import numpy as np

from benchmarks.timing import Row, seconds
from sgsim import Array, Population
from sgsim.estimators import SGD, MomentumSGD
from sgsim.schedules import Cosine

P, DECAY, SOURCE, BATCH = 10**6, 1.5, 0.5, 32


def rows() -> Iterator[Row]:
    def population() -> Population:
        return Population.power_law(P, DECAY, source=SOURCE)

    index, sgd = np.arange(1.0, P + 1), SGD(batch_size=BATCH).on(population())
    s, errors = index**-DECAY, index**-SOURCE / np.sum(index**-SOURCE)
    keep, fed = (
        1 - 2 * sgd.step * s + (1 + 1 / BATCH) * (sgd.step * s) ** 2,
        sgd.step**2 / BATCH * s,
    )

    def advance(errors: Array) -> Array:
        return keep * errors + fed * (s @ errors + 1)

    for _ in range(400):
        errors = advance(errors)
    np.testing.assert_allclose(sgd.risk(steps=400, metric="prediction"), s @ errors, rtol=1e-6)

    def curve(method: SGD | MomentumSGD, last: float) -> Array:
        steps = np.rint(np.geomspace(1, last, 200))
        return method.on(population()).risk(steps=steps, metric="prediction")

    plain, annealed, step = seconds(
        lambda: curve(SGD(batch_size=BATCH), 1e12),
        lambda: curve(MomentumSGD(batch_size=BATCH, schedule=Cosine(10**6)), 1e6),
        lambda: advance(errors),
    )
    peer = "one step of SGD's recursion"
    yield Row("one-pass SGD to 1e12 steps, p = 10⁶", peer, plain, step, is_cost=True)
    yield Row(
        "one-pass momentum with cosine to 1e6 steps, p = 10⁶", peer, annealed, step, is_cost=True
    )
