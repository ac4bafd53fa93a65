"""A study's folder: results.nc and the pictures."""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import xarray as xr
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from sgsim import plot
from sgsim.analysis.reading import along, find_label, has_rows
from sgsim.cli import coefficients
from sgsim.cli.terminal import say
from sgsim.plot.series import MOST_CURVES, describe, further_dimensions, settings
from sgsim.plot.sweep import swept_estimators
from sgsim.problem import METRICS
from sgsim.study import load, save

RESULTS, TUNING = "results.nc", "tuning.nc"
_REMEDY = "Choose another --out, or pass --overwrite."
_MOST_PANELS = 24
_PICTURES: dict[str, Callable[..., object]] = {
    **{
        f"{draw.__name__}_{metric}.png": partial(draw, metric=metric)
        for draw in (plot.risk, plot.bias_variance, plot.ratio, plot.sweep)
        for metric in METRICS
    },
    "error.png": plot.error,
    "paths.png": plot.paths,
}
_OPTIONAL = {"error.png": "train_error", "paths.png": "path"}


def claim(
    file: Path, fingerprint: str, overwrite: bool, pictures: Iterable[str] = _PICTURES
) -> None:
    """Make the file's folder, and refuse one in which anything but this study's would be lost."""
    if (folder := file.parent).is_file():
        raise ValueError(f"--out must name a folder, but {folder} is a file")
    folder.mkdir(parents=True, exist_ok=True)
    if overwrite:
        return
    if not file.exists():
        for picture in (folder / name for name in pictures if (folder / name).exists()):
            raise ValueError(f"{picture} exists, and belongs to no results there. {_REMEDY}")
        return
    try:
        same = load(file).attrs.get("study") == fingerprint
    except ValueError as error:
        raise ValueError(f"{error}. {_REMEDY}") from None
    if not same:
        raise ValueError(f"{file} holds the results of a different study. {_REMEDY}")


def claim_coefficients(folder: Path, overwrite: bool) -> None:
    """Refuse a folder whose coefficients.csv neither `compare` nor `tune` wrote."""
    file = folder / coefficients.FILE
    has_results = any((folder / name).exists() for name in (RESULTS, TUNING))
    if file.exists() and not overwrite and not (has_results and coefficients.is_ours(file)):
        raise ValueError(f"{file} exists, and is not as sgsim wrote it. {_REMEDY}")


def write(results: xr.Dataset, file: Path, overwrite: bool) -> None:
    """Save the results over an earlier run's, unless the user has since added to those."""
    if file.exists() and not overwrite:
        old = load(file)
        if old.sizes != results.sizes or old.variables.keys() - results.variables.keys():
            raise ValueError(f"{file} has been changed since sgsim wrote it. {_REMEDY}")
    save(results, file)


def draw_pictures(results: xr.Dataset, folder: Path) -> list[str]:
    """Draw each picture that the results allow, with a panel for each setting; return the names."""
    for name in _PICTURES:  # those of an overwritten study would pass for this one's
        (folder / name).unlink(missing_ok=True)
    return _draw_heat_maps(results, folder) + _draw_curves(results, folder)


def _draw_heat_maps(results: xr.Dataset, folder: Path) -> list[str]:
    further = further_dimensions(results["risk"])
    designs = [name for name in further if name == "design"]
    if len(further) - len(designs) != 2:
        return []
    results = results.sel(estimator=swept_estimators(results))
    panels = list(settings(results, [*designs, "estimator"]))
    if len(panels) > _MOST_PANELS:
        return []
    names = [f"sweep_{metric}.png" for metric in results["metric"].values]
    for name in names:
        _draw_panels(results, panels, folder / name)
    return names


def _draw_curves(results: xr.Dataset, folder: Path) -> list[str]:
    panels = list(settings(results, further_dimensions(results["risk"])))
    if len(panels) > _MOST_PANELS or results.sizes["estimator"] > MOST_CURVES:
        say("There are too many curves to draw; choose some of results.nc, and use sgsim.plot.")
        return []
    points = results[along(results)]
    if not ((points > 0) & (points < float("inf"))).any():
        return []
    metrics = results["metric"].values
    kinds = ["risk", "bias_variance"]
    if find_label(results, "ridge") and has_rows(results).any():
        kinds.append("ratio")
    names = [f"{kind}_{metric}.png" for kind in kinds for metric in metrics]
    names += [name for name, drawn in _OPTIONAL.items() if drawn in results]
    with_rows = [setting for setting in panels if has_rows(results.isel(setting))]
    for name in names:
        needs_rows = name.startswith(("ratio", "error"))
        _draw_panels(results, with_rows if needs_rows else panels, folder / name)
    return names


def _draw_panels(results: xr.Dataset, panels: list[dict[str, int]], file: Path) -> None:
    columns = 1 if len(panels) == 1 else 2 if len(panels) <= 6 else 3
    rows = -(-len(panels) // columns)
    figure = Figure(figsize=(8.5 * columns, 4.5 * rows), layout="constrained")
    for index, setting in enumerate(panels, start=1):
        ax = figure.add_subplot(rows, columns, index)
        _PICTURES[file.name](results.isel(setting), ax=ax)
        further = {name: at for name, at in setting.items() if name != "estimator"}
        ax.set_title(", ".join(describe(results, further)), parse_math=False)
    save_picture(figure, file, dpi=130 if columns == 1 else 90)


def save_picture(figure: Figure, file: Path, dpi: int) -> None:
    """Lay the figure out and save it. Left to lay it out, `savefig` would draw it twice."""
    figure.set_dpi(dpi)
    ConstrainedLayoutEngine().execute(figure)
    figure.set_layout_engine(None)
    figure.savefig(file, dpi=dpi, pil_kwargs={"compress_level": 3})
