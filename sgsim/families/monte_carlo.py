"""Unbiased estimates, with standard errors, of what has no closed form."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias

import attrs
import numpy as np

from sgsim import progress
from sgsim.checks import Array
from sgsim.families.divergence import risk_scale
from sgsim.families.feedback import Feedback
from sgsim.families.tails import Tails
from sgsim.problem import Design

#: Fits one response for each generator, and returns shape (runs, times, p).
Fit: TypeAlias = Callable[[Array, Sequence[np.random.Generator]], Array]
#: Returns the generators of some runs, for a purpose.
Streams: TypeAlias = Callable[[str, range], list[np.random.Generator]]

_MOST_RUNS_AT_ONCE, _MOST_NUMBERS_AT_ONCE = 32, 1 << 21
_NEGLIGIBLE = 1e-9


class Tally:
    """The mean and covariance of a few quantities at each time, gathered block by block."""

    def __init__(self, tails: Tails | None = None) -> None:
        self.tails = tails
        #: Tallies of the same runs, as in other metrics. A tail may show in only one of them.
        self.witnesses = [self]
        self._names: list[str] = []
        self._count = 0
        self._mean = self._scatter = np.zeros(())

    def add(self, samples: dict[str, Array]) -> None:
        """Take in samples of shape (runs, times)."""
        self._names = list(samples)
        block = np.stack(list(samples.values()), axis=-1)
        mean, total = block.mean(axis=0), self._count + len(block)
        move = mean - self._mean
        between = self._count * len(block) / total * move[:, :, None] * move[:, None, :]
        within = np.einsum("rti,rtj->tij", block - mean, block - mean)
        self._scatter = self._scatter + between + within
        self._mean, self._count = self._mean + move * len(block) / total, total

    def mean(self, name: str) -> Array:
        return _overflowed(self._mean[:, self._names.index(name)])

    def stderr(self, names: Sequence[str]) -> Array:
        """Return the standard error of the sum of the named means."""
        at = [self._names.index(name) for name in names]
        scatter = np.maximum(self._scatter[:, at][:, :, at].sum(axis=(1, 2)), 0)
        return _overflowed(np.sqrt(scatter / max(self._count * (self._count - 1), 1)))

    def error_bar(self, names: Sequence[str], exact: Array) -> Array:
        """Return `stderr`, widened for skew, or inf where the runs cannot support one.

        `exact` is the rest of the quantity, beside which the runs' part may not matter.
        """
        stderr = self.stderr(names)
        if self.tails is None:
            return stderr
        verdicts = [one.tails.spoil(one.stderr(names)) for one in self.witnesses if one.tails]
        spoilt = np.any(verdicts, axis=0) & (stderr > _NEGLIGIBLE * exact)
        return np.where(spoilt, np.inf, self.tails.widen(stderr))


def _overflowed(values: Array) -> Array:
    """Paths hold no NaN, so here one can only come of inf - inf."""
    return np.where(np.isfinite(values), values, np.inf)


@attrs.frozen(eq=False)
class Simulation:
    """An estimator's runs at some times. `stochastic` says whether `fit` uses its generators."""

    design: Design
    fit: Fit
    streams: Streams
    runs: int
    times: int
    stochastic: bool

    def risks(self, *, second_response: bool) -> dict[str, Tally]:
        """Return, by metric, tallies of the algorithmic variance and perhaps bias and variance.

        Each run draws β₀ and responses y₁, y₂, and fits β̂₁, β̂₂, and β̂₁′ on y₁ again. Then
        (β̂₁ - β₀)ᵀW(β̂₂ - β₀), ½‖β̂₁ - β̂₂‖² and ½‖β̂₁ - β̂₁′‖² are unbiased, as the square of a
        sample mean would not be.
        """
        metrics = {name: self.design.metric(name) for name in self.design.metrics}
        feedback = Feedback(self.design, self.times)
        tails = {name: Tails(self.runs, self.times, feedback) for name in metrics}
        scales = {name: risk_scale(self.design, metric) or 1 for name, metric in metrics.items()}
        tallies = {name: Tally(tails[name]) for name in metrics}
        for tally in tallies.values():
            tally.witnesses = list(tallies.values())
        fits = [("first fit", 0)]
        if self.stochastic:
            fits.append(("refit", 0))
        if second_response:
            fits.append(("second fit", 1))
        for block in self._blocks(self.runs):
            draws = [self.design.draw_responses(rng, 2) for rng in self.streams("responses", block)]
            signals, responses = map(np.array, zip(*draws, strict=True))
            marks, paths = np.linspace(block.start, block.stop, len(fits) + 1) / self.runs, []
            for index, (purpose, which) in enumerate(fits):
                with progress.share(*marks[index : index + 2]):
                    paths.append(self.fit(responses[:, which], self.streams(purpose, block)))
            first, pairs = paths[0], {}
            errors = first - signals[:, None], paths[-1] - signals[:, None]
            if self.stochastic:
                gap = first - paths[1]
                pairs["algorithmic_variance"] = 0.5, gap, gap
                feedback.add(first, gap, responses[:, 0])
            if second_response:
                gap = first - paths[-1]
                pairs["variance"] = 0.5, gap, gap
                pairs["bias"] = 1, *errors
            for name, metric in metrics.items():
                samples = {key: share * metric.inner(a, b) for key, (share, a, b) in pairs.items()}
                tallies[name].add(samples)
                sizes = scales[name] + metric.inner(signals, signals)[:, None]
                squares = np.add(*(metric.inner(error, error) for error in errors))
                gaps = samples.get("algorithmic_variance", np.zeros_like(squares))
                tails[name].add(squares, gaps, sizes)
        return tallies

    def errors(self, mean: Array | None) -> Tally:
        """Return a tally of train and test error on `design.y`, less those of a known `mean`."""
        design, in_sample = self.design, self.design.metric("in_sample")
        feedback = Feedback(self.design, self.times)
        tails = Tails(self.runs, self.times, feedback)
        tally = Tally(tails if self.stochastic else None)
        least_squares = design.start + design.from_basis(design.least_squares)
        metrics = {"train_error": in_sample}
        if design.y_test is not None:
            metrics["test_error"] = design.test_metric()
        for block in self._blocks(self.runs if self.stochastic else 1):
            responses = np.broadcast_to(design.response, (len(block), design.n))
            with progress.share(block.start / self.runs, block.stop / self.runs):
                paths = self.fit(responses, self.streams("path", block))
            if mean is None:
                tally.add({k: design.squared_error(paths, test=k == "test_error") for k in metrics})
            else:
                gap = paths - mean
                tally.add({name: metric.inner(gap, gap) for name, metric in metrics.items()})
            # Train error less its floor, which no run changes and which would hide the tail.
            excess = paths - least_squares
            gap = paths - np.roll(paths, 1, axis=0)
            tails.add(in_sample.inner(excess, excess), in_sample.inner(gap, gap) / 2)
            feedback.add(paths, gap, responses)
        return tally

    def _blocks(self, runs: int) -> Iterator[range]:
        fitting = _MOST_NUMBERS_AT_ONCE // (self.times * self.design.p + len(self.design.response))
        size = min(max(fitting, 2), _MOST_RUNS_AT_ONCE)
        for start in range(0, runs, size):
            yield range(start, min(start + size, runs))
