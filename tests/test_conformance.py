"""The conformance check passes correct estimators, and names each planted fault."""

import dataclasses
import random
import threading
import warnings

import attrs
import numpy as np
import pytest
from sklearn.linear_model import Lasso
from typer.testing import CliRunner

import sgsim
import sgsim_estimators
from sgsim import estimators
from sgsim.cli import app
from sgsim.testing import check_estimator

frozen = attrs.frozen(kw_only=True)


def ridge(X, times, y):
    n, p = X.shape
    return np.array([t * np.linalg.solve(t * X.T @ X + n * np.eye(p), X.T @ y) for t in times])


def descend(X, times, y, step, draw, count=round):
    beta, path, done = np.zeros(X.shape[1]), [], 0
    for t in times:
        while done < count(t / step):
            rows = draw(len(X))
            beta, done = beta + step * (y[rows] - X[rows] @ beta) @ X[rows] / len(rows), done + 1
        path.append(beta)
    return np.array(path)


def estimator(base=sgsim.Estimator, **members):
    """Return a class, defined inside a function, that has these methods."""
    return frozen(type("Mine", (base,), {"name": "mine", **members}))


def altered_ridge(alter):
    """Return ridge by `trajectory`, with `alter(path, times, y, rng)` as its result."""

    def trajectory(self, times, y, rng):
        return alter(ridge(self.design.X, times, y), times, y, rng)

    return estimator(trajectory=trajectory)


@frozen
class LoopSGD(sgsim.StochasticEstimator):
    """Its step has a name that sgsim does not know, and it does not count its steps."""

    name = "loop_sgd"
    rate: float = 0.01
    batch_size: int = 32

    def filter(self, s, t):
        return 1 - (1 - self.rate * s) ** np.rint(t / self.rate)

    def trajectory(self, times, y, rng):
        def draw(n):
            return rng.choice(n, self.batch_size, replace=False)

        return descend(self.design.X, times, y, self.rate, draw)


@frozen
class ScaledSGD(sgsim.StochasticEstimator):
    """The built-in SGD, with each of its closed forms multiplied by a factor."""

    name = "scaled_sgd"
    batch_size: int = 4
    factors: dict = attrs.field(factory=dict)

    @property
    def true(self):
        return estimators.SGD(batch_size=self.batch_size).on(self.design)

    def filter(self, s, t):
        return self.factors.get("filter", 1) * self.true.filter(s, t)

    def trajectory(self, times, y, rng):
        return self.true.trajectory(times, y, rng)

    def trajectories(self, times, responses, rngs):
        return self.true.trajectories(times, responses, rngs)

    def _scaled(self, method, *arguments):
        return self.factors.get(method, 1) * getattr(self.true, method)(*arguments)

    def exact_bias(self, times, metric):
        return self._scaled("exact_bias", times, metric)

    def exact_noise_variance(self, times, metric):
        return self._scaled("exact_noise_variance", times, metric)

    def exact_algorithmic_variance(self, times, metric):
        return self._scaled("exact_algorithmic_variance", times, metric)

    def exact_conditional_variance(self, times, metric):
        return self._scaled("exact_conditional_variance", times, metric)


def lasso(self, times, y, rng):
    X = self.design.X
    fits = [Lasso(1 / t, fit_intercept=False).fit(X, y).coef_ if t else 0 * X[0] for t in times]
    return np.array(fits)


def tall_only(self):
    if self.design.rank < self.design.p:
        raise ValueError("it needs full column rank")


def ridge_filter(self, s, t):
    return s * t / (1 + s * t)


def ridge_trajectory(self, times, y, rng):
    return ridge(self.design.X, times, y)


def inverting(self, times, y, rng):
    X = self.design.X
    if np.linalg.matrix_rank(X) < min(X.shape):
        raise np.linalg.LinAlgError("Singular matrix")
    return ridge(X, times, y)


@pytest.mark.parametrize("cls", sgsim_estimators.sgsim_estimators(), ids=lambda cls: cls.name)
def test_every_built_in_passes(cls):
    assert check_estimator(cls.name) is None


CORRECT = {
    "lasso": estimator(trajectory=lasso, stochastic=False),
    "ridge by trajectory": estimator(trajectory=ridge_trajectory),
    "no parameters, no decorator": type(
        "Bare", (sgsim.SpectralEstimator,), {"name": "bare", "filter": ridge_filter}
    ),
    "refuses some designs": estimator(trajectory=inverting, check_design=tall_only),
    "loop, tiny step": LoopSGD(rate=2.2548e-4),
    "loop, large step and single rows": LoopSGD(rate=7.0, batch_size=1),
    "closed forms": ScaledSGD(),
    "no replacement": estimators.SGD(batch_size=32, replace=False, step_size=1e-6),
    "large batch": estimators.SGD(batch_size=100, replace=False),
    "single rows": estimators.SGD(batch_size=1, step_size=0.3),
    "heavy momentum": estimators.MomentumSGD(step_size=0.5, momentum=0.99),
    "bound already": estimators.Ridge().on(sgsim.Design.synthetic(3, 2)),
}


