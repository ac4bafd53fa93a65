"""One-pass learning curves under power laws, with their fitted exponents beside the theory's.

Eigenvalues are i^-a, and direction i holds the share i^-b of the first loss.
"""

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr

import sgsim
from sgsim import analysis, plot
from sgsim.averaging import Tail
from sgsim.estimators import SGD, MomentumSGD

P, BATCH, FITTED = 10**6, 8, (1e6, 1e8)
STEPS = np.geomspace(1, 1e8, 65).round()
LAWS = [(2.0, 2.0), (2.0, 3.0), (3.0, 5.0)]  # a and b

populations = {
    f"a = {a:g}, b = {b:g}": sgsim.Population.power_law(P, a, source=b - a, noise_variance=0)
    for a, b in LAWS
}
estimators = {
    "SGD": SGD(batch_size=BATCH),
    "momentum 0.9": MomentumSGD(batch_size=BATCH, momentum=0.9),
    "tail average": SGD(batch_size=BATCH, average=Tail(0.5)),
}
results = sgsim.Study(populations, estimators, steps=STEPS, metrics=["prediction"]).run()
fitted = analysis.power_law(results, over=FITTED).sel(metric="prediction")
theory = xr.DataArray([-(b - 1) / a for a, b in LAWS], {"design": list(populations)})

# With noise the last iterate stalls. At a constant step, the average has learned the first
# k^(1/a) directions, each with a variance of σ²/k, so that part falls as k^(1/a - 1).
a, b = LAWS[1]
noisy_population = sgsim.Population.power_law(P, a, source=b - a, noise_variance=0.1)
noisy = sgsim.Study(noisy_population, estimators, steps=STEPS, metrics=["prediction"]).run()
noisy_fitted = analysis.power_law(noisy, over=FITTED).sel(metric="prediction")
noisy_theory = np.array([0, 0, max(1 / a - 1, -(b - 1) / a)])

print(f"Exponents of prediction risk from {FITTED[0]:g} to {FITTED[1]:g} steps: fitted (theory)")
print(f"{'':24}", *(f"{label:>17}" for label in estimators))
rows = [
    (label, results.sel(design=label), fitted.sel(design=label), theory.sel(design=label))
    for label in populations
]
rows += [(f"a = {a:g}, b = {b:g}, σ² = 0.1", noisy, noisy_fitted, noisy_theory)]
_, axes = plt.subplots(2, 2, figsize=(10, 7), layout="constrained")
for ax, (label, curves, found, expected) in zip(axes.flat, rows, strict=True):
    pairs = [f"{one:.3f} ({other:.3f})" for one, other in np.broadcast(found, expected)]
    print(f"{label:24}", *(f"{pair:>17}" for pair in pairs))
    plot.risk(curves, metric="prediction", ax=ax)
    names = [f"{name}: {pair}" for name, pair in zip(estimators, pairs, strict=True)]
    ax.legend(ax.get_lines(), names, title="exponent (theory)", loc="lower left", frameon=False)
    ax.axvspan(*FITTED, color="0.93", zorder=0)
    ax.set_title(label)
plt.suptitle("One-pass learning curves; exponents are fitted in the grey band")
plt.savefig("learning_curves.png", dpi=100)
