"""Section 2.3: SGF is a geometric Brownian motion, constant covariance an Ornstein-Uhlenbeck one.

The paper has no response and starts away from 0. Here the origin is shifted, so that runs start at
0 and y = xβ₀; the paper's coefficient is β - β₀.
"""

import numpy as np
from matplotlib import pyplot

import sgsim
from sgsim.estimators import SGF, ConstantCovarianceSGF

STEP, BATCH, START, RUNS = 0.2, 2, 1.0, 4000

design = sgsim.Design.synthetic(n=50, p=1, beta=[-START], noise_variance=0)
t = np.linspace(0, 5, 101)
G = np.mean(design.X**2)
theta_squared = STEP / BATCH * (np.mean(design.X**4) - G**2)
closed_forms = {
    SGF: ("geometric Brownian motion", START**2 * np.exp(-2 * G * t) * np.expm1(theta_squared * t)),
    ConstantCovarianceSGF: ("Ornstein-Uhlenbeck", STEP / (2 * BATCH) * -np.expm1(-2 * G * t)),
}

figure, (left, right) = pyplot.subplots(1, 2, figsize=(11, 3.8), layout="constrained")
for (kind, (process, variance)), colour in zip(
    closed_forms.items(), ("#0072B2", "#E69F00"), strict=True
):
    estimator = kind(step_size=STEP, batch_size=BATCH).on(design)
    runs = estimator.sample(t, RUNS)[..., 0] + START
    left.plot(t, runs[:5].T, color=colour, linewidth=0.9, label=[kind.name] + [None] * 4)
    squares = (runs - runs.mean(axis=0)) ** 2
    sampled, error = squares.mean(axis=0), squares.std(axis=0) / np.sqrt(RUNS)
    right.plot(t, variance, color=colour, label=process)
    right.errorbar(t[::5], sampled[::5], 2 * error[::5], fmt=".", color=colour, label=kind.name)
    gap = np.abs(estimator.variance(t) - variance).max() / variance.max()
    print(f"{kind.name}: exact variance within {gap:.0e} of the closed form for {process}")
    print(f"  at t = {t[-1]:g}: {variance[-1]:.3g}; sampled {sampled[-1]:.3g} ± {error[-1]:.2g}")
left.plot(t, START * np.exp(-G * t), "k--", label="mean of both")
left.set(xlabel="time t", ylabel="β - β₀", title="five runs of each")
right.set(xlabel="time t", ylabel="variance", title=f"closed forms, and {RUNS} runs ± 2 s.e.")
left.legend(frameon=False)
right.legend(frameon=False, loc="center right", bbox_to_anchor=(1, 0.42))
figure.suptitle("One feature: SGF's noise fades with the error, and constant covariance's stays")
figure.savefig("paper_one_feature.png")
