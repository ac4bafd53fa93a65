"""Slow, dense moments of SGD and the flows, in the original coordinates and with no SVD.

It shares no code with sgsim. The state is the second moment of the mean path, stacked with the
response's parts, and the covariance C. One step, or a short time, is a linear map T of it. Powers
come from squaring E = T - I as E ← 2E + E², which keeps slow directions accurate.
"""

import itertools

import numpy as np


def batch_factor(n, batch_size, replace):
    return 1 / batch_size if replace else (n - batch_size) / (batch_size * (n - 1))


class Oracle:
    """Moments for y = Xb + e, where E bbᵀ = `second`, E e² = `floor`, and Xᵀe = 0.

    `mean` and `residual` give a fixed b and e, whose product also feeds the noise.
    """

    def __init__(self, X, step, q, discrete, second, floor, mean=None, residual=None):
        n, p = X.shape
        self.step, self.discrete, self.p = step, discrete, p
        self.upper = i, j = np.triu_indices(p)
        size = len(i)
        units = np.zeros((size, p, p))
        units[np.arange(size), i, j] = units[np.arange(size), j, i] = 1
        S = X.T @ X / n
        squares = X[:, i] * X[:, j]  # x xᵀ for each row
        forms = squares * np.where(i == j, 1, 2)  # xᵀ M x for each row and unit matrix M
        sandwich = (S @ units @ S)[:, i, j].T
        drift = -(S @ units + units @ S)[:, i, j].T + (step * sandwich if discrete else 0)
        noise = step * q * (squares.T @ forms / n - sandwich)
        # Blocks: C, then E ddᵀ and E d for d = b - (mean path), then the constant 1.
        C, M, d = slice(0, size), slice(size, 2 * size), slice(2 * size, -1)
        G = self.generator = np.zeros((2 * size + p + 1,) * 2)
        G[C, C], G[C, M], G[M, M], G[d, d] = drift + noise, noise, drift, -S
        G[C, -1] = step * q * squares.T @ floor / n
        if residual is not None:
            G[C, d] = 2 * step * q * squares.T @ (residual[:, None] * X) / n
        start = np.zeros(p) if mean is None else mean
        self.start = np.concatenate([np.zeros(size), second[i, j], start, [1.0]])

    def covariances(self, times):
        i, j = self.upper
        states = propagate(self.generator, self.start, times, self.step, self.discrete, len(i))
        C = np.zeros((len(times), self.p, self.p))
        C[:, i, j] = C[:, j, i] = states[:, : len(i)]
        return C


def propagate(generator, start, times, step, discrete, split=0):
    """Apply (I + step G)^round(t/step), or exp(tG), to `start`.

    The first `split` entries of the state do not act on the others.
    """
    assert not generator[split:, :split].any()
    times = np.asarray(times, dtype=float)
    states = np.array([start] * len(times))
    if discrete:
        E, counts = step * generator, [round(t / step) for t in times]
    else:
        tick = 2.0 ** np.floor(np.log2(0.01 / np.abs(generator).sum(axis=0).max()))
        counts = [int(t // tick) for t in times]
        for index, rest in enumerate(times % tick):
            term = states[index].copy()
            for order in range(1, 9):
                term = rest * generator @ term / order
                states[index] += term
        term = E = tick * generator
        for order in range(2, 9):
            term = tick * generator @ term / order
            E = E + term
    with np.errstate(all="ignore"):
        for bit in range(max(counts).bit_length()):
            due = [index for index, count in enumerate(counts) if count >> bit & 1]
            states[due] += np.einsum("ij,tj...->ti...", E, states[due], optimize=True)
            E = 2 * E + _square(E, split)
    return states


def _square(E, split):
    """Return E @ E at half the cost, given that E is 0 below and to the left of `split`."""
    top, bottom = E[:split], E[split:, split:]
    square = np.zeros_like(E)
    square[:split] = top[:, :split] @ top
    square[:split, split:] += top[:, split:] @ bottom
    square[split:, split:] = bottom @ bottom
    return square


def pseudo_inverse(X):
    """Scaling the columns of a tall X first keeps graded designs accurate."""
    scale = np.linalg.norm(X, axis=0)
    if np.linalg.matrix_rank(X / scale) == X.shape[1]:
        return np.linalg.pinv(X / scale) / scale[:, None]
    return np.linalg.pinv(X, rcond=1e-12)


def shrinkage(X, times, step, discrete):
    """Return the matrices G(t), with mean path G(t) b. They solve G' = S(I - G)."""
    n, p = X.shape
    S = X.T @ X / n
    generator = np.block([[-S, S], [np.zeros((p, 2 * p))]])
    starts = np.eye(2 * p)[:, p:]
    return propagate(generator, starts, times, step, discrete)[:, :p]


def risk_parts(X, B, noise, weights, times, step, q, discrete, centred=False):
    """Return bias, variance and algorithmic variance by metric, for E β₀β₀ᵀ = B."""
    n, p = X.shape
    inverse = pseudo_inverse(X)
    floor = noise * np.maximum(1 - np.diag(X @ inverse) - centred / n, 0)
    spread = noise * inverse @ inverse.T
    C = Oracle(X, step, q, discrete, B + spread, floor).covariances(times)
    G = shrinkage(X, times, step, discrete)
    H = G - np.eye(p)
    moments = {
        "bias": H @ B @ H.transpose(0, 2, 1),
        "variance": G @ spread @ G.transpose(0, 2, 1) + C,
        "algorithmic_variance": C,
    }
    return {
        metric: {name: np.einsum("ab,tab->t", W, M) for name, M in moments.items()}
        for metric, W in weights.items()
    }


def errors(X, y, row_sets, times, step, q, discrete):
    """Return the expected mean squared error on each (X, y) of `row_sets`."""
    b = pseudo_inverse(X) @ y
    e = y - X @ b
    C = Oracle(X, step, q, discrete, np.outer(b, b), e**2, b, e).covariances(times)
    means = shrinkage(X, times, step, discrete) @ b
    return [
        np.mean((v - means @ Z.T) ** 2, axis=1) + np.einsum("ia,tab,ib->t", Z, C, Z) / len(Z)
        for Z, v in row_sets
    ]


def enumerate_sgd(X, y, step, batch_size, replace, steps):
    """Return the coefficients at the end of every equally likely sequence of batches."""
    rows = range(len(X))
    if replace:
        batches = list(itertools.product(rows, repeat=batch_size))
    else:
        batches = list(itertools.combinations(rows, batch_size))
    ends = []
    for sequence in itertools.product(batches, repeat=steps):
        beta = np.zeros(X.shape[1])
        for batch in map(list, sequence):
            beta = beta + step / batch_size * X[batch].T @ (y[batch] - X[batch] @ beta)
        ends.append(beta)
    return np.array(ends)
