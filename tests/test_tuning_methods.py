"""`tune` for any iterative method and on a population, and the checks of its advice."""

import attrs
import numpy as np
import oracle
import pytest
from sklearn.datasets import load_diabetes
from sklearn.linear_model import RidgeCV

import sgsim
from sgsim.estimators import SGD, GradientDescent, MomentumSGD, Ridge, ShuffledSGD
from sgsim.problem.folds import Folds
from sgsim.schedules import Cosine
from sgsim.tuning import AdviceWarning, OutOfReachWarning, tune
from sgsim.tuning.batches import BatchSizes
from sgsim.tuning.goal import Error, Goal


@attrs.frozen(kw_only=True)
class Plain(sgsim.IterativeEstimator):
    name = "plain"

    def update(self, state, gradient, step, k):
        return (state[0] - step * gradient(state[0]),)


def table(n=80, p=3):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p)) + rng.standard_normal((n, 1))
    return X, X @ rng.standard_normal(p) + rng.standard_normal(n)


@pytest.fixture(scope="module")
def design():
    return sgsim.Design.from_data(*table())


def error(problem, estimator, step, steps):
    bound = attrs.evolve(estimator, step_size=step).on(problem)
    return bound.risk(steps=steps, metric=problem.metrics[-1]) + problem.noise_variance


@pytest.mark.parametrize(("probabilities", "sizes"), [(None, [1, 8]), ("row_norms", [32])])
def test_a_plugin_that_is_sgd_gets_sgds_advice(design, probabilities, sizes):
    ours, theirs = (
        tune(design, estimator=method(probabilities=probabilities), batch_sizes=sizes)
        for method in (SGD, Plain)
    )
    np.testing.assert_allclose(theirs.steps, ours.steps, rtol=0.02)
    assert theirs.full_batch_steps == ours.full_batch_steps
    assert theirs.critical_batch_size == ours.critical_batch_size


@pytest.mark.parametrize(
    "estimator", [MomentumSGD(batch_size=64, momentum=0.6), SGD(batch_size=64, schedule=Cosine())]
)
def test_no_step_on_a_grid_is_sooner_for_another_method(design, estimator):
    row = tune(design, estimator=estimator, batch_sizes=[64], tolerance=0.05).squeeze()
    steps = int(row.steps)
    assert error(design, estimator, float(row.step_size), steps) == pytest.approx(float(row.error))
    assert row.error <= row.target
    sooner = [steps - 1] if estimator.schedule else np.arange(steps)
    for step in float(row.max_step_size) * np.geomspace(0.02, 0.99, 15):
        assert error(design, estimator, step, sooner).min() > row.target


def test_a_larger_batch_never_needs_more_steps():
    population = sgsim.Population.power_law(30, 1.0, noise_variance=0.1)
    batches = BatchSizes(Goal.measure(Error.choose(population, None)).at(0.12), MomentumSGD())
    assert batches.setting(2048).steps >= batches.setting(4096).steps


def test_a_full_gradient_has_one_row_and_a_shuffle_no_limit(design):
    full = tune(design, estimator="gradient_descent")
    assert (full.batch_size.item(), full.steps.item()) == (80, tune(design).full_batch_steps)
    shuffled = tune(design, estimator=ShuffledSGD(runs=20), batch_sizes=[80], tolerance=0.5)
    assert shuffled.max_step_size.isnull()
    assert shuffled.error <= shuffled.target


def test_a_schedule_that_ends_too_soon_is_out_of_reach(design):
    with pytest.warns(OutOfReachWarning, match="schedule that ends"):
        assert tune(design, estimator=SGD(schedule=[1, 1]), batch_sizes=[1]).steps.isnull()


def test_on_a_population_the_advice_is_the_best_of_the_plain_recursion():
    s, target = np.array([1, 0.3, 0.1]), 0.13
    population = sgsim.Population(s, beta=np.ones(3), noise_variance=0.1)

    def first_count(steps, m):
        squares, e = np.ones((len(steps), 3)), np.asarray(steps)[:, None]
        for count in range(1, 2000):
            noise = e**2 / m * s * (squares @ s + 0.1)[:, None]
            squares = (1 - 2 * e * s + (1 + 1 / m) * (e * s) ** 2) * squares + noise
            if (squares @ s + 0.1 <= target).any():
                return count

    tuned = tune(population, target=target, batch_sizes=[1])
    assert first_count(tuned.step_size.values, 1) == tuned.steps
    best = {m: first_count(np.linspace(0.01, 1.98, 400), m) for m in (1, 2, 4, 8, 16, 32, 1e18)}
    assert tuned.steps <= 1.02 * best[1]
    assert tuned.full_batch_steps == best[1e18]
    assert tuned.critical_batch_size == min(m for m in best if best[m] <= 2 * best[1e18])


