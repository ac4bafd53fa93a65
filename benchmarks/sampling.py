"""Sample paths, beside JAX, NumPy, scikit-learn and diffrax. Every side has its data ready."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor

import diffrax
import jax
import jax.numpy as jnp
import lineax
import numpy as np
from sklearn.linear_model import SGDRegressor

import sgsim
from benchmarks.exact import PAPER_STEP
from benchmarks.timing import Row, check_same_spread, seconds
from sgsim import Array, Design
from sgsim.estimators import SGD, SGF

CORES = os.cpu_count() or 1
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_num_cpu_devices", CORES)
Job = Callable[[], Array]


def jax_jobs(one_run: Callable[[jax.Array], jax.Array], runs: int) -> list[Job]:
    """Return `one_run` vectorised over runs: on one device, and with a device for each core."""
    keys = jax.random.split(jax.random.key(0), runs)
    single, spread = jax.jit(jax.vmap(one_run)), jax.pmap(jax.vmap(one_run))
    shared = keys[: runs - runs % CORES].reshape(CORES, -1)
    return [lambda: np.asarray(single(keys)), lambda: np.vstack(np.asarray(spread(shared)))]


def sgd_peers(design: Design, m: int, steps: int, runs: int) -> dict[str, list[Job]]:
    X, y, rate = design.X, design.y, design.safe_step / m
    rows, responses = jnp.asarray(X), jnp.asarray(y)

    def one_run(key: jax.Array) -> jax.Array:
        def advance(beta: jax.Array, batch: jax.Array) -> tuple[jax.Array, None]:
            return beta + rate * (responses[batch] - rows[batch] @ beta) @ rows[batch], None

        batches = jax.random.randint(key, (steps, m), 0, design.n, dtype=jnp.int32)
        return jax.lax.scan(advance, jnp.zeros(design.p), batches)[0]

    def batched(seed: int, count: int) -> Array:
        rng, beta = np.random.default_rng(seed), np.zeros((count, design.p))
        for _ in range(steps):
            batch = rng.integers(design.n, size=(count, m))
            chosen = X.take(batch, axis=0)
            residual = y.take(batch) - (chosen @ beta[:, :, None])[:, :, 0]
            beta += rate * (residual[:, None] @ chosen)[:, 0]
        return beta

    def fit(seed: int) -> Array:
        settings = {"penalty": None, "fit_intercept": False, "learning_rate": "constant"}
        model = SGDRegressor(eta0=rate, max_iter=steps // design.n, tol=None, **settings)
        return model.set_params(random_state=seed).fit(X, y).coef_

    def threaded(work: Callable[[int], Array], count: int) -> Array:
        with ThreadPoolExecutor(CORES) as pool:
            return np.vstack(list(pool.map(work, range(count))))

    peers = {
        "JAX": jax_jobs(one_run, runs),
        "NumPy": [
            lambda: batched(0, runs),
            lambda: threaded(lambda seed: batched(seed, runs // CORES), CORES),
        ],
    }
    return peers | ({"scikit-learn": [lambda: threaded(fit, runs)]} if m == 1 else {})


def sgd_row(n: int, p: int, m: int, steps: int, runs: int = 64) -> Row:
    design = Design.synthetic(n, p, correlation=0.5)
    t = steps * design.safe_step
    peers = [
        (name, job) for name, jobs in sgd_peers(design, m, steps, runs).items() for job in jobs
    ]
    for name, job in peers:
        # scikit-learn shuffles, so it is checked against our shuffled SGD.
        cls = sgsim.estimators.ShuffledSGD if name == "scikit-learn" else SGD
        check_same_spread(cls(batch_size=m).on(design).sample(t, runs), job())
    ours, *theirs = seconds(
        lambda: SGD(batch_size=m).on(design).sample(t, runs), *(job for _, job in peers), rounds=2
    )
    job = f"SGD paths, {n}×{p}, batch {m}, {runs} × {steps:,} steps"
    return Row(job, peers[np.argmin(theirs)][0], ours, min(theirs))


def sgf_row(runs: int = 512) -> Row:
    design = Design.synthetic(100, 500, correlation=0.5)
    X, y, n, c = jnp.asarray(design.X), jnp.asarray(design.y), design.n, PAPER_STEP / 20
    sgf, metric = SGF(step_size=PAPER_STEP, batch_size=20).on(design), design.metric("estimation")
    exact = sgf.exact_conditional_variance(np.ones(1), metric)[0]

    def is_accurate(count: int) -> bool:
        """Euler's scheme has the moments of SGD with the same noise, so its error is known."""
        euler = sgsim.Moments(design, 1 / count, c * count, discrete=True)
        return euler.is_stable and abs(euler.conditional_variance(1, metric) / exact - 1) < 0.01

    count = next(filter(is_accurate, range(100, 10_000, 10)))
    shape = jax.ShapeDtypeStruct((n,), jnp.float64)

    def factor(t: float, beta: jax.Array, args: None) -> lineax.AbstractLinearOperator:
        residual = jnp.sqrt(c / n) * (y - X @ beta)
        return lineax.FunctionLinearOperator(
            lambda z: (residual * (z - z.mean())) @ X, shape, closure_convert=False
        )

    def one_run(key: jax.Array) -> jax.Array:
        terms = diffrax.MultiTerm(
            diffrax.ODETerm(lambda t, beta, args: (y - X @ beta) @ X / n),
            diffrax.ControlTerm(factor, diffrax.UnsafeBrownianPath(shape, key)),
        )
        start, adjoint = jnp.zeros(design.p), diffrax.ForwardMode()
        return diffrax.diffeqsolve(
            terms, diffrax.Euler(), 0, 1, 1 / count, start, adjoint=adjoint
        ).ys[0]

    peers = jax_jobs(one_run, runs)
    check_same_spread(sgf.sample(1, runs), peers[0]())
    ours, *theirs = seconds(lambda: sgf.sample(1, runs), *peers, rounds=2)
    job = f"SGF paths to t = 1, 100×500, {runs} runs"
    return Row(job, f"diffrax, {count} Euler steps", ours, min(theirs))


def rows() -> Iterator[Row]:
    yield sgd_row(100, 500, 20, 2000)
    yield sgd_row(1000, 1000, 32, 1000)
    yield sgd_row(5000, 50, 20, 5000)
    yield sgd_row(5000, 50, 1, 50_000)
    yield sgf_row()
