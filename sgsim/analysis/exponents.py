"""The exponents of curves that follow a power law."""

import numpy as np
import xarray as xr

from sgsim import checks
from sgsim.analysis.reading import along, estimates, named

# A log-spaced grid may miss a round number by this much.
_ROUNDING = 1e-12


def power_law(results: xr.Dataset, over: tuple[float, float], *, of: str = "risk") -> xr.DataArray:
    """Return each curve's exponent e in c·xᵉ, which is negative if the curve falls.

    It is the least squares slope on log axes, where x is the study's time, steps or epochs. Points
    that are NaN are skipped. A curve with fewer than two others, or with a value of 0 or inf, has
    the exponent NaN.

    Parameters
    ----------
    results : xarray.Dataset
    over : (low, high)
        The range of x to fit, with its ends.
    of : str
        The variable, such as `risk`, `bias` or `variance`.

    Examples
    --------
    >>> import sgsim
    >>> population = sgsim.Population.power_law(10_000, 2, noise_variance=0)
    >>> results = sgsim.Study(population, ["sgd"], metrics=["prediction"]).run()
    >>> round(sgsim.analysis.power_law(results, over=(1e2, 1e4)).item(), 2)
    -0.5
    """
    curves = estimates(results, of)
    grid, ends = along(curves), checks.floats("over", over)
    if ends.shape != (2,) or not 0 <= ends[0] < ends[1]:
        raise ValueError(f"over must be (low, high), with 0 ≤ low < high, not {over!r}")
    low, high = ends
    points = curves[grid].values
    inside = (points >= low * (1 - _ROUNDING)) & (points <= high * (1 + _ROUNDING))
    inside &= (points > 0) & np.isfinite(points)
    if inside.sum() < 2:
        raise ValueError(
            f"A fit needs two points, but over=({low:g}, {high:g}) holds {inside.sum()}; the "
            f"results run along {grid}, from {points.min():g} to {points.max():g}"
        )
    curves = curves.isel({grid: inside})
    has_logarithm = (curves > 0) & (curves < np.inf)
    x, y = (
        xr.apply_ufunc(np.log, values.where(has_logarithm)) for values in (curves[grid], curves)
    )
    x, y = x - x.mean(grid), y - y.mean(grid)
    is_fit = (has_logarithm | curves.isnull()).all(grid) & (has_logarithm.sum(grid) > 1)
    slope = (y * x).sum(grid) / (x * x).sum(grid).where(is_fit)
    return named(slope, "exponent", f"exponent of {of} in {grid}, from {low:g} to {high:g}")
