"""The pictures that the commands write. Each is signed, to tell it from a user's own file."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from sgsim import Study, plot
from sgsim.analysis.reading import along, deals, find_label
from sgsim.cli.terminal import say
from sgsim.estimators import GradientFlow
from sgsim.plot import labels
from sgsim.plot.choosing import leading_metric
from sgsim.plot.series import MOST_CURVES, describe, further_dimensions, settings
from sgsim.plot.sweep import swept_estimators
from sgsim.study.storage import replacing

OF_A_STUDY = ("overview.png", "bias_variance.png", "sweep.png", "paths.png")
# A PNG file holds its text as keyword, NUL and value, ahead of the pixels.
_SIGNATURE, _HEAD = b"Software\0sgsim", 200
_MOST_PANELS, _DPI = 12, 150
# The flow is read between its points, which this spacing makes good to about 1e-6.
_FLOW_POINTS_PER_DECADE = 80


def draw_study(study: Study, results: xr.Dataset, folder: Path, overwrite: bool) -> list[str]:
    """Draw each picture that the results allow, and return the names of those written."""
    for name in OF_A_STUDY:  # those of an overwritten study would pass for this one's
        if _is_ours(folder / name):
            (folder / name).unlink()
    figures = {}
    points = results[along(results)]
    if results.sizes["estimator"] > MOST_CURVES:
        say("There are too many estimators to draw; choose some of results.nc, and use sgsim.plot.")
    elif ((points > 0) & (points < math.inf)).any():
        figures["overview.png"] = plot.overview(
            results, over=_flow(study, results, folder), figure=Figure()
        )
        figures["bias_variance.png"] = plot.bias_variance_panels(results, figure=Figure())
        if "path" in results:
            panels = [*further_dimensions(results["risk"]), "estimator"]
            figures["paths.png"] = _panels(plot.paths, results, panels, "Coefficients along a run")
    further = further_dimensions(results["risk"])
    designs = [name for name in further if name == "design"]
    if len(further) - len(designs) == 2:
        heat_map = partial(plot.sweep, metric=leading_metric(results))
        swept = results.sel(estimator=swept_estimators(results))
        title = "Least risk at each setting, and how far that is above the best"
        figures["sweep.png"] = _panels(heat_map, swept, [*designs, "estimator"], title)
    return [name for name, figure in figures.items() if save(figure, folder / name, overwrite)]


def _flow(study: Study, results: xr.Dataset, folder: Path) -> str | xr.Dataset:
    """Return gradient flow's label, or else its results at the times that the study has reached."""
    times = results["time"].values
    if along(results) != "time":
        reached = times[(times > 0) & np.isfinite(times)]
        low, high = (reached.min() / 2, reached.max() * 2) if reached.size else (1, 2)
        times = np.geomspace(low, high, round(_FLOW_POINTS_PER_DECADE * np.log10(high / low)))
    elif find_label(results, GradientFlow.name):
        return GradientFlow.name
    designs = study.designs if "design" in results.dims else study.designs["design"]
    metrics, repeats = [leading_metric(results)], deals(results)
    folds = results.sizes.get("fold", 0) // repeats or None
    flow = Study(
        designs, [GradientFlow()], times=times, metrics=metrics, folds=folds, repeats=repeats
    )
    return flow.run(cache=folder / "cache")


def _panels(
    draw: Callable[..., object], results: xr.Dataset, dimensions: list[str], title: str
) -> Figure:
    """Return a figure with a panel for each setting of `dimensions`."""
    every = list(settings(results, dimensions))
    panels = every[:_MOST_PANELS]
    columns = 1 if len(panels) == 1 else 2 if len(panels) <= 4 else 3
    rows = math.ceil(len(panels) / columns)
    figure = Figure(figsize=(7.5 * columns, 4.5 * rows), layout="constrained")
    count = f" (the first {len(panels)} of {len(every)})" if len(every) > len(panels) else ""
    figure.suptitle(title + count, weight="bold")
    for index, setting in enumerate(panels, start=1):
        ax = figure.add_subplot(rows, columns, index)
        draw(results.isel(setting), ax=ax)
        further = {name: at for name, at in setting.items() if name != "estimator"}
        words = filter(None, [ax.get_title("left"), *describe(results, further)])
        ax.set_title("", loc="left").set(**labels.plain(", ".join(words), 32, 2))
    return figure


def save(figure: Figure, file: Path, overwrite: bool) -> bool:
    """Write the figure, unless a user's own file is in the way. Return whether it was written."""
    if file.exists() and not overwrite and not _is_ours(file):
        say(f"warning: kept {file}, which sgsim did not draw; --overwrite replaces it", error=True)
        return False
    with warnings.catch_warnings(record=True) as caught, replacing(file) as draft:
        warnings.simplefilter("always")
        figure.set_dpi(_DPI)
        if isinstance(engine := figure.get_layout_engine(), ConstrainedLayoutEngine):
            engine.execute(figure)
        figure.set_layout_engine(None)  # with any engine, `savefig` would draw it twice
        signed, quick = {"Software": "sgsim"}, {"compress_level": 1}
        figure.savefig(draft, format="png", dpi=_DPI, metadata=signed, pil_kwargs=quick)
    # matplotlib warns of each missing letter, each time it meets it.
    lacking = f"no installed font has all the letters in {file.name}; Noto's fonts cover most"
    texts = (str(warning.message) for warning in caught)
    for text in dict.fromkeys(lacking if text.startswith("Glyph") else text for text in texts):
        say(f"warning: {text}", error=True)
    return True


def _is_ours(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as picture:
        return _SIGNATURE in picture.read(_HEAD)
