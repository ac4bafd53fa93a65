"""Figure 1: the coefficient paths of SGD, Euler SGF and ridge look alike."""

import numpy as np
from matplotlib import pyplot

import sgsim
from sgsim.estimators import SGD, EulerSGF, Ridge

STEP, STEPS, BATCH = 0.01, 1000, 10

design = sgsim.Design.synthetic(n=50, p=10, correlation=0.5)
times = STEP * np.arange(STEPS + 1)
estimators = {
    "SGD": SGD(step_size=STEP, batch_size=BATCH),
    "Euler SGF": EulerSGF(step_size=STEP, batch_size=BATCH),
    "ridge": Ridge(),
}
paths = {name: estimator.on(design).path(times) for name, estimator in estimators.items()}

pyplot.style.use("tableau-colorblind10")
figure, panels = pyplot.subplots(1, 3, figsize=(11, 3.6), sharey=True, layout="constrained")
for ax, (name, path) in zip(panels, paths.items(), strict=True):
    ax.plot(times, path, linewidth=1)
    ax.set(title=name, xlabel="time t = 1/λ = steps × step size")
panels[0].set_ylabel("coefficient")
figure.suptitle(f"Coefficient paths, with step size {STEP} and batch size {BATCH}")
figure.savefig("paper_paths.png")

for name in ("Euler SGF", "ridge"):
    gap = np.linalg.norm(paths[name] - paths["SGD"]) / np.linalg.norm(paths["SGD"])
    print(f"Relative distance from SGD's path to that of {name}: {gap:.2f}")
