"""Lemma 3: how far stochastic gradient flow strays from its constant-covariance version."""

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from sgsim.bounds import terms
from sgsim.checks import Array
from sgsim.estimators import SGF
from sgsim.moments import Clock
from sgsim.problem import Design
from sgsim.study.grid import given_times

_LARGEST_RANK = 50
# Neighbouring nodes of the time integrals are this far apart, relative to t + 1/L.
_SPACING = 0.03
_CHUNK = 1 << 21


def distance_to_constant_covariance(
    design: Design,
    times: ArrayLike,
    *,
    step_size: float | None,
    batch_size: int,
    metric: str = "estimation",
    runs: int = 200,
    seed: int = 0,
) -> xr.Dataset:
    """Simulate Lemma 3's bound on E ‖SGF - constant-covariance SGF‖², and that distance.

    Both processes fit `design.y`, and one Brownian motion drives both through the symmetric square
    roots of their covariances. The bound is (ε/m) ∫₀ᵗ E[meanᵢ ‖xᵢ‖² |resᵢ² - 1| + ‖grad‖²] dτ
    along SGF, times L for `in_sample`. Each run needs hundreds of matrix square roots, so the rank
    may be at most 50. The other parameters are those of `evaluate`, with finite times.

    Returns
    -------
    xarray.Dataset
        Along `time`: `value` (the bound), `exact` (the distance), `value_stderr`, `exact_stderr`.
    """
    flow = SGF(step_size=step_size, batch_size=batch_size, runs=runs, seed=seed).on(design)
    t, weights = given_times(times), terms.weights(design, metric)
    if design.rank > _LARGEST_RANK:
        raise ValueError(
            f"design has rank {design.rank}, but Lemma 3's simulation takes a matrix square root "
            f"at every step, and is limited to rank {_LARGEST_RANK}; use fewer features or rows"
        )
    if not flow.is_stable:
        raise ValueError(f"Lemma 3's simulation needs a stable step, but {flow.instability}")
    flow.check_sampling(t, runs)

    s = design.spectrum.eigenvalues
    nodes = np.union1d(t, np.expm1(np.arange(0, np.log1p(t[-1] * s[0]), _SPACING)) / s[0])
    paths = flow.sample(nodes, flow.runs).reshape(-1, design.p)
    size = max(_CHUNK // (design.n * design.rank), 1)
    blocks = np.split(paths, range(size, len(paths), size))
    sources = np.vstack([_sources(design, block) for block in blocks])
    # The difference of the two processes is a stochastic integral along SGF. Itô's isometry gives
    # its mean square with no second path, and with less scatter than squaring it would have.
    integrals = _integrate(sources.reshape(flow.runs, len(nodes), -1), nodes, np.append(2 * s, 0))
    integrals = flow.step * flow.batch_factor * integrals[:, np.searchsorted(nodes, t)]

    variables = {}
    for name, text, samples in (
        ("value", "the bound", weights.max() * integrals[..., -1]),
        ("exact", "what it bounds", integrals[..., :-1] @ weights),
    ):
        error = samples.std(axis=0, ddof=1) / np.sqrt(flow.runs)
        variables[name] = ("time", samples.mean(axis=0), {"long_name": f"{text}, simulated"})
        variables[f"{name}_stderr"] = ("time", error, {"long_name": f"standard error of {text}"})
    attributes = terms.attributes(flow, metric) | {"runs": flow.runs}
    return xr.Dataset(variables, {"time": ("time", t, terms.TIME_ATTRIBUTES)}, attributes)


def _sources(design: Design, coefficients: Array) -> Array:
    """Return the rows' squared norms in Q^½ - Σ̂^½, then the bound's integrand, all for ε/m = 1."""
    s, A = design.spectrum.eigenvalues, design.spectrum.rows
    residuals = design.y - coefficients @ design.X.T
    gradients = residuals @ A / design.n
    deviations = residuals[:, :, None] * A - gradients[:, None, :]
    values, vectors = np.linalg.eigh(deviations.mT @ deviations / design.n)
    roots = (vectors * np.sqrt(np.maximum(values, 0))[:, None, :]) @ vectors.mT
    mismatch = np.sum((roots - np.diag(np.sqrt(s))) ** 2, axis=2)
    bound = np.abs(residuals**2 - 1) @ np.sum(A**2, axis=1) / design.n
    return np.column_stack([mismatch, bound + np.sum(gradients**2, axis=1)])


def _integrate(sources: Array, nodes: Array, rates: Array) -> Array:
    """Return ∫₀ᵗ e^(-rate (t - τ)) source(τ) dτ at each node, for sources linear between nodes."""
    integrals = np.zeros_like(sources)
    for index, length in enumerate(np.diff(nodes), start=1):
        x = np.maximum(rates * length, 1e-100)  # as good as 0, without 0/0
        whole, older = length * Clock().rise(x, 1) / x, length * terms.overshoot(x) / x
        gathered = older * sources[:, index - 1] + (whole - older) * sources[:, index]
        integrals[:, index] = np.exp(-x) * integrals[:, index - 1] + gathered
    return integrals
