"""Δ, Lemma 4's bound on the algorithmic variance of stochastic gradient flow.

Δ(t) = (2nε/m) ∫₀ᵗ E f(τ) Σ_a W_a s_a e^(-2(t - τ)s_a) dτ, where W is the metric's weight. Each
function returns its two parts: the price of stochasticity, and the limiting optimisation error.
"""

import numpy as np

from sgsim.bounds.loss import LossBound, expected_loss
from sgsim.checks import Array
from sgsim.estimators import SGF
from sgsim.moments import Clock, Moments

# The trapezoidal rule's error falls as e^(-π²/spacing); the tails' as e^(-e^tail).
_SPACING, _TAIL = 0.3, 3.3
_CHUNK = 1 << 20


def from_constants(
    flow: SGF, weights: Array, times: Array, bound: LossBound
) -> tuple[Array, Array]:
    """Put Lemma 5's bound in place of E f, which gives the paper's equation (11)."""
    s = flow.design.spectrum.eigenvalues
    gathered = Clock().convolve(2 * s, np.array(bound.u), times[:, None])
    price = _scale(flow) * np.exp(bound.w) * gathered @ (2 * s * weights)
    return price, bound.v * _of_unit_loss(flow, weights, times)


def from_exact_loss(
    flow: SGF, weights: Array, times: Array, moments: Moments
) -> tuple[Array, Array]:
    """Integrate the exact E f.

    The limiting error is what a constant loss of E f(∞) would give, but at most Δ, so that neither
    part is negative. The price is the rest.
    """
    design, s = flow.design, flow.design.spectrum.eigenvalues
    final = expected_loss(design, moments, np.array([np.inf]))[0] if moments.is_stable else np.inf
    fastest = 2 * s[0] + flow.step * flow.batch_factor * design.spectrum.feedback
    total, price = np.where(np.isinf(times), np.inf, 0.0), np.zeros_like(times)
    (inner,) = np.nonzero((times > 0) & np.isfinite(times))
    owners, elapsed, remaining, widths = _nodes(times[inner], fastest)
    chunk = max(_CHUNK // len(s), 1)
    with np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, len(owners), chunk):
            part = slice(start, start + chunk)
            kernel = Clock().decay(2 * s, remaining[part, None]) @ (2 * s * weights)
            shares = _scale(flow) * widths[part] * kernel
            loss = expected_loss(design, moments, elapsed[part])
            np.add.at(total, inner[owners[part]], shares * loss)
            np.add.at(price, inner[owners[part]], shares * (loss - final))
        total[np.isnan(total)] = np.inf  # overflow, in 0 × inf
        return np.fmax(price, 0), np.fmin(total, final * _of_unit_loss(flow, weights, times))


def _scale(flow: SGF) -> float:
    return flow.design.n * flow.step * flow.batch_factor


def _of_unit_loss(flow: SGF, weights: Array, times: Array) -> Array:
    """Return what Δ would be if the loss were always 1."""
    rises = Clock().rise(2 * flow.design.spectrum.eigenvalues, times[:, None])
    return _scale(flow) * (rises @ weights)


def _nodes(times: Array, fastest: float) -> tuple[np.ndarray, Array, Array, Array]:
    """Return a quadrature rule for each [0, t]: a node's place in `times`, τ, t - τ and weight.

    The integrand is a sum of exponentials in τ, of rates up to ±`fastest`, so each term lives at
    one end. Even steps in log(τ/(t - τ)) get every one to the same relative accuracy. Within
    1/`fastest` of an end nothing changes, and there the steps grow.
    """
    reaches = 1 + np.logaddexp(0, np.log(times) + np.log(fastest))
    counts = np.ceil((reaches + _TAIL) / _SPACING).astype(int)
    owners = np.repeat(np.arange(len(times)), 2 * counts + 1)
    centres = np.cumsum(2 * counts + 1) - counts - 1
    even, reach = _SPACING * (np.arange(len(owners)) - centres[owners]), reaches[owners]
    late, early = np.exp(even - reach), np.exp(-even - reach)
    logit, log_time = even + late - early, np.log(times)[owners]
    log_before, log_after = -np.logaddexp(0, -logit), -np.logaddexp(0, logit)
    widths = _SPACING * (1 + late + early) * np.exp(log_time + log_before + log_after)
    return owners, np.exp(log_time + log_before), np.exp(log_time + log_after), widths
