"""Runs of any linear rule, through the compiled kernel."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from sgsim import checks, progress
from sgsim.alignment import aligned_zeros
from sgsim.checks import Array
from sgsim.problem import Design, Population, Problem
from sgsim.rules import Batches, Rule
from sgsim.sampling.runs import share_runs
from sgsim.threads import one_blas_thread

if TYPE_CHECKING:
    from sgsim.sampling.kernel import Runs, Stretch

# Multiply-adds in one call of the kernel, which Ctrl-C cannot interrupt: a twentieth of a second.
_WORK_PER_CALL = 2e8
# A rule that varies is read for this many steps at a time, and each reading serves many runs.
_STEPS_A_READING = 4096
_NORMALS_AT_ONCE = 1 << 17
_MOST_GROWTH = 1e7
_NONE = np.empty(0)


def descend(
    problem: Problem,
    rule: Rule,
    batches: Batches,
    counts: Array,
    responses: Array,
    rngs: Sequence[np.random.Generator],
) -> Array:
    """Return what each run reports after each of the ascending `counts` of steps."""
    seeds = np.array([rng.bit_generator.random_raw() for rng in rngs], dtype=np.uint64)
    if isinstance(problem, Population):
        return _reports(rule, counts, partial(_on_fresh_rows, problem, batches, responses, seeds))
    assert isinstance(problem, Design)
    return _reports(rule, counts, partial(_on_rows, problem, batches, responses, seeds))


def _reports(rule: Rule, counts: Array, run_to: Callable[[Rule, Array], Array]) -> Array:
    """Turn `run_to`, which gives the reported slot at some stops, into the reports at `counts`."""
    parts = []
    for run, own in progress.track_shares(rule.runs(counts)):
        starts, divisors = run.windows(counts[own])
        if not starts.any() and (divisors == 1).all():
            parts.append(run_to(run, counts[own]))
            continue
        stops, places = np.unique([starts, counts[own]], return_inverse=True)
        totals, (before, after) = run_to(run, stops), places.reshape(2, -1)
        parts.append((totals.take(after, axis=1) - totals.take(before, axis=1)) / divisors[:, None])
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=1)


def _on_rows(
    design: Design, batches: Batches, responses: Array, seeds: np.ndarray, rule: Rule, stops: Array
) -> Array:
    from sgsim.sampling.kernel import Rows, advance

    spectrum, count, total = design.spectrum, len(seeds), int(stops[-1])
    s, A = spectrum.eigenvalues, spectrum.rows
    n, rank = A.shape
    # Carrying the α with β = Xᵀα costs n a row where β costs 2r, but it needs XXᵀ. Its rounding
    # error grows with α, which grows with the steps until it meets the condition number.
    growth = min(total, s[0] / s[-1] if rank == n - design.centred else np.inf)
    is_worthwhile = n < 1.5 * rank and count * total * batches.size > n * n / 8
    is_dual = bool(is_worthwhile and growth < _MOST_GROWTH)
    rows = spectrum.row_products if is_dual else spectrum.padded_rows
    saved = np.zeros((count, len(stops), rows.shape[1]))
    steps_a_call = _steps_a_call(rule, batches, saved.shape[-1])
    longest = total if rule.is_constant else min(total, _STEPS_A_READING)
    cumulative = weights = _NONE
    if batches.probabilities is not None and batches.weights is not None:
        cumulative, weights = np.cumsum(batches.probabilities), batches.weights
        cumulative /= cumulative[-1]
    source = Rows(rows, is_dual, batches.size, batches.distinct_steps, cumulative, weights, False)

    def run(block: slice) -> Iterator[float]:
        y = np.array(responses[block], dtype=float, order="C")
        runs = _fresh_runs(rule, y, seeds[block], stops, saved[block], batches.distinct_steps)
        for stretch in _stretches(rule, total, min(longest, steps_a_call)):
            advance(source, stretch, runs)
            yield stretch.stop / total

    # After a product BLAS's threads spin for a while, on the cores that the kernel needs.
    with one_blas_thread(count * len(stops) * spectrum.V.size < 1e9):
        share_runs(run, count, max(steps_a_call // max(longest, n), 1))
        flat = saved.reshape(-1, saved.shape[-1])
        paths = (flat[:, :n] @ A if is_dual else flat[:, :rank]) @ spectrum.V.T
    paths[~np.isfinite(flat).all(axis=1)] = np.inf
    return paths.reshape(count, len(stops), -1)


def _on_fresh_rows(
    population: Population,
    batches: Batches,
    responses: Array,
    seeds: np.ndarray,
    rule: Rule,
    stops: Array,
) -> Array:
    """Draw real rows, in the population's basis, and have the kernel use them up in order."""
    from sgsim.sampling.kernel import Rows, advance

    scales, signals = np.sqrt(population.eigenvalues), population.best_fit(responses)
    noise, total = np.sqrt(population.noise_variance), int(stops[-1])
    saved = np.zeros((len(seeds), len(stops), len(scales)))
    length = max(min(_NORMALS_AT_ONCE // (batches.size * (len(scales) + 1)), _STEPS_A_READING), 1)

    def run(block: slice) -> Iterator[float]:
        rngs = [np.random.default_rng(seed) for seed in seeds[block]]
        runs = _fresh_runs(rule, np.empty((len(rngs), 0)), seeds[block], stops, saved[block], 0)
        for stretch in _stretches(rule, total, length):
            count = (stretch.stop - stretch.start) * batches.size
            for index, (rng, signal) in enumerate(zip(rngs, signals[block], strict=True)):
                normals = rng.standard_normal((count, len(scales) + 1))
                rows = checks.frozen(normals[:, 1:] * scales)
                y, own = rows @ signal + noise * normals[:, 0], slice(index, index + 1)
                one = runs._replace(
                    responses=y[None], states=runs.states[own], saved=runs.saved[own]
                )
                advance(Rows(rows, False, batches.size, 0, _NONE, _NONE, True), stretch, one)
                yield stretch.start / total

    with one_blas_thread():
        share_runs(run, len(seeds), len(seeds))
    paths = population.from_basis(saved)
    paths[~np.isfinite(saved).all(axis=-1)] = np.inf
    return paths


def _steps_a_call(rule: Rule, batches: Batches, width: int) -> int:
    return max(int(_WORK_PER_CALL / ((batches.size + rule.first.slots - 1) * (width + 16))), 1)


def _fresh_runs(
    rule: Rule, responses: Array, seeds: np.ndarray, stops: Array, saved: Array, distinct_steps: int
) -> "Runs":
    from sgsim.sampling.kernel import Runs

    count, n = responses.shape
    return Runs(
        responses=responses,
        states=aligned_zeros((count, rule.first.slots, saved.shape[-1])),
        seeds=seeds.copy(),
        orders=np.tile(np.arange(n if distinct_steps else 0), (count, 1)),
        reported=rule.reported,
        stops=stops.astype(np.int64),
        saved=saved,
    )


def _stretches(rule: Rule, total: int, length: int) -> "Iterator[Stretch]":
    from sgsim.sampling.kernel import Stretch

    for start in range(0, total, max(length, 1)):
        stop = min(start + length, total)
        steps = rule.following(start, stop - start)
        yield Stretch(start, stop, steps.change, steps.push, steps.point, steps.is_plain)
