"""How often the 95% intervals of a simulated risk miss, against SGD's exact risk.

    python benchmarks/error_bars.py [TRIALS]

None of these designs was used to set the numbers in `sgsim/families/tails.py`.
"""

import sys

import attrs
import numpy as np

import sgsim
from sgsim.estimators import SGD

synthetic = sgsim.Design.synthetic
#: Each design with its batch size.
CASES = [
    (synthetic(70, 8, distribution="student_t", seed=21), 1),
    (synthetic(16, 40, correlation=0.3, seed=22), 1),
    (synthetic(60, 12, decay=1, distribution="bernoulli", seed=23), 3),
    (synthetic(80, 10, decay=2, noise_variance=1e-4, seed=24), 1),
    (synthetic(40, 1, seed=25), 1),
]
STEPS = np.array([1, 10, 100, 500])


@attrs.frozen(kw_only=True)
class SimulatedSGD(sgsim.Estimator):
    """SGD that states no closed form."""

    name = "simulated_sgd"
    sgd: SGD

    def trajectory(self, times, y, rng):
        return self.sgd.trajectory(times, y, rng)

    def trajectories(self, times, responses, rngs):
        return self.sgd.trajectories(times, responses, rngs)


def shares(design, batch_size, fraction, runs, trials):
    """Return the shares of trials that miss and that are finite, by metric and count of steps."""
    step = fraction * SGD(batch_size=batch_size).on(design).max_step_size
    sgd, times = SGD(step_size=step, batch_size=batch_size).on(design), step * STEPS
    exact = np.array([sgd.risk(times, metric) for metric in design.metrics])
    missed, finite = [], []
    for seed in range(trials):
        copy = SimulatedSGD(sgd=sgd, runs=runs, seed=seed).on(design)
        risk = np.array([copy.risk(times, metric) for metric in design.metrics])
        stderr = np.array([copy.risk_stderr(times, metric) for metric in design.metrics])
        missed.append(np.abs(risk - exact) > 1.96 * stderr)
        finite.append(np.isfinite(stderr))
    return np.mean(missed, axis=0), np.mean(finite, axis=0)


def main(trials):
    print("| runs | step ÷ limit | finite and missed, at worst | finite, on average | at worst |")
    print("|---|---|---|---|---|")
    for runs in (20, 200):
        for fraction in (0.05, 0.3, 0.7, 0.9, 0.99):
            found = [shares(*case, fraction, runs, trials) for case in CASES]
            missed, finite = zip(*found, strict=True)
            figures = np.max(missed), np.mean(finite), np.min(finite)
            print(f"| {runs} | {fraction} |", *(f"{one:.0%} |" for one in figures), flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
