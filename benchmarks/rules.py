"""Exact curves of other linear methods, beside plain SGD's and beside stepping their recursion."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from benchmarks.exact import PAPER_STEP, TIMES
from benchmarks.timing import Row, seconds
from sgsim import Array, Design, IterativeEstimator
from sgsim.averaging import EMA, Tail
from sgsim.estimators import SGD, MomentumSGD
from sgsim.schedules import Cosine

BATCH, CHECKED = 20, 20
LONG, SHORT = np.rint(TIMES / PAPER_STEP), np.rint(np.geomspace(1, 1e6, 200))


def recursion(
    design: Design, method: IterativeEstimator, T: Array, u: Array
) -> Callable[[], Array]:
    """Return one step of z ← T z + u ĝ(z₀)'s second moments, after checking it against `method`.

    The state is the error's, for each pair of directions. It is given y, on data that interpolate.
    """
    A, s, n = design.spectrum.rows, design.eigenvalues, design.n
    moves = T - s[:, None, None] * np.outer(u, np.eye(len(u))[0])
    left, right = moves.transpose(1, 2, 0)[..., None], moves.transpose(1, 2, 0)[:, :, None]
    pushes, products = np.outer(u, u)[..., None, None] / BATCH, np.outer(s, s)

    def advance(X: Array, mean: Array) -> Array:
        M = X[0, 0] + np.outer(mean, mean)
        noise = (A.T * (np.einsum("ij,ij->i", A @ M, A) / n)) @ A - products * M
        half = sum(left[:, k, None] * X[k] for k in range(len(u)))
        return sum(half[:, k, None] * right[:, k] for k in range(len(u))) + pushes * noise

    X, z = np.zeros((len(u), len(u), len(s), len(s))), np.zeros((len(s), len(u)))
    for _ in range(CHECKED):
        X = advance(X, design.least_squares - z[:, 0])
        z = np.einsum("aij,aj->ai", moves, z) + np.outer(s * design.least_squares, u)
    if method.schedule is None:
        slot, share = (0, 1) if method.average is None else (-1, 1)
        if isinstance(method.average, Tail):
            method, share = SGD(**method.parameters | {"average": Tail(1)}), CHECKED
        true = (z[:, slot] / share - design.least_squares) ** 2 + np.diag(X[slot, slot]) / share**2
        bound = method.on(design)
        spread = bound.train_error(steps=CHECKED) - true @ s
        assert abs(spread) < 1e-6 * np.diag(X[slot, slot]) @ s / share**2
    return partial(advance, X, design.least_squares)


def curves(n: int, p: int) -> Iterator[Row]:
    design = Design.synthetic(n, p, correlation=0.5)
    is_small = n == 100
    step = PAPER_STEP if is_small else design.safe_step
    sgd = partial(SGD, step_size=step, batch_size=BATCH)
    momentum = partial(MomentumSGD, step_size=step / 10, batch_size=BATCH)
    ball = [[1, 0.09 * step], [0, 0.9]], [step / 10, 1]
    cosine = momentum(schedule=Cosine(10**6, warmup=10**4))
    jobs = {
        "momentum 0.9": (momentum(), LONG, ball),
        "EMA": (sgd(average=EMA(0.99)), LONG, ([[1, 0], [0.01, 0.99]], [step, step / 100])),
        "weight decay": (sgd(weight_decay=0.01), LONG, ([[1 - step / 100]], [step])),
        "tail average": (sgd(average=Tail(0.5)), LONG, ([[1, 0], [1, 1]], [step, step])),
        "momentum, warm-up and cosine": (cosine, SHORT, ball),
    }

    def curve(method: IterativeEstimator, steps: Array) -> Callable[[], object]:
        return lambda: method.on(Design(design.X)).risk(steps=steps)

    ours = [curve(method, steps) for method, steps, _ in jobs.values()]
    stepped = [recursion(design, job[0], *map(np.array, job[2])) for job in jobs.values()]
    plain, *spent = seconds(curve(sgd(), LONG), *ours, *stepped, rounds=3 if is_small else 1)
    for index, (name, (_, steps, _)) in enumerate(jobs.items()):
        job = f"{name}, {n}×{p}"
        yield Row(job, "plain SGD's curve", spent[index], plain, is_cost=True)
        whole = steps[-1] * spent[len(jobs) + index]
        yield Row(job, f"its recursion, one step × {steps[-1]:.3g}", spent[index], whole)


def rows() -> Iterator[Row]:
    yield from curves(100, 500)
    yield from curves(1000, 2000)
