"""Checks of single runs: their start, their randomness, and their copies."""

import io
import pickle
import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import attrs
import cloudpickle
import numpy as np

from sgsim.checks import Array
from sgsim.families import Estimator
from sgsim.streams import stream
from sgsim.study.cells import Cell, Request, compute
from sgsim.testing.cases import FLOAT32_SLACK, NEGLIGIBLE, Case, defining_method, has_own_runs, run
from sgsim.testing.faults import Fault, blaming

_USE_RNG = "Draw every random number from the argument `rng`."


@contextmanager
def global_seed(seed: int) -> Iterator[None]:
    """Seed NumPy's and Python's global generators, and afterwards put them back as they were."""
    numpy_state, python_state = np.random.get_state(), random.getstate()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(numpy_state)  # noqa: NPY002
        random.setstate(python_state)


def check_path(case: Case) -> None:
    """Check that the path is finite, starts at 0 and is fitted to the response that it is given."""
    estimator, y, method = case.estimator, case.design.y, defining_method(case.estimator)
    path = run(estimator, case.times, y)
    if not (finite := np.isfinite(path).all(axis=1)).all():
        raise Fault(
            f"{method} gives NaN or inf at t={case.times[~finite][0]:.3g}. Look for a division by "
            "t = 0, an inverse of a singular XᵀX, or a step that diverges."
        )
    if np.abs(path[0]).max() > NEGLIGIBLE * np.abs(path).max():
        raise Fault(
            f"{method} does not start at zero: at t=0 a coefficient is "
            f"{np.abs(path[0]).max():.3g}. Start from 0, and take no step before recording t = 0."
        )
    if path.any() and all(_same(path, run(estimator, case.times, z)) for z in _responses(case)):
        raise Fault(
            "`trajectory` gives the same path for any `y`. Fit its argument `y`, not "
            "`self.design.y` or `self.design.least_squares`: Monte Carlo draws new responses."
        )


def check_randomness(case: Case) -> None:
    """Check that `rng` alone decides a run.

    Merely advancing a global generator is no fault: scikit-learn's deterministic lasso does that.
    """

    def under(seed: int) -> tuple[Array, tuple[float, float]]:
        with global_seed(seed):
            path = run(case.estimator, case.times, case.design.y)
            return path, (np.random.random(), random.random())  # noqa: NPY002

    (path, draws), (again, _), (other, other_draws) = under(1), under(1), under(2)
    if not _same(path, again):
        raise Fault(
            "`trajectory` is not reproducible: two calls with equal arguments differ. "
            f"{_USE_RNG} Keep no state between calls."
        )
    if not _same(path, other) or set(draws) & set(other_draws):
        raise Fault(
            "`trajectory` uses the global random state (`np.random.*` or `random.*`), so its runs "
            f"are not reproducible or not independent. {_USE_RNG}"
        )
    reseeded = (run(case.estimator, case.times, case.design.y, seed) for seed in range(1, 5))
    if not case.estimator.stochastic and not all(_same(path, other) for other in reseeded):
        raise Fault(
            "it has `stochastic = False`, but `trajectory` depends on `rng`, so its algorithmic "
            "variance would be reported as 0. Remove that line; in place of SpectralEstimator, "
            "which sets it, subclass StochasticEstimator."
        )


def check_batch(case: Case) -> None:
    """Check that `trajectories` gives the runs that `trajectory` gives one by one."""
    if not has_own_runs(case.estimator):
        return
    responses = _responses(case)
    alone = np.array([run(case.estimator, case.times, y, at) for at, y in enumerate(responses)])
    given, rngs = responses.copy(), [stream("conformance", at) for at in range(len(responses))]
    with blaming("`trajectories`", "It takes one row of `responses` and one generator a run."):
        together = np.asarray(case.estimator.trajectories(case.times, given, rngs), dtype=float)
    if not np.array_equal(given, responses):
        raise Fault("`trajectories` writes into `responses`. Work on a copy: `responses.copy()`.")
    if together.shape != alone.shape:
        raise Fault(
            f"`trajectories` returned shape {together.shape}. "
            f"Return (len(rngs), len(times), p) = {alone.shape}."
        )
    if not _same(alone, together):
        raise Fault(
            "`trajectories` disagrees with `trajectory`. Run i must fit `responses[i]` and draw "
            "from `rngs[i]` alone, in the same order; the simplest way is for `trajectory` to "
            "return `self.trajectories(times, y[None], [rng])[0]`."
        )


def check_pickling(case: Case) -> None:
    """Check that a copy for a worker process gives the same run."""
    remedy = "Workers get a pickled copy, so keep open files, locks and generators out of it."
    with blaming("pickling it", remedy):
        copy = _round_trip(case.estimator)
    if not _same(*(run(one, case.times, case.design.y) for one in (case.estimator, copy))):
        raise Fault(
            "after pickling it gives another path. Keep all that `trajectory` depends on in "
            "parameters, or derive it from them and `self.design`."
        )


def check_study(case: Case) -> None:
    """Check that everything a study asks for can be computed."""
    estimator = attrs.evolve(case.estimator, runs=2)
    cell = Cell(case.design, estimator, estimator.name, sampled=True)
    outcome = compute(cell, Request(case.times, case.design.metrics, paths=2))
    if outcome.status == "failed":
        raise Fault(
            f"a study of it fails with {outcome.message.rstrip('.')}. Each closed form, `steps` "
            "and `epochs` must give one value for each time, t = 0 included."
        )


def _round_trip(estimator: Estimator) -> Estimator:
    """Pickle the estimator with its classes, but load it without them.

    Loading a notebook's class in the process that defined it would replace the methods of the
    original by copies that no longer see the notebook's variables.
    """
    cloudpickle.dumps(estimator)
    classes: list[type] = []

    class Writer(cloudpickle.Pickler):  # type: ignore[misc]
        def persistent_id(self, value: Any) -> int | None:
            if not isinstance(value, type):
                return None
            classes.append(value)
            return len(classes) - 1

    class Reader(pickle.Unpickler):
        def persistent_load(self, number: int) -> type:
            return classes[number]

    Writer(file := io.BytesIO()).dump(estimator)
    copy: Estimator = Reader(io.BytesIO(file.getvalue())).load()
    return copy


def _responses(case: Case) -> Array:
    return case.design.draw(stream("conformance", "responses"), 3)[1]


def _same(first: Array, second: Array) -> bool:
    """Allow for rounding, even in float32: a batch may add in another order."""
    return bool(np.abs(first - second).max() <= FLOAT32_SLACK * np.abs(first).max())
