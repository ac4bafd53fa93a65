"""The built-in estimators."""

from sgsim_estimators import *  # noqa: F403
from sgsim_estimators import __all__ as __all__
