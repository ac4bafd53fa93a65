"""The compute-optimal frontier of a random-features model: loss against parameters × steps.

The data have V Gaussian features, with variances i^-A and a share i^-B of the signal in feature i.
A model of d parameters sees d random projections of them. Those are Gaussian again, and what they
cannot fit is independent of them, so the model is a population whose noise is that remainder.
"""

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr

import sgsim
from sgsim.estimators import SGD

V, A, B, DRAWS = 4000, 2.0, 2.0, 4
SIZES = [8, 16, 32, 64, 128, 256]
STEPS = np.geomspace(1, 1e7, 141).round()

index = np.arange(1.0, V + 1)
variances, beta = index**-A, index ** ((A - B) / 2)


def random_features(d: int, seed: int) -> sgsim.Population:
    """Return the population that a model with d random projections sees."""
    W = np.random.default_rng([d, seed]).standard_normal((V, d)) / np.sqrt(d)
    seen, target = np.sqrt(variances)[:, None] * W, np.sqrt(variances) * beta
    covariance = seen.T @ seen
    best = np.linalg.solve(covariance, target @ seen)
    remainder = np.sum((target - seen @ best) ** 2)
    return sgsim.Population(covariance, beta=best, noise_variance=remainder)


def mean_loss(d: int) -> xr.DataArray:
    """Return the loss at each of `STEPS`, averaged over draws of the projections."""
    models = {seed: random_features(d, seed) for seed in range(DRAWS)}
    sgd = SGD(step_size=0.1, batch_size=1)
    risk = sgsim.Study(models, [sgd], steps=STEPS, metrics=["prediction"]).run()["risk"]
    return risk.mean("design").squeeze() + np.mean([m.noise_variance for m in models.values()])


losses = {d: mean_loss(d) for d in SIZES}
compute = np.geomspace(SIZES[0], SIZES[-1] * 1e6, 400)
at_compute = np.array(
    [
        np.exp(np.interp(np.log(compute / d), np.log(loss["steps"]), np.log(loss)))
        for d, loss in losses.items()
    ]
)
frontier, best_size = at_compute.min(axis=0), np.take(SIZES, at_compute.argmin(axis=0))

# Where the smallest or the largest model is best, one outside the range might be better.
inner = (best_size > SIZES[0]) & (best_size < SIZES[-1])
loss_exponent, level = np.polyfit(np.log(compute[inner]), np.log(frontier[inner]), 1)
size_exponent = np.polyfit(np.log(compute[inner]), np.log(best_size[inner]), 1)[0]
# The loss is about d^-(B-1) + k^-(B-1)/A. At a fixed dk that is least where k is about d^A.
loss_theory, size_theory = -(B - 1) / (1 + A), 1 / (1 + A)
print(f"The least loss goes as compute^{loss_exponent:.3f}; theory {loss_theory:.3f}")
print(f"The best size goes as compute^{size_exponent:.3f}; theory {size_theory:.3f}")

_, ax = plt.subplots(figsize=(7.5, 4.5), layout="constrained")
colours = plt.get_cmap("viridis")(np.linspace(0, 0.9, len(SIZES)))
for (d, loss), colour in zip(losses.items(), colours, strict=True):
    ax.loglog(d * loss["steps"], loss, color=colour, label=f"d = {d}")
line = np.exp(level) * compute[inner] ** loss_exponent
text = f"frontier: exponent {loss_exponent:.3f} (theory {loss_theory:.3f})"
ax.loglog(compute[inner], line, "k--", label=text)
ax.set(xlabel="compute: parameters × steps", ylabel="loss", xlim=compute[[0, -1]])
ax.set_title(f"One-pass SGD on d random features, a = {A:g}, b = {B:g}")
ax.legend(frameon=False, loc="lower left")
plt.savefig("compute_optimal.png", dpi=120)
