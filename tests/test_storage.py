import errno
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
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
    with pytest.raises(ValueError, match=r"r\.nc: the variable 'bad' holds a set"):
        sgsim.save(results.assign(bad=("time", np.array([{2}, 1]))), tmp_path / "r.nc")
    with pytest.raises(ValueError, match="the attribute 'when' holds a range"):
        sgsim.save(results.assign_attrs(when=range(2)), tmp_path / "r.nc")
    weeks = np.array(pd.interval_range(pd.Timestamp("2020"), periods=2))
    with pytest.raises(ValueError, match="the variable 'week' holds"):
        sgsim.save(results.assign(week=("time", weeks)), tmp_path / "r.nc")
    xr.testing.assert_identical(sgsim.load(tmp_path / "r.nc"), results)
    assert [file.name for file in tmp_path.iterdir()] == ["r.nc"]


def test_other_files_are_refused_by_name(results, tmp_path):
    file = tmp_path / "r.nc"
    with pytest.raises(FileNotFoundError, match=r"r\.nc"):
        sgsim.load(file)
    sgsim.save(results.assign_attrs(format_version=3), file)
    with pytest.raises(ValueError, match="format version 3, but this sgsim reads up to 2"):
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
    xr.testing.assert_identical(results, xr.load_dataset(Path(__file__).with_name("format_1.nc")))
    assert results.path.dims == ("design", "batch_size", "estimator", "run", "time", "feature")
    sgd = results.sel(design="tiny", batch_size=2, estimator="sgd", metric="estimation")
    np.testing.assert_allclose(sgd.variance, [0.17488075, 0.2093203], rtol=1e-6)
    assert sgd.steps.values.tolist() == [3, 100]
    assert analysis.summary(sgd).best_time == 30


FULL_DISK = """
import resource, numpy, sgsim
results = sgsim.load("r.nc").assign(large=("row", numpy.arange(1e5)))
for limit in (100, 30_000, 500_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    try:
        sgsim.save(results, "r.nc")
    except OSError as error:
        print(error.errno, error.filename)
"""


def test_a_full_disk_is_an_os_error_and_the_old_file_stays(results, tmp_path):
    sgsim.save(results, tmp_path / "r.nc")
    command = [sys.executable, "-c", FULL_DISK]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr, done.stdout) == (0, "", f"{errno.EFBIG} r.nc\n" * 3)
    xr.testing.assert_identical(sgsim.load(tmp_path / "r.nc"), results)
    assert [file.name for file in tmp_path.iterdir()] == ["r.nc"]


def test_damage_anywhere_is_refused_by_name(results, tmp_path):
    sgsim.save(results, file := tmp_path / "r.nc")
    whole = file.read_bytes()
    for start in [*range(0, len(whole), 512), len(whole) - 512, len(whole) - 1]:
        zeroed, flipped = bytearray(whole), bytearray(whole)
        zeroed[start : start + 512] = bytes(len(whole[start : start + 512]))
        flipped[start] ^= 1
        for damaged in {bytes(zeroed), bytes(flipped)} - {whole}:
            file.write_bytes(damaged)
            with pytest.raises(ValueError, match=r"r\.nc is damaged"):
                sgsim.load(file)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("start", range(2560, 5632, 512))
def test_zeroed_text_in_format_1_is_refused_before_hdf5_hangs_on_it(start, tmp_path, monkeypatch):
    contents = bytearray(Path(__file__).with_name("format_1.nc").read_bytes())
    contents[start : start + 512] = bytes(512)
    (tmp_path / "old.nc").write_bytes(contents)
    monkeypatch.delattr(xr, "load_dataset")
    with pytest.raises(ValueError, match=r"old\.nc is damaged"):
        sgsim.load(tmp_path / "old.nc")


def test_a_broken_file_of_format_1_is_refused_by_name(tmp_path):
    whole = Path(__file__).with_name("format_1.nc").read_bytes()
    (tmp_path / "r.nc").write_bytes(whole[:100] + bytes(512) + whole[612:])
    with pytest.raises(ValueError, match=r"r\.nc is not a whole NetCDF file"):
        sgsim.load(tmp_path / "r.nc")


@pytest.mark.parametrize("mode", ["w", "a"])
def test_an_edit_in_plain_xarray_is_not_damage(results, tmp_path, mode):
    sgsim.save(results, file := tmp_path / "r.nc")
    edited = xr.load_dataset(file)
    edited["risk"] *= 2
    (edited if mode == "w" else edited[["risk"]]).to_netcdf(file, mode=mode, engine="h5netcdf")
    xr.testing.assert_equal(sgsim.load(file).risk, 2 * results.risk)


def binned(results, **options):
    return results[["risk"]].groupby_bins("time", [-1, 0.25, np.inf], **options).mean()


ANALYSES = {
    "attributes": lambda r: r.assign_attrs(
        final=True, note=None, options={"a": [1, False]}, names=["x"], text="true"
    ),
    "a variable's attribute": lambda r: r.assign(risk=r.risk.assign_attrs(checked=np.False_)),
    "bins": binned,
    "bins closed on the left": lambda r: binned(r, right=False),
    "named bins": lambda r: binned(r, labels=["early", "late"]),
    "one bin": lambda r: binned(r).isel(time_bins=0),
    "stacked bins": lambda r: binned(r).stack(pair=["time_bins", "replace"]),
    "a value in no bin": lambda r: r.assign(bin=("time", np.array([pd.Interval(0, 1), np.nan]))),
    "attributes that NetCDF reserves": lambda r: r.assign(
        risk=r.risk.assign_attrs(scale_factor=2.0, dtype="bool", NAME=True, units="days since May")
    ),
    "stacked": lambda r: r.stack(setting=["step_size", "replace"]),
    "masked text": lambda r: r.where(r.replace),
    "averaged": lambda r: r.mean("design", keep_attrs=True),
    "nothing selected": lambda r: r.isel(estimator=[]),
}


@pytest.mark.parametrize("name", ANALYSES)
def test_what_analysis_leaves_comes_back_as_it_was(results, tmp_path, name):
    analysed = ANALYSES[name](results).assign_attrs(format_version=2)
    sgsim.save(analysed, tmp_path / "r.nc")
    xr.load_dataset(tmp_path / "r.nc").to_netcdf(tmp_path / "again.nc", engine="h5netcdf")
    for file in ("r.nc", "again.nc"):
        loaded = sgsim.load(tmp_path / file)
        xr.testing.assert_identical(loaded, ANALYSES[name](results).assign_attrs(format_version=2))
        assert loaded.attrs.get("final") is analysed.attrs.get("final")
    xr.testing.assert_identical(analysed, loaded)  # saving has not altered its argument
