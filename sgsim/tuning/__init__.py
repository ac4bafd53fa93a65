"""Which step size, which batch size and how many steps: SGD tuned with no training run."""

from sgsim.tuning.recommend import AdviceWarning, OutOfReachWarning, tune

__all__ = ["AdviceWarning", "OutOfReachWarning", "tune"]
