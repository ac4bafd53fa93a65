"""The linear scaling rule: hold step size over batch size fixed, up to where that breaks."""

import warnings

import matplotlib.pyplot as plt
import numpy as np

import sgsim
from sgsim import plot
from sgsim.estimators import SGD

# Crossing the limit is the point of this study.
warnings.simplefilter("ignore", sgsim.UnstableStepWarning)

STEP_PER_ROW = 1 / 64
design = sgsim.Design.synthetic(n=400, p=50, decay=1.0, beta=sgsim.Prior(10.0))
sizes = [2**power for power in range(8)]
steps = [STEP_PER_ROW * size for size in sizes]

# With the ratio fixed, equal times are equal epochs. Each time here is a whole number of steps.
times = steps[-1] * np.unique(np.geomspace(1, 500, 60).round())
rule = {("batch_size", "step_size"): list(zip(sizes, steps, strict=True))}
paired = sgsim.Study(design, [SGD()], times=times, metrics=["prediction"], sweep=rule).run()

along = paired.squeeze().swap_dims(batch_size_and_step_size="batch_size")
risk = along["risk"]
gap = abs(risk / risk.sel(batch_size=1) - 1).max("time")
print("batch size  step size  largest stable  least risk  largest gap to batch size 1")
for size, step in zip(sizes, steps, strict=True):
    limit = SGD(batch_size=size).on(design).max_step_size
    least, apart = float(risk.sel(batch_size=size).min()), float(gap.sel(batch_size=size))
    outcome = f"{least:10.4f}  {apart:27.1%}" if step < limit else f"{'unstable':>10}"
    print(f"{size:10}  {step:9.4f}  {limit:14.4f}  {outcome}")

grid = {"batch_size": sizes, "step_size": steps}
crossed = sgsim.Study(design, [SGD()], metrics=["prediction"], sweep=grid).run()

ax = plot.risk(paired, metric="prediction")
ax.set(title="Step size over batch size held fixed", ylim=(0.13, 1))
plt.savefig("linear_scaling.png", dpi=110)
ax = plot.sweep(crossed, metric="prediction")
ax.set_title("SGD's least risk; the rule is the diagonal", loc="left")
for corner in np.arange(len(sizes)) - 0.5:
    ax.add_patch(plt.Rectangle((corner, corner), 1, 1, fill=False))
plt.savefig("linear_scaling_sweep.png", dpi=110)
