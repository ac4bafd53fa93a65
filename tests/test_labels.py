"""pandas labels are matched or refused, and never ignored."""

import numpy as np
import pandas as pd
import pytest

from sgsim import Design
from sgsim.estimators import Ridge

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.standard_normal((12, 3)), columns=[*"abc"])
BETA = pd.Series([1.0, -2.0, 5.0], index=[*"abc"])
Y = X @ BETA
SHUFFLED = [*"cab"]


@pytest.mark.parametrize(
    "make",
    [
        Design.from_data,
        lambda rows, y: Design(rows, y=y),
        lambda rows, y: Design(X, y=Y, X_test=rows, y_test=y),
    ],
)
def test_a_response_with_another_index_is_refused(make):
    with pytest.raises(ValueError, match=r"another order.*\.loc\[X.*to_numpy"):
        make(X, Y.sort_values())
    with pytest.raises(ValueError, match="other labels"):
        make(X[1:7], Y[2:8].to_frame())


def test_a_default_index_matches_by_position():
    design = Design(X[5:], y=pd.Series(Y[5:].to_numpy()), beta=pd.Series([1, -2, 5]))
    np.testing.assert_allclose(Ridge().on(design).path(np.inf), design.beta)


def test_beta_and_test_rows_are_matched_by_name():
    design = Design(X, y=Y, beta=BETA[SHUFFLED], X_test=X[SHUFFLED], y_test=Y)
    np.testing.assert_array_equal(design.beta, BETA)
    np.testing.assert_array_equal(design.X_test, X)
    np.testing.assert_array_equal(Design.from_data(X, Y, beta=BETA[SHUFFLED]).beta, BETA)
    with pytest.raises(ValueError, match="beta has nothing labelled 'b'"):
        Design(X, beta=BETA.rename({"b": "z"}))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (X[SHUFFLED].cov(), X.cov()),
        (X.cov()[SHUFFLED], X.cov()),
        (X[SHUFFLED].cov().reset_index(drop=True), X.cov()),
        (X[SHUFFLED].var(), np.diag(X.var())),
    ],
)
def test_a_covariance_is_matched_by_name(given, expected):
    weight = Design(X, covariance=given).metric("prediction").apply(np.eye(3))
    np.testing.assert_allclose(weight, expected)
