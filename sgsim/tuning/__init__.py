"""Which step size, which batch size and how many steps: SGD tuned with no training run."""

from sgsim.tuning.recommend import OutOfReachWarning, tune

__all__ = ["OutOfReachWarning", "tune"]
