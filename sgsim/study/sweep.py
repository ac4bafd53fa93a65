"""Swept parameters, as dimensions of a study."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import attrs
import numpy as np
from numpy.typing import NDArray

from sgsim import checks
from sgsim.families import Estimator, IterativeEstimator
from sgsim.rules.averaging import check_average
from sgsim.rules.batches import check_probabilities
from sgsim.rules.schedules import check_schedule

Sweep: TypeAlias = Mapping[Any, Iterable[Any]]
# These parameters of a linear method may be written in several ways, which must get one label.
_READERS: dict[str, Callable[[str, Any], Any]] = {
    "schedule": check_schedule,
    "average": check_average,
    "probabilities": check_probabilities,
}


@attrs.frozen
class Axis:
    """One dimension: at each of its points, a value for each of the parameters `names`."""

    names: tuple[str, ...]
    points: tuple[tuple[Any, ...], ...]

    @property
    def dimension(self) -> str:
        return "_and_".join(self.names)

    @property
    def coordinates(self) -> dict[str, tuple[str, NDArray[Any]]]:
        """One coordinate for each name; paired names also get a plain index."""
        columns = zip(self.names, zip(*self.points, strict=True), strict=True)
        values = {name: labels(column) for name, column in columns}
        values.setdefault(self.dimension, np.arange(len(self.points)))
        return {name: (self.dimension, column) for name, column in values.items()}


def labels(values: Sequence[Any]) -> NDArray[Any]:
    """Return values as a coordinate that NetCDF can hold: numbers, booleans, or else text."""
    if all(isinstance(value, int | float | np.number | np.bool_) for value in values):
        numbers = np.array(values)
        if numbers.dtype.kind in "bif":
            return numbers
    return np.array([str(value) for value in values])


def check_sweep(
    sweep: Sweep | None, estimators: Collection[Estimator], reserved: Iterable[str]
) -> list[Axis]:
    """Return the sweep's axes, given the estimators and the Dataset's own names."""
    if sweep is None:
        return []
    if not isinstance(sweep, Mapping):
        raise ValueError('sweep must map names to values, as in {"batch_size": [1, 8, 64]}')
    known = sorted({name for estimator in estimators for name in estimator.parameters})
    taken = dict.fromkeys(reserved, "a name that the results use")
    axes = []
    for key, values in sweep.items():
        paired = isinstance(key, tuple)
        names = key if paired else (key,)
        for name in names:
            if name in ("n", "p", "correlation", "decay", "source") and name not in known:
                raise ValueError(f"sweep varies estimators; to vary {name}, give several designs")
            if checks.choice("parameter to sweep", name, known) in taken:
                raise ValueError(f"sweep cannot take {name!r}: it is {taken[name]}")
            taken[name] = "swept twice"
        points = [
            tuple(_listed(key, value)) if paired else (value,) for value in _listed(key, values)
        ]
        if any(len(point) != len(names) for point in points):
            raise ValueError(f"sweep {key!r} needs a list of points, each of {len(names)} values")
        points = [
            tuple(_read(name, value, estimators) for name, value in zip(names, point, strict=True))
            for point in points
        ]
        if len(set(zip(*map(labels, zip(*points, strict=True)), strict=True))) < len(points):
            raise ValueError(f"sweep {key!r} repeats a value")
        axes.append(Axis(names, tuple(points)))
    return axes


def _read(name: str, value: Any, estimators: Collection[Estimator]) -> Any:
    """Return a schedule, an average or probabilities as an estimator holds them."""
    if name not in _READERS or value is None:
        return value
    if not all(isinstance(one, IterativeEstimator) for one in estimators if name in one.parameters):
        return value  # the name means something else to a plugin
    if isinstance(value, str) and value.lower() == "none":  # TOML has no None
        return None
    return _READERS[name](name, value)


def _listed(key: Any, values: Any) -> list[Any]:
    listed: list[Any] = []
    if np.iterable(values) and not isinstance(values, str | Mapping):
        listed = values.tolist() if hasattr(values, "tolist") else list(values)
    if not listed:
        raise ValueError(f"sweep {key!r} needs a list of values, not {values!r}")
    return [value.item() if isinstance(value, np.generic) else value for value in listed]
