"""The plugin hook, and discovery of estimators on first use."""

from collections.abc import Iterable
from functools import cache
from importlib.metadata import entry_points

import attrs
import pluggy

from sgsim import checks
from sgsim.families import Estimator

hookimpl = pluggy.HookimplMarker("sgsim")


class _Hooks:
    @pluggy.HookspecMarker("sgsim")
    def sgsim_estimators(self) -> Iterable[type[Estimator]]:
        """Return the estimator classes that a plugin offers by name."""
        raise NotImplementedError


@attrs.frozen
class Registry:
    """The installed plugins' estimators, as (plugin, class) by name, and their errors by plugin."""

    estimators: dict[str, list[tuple[str, type[Estimator]]]] = attrs.field(factory=dict)
    broken: dict[str, str] = attrs.field(factory=dict)


def registry() -> Registry:
    """Return what the installed plugins offer.

    A hook that failed is asked again: a plugin that looks up a name while it is being imported
    has no hook yet, and must not count as broken ever after.
    """
    modules, failures = _imported()
    found = Registry(broken=dict(failures))
    for plugin, module in modules.items():
        try:
            classes = _offered(module)
        except (Exception, SystemExit) as error:
            found.broken[plugin] = f"{type(error).__name__}: {error}"
            continue
        for cls in classes:
            claims = found.estimators.setdefault(cls.name, [])
            if all(cls is not other for _, other in claims):
                claims.append((plugin, cls))
    return found


@cache
def _imported() -> tuple[dict[str, object], dict[str, str]]:
    """Load the entry-point group `sgsim`, each plugin on its own, so that one cannot stop all."""
    modules, failures = {}, {}
    for entry in entry_points(group="sgsim"):
        plugin = f"{entry.value} ({entry.dist.name})" if entry.dist else entry.value
        try:
            modules[plugin] = entry.load()
        except (Exception, SystemExit) as error:
            failures[plugin] = f"{type(error).__name__}: {error}"
    return modules, failures


@cache
def _offered(module: object) -> list[type[Estimator]]:
    manager = pluggy.PluginManager("sgsim")
    manager.add_hookspecs(_Hooks)
    manager.register(module)
    manager.check_pending()
    classes = [cls for offer in manager.hook.sgsim_estimators() for cls in offer]
    if not classes:
        raise TypeError("it has no @sgsim.hookimpl function sgsim_estimators that returns classes")
    for cls in classes:
        if not (isinstance(cls, type) and issubclass(cls, Estimator)):
            raise TypeError(f"{cls!r} is not a subclass of sgsim.Estimator")
        # With an annotation, attrs makes `name` a parameter, and the class itself has none.
        if not isinstance(getattr(cls, "name", None), str):
            raise TypeError(f'{cls.__name__} needs a line such as name = "mine", not annotated')
    return classes


def get_estimator(name: str) -> type[Estimator]:
    """Return the registered class called `name`."""
    found = registry()
    try:
        claims = found.estimators[checks.choice("estimator", name, sorted(found.estimators))]
    except ValueError as error:
        failures = [f" The plugin {key} failed to load: {why}" for key, why in found.broken.items()]
        raise ValueError(f"{error}{''.join(failures)}") from None
    if len(claims) > 1:
        rivals = " and ".join(f"{cls.__name__} from {plugin}" for plugin, cls in claims)
        raise ValueError(
            f"The name {name!r} is claimed by {rivals}; uninstall one, or pass an instance"
        )
    return claims[0][1]
