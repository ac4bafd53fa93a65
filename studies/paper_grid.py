"""The supplement's grid of designs, with the paper's step and batch, and with noisier ones."""

import itertools

import numpy as np
from matplotlib import pyplot

import sgsim
from sgsim import bounds
from sgsim.estimators import SGD, GradientDescent, Ridge

STEP, BATCH, SMALL_BATCH = 2.2548e-4, 20, 2
DISTRIBUTIONS = ["gaussian", "student_t", "bernoulli"]
SHAPES = list(itertools.product([(100, 500), (500, 100)], [0.0, 0.5]))
LOOKS = {
    "ridge": {"color": "black", "linewidth": 1.5},
    "gradient descent": {"color": "#E69F00", "linewidth": 4},
    "SGD": {"color": "#0072B2", "linewidth": 1.5},
    "Theorem 2, by gradient flow": {"color": "#D55E00", "linestyle": "--"},
}

times = np.geomspace(2.0**-15, 2.0**15, 200)
titles = {
    "paper_grid": f"step {STEP:g}, batch {BATCH}",
    "paper_grid_noisy": f"half of SGD's largest stable step, batch {SMALL_BATCH}",
}
figures = {name: pyplot.figure(figsize=(11, 7), layout="constrained") for name in titles}
panels = {name: figure.subplots(3, 4, sharex=True).flat for name, figure in figures.items()}

print("Largest ratio of SGD's risk to gradient descent's:", " | ".join(titles.values()))
for index, (distribution, ((n, p), rho)) in enumerate(itertools.product(DISTRIBUTIONS, SHAPES)):
    design = sgsim.Design.synthetic(n, p, correlation=rho, distribution=distribution)
    large = SGD(batch_size=SMALL_BATCH).on(design).max_step_size / 2
    title, departures = f"{distribution}, {n}×{p}, ρ = {rho:g}", []
    for name, (step, batch) in zip(titles, [(STEP, BATCH), (large, SMALL_BATCH)], strict=True):
        risks = {
            "ridge": Ridge().on(design).risk(times),
            "gradient descent": GradientDescent(step_size=step).on(design).risk(times),
            "SGD": SGD(step_size=step, batch_size=batch).on(design).risk(times),
        }
        if name == "paper_grid":  # at the large steps the bound is far above the picture
            found = bounds.evaluate(design, times, step_size=step, batch_size=batch).value
            risks["Theorem 2, by gradient flow"] = found.sel(bound="sgf_risk_by_gradient_flow")
        ax = panels[name][index]
        for label, risk in risks.items():
            ax.semilogx(times, risk, label=label, **LOOKS[label])
        ax.set_title(title, fontsize="medium")
        departures.append(f"{np.max(risks['SGD'] / risks['gradient descent']):.4f}")
    print(f"{title:32}", " | ".join(departures))

for name, figure in figures.items():
    figure.suptitle(f"Risk on twelve designs: {titles[name]}")
    figure.supylabel("risk (estimation)", fontsize="medium")
    for ax in panels[name][-4:]:
        ax.set_xlabel("time t = 1/λ")
    figure.legend(handles=panels[name][0].lines, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(f"{name}.png", dpi=80)
