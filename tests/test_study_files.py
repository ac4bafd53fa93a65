import numpy as np
import pytest
import xarray as xr

import sgsim
from sgsim import Design, Prior, Study
from sgsim.estimators import SGD

FILE = """\
metrics = ["estimation"]
times = { start = 1e-1, stop = 1e1, count = 3 }

[design]
n = 10
p = 4
beta = { strength = 2 }

[estimators.ridge]

[estimators."größe"]
name = "sgd"
batch_size = 2

[sweep]
"step_size, replace" = [[1e-3, true], [1e-2, false]]
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "study.toml").write_bytes(text.encode(encoding))
        return sgsim.read_study(tmp_path / "study.toml")

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_file_gives_what_the_same_arguments_give_in_python(read, encoding, newline):
    expected = Study(
        Design.synthetic(10, 4, beta=Prior(2)),
        {"ridge": "ridge", "größe": SGD(batch_size=2)},
        times=np.geomspace(0.1, 10, 3),
        metrics=["estimation"],
        sweep={("step_size", "replace"): [(1e-3, True), (1e-2, False)]},
    )
    xr.testing.assert_identical(read(FILE.replace("\n", newline), encoding).run(), expected.run())


def test_tables_are_found_beside_the_file_and_designs_may_be_several(read, tmp_path):
    (tmp_path / "data.csv").write_text("a,b,y\n1,2,3\n2,1,5\n4,4,4\n0,3,1\n")
    text = 'estimators = ["ridge"]\n[design.real]\ncsv = "data.csv"\ntarget = "y"\ndrop = "b"\n'
    results = read(text + "[design.made]\nn = 5\np = 3\n").run()
    assert results.p.to_series().to_dict() == {"real": 1, "made": 3}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("metrics", "metric", "Unknown key: 'metric'. Did you mean 'metrics'"),
        ("n = 10", "n = 10\ncorelation = 0.5", r"\[design\]: .* Did you mean 'correlation'"),
        ("batch_size", "batchsize", r"\[estimators.größe\]: .* Did you mean 'batch_size'"),
        ("count", "cont", "times: .* Did you mean 'count'"),
        ("strength", "strenght", "Did you mean 'strength'"),
        ('name = "sgd"', "", "If it is only a label, add name"),
        ("n = 10", "", "the key 'n' is missing"),
        ("n = 10", 'n = "10"', "n must be a finite number, not '10'"),
        ("n = 10", "n = 10\npaths = 1", "'paths' belongs at the top"),
        ("n = 10", 'n = 10\ncsv = "a.csv"', "'n' applies only without 'csv'"),
        ("n = 10", "n = 1,5", r"not valid TOML.*line 5"),
        ("start = 1e-1", "start = 0", "start must be positive"),
        ('"sgd"', '"os.system"', "Unknown estimator"),
    ],
)
def test_mistakes_are_placed_and_named(read, old, new, message):
    with pytest.raises(ValueError, match=rf"study\.toml: .*{message}"):
        read(FILE.replace(old, new))


@pytest.mark.parametrize("label", ["σ²=1", "β₀", "p≫n", "Δt €"])
def test_short_utf_8_keeps_its_characters(read, label):
    text = f'times = [1]\n[design]\nn = 3\np = 2\n[estimators."{label}"]\nname = "ridge"\n'
    assert read(text).run().estimator.item() == label
