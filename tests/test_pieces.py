"""A simulated cell's runs, split among workers."""

import itertools
from concurrent.futures import Executor, Future

import attrs
import numpy as np
import pytest
import xarray as xr

import sgsim
from sgsim import Study
from sgsim.estimators import ConjugateGradient, ShuffledSGD

FITS = itertools.count()


@attrs.frozen(kw_only=True)
class Counted(sgsim.Estimator):
    name = "counted"
    fails: bool = False

    def trajectory(self, times, y, rng):
        next(FITS)
        if self.fails:
            raise ArithmeticError("no luck")
        return np.tanh(times[:, None]) * (
            y @ self.design.X / len(y) + rng.standard_t(3, self.design.p)
        )


class AtOnce(Executor):
    """Does each task as it comes, and notes its fits. It loses the tasks numbered in `lost`."""

    def __init__(self, lost=()):
        self.fits, self.lost = [], lost

    def submit(self, work, *arguments):
        future, before = Future(), next(FITS)
        try:
            if len(self.fits) in self.lost:
                raise OSError("lost")
            future.set_result(work(*arguments))
        except Exception as error:
            future.set_exception(error)
        self.fits.append(next(FITS) - before - 1)
        return future


@pytest.mark.parametrize("grid", [{"times": [0.1, 1]}, {"steps": [0, 3]}, {}])
@pytest.mark.parametrize("folds", [None, 3])
def test_each_run_is_simulated_once_and_in_a_piece(tall, grid, folds):
    design = sgsim.Design.from_data(tall.X, tall.y, test_fraction=0.2)
    options = grid | ({"folds": folds, "repeats": 1} if folds else {})
    study, executor = Study(design, [Counted(runs=100)], **options), AtOnce()
    xr.testing.assert_identical(study.run(executor=executor), study.run())
    *pieces, cell = executor.fits
    assert cell == 0
    assert sum(pieces) == 100 * (4 + (folds or 0))
    assert max(pieces) < sum(pieces) / 3


def test_a_cell_simulates_what_a_lost_piece_did_not(tall):
    study, executor = Study(tall, [Counted(runs=100)], times=[0.1, 1]), AtOnce(lost=[1])
    xr.testing.assert_identical(study.run(executor=executor), study.run())
    assert executor.fits[-1] == 4 * 32


def test_an_error_in_the_pieces_fails_their_cell_alone(tall):
    with pytest.warns(sgsim.FailedCellWarning, match="no luck"):
        results = Study(tall, [Counted(fails=True), "ridge"], times=1).run(executor=AtOnce())
    assert results.status.values.tolist() == ["failed", "ok"]


@pytest.mark.filterwarnings("ignore::sgsim.UnstableStepWarning")
def test_processes_give_the_numbers_of_one_worker(tall):
    estimators = {
        "many parts": ShuffledSGD(runs=1100, batch_size=3),
        "diverging": ShuffledSGD(step_size=5, batch_size=1),
        "deterministic": ConjugateGradient(runs=70),
    }
    study = Study(tall, estimators, times=np.geomspace(0.1, 30, 4), paths=2)
    xr.testing.assert_allclose(study.run(workers=2), study.run(), rtol=1e-12, atol=0)
