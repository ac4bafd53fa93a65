"""Checks of an estimator's class, which need no design."""

import inspect

import attrs

from sgsim.families import Estimator, IterativeEstimator
from sgsim.testing.faults import Fault, blaming

_DECORATE = (
    "Put @attrs.frozen(kw_only=True) above the class, declare each parameter as in "
    "`order: int = 2`, and write no __init__."
)
_SETTINGS = ("name", "stochastic", "slots", "batched")
_FIELD = type(attrs.field())


def check_class(cls: type[Estimator]) -> None:
    """Check that attrs knows every parameter, and that no required method is missing."""
    for base in cls.__mro__:
        if issubclass(base, Estimator) and "__attrs_attrs__" not in vars(base):
            _check_undecorated(base)
    if inspect.isabstract(cls):
        missing = " and ".join(f"`{name}`" for name in sorted(cls.__abstractmethods__))
        raise Fault(f"it lacks {missing}, which its base class needs. Write that.")
    for field in attrs.fields(cls):
        if field.name == "batched" and issubclass(cls, IterativeEstimator):
            raise Fault(
                f"its annotation makes `{field.name}` a parameter, but it describes the class. "
                f"Write `{field.name} = {field.default!r}`, with no annotation."
            )
    if not hasattr(cls, "name"):
        raise Fault('it has no name. Add a class attribute such as name = "mine".')


def _check_undecorated(cls: type[Estimator]) -> None:
    """With no parameters of its own, a class needs no decorator."""
    lost = [
        name
        for name, annotation in inspect.get_annotations(cls).items()
        if "ClassVar" not in str(annotation) and name not in _SETTINGS
    ]
    lost += [name for name, value in vars(cls).items() if isinstance(value, _FIELD)]
    if lost:
        raise Fault(
            f"{cls.__name__} lacks the attrs decorator, so `{lost[0]}` is not a parameter that "
            f"sgsim can set, sweep or copy. {_DECORATE}"
        )
    if "__init__" in vars(cls):
        raise Fault(
            f"{cls.__name__} has its own __init__ in place of the attrs decorator, so its "
            f"parameters are lost when sgsim copies it. {_DECORATE}"
        )


def default_instance(cls: type[Estimator]) -> Estimator:
    """Return the estimator with its default parameters."""
    if needed := [f.alias for f in attrs.fields(cls) if f.init and f.default is attrs.NOTHING]:
        raise ValueError(
            f"estimator {cls.__name__} has no default for {', '.join(needed)}; "
            "give it one, or pass an instance to sgsim.testing.check_estimator"
        )
    with blaming(f"{cls.__name__}()", _DECORATE):
        return cls()


def check_instance(estimator: Estimator) -> None:
    """Check what `on` and a sweep rely on."""
    if not (isinstance(estimator.name, str) and estimator.name):
        raise Fault(f'its name is {estimator.name!r}. Give it text, such as name = "mine".')
    with blaming("copying it with attrs.evolve", _DECORATE):
        attrs.evolve(estimator)
