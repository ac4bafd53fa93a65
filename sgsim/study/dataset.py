"""The schema of a study's results, and filling it from the cells."""

import json
from collections.abc import Sequence
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

import numpy as np

from sgsim.families.evaluation import ERRORS, RISKS
from sgsim.study.cells import Cell, Outcome, Request
from sgsim.study.layout import Layout
from sgsim.study.reference import RIDGE_BEST
from sgsim.study.storage import FORMAT_VERSION
from sgsim.study.sweep import labels

if TYPE_CHECKING:
    import xarray as xr

__version__ = version("sgsim-lsq")
TIME_NAME = "time t: 1/λ, or the sum of the effective step sizes"
#: What a study's curves may run along, with each one's long name.
GRID_NAMES = {
    "time": TIME_NAME,
    "steps": "number of steps",
    "epochs": "number of epochs (passes over the training rows)",
}

_ROWS_NAME = "number of training rows"
_BY_METRIC, _BY_TIME = ("metric", "time"), ("time",)
_VARIABLES = {
    "bias": (_BY_METRIC, "squared bias"),
    "variance": (_BY_METRIC, "variance"),
    "risk": (_BY_METRIC, "risk"),
    "algorithmic_variance": (_BY_METRIC, "algorithmic variance"),
    "train_error": (_BY_TIME, "expected mean squared error on the training rows"),
    "test_error": (_BY_TIME, "expected mean squared error on the held-out rows"),
    "cv_error": (_BY_TIME, "cross-validated mean squared error"),
    "cv_error_stderr": (_BY_TIME, "standard error of the cross-validated error, over the folds"),
    "fold_error": (("fold", "time"), "expected mean squared error on the fold's held-out rows"),
    "gcv_error": (_BY_TIME, "generalised cross-validation's estimate of the error"),
    "degrees_of_freedom": (_BY_TIME, "degrees of freedom: the sum of the filter"),
    "model_noise_variance": ((), "the design's noise variance, given or fitted"),
    "time": (_BY_TIME, GRID_NAMES["time"]),
    "steps": (_BY_TIME, GRID_NAMES["steps"]),
    "epochs": (_BY_TIME, GRID_NAMES["epochs"]),
    "path": (("run", "time", "feature"), "coefficient"),
}
_VARIABLES |= {
    f"{name}_stderr": (_VARIABLES[name][0], f"standard error of the {name.replace('_', ' ')}")
    for name in RISKS + ERRORS
}
_VARIABLES |= {
    key.format(name): (dimensions, text.format(name.replace("_", " ")))
    for name, dimensions in (("risk", ("metric",)), ("test_error", ()), ("cv_error", ()))
    for key, text in RIDGE_BEST.items()
}
_VARIABLES["ridge_best_fold_error"] = (("fold",), "each fold's error at ridge's least cv error")
_TEXTS = {
    "status": "ok, unstable or failed",
    "message": "why the cell is unstable or failed, or lacks values or error bars",
    "parameters": "the estimator's name and parameters, as JSON",
}
RESERVED_NAMES = (
    *_VARIABLES, *_TEXTS, "design", "n", "p", "description",
    "estimator", "metric", "run", "feature", "fold", "repeat",
)  # fmt: skip


def size(places: int, times: int, metrics: int, further: int) -> int:
    """Return about how many numbers the results hold, with `further` ones kept at each time."""
    for_each_metric, others = 5, 7  # the risks and a standard error; errors, clocks and the like
    return places * times * (for_each_metric * metrics + others + further)


def assemble(
    layout: Layout, cells: Sequence[Cell], outcomes: Sequence[Outcome], request: Request
) -> "xr.Dataset":
    """Return the outcomes as one labelled Dataset."""
    import xarray as xr

    designs = list(layout.designs.values())
    outer = (*(axis.dimension for axis in layout.axes), "estimator")
    if layout.several:
        outer = ("design", *outer)
    index = layout.index if layout.several else layout.index[0]
    coordinates = _coordinates(layout, request)
    present = {*RISKS, "risk_stderr", "time", "steps"}
    if any(design.has_rows for design in designs):
        present |= {"train_error", "degrees_of_freedom", "gcv_error", "epochs"}
    present |= {name for outcome in outcomes for name in outcome.values}
    present |= {"cv_error", "cv_error_stderr", "fold_error"} if request.folds else set()
    present |= {"path"} if request.paths else set()
    present |= {"test_error"} if any(design.y_test is not None for design in designs) else set()
    model_based = "model-based " if any(design.fitted for design in designs) else ""
    variables: dict[str, Any] = {}
    for name, (dimensions, long_name) in _VARIABLES.items():
        if name in present and name != request.unit:
            inner = tuple(request.unit if one == "time" else one for one in dimensions)
            values = np.empty(index.shape + tuple(len(coordinates[d][1]) for d in inner))
            for place, cell in np.ndenumerate(index):
                values[place] = outcomes[int(cell)].get(name)
            prefix = model_based if name in RISKS else ""
            variables[name] = (outer + inner, values, {"long_name": prefix + long_name})
    texts = {
        "status": [outcome.status for outcome in outcomes],
        "message": [outcome.message for outcome in outcomes],
        "parameters": [cell.parameters for cell in cells],
    }
    for name, long_name in _TEXTS.items():
        variables[name] = (outer, np.array(texts[name])[index], {"long_name": long_name})
    descriptions = {str(label): design.description for label, design in layout.designs.items()}
    attributes = {
        "format_version": FORMAT_VERSION,
        "sgsim_version": __version__,
        "designs": json.dumps(descriptions, ensure_ascii=False),
    }
    return xr.Dataset(variables, coordinates, attributes)


def _coordinates(layout: Layout, request: Request) -> dict[str, Any]:
    designs = list(layout.designs.values())
    named: dict[str, tuple[str | tuple[()], Any, str]] = {}
    if layout.several:
        named["design"] = ("design", labels(list(layout.designs)), "design")
        named["n"] = ("design", [design.training_rows for design in designs], _ROWS_NAME)
        named["p"] = ("design", [design.p for design in designs], "number of features")
        named["description"] = ("design", [d.description for d in designs], "about the design")
    if not any(design.has_rows for design in designs):
        # A scalar outlasts selecting and averaging, so analysis still knows what it reads.
        named["n"] = ((), np.inf, _ROWS_NAME)
    for axis in layout.axes:
        named |= {key: (*value, key.replace("_", " ")) for key, value in axis.coordinates.items()}
    named["estimator"] = ("estimator", list(layout.estimators), "estimator")
    named["metric"] = ("metric", list(request.metrics), "metric of the risk")
    named[request.unit] = (request.unit, request.points.copy(), GRID_NAMES[request.unit])
    if request.folds:
        named["fold"] = ("fold", np.arange(request.all_folds), "fold")
        deals = np.arange(request.all_folds) // request.folds
        named["repeat"] = ("fold", deals, "deal of the rows that the fold belongs to")
    if request.paths:
        features = designs[0].features
        if any(design.features != features for design in designs):
            features = tuple(f"x{column}" for column in range(len(features)))
        named["run"] = ("run", np.arange(request.paths), "sample path")
        named["feature"] = ("feature", list(features), "feature")
    return {key: (dim, values, {"long_name": text}) for key, (dim, values, text) in named.items()}
