"""A study's conclusion, in a sentence."""

import math

import numpy as np
import xarray as xr

from sgsim.analysis.best import NAMES
from sgsim.analysis.reading import find_label, labels, of_label
from sgsim.plot.choosing import leading_metric, leading_variable
from sgsim.plot.series import changes_along, describe, further_dimensions, percent

# Exact values are good to this share, so a smaller difference is none.
_ACCURACY = 1e-6


def finding(results: xr.Dataset, summary: xr.Dataset) -> str:
    """Say how the best random method, or else the best method, compares with ridge and the flow."""
    of, metric = leading_variable(results), leading_metric(results)
    results, summary = results.sel(metric=metric), summary.sel(metric=metric)
    risk = results["risk"].attrs["long_name"].replace("risk", f"{metric} risk")
    what = {"cv_error": "cross-validated error", "test_error": "test error", "risk": risk}[of]
    least = summary[NAMES[of]["value"]].where(summary["status"] == "ok")
    least = least.sel(estimator=_contenders(results, least))
    if least.isnull().all():
        return "No estimator has a best to report: each failed, diverged, or gave no estimate."
    if least.sizes.get("design", 1) > 1:
        return _over_designs(summary, least, of, what)
    position = np.unravel_index(np.nanargmin(least.values), least.shape)
    setting = {str(name): int(at) for name, at in zip(least.dims, position, strict=True)}
    label = str(least["estimator"].values[setting.pop("estimator")])
    own = results[of].sel(estimator=label)
    chosen = describe(results, {d: at for d, at in setting.items() if changes_along(own, d)})
    subject = f"{label} (at {', '.join(chosen)})" if chosen else label
    return _of_one(results, summary.isel(setting), label, subject, of, what)


def _contenders(results: xr.Dataset, least: xr.DataArray) -> list[str]:
    """Return the first kind that has a best: random methods that step, random ones, or others."""
    noise, ridge = results["algorithmic_variance"], find_label(results, "ridge")
    with_best = [label for label in labels(results) if of_label(least, label).notnull().any()]
    others = [label for label in with_best if label != ridge]
    random = [label for label in others if (of_label(noise, label) > 0).any()]
    stepped = [label for label in random if of_label(results["steps"], label).notnull().any()]
    return stepped or random or others or labels(results)


def _of_one(
    results: xr.Dataset, summary: xr.Dataset, label: str, subject: str, of: str, what: str
) -> str:
    names, best = NAMES[of], summary.sel(estimator=label)
    value, steps, time = (float(best[names[part]]) for part in ("value", "steps", "time"))
    ratio, ridge = float(best.get(names["ratio"], math.nan)), find_label(results, "ridge")
    when = f"at time {time:.4g}"
    if math.isfinite(steps):
        when = "after one step" if steps == 1 else f"after {steps:,.0f} steps"
    opening = f"At an end of its curve, {when}" if best[names["at_end"]] else f"At its best, {when}"
    if math.isnan(ratio) or label == ridge:
        remark = best[names["remark"]].item()
        return f"{opening}, {subject} has {what} {value:.4g}{'; ' + remark if remark else ''}."
    text = f"{opening}, {subject} has {_against(ratio, what)} the best ridge"
    stderr = float(best["cv_difference_stderr" if of == "cv_error" else names["stderr"]])
    if 0 < abs(value - value / ratio) < 2 * stderr:
        return f"{text}, which is within two standard errors of no difference."
    flow = find_label(results, "gradient_flow")
    if flow not in (None, label) and (of_flow := summary[names["value"]].sel(estimator=flow)) > 0:
        text += f", and {_against(value / float(of_flow))} gradient flow"
    return f"{text}."


def _against(ratio: float, what: str = "") -> str:
    if abs(ratio - 1) < _ACCURACY:
        words = ["the same", what, "as"]
    elif ratio >= 2:
        words = [f"{ratio:.3g} times as much", what, "as"]
    else:
        words = [percent(abs(ratio - 1)), "more" if ratio > 1 else "less", what, "than"]
    return " ".join(filter(None, words))


def _over_designs(summary: xr.Dataset, least: xr.DataArray, of: str, what: str) -> str:
    """Give the range over the designs, for the contender that is best on most of them."""
    swept = [name for name in further_dimensions(least) if name != "design"]
    bests = least.min(swept)
    wins = (bests == bests.min("estimator")).sum("design")
    label = str(wins["estimator"].values[wins.values.argmax()])
    own = bests.sel(estimator=label).dropna("design")
    subject = f"At its best{' setting and time' if swept else ''}, {label}"
    designs = f"the {bests.sizes['design']} designs"
    if own.size < bests.sizes["design"]:
        designs = f"{own.size} of {designs}"
    if (name := NAMES[of]["ratio"]) in summary:
        ratios = summary[name].where(least.notnull()).sel(estimator=label).min(swept)
        if ratios.count() == own.size:
            span = f"{float(ratios.min()):.4f} to {float(ratios.max()):.4f}"
            return f"{subject} has {span} times the best ridge's {what}, over {designs}."
    return f"{subject} has {what} {float(own.min()):.4g} to {float(own.max()):.4g}, over {designs}."
