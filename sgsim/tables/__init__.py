"""Files and frames, to named numeric columns. Every source becomes a `Frame` on the way."""

from .columns import Cells, Reader
from .files import read_file
from .frame import Column, Frame
from .table import read_columns

__all__ = ["Cells", "Column", "Frame", "Reader", "read_columns", "read_file"]
