"""Text tables, as people save them, read into a feature matrix and a response.

`records` splits a file into cells, `layout` finds the header and the rows among them, `columns`
decides what each column holds, and `table` assembles the arrays.
"""

from .table import Table, read_table

__all__ = ["Table", "read_table"]
