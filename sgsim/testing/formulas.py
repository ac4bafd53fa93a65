"""Checks of a filter and of closed forms, against simulation of the estimator's own runs."""

from collections.abc import Iterator, Sequence

import attrs
import numpy as np

from sgsim.checks import Array
from sgsim.families import Estimator, IterativeEstimator
from sgsim.families.evaluation import RISKS
from sgsim.families.monte_carlo import Simulation
from sgsim.families.tally import Tally
from sgsim.problem import Metric
from sgsim.streams import stream
from sgsim.testing.cases import NEGLIGIBLE, ROUNDING, Case, has_own_runs, is_own
from sgsim.testing.faults import Fault, blaming

# Each round is simulated afresh, and only if the one before left a doubt.
ROUNDS = (400, 1600, 6400)
# In standard errors. The second is wide since squares are skewed, and hundreds are compared.
DOUBTFUL, WRONG = 3.0, 6.0
# What a sampler that solves an equation numerically may be off by, in the mean and in squares.
MEAN_SLACK, SQUARE_SLACK = 0.01, 0.03
# A relative standard error above this could hide an error of a fifth.
_COARSE = 0.05
# A small component of the mean is allowed the slack of this share of the whole mean's length.
_OF_LENGTH = 0.1
# A smaller relative standard error is rounding, and is left out of a message.
_LEAST_SHOWN = 1e-9
# The simulated terms that add up to each method's value.
_TERMS = {
    "exact_bias": {"bias": 1},
    "exact_noise_variance": {"variance": 1, "algorithmic_variance": -1},
    "exact_algorithmic_variance": {"algorithmic_variance": 1},
    "risk": {"bias": 1, "variance": 1},
    **{name: {name: 1} for name in ("bias", "variance", "algorithmic_variance")},
}


@attrs.frozen(eq=False)
class _Comparison:
    """What a method claims and what runs gave, in arrays whose first axis is time."""

    method: str
    subject: str
    claimed: Array
    simulated: Array
    stderr: Array
    slack: Array

    def excess(self, stderrs: float) -> Array:
        """Return each gap over what is allowed; inf where either value is NaN."""
        allowed = stderrs * self.stderr + self.slack + np.finfo(float).tiny
        excess: Array = np.nan_to_num(np.abs(self.claimed - self.simulated) / allowed, nan=np.inf)
        return excess

    @property
    def is_settled(self) -> bool:
        enough = _COARSE * np.abs(self.claimed[-1]).max() + self.slack.min()
        return bool(self.excess(DOUBTFUL).max() <= 1 and self.stderr[-1].max() <= enough)

    def fault(self, times: Array) -> Fault:
        at = np.unravel_index(self.excess(WRONG).argmax(), self.claimed.shape)
        remedy = (
            "The mean path must be V (filter(s, t) ∘ b): check that both count the same steps, "
            "and use the loss ‖y - Xβ‖²/(2n)."
            if self.method == "filter"
            else "Mend the formula, or remove it to have that value simulated."
        )
        is_noisy = self.stderr[at] > _LEAST_SHOWN * abs(self.simulated[at])
        error = f" ± {self.stderr[at]:.2g}" if is_noisy else ""
        return Fault(
            f"`{self.method}` disagrees with `trajectory`: at t={times[at[0]]:.3g}, "
            f"for {self.subject}, it gives {self.claimed[at]:.4g}, but should give "
            f"{self.simulated[at]:.4g}{error}. {remedy}"
        )


def check_formulas(case: Case) -> None:
    """Compare every formula that the author wrote with runs of `trajectory`."""
    for compare in (_on_one_response, _implied_by_filter, _over_responses):
        for runs in ROUNDS:
            with blaming("simulating it", "Every method must work for any response and metric."):
                comparisons = list(compare(case, runs))
            if all(comparison.is_settled for comparison in comparisons):
                break
            worst = max(comparisons, key=lambda comparison: comparison.excess(WRONG).max())
            # The first round may have missed the rare runs that carry a mean.
            if runs > ROUNDS[0] and worst.excess(WRONG).max() > 1:
                raise worst.fault(case.times)


def _on_one_response(case: Case, runs: int) -> Iterator[_Comparison]:
    """Compare the filter and the conditional variance with runs on `design.y`."""
    estimator, design, method = case.estimator, case.design, "exact_conditional_variance"
    # An update's filter has been compared with a plain loop, which needs no error bar.
    is_derived = isinstance(estimator, IterativeEstimator) and not has_own_runs(estimator)
    has_open_filter = estimator.has_filter and not is_derived
    if not (has_open_filter or _is_open(estimator, method)):
        return
    count = runs if estimator.stochastic else 2
    paths = attrs.evolve(estimator, seed=runs).on(design).sample(case.times, count)
    if has_open_filter:
        gains = estimator.filter_table(design.spectrum.eigenvalues, case.times)
        yield _filter(case, gains, paths)
    if _is_open(estimator, method):
        gaps = paths - paths.mean(axis=0)
        for name, metric in (("train", design.metric("in_sample")), ("test", design.test_metric())):
            if (claimed := estimator.exact_conditional_variance(case.times, metric)) is not None:
                squares = np.sum(metric.apply(gaps) * gaps, axis=-1) * count / (count - 1)
                slack = _slack(claimed, metric)
                yield _Comparison(method, f"{name} error", claimed, *sample_mean(squares), slack)


