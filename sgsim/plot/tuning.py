"""The picture of what `sgsim.tuning.tune` found."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from sgsim.plot import style


def tuning(tuned: xr.Dataset, *, ax: Axes | None = None) -> Axes:
    """Draw the steps to the target against batch size, and mark the critical batch size."""
    if not isinstance(tuned, xr.Dataset) or "critical_batch_size" not in tuned:
        raise ValueError("tuned must be the Dataset that sgsim.tuning.tune returns")
    sizes, steps = (np.atleast_1d(tuned[name].values) for name in ("batch_size", "steps"))
    critical, fewest = float(tuned["critical_batch_size"]), float(tuned["full_batch_steps"])
    ax = style.axes(ax)
    ax.set_xscale("log", base=2)
    ticks = np.union1d(sizes, [] if np.isnan(critical) else [critical])
    ax.set_xlim(ticks[0] / 1.3, ticks[-1] * 1.3)
    ticks = ticks[:: -(-len(ticks) // 12)]
    ax.set_xticks(ticks, [f"{tick:,.0f}" for tick in ticks], fontsize="small")
    ax.minorticks_off()
    ax.set(xlabel="batch size", ylabel="steps to the target, at the best step size")
    tolerance = float(tuned["tolerance"])
    if tolerance > 0:
        ax.set_title(f"Target: within {100 * tolerance:.3g}% of ridge's least error")
    else:
        ax.set_title(f"Target: an error of {float(tuned['target']):.6g}")
    ax.spines[["top", "right"]].set_visible(False)
    if not (reached := steps > 0).any():
        verdict = "is met before the first step" if (steps == 0).any() else "is out of reach"
        style.remark(ax, f"The target {verdict}.")
        ax.set_yticks([])
        return ax
    rows = (sizes * steps)[reached][0]
    name = tuned.attrs.get("estimator", "sgd")
    entries = [
        (
            "SGD" if name == "sgd" else name,
            ax.plot(sizes, steps, "o-", color="#0072B2", zorder=3)[0],
        ),
        ("steps ∝ 1/batch size", ax.plot(sizes, rows / sizes, ":", color="0.4")[0]),
        (f"full batch: {fewest:,.0f}", ax.axhline(fewest, linestyle="--", color="0.4")),
        (f"critical batch size: {critical:,.0f}", ax.axvline(critical, color="#D55E00")),
    ]
    if not reached.all():
        top = np.full(np.count_nonzero(~reached), 0.97)
        crosses = ax.plot(sizes[~reached], top, "kx", transform=ax.get_xaxis_transform())
        entries.append(("out of reach", crosses[0]))
    style.log_axis(ax, fewest / 1.2, 1.2 * steps[reached].max())
    ax.grid(alpha=0.25)
    style.legend(ax, entries)
    return ax
