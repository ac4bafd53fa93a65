"""Figure 4: risk along the path, with Theorem 2's bound and SGF's exact risk."""

import warnings

import numpy as np
from matplotlib import pyplot

import sgsim
from sgsim import analysis, bounds, plot
from sgsim.estimators import SGD, SGF, GradientDescent, GradientFlow, Ridge

STEP, BATCH = 2.2548e-4, 20
METRICS = ["estimation", "in_sample"]

design = sgsim.Design.synthetic(n=100, p=500, correlation=0.5)
times = np.geomspace(2.0**-15, 2.0**15, 200)
sgd, sgf = SGD(step_size=STEP, batch_size=BATCH), SGF(step_size=STEP, batch_size=BATCH)
estimators = [Ridge(), GradientFlow(), GradientDescent(step_size=STEP), sgd, sgf]
results = sgsim.Study(design, estimators, times=times, metrics=METRICS).run()
warnings.filterwarnings("ignore", "Variance never reaches bias")  # the table shows a dash
stops = {rule: analysis.optimal_time(results, rule=rule) for rule in ("risk", "balance")}
print(f"Lemma 5 allows steps below {bounds.largest_step(design, batch_size=BATCH):.3g}")

figure, panels = pyplot.subplots(2, 2, figsize=(11, 7.5), layout="constrained")
for (ax, beside), metric in zip(panels, METRICS, strict=True):
    risk = results.risk.sel(metric=metric)
    found = bounds.evaluate(design, times, step_size=STEP, batch_size=BATCH, metric=metric).value
    plot.risk(results, metric=metric, ax=ax).get_legend().remove()
    plot.excess(results, metric=metric, ax=beside).get_legend().remove()
    table = analysis.risk_ratio(results).sel(metric=metric).max("time").to_pandas()
    for name, dashes in ("gradient_flow", "-"), ("ridge", "--"):
        bound = found.sel(bound=f"sgf_risk_by_{name}")
        ax.plot(times, bound, dashes, color="#D55E00", label=f"Theorem 2, by {name}")
        table[f"Theorem 2, by {name}"] = float((bound / risk.sel(estimator="ridge")).max())
    ax.set_ylim(top=1.05 * max(bound.max(), risk.max()))
    table = table.to_frame("largest ratio to ridge")
    for rule, label in ("risk", "least risk"), ("balance", "bias = variance"):
        table[f"time of {label}"] = stops[rule].sel(metric=metric).to_pandas()
    if not np.isnan(balance := table.loc["sgf", "time of bias = variance"]):
        ax.axvline(balance, color="0.4", linestyle="-.", lw=1, label="SGF's bias = variance")
    print(f"\n{metric}\n{table.to_string(float_format='{:.4f}'.format, na_rep='-')}")
panels[0, 0].set_title("Risk and its bounds; markers show the least")
panels[0, 1].set_title("Excess over gradient flow")
figure.legend(handles=panels[1, 0].lines, loc="outside lower center", ncols=4, frameon=False)
figure.savefig("paper_risk.png")

print("\nLargest ratios to ridge (estimation) for weaker signals")
for strength in (1e-2, 1e-4, 0):
    weak = sgsim.Design(design.X, beta=sgsim.Prior(strength))
    found = bounds.evaluate(weak, times, step_size=STEP, batch_size=BATCH).value
    risks = [sgd.on(weak).risk(times), found.sel(bound="sgf_risk_by_ridge")]
    of_sgd, of_bound = np.max(risks / Ridge().on(weak).risk(times), axis=1)
    print(f"Signal strength {strength:g}: SGD {of_sgd:.4f}, Theorem 2 by ridge {of_bound:.4f}")
