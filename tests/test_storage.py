from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import sgsim
from sgsim import Study, analysis
from sgsim.estimators import SGD


@pytest.fixture(scope="module")
def results(tall):
    sweep = {"replace": [True, False], "step_size": [None, 0.01], "batch_size": [1]}
    designs = {"größe $1": tall}
    return Study(designs, {"a": "sgd"}, times=[0, 0.5], sweep=sweep, paths=1).run()


def test_a_round_trip_changes_nothing_and_plain_xarray_opens_it(results, tmp_path):
    sgsim.save(results, tmp_path / "new" / "r.nc")
    xr.testing.assert_identical(sgsim.load(tmp_path / "new" / "r.nc"), results)
    xr.testing.assert_identical(xr.load_dataset(tmp_path / "new" / "r.nc"), results)


def test_loaded_results_can_be_joined_with_others_and_saved_again(tall, tmp_path):
    file = tmp_path / "r.nc"
    sgsim.save(Study(tall, {"a": "ridge"}, times=[1, np.inf]).run(), file)
    with pytest.warns(sgsim.UnstableStepWarning):
        other = Study(tall, {"a much longer label": SGD(step_size=9)}, times=[1, np.inf]).run()
    joined = xr.concat([sgsim.load(file), other], "estimator", join="exact")
    sgsim.save(joined, file)
    xr.testing.assert_identical(sgsim.load(file), joined)
    assert sgsim.load(file).status.sel(estimator="a much longer label") == "unstable"


def test_a_failed_save_leaves_the_old_file_whole(results, tmp_path):
    sgsim.save(results, tmp_path / "r.nc")
    with pytest.raises((TypeError, ValueError)):
        sgsim.save(results.assign(bad=("time", np.array([{}, 1], dtype=object))), tmp_path / "r.nc")
    xr.testing.assert_identical(sgsim.load(tmp_path / "r.nc"), results)
    assert [file.name for file in tmp_path.iterdir()] == ["r.nc"]


def test_other_files_are_refused_by_name(results, tmp_path):
    file = tmp_path / "r.nc"
    with pytest.raises(FileNotFoundError, match=r"r\.nc"):
        sgsim.load(file)
    sgsim.save(results.assign_attrs(format_version=2), file)
    with pytest.raises(ValueError, match="format version 2, but this sgsim reads up to 1"):
        sgsim.load(file)
    file.write_bytes(file.read_bytes()[:500])
    with pytest.raises(ValueError, match="not a whole NetCDF file"):
        sgsim.load(file)
    results.drop_attrs().to_netcdf(file, engine="h5netcdf")
    with pytest.raises(ValueError, match="holds no sgsim results"):
        sgsim.load(file)


def test_results_of_format_1_always_open():
    """Never rewrite this file: it stands for every result that users have saved."""
    results = sgsim.load(Path(__file__).with_name("format_1.nc"))
    assert results.attrs["format_version"] == 1
    assert results.path.dims == ("design", "batch_size", "estimator", "run", "time", "feature")
    sgd = results.sel(design="tiny", batch_size=2, estimator="sgd", metric="estimation")
    np.testing.assert_allclose(sgd.variance, [0.17488075, 0.2093203], rtol=1e-6)
    assert sgd.steps.values.tolist() == [3, 100]
    assert analysis.summary(sgd).best_time == 30
