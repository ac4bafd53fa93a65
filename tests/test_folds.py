"""Cross-validation, degrees of freedom and stopping rules, against scikit-learn and formulas."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import attrs
import numpy as np
import oracle
import pytest
from sklearn.linear_model import Ridge as ScikitRidge
from sklearn.model_selection import LeaveOneOut, PredefinedSplit, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sgsim
from sgsim import analysis
from sgsim.estimators import SGD, ConjugateGradient, GradientDescent, Ridge
from sgsim.problem.folds import Folds, check_folds


def table(n=24, p=4):
    rng = np.random.default_rng(3)
    X = rng.standard_t(4, (n, p)) * np.geomspace(1, 300, p) + 50
    return X, X @ (rng.standard_normal(p) / X.std(axis=0)) + rng.standard_normal(n)


def run(design, estimators, **options):
    return sgsim.Study(design, estimators, metrics=["in_sample"], **options).run()


def scikit_errors(X, y, alpha, cv, scale=True, centre=True):
    model = make_pipeline(
        StandardScaler(with_mean=centre, with_std=scale), ScikitRidge(alpha, fit_intercept=centre)
    )
    return -cross_val_score(model, X, y, cv=cv, scoring="neg_mean_squared_error")


def by_hand(X, y, rows):
    """Return a fold's training and test rows, prepared by the former."""
    Z, v = (X - X[~rows].mean(axis=0)) / X[~rows].std(axis=0), y - y[~rows].mean()
    return Z[~rows], v[~rows], [(Z[rows], v[rows])]


@pytest.fixture(scope="module")
def design():
    return sgsim.Design.from_data(*table())


@pytest.mark.parametrize(
    ("shape", "scale", "centre"),
    [((24, 4), True, True), ((24, 4), False, True), ((24, 4), False, False), ((9, 12), True, True)],
)
def test_leave_one_out_is_scikit_learns_pipeline(shape, scale, centre):
    X, y = table(*shape)
    levels = np.eye(3)[np.minimum(np.arange(len(X)), 1 + np.arange(len(X)) % 2)]  # one is rare
    X = np.column_stack([X, levels, np.ones(len(X))])
    design = sgsim.Design.from_data(X, y, standardize=scale, intercept=centre)
    results = run(design, ["ridge"], times=[0.7], folds=len(X)).squeeze()
    expected = scikit_errors(X, y, (len(X) - 1) / 0.7, LeaveOneOut(), scale, centre)
    np.testing.assert_allclose(results.fold_error, expected, rtol=1e-6)
    assert results.cv_error == pytest.approx(expected.mean())
    assert results.cv_error_stderr == pytest.approx(expected.std(ddof=1) / np.sqrt(len(X)))


def test_leave_one_out_of_a_filter_makes_no_design_for_a_fold(design, monkeypatch):
    monkeypatch.delattr(Folds, "__getitem__")
    results = run(design, ["gradient_descent"], steps=[3, 40], folds=24).squeeze()
    (X, y), step = table(), design.safe_step
    for row in (0, 17):
        fold = by_hand(X, y, np.arange(24) == row)
        (expected,) = oracle.errors(*fold, step * np.array([3, 40]), step, 0, True)
        np.testing.assert_allclose(results.fold_error[row], expected)


def test_a_filter_that_reads_its_design_reads_the_folds(design):
    @attrs.frozen(kw_only=True)
    class ByAlpha(sgsim.SpectralEstimator):
        name = "by_alpha"

        def filter(self, s, t):
            return s / (s + 1 / (t * self.design.n))

    results = run(design, [ByAlpha()], times=[0.5], folds=24).squeeze()
    np.testing.assert_allclose(results.fold_error, scikit_errors(*table(), 2.0, LeaveOneOut()))


@pytest.mark.parametrize("unit", ["times", "steps", "epochs"])
def test_every_fold_takes_the_whole_designs_step_and_steps(design, unit):
    step, counts = design.safe_step, np.array([6, 60])
    grid = {"times": step * counts, "steps": counts, "epochs": counts / 6}[unit]
    results = run(design, [Ridge(), SGD(batch_size=4)], folds=3, **{unit: grid})
    counts_of_ridge = np.rint(grid * 24 / 32) if unit == "epochs" else counts  # as at batch 32
    (X, y), places = table(), Folds(design, 3).places()
    assert np.bincount(places).tolist() == [8, 8, 8]
    for fold in range(3):
        (expected,) = oracle.errors(
            *by_hand(X, y, places == fold), step * counts, step, 1 / 4, True
        )
        np.testing.assert_allclose(results.fold_error.sel(estimator="sgd", fold=fold), expected)
    ridge = scikit_errors(X, y, 16 / (step * counts_of_ridge[1]), PredefinedSplit(places))
    np.testing.assert_allclose(results.fold_error.sel(estimator="ridge")[:, 1], ridge)


