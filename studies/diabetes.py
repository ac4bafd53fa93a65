"""Real data: SGD beside ridge on scikit-learn's diabetes data, and then tuned."""

import matplotlib.pyplot as plt
from sklearn.datasets import load_diabetes

import sgsim
from sgsim import plot
from sgsim.estimators import SGD, Ridge
from sgsim.tuning import tune

X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
design = sgsim.Design.from_data(X, y, test_fraction=0.2)
print(design.description)

sweep = {"batch_size": [1, 8, 64]}
results = sgsim.Study(design, [Ridge(), SGD(step_size=0.01)], sweep=sweep).run()

# Slice, reduce and extend, with nothing but xarray.
sgd = results.sel(estimator="sgd", drop=True)
best = sgd.isel(time=sgd["test_error"].argmin("time"))
ridge = results.sel(estimator="ridge", drop=True)
best["over_ridge"] = best["test_error"] / ridge["test_error"].min()
print("\nSGD at step size 0.01, at its least test error (minimised on the held-out rows)")
print(best[["steps", "epochs", "test_error", "over_ridge"]].to_dataframe().round(3))

tuned = tune(sgsim.Design.from_data(X, y), folds=10)
print("\nThe steps that soonest come within 1% of ridge's least error, on all rows")
print(tuned[["max_step_size", "step_size", "steps", "epochs", "cv_error"]].to_dataframe().round(4))
print(f"Critical batch size: {tuned['critical_batch_size'].item():.0f}")

plot.error(results).set_title("Diabetes data: SGD at step size 0.01, near its least test error")
plt.savefig("diabetes_error.png", dpi=110)
plot.tuning(tuned)
plt.savefig("diabetes_tuning.png", dpi=110)
