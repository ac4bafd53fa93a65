"""Study files: TOML whose keys are the Python arguments' names. They hold data, never code."""

import inspect
import os
import tomllib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sgsim import checks
from sgsim.families import Estimator
from sgsim.problem import Design, Population, Prior, Problem
from sgsim.registry import get_estimator
from sgsim.study.grid import POINTS
from sgsim.study.study import Study
from sgsim.text import decode

_MOST_TIMES = 10_000_000


def read_study(path: str | os.PathLike[str]) -> Study:
    """Return the study that a TOML file describes. Tables are found relative to the file."""
    file = Path(path).expanduser()
    with _within(str(path)):
        try:
            table = tomllib.loads(decode(file.read_bytes(), "TOML"))
        except tomllib.TOMLDecodeError as error:
            raise ValueError(f"not valid TOML: {error}") from None
        _check_keys(table, [*_arguments(Study), "population"])
        table["estimators"] = _estimators(table.get("estimators"))
        for key in ("times", "steps", "epochs"):
            if isinstance(table.get(key), dict):
                table[key] = _log_spaced(key, table[key])
        if isinstance(table.get("sweep"), dict):
            table["sweep"] = {_sweep_key(key): values for key, values in table["sweep"].items()}
        table["design"] = _problems(table, file.parent)
        table.pop("population", None)
        return Study(**table)


@contextmanager
def _within(place: str) -> Iterator[None]:
    """Say where in the file a mistake is."""
    try:
        yield
    except (ValueError, TypeError) as error:
        raise ValueError(f"{place}: {error}") from None


def _arguments(function: Callable[..., Any]) -> list[str]:
    return list(inspect.signature(function).parameters)


def _check_keys(table: Any, valid: Iterable[str], required: Iterable[str] = ()) -> None:
    if not isinstance(table, dict):
        raise ValueError(f"expected a table of keys and values, not {table!r}")
    valid = list(valid)
    for key in table:
        if key not in valid and key in _arguments(Study):
            raise ValueError(f"{key!r} belongs at the top of the file, above the first [table]")
        checks.choice("key", key, valid)
    for key in required:
        if key not in table:
            raise ValueError(f"the key {key!r} is missing")


def _log_spaced(name: str, table: dict[str, Any]) -> checks.Array:
    with _within(name):
        _check_keys(table, ("start", "stop", "count"), required=("start", "stop"))
        start, stop = (checks.positive(key, table[key]) for key in ("start", "stop"))
        if (count := checks.integer("count", table.get("count", POINTS))) > _MOST_TIMES:
            raise ValueError(f"count={count} is past the limit of {_MOST_TIMES:,}")
        points = np.geomspace(start, stop, count)
        return np.rint(points) if name == "steps" else points


def _sweep_key(key: str) -> str | tuple[str, ...]:
    return tuple(name.strip() for name in key.split(",")) if "," in key else key


def _problems(file: dict[str, Any], folder: Path) -> Problem | dict[str, Problem]:
    """Return the one design or population, or else all of them by label."""
    readers: dict[str, Callable[[Any, str], Problem]] = {
        "design": partial(_design, folder),
        "population": _population,
    }
    kinds = [kind for kind in readers if kind in file]
    if not kinds:
        raise ValueError("the key 'design' is missing; give a [design] or a [population]")
    problems = {}
    for kind in kinds:
        is_labelled = _is_labelled(kind, file[kind])
        tables = file[kind] if is_labelled else {kind: file[kind]}
        for label, table in tables.items():
            if label in problems:
                raise ValueError(f"a design and a population both have the label {label!r}")
            place = f"[{kind}.{label}]" if is_labelled else f"[{kind}]"
            problems[label] = readers[kind](table, place)
    return problems if is_labelled or len(kinds) > 1 else problems[kind]


def _is_labelled(kind: str, table: Any) -> bool:
    """Return whether `table` holds several problems, each under its label."""
    if not isinstance(table, dict):
        return False
    labels = [key for key, value in table.items() if isinstance(value, dict) and key != "beta"]
    if 0 < len(labels) < len(table):
        raise ValueError(f"give either one [{kind}], or all the keys of each [{kind}.LABEL]")
    return bool(labels)


def _read_prior(table: dict[str, Any]) -> None:
    if isinstance(table.get("beta"), dict):
        _check_keys(table["beta"], _arguments(Prior))
        table["beta"] = Prior(**table["beta"])


def _check_problem_keys(table: Any, valid: Iterable[str]) -> None:
    if isinstance(table, dict) and "variances" in table:
        raise ValueError("'variances' belongs to the prior: write beta = { variances = [...] }")
    _check_keys(table, dict.fromkeys(valid))


def _population(table: Any, place: str) -> Population:
    with _within(place):
        given, power_law = _arguments(Population), _arguments(Population.power_law)
        _check_problem_keys(table, power_law + given)
        _read_prior(table)
        is_given = "covariance" in table
        for key in table:
            if key not in (given if is_given else power_law):
                where = "to a power law, without" if is_given else "with"
                raise ValueError(f"{key!r} applies only {where} 'covariance'")
        if is_given:
            return Population(**table)
        if not {"p", "decay"} <= table.keys():
            raise ValueError("give 'p' and 'decay' for a power law, or else 'covariance'")
        return Population.power_law(**table)


def _design(folder: Path, table: Any, place: str) -> Design:
    with _within(place):
        real, synthetic = ["csv", *_arguments(Design.from_csv)[1:]], _arguments(Design.synthetic)
        _check_problem_keys(table, synthetic + real)
        _read_prior(table)
        is_real = "csv" in table or "target" in table
        for key in table:
            if key not in (real if is_real else synthetic):
                raise ValueError(f"{key!r} applies only {'without' if is_real else 'with'} 'csv'")
        _check_keys(table, table, required=("csv", "target") if is_real else ("n", "p"))
        if not is_real:
            return Design.synthetic(**table)
        if not isinstance(name := table.pop("csv"), str):
            raise ValueError(f"csv must be a file's name, in quotes, not {name!r}")
        return Design.from_csv(folder / Path(name).expanduser(), **table)


def _estimators(tables: Any) -> Any:
    if not isinstance(tables, dict):
        if isinstance(tables, list) and any(isinstance(item, dict) for item in tables):
            raise ValueError("write each estimator as [estimators.LABEL], in single brackets")
        return tables
    return {label: _estimator(label, table) for label, table in tables.items()}


def _estimator(label: str, table: Any) -> Estimator:
    with _within(f"[estimators.{label}]"):
        if isinstance(table, str):
            table = {"name": table}
        if not isinstance(table, dict):
            raise ValueError(f"expected a table of parameters, not {table!r}")
        try:
            cls = get_estimator(table.get("name", label))
        except ValueError as error:
            hint = "" if "name" in table else ' If it is only a label, add name = "...".'
            raise ValueError(f"{error}{hint}") from None
        _check_keys(table, ["name", *_arguments(cls)])
        return cls(**{key: value for key, value in table.items() if key != "name"})
