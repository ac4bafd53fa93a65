"""Real runs: of any linear rule, and of diffusions with a batch gradient's noise."""

from sgsim.sampling.descent import descend
from sgsim.sampling.diffusion import diffuse

__all__ = ["descend", "diffuse"]
