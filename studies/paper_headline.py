"""The paper's headline: optimally stopped SGF has almost the risk of optimally tuned ridge."""

from functools import partial

import numpy as np
import xarray as xr

import sgsim
from sgsim.estimators import SGF, Ridge

designs = {seed: sgsim.Design.synthetic(100, 500, correlation=0.5, seed=seed) for seed in range(10)}
times = np.geomspace(2.0**-15, 2.0**15, 2000)
estimators = [Ridge(), SGF(step_size=2.2548e-4, batch_size=20)]
results = sgsim.Study(designs, estimators, times=times, metrics=["estimation", "in_sample"]).run()

# Risk is not flat where variance reaches bias, so the nearest time on the grid would not do.
balanced = xr.apply_ufunc(
    partial(np.interp, 0, right=np.nan),
    results.variance - results.bias,
    results.risk,
    input_core_dims=[["time"], ["time"]],
    vectorize=True,
)

print(f"SGF's risk over ridge's, each stopped by the same rule, for {len(designs)} draws of X")
for rule, risk in ("risk", results.risk.min("time")), ("balance", balanced):
    ratios = risk.sel(estimator="sgf") / risk.sel(estimator="ridge")
    for metric in results.metric.values:
        ratio = ratios.sel(metric=metric).dropna("design")
        print(f"\nrule {rule}, metric {metric}: it stops in {ratio.size} draws")
        if ratio.size:
            print(" ", *(f"{value:.4f}" for value in ratio.values))
            print(f"  mean {ratio.mean():.4f}, from {ratio.min():.4f} to {ratio.max():.4f}")
