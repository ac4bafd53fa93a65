"""`bounds.evaluate`: that each bound holds, and that each is the number that its formula gives."""

import re

import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.linalg import expm

import sgsim
from sgsim import bounds
from sgsim.estimators import SGF

METRICS = ["estimation", "in_sample"]
SMALL = sgsim.Design([[1, 0], [0, 2], [1, 1]], beta=[1, -1], noise_variance=0.25)
SHAPES = {"tall": (14, 4, 4), "wide": (4, 6, 4), "deficient": (8, 5, 3), "rank one": (6, 3, 1)}
NEED_LEMMA_5 = {"sgf_loss", "sgf_risk_by_gradient_flow_simplified", "sgf_risk_by_ridge_simplified"}


def draw(shape, rng, *, prior, centred, signal=1.0, noise=0.5):
    n, p, rank = SHAPES[shape]
    X = rng.standard_t(4, (n, rank)) @ rng.normal(size=(rank, p)) * 10 ** rng.uniform(-1, 1)
    beta = sgsim.Prior(signal) if prior else np.sqrt(signal) * rng.normal(size=p)
    if centred:
        return sgsim.Design.from_data(X + 3, rng.normal(size=n), beta=beta, noise_variance=noise)
    return sgsim.Design(X, beta=beta, noise_variance=noise)


