"""Figure 2: where y can be fitted exactly, only constant-covariance SGF keeps fluctuating."""

import numpy as np
from matplotlib import pyplot

import sgsim
from sgsim.estimators import SGD, SGF, ConstantCovarianceSGF

STEP, BATCH, STOP = 0.02, 2, 20

design = sgsim.Design.synthetic(n=20, p=2, correlation=0.5, beta=[1.0, -0.5], noise_variance=0)
times = np.arange(0, STOP + STEP / 2, STEP)
grid = np.stack(np.meshgrid(np.linspace(-0.2, 1.4, 120), np.linspace(-0.9, 0.3, 120)), axis=-1)
loss = np.mean((design.y - grid @ design.X.T) ** 2, axis=-1) / 2
kinds = {"SGD": SGD, "SGF": SGF, "constant-covariance SGF": ConstantCovarianceSGF}

figure, panels = pyplot.subplots(1, 3, figsize=(11, 3.3), sharey=True, layout="constrained")
for ax, (name, kind) in zip(panels, kinds.items(), strict=True):
    estimator = kind(step_size=STEP, batch_size=BATCH).on(design)
    ax.contour(grid[..., 0], grid[..., 1], np.sqrt(loss), 10, colors="0.8", linewidths=0.8)
    ax.plot(*estimator.path(times).T, color="#0072B2", linewidth=0.8)
    ax.plot(0, 0, "ko", label="start")
    ax.plot(*design.beta, "*", color="#D55E00", markersize=11, label="exact fit")
    ax.set(title=name, xlabel="β₁", aspect="equal")
    print(f"Variance of {name} at t = {STOP}: {estimator.variance(STOP):.2g}")
panels[0].set_ylabel("β₂")
panels[0].legend(loc="lower left")
figure.suptitle("Where y can be fitted exactly, only constant covariance keeps fluctuating")
figure.savefig("paper_contours.png")
