import functools
import os
import subprocess
import sys
import threading

import attrs
import numpy as np
import pandas as pd

from sgsim.digest import Survey, digest


def scaling(factor):
    return lambda x: factor * x


def reading(value):
    return eval("lambda x: [GAIN * item for item in x]", {"GAIN": value, "__name__": "__main__"})


def holding(default):
    @attrs.frozen
    class Holder:
        factors: object = default

        @functools.cached_property
        def total(self):
            return np.sum(self.factors) + default

    return Holder


class Plain:
    def __init__(self, size):
        self.size, self.itself = size, self

    def method(self):
        return self.size


def different_values():
    long = np.zeros(5000)
    changed = np.where(np.arange(5000) == 2500, 1e-300, 0)
    return [
        *(lambda x: x + 1, lambda x: x + 2, lambda x: x - 1, lambda x: np.sin(x)),
        *(lambda x: np.cos(x), lambda x, k=1: x + k, lambda x, k=2: x + k),
        lambda x: x in {"a", "b", "c", "d"},
        *(np.sin, np.cos, np.mean, np.median, abs, len),
        *map(scaling, (1, 2, long, changed, np.sin, np.cos)),
        *map(reading, (1, 2)),
        *(functools.cache(scaling(factor)) for factor in (1, 2)),
        *(np.vectorize(scaling(factor)) for factor in (1, 2)),
        *(functools.partial(max, least) for least in (1, 2)),
        *(holding(1)(long), holding(1)(changed), holding(2)(long)),
        *(Plain(1), Plain(2), Plain(1).method, Plain(2).method),
        *(pd.Series(long), pd.Series(changed), np.array([np.sin]), np.array([np.cos])),
        *(tuple(long.tolist()), tuple(changed.tolist()), (0,) * 5000, (0,) * 4999 + (0.0,)),
        *((2**60,), (2**60 + 1,), (0.0,), (-0.0,), ("numbers", "(0,)"), (0,), b"a", b"b"),
        *([[1], 2], [1, [2]], [[]], [0], {"a", "b", "c"}, {"a": 1}, [("a", 1)], 1, 1.0, "1", True),
    ]


def test_different_values_and_functions_have_different_hashes():
    surveys = [Survey(value) for value in different_values()]
    assert len({survey.digest for survey in surveys}) == len(surveys)
    assert all(survey.is_complete for survey in surveys)


def test_hashes_are_the_same_in_another_process():
    program = "from test_digest import *; print(*map(digest, different_values()))"
    done = subprocess.run(
        [sys.executable, "-c", program],
        cwd=os.path.dirname(__file__),
        env=os.environ | {"PYTHONHASHSEED": "1"},
        capture_output=True,
        text=True,
    )
    assert done.stdout.split() == [digest(value) for value in different_values()]


def test_what_cannot_be_seen_is_said_to_be_so():
    for value in (scaling(threading.Lock()), lambda name: globals()[name], lambda: sys.modules):
        assert not Survey(value).is_complete
