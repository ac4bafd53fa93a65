"""Which schedule ends best after a given number of steps, when each has its best step size."""

import matplotlib.pyplot as plt
import numpy as np

import sgsim
from sgsim.averaging import Tail
from sgsim.estimators import SGD, Ridge
from sgsim.schedules import Cosine, Linear, Power

BATCH = 2
BUDGETS = [30, 100, 300, 1000, 3000, 10_000]
# Without `steps`, a cosine or linear schedule is stretched to each budget in turn.
RECIPES = {
    "constant": {},
    "1/√k after 100 steps": {"schedule": Power(0.5, delay=100)},
    "hold 80%, then linear": {"schedule": Linear(hold=0.8)},
    "cosine": {"schedule": Cosine()},
    "linear": {"schedule": Linear()},
    "constant, last half averaged": {"average": Tail(0.5)},
}

design = sgsim.Design.synthetic(n=400, p=20, decay=1.5, beta=sgsim.Prior(20.0))
STEP_SIZES = SGD(batch_size=BATCH).on(design).max_step_size * 2 ** np.arange(-7.25, 0, 0.5)
best_ridge = Ridge().on(design).risk(np.geomspace(1, 1e5, 500), "prediction").min()


def final_risks(recipe, budgets):
    """Return the risk over tuned ridge's, with a row for each step size."""
    runs = [SGD(step_size=size, batch_size=BATCH, **RECIPES[recipe]) for size in STEP_SIZES]
    risks = [sgd.on(design).risk(steps=budgets, metric="prediction") for sgd in runs]
    return np.array(risks) / best_ridge


def main():
    plt.style.use("tableau-colorblind10")
    _, (left, right) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
    print(f"{'final risk over tuned ridge':30}", *(f"{budget:7}" for budget in BUDGETS))
    least = {}
    for recipe, marker in zip(RECIPES, "osv^Dx", strict=True):
        risks = final_risks(recipe, BUDGETS)
        least[recipe] = risks.min(axis=0)
        print(f"{recipe:30}", *(f"{value:7.3f}" for value in least[recipe]))
        left.plot(BUDGETS, least[recipe] / least["constant"], marker=marker, label=recipe)
        right.plot(STEP_SIZES, risks[:, BUDGETS.index(1000)], marker=marker, markersize=3)
    left.set(xscale="log", xlabel="steps in the run", ylabel="final risk over a constant step's")
    left.set_title("Each at its best stable step size")
    right.set(xscale="log", xlabel="step size at the start", ylabel="final risk over tuned ridge's")
    right.set(ylim=(1, 6), title="A run of 1,000 steps")
    plt.suptitle("Which schedule ends best")
    plt.gcf().legend(loc="outside lower center", ncols=3, frameon=False)
    plt.savefig("best_schedule.png", dpi=110)


if __name__ == "__main__":
    main()