def _is_open(estimator: Estimator, method: str) -> bool:
    """Return whether a formula is the author's, or is an update's but meets the author's runs."""
    if isinstance(estimator, IterativeEstimator) and has_own_runs(estimator):
        return method.startswith("exact_") or is_own(estimator, method)
    return is_own(estimator, method)


def _filter(case: Case, gains: Array, paths: Array) -> _Comparison:
    """Compare along each eigenvector, null ones too, and along the claimed mean itself."""
    design, V = case.design, case.design.spectrum.V
    mean = (np.broadcast_to(gains, (len(case.times), design.rank)) * design.least_squares) @ V.T
    basis = np.hstack([V, np.linalg.qr(V, mode="complete")[0][:, design.rank :]])
    length = np.linalg.norm(mean, axis=1, keepdims=True)
    along = np.sum(paths * mean, axis=-1, keepdims=True) / np.where(length, length, 1)
    claimed = np.hstack([mean @ basis, length])
    simulated, stderr = sample_mean(np.concatenate([paths @ basis, along], axis=-1))
    slack = MEAN_SLACK * (np.abs(claimed) + _OF_LENGTH * length) + NEGLIGIBLE * length.max()
    return _Comparison("filter", "a component of the mean", claimed, simulated, stderr, slack)


def _implied_by_filter(case: Case, runs: int) -> Iterator[_Comparison]:
    """Compare with what a verified filter fixes, which noisy runs would measure poorly."""
    for method in filter(lambda name: is_own(case.estimator, name), _fixed_by_filter(case)):
        for name in case.design.metrics:
            metric = case.design.metric(name)
            if (claimed := getattr(case.estimator, method)(case.times, metric)) is not None:
                true = getattr(Estimator, method)(case.estimator, case.times, metric)
                slack = _slack(claimed, metric)
                yield _Comparison(
                    method, f"the metric {name}", claimed, true, np.zeros_like(true), slack
                )


def _fixed_by_filter(case: Case) -> tuple[str, ...]:
    return ("exact_bias", "exact_noise_variance") if case.estimator.has_filter else ()


def _over_responses(case: Case, runs: int) -> Iterator[_Comparison]:
    """Compare the other biases and variances with runs on drawn responses."""
    estimator = attrs.evolve(case.estimator, runs=runs).on(case.design)
    claims = []
    for method in _TERMS:
        if not _is_open(estimator, method) or method in _fixed_by_filter(case):
            continue
        for name in case.design.metrics:
            argument = name if method in RISKS else case.design.metric(name)
            if (claimed := getattr(estimator, method)(case.times, argument)) is not None:
                claims.append((method, name, np.asarray(claimed, dtype=float)))
    if not claims:
        return
    both = any("algorithmic" not in method for method, _, _ in claims)
    tallies = _simulate(case, runs, second_response=both)
    for method, name, claimed in claims:
        terms = _TERMS[method].items()
        simulated = np.sum([sign * tallies[name].mean(term) for term, sign in terms], axis=0)
        errors = [tallies[name].stderr([term]) for term, _ in terms]
        if method in RISKS:  # a caller's method may itself be simulated in part
            errors.append(estimator.stderr(method, case.times, name))
        stderr, slack = np.linalg.norm(errors, axis=0), _slack(claimed, case.design.metric(name))
        yield _Comparison(method, f"the metric {name}", claimed, simulated, stderr, slack)


def _simulate(case: Case, runs: int, *, second_response: bool) -> dict[str, Tally]:
    def fit(responses: Array, rngs: Sequence[np.random.Generator]) -> Array:
        return np.asarray(case.estimator.trajectories(case.times, responses, rngs), dtype=float)

    def streams(purpose: str, block: range) -> list[np.random.Generator]:
        return [stream("conformance", purpose, runs, run) for run in block]

    simulation = Simulation(case.design, fit, streams, runs, len(case.times), stochastic=True)
    return simulation.risks(second_response=second_response).whole()


def sample_mean(samples: Array) -> tuple[Array, Array]:
    """Return the mean over the first axis, and its standard error."""
    return samples.mean(axis=0), samples.std(axis=0, ddof=1) / np.sqrt(len(samples))


def _slack(claimed: Array, metric: Metric) -> Array:
    """The second term is for values that are 0 but for rounding; coefficients are of size 1."""
    slack: Array = SQUARE_SLACK * np.abs(claimed) + ROUNDING * np.trace(metric.weight)
    return slack
