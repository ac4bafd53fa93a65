"""What is refused in an update or in its options, and the shape of the built-ins."""

import attrs
import numpy as np
import pytest
from methods import method_class

from sgsim import estimators as e
from sgsim.averaging import EMA

SCALES, TABLE = np.arange(1.0, 6), np.ones(100)
NOT_LINEAR = r"is not linear.*Estimator\.trajectory"
NOT_ALIKE = r"coordinates (differently|alike).*Estimator\.trajectory"


@pytest.mark.parametrize(
    ("direction", "message"),
    [
        (lambda slope, k: np.sign(slope), NOT_LINEAR),
        (lambda slope, k: slope + 1e-6, NOT_LINEAR),
        (lambda slope, k: np.clip(slope, -1e3, 1e3), NOT_LINEAR),
        (lambda slope, k: slope * min(1, 1e3 / np.linalg.norm(slope)), NOT_LINEAR),
        (lambda slope, k: np.where(k == 137, np.clip(slope, -1, 1), slope), NOT_LINEAR),
        (lambda slope, k: SCALES * slope, "treats coordinates differently"),
        (lambda slope, k: (1 + 1e-6 * SCALES) * slope, "treats coordinates differently"),
        (lambda slope, k: slope - slope.mean(), "treats coordinates differently"),
        (lambda slope, k: np.where(k > 100, SCALES, 1) * slope, NOT_ALIKE),
        (lambda slope, k: -slope, "gain of -1.*signs"),
        (lambda slope, k: slope / k, "division by k = 0"),
        (lambda slope, k: slope if k < 100 else slope / 2, r"use np\.where"),
        (lambda slope, k: TABLE[k] * slope, "table that ends"),
    ],
)
def test_a_direction_that_cannot_be_exact_is_refused(direction, message, tall):
    def update(state, gradient, step, k):
        return (state[0] - step * direction(gradient(state[0]), k),)

    with pytest.raises(ValueError, match=message):
        method_class(update)().on(tall).risk(steps=200)


def adam(state, gradient, step, k):
    beta, mean, square = state
    slope = gradient(beta)
    mean, square = 0.9 * mean + 0.1 * slope, 0.999 * square + 0.001 * slope**2
    size = np.sqrt(square / (1 - 0.999 ** (k + 1))) + 1e-8
    return beta - step * mean / (1 - 0.9 ** (k + 1)) / size, mean, square


@pytest.mark.parametrize(
    ("update", "slots", "message"),
    [
        (adam, 3, NOT_LINEAR),
        (adam, 1, "set the class's `slots`"),
        (lambda z, g, step, k: (z[0] - step * g(z[0] - step * g(z[0])),), 1, "`gradient` twice"),
        (lambda z, g, step, k: (0.9 * z[0],), 1, "never calls `gradient`"),
        (lambda z, g, step, k: z[0] - step * g(z[0]), 1, r"return \(beta,\)"),
    ],
)
def test_a_mistaken_update_is_refused_when_it_is_bound(update, slots, message, tall):
    with pytest.raises(ValueError, match=message):
        method_class(update, slots)().on(tall)


def test_an_update_may_work_in_place_and_use_k_as_an_integer(tall):
    def update(state, gradient, step, k):
        (beta,) = state
        beta -= step * (k & 1) * TABLE[k % 100] * gradient(beta)
        return (beta,)

    every_other = method_class(update)(step_size=0.01).on(tall).risk(steps=40)
    assert every_other == pytest.approx(e.SGD(step_size=0.01).on(tall).risk(steps=20))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"schedule": [1, -0.5]}, "negative factor -0.5 at index 1"),
        ({"schedule": [1, np.nan]}, "factor of schedule .* NaN"),
        ({"schedule": lambda k: 1}, "a sequence of factors"),
        ({"average": "ema"}, "average must be"),
        ({"weight_decay": -1}, "weight_decay must not be negative"),
        ({"probabilities": [1, 2]}, "each of the 30 rows"),
        ({"probabilities": [1, 0] + [1] * 28}, "zero for row 1, which is not zero"),
        ({"probabilities": [1, 1e-300] + [1] * 28}, "row 1 less than"),
        ({"probabilities": [-1] * 30}, "negative weight"),
        ({"probabilities": "row_norms", "replace": False}, "needs replace=True"),
        ({"probabilities": "row_norms", "shuffle": True}, "cannot have probabilities"),
    ],
)
def test_a_bad_option_is_named(options, message, tall):
    with pytest.raises(ValueError, match=message):
        e.SGD(**options).on(tall)


def test_averaged_sgd_takes_no_second_average():
    with pytest.raises(ValueError, match="has its own average"):
        e.AveragedSGD(average=EMA(0.9))


def test_a_method_without_batches_has_no_parameters_about_them(tall):
    mine = method_class(lambda z, g, step, k: (z[0] - step * g(z[0]),), batched=False)
    for cls in (mine, e.GradientDescent):
        taken = {field.name for field in attrs.fields(cls) if field.init}
        assert taken >= {"step_size", "weight_decay", "schedule", "average"}
        assert not taken & {"batch_size", "replace", "probabilities", "shuffle"}
        assert cls(weight_decay=0.1).on(tall).algorithmic_variance(steps=10) == 0


@pytest.mark.parametrize("name", e.__all__)
def test_a_built_in_has_at_most_four_of_our_classes_above_it(name):
    above = getattr(e, name).__mro__[1:]
    assert sum(cls.__module__.startswith("sgsim") for cls in above) <= 4
