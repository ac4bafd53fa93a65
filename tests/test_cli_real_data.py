"""What `compare` and `tune` print and write for a user's table."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from typer.testing import CliRunner

import sgsim
from sgsim import analysis
from sgsim.cli import app
from sgsim.cli.report import supported

RNG = np.random.default_rng(0)
X = RNG.standard_normal((40, 3)) * [1, 10, 100] + 50
Y = X @ [1, -0.1, 0.005] + RNG.standard_normal(40)


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sgsim.cli.pictures.draw_study", lambda *_: [])
    monkeypatch.setattr("sgsim.cli.pictures.save", lambda *_: True)
    pd.DataFrame(X, columns=["=1+1", "größe", "a,b"]).assign(y=Y).to_csv("d.csv", index=False)
    return lambda name, *more: CliRunner().invoke(app, [name, "d.csv", "--target", "y", *more])


def written():
    return pd.read_csv("sgsim-results/d/coefficients.csv", index_col=0)


def test_compare_leads_with_cross_validation_and_ends_with_a_model(command):
    shown = command("compare").stdout
    assert shown.index("cross-validated error, over 40 folds") < shown.index("model-based risk")
    summary = analysis.summary(sgsim.load("sgsim-results/d/results.nc"))
    sgd = summary.sel(estimator="sgd")
    error, stderr = float(sgd.best_cv_error), float(sgd.best_cv_error_stderr)
    line = next(line for line in shown.splitlines() if line.startswith("sgd"))
    assert supported(1 - error / Y.var(), stderr / Y.var()) in line
    assert supported(float(sgd.cv_difference), float(sgd.cv_difference_stderr)) in line
    alpha = float(re.search(r"alpha=(\S+)\)", shown)[1])
    ridge = make_pipeline(StandardScaler(), Ridge(alpha)).fit(X, Y)
    model = written()["ridge"]
    assert model.index.tolist() == ["(intercept)", "'=1+1", "größe", "a,b"]
    np.testing.assert_allclose(model.iloc[0] + X @ model.iloc[1:], ridge.predict(X), rtol=1e-10)

    def excess(other):
        """The leave-one-out error at another alpha over the best's, in standard errors."""
        best, own = (
            (
                Y
                - cross_val_predict(
                    make_pipeline(StandardScaler(), Ridge(a * 39 / 40)), X, Y, cv=40
                )
            )
            for a in (alpha, other)
        )
        return stats.ttest_rel(own**2, best**2).statistic

    least, most = map(float, re.search(r"range from (\S+) to (\S+)\.", shown).groups())
    assert least < alpha < most
    assert excess(0.99 * most) < 1 < excess(1.1 * most)


def test_compare_says_when_the_features_predict_nothing(command):
    noise = np.linalg.qr(np.column_stack([np.ones(40), X, Y]))[0][:, -1]
    pd.DataFrame(X, columns=list("abc")).assign(y=noise).to_csv("d.csv", index=False)
    assert "No R² is above 0" in command("compare", "--folds", "40").stdout
    assert not written().iloc[1:].any(axis=None)


def test_tune_uses_all_rows_and_writes_the_mean_of_its_runs(command):
    shown = command("tune", "--batch-size", "4").stdout
    tuned = sgsim.load("sgsim-results/d/tuning.nc").squeeze()
    assert "n=40" in shown
    assert tuned.metric == "in_sample"
    assert supported(float(tuned.cv_error), float(tuned.cv_error_stderr)) in shown
    Z, coef = (X - X.mean(axis=0)) / X.std(axis=0), np.zeros(3)
    for _ in range(int(tuned.steps)):
        coef += float(tuned.step_size) * Z.T @ (Y - Y.mean() - Z @ coef) / 40
    model = written()["batch_size=4"]
    np.testing.assert_allclose(model.iloc[0] + X @ model.iloc[1:], Y.mean() + Z @ coef)
    assert "--test-fraction" in command("tune", "--metric", "test").stderr


def test_the_commands_share_the_file_and_spare_a_users_own(command, tmp_path):
    command("tune", "--batch-size", "4", "--folds", "0")
    first = written()["batch_size=4"]
    assert "2 folds dealt 5 times" in command("compare", "--folds", "2").stdout
    assert written()["batch_size=4"].equals(first)
    command("tune", "--batch-size", "8", "--folds", "0", "--overwrite")
    assert {"batch_size=4", "batch_size=8", "sgd"} & set(written()) == {"batch_size=8", "sgd"}
    (tmp_path / "coefficients.csv").write_text("mine")
    for name in ("compare", "tune"):
        assert "coefficients.csv exists" in command(name, "--out", ".").stderr
    assert (tmp_path / "coefficients.csv").read_text() == "mine"


@pytest.mark.parametrize(
    ("value", "stderr", "text"),
    [
        (1.004321, 0.0062, "1.004 ± 0.006"),
        (1.004321, 0.0013, "1.0043 ± 0.0013"),
        (2987.3, 226, "2990 ± 230"),
        (-0.2, 4.1, "0 ± 4"),
        (4.7312e9, 1.2e8, "(4.73 ± 0.12)e+09"),
        (1, 0, "1"),
        (np.nan, np.nan, "-"),
    ],
)
def test_only_the_digits_that_the_standard_error_supports_are_printed(value, stderr, text):
    assert supported(value, stderr) == text
