"""Unbiased estimates, with standard errors, of what has no closed form."""

import copy
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TypeAlias

import attrs
import numpy as np

from sgsim import progress
from sgsim.checks import Array
from sgsim.families.divergence import risk_scale
from sgsim.families.feedback import Gauge
from sgsim.families.tails import Tails
from sgsim.families.tally import Tally
from sgsim.problem import Design

#: Fits one response for each generator, and returns shape (runs, times, p).
Fit: TypeAlias = Callable[[Array, Sequence[np.random.Generator]], Array]
#: Returns the generators of some runs, for a purpose.
Streams: TypeAlias = Callable[[str, range], list[np.random.Generator]]
#: Tallies of the same runs: of risks by metric, or of errors under the name "".
Tallies: TypeAlias = dict[str, Tally]

_MOST_RUNS_AT_ONCE, _MOST_NUMBERS_AT_ONCE = 32, 1 << 21
MOST_PARTS = 32


@attrs.frozen(eq=False)
class Simulation:
    """An estimator's runs at some times. `stochastic` says whether `fit` uses its generators."""

    design: Design
    fit: Fit
    streams: Streams
    runs: int
    times: int
    stochastic: bool

    def risks(self, *, second_response: bool) -> "Job":
        """Return the job of tallying the algorithmic variance, and perhaps bias and variance.

        Each run draws β₀ and responses y₁, y₂, and fits β̂₁, β̂₂, and β̂₁′ on y₁ again. Then
        (β̂₁ - β₀)ᵀW(β̂₂ - β₀), ½‖β̂₁ - β̂₂‖² and ½‖β̂₁ - β̂₁′‖² are unbiased, as the square of a
        sample mean would not be.
        """
        return Job(lambda block: self._risks(block, second_response), self.runs, self._block_size)

    def errors(self, mean: Array | None) -> "Job":
        """Return that of train and test error on `design.y`, less those of a known `mean`."""
        runs = self.runs if self.stochastic else 1
        return Job(lambda block: self._errors(block, mean), runs, self._block_size)

    def _risks(self, block: range, second_response: bool) -> Tallies:
        fits = [("first fit", 0)]
        if self.stochastic:
            fits.append(("refit", 0))
        if second_response:
            fits.append(("second fit", 1))
        draws = [self.design.draw_responses(rng, 2) for rng in self.streams("responses", block)]
        signals, responses = map(np.array, zip(*draws, strict=True))
        paths = [
            self.fit(responses[:, which], self.streams(purpose, block))
            for purpose, which in progress.track_shares(fits)
        ]
        metrics = {name: self.design.metric(name) for name in self.design.metrics}
        images = {name: [*map(metric.image, paths)] for name, metric in metrics.items()}
        feedback = self._gauge.silence
        if self.stochastic:
            feedback = self._gauge.read(responses[:, 0], paths[:2], images[self._gauge.metric][:2])

        tallies = {}
        for name, metric in metrics.items():
            first, last, signal = images[name][0], images[name][-1], metric.image(signals[:, None])
            errors, samples = (first - signal, last - signal), {}
            squares = metric.square(errors[0]) + metric.square(errors[1])
            gaps = np.zeros_like(squares)
            if self.stochastic:
                gaps = samples["algorithmic_variance"] = metric.square(first - images[name][1]) / 2
            if second_response:
                samples["variance"] = metric.square(first - last) / 2
                samples["bias"] = metric.dot(*errors)
            sizes = self._scales[name] + metric.square(signal)
            tallies[name] = Tally(samples, Tails(self.runs, feedback, squares, gaps, sizes))
        return tallies

    def _errors(self, block: range, mean: Array | None) -> Tallies:
        design, in_sample = self.design, self.design.metric("in_sample")
        responses = np.broadcast_to(design.response, (len(block), design.n))
        paths = self.fit(responses, self.streams("path", block))
        metrics = {"train_error": in_sample}
        if design.y_test is not None:
            metrics["test_error"] = design.test_metric()
        if mean is None:
            samples = {
                name: design.squared_error(paths, test=(name == "test_error")) for name in metrics
            }
        else:
            gap = paths - mean
            samples = {name: metric.inner(gap, gap) for name, metric in metrics.items()}
        if not self.stochastic:
            return {"": Tally(samples, None)}

        # Each run is compared with its neighbour.
        image = in_sample.image(paths)
        pair, images = ([runs, np.roll(runs, 1, axis=0)] for runs in (paths, image))
        gaps = in_sample.square(images[0] - images[1]) / 2
        # Train error less its floor, which no run changes and which would hide the tail.
        least_squares = in_sample.image(design.start + design.from_basis(design.least_squares))
        squares = in_sample.square(image - least_squares)
        feedback = self._gauge.read(responses, pair, images)
        return {"": Tally(samples, Tails(self.runs, feedback, squares, gaps))}

    @cached_property
    def _gauge(self) -> Gauge:
        return Gauge(self.design, self.times)

    @cached_property
    def _scales(self) -> dict[str, float]:
        design = self.design
        return {name: risk_scale(design, design.metric(name)) or 1 for name in design.metrics}

    @property
    def _block_size(self) -> int:
        fitting = _MOST_NUMBERS_AT_ONCE // (self.times * self.design.p + len(self.design.response))
        return min(max(fitting, 2), _MOST_RUNS_AT_ONCE)


@attrs.frozen(eq=False)
class Job:
    """Runs that are tallied block by block. The blocks form parts, which workers may share.

    The parts and the order of merging are fixed, so the result is the same whoever computes them.
    """

    tally: Callable[[range], Tallies]
    runs: int
    block_size: int

    @property
    def parts(self) -> range:
        """The first run of each part."""
        blocks_a_part = math.ceil(self.runs / (self.block_size * MOST_PARTS))
        return range(0, self.runs, blocks_a_part * self.block_size)

    def part(self, first: int) -> Tallies:
        stop = min(first + self.parts.step, self.runs)
        starts = progress.track_shares(range(first, stop, self.block_size))
        blocks = (range(start, min(start + self.block_size, stop)) for start in starts)
        return _merged(map(self.tally, blocks))

    def whole(self, done: Mapping[int, Tallies] | None = None) -> Tallies:
        """Return the tallies of all runs, given any parts that are already `done`."""
        parts = (
            copy.deepcopy(done[first]) if done and first in done else self.part(first)
            for first in progress.track_shares(self.parts)
        )
        tallies = _merged(parts)
        for tally in tallies.values():
            tally.witnesses = list(tallies.values())
        return tallies


def _merged(several: Iterator[Tallies]) -> Tallies:
    total = next(several)
    for more in several:
        for name in total:
            total[name].merge(more.pop(name))  # frees it before the next runs begin
    return total
