"""What a finished cell's `status` and `message` say."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from sgsim.checks import Array
from sgsim.families.base import Estimator
from sgsim.families.evaluation import ERRORS, RISKS


def instability(
    estimator: Estimator, times: Array, metrics: tuple[str, ...], values: dict[str, Array]
) -> str:
    """Return why the cell is unstable, by its limit or else by its curves; "" if it is not."""
    if not estimator.is_stable:
        return estimator.instability
    verdicts = [
        estimator.divergence("risk", times, curve, metric)
        for metric, curve in zip(metrics, values["risk"], strict=True)
    ]
    if "train_error" in values:
        verdicts.append(estimator.divergence("train_error", times, values["train_error"]))
    return next(filter(None, verdicts), "")


def caveats(points: Array, unit: str, values: dict[str, Array]) -> Iterator[str]:
    """Say where values are missing, and where they are no estimates."""
    stopped, unsupported = [], np.zeros(len(points), dtype=bool)
    for name in (*RISKS, *ERRORS, "cv_error"):
        if name in values and (missing := _at_any(np.isnan(values[name]))).any():
            stopped.append((points[missing][0], name))
        if f"{name}_stderr" in values:
            unsupported |= _at_any(np.isinf(values[f"{name}_stderr"]) & np.isfinite(values[name]))
    if "path" in values and (missing := np.isnan(values["path"][0, :, 0])).any():
        stopped.append((points[missing][0], "path"))
    if stopped:
        names = ", ".join(name for _, name in stopped)
        yield (
            f"Times from t={min(stopped)[0]:.3g} on would take too many steps, so there these "
            f"are NaN: {names}. Give times to go further"
        )
    if unsupported.any():
        start = f"{'t' if unit == 'time' else unit}={points[unsupported][0]:.3g}"
        yield (
            f"At {unsupported.sum()} of {len(points)} points, from {start}, a few runs carry the "
            "mean (a heavy tail), so it is no estimate and its standard error is inf. Take a "
            "smaller step or a larger batch, or more runs if they are few"
        )


def _at_any(holds: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return the points at which something holds in any metric."""
    return np.asarray(np.atleast_2d(holds).any(axis=0))
