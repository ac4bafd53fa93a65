"""Checks of a study's designs, estimators and metrics."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeAlias

import numpy as np

from sgsim import checks
from sgsim.families import Estimator
from sgsim.families.definition import check_named
from sgsim.problem import METRICS, Problem
from sgsim.registry import get_estimator

Estimators: TypeAlias = Iterable[Estimator | str] | Mapping[str, Estimator | str] | Estimator
_ONE_PASS = ("gradient_descent", "sgd", "momentum_sgd", "averaged_sgd")


def check_designs(design: Problem | Mapping[Any, Problem]) -> dict[Any, Problem]:
    """Return the designs by label; a single one has the label "design"."""
    designs = dict(design) if isinstance(design, Mapping) else {"design": design}
    if not designs:
        raise ValueError("design is an empty dict; give at least one Design or Population")
    for value in designs.values():
        if not isinstance(value, Problem):
            raise TypeError(
                "design must be a sgsim.Design, a Population or a dict of them, not "
                + type(value).__name__
            )
    _distinct("design", map(str, designs), "")
    return designs


def check_estimators(
    estimators: Estimators | None, designs: Collection[Problem]
) -> dict[str, Estimator]:
    """Return instances by label."""
    if estimators is None:
        if all(design.has_rows for design in designs):
            raise ValueError(
                "'estimators' is missing, and only a population has default ones; give some, such "
                'as ["ridge", "sgd"]'
            )
        estimators = _ONE_PASS
    if isinstance(estimators, str | Estimator | type):
        estimators = [estimators]
    if isinstance(estimators, Mapping):
        pairs = [(str(label), check_estimator(value)) for label, value in estimators.items()]
    else:
        pairs = [(estimator.name, estimator) for estimator in map(check_estimator, estimators)]
    if not pairs:
        raise ValueError("estimators is empty; give at least one")
    hint = "; pass a dict from distinct labels to estimators"
    _distinct("estimator", (label for label, _ in pairs), hint)
    return dict(pairs)


def check_estimator(estimator: object) -> Estimator:
    """Return an instance, given one or a registered name."""
    if isinstance(estimator, str):
        return get_estimator(estimator)()
    if not isinstance(estimator, Estimator):
        hint = f"; write {estimator.__name__}()" if isinstance(estimator, type) else ""
        raise TypeError(f"estimators takes instances or registered names, not {estimator!r}{hint}")
    check_named(estimator)
    return estimator


def _distinct(kind: str, labels: Iterable[str], hint: str) -> None:
    seen = set()
    for label in labels:
        if label in seen:
            raise ValueError(f"The {kind} label {label!r} is repeated{hint}")
        seen.add(label)


def check_metrics(metrics: Iterable[str] | None, designs: Collection[Problem]) -> tuple[str, ...]:
    """Return the metrics' names: by default, all that every design supports."""
    if metrics is None:
        return tuple(name for name in METRICS if all(name in d.metrics for d in designs))
    listed = [metrics] if isinstance(metrics, str) or not np.iterable(metrics) else metrics
    names = tuple(dict.fromkeys(checks.choice("metric", name, METRICS) for name in listed))
    if not names:
        raise ValueError(f"metrics is empty; give some of {', '.join(METRICS)}")
    for design in designs:
        for name in set(names) - set(design.metrics):
            design.metric(name)  # raises, and says what the design lacks
    return names
