"""Double descent: risk against p/n, over 20 draws of X. Early stopping removes the peak."""

import matplotlib.pyplot as plt
import numpy as np

import sgsim
from sgsim.estimators import SGD, Ridge

N, DRAWS = 40, 20
WIDTHS = [4, 10, 20, 28, 34, 40, 46, 56, 80, 120, 200]

designs = {
    f"p={p}, draw {draw}": sgsim.Design.synthetic(N, p, noise_variance=0.25, seed=draw)
    for p in WIDTHS
    for draw in range(DRAWS)
}
times = [*np.geomspace(0.01, 1000, 60), np.inf]
study = sgsim.Study(designs, [Ridge(), SGD(batch_size=8)], times=times, metrics=["prediction"])
risk = study.run()["risk"].sel(metric="prediction")

curves = {
    "SGD, run to the end": risk.sel(estimator="sgd", time=np.inf),
    "SGD, stopped at its best": risk.sel(estimator="sgd").min("time"),
    "ridge, tuned": risk.sel(estimator="ridge").min("time"),
}
_, ax = plt.subplots(figsize=(7, 4.2), layout="constrained")
print(f"Median prediction risk over {DRAWS} draws of X, n = {N}")
print(f"{'p/n':26}", *(f"{p / N:6.2f}" for p in WIDTHS))
for (label, values), line in zip(curves.items(), ["o-", "s-", "k--"], strict=True):
    # At p = n the risk of least squares has no mean over X, so the draws are shown by quantiles.
    low, median, high = values.groupby("p").quantile([0.1, 0.5, 0.9]).transpose("quantile", "p")
    (drawn,) = ax.plot(median["p"] / N, median, line, markersize=4, label=label)
    ax.fill_between(median["p"] / N, low, high, color=drawn.get_color(), alpha=0.15, linewidth=0)
    print(f"{label:26}", *(f"{value:6.3f}"[:6] for value in median.values))
ax.set(xscale="log", yscale="log", xlabel="p/n", ylabel="prediction risk")
ax.set_xticks([0.1, 0.2, 0.5, 1, 2, 5], ["0.1", "0.2", "0.5", "1", "2", "5"])
ax.set_title(f"Early stopping removes the peak\nMedian, and 10% to 90%, of {DRAWS} draws of X")
ax.legend(frameon=False)
plt.savefig("double_descent.png", dpi=120)
