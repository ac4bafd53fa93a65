"""Built-ins are final at run time."""

from typing import Any, NoReturn, TypeVar

import sgsim

_Class = TypeVar("_Class", bound=type[sgsim.Estimator])


def final(cls: _Class) -> _Class:
    """Refuse subclasses, which would inherit exact risks that their own dynamics do not have."""
    families = (
        sgsim.IterativeEstimator,
        sgsim.SpectralEstimator,
        sgsim.StochasticEstimator,
        sgsim.Estimator,
    )
    base = next(family for family in families if issubclass(cls, family))

    def refuse(subclass: type, /, **_: Any) -> NoReturn:
        raise TypeError(
            f"{cls.__name__} is final: {subclass.__name__} would inherit formulas that hold only "
            f"for {cls.__name__}. Subclass sgsim.{base.__name__} instead."
        )

    cls.__init_subclass__ = classmethod(refuse)  # type: ignore[assignment]
    return cls
