"""Four kinds of SGD, and conjugate gradient, after equal numbers of passes over the rows."""

import matplotlib.pyplot as plt
import numpy as np

import sgsim
from sgsim.estimators import SGD, AveragedSGD, ConjugateGradient, MomentumSGD, Ridge, ShuffledSGD

N, P, BATCH, STEP, MOMENTUM = 512, 128, 8, 0.25, 0.9
EPOCHS = np.array([1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64])

rng = np.random.default_rng(0)
X = rng.standard_normal((10 * N, P)) / np.sqrt(np.arange(1, P + 1))
signal = X @ rng.standard_normal(P) / 2
# The test rows have no noise, so test error is the excess over that of the true coefficients.
y = signal[:N] + rng.standard_normal(N)
design = sgsim.Design(X[:N], y=y, X_test=X[N:], y_test=signal[N:])

# Momentum lengthens a step by 1/(1 - γ). With that taken out, all four keep one pace.
variants = [cls(step_size=STEP, batch_size=BATCH) for cls in (SGD, ShuffledSGD, AveragedSGD)]
variants += [MomentumSGD(step_size=(1 - MOMENTUM) * STEP, batch_size=BATCH, momentum=MOMENTUM)]
results = sgsim.Study(design, variants, epochs=EPOCHS, metrics=["in_sample"]).run()
curves = {}
for name in results["estimator"].values:
    one = results.sel(estimator=name)
    curves[name] = one["test_error"].values, one["test_error_stderr"].values

# Conjugate gradient takes one epoch an iteration. Its clock depends on y, which is why the
# comparison is of test error on one y. An iterate lies at the last time that has its count.
cg, grid = ConjugateGradient().on(design), np.geomspace(0.01, 1e5, 10**6)
ends = grid[np.searchsorted(cg.epochs(grid), EPOCHS, side="right") - 1]
curves[cg.name] = cg.test_error(ends), np.zeros(len(EPOCHS))
best_ridge = Ridge().on(design).test_error(grid[::1000]).min()

plt.style.use("tableau-colorblind10")
_, ax = plt.subplots(figsize=(7, 4.2), layout="constrained")
print(f"Excess test error; tuned ridge has {best_ridge:.3f}")
print(f"{'epochs':18}", *(f"{count:5}" for count in EPOCHS), " largest stderr")
for (name, (error, stderr)), marker in zip(curves.items(), "os^vD", strict=True):
    print(f"{name:18}", *(f"{value:5.3f}" for value in error), f"{stderr.max():15.4f}")
    (line,) = ax.plot(EPOCHS, error, marker=marker, markersize=4, label=name)
    band = error - 1.96 * stderr, error + 1.96 * stderr
    ax.fill_between(EPOCHS, *band, color=line.get_color(), alpha=0.2, linewidth=0)
ax.axhline(best_ridge, color="k", linestyle=":", label="ridge, tuned")
ax.set(xscale="log", yscale="log", xlabel="epochs", ylabel="excess test error")
ax.set_xticks(2 ** np.arange(7), [str(2**power) for power in range(7)])
ax.set_yticks([0.2, 0.3, 0.4, 0.6], ["0.2", "0.3", "0.4", "0.6"])
ax.minorticks_off()
ax.set_title(f"At equal epochs: n = {N}, p = {P}, batch size {BATCH}, step size {STEP}")
ax.legend(frameon=False)
plt.savefig("equal_epochs.png", dpi=120)
