"""Every public class has an example, and every example runs as it would if pasted."""

import doctest
import importlib
import inspect
import pkgutil

import pytest

import sgsim
import sgsim_estimators


def modules():
    for package in (sgsim, sgsim_estimators):
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not found.name.endswith("__main__"):
                yield importlib.import_module(found.name)


def examples():
    finder = doctest.DocTestFinder()
    found = [test for module in modules() for test in finder.find(module, globs={})]
    return {test.name: test for test in found if test.examples}


def public_classes():
    offered = [getattr(sgsim, name) for name in sgsim._SUBMODULES]
    values = [value for module in [sgsim, *offered] for value in vars(module).values()]
    classes = [value for value in [*values, sgsim.checks.LimitError] if inspect.isclass(value)]
    return {cls for cls in classes if cls.__module__.startswith("sgsim")}


EXAMPLES = examples()


def test_every_public_class_has_an_example():
    assert {sgsim.Design, sgsim.estimators.SGD, sgsim.schedules.Cosine} <= public_classes()
    names = {f"{cls.__module__}.{cls.__name__}" for cls in public_classes()}
    assert names - set(EXAMPLES) == set()


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_prints_what_it_shows(name):
    report = []
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS, verbose=False)
    assert not runner.run(EXAMPLES[name], out=report.append).failed, "".join(report)
