"""One basis for all the step sizes and batch sizes of a sweep on one design.

The basis depends only on the set of settings, and not on which are solved or in what order.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import attrs
import numpy as np

from sgsim.moments.basis import Basis
from sgsim.moments.floats import TINY
from sgsim.moments.projection import Projection, Setting
from sgsim.problem import Design, Metric, Problem

#: Closer to the limit than this, a setting needs a finer basis than the others, so it has its own.
LEAST_MARGIN = 0.01
# Past this L/μ the modes need Jacobi's method, which is slow on a larger basis. Sharing then pays
# only if a product with the rows takes this many multiply-adds.
_GRADED, _LARGE = 3e5, 1e8
_NOTED: ContextVar[set[Setting] | None] = ContextVar("noted", default=None)
_SHARED: ContextVar["Shared | Growing | None"] = ContextVar("shared", default=None)


@attrs.frozen(eq=False)
class Shared:
    """The `settings` that will be solved on `design`, and the projections made for them so far."""

    design: Problem
    settings: frozenset[Setting]
    projections: dict[Metric, Projection] = attrs.field(factory=dict, init=False)


@attrs.frozen(eq=False)
class Growing:
    """For a search, whose settings are not known in advance: each solve extends the last basis."""

    design: Problem
    bases: dict[Metric, Basis] = attrs.field(factory=dict, init=False)


@contextmanager
def noting() -> Iterator[set[Setting]]:
    """Yield a set, which gathers the settings whose variance the enclosed work asks for."""
    token = _NOTED.set(noted := set[Setting]())
    try:
        yield noted
    finally:
        _NOTED.reset(token)


def note(setting: Setting) -> None:
    if (noted := _NOTED.get()) is not None:
        noted.add(setting)


@contextmanager
def sharing(shared: Shared | Growing | None) -> Iterator[None]:
    """Let the enclosed solves use the basis of `shared`."""
    token = _SHARED.set(shared)
    try:
        yield
    finally:
        _SHARED.reset(token)


def shared_with(design: Design, setting: Setting) -> Shared | Growing | None:
    """Return what this solve should share, if anything."""
    s, shared = design.eigenvalues, _SHARED.get()
    if s[0] > _GRADED * s[-1] and design.n * design.rank**2 < _LARGE:
        return None
    if shared is None or shared.design is not design:
        return None
    return shared if isinstance(shared, Growing) or setting in shared.settings else None


def far_apart(margins: dict[Setting, float]) -> Iterator[Setting]:
    """Yield the hardest setting, and then each time the one that is least like any so far."""
    settings = sorted(margins, key=lambda setting: (margins[setting], -setting.noise, setting))
    places = np.array([[s.clock.step, s.noise, -np.log(margins[s])] for s in settings])
    places /= places.max(axis=0) + TINY
    distances = np.full(len(settings), np.inf)
    for _ in settings:
        yield settings[index := int(distances.argmax())]
        distances = np.minimum(distances, np.linalg.norm(places - places[index], axis=1))
        distances[index] = -1
