"""Linear methods and designs to try, and their comparison with the oracle in `stepped`."""

import attrs
import numpy as np
import stepped
from support import correlated

import sgsim
from sgsim.averaging import EMA, Tail
from sgsim.schedules import Cosine, Linear, Power, StepDecay


def method_class(update, slots=1, **members):
    """Return an author's class, whose `update` is this function without `self`."""
    members |= {"name": "mine", "slots": slots, "update": staticmethod(update)}
    return attrs.frozen(kw_only=True)(type("Mine", (sgsim.IterativeEstimator,), members))


def random_rule(rng, slots):
    """Return a class and the oracle's coefficients, for a method with `slots` - 1 velocities.

    The velocities mix, and the gradient is taken ahead along them. Each slot also holds a multiple
    of the estimate, as a previous iterate does.
    """
    memory = rng.standard_normal((slots - 1, slots - 1))
    memory *= rng.uniform(0.3, 0.95) / np.abs(np.linalg.eigvals(memory)).max(initial=1e-9)
    fed, felt, ahead, held = rng.standard_normal((4, slots - 1))
    felt *= np.sign(felt @ np.linalg.solve(np.eye(slots - 1) - memory, fed))  # downhill
    direct = rng.uniform(0.2, 1.5)

    def update(state, gradient, step, k):
        beta = state[0]
        velocities = [slot - share * beta for slot, share in zip(state[1:], held, strict=True)]

        def mixed(weights):
            return sum(weight * v for weight, v in zip(weights, velocities, strict=True))

        move = -step * gradient(beta + mixed(ahead))
        beta = beta + mixed(felt) + direct * move
        others = zip(memory, fed, held, strict=True)
        return beta, *(mixed(row) + part * move + share * beta for row, part, share in others)

    def coefficients(step, k):
        T = np.eye(slots)
        T[0, 1:], T[1:, 1:] = felt, memory
        return T, step * np.append(direct, fed), np.append(1, ahead)

    return method_class(update, slots), coefficients


def heavy_ball_class(momentum, form="velocity"):
    """Return heavy ball with a velocity or with the previous iterate. `momentum` may read k."""
    gamma = momentum if callable(momentum) else lambda k: momentum

    def with_velocity(state, gradient, step, k):
        velocity = gamma(k) * state[1] + gradient(state[0])
        return state[0] - step * velocity, velocity

    def with_previous(state, gradient, step, k):
        beta, previous = state
        return beta - step * gradient(beta) + gamma(k) * (beta - previous), beta

    return method_class(with_velocity if form == "velocity" else with_previous, slots=2)


SHAPES = ("tall", "wide", "deficient", "centred", "dominant", "heavy_rows", "rank_1")


def random_design(rng, shape, p=4, condition=None):
    """Return a design with test rows, and a fixed or a Bayes signal."""
    n = p - 1 if shape == "wide" else 2 * p + 1
    X = correlated(rng, n + 3, p, 0.999 if shape == "dominant" else 0.3)
    if shape == "deficient":
        X[:, -1] = X[:, 0] - X[:, 1]
    if shape == "heavy_rows":
        X[:2] *= [[30], [6]]
    if shape == "rank_1":
        X = np.outer(X[:, 0], X[0])
    if condition:
        X *= np.geomspace(1, condition**-0.5, p)
    y = X @ rng.standard_normal(p) + rng.standard_normal(n + 3)
    beta = rng.standard_normal(p) if rng.random() < 0.5 else sgsim.Prior(2.0)
    given = {"X_test": X[n:], "y_test": y[n:], "beta": beta, "noise_variance": 0.5}
    if shape == "centred":
        return sgsim.Design.from_data(X[:n] + 3, y[:n], standardize=False, **given)
    return sgsim.Design(X[:n], y=y[:n], **given)


def near_limit(estimator, design, fraction):
    """Return the estimator, bound, at this fraction of its largest stable step."""
    step = fraction * estimator.on(design).max_step_size
    return attrs.evolve(estimator, step_size=step).on(design)


def factor_of(schedule):
    """Return k ↦ factor, from the schedule's definition."""
    match schedule:
        case Cosine():
            return stepped.cosine(schedule.steps, schedule.warmup)
        case Linear():
            return stepped.linear(schedule.steps, schedule.warmup, schedule.hold)
        case StepDecay():
            return lambda k: schedule.factor ** (k // schedule.every)
        case Power():
            return lambda k: (1 + k / schedule.delay) ** -schedule.exponent
    return schedule and schedule.values.__getitem__


def oracle_for(estimator, coefficients):
    """Return the oracle's method with the parameters of a bound estimator."""
    X, m, average = estimator.design.X, estimator.batch_size, estimator.average
    n, chances = len(X), estimator.probabilities
    q = 1 / m if estimator.replace else (n - m) / (m * (n - 1))
    if chances is not None:
        chances = np.sum(X**2, axis=1) if chances == "row_norms" else np.array(chances)
    return stepped.Method(
        coefficients,
        estimator.step,
        q * estimator.batched,
        decay=estimator.weight_decay,
        factor=factor_of(estimator.schedule),
        tail=average.fraction if isinstance(average, Tail) else None,
        ema=average.decay if isinstance(average, EMA) else None,
        chances=chances,
    )


def expected_curves(design, moments, counts):
    """Return every curve by quantity and metric, from one of the oracle's ways to get `moments`."""
    X, beta, rows = design.X, design.beta, design.X_test
    signal = np.eye(design.p) * (beta.strength / design.p) ** 0.5 if np.ndim(beta) == 0 else beta
    weights = {"estimation": np.eye(design.p), "in_sample": X.T @ X / len(X)}
    if rows is not None:
        weights["prediction"] = rows.T @ rows / len(rows)
    noise = design.noise_variance**0.5 * (np.eye(len(X)) - design.centred / len(X))
    curves = stepped.risk_parts(moments, X, signal.reshape(design.p, -1), noise, weights, counts)
    sets = {"train_error": (X, design.y)}
    if rows is not None:
        sets["test_error"] = rows, design.y_test
    errors = stepped.errors(moments, X, design.y, sets.values(), counts)
    return curves | {(name, None): error for name, error in zip(sets, errors, strict=True)}


def worst_error(estimator, expected, counts):
    """Return the largest error over a curve's running maximum, and the curve that has it."""
    errors = []
    for (quantity, metric), curve in expected.items():
        arguments = {"metric": metric} if metric else {}
        actual = getattr(estimator, quantity)(steps=np.array(counts, dtype=float), **arguments)
        error = np.abs(actual - curve) / (np.maximum.accumulate(np.abs(curve)) + 1e-300)
        errors.append((np.nan_to_num(error, nan=np.inf).max(), f"{quantity} {metric}"))
    return max(errors)


def assert_exact(estimator, coefficients, counts, *, squaring=False):
    """Every curve is within the promised 1e-6 of its running maximum."""
    oracle = oracle_for(estimator, coefficients)
    moments = oracle.moments_by_squaring if squaring else oracle.moments
    error, curve = worst_error(
        estimator, expected_curves(estimator.design, moments, counts), counts
    )
    assert error < 1e-6, curve