@pytest.mark.parametrize(
    ("on_population", "options", "message"),
    [
        (True, {}, "give target"),
        (True, {"target": 0.5}, "pass target=1.5"),
        (True, {"target": 1.5, "folds": 3}, "population.design"),
        (False, {"target": 2, "tolerance": 0.1}, "not both"),
        (False, {"estimator": Ridge()}, "not an IterativeEstimator"),
        (False, {"estimator": GradientDescent(), "batch_sizes": [1]}, "no batch_sizes"),
    ],
)
def test_mistakes_are_named(design, on_population, options, message):
    with pytest.raises(ValueError, match=message):
        tune(sgsim.Population([1.0]) if on_population else design, **options)


def test_the_default_target_keeps_a_margin_above_the_best_that_sgd_attains():
    # Ridge beats gradient flow by just under 1% here.
    design = sgsim.Design.synthetic(30, 10, noise_variance=0.3)
    least = [
        cls().on(design).risk(np.geomspace(1, 1e5, 3000), "in_sample").min() + 0.3
        for cls in map(sgsim.get_estimator, ["ridge", "gradient_flow"])
    ]
    assert 1.007 < least[1] / least[0] < 1.01
    with pytest.warns(OutOfReachWarning, match="nearly out of reach"):
        default = tune(design, batch_sizes=[8], metric="in_sample")
    assert 1.005 < default.target / least[1] < 1.0061
    assert (
        2 * default.steps < tune(design, batch_sizes=[8], metric="in_sample", tolerance=0.01).steps
    )


def test_the_cross_validated_error_is_that_of_the_advice_and_does_not_change_it(design):
    (X, y), places = table(), Folds(design, 4).places()
    tuned = tune(design, batch_sizes=[2], folds=4)
    step, errors = tuned.step_size.item(), []
    for rows in places == np.arange(4)[:, None]:
        Z, v = (X - X[~rows].mean(axis=0)) / X[~rows].std(axis=0), y - y[~rows].mean()
        fold = Z[~rows], v[~rows], [(Z[rows], v[rows])]
        errors += oracle.errors(*fold, tuned.steps.values * step, step, 1 / 2, True)
    assert tuned.cv_error.item() == pytest.approx(np.mean(errors))
    assert tuned.cv_error_stderr.item() == pytest.approx(np.std(errors, ddof=1) / 2)
    assert tuned.remarks == ""
    assert tune(sgsim.Design.from_data(X, y, seed=5), batch_sizes=[2]).steps == tuned.steps


def test_a_model_that_cross_validation_contradicts_is_said_to_be():
    design = sgsim.Design.from_data(*table(), noise_variance=0.2)
    with pytest.warns(AdviceWarning, match="two errors disagree.*Expect the larger"):
        tune(design, batch_sizes=[8], folds=4)


def test_rows_that_set_the_limit_are_named_and_the_remedy_works():
    X, y = table(n=600)
    rare = np.isin(np.arange(600), [7, 300, 301])
    design = sgsim.Design.from_data(np.column_stack([X, rare]), y + rare)
    options = {"batch_sizes": [1], "tolerance": 0.05}
    with pytest.warns(AdviceWarning, match="3 rows, far out in 'x3': 7, 300, 301 .*row_norms"):
        tuned = tune(design, **options)
    weighted = tune(design, estimator=SGD(probabilities="row_norms"), **options)
    assert weighted.max_step_size > 10 * tuned.max_step_size
    assert weighted.remarks == ""


def test_a_fold_with_fewer_of_the_rare_rows_does_not_diverge():
    X, y = table(n=4000)
    X[:, 0] += 20 * X[:, 1]  # a slow direction makes the run long
    rare = np.arange(4000) < 5
    design = sgsim.Design.from_data(np.column_stack([X, rare]), y + rare)
    with pytest.warns(AdviceWarning):
        row = tune(design, batch_sizes=[1], tolerance=0.05, folds=3).squeeze()
    advised = SGD(step_size=row.step_size, batch_size=1)
    assert not all(advised.on(Folds(design, 3)[index]).is_stable for index in range(3))
    assert row.cv_error < row.initial_error


def test_following_the_advice_predicts_as_well_as_ridge_cv():
    X, y = load_diabetes(return_X_y=True, scaled=False)
    ratios = []
    for seed in range(6):
        design = sgsim.Design.from_data(X, y, test_fraction=322 / 442, seed=seed)
        row = tune(design, batch_sizes=[64], metric="in_sample").squeeze()
        sgd = SGD(step_size=row.step_size, batch_size=64).on(design)
        ridge = RidgeCV(np.geomspace(0.01, 1e3, 50)).fit(design.X, design.y)
        rival = np.mean((ridge.predict(design.X_test) - design.y_test) ** 2)
        ratios.append(sgd.test_error(steps=row.steps) / rival)
    assert np.mean(ratios) < 1.02
