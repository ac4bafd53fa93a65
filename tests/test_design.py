import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from support import assert_mean

import sgsim
from sgsim import Design, Prior
from sgsim.estimators import SGD, Ridge

X = np.array([[1, 0], [0, 2], [1, 1], [3, -1]])
Y = np.array([1, -2, 0, 4])


def numbers(design):
    sgd = SGD(batch_size=2).on(design)
    return np.hstack([sgd.risk(1), sgd.train_error(1), sgd.path(1), design.noise_variance])


@pytest.mark.parametrize("make", [lambda X, y: Design(X, y=y), Design.from_data])
@pytest.mark.parametrize(
    ("rows", "response"),
    [
        (X.tolist(), Y.tolist()),
        (X, Y[:, None]),
        (X.astype(np.float32), Y.astype(np.float32)),
        (np.asfortranarray(X), tuple(Y)),
        (pd.DataFrame(X), pd.Series(Y)),
        (pd.DataFrame(X).astype("Int64"), pd.DataFrame(Y)),
    ],
)
def test_other_containers_give_the_same_result(make, rows, response):
    expected = numbers(make(X.astype(float), Y.astype(float)))
    np.testing.assert_array_equal(numbers(make(rows, response)), expected)


def test_a_design_owns_read_only_copies():
    given = {"y": Y, "beta": [1, 2], "covariance": np.eye(2), "X_test": X, "y_test": Y}
    arrays, rows = {key: np.array(value, dtype=float) for key, value in given.items()}, X * 1.0
    design, untouched = Design(rows, **arrays), Design(X, **given)
    for array in (rows, *arrays.values()):
        array[...] = 7
    assert Ridge().on(design).risk(1, "prediction") == Ridge().on(untouched).risk(1, "prediction")
    assert Ridge().on(design).test_error(1) == Ridge().on(untouched).test_error(1)
    for array in (design.X, design.y, design.beta, design.spectrum.U, design.spectrum.eigenvalues):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    with pytest.raises(AttributeError):
        design.y = Y


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": [[1, np.nan]]}, r"X must be finite, but has NaN at index \[0, 1\]"),
        ({"X": [[1], [np.inf]]}, "X must be finite, but has inf"),
        ({"X": np.empty((0, 3))}, "X is empty"),
        ({"X": np.zeros((3, 2))}, "X is all zero"),
        ({"X": [1, 2]}, "X must be two-dimensional"),
        ({"X": [[1, 2], [3]]}, "X must be a regular array"),
        ({"X": [["a"]]}, "X must be a regular array of real numbers"),
        ({"X": X * 1j}, "X must be a regular array of real numbers"),
        ({"X": X * 1e200}, "rescale X"),
        ({"X": np.ma.masked_equal(X, 0)}, "X has masked entries"),
        ({"y": Y * 1e160}, "rescale y"),
        ({"y": Y[:3]}, r"y has shape \(3,\), but needs one value for each of the 4 rows"),
        ({"y": [1, 2, np.nan, 3]}, "y must be finite"),
        ({"beta": [1, 2, 3]}, "beta has shape"),
        ({"noise_variance": -1}, "noise_variance must not be negative"),
        ({"noise_variance": np.nan}, "noise_variance must be a finite number"),
        ({"covariance": np.eye(3)}, "covariance has shape"),
        ({"covariance": [1, -1]}, "negative variance"),
        ({"covariance": [[1, 2], [2, 1]]}, "not positive semidefinite"),
        ({"covariance": [[1, 0.5], [0, 1]]}, "not symmetric"),
        ({"X_test": np.ones((2, 3))}, "X_test has 3 columns"),
        ({"y": Y, "y_test": Y}, "y_test needs X_test"),
        ({"X_test": X, "y_test": Y}, "y_test needs y"),
        (
            {"X": pd.DataFrame(X, columns=[*"ab"]), "X_test": pd.DataFrame(X, columns=[*"ac"])},
            "X_test has nothing labelled 'b'",
        ),
        ({"seed": -1}, "seed must be an integer"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        Design(**{"X": X} | arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": 0}, "n must be a positive integer"),
        ({"p": 2.5}, "p must be a positive integer"),
        ({"correlation": -0.6}, "correlation must lie between -0.5 and 1"),
        ({"correlation": 0.5, "decay": 1}, "give only one"),
        ({"distribution": "normal"}, "Valid: gaussian, student_t, bernoulli"),
        ({"n": 10**6, "p": 10**6}, "reduce n × p"),
    ],
)
def test_bad_synthetic_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        Design.synthetic(**{"n": 5, "p": 3} | arguments)


@pytest.mark.parametrize("distribution", ["gaussian", "student_t", "bernoulli"])
@pytest.mark.parametrize(
    ("shape", "covariance"),
    [
        ({"correlation": 0.5}, 0.5 * np.eye(3) + 0.5),
        ({"correlation": -0.3}, 1.3 * np.eye(3) - 0.3),
        ({"decay": 2}, np.diag([1, 1 / 4, 1 / 9])),
    ],
)
def test_synthetic_features_have_their_covariance(distribution, shape, covariance):
    design = Design.synthetic(20_000, 3, distribution=distribution, **shape)
    assert_mean(design.X[:, None] * design.X[..., None], covariance)
    np.testing.assert_allclose(design.metric("prediction").apply(np.eye(3)), covariance)