@pytest.mark.parametrize("label", CORRECT)
def test_a_correct_estimator_passes(label):
    assert check_estimator(CORRECT[label]) is None


def jitter(draw):
    return altered_ridge(lambda path, times, y, rng: path * (1 + draw()))


def reseeded():
    np.random.seed(0)  # noqa: NPY002
    return np.random.random()  # noqa: NPY002


class Annotated(sgsim.SpectralEstimator):
    name = "annotated"
    order: int = 2
    filter = ridge_filter


class Initialised(sgsim.SpectralEstimator):
    name = "initialised"
    filter = ridge_filter

    def __init__(self, order=2):
        self.order = order


@dataclasses.dataclass(frozen=True)
class Dataclass(sgsim.SpectralEstimator):
    name = "dataclass"
    order: int = 2
    filter = ridge_filter


FAULTS = {
    "transposed": (altered_ridge(lambda path, *_: path.T), r"shape \(8, 1\), not \(len"),
    "squeezed": (altered_ridge(lambda path, *_: path.squeeze()), r"shape \(8,\), not \(len"),
    "no return": (altered_ridge(lambda *_: None), "Return an array"),
    "nonzero start": (altered_ridge(lambda path, *_: path + 1e-3), "does not start at zero"),
    "NaN at 0": (altered_ridge(lambda path, t, *_: path * (t / t)[:, None]), "NaN or inf at t=0"),
    "global NumPy": (jitter(np.random.random), "global random state.*`rng`"),
    "global Python": (jitter(random.random), "global random state"),
    "reseeds": (jitter(reseeded), "global random state"),
    "own generator": (jitter(lambda: np.random.default_rng().random()), "not reproducible"),
    "writes y": (
        altered_ridge(lambda path, times, y, rng: y.fill(0) or path),
        r"writes into `y`.*y\.copy\(\)",
    ),
    "writes times": (
        altered_ridge(lambda path, times, *_: times.fill(0) or path),
        "writes into `times`",
    ),
    "writes X": (
        estimator(trajectory=lambda self, *_: self.design.X.fill(0)),
        r"read-only \(test_conformance.py, line \d+\).*copy",
    ),
    "ignores y": (
        estimator(trajectory=lambda self, t, *_: ridge(self.design.X, t, self.design.y)),
        "same path for any `y`",
    ),
    "tall only": (
        altered_ridge(lambda path, times, y, rng: path[:, : len(y)]),
        "on a wide design.*shape",
    ),
    "full rank only": (estimator(trajectory=inverting), "rank-deficient design.*Singular"),
    "secretly random": (
        estimator(altered_ridge(lambda path, t, y, rng: path * rng.random()), stochastic=False),
        "stochastic = False",
    ),
    "batch shares a generator": (
        estimator(
            LoopSGD,
            trajectories=lambda self, t, ys, rngs: [self.trajectory(t, y, rngs[0]) for y in ys],
        ),
        "`trajectories` disagrees with `trajectory`",
    ),
    "holds a lock": (
        estimator(trajectory=ridge_trajectory, lock=threading.Lock()),
        "pickling it raised",
    ),
    "steps of a wrong shape": (
        estimator(trajectory=ridge_trajectory, epochs=lambda self, times: times[1:]),
        "a study of it fails",
    ),
    "scalar filter": (
        estimator(sgsim.SpectralEstimator, filter=lambda self, s, t: min(s * t, 1)),
        "`filter` at times",
    ),
    "filter looks at other times": (
        estimator(sgsim.SpectralEstimator, filter=lambda self, s, t: np.tanh(s * t) * t / t.max()),
        "not elementwise",
    ),
    "filter of a flow": (
        estimator(
            sgsim.SpectralEstimator,
            filter=lambda self, s, t: -np.expm1(-s * t),
            trajectory=ridge_trajectory,
        ),
        "`filter` disagrees with `trajectory`",
    ),
    "filter rounds down": (
        estimator(LoopSGD, filter=lambda self, s, t: 1 - (1 - 0.01 * s) ** (t // 0.01)),
        "`filter` disagrees",
    ),
    "filter 5% high": (ScaledSGD(factors={"filter": 1.05}), "`filter` disagrees"),
    "overrides variance": (
        estimator(
            sgsim.SpectralEstimator,
            filter=ridge_filter,
            variance=lambda self, *given: 1.2 * sgsim.Estimator.variance(self, *given),
        ),
        "`variance` disagrees",
    ),
    "annotated": (Annotated(), r"`order` is not a parameter.*@attrs\.frozen"),
    "own __init__": (Initialised, r"own __init__.*@attrs\.frozen"),
    "dataclass": (Dataclass, r"@attrs\.frozen"),
    "undecorated parent": (estimator(Annotated), "Annotated lacks the attrs decorator"),
    "no method": (estimator(), "lacks `trajectory`"),
    "no name": (type("Anon", (sgsim.SpectralEstimator,), {"filter": ridge_filter}), "no name"),
    "refuses all": (
        estimator(trajectory=ridge_trajectory, check_design=lambda self: int("no")),
        "refuses every design",
    ),
}


@pytest.mark.parametrize("label", FAULTS)
def test_a_planted_fault_is_named(label):
    faulty, message = FAULTS[label]
    with pytest.raises(AssertionError, match=message):
        check_estimator(faulty)


@pytest.mark.parametrize("factor", [0.8, 1.2])
@pytest.mark.parametrize(
    "form", ["bias", "noise_variance", "algorithmic_variance", "conditional_variance"]
)
def test_a_formula_that_is_a_fifth_off_is_caught(form, factor):
    with pytest.raises(AssertionError, match=f"`exact_{form}` disagrees with `trajectory`"):
        check_estimator(ScaledSGD(batch_size=1, factors={f"exact_{form}": factor}))


@pytest.mark.parametrize("form", ["exact_bias", "exact_noise_variance"])
def test_a_formula_with_no_filter_behind_it_is_simulated(form):
    def scaled(factor):
        def formula(self, times, metric):
            return factor * getattr(estimators.Ridge().on(self.design), form)(times, metric)

        def trajectory(self, times, y, rng):
            return estimators.Ridge().on(self.design).trajectory(times, y, rng)

        return estimator(trajectory=trajectory, stochastic=False, **{form: formula})

    check_estimator(scaled(1))
    with pytest.raises(AssertionError, match=f"`{form}` disagrees with `trajectory`"):
        check_estimator(scaled(1.2))


def by_horizon(path, times, y, rng):
    return path * (1 - 0.1 * times / (times[-1] or 1))[:, None]


def wandering(variances):
    """Return ridge plus a random walk, which gains `variances(times)` from one time to the next."""

    def alter(path, times, y, rng):
        moves = np.sqrt(0.01 * variances(times))[:, None] * rng.standard_normal(path.shape)
        return path + moves.cumsum(axis=0)

    return altered_ridge(alter)


def gaps(times):
    return np.diff(times, prepend=0)


def test_a_flow_may_redraw_its_path_for_other_times():
    check_estimator(wandering(gaps))


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        (estimator(altered_ridge(by_horizon), stochastic=False), "its path at t="),
        (altered_ridge(by_horizon), "its mean at t="),
        (wandering(lambda times: gaps(times) ** 2), "its variance at t="),
        (wandering(lambda times: gaps(times) * times[-1] ** 0.1), "its variance at t="),
        (
            estimator(LoopSGD, filter=lambda self, s, t: s * t / (1 + t.max())),
            "`filter` is not elementwise",
        ),
        (
            estimator(LoopSGD, steps=lambda self, times: np.arange(len(times))),
            "`steps` is not elementwise",
        ),
    ],
)
def test_a_value_that_depends_on_the_other_times_is_caught(faulty, message):
    with pytest.raises(AssertionError, match=message):
        check_estimator(faulty)