def assert_holds(found):
    assert np.isfinite(found.value).all()
    assert np.isfinite(found.exact).all()
    rounding = 1e-12 * abs(found.exact).max("time")
    below = (found.value < found.exact - rounding).any("time")
    assert not below.any(), found.bound[below].values


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(12))
def test_no_bound_is_below_the_exact_value(shape, seed):
    rng = np.random.default_rng(seed)
    signal, noise = [(10 ** rng.uniform(-2, 2), 1.0), (0.0, 1.0), (1.0, 0.0)][seed // 4]
    design = draw(shape, rng, prior=seed % 2, centred=seed % 4 > 1, signal=signal, noise=noise)
    s, m = design.spectrum.eigenvalues, int(rng.integers(1, 5))
    times = [0, *np.geomspace(1e-6 / s[0], 1e4 / s[-1], 40), np.inf]
    stable = SGF(batch_size=m).on(design).max_step_size
    allowed = bounds.largest_step(design, batch_size=m)
    assert allowed <= stable
    fraction, metric = rng.choice([0.01, 0.5, 0.99]), METRICS[rng.integers(2)]
    setting = {"batch_size": m, "metric": metric}
    assert_holds(bounds.evaluate(design, times, step_size=fraction * stable, **setting))
    tight, loose = (
        bounds.evaluate(design, times, step_size=fraction * allowed, loss=loss, **setting)
        for loss in ("exact", "lemma5")
    )
    assert_holds(tight)
    assert_holds(loose)
    assert (tight.value <= loose.value * (1 + 1e-9)).all()
    for term in ("ridge_variance_term", "price_of_stochasticity", "limiting_error"):
        assert (tight[term] >= 0).all()
        assert (loose[term] >= 0).all()


class Dense:
    """The paper's formulas, with p×p matrices, matrix exponentials and adaptive quadrature."""

    def __init__(self, design, step, m, metric):
        X, (n, p) = design.X, design.X.shape
        self.X, self.n, self.c, self.noise = X, n, step / m, design.noise_variance
        self.S, self.I = X.T @ X / n, np.eye(p)
        self.W = self.I if metric == "estimation" else self.S
        fixed = not isinstance(design.beta, sgsim.Prior)
        self.B = np.outer(design.beta, design.beta) if fixed else design.beta.strength / p * self.I
        inverse = oracle.pseudo_inverse(X)
        self.spread = self.noise * inverse @ inverse.T
        floor = self.noise * (1 - np.diag(X @ inverse) - design.centred / n)
        self.least = floor.mean() / 2
        self.oracle = oracle.Oracle(X, step, 1 / m, False, self.B + self.spread, floor)
        s = np.linalg.eigvalsh(self.S)
        self.s = s[s > 1e-10 * s[-1]]
        self.weights = np.ones_like(self.s) if metric == "estimation" else self.s
        self.u = 2 * self.s[0] - self.c * np.diag(X @ self.S @ X.T).max()
        self.v, self.start = 2 * self.s[0] * self.least / self.u, self.loss(0)

    def covariance(self, t):
        p = len(self.S)
        C = np.zeros((p, p))
        i, j = self.oracle.upper
        C[i, j] = C[j, i] = (expm(t * self.oracle.generator) @ self.oracle.start)[: len(i)]
        return C

    def loss(self, t):
        left = expm(-t * self.S)
        second = left @ (self.B + self.spread) @ left + self.covariance(t)
        return self.least + np.trace(self.S @ second) / 2

    def size(self, G, second):
        return np.trace(self.W @ G @ second @ G.T)

    def delta(self, t):
        def integrand(tau):
            return self.loss(tau) * (self.weights * self.s) @ np.exp(-2 * (t - tau) * self.s)

        return 2 * self.n * self.c * quad(integrand, 0, t, epsabs=0, epsrel=1e-10)[0]

    def equation_11(self, t):
        s, u, late = self.s, self.u, np.exp(-2 * t * self.s)
        parts = self.start * s / (s - u / 2) * (np.exp(-u * t) - late), self.v * (1 - late)
        return [self.n * self.c * self.weights @ part for part in parts]

    def rows(self, t, delta):
        mu, L, u = self.s[0], self.s[-1], self.u
        flow, ridge = self.I - expm(-t * self.S), np.linalg.solve(self.S + self.I / t, self.S)
        bias, ridge_bias = (self.size(G - self.I, self.B) for G in (flow, ridge))
        noise, ridge_noise = (self.size(G, self.spread) for G in (flow, ridge))
        spread = np.trace(self.W @ self.covariance(t))
        risk = bias + noise + spread
        x = L * t if t <= 1.7933 / L else mu * t if t >= 1.7933 / mu else None
        G = 1.2985 if x is None else (1 - np.exp(-x)) * (1 + x) / x
        lemma7 = (G - 1) ** 2 * self.size(ridge, self.B + self.spread)
        distance = self.size(flow - ridge, self.B + self.spread)
        alpha = self.weights.sum() * self.start * self.c * self.n * mu / (mu - u / 2)
        gamma = 1 + 2.164 * self.c * self.v * self.n**2 * max(1 / t, L) / self.noise
        constant = bias + noise + self.c / 2 * self.weights @ (1 - np.exp(-2 * t * self.s))

        def lemma6(b, variance):
            return b + alpha * (b / self.size(self.I, self.B)) ** (u / 2 / L) + gamma * variance

        return {
            "gradient_flow_bias": (ridge_bias, bias),
            "gradient_flow_variance": (1.6862 * ridge_noise, noise),
            "sgf_algorithmic_variance": (delta, spread),
            "sgf_risk_by_gradient_flow": (bias + noise + delta, risk),
            "sgf_risk_by_ridge": (ridge_bias + 1.6862 * ridge_noise + delta, risk),
            "sgf_excess_risk": (0.6862 * ridge_noise + delta, risk - ridge_bias - ridge_noise),
            "constant_covariance_risk": (constant, constant),
            "gradient_flow_distance_to_ridge": (lemma7, distance),
            "sgf_distance_to_ridge": (lemma7 + delta, distance + spread),
            "sgf_loss": (self.start * np.exp(-u * t) + self.v, self.loss(t)),
            "sgf_risk_by_gradient_flow_simplified": (lemma6(bias, noise), risk),
            "sgf_risk_by_ridge_simplified": (lemma6(ridge_bias, 1.6862 * ridge_noise), risk),
        }


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("shape", ["tall", "wide", "deficient"])
@pytest.mark.parametrize(("prior", "centred"), [(False, False), (True, True)])
def test_every_bound_and_exact_value_matches_dense_formulas(shape, metric, prior, centred):
    design = draw(shape, np.random.default_rng(1), prior=prior, centred=centred)
    step, s = 0.6 * bounds.largest_step(design, batch_size=2), design.spectrum.eigenvalues
    dense = Dense(design, step, 2, metric)
    times = [0.5 / s[0], 1.7933 / np.sqrt(s[0] * s[-1]), 3 / s[-1]]  # Lemma 7's three cases
    for loss in ("exact", "lemma5"):
        found = bounds.evaluate(
            design, times, step_size=step, batch_size=2, metric=metric, loss=loss
        )
        for t in times:
            at, parts = found.sel(time=t), dense.equation_11(t)
            expected = dense.rows(t, dense.delta(t) if loss == "exact" else sum(parts))
            assert list(found.bound.values) == list(expected)
            # Dense matrices of size 1 leave rounding error in a variance that has decayed.
            pairs = np.column_stack([at.value, at.exact])
            assert_allclose(pairs, [*expected.values()], rtol=1e-6, atol=1e-14)
            if loss == "lemma5":
                assert_allclose([at.price_of_stochasticity, at.limiting_error], parts, atol=1e-12)


@pytest.mark.parametrize("fraction", [1e-9, 0.5, 0.999])
def test_delta_with_one_feature_matches_its_closed_form_at_every_scale(fraction):
    # With no noise the error is a geometric Brownian motion, so E f is one exponential.
    x = np.array([1.0, 2.0, -3.0, 0.5])
    G, kurtosis = np.mean(x**2), np.var(x**2)
    step = fraction * 2 * G / kurtosis
    design = sgsim.Design(x[:, None], beta=[2.0], noise_variance=0)
    growth = step * kurtosis
    t = np.geomspace(1e-12, 200 / (2 * G - growth), 30)
    expected = 4 * len(x) * step * G**2 * np.exp((growth - 2 * G) * t) * -np.expm1(-growth * t)
    found = bounds.evaluate(design, t, step_size=step, batch_size=1)
    assert_allclose(found.value.sel(bound="sgf_algorithmic_variance"), expected / growth, rtol=1e-8)


def test_lemma_5_by_hand():
    # Σ̂ = [[2, 1], [1, 5]]/3, and the second row has K = 20/3. E y² = 5/3 + 1/4, and E f* = 1/24.
    mu = (7 - np.sqrt(13)) / 6
    assert bounds.largest_step(SMALL, batch_size=2) == pytest.approx(0.6 * mu)
    found = bounds.loss_bound(SMALL, step_size=0.3, batch_size=2)
    u = 2 * mu - 1
    assert_allclose([found.u, found.v, found.w], [u, mu / 12 / u, np.log(23 / 24)])
    assert_allclose(found([0, np.inf]), [23 / 24 + found.v, found.v])


def test_lemma_6_keeps_its_power_of_the_bias_after_the_bias_underflows():
    design = sgsim.Design(np.diag([1.0, 10.0]), beta=[1, 0], noise_variance=0)  # s = 1/2 and 50
    step = bounds.largest_step(design, batch_size=1) / 2  # u = 1/2, so u/2L = 1/200
    found = bounds.evaluate(design, [1000, 2000], step_size=step, batch_size=1)
    early, late = found.value.sel(bound="sgf_risk_by_gradient_flow_simplified").values
    assert late / early == pytest.approx(np.exp(-1000 / 200))


@pytest.mark.parametrize("loss", ["exact", "lemma5"])
@pytest.mark.parametrize("shape", ["tall", "wide"])
def test_theorem_3s_terms_add_up_and_behave_as_the_paper_says(shape, loss):
    design = draw(shape, np.random.default_rng(2), prior=True, centred=True)
    step, s = 0.5 * bounds.largest_step(design, batch_size=3), design.spectrum.eigenvalues
    times = [0, 0.1 / s[0], 1 / s[-1], 100 / s[-1], np.inf]
    found = bounds.evaluate(design, times, step_size=step, batch_size=3, loss=loss)
    price, limiting = found.price_of_stochasticity.values, found.limiting_error.values
    total = found.ridge_variance_term + price + limiting
    assert_allclose(total, found.value.sel(bound="sgf_excess_risk"), rtol=1e-14)
    assert price[0] == price[-1] == 0
    assert price[-2] < 1e-12 * price[1]
    assert (np.diff(limiting) >= -1e-12 * limiting[-1]).all()
    assert limiting.any() == (shape == "tall")


def test_a_step_too_large_for_lemma_5_is_named_with_one_that_works():
    setting = {"step_size": 0.5, "batch_size": 2}
    with pytest.raises(ValueError, match=r"Lemma 5 needs u = .* > 0.*step_size=0.5") as error:
        bounds.evaluate(SMALL, 1, loss="lemma5", **setting)
    with pytest.raises(ValueError, match="Lemma 5 needs"):
        bounds.loss_bound(SMALL, **setting)
    offered = float(re.search(r"up to ([\d.e-]+);", str(error.value))[1])
    assert offered == pytest.approx(bounds.largest_step(SMALL, batch_size=2), rel=1e-5)
    full = bounds.evaluate(SMALL, 1, step_size=offered, batch_size=2, loss="lemma5")
    default = bounds.evaluate(SMALL, 1, **setting)
    assert set(full.bound.values) - set(default.bound.values) == NEED_LEMMA_5
    assert str(offered) in default.attrs["left_out"]
    assert not full.attrs["left_out"]


def test_an_unstable_step_warns_once_and_grows_without_nan():
    step = 2 * SGF(batch_size=1).on(SMALL).max_step_size
    with pytest.warns(sgsim.UnstableStepWarning, match="limit") as caught:
        found = bounds.evaluate(SMALL, [0, 1, 3, 1e5, np.inf], step_size=step, batch_size=1)
    assert len(caught) == 1
    assert (found.value >= found.exact).all()
    delta = found.value.sel(bound="sgf_algorithmic_variance").values
    assert delta[2] == pytest.approx(Dense(SMALL, step, 1, "estimation").delta(3), rel=1e-7)
    assert np.isinf(delta[3:]).all()


def test_with_no_signal_and_no_noise_everything_is_zero():
    design = sgsim.Design(SMALL.X, beta=[0, 0], noise_variance=0)
    found = bounds.evaluate(design, [0, 1, np.inf], step_size=None, batch_size=2, loss="lemma5")
    found = found.drop_sel(bound="constant_covariance_risk")  # its noise ignores the data
    assert not found.value.any()
    assert not found.exact.any()


def test_the_dataset_is_labelled_and_can_be_saved(tmp_path):
    found = bounds.evaluate(SMALL, [30, 0.9, 30], step_size=0.3, batch_size=2)
    assert dict(found.sizes) == {"bound": 12, "time": 2}
    risk = found.sel(bound="sgf_risk_by_ridge")
    assert risk.result == "Theorem 2"
    assert_allclose(risk.exact, [0.5800387 + 0.1238458, 0.2065451], rtol=1e-6)
    found.to_netcdf(tmp_path / "bounds.nc", engine="h5netcdf")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"metric": "prediction"}, "do not hold for metric 'prediction'"),
        ({"metric": "insample"}, "Did you mean 'in_sample'"),
        ({"loss": "lemma 5"}, "Did you mean 'lemma5'"),
        ({"times": [-1]}, "times has the negative time"),
        ({"times": []}, "at least one time"),
        ({"step_size": 0}, "step_size must be positive"),
        ({"batch_size": 1.5}, "batch_size must be a positive integer"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        bounds.evaluate(SMALL, **{"times": 1, "step_size": 0.1, "batch_size": 2} | change)