@pytest.mark.parametrize("covariance", [np.arange(1.0, 13), None])
def test_prediction_takes_a_diagonal_or_else_the_test_rows(covariance, wide):
    rows = np.random.default_rng(0).standard_normal((5, 12))
    dense = rows.T @ rows / 5 if covariance is None else np.diag(covariance)
    given = Design(wide.X, beta=wide.beta, covariance=covariance, X_test=rows)
    expected = Ridge().on(Design(wide.X, beta=wide.beta, covariance=dense)).risk(2, "prediction")
    assert Ridge().on(given).risk(2, "prediction") == pytest.approx(expected)


def test_defaults_and_attributes():
    design = Design(pd.DataFrame(X, columns=["a", "b"]))
    assert (design.n, design.p, design.rank, design.features) == (4, 2, 2, ("a", "b"))
    assert (design.beta, design.noise_variance, design.safe_step) == (Prior(1), 1, 1 / 20)
    spectrum = design.spectrum
    np.testing.assert_allclose(
        spectrum.U * (4 * spectrum.eigenvalues) ** 0.5 @ spectrum.V.T, X, atol=1e-14
    )
    assert "(given)" in design.description
    assert "(fitted)" in Design(X, y=Y).description
    assert Design(X, y=Y, beta=[1, -1]).noise_variance == 0
    np.testing.assert_array_equal(numbers(pickle.loads(pickle.dumps(design))), numbers(design))


@pytest.mark.parametrize("condition", [1, 25, 1e3, 5e5, 1e9])
@pytest.mark.parametrize("wide", [False, True])
def test_the_spectrum_is_accurate_by_every_route(condition, wide):
    rng = np.random.default_rng(0)
    left, right = (np.linalg.qr(rng.standard_normal((size, 30)))[0] for size in (400, 30))
    values = np.geomspace(1, 1 / condition, 30)
    rows = (left * values @ right.T).T if wide else left * values @ right.T
    spectrum = Design(rows).spectrum
    found = np.sqrt(len(rows) * spectrum.eigenvalues)
    np.testing.assert_allclose(found, values, rtol=0, atol=1e-14)
    np.testing.assert_allclose(spectrum.U * found @ spectrum.V.T, rows, rtol=0, atol=1e-14)
    for vectors in (spectrum.U, spectrum.V):
        np.testing.assert_allclose(vectors.T @ vectors, np.eye(30), rtol=0, atol=1e-12)


@pytest.mark.parametrize("beta", [np.linspace(-1, 1, 400), sgsim.Prior(2.0)])
def test_a_very_wide_designs_ridge_is_right_without_forming_v(beta, monkeypatch):
    X = np.random.default_rng(0).standard_normal((30, 400)) * np.geomspace(1, 10, 30)[:, None]
    monkeypatch.setattr(sgsim.problem.directions.Directions, "matrix", None)
    design = Design(X, beta=beta, noise_variance=0.5)
    ridge, smoother = sgsim.estimators.Ridge().on(design), X.T @ np.linalg.inv(X @ X.T + np.eye(30))
    np.testing.assert_allclose(ridge.path(30), smoother @ design.y, rtol=0, atol=1e-13)
    missed = smoother @ X - np.eye(400)
    bias = np.sum((missed @ beta) ** 2) if np.ndim(beta) else 2 * np.sum(missed**2) / 400
    np.testing.assert_allclose(ridge.risk(30), bias + 0.5 * np.sum(smoother**2), rtol=1e-12)


def test_the_drawn_response_follows_the_model_and_not_the_users_stream():
    rows = np.random.default_rng(0).standard_normal((4000, 1))
    noise = Design(rows, beta=[2], noise_variance=9).y - 2 * rows[:, 0]
    assert_mean(noise**2, 9)
    assert_mean(noise * rows[:, 0], 0)
    assert not np.allclose(Design(rows, seed=1).y, Design(rows).y)


@pytest.mark.parametrize(("n", "p"), [(10, 20_000), (20_000, 10)])
def test_no_square_matrix_of_the_long_side(n, p):
    tracemalloc.start()
    design = Design.synthetic(n, p, correlation=0.5, beta=np.ones(p))
    sgsim.Study(design, ["ridge", "sgd"], times=[1, 2]).run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000**2 * 8 / 20


def test_levels_that_may_be_one_give_a_warning(tmp_path):
    rows = [f"{site},{k}" for k, site in enumerate(["north", "south"] * 3 + ["North"])]
    (tmp_path / "t.csv").write_text("\n".join(["site,y", *rows]))
    with pytest.warns(UserWarning, match="'North', 'north' count as different levels"):
        assert Design.from_csv(tmp_path / "t.csv", "y").p == 3
