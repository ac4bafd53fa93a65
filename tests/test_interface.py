"""What every estimator offers its callers."""

import pickle
import subprocess
import sys

import attrs
import numpy as np
import pytest

import sgsim
from sgsim import estimators
from sgsim.estimators import SGD, GradientDescent, Ridge

BUILT_INS = [getattr(estimators, name) for name in estimators.__all__]
METHODS = ["bias", "variance", "risk", "algorithmic_variance", "risk_stderr"]


@pytest.mark.parametrize("cls", BUILT_INS)
def test_results_take_the_shape_and_order_of_t(cls, tall):
    estimator = cls(runs=4).on(tall)
    t = np.array([[0.5, 0], [0.1, 0.5]])
    for name in [*METHODS, "train_error", "test_error"]:
        method = getattr(estimator, name)
        np.testing.assert_array_equal(method(t), method([0, 0.1, 0.5])[[[2, 0], [1, 2]]])
        assert isinstance(method(0.5), float)
        assert method([]).shape == (0,)
    assert estimator.path(t).shape == (2, 2, 5)
    assert estimator.path(0.5).shape == (5,)
    assert estimator.sample(t, 3).shape == (3, 2, 2, 5)
    assert not estimator.path(0).any()
    assert not estimator.max_step_size <= tall.safe_step / 10
    assert np.isnan(estimator.max_step_size) == (cls.name == "shuffled_sgd")
    assert pickle.loads(pickle.dumps(estimator)).risk(0.5) == estimator.risk(0.5)


@pytest.mark.parametrize("cls", BUILT_INS)
def test_built_ins_are_registered_and_final(cls):
    assert sgsim.get_estimator(cls.name) is cls
    with pytest.raises(TypeError, match=r"is final.*Subclass sgsim\.\w*Estimator instead"):
        type("Mine", (cls,), {})


def test_a_filter_is_all_that_a_spectral_estimator_needs(wide):
    @attrs.frozen(kw_only=True)
    class IteratedRidge(sgsim.SpectralEstimator):
        name = "iterated_ridge"
        order: int = 2

        def filter(self, s, t):
            return 1 - (1 + s * t / self.order) ** -self.order

    times = [0, 1, np.inf]
    once, ridge = IteratedRidge(order=1).on(wide), Ridge().on(wide)
    np.testing.assert_allclose(once.risk(times, "prediction"), ridge.risk(times, "prediction"))
    np.testing.assert_allclose(once.path(np.inf), np.linalg.pinv(wide.X) @ wide.y)


def test_steps_round_to_the_nearest_and_may_overshoot():
    descent = GradientDescent(step_size=1.5).on(sgsim.Design([[1]], y=[1]))
    assert descent.path([0.7, 0.8, 3, 4.5])[:, 0] == pytest.approx([0, 1.5, 0.75, 1.125])
    assert GradientDescent(step_size=1).on(descent.design).path([0, 1, 2])[:, 0].tolist() == [
        0,
        1,
        1,
    ]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda d: SGD().risk(1), r"SGD is not bound to a design; call \.on"),
        (lambda d: SGD(step_size=0), "step_size must be positive"),
        (lambda d: GradientDescent(step_size=np.nan), "step_size must be a finite number"),
        (lambda d: SGD(batch_size=0), "batch_size must be a positive integer"),
        (lambda d: SGD(batch_size=2.5), "batch_size must be a positive integer"),
        (lambda d: SGD(replace="false"), "replace must be true or false"),
        (lambda d: SGD(batch_size=9, replace=False).on(d), "batch_size=9 is more than .* 8 rows"),
        (lambda d: estimators.MomentumSGD(momentum=1), "momentum must be above -1 and below 1"),
        (lambda d: estimators.AveragedSGD(tail=0), "tail must be above 0"),
        (lambda d: SGD().on(d).risk([1, -2]), "t has the negative time -2"),
        (lambda d: SGD().on(d).path(np.nan), "t has NaN"),
        (lambda d: SGD().on(d).sample(1, 0), "runs must be a positive integer"),
        (lambda d: SGD().on(d).risk(1, "insample"), "Valid: estimation, in_sample, prediction"),
        (lambda d: SGD().on(d).test_error(1), "test error needs test rows"),
        (lambda d: SGD().on(sgsim.Design(d.X)).risk(1, "prediction"), "needs the features' covar"),
        (lambda d: sgsim.get_estimator("rigde"), "Did you mean 'ridge'.*gradient_flow"),
    ],
)
def test_bad_input_is_named(call, message, wide):
    with pytest.raises(ValueError, match=message):
        call(wide)


def test_exact_work_loads_no_compiler_plots_or_cluster():
    code = (
        "import sys, sgsim; "
        "assert not {'xarray', 'scipy', 'sgsim_estimators'} & set(sys.modules); "
        "sgsim.Design.synthetic(9, 4); sgsim.get_estimator('sgd'); "
        "assert 'dask' not in sys.modules; "
        "sgsim.Study(sgsim.Design.synthetic(9, 4), ['ridge', 'sgd', 'sgf']).run(); "
        "assert not {'numba', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
