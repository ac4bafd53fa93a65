import json

import attrs
import numpy as np
import pytest

import sgsim
from sgsim import Design, Study
from sgsim.estimators import SGD, GradientDescent, Ridge, ShuffledSGD

TIMES = [0.1, 1, 10]


@attrs.frozen(kw_only=True)
class Broken(sgsim.SpectralEstimator):
    name = "broken"

    def filter(self, s, t):
        raise RuntimeError("out of order")


def test_the_dataset_holds_what_the_estimators_give(tall):
    sgd = SGD(batch_size=3)
    results = Study(tall, {"λ [$]": "ridge", "mine": sgd}, times=[10, 1, 0.1, 1], paths=2).run()
    assert dict(results.sizes) == {"estimator": 2, "metric": 3, "time": 3, "run": 2, "feature": 5}
    assert results.risk.dims == ("estimator", "metric", "time")
    assert results.path.dims == ("estimator", "run", "time", "feature")
    assert all(variable.attrs["long_name"] for variable in results.variables.values())
    own, bound = results.sel(estimator="mine"), sgd.on(tall)
    for name in ("bias", "variance", "risk", "algorithmic_variance", "risk_stderr"):
        expected = getattr(bound, name)(TIMES, "prediction")
        np.testing.assert_allclose(own[name].sel(metric="prediction"), expected)
    np.testing.assert_allclose(own.test_error, bound.test_error(TIMES))
    np.testing.assert_allclose(own.path, bound.sample(TIMES, 2))
    np.testing.assert_array_equal(own.steps, np.rint(np.array(TIMES) / tall.safe_step))
    np.testing.assert_allclose(own.epochs, own.steps / 10)
    assert results.steps.sel(estimator="λ [$]").isnull().all()
    assert json.loads(own.parameters.item())["step_size"] == tall.safe_step
    assert results.status.values.tolist() == ["ok", "ok"]
    assert json.loads(results.attrs["designs"]) == {"design": tall.description}
    assert results.attrs["sgsim_version"] == sgsim.__version__


def test_default_times_span_all_designs(tall, wide):
    spectra = [design.spectrum.eigenvalues for design in (tall, wide)]
    times = Study({"a": tall, "b": wide}, ["sgd"]).times
    assert len(times) == 200
    assert times[0] == pytest.approx(0.01 / max(s[0] for s in spectra))
    assert times[-1] == pytest.approx(100 / min(s[-1] for s in spectra))


def test_designs_and_sweeps_add_dimensions(tall, wide):
    sweep = {"replace": [True, False], ("step_size", "batch_size"): [(0.01, 1), (0.02, 2)]}
    designs = {0.5: tall, 2.0: Design(wide.X)}
    results = Study(designs, ["ridge", "gradient_descent", "sgd"], times=TIMES, sweep=sweep).run()
    pair = "step_size_and_batch_size"
    assert results.risk.dims == ("design", "replace", pair, "estimator", "metric", "time")
    assert (results.n.values.tolist(), results.p.values.tolist()) == ([30, 8], [5, 12])
    assert results.metric.values.tolist() == ["estimation", "in_sample"]
    point = results.sel({"design": 0.5, "replace": False, pair: 1, "metric": "estimation"})
    assert (point.step_size, point.batch_size) == (0.02, 2)
    used = [
        Ridge(),
        GradientDescent(step_size=0.02),
        SGD(step_size=0.02, batch_size=2, replace=False),
    ]
    np.testing.assert_allclose(point.risk, [estimator.on(tall).risk(TIMES) for estimator in used])
    assert results.test_error.sel(design=2.0).isnull().all()


def test_an_estimator_without_the_swept_parameter_is_computed_once(tall, monkeypatch):
    labels, compute = [], sgsim.study.running.compute
    monkeypatch.setattr(
        "sgsim.study.running.compute", lambda cell, r: labels.append(cell.label) or compute(cell, r)
    )
    Study(tall, ["ridge", "sgd"], times=1, sweep={"batch_size": np.array([1, 8])}).run()
    assert labels == ["ridge", "sgd, batch_size=1", "sgd, batch_size=8"]


def test_only_simulated_values_have_standard_errors(tall):
    results = Study(tall, ["ridge", ShuffledSGD(runs=8, batch_size=4)], times=[0.1, 1]).run()
    for name in ("risk", "bias", "variance", "algorithmic_variance", "train_error", "test_error"):
        assert (results[f"{name}_stderr"].sel(estimator="ridge") == 0).all()
        assert (results[f"{name}_stderr"].sel(estimator="shuffled_sgd") > 1e-6).all()


def test_a_failed_cell_leaves_the_rest(tall):
    with pytest.warns(sgsim.FailedCellWarning, match=r"(?s)Traceback.*out of order"):
        results = Study(tall, [Broken(), Ridge()], times=TIMES).run()
    assert results.status.values.tolist() == ["failed", "ok"]
    assert results.message[0] == "RuntimeError: out of order"
    assert results.risk[0].isnull().all()
    assert results.risk[1].notnull().all()


def test_unstable_cells_are_marked_with_one_warning(tall):
    with pytest.warns(sgsim.UnstableStepWarning) as caught:
        results = Study(tall, ["sgd"], sweep={"step_size": [0.01, 5, 10]}).run()
    assert len(caught) == 1
    assert results.status.values.ravel().tolist() == ["ok", "unstable", "unstable"]
    assert f"{SGD().on(tall).max_step_size:.6g}" in results.message[1].item()
    assert results.risk.notnull().all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"estimators": ["sgd", SGD()]}, "label 'sgd' is repeated"),
        ({"estimators": []}, "estimators is empty"),
        ({"estimators": ["sdg"]}, "Did you mean 'sgd'"),
        ({"times": [1, -1]}, "times has the negative time"),
        ({"times": []}, "times must be a list of at least one"),
        ({"times": [np.inf], "paths": 1}, "cannot be simulated to t=inf"),
        ({"times": [1e12], "paths": 1}, "ask for earlier times"),
        ({"metrics": ["test"]}, "Unknown metric"),
        ({"design": Design([[1]]), "metrics": ["prediction"]}, "needs the features' covariance"),
        ({"design": {1: Design([[1]]), 2: Design([[1, 2]])}, "paths": 1}, "equal p"),
        ({"sweep": {"batchsize": [1]}}, "Did you mean 'batch_size'"),
        ({"sweep": {"batch_size": 4}}, "needs a list of values"),
        ({"sweep": {"batch_size": [0]}}, "batch_size must be a positive integer"),
        ({"sweep": {"batch_size": [2, 2.0]}}, "repeats a value"),
        ({"sweep": {("seed", "runs"): [(1, 2, 3)]}}, "each of 2 values"),
        ({"sweep": {"seed": range(1000), "runs": range(2, 1000)}}, "998,000 cells, past the limit"),
        ({"paths": 10**7}, "past the limit of 1e.09; reduce times, paths"),
    ],
)
def test_mistakes_are_refused_before_any_work(arguments, message, tall):
    with pytest.raises(ValueError, match=message):
        Study(**{"design": tall, "estimators": ["sgd"]} | arguments)


def test_a_rank_past_the_limit_is_refused_but_can_be_sampled(tall, monkeypatch):
    monkeypatch.setattr("sgsim.moments.packing.MOST_RANK", 4)
    with pytest.raises(ValueError, match="rank 5, past the limit of 4 for exact moments"):
        Study(tall, ["sgd"])
    assert SGD().on(tall).path(1).shape == (5,)
