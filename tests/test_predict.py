"""A user's own split and predictions, against scikit-learn's pipeline."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import compose, linear_model, pipeline, preprocessing

from sgsim import Design
from sgsim.estimators import Ridge

RNG = np.random.default_rng(0)
X = pd.DataFrame(
    {"a": RNG.normal(50, 9, 40), "site": RNG.choice([*"pqr"], 40), "b": RNG.normal(0, 0.1, 40)}
)
Y = 100 + X.a + 5 * (X.site == "q") + RNG.standard_normal(40)
NEW = X[30:]
TIMES = [0.5, 20]


def oracle(time):
    encoder = preprocessing.OneHotEncoder(sparse_output=False)
    model = pipeline.make_pipeline(
        compose.make_column_transformer((encoder, ["site"]), remainder="passthrough"),
        preprocessing.StandardScaler(),
        linear_model.Ridge(alpha=30 / time),
    )
    return model.fit(X[:30], Y[:30]).predict(NEW)


@pytest.fixture(scope="module")
def predict():
    design = Design.from_data(X[:30], Y[:30])
    return lambda rows, times=TIMES: design.predict(Ridge().on(design).path(times), rows)


@pytest.mark.parametrize(
    "rows",
    [
        NEW,
        NEW[["b", "site", "a"]].assign(other="?"),
        pl.from_pandas(NEW[["b", "a", "site"]]),
        NEW.to_dict("list"),
        NEW.to_dict("records"),
        NEW.to_numpy(),
        io.StringIO(NEW[["site", "b", "a"]].to_csv()),
    ],
)
def test_predictions_are_those_of_the_pipeline(predict, rows):
    np.testing.assert_allclose(predict(rows), [oracle(time) for time in TIMES], rtol=1e-12)


@pytest.mark.parametrize("row", [NEW.iloc[0], NEW.iloc[0].to_dict(), NEW.iloc[0].tolist()])
def test_one_row(predict, row):
    np.testing.assert_allclose(predict(row, 20), oracle(20)[:1], rtol=1e-12)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (NEW.drop(columns="b"), "'b' is not a column"),
        (NEW.assign(site="z"), "level 'z' in the column 'site'"),
        (NEW.assign(a="tall"), "column 'a': 'tall' is not a number"),
        (np.ones((2, 5)), "must hold 'a', 'site', 'b'"),
    ],
)
def test_mistakes_in_new_rows_are_named(predict, rows, message):
    with pytest.raises(ValueError, match=message):
        predict(rows)


def test_a_row_that_lacks_a_number_keeps_its_place(predict):
    with pytest.warns(UserWarning, match="missing value in 'a'"):
        found = predict(NEW.assign(a=NEW.a.mask(NEW.index == 31)), 20)
    np.testing.assert_allclose(found, np.where(NEW.index == 31, np.nan, oracle(20)), rtol=1e-12)


def test_a_design_of_arrays_predicts_from_arrays():
    design = Design.from_data([[1], [2], [4]], [3, 5, 9])
    assert design.predict(Ridge().on(design).path(np.inf), [[10], [0]]) == pytest.approx([21, 1])
    assert Design(np.eye(2)).predict([2, 3], [[1, 10]]).tolist() == [32]


def test_own_test_rows_are_prepared_by_the_training_rows():
    design = Design.from_data(X[:30], Y[:30], X_test=NEW[["b", "site", "a"]], y_test=Y[30:])
    expected = [np.mean((oracle(time) - Y[30:]) ** 2) for time in TIMES]
    np.testing.assert_allclose(Ridge().on(design).test_error(TIMES), expected, rtol=1e-10)
    with pytest.raises(ValueError, match="two different splits"):
        Design.from_data(X[:30], Y[:30], X_test=NEW, y_test=Y[30:], test_fraction=0.2)


def test_own_test_rows_as_arrays():
    design = Design.from_data([[1], [3]], [10, 20], X_test=[[5]], y_test=[18])
    assert (design.X_test.tolist(), design.y_test.tolist()) == ([[3]], [3])


def test_a_level_of_the_test_rows_alone_gets_no_feature():
    with pytest.warns(UserWarning, match="'z' in the column 'site'"):
        design = Design.from_data(X[:30], Y[:30], X_test=NEW.assign(site="z"), y_test=Y[30:])
    assert design.features == ("a", "site=p", "site=q", "site=r", "b")
