"""The step that a linear method takes if the user gives none."""

from sgsim.moments import Dynamics
from sgsim.problem import Design
from sgsim.rules import Batches, Rule, Update

# The default step is this far inside the limit. If the safe one is not, it is half the limit.
_HEADROOM = 1.1


def default_step(
    design: Design, update: Update, batches: Batches, *, gain: float, weight_decay: float
) -> float:
    """Return the safe step over `gain`, or less where that would be unstable."""
    safe = design.safe_step / gain
    if update.reads_k:
        # No limit is known, so keep each weighted row's own step, with the decay, below 1.
        largest = batches.largest_curvature(design) + weight_decay
        return min(safe, 1 / (largest * gain))
    trial = Dynamics(design, Rule(update, _HEADROOM * safe, weight_decay), batches)
    if trial.is_stable or not trial.max_step_size:
        return safe
    return trial.max_step_size / 2