def test_conjugate_gradient_counts_its_own_steps_in_each_fold(design):
    results = run(design, [ConjugateGradient()], steps=[4], folds=3).squeeze()
    expected = scikit_errors(*table(), 1e-12, PredefinedSplit(Folds(design, 3).places()))
    np.testing.assert_allclose(results.fold_error, expected)


def test_parameters_about_rows_follow_the_folds_rows(design):
    estimators = {
        "full": GradientDescent(),
        "all rows": SGD(batch_size=24, replace=False),
        "even": SGD(batch_size=2),
        "weighted": SGD(batch_size=2, probabilities=np.ones(24)),
    }
    errors = run(design, estimators, steps=[20], folds=3).cv_error.values.ravel()
    np.testing.assert_allclose(errors[::2], errors[1::2], rtol=1e-6)


def test_repeats_deal_the_rows_anew_but_claim_no_more_precision(design):
    results = run(design, ["ridge", "gradient_flow"], times=[0.7], folds=3, repeats=2)
    deals = [Folds(design, 3).places(repeat) for repeat in (0, 1)]
    assert (deals[0] != deals[1]).any()
    expected = np.ravel([scikit_errors(*table(), 16 / 0.7, PredefinedSplit(one)) for one in deals])
    ridge, flow = results.fold_error.values[..., 0]
    np.testing.assert_allclose(ridge, expected)
    assert results.cv_error_stderr[0] == pytest.approx(expected.std(ddof=1) / np.sqrt(3))
    stderr = analysis.summary(results).cv_difference_stderr[1]
    assert stderr == pytest.approx((flow - ridge).std(ddof=1) / np.sqrt(3))


def test_a_fold_whose_training_rows_do_not_vary_predicts_their_mean():
    X, y = np.array([[1.0], [1], [3], [1]]), np.array([2, 4.5, 15, 7])
    design = sgsim.Design.from_data(X, y)
    results = run(design, ["ridge"], times=[1], folds=4).squeeze()
    np.testing.assert_allclose(results.fold_error, scikit_errors(X, y, 3, LeaveOneOut()))
    with pytest.warns(sgsim.tuning.AdviceWarning, match="disagree"):
        assert sgsim.tuning.tune(design, batch_sizes=[1], folds=4).cv_error > (15 - 4.5) ** 2 / 4


def test_test_rows_stay_out_of_the_folds():
    X, y = table()
    split = sgsim.Design.from_data(X[:18], y[:18], X_test=X[18:], y_test=y[18:])
    results = run(split, ["ridge"], times=[1], folds=18).squeeze()
    np.testing.assert_allclose(results.fold_error, scikit_errors(X[:18], y[:18], 17, LeaveOneOut()))


@pytest.mark.parametrize("folds", [3, 24])
def test_every_fold_starts_at_the_same_coefficients_in_the_tables_units(folds):
    (X, y), start = table(), np.array([1.0, -2, 0.5, 3])
    design = sgsim.Design.from_data(X, y, start=start)
    results = run(design, ["ridge"], times=[0.7], folds=folds).squeeze()
    alpha, split = (24 - 24 / folds) / 0.7, PredefinedSplit(Folds(design, folds).places())
    expected = scikit_errors(X, y - X @ (start / X.std(axis=0)), alpha, split)
    np.testing.assert_allclose(results.fold_error, expected)


def test_a_population_has_degrees_of_freedom_but_no_folds():
    population = sgsim.Population([1, 0.25])
    assert Ridge().on(population).degrees_of_freedom(4) == pytest.approx(0.8 + 0.5)
    with pytest.raises(ValueError, match=r"population\.design"):
        check_folds(3, population)


def test_a_fold_fits_its_own_noise(design):
    (X, y), folds = table(), Folds(design, 3)
    alone = sgsim.Design.from_data(X[folds.places() != 1], y[folds.places() != 1])
    assert folds[1].noise_variance == alone.noise_variance != design.noise_variance


def test_a_step_that_diverges_in_a_fold_is_named(design):
    step = 0.99 * SGD(batch_size=1).on(design).max_step_size
    results = run(design, [SGD(step_size=step, batch_size=1)], steps=[1, 1e7], folds=3).squeeze()
    assert results.status == "ok"
    assert "past the limit on the rows of" in results.message.item()
    assert results.cv_error[-1] == np.inf
    assert analysis.optimal_time(results, rule="cv") == 1


