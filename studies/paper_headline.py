"""The paper's headline: optimally stopped SGF has almost the risk of optimally tuned ridge."""

import warnings

import numpy as np

import sgsim
from sgsim import analysis
from sgsim.estimators import SGF, Ridge

designs = {seed: sgsim.Design.synthetic(100, 500, correlation=0.5, seed=seed) for seed in range(10)}
# Risk is not flat where bias and variance balance, so that rule needs a fine grid.
times = np.geomspace(2.0**-8, 2.0**8, 4000)
estimators = [Ridge(), SGF(step_size=2.2548e-4, batch_size=20)]
results = sgsim.Study(designs, estimators, times=times, metrics=["estimation", "in_sample"]).run()
warnings.filterwarnings("ignore", "Variance never reaches bias")  # it is reported below

print(f"SGF's risk over ridge's, each stopped by the same rule, for {len(designs)} draws of X")
for rule in ("risk", "balance"):
    stop = analysis.optimal_time(results, rule=rule)
    risk = results.risk.where(results.time == stop).max("time")
    ratios = risk.sel(estimator="sgf") / risk.sel(estimator="ridge")
    for metric in results.metric.values:
        ratio = ratios.sel(metric=metric).dropna("design")
        print(f"\nrule {rule}, metric {metric}: it stops in {ratio.size} draws")
        if ratio.size:
            print(" ", *(f"{value:.4f}" for value in ratio.values))
            print(f"  mean {ratio.mean():.4f}, from {ratio.min():.4f} to {ratio.max():.4f}")
