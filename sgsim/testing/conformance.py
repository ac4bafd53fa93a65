"""The conformance check: which checks run, on what, and in which order."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from sgsim.families import Estimator, IterativeEstimator
from sgsim.problem import Design
from sgsim.registry import get_estimator
from sgsim.testing import classes, runs
from sgsim.testing.cases import (
    KINDS,
    Case,
    draw_design,
    is_own,
    pace,
    suited_case,
    with_weights_for,
)
from sgsim.testing.faults import Fault, blaming
from sgsim.testing.formulas import check_formulas
from sgsim.testing.grids import check_grids
from sgsim.testing.updates import check_update

# Each may rely on those before it.
_CHECKS = (
    check_update,
    runs.check_path,
    runs.check_randomness,
    runs.check_batch,
    runs.check_pickling,
    runs.check_study,
    check_grids,
    check_formulas,
)


def check_estimator(estimator: Estimator | type[Estimator] | str) -> None:
    """Check that an estimator keeps the promises that sgsim relies on.

    On a tall, a wide and a rank-deficient design it checks shapes, the zero start, reproducibility,
    that inputs stay unchanged, pickling, that no value depends on the other times asked for, and
    that a filter and any closed form agree with simulation of `trajectory`. An `update` is run
    in a plain loop, and must give the mean that is derived from it. A design that `check_design`
    refuses is left out. All randomness is seeded, so the verdict is the same every time.

    Parameters
    ----------
    estimator : instance, class or registered name
        A class or a name is checked with its default parameters.

    Raises
    ------
    AssertionError
        With the first fault that was found, and how to mend it.
    """
    given = get_estimator(estimator) if isinstance(estimator, str) else estimator
    cls = given if isinstance(given, type) else type(given)
    if not issubclass(cls, Estimator):
        raise TypeError(
            f"estimator must be a sgsim.Estimator, its class or a registered name, not {given!r}"
        )
    # The verdict must not depend on the caller's warning filters or global seed.
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"), runs.global_seed(0):
        with _reporting(cls.__name__):
            classes.check_class(cls)
            instance = classes.default_instance(cls) if isinstance(given, type) else given
            classes.check_instance(instance)
        refusals = []
        for kind in KINDS:
            design = draw_design(instance, kind)
            where = f" on a {kind} design (n={design.n}, p={design.p}, rank {design.rank})"
            with _reporting(cls.__name__, where):
                if isinstance(case := _case(instance, kind, design), ValueError):
                    refusals.append(case)
                    continue
                for check in _CHECKS:
                    check(case)
    if len(refusals) == len(KINDS):
        raise AssertionError(
            f"{cls.__name__} could not be checked, since it refuses every design: {refusals[0]}. "
            "Pass an instance whose parameters suit a small design."
        )


def _case(estimator: Estimator, kind: str, design: Design) -> Case | ValueError:
    """Rescale the design until a fixed step is about the safe one; or return the refusal."""
    estimator = with_weights_for(estimator, design)
    if isinstance(estimator, IterativeEstimator) and not is_own(estimator, "check_design"):
        # The design suits its parameters, so what is refused can only be the update.
        with blaming("reading `update`", "Its state is a tuple of `slots` arrays."):
            try:
                estimator.on(design)
            except ValueError as refusal:
                if not str(refusal).startswith(estimator.name):  # the author's own code raised it
                    raise
                raise Fault(str(refusal).removeprefix(f"{estimator.name}: ")) from refusal
    with blaming("`on`", "To refuse a design, `check_design` raises ValueError."):
        try:
            safe_step = pace(estimator.on(design))
            bound = estimator.on(draw_design(estimator, kind, safe_step))
        except ValueError as refusal:
            return refusal
    return suited_case(bound)


@contextmanager
def _reporting(name: str, where: str = "") -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        raise AssertionError(f"{name} fails{where}: {fault}") from fault.__cause__