def test_folds_in_a_file_with_a_sweep_an_executor_a_cache_and_a_saved_result(tmp_path):
    np.savetxt(tmp_path / "d.csv", np.column_stack(table()), delimiter=",")
    text = 'estimators = ["ridge", "sgd"]\nfolds = {}\n[sweep]\nbatch_size = [1, 8]\n'
    studies = []
    for folds in (3, 4):
        (tmp_path / "s.toml").write_text(text.format(folds) + '[design]\ncsv = "d.csv"\ntarget = 4')
        studies.append(sgsim.read_study(tmp_path / "s.toml"))
    assert studies[0].fingerprint != studies[1].fingerprint
    studies[0].run(cache=tmp_path / "cache")
    with ThreadPoolExecutor(2) as threads:
        results = pickle.loads(pickle.dumps(studies[1])).run(
            executor=threads, cache=tmp_path / "cache"
        )
    assert results.fold_error.dims == ("batch_size", "estimator", "fold", "time")
    np.testing.assert_allclose(results.fold_error, studies[1].run().fold_error, rtol=1e-9)
    sgsim.save(results, tmp_path / "r.nc")
    assert sgsim.load(tmp_path / "r.nc").identical(studies[1].run(cache=tmp_path / "cache"))


def test_the_summary_pairs_each_fold_with_ridge_at_its_true_best(design):
    results = run(design, [Ridge(), SGD(batch_size=2)], steps=[1, 5, 20], folds=4)
    ridge, sgd = (analysis.summary(results).sel(estimator=name) for name in ("ridge", "sgd"))
    split = PredefinedSplit(Folds(design, 4).places())
    around = [
        scikit_errors(*table(), 18 / (f * ridge.cv_time.item()), split) for f in (1, 0.9, 1.1)
    ]
    assert ridge.best_cv_error == pytest.approx(min(errors.mean() for errors in around))
    assert ridge.best_cv_error_stderr == pytest.approx(around[0].std(ddof=1) / 2)
    gaps = results.fold_error.sel(estimator="sgd", steps=sgd.cv_steps).values - around[0]
    assert sgd.cv_difference == pytest.approx(gaps.mean())
    assert sgd.cv_difference_stderr == pytest.approx(gaps.std(ddof=1) / 2)
    assert sgd.cv_ratio_to_ridge == pytest.approx(1 + gaps.mean() / around[0].mean())


@pytest.mark.parametrize(
    ("folds", "message"), [(1, "at least 2"), (2.5, "at least 2"), (25, "design's 24 rows")]
)
def test_a_wrong_number_of_folds_is_named(design, folds, message):
    with pytest.raises(ValueError, match=message):
        sgsim.Study(design, ["ridge"], folds=folds)


@pytest.mark.parametrize("shape", [(24, 4), (9, 12)])
def test_degrees_of_freedom_and_gcv_follow_the_hat_matrix(shape):
    (X, y), times = table(*shape), np.geomspace(0.01, 100, 30)
    design, n = sgsim.Design.from_data(X, y), len(X)
    K = design.X @ design.X.T
    hats = np.array([np.linalg.solve(K + n / t * np.eye(n), K) + 1 / n for t in times])
    traces = np.trace(hats, axis1=1, axis2=2)
    np.testing.assert_allclose(Ridge().on(design).degrees_of_freedom(times), traces - 1)
    gcv = np.mean((y - hats @ y) ** 2, axis=1) / (1 - traces / n) ** 2
    results = run(design, ["ridge"], times=times).squeeze()
    np.testing.assert_allclose(results.degrees_of_freedom, traces - 1)
    np.testing.assert_allclose(results.gcv_error, gcv, rtol=1e-6)
    assert analysis.optimal_time(results, rule="gcv") == times[gcv.argmin()]


def test_without_a_filter_there_are_no_degrees_of_freedom(design):
    with pytest.raises(ValueError, match="no filter"):
        ConjugateGradient().on(design).degrees_of_freedom(1)
    results = run(design, [ConjugateGradient(runs=2)], times=[1])
    with pytest.warns(UserWarning, match="no filter"):
        assert analysis.optimal_time(results, rule="gcv").isnull()
    with pytest.raises(ValueError, match="folds=10"):
        analysis.optimal_time(results, rule="cv")


def test_a_discrepancy_rule_that_never_stops_says_so(design):
    with pytest.warns(UserWarning, match="never falls to the noise variance"):
        assert analysis.optimal_time(run(design, ["ridge"], times=[0]), rule="discrepancy").isnull()
