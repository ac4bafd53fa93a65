"""Files and frames, to named numeric columns.

A file becomes a `Frame` in `files`, and a table in memory in `frame`. From there all take one
path, `table.read_table`. It loads pandas and Arrow, so import it only when needed.
"""
