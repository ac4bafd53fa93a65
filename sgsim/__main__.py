"""The entry point of `sgsim` and of `python -m sgsim`."""

import gc

from sgsim.cli import app


def main() -> None:
    """Run the command line, in a process that ends with it."""
    try:
        app(prog_name="sgsim")
    finally:
        gc.freeze()  # searching every library's objects for cycles at exit takes 0.2 s


if __name__ == "__main__":
    main()