def test_the_verdict_ignores_the_global_state_and_leaves_it_alone():
    messages = set()
    for seed, action in enumerate(["error", "ignore"]):
        np.random.seed(seed)  # noqa: NPY002
        with warnings.catch_warnings(action=action), pytest.raises(AssertionError) as caught:
            check_estimator(ScaledSGD(factors={"filter": 1.5}))
        messages.add(str(caught.value))
        assert np.random.random() == np.random.RandomState(seed).random()  # noqa: NPY002
    assert len(messages) == 1


def test_a_checked_class_still_sees_its_notebooks_variables():
    cell = {"__name__": "__main__", "sgsim": sgsim, "gain": 1.0}
    exec(
        "class Mine(sgsim.SpectralEstimator):\n"
        "    name = 'mine'\n"
        "    def filter(self, s, t): return gain * s * t",
        cell,
    )
    check_estimator(cell["Mine"])
    cell["gain"] = 2.0
    assert cell["Mine"]().filter(1.0, 1.0) == 2.0


def test_a_wrong_argument_is_no_verdict():
    @frozen
    class Required(LoopSGD):
        depth: int

    with pytest.raises(ValueError, match="no default for depth"):
        check_estimator(Required)
    with pytest.raises(ValueError, match="Did you mean 'ridge'"):
        check_estimator("rigde")
    with pytest.raises(TypeError, match=r"estimator must be a sgsim\.Estimator"):
        check_estimator(Lasso())


@pytest.mark.parametrize(("name", "status", "text"), [("ridge", 0, "passes"), ("x", 2, "Unknown")])
def test_the_command_gives_its_verdict_as_exit_status(name, status, text):
    result = CliRunner().invoke(app, ["check", name])
    assert result.exit_code == status
    assert text in result.output
