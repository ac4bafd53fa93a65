"""Checks of the advice on a design: by cross-validation, and for rows that set the step limit."""

import attrs
import numpy as np

from sgsim.checks import Array
from sgsim.families import IterativeEstimator
from sgsim.problem import Design
from sgsim.problem.folds import Folds
from sgsim.study.folds import in_fold, mean_and_stderr
from sgsim.tuning.setting import Setting
from sgsim.wording import count, listing, quote

# A fold takes the advised step as it is, up to this fraction of its own limit.
_SAFE_FRACTION = 0.5
# Two errors disagree past this many standard errors and the first share, or past the second share.
# That is for one bad fold, which raises the standard error as much as the mean.
_STANDARD_ERRORS, _SMALL_SHARE, _LARGE_SHARE = 2, 0.05, 0.5
# Rows are few up to this share. They stand out if their squared norms are `_GAP` times the next,
# and are named if they cut the limit by `_CUT`.
_FEW, _GAP, _CUT = 0.05, 2, 4


def cross_validate(
    advice: list[tuple[IterativeEstimator, Setting]], folds: int
) -> tuple[Array, Array]:
    """Return the cross-validated error of each setting, and its standard error."""
    split = Folds(advice[0][0].design, folds)
    errors = np.full((folds, len(advice)), np.nan)
    for index in range(folds):
        idle = split.idle_error(index)
        for column, (estimator, setting) in enumerate(advice):
            if not np.isnan(setting.steps):
                own = _in_fold(estimator, setting, split, index) if idle is None else idle
                errors[index, column] = own
    return mean_and_stderr(errors, folds)


def _in_fold(estimator: IterativeEstimator, setting: Setting, folds: Folds, index: int) -> float:
    """A fold with fewer of some rare rows has a lower limit, which says nothing of the advice.

    It then goes as near to its own limit as the advice does, and takes more steps to the same time.
    """
    if setting.steps == 0:
        return float(in_fold(estimator, folds, index).test_error(0))
    twin, steps = in_fold(estimator, folds, index, step_size=setting.step_size), setting.steps
    most = max(setting.step_size / setting.max_step_size, _SAFE_FRACTION) * twin.max_step_size
    if twin.step > most:
        steps = np.rint(steps * twin.step / most)
        twin = in_fold(estimator, folds, index, step_size=most)
    return float(twin.test_error(steps=steps))


def disagreement(name: str, errors: Array, cv_errors: Array, stderrs: Array) -> str:
    """Say so if cross-validation contradicts the error that was tuned."""
    gaps = np.abs(cv_errors - errors)
    allowed = np.clip(_STANDARD_ERRORS * stderrs, _SMALL_SHARE * errors, _LARGE_SHARE * errors)
    if not (gaps > allowed).any():
        return ""
    at = np.where(gaps > allowed, gaps, 0).argmax()
    expect = (
        "Expect the larger on new rows: the table may have few rows for its features, or outliers."
        if cv_errors[at] > errors[at]
        else "The advice may do better than it promises."
    )
    return (
        f"The two errors disagree: cross-validation gives {cv_errors[at]:.3g} ± "
        f"{stderrs[at]:.2g}, where the {name} is {errors[at]:.3g}. {expect}"
    )


def limiting_rows(estimator: IterativeEstimator, limit: float) -> str:
    """Name the few rows that set a bound estimator's step `limit`, if any do, and the remedy."""
    design = estimator.design
    if not estimator.batched or estimator.probabilities is not None or not limit > 0:
        return ""
    norms = np.vecdot(design.X, design.X)
    order = np.argsort(-norms, kind="stable")[: int(_FEW * design.n) + 1]
    with np.errstate(divide="ignore", invalid="ignore"):
        gaps = np.nan_to_num(norms[order[:-1]] / norms[order[1:]], posinf=0)
    if not (gaps >= _GAP).any():
        return ""
    rows = np.sort(order[: gaps.argmax() + 1])
    others = Design(np.delete(design.X, rows, axis=0))
    cut = attrs.evolve(estimator, batch_size=min(estimator.batch_size, others.n))
    if not (factor := cut.on(others).max_step_size / limit) >= _CUT:
        return ""
    columns = dict.fromkeys(np.abs(design.X[rows]).argmax(axis=1).tolist())
    return (
        f"The largest stable step at batch size {estimator.batch_size} is {factor:.0f} times "
        f"smaller for the sake of {count(len(rows), 'row')}, far out in "
        f"{listing([quote(design.features[j]) for j in columns], quoted=False)}: "
        f"{listing(list(map(str, rows)), quoted=False)} of the training rows, counted from 0. "
        "Leave such rows out, merge a rare level into another, or draw rows in proportion to "
        'their squared norms: in Python, tune(design, estimator=SGD(probabilities="row_norms")).'
    )
