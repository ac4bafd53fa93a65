"""Running estimators over shared designs and times, and keeping the results."""

from sgsim.study.dataset import __version__
from sgsim.study.files import read_study
from sgsim.study.storage import load, save
from sgsim.study.study import FailedCellWarning, Study

__all__ = ["FailedCellWarning", "Study", "__version__", "load", "read_study", "save"]
