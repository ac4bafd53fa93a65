"""Schedules, averages and row probabilities, through sweeps, files, workers, cache and plots."""

import json

import numpy as np
import pytest
from matplotlib import pyplot

import sgsim
from sgsim import analysis, plot
from sgsim.averaging import EMA, Tail
from sgsim.estimators import SGD, GradientDescent, GradientFlow
from sgsim.schedules import Cosine, Power, StepDecay

DESIGN = sgsim.Design.synthetic(12, 3, correlation=0.3)
STEPS = [1, 10, 60]
RAMP = np.linspace(1, 0, 2000)
# These two differ only where NumPy prints "...".
DENTED = np.where(np.arange(2000) == 30, 0, RAMP)
SWEEPS = {
    "schedule": {
        "None": None,
        "Cosine(steps=50, warmup=0)": Cosine(50),
        "[1.0, 0.5]": (1, 0.5),
        "[2000 factors, ": RAMP,
        "[2000 factors,": DENTED,
    },
    "average": {"None": None, "Tail(fraction=0.5)": Tail(0.5), "EMA(decay=0.9)": EMA(0.9)},
    "probabilities": {
        "None": None,
        "row_norms": "row_norms",
        "[12 weights, ": range(1, 13),
        "[12 weights,": [1] * 11 + [2],
    },
    "weight_decay": {"0.0": 0, "0.5": 0.5},
    "shuffle": {"False": False, "True": True},
}


@pytest.mark.parametrize("name", SWEEPS)
def test_a_sweep_is_labelled_cached_saved_and_drawn(name, tmp_path):
    def run(values):
        study = sgsim.Study(DESIGN, ["ridge", SGD(batch_size=2)], steps=STEPS, sweep={name: values})
        return study.run(cache=tmp_path / "cache")

    values = list(SWEEPS[name].values())
    run(values[:-1])  # the last value must not be taken for one that is cached
    results = run(values)
    for label, (start, value) in zip(results[name].values, SWEEPS[name].items(), strict=True):
        assert str(label).startswith(start)
        assert len(str(label)) < 30
        alone = SGD(batch_size=2, **{name: value}).on(DESIGN).risk(steps=STEPS)
        cell = results.sel({name: label, "estimator": "sgd", "metric": "estimation"})
        np.testing.assert_allclose(cell["risk"], alone, rtol=1e-9)
        assert analysis.summary(cell)["best_risk"] == pytest.approx(alone.min())
    assert len(list((tmp_path / "cache").rglob("*.npz"))) == len(values) + 1

    sgsim.save(results, tmp_path / "results.nc")
    assert sgsim.load(tmp_path / "results.nc").identical(results)
    legend = [text.get_text() for text in plot.risk(results).get_legend().get_texts()]
    pyplot.close("all")
    assert len(legend) == len(values) + 1
    assert all(any(start in entry for entry in legend) for start in list(SWEEPS[name])[1:])


FILE = """
steps = [1, 10, 60]
[design]
n = 12
p = 3
correlation = 0.3
[estimators.sgd]
weight_decay = 0.1
probabilities = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12]
[estimators.gradient_descent]
average = { name = "tail", fraction = 0.5 }
[sweep]
schedule = ["none", { name = "cosine", steps = 50 }, [1, 0.5]]
"""


def test_a_study_file_on_workers_equals_the_same_study_in_python(tmp_path):
    (tmp_path / "study.toml").write_text(FILE)
    estimators = [
        SGD(weight_decay=0.1, probabilities=np.arange(1, 13)),
        GradientDescent(average=Tail(0.5)),
    ]
    sweep = {"schedule": [None, Cosine(50), [1.0, 0.5]]}
    expected = sgsim.Study(DESIGN, estimators, steps=STEPS, sweep=sweep).run()
    results = sgsim.read_study(tmp_path / "study.toml").run(workers=2)
    assert results.attrs == expected.attrs
    assert results["schedule"].identical(expected["schedule"])
    np.testing.assert_allclose(results["risk"], expected["risk"], rtol=1e-9)
    saved = json.loads(results["parameters"].values[1, 0])
    assert saved["schedule"] == "Cosine(steps=50, warmup=0)"
    assert saved["probabilities"] == list(range(1, 13))


def test_one_schedule_in_two_spellings_is_a_repeat():
    with pytest.raises(ValueError, match="repeats a value"):
        sgsim.Study(
            DESIGN, ["sgd"], sweep={"schedule": [Cosine(9), {"name": "cosine", "steps": 9}]}
        )


@pytest.mark.parametrize(("schedule", "steps"), [(Cosine(20), 20), (StepDecay(0.5, 3), 500)])
def test_past_its_end_a_run_is_frozen_on_the_default_grid(schedule, steps):
    sgd = SGD(schedule=schedule)
    results = sgsim.Study(DESIGN, [sgd], metrics=["estimation"]).run().squeeze()
    np.testing.assert_allclose(results["risk"][-20:], sgd.on(DESIGN).risk(steps=steps), rtol=1e-6)
    assert results["message"] == ""


def test_a_time_that_takes_too_many_steps_is_nan_or_refused():
    sgd = SGD(schedule=Power(1))
    results = sgsim.Study(DESIGN, [sgd], metrics=["estimation"]).run().squeeze()
    np.testing.assert_array_equal(np.isnan(results["risk"]), results["steps"] > 1e15)
    assert "too many steps" in results["message"].item()
    assert results["status"] == "ok"
    with pytest.raises(ValueError, match=r"more than 1e\+300 steps"):
        sgd.on(DESIGN).risk(800 * DESIGN.safe_step)


def test_a_window_may_start_later_than_floats_can_count():
    # So late the steps are tiny, and a window that is short in time is one point of a flow.
    step = 1e-3 * DESIGN.safe_step
    late = SGD(step_size=step, schedule=Power(1), average=Tail(0.5)).on(DESIGN)
    flow = GradientFlow().on(DESIGN).risk(late.time_after(0.736e20))
    assert late.risk(steps=1e20) == pytest.approx(flow, rel=1e-4)
