"""The conformance check passes sound linear methods, and names each fault planted in one."""

import attrs
import numpy as np
import pytest

import sgsim
from sgsim.averaging import EMA, Tail
from sgsim.estimators import SGD, GradientDescent, MomentumSGD
from sgsim.schedules import Cosine, Linear, Power, StepDecay
from sgsim.testing import check_estimator

Iterative = sgsim.IterativeEstimator


def method(update, **members):
    cls = type("Mine", (Iterative,), {"name": "mine", "update": update, **members})
    return attrs.frozen(kw_only=True)(cls)


def plain(self, state, gradient, step, k):
    return (state[0] - step * gradient(state[0]),)


def altered(alter):
    """Return SGD that moves by `alter(gradient, step, k)`."""
    return method(lambda self, z, gradient, step, k: (z[0] - alter(gradient(z[0]), step, k),))


def ball(momentum, **members):
    def update(self, state, gradient, step, k):
        beta, velocity = state
        velocity *= momentum(k)
        velocity += gradient(beta)
        return beta - step * velocity, velocity

    return method(update, slots=2, **members)


def scaled(name, factor):
    def member(self, *arguments):
        return factor * getattr(Iterative, name)(self, *arguments)

    return method(plain, **{name: member})


def descent_filter(self, s, t):
    return 1 - (1 - self.step * s) ** self.steps(t)


def noisier(self, times, responses, rngs):
    smaller = SGD(step_size=self.step, batch_size=self.batch_size // 2).on(self.design)
    return smaller.trajectories(times, responses, rngs)


TABLE = np.array([0.0, 0.5, 0.9])
SOUND = {
    "cosine for each point": MomentumSGD(schedule=Cosine(warmup=0.2), average=Tail(0.5)),
    "no length, no warm-up": SGD(schedule=Linear()),
    "long warm-up": SGD(schedule=Linear(10**6, warmup=10**4), step_size=30.0),
    "short run": SGD(schedule=[1, 0, 0.5], average=EMA(0.9), weight_decay=0.3),
    "idle start": SGD(schedule=[0] * 30 + [1] * 5),
    "quick decay": SGD(schedule=StepDecay(0.1, 1)),
    "slow clock": GradientDescent(schedule=Power(1, delay=0.01)),
    "three weights": SGD(probabilities=[1, 0, 1e-6], batch_size=1),
    "many weights": MomentumSGD(probabilities=np.arange(5000.0), momentum=-0.5),
    "shuffled": MomentumSGD(shuffle=True, nesterov=True, batch_size=5, average=Tail(1)),
    "diverges": SGD(step_size=1.0, weight_decay=50.0),
    "reads k, no batches": ball(lambda k: k / (k + 3), batched=False),
    "looks up k, own gain": ball(lambda k: TABLE[np.minimum(k, 2)], gain=10.0),
    "right gain": ball(lambda k: 0.9, gain=property(lambda self: 10.0)),
    "right filter": method(plain, filter=descent_filter),
    "right closed form": scaled("exact_algorithmic_variance", 1),
}


@pytest.mark.parametrize("label", SOUND)
def test_a_sound_method_passes(label):
    assert check_estimator(SOUND[label]) is None


FAULTS = {
    "sign": (altered(lambda g, step, k: step * np.sign(g)), "fails on .*`update` is not linear"),
    "clips at 1e3": (altered(lambda g, step, k: step * g.clip(-1e3, 1e3)), "not linear"),
    "drops small entries": (
        altered(lambda g, step, k: step * np.where((abs(g) > 1e-9) & (abs(g) < 0.01), 0, g)),
        "plain loop.*not linear at every size",
    ),
    "looks at other steps": (
        altered(lambda g, step, k: step * g / (1 + np.max(k))),
        "not elementwise in `step` and `k`",
    ),
    "mixes coordinates": (altered(lambda g, step, k: step * (g + g.mean())), "coordinates"),
    "uphill": (altered(lambda g, step, k: -step * g), "Check the signs"),
    "ignores step": (altered(lambda g, step, k: 0.01 * g), "ignores its argument `step`"),
    "no gradient": (method(lambda self, state, *_: state), "never calls `gradient`"),
    "too few slots": (method(ball(lambda k: 0.9).update), "set the class's `slots`"),
    "raises": (altered(lambda g, step, k: g.nothing), r"test_conformance_updates.py, line \d+"),
    "annotated batched": (
        method(plain, batched=False, __annotations__={"batched": bool}),
        "`batched = False`, with no annotation",
    ),
    "wrong gain": (ball(lambda k: 0.9, gain=1.0), "`gain` is 1, but `update` gives 10"),
    "wrong limit": (method(plain, max_step_size=1e3), "`max_step_size` is 1000, but"),
    "filter 0.1% high": (scaled("filter", 1.001), "`filter` disagrees with `update`"),
    "filter without the schedule": (
        method(plain, filter=descent_filter)(schedule=Cosine(100)),
        "`filter` disagrees with `update`",
    ),
    **{
        name: (scaled(name, 1.01), f"`{name}` disagrees with `update`")
        for name in ("exact_bias", "exact_algorithmic_variance", "exact_conditional_variance")
    },
    "only one of the samplers": (scaled("trajectory", 0.5), "`trajectories` disagrees"),
    "runs that are not the update's": (
        method(plain, trajectories=noisier),
        "_variance` disagrees with `trajectory`",
    ),
}


@pytest.mark.parametrize("label", FAULTS)
def test_a_planted_fault_is_named(label):
    faulty, message = FAULTS[label]
    with pytest.raises(AssertionError, match=message):
        check_estimator(faulty)


def test_an_update_that_needs_a_whole_k_passes():
    check_estimator(altered(lambda slope, step, k: step * slope / (1 + (k & 1))))
