"""The expected loss E f(t) along stochastic gradient flow: Lemma 5's bound, and its exact value."""

import math

import attrs
import numpy as np
from numpy.typing import ArrayLike

from sgsim import checks
from sgsim.checks import Array
from sgsim.estimators import SGF
from sgsim.moments import Clock, Moments
from sgsim.moments.source import Source
from sgsim.problem import Design


@attrs.frozen
class LossBound:
    """Lemma 5: E f(t) ≤ e^(w - ut) + v. Call it with times to get the right side.

    Attributes
    ----------
    u : float
        2μ - εK/m, where K = maxᵢ xᵢᵀΣ̂xᵢ.
    v : float
        2μ E f*/u, where f* is the least loss.
    w : float
        log E f(0).

    Examples
    --------
    >>> import sgsim
    >>> design = sgsim.Design.synthetic(n=50, p=5)
    >>> bound = sgsim.bounds.loss_bound(design, step_size=0.05, batch_size=4)
    >>> bound([0, 1, 100]).round(2).tolist()
    [1.6, 1.07, 0.62]
    """

    u: float
    v: float
    w: float

    def __call__(self, times: ArrayLike) -> Array:
        return math.exp(self.w) * Clock().decay(self.u, checks.times("times", times)) + self.v


def largest_step(design: Design, *, batch_size: int) -> float:
    """Return 2μm/K, where K = maxᵢ xᵢᵀΣ̂xᵢ. Lemma 5 holds at every step below it."""
    flow = SGF(batch_size=batch_size).on(design)
    return 2 * float(design.spectrum.eigenvalues[-1]) * flow.batch_size / design.spectrum.feedback


def loss_bound(design: Design, *, step_size: float | None, batch_size: int) -> LossBound:
    """Return Lemma 5's constants, or raise ValueError if the step is too large for the lemma."""
    flow = SGF(step_size=step_size, batch_size=batch_size).on(design)
    if failure := unmet_condition(flow):
        raise ValueError(failure)
    slack = 1 - flow.step / largest_step(design, batch_size=batch_size)
    start = float(_flow_loss(design, np.zeros(1))[0])
    return LossBound(
        u=2 * float(design.spectrum.eigenvalues[-1]) * slack,
        v=_least_loss(design) / slack,
        w=math.log(start) if start else -math.inf,
    )


def unmet_condition(flow: SGF) -> str:
    """Say why Lemma 5 does not apply to `flow`; nothing if it does."""
    limit = largest_step(flow.design, batch_size=flow.batch_size)
    if flow.step < limit:
        return ""
    allowed = checks.rounded_down(limit, digits=6)
    return (
        f"Lemma 5 needs u = 2μ - εK/m > 0, which fails at step_size={flow.step:.6g} and "
        f"batch_size={flow.batch_size}. It holds for step_size up to {allowed:.6g}"
    )


def expected_loss(design: Design, moments: Moments, times: Array) -> Array:
    """Return E f(t), over the noise, any prior and the flow's own randomness."""
    spread = moments.algorithmic_variance(times, design.metric("in_sample"))
    return _flow_loss(design, times) + spread / 2


def _flow_loss(design: Design, times: Array) -> Array:
    """Return E f(t) along gradient flow."""
    s, squares = design.spectrum.eigenvalues, Source.averaged(design).squares
    left = Clock().decay(2 * s, times[:, None])
    return _least_loss(design) + left @ (s * squares) / 2


def _least_loss(design: Design) -> float:
    """Return E f*. Centring takes one dimension from the residual."""
    return design.noise_variance * (design.n - design.centred - design.rank) / (2 * design.n)
