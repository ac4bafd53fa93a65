"""The expected squared distance to the ridge path, against Lemma 7 and Theorem 4."""

import numpy as np
from matplotlib import pyplot

import sgsim
from sgsim import bounds
from sgsim.estimators import SGD, SGF, GradientFlow

STEP, BATCH = 2.2548e-4, 20

times = np.geomspace(2.0**-15, 2.0**15, 200)
whole_steps = STEP * np.unique(np.ceil(times / STEP))  # between them, rounding makes a sawtooth
curves = {
    "gradient flow": (GradientFlow(), {"color": "#56B4E9", "linewidth": 4}),
    "SGF": (SGF(step_size=STEP, batch_size=BATCH), {"color": "#CC79A7", "linewidth": 2.5}),
    "SGD": (SGD(step_size=STEP, batch_size=BATCH), {"color": "#0072B2", "linewidth": 1}),
}

figure, panels = pyplot.subplots(1, 2, figsize=(11, 4), sharey=True, layout="constrained")
for ax, (n, p) in zip(panels, [(100, 500), (500, 100)], strict=True):
    design = sgsim.Design.synthetic(n, p, correlation=0.5)
    for name, (estimator, look) in curves.items():
        at = whole_steps if name == "SGD" else times
        ax.loglog(at, bounds.distance_to_ridge(estimator.on(design), at), label=name, **look)
    found = bounds.evaluate(design, times, step_size=STEP, batch_size=BATCH)
    for name, dashes in ("sgf", "-"), ("gradient_flow", "--"):
        row = found.sel(bound=f"{name}_distance_to_ridge")
        result, ratio = row.result.item(), row.value / row.exact
        ax.plot(times, row.value, dashes, color="#D55E00", label=result)
        print(
            f"n={n}, p={p}, {result}: the bound peaks at {row.value.max():.3g}, the distance at "
            f"{row.exact.max():.3g}; their ratio is from {ratio.min():.3g} to {ratio.max():.3g}"
        )
    ax.set(title=f"n = {n}, p = {p}", xlabel="time t = 1/λ", ylim=(1e-10, 1))
panels[0].set_ylabel("E ‖β̂(t) - ridge(1/t)‖²")
panels[0].legend(frameon=False, loc="lower center")
figure.suptitle("Distance to the ridge path, and its bounds")
figure.savefig("paper_distance.png")
