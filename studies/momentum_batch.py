"""Momentum against batch size: the steps to a target, when each pair has its best step size."""

import matplotlib.pyplot as plt
import numpy as np

import sgsim
from sgsim.estimators import MomentumSGD, Ridge

BATCH_SIZES = [1, 4, 16, 64, 256, 1024]
MOMENTA = [0, 0.5, 0.9, 0.97]
# Step sizes, as shares of the largest stable one.
SHARES = [0.98, 0.96, 0.93, 0.9, *2 ** -np.arange(0.25, 4.5, 0.25)]
MOST_STEPS = 3000

design = sgsim.Design.synthetic(n=400, p=20, decay=2, beta=sgsim.Prior(500.0))
TARGET = 5 * Ridge().on(design).risk(np.geomspace(1, 1e7, 500), "prediction").min()


def fewest_steps(batch_size, momentum):
    """Return the steps until prediction risk is first at most `TARGET`, at the best step size."""
    settings = {"batch_size": batch_size, "momentum": momentum}
    limit = MomentumSGD(**settings).on(design).max_step_size
    fewest = np.inf
    for share in SHARES:
        # No run need go further than the best so far.
        steps = np.arange(1.0, min(fewest, MOST_STEPS))
        sgd = MomentumSGD(step_size=share * limit, **settings).on(design)
        fewest = steps[sgd.risk(steps=steps, metric="prediction") <= TARGET].min(initial=fewest)
    return fewest


def main():
    plt.style.use("tableau-colorblind10")
    _, (left, right) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
    print(f"{'steps, at batch size':20}", *(f"{size:6}" for size in BATCH_SIZES))
    steps = {}
    for momentum, marker in zip(MOMENTA, "os^D", strict=True):
        steps[momentum] = np.array([fewest_steps(size, momentum) for size in BATCH_SIZES])
        label = f"momentum {momentum}"
        print(f"{label:20}", *(f"{count:6.0f}" for count in steps[momentum]))
        left.plot(BATCH_SIZES, steps[momentum], marker=marker, label=label)
        right.plot(BATCH_SIZES, steps[0] / steps[momentum], marker=marker)
    for ax in (left, right):
        ax.set(xscale="log", xlabel="batch size")
        ax.set_xticks(BATCH_SIZES, BATCH_SIZES)
        ax.tick_params(axis="x", which="minor", bottom=False)
    left.set(yscale="log", ylabel="steps to five times tuned ridge's risk")
    left.legend(frameon=False)
    right.set(ylabel="times as fast as without momentum", ylim=(0, None))
    plt.suptitle("Momentum against batch size, each pair at its best step size")
    plt.savefig("momentum_batch.png", dpi=110)


if __name__ == "__main__":
    main()
