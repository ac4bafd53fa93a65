"""Ridge's best as scikit-learn's `alpha`, and how little the folds may pin it down."""

import numpy as np
import xarray as xr

from sgsim.analysis.best import fold_stderr


def rounded_time(time: float, rows: int) -> float:
    """Return the time whose `alpha` is the printed one, so that the coefficients are for that."""
    return rows / float(_alpha(time, rows)) if 0 < time < np.inf else time


def describe(results: xr.Dataset, time: float, rows: int, how: str) -> str:
    """Say what ridge's best `time` is in scikit-learn, and which others do as well."""
    best = f"Ridge(alpha={_alpha(time, rows)})"
    text = f"Ridge's best by {how} is scikit-learn's {best} after StandardScaler."
    if "ridge_best_fold_error" not in results:
        return text
    ridge = results.sel(estimator="ridge")
    excess = ridge["fold_error"] - ridge["ridge_best_fold_error"]
    grid = ridge["time"].values
    tied = [time, *grid[excess.mean("fold") <= fold_stderr(excess)]]
    # The grid ends at nearly least squares, and starts at nearly zero coefficients.
    least = _alpha(np.inf if max(tied) >= grid[-1] else max(tied), rows)
    most = _alpha(0 if min(tied) <= grid[0] else min(tied), rows)
    if least == most:
        return text
    return f"{text}\nThe alphas within one standard error of it range from {least} to {most}."


def _alpha(time: float, rows: int) -> str:
    return f"{float(f'{rows / time:.3g}'):g}" if time else "inf"
