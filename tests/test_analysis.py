import numpy as np
import pytest

import sgsim
from sgsim import Study, analysis
from sgsim.estimators import SGD


@pytest.fixture(scope="module")
def results(tall):
    return Study(tall, {"λ": "ridge", "sgd": "sgd"}, sweep={"batch_size": [1, 8]}).run()


def test_the_summary_gives_each_curves_best_point(results, tall):
    best = analysis.summary(results).sel(batch_size=8, metric="in_sample")
    times, sgd = results.time.values, SGD(batch_size=8).on(tall)
    risk, error, own = (
        sgd.risk(times, "in_sample"),
        sgd.test_error(times),
        best.sel(estimator="sgd"),
    )
    assert next(iter(best.data_vars)) == "best_test_error"
    assert own.best_time == times[risk.argmin()]
    assert own.holdout_time == times[np.isclose(error, error.min(), rtol=1e-12, atol=0)][0]
    assert (own.best_risk, own.best_test_error) == pytest.approx((risk.min(), error.min()))
    assert own.best_steps == round(times[risk.argmin()] / tall.safe_step)
    assert own.ratio_to_ridge == own.best_risk / best.best_risk.sel(estimator="λ") > 1
    assert not own.at_grid_end


def test_a_best_at_either_end_or_on_a_final_plateau_is_flagged(tall):
    assert analysis.summary(Study(tall, ["ridge"], times=[1e3, 1e4]).run()).at_grid_end.all()
    noiseless = sgsim.Design.synthetic(5, 9, noise_variance=0)
    summary = analysis.summary(Study(noiseless, ["gradient_flow"], metrics="estimation").run())
    assert summary.at_grid_end.all()
    assert summary.ratio_to_ridge.isnull().all()


def test_risk_is_called_model_based_when_the_signal_was_fitted(tall):
    summary = analysis.summary(Study(sgsim.Design(tall.X, y=tall.y), ["ridge"]).run())
    assert summary.best_risk.long_name == "least model-based risk"


def test_stopping_rules(results):
    assert (analysis.optimal_time(results) == results.risk.idxmin("time")).all()
    assert analysis.optimal_time(results, rule="holdout").dims == ("batch_size", "estimator")
    one = results.isel(batch_size=0, estimator=1, metric=0)
    first = one.time[np.argmax((one.variance >= one.bias).values)]
    assert analysis.optimal_time(one, rule="balance") == first
    with pytest.warns(UserWarning, match="never reaches bias"):
        assert analysis.optimal_time(one.isel(time=[0, 1]), rule="balance").isnull()


def test_ratios_and_steps_to_a_target(results):
    ratio = analysis.risk_ratio(results)
    np.testing.assert_array_equal(
        ratio.sel(estimator="sgd"), results.risk[:, 1] / results.risk[:, 0]
    )
    assert (analysis.risk_ratio(results, to="sgd").sel(estimator="sgd") == 1).all()
    one = results.isel(batch_size=0, estimator=1, metric=0)
    assert analysis.steps_to_target(one, 0.5) == one.steps[np.argmax(one.risk.values <= 0.5)]
    assert analysis.steps_to_target(results, 0, of="test_error").isnull().all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: analysis.optimal_time(r, rule="best"), "Valid: risk, balance, holdout"),
        (lambda r: analysis.optimal_time(r.drop_vars("test_error"), rule="holdout"), "test rows"),
        (lambda r: analysis.risk_ratio(r, to="lasso"), "Valid: λ, sgd"),
        (lambda r: analysis.summary(r.isel(time=0)), "no time dimension"),
    ],
)
def test_bad_input_is_named(call, message, results):
    with pytest.raises(ValueError, match=message):
        call(results)


def test_with_little_noise_the_default_grid_still_holds_ridges_best():
    design = sgsim.Design.synthetic(1000, 10, noise_variance=0.01)
    summary = analysis.summary(Study(design, ["ridge", "gradient_flow"]).run())
    assert not summary.at_grid_end.sel(estimator="ridge").any()
    assert (summary.ratio_to_ridge > 1 - 1e-6).all()


def test_no_variance_never_balances_a_bias_that_rounds_to_zero():
    results = Study(sgsim.Design.synthetic(30, 5, noise_variance=0), ["gradient_flow"]).run()
    with pytest.warns(UserWarning, match="never reaches bias"):
        assert analysis.optimal_time(results, rule="balance").isnull().all()
