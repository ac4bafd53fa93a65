"""Run every script in this folder, and collect the pictures in one place."""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

HERE = Path(__file__).resolve()


def run(script: Path, out: Path) -> tuple[bool, str]:
    """Return whether the script succeeded, and what it printed."""
    # The scripts run side by side, so more threads in each would only compete.
    settings = {"OPENBLAS_NUM_THREADS": "1", "MPLBACKEND": "agg", "PYTHONIOENCODING": "utf-8"}
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, script],
        cwd=out,
        env=os.environ | settings,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    )
    status = "FAILED" if done.returncode else "ok"
    heading = f"== {script.stem}: {status}, {time.perf_counter() - start:.1f} s"
    return not done.returncode, f"{heading}\n{done.stdout}"


def main() -> int:
    scripts = [path for path in sorted(HERE.parent.glob("[!_]*.py")) if path != HERE]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", nargs="?", default="", help="run only names that start so")
    parser.add_argument(
        "--out", type=Path, default="sgsim-results", help="folder (default: %(default)s)"
    )
    arguments = parser.parse_args()
    sys.stdout.reconfigure(errors="backslashreplace")  # redirected on Windows, it is not UTF-8
    chosen = [path for path in scripts if path.name.startswith(arguments.prefix)]
    if not chosen:
        names = ", ".join(path.stem for path in scripts)
        parser.error(f"no study starts with {arguments.prefix!r}; there are {names}")
    try:
        arguments.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"--out {arguments.out} cannot be a folder: {error.strerror}")

    failed = []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = pool.map(partial(run, out=arguments.out), chosen)
        for script, (succeeded, output) in zip(chosen, outcomes, strict=True):
            print(output, flush=True)
            if not succeeded:
                failed.append(script.stem)
    print(f"Failed: {', '.join(failed)}" if failed else f"The pictures are in {arguments.out}")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
