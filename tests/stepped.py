"""The moments of any linear method, stepped densely in the original coordinates.

It shares no code with sgsim, and has no SVD, basis or blocks. The response is y = Lξ for a random
vector ξ with E ξξᵀ = I. The state's mean given y is Zξ, and C is its covariance given y, averaged.
"""

import math
from fractions import Fraction

import numpy as np


def kron(left, right):
    """`np.kron` of matrices, without the overhead that would dominate small ones."""
    left = np.atleast_2d(left)
    return (left[:, None, :, None] * right[:, None]).reshape(len(left) * len(right), -1)


def heavy_ball(gamma):
    """Return (step, k) ↦ T, u, c, with z ← T z + u ĝ(cᵀz) and ĝ minus the gradient."""

    def coefficients(step, k):
        g = gamma(k) if callable(gamma) else gamma
        return [[1, step * g], [0, g]], [step, 1], [1, 0]

    return coefficients


def nesterov(gamma):
    return lambda step, k: ([[1, step * gamma**2], [0, gamma]], [step * (1 + gamma), 1], [1, 0])


def plain(step, k):
    return [[1]], [step], [1]


def cosine(steps, warmup=0):
    def factor(k):
        if k < warmup:
            return (k + 1) / warmup
        return (1 + math.cos(math.pi * (k - warmup) / (steps - warmup))) / 2

    return factor


def linear(steps, warmup=0, hold=0):
    return lambda k: (
        (k + 1) / warmup if k < warmup else min(1, (steps - k) / (steps - warmup - hold))
    )


class Method:
    """A rule with its step, batch factor q, and any decay, schedule, average and row chances."""

    def __init__(self, rule, step, q, *, decay=0, factor=None, tail=None, ema=None, chances=None):
        self.rule, self.step, self.q, self.decay = rule, step, q, decay
        self.factor, self.tail, self.ema, self.chances = factor, tail, ema, chances

    def coefficients(self, k):
        """Return T, u and c, with one more slot for the average's running total."""
        step = self.step * (self.factor(k) if self.factor else 1)
        T, u, c = (np.array(part, dtype=float) for part in self.rule(step, k))
        T = T - self.decay * np.outer(u, c)
        keep, take = (1, 1) if self.ema is None else (self.ema, 1 - self.ema)
        whole = np.diag(np.full(len(T) + 1, float(keep)))
        whole[:-1, :-1], whole[-1, :-1] = T, take * T[0]
        return whole, np.append(u, take * u[0]), np.append(c, 0)

    def row_weights(self, n):
        return np.ones(n) if self.chances is None else np.sum(self.chances) / (n * self.chances)

    def window_start(self, k):
        return math.floor((1 - Fraction(str(self.tail))) * k) if self.tail else 0

    def moments(self, X, L, counts):
        """Return the Z and the C of what is reported, after each of `counts` steps."""
        n, p = X.shape
        S, drive = X.T @ X / n, X.T @ L / n
        weights = self.row_weights(n)
        size = len(self.coefficients(0)[1]) * p
        Z, C = np.zeros((size, L.shape[1])), np.zeros((size, size))
        total = slice(size - p, size)
        shown = total if self.tail or self.ema is not None else slice(p)
        # For each open window: the total's Z and C at its start, and its covariance with the state.
        windows, reports = {}, {}
        for k in range(max(counts) + 1):
            for count in counts:
                if self.window_start(count) == k:
                    windows[count] = Z[total], C[total, total], C[:, total]
            if k in counts:
                Z0, C0, cross = windows.pop(k)
                width = max(k - self.window_start(k), 1) if self.tail else 1
                spread = C[shown, shown] + C0 - cross[shown] - cross[shown].T
                reports[k] = (Z[shown] - Z0) / width, spread / width**2
            if k == max(counts):
                break
            T, u, c = self.coefficients(k)
            push, point = kron(u[:, None], np.eye(p)), kron(c, np.eye(p))
            F = kron(T, np.eye(p)) - kron(np.outer(u, c), S)
            residual, M = L - X @ (point @ Z), point @ C @ point.T
            squares = np.sum(residual**2, axis=1) + np.sum(X @ M * X, axis=1)
            gradient = X.T @ residual / n
            noise = (X.T * (weights * squares)) @ X / n - gradient @ gradient.T - S @ M @ S
            Z = F @ Z + push @ drive
            C = F @ C @ F.T + self.q * push @ noise @ push.T
            C = (C + C.T) / 2
            if self.tail:
                windows = {key: (Z0, C0, F @ cross) for key, (Z0, C0, cross) in windows.items()}
        return [np.array(part) for part in zip(*(reports[count] for count in counts), strict=True)]

    def moments_by_squaring(self, X, L, counts):
        """The same for a constant rule and a tiny X, at any count.

        The second moment of (state, ξ), flattened, moves by one matrix 1 + E, and so does that of
        the mean. Powers come from E ← 2E + E², in long double.
        """
        X, L = X.astype(np.longdouble), L.astype(np.longdouble)
        (n, p), m = X.shape, L.shape[1]
        T, u, c = self.coefficients(0)
        size = len(u) * p
        push = np.vstack([kron(u[:, None], np.eye(p)), np.zeros((m, p))])
        residuals = np.hstack([-X @ kron(c, np.eye(p)), L])
        change = push @ X.T @ residuals / n
        of_gradient = kron(change, change)
        change[:size, :size] += kron(T - np.eye(len(T)), np.eye(p))
        one = np.eye(size + m)
        rows = [np.outer(push @ x, residual) for x, residual in zip(X, residuals, strict=True)]
        weighted = zip(self.row_weights(n), rows, strict=True)
        noise = sum(weight * kron(row, row) for weight, row in weighted) / n - of_gradient
        E = kron(change, one) + kron(one, change) + kron(change, change) + self.q * noise
        i, j = np.triu_indices(size + m)
        upper, lower = i * (size + m) + j, j * (size + m) + i
        E = E[upper][:, upper] + E[upper][:, lower] * (i != j)
        is_total = (size - p <= np.arange(size + m)) & (np.arange(size + m) < size)
        shown = slice(size - p, size) if self.tail or self.ema is not None else slice(p)
        starts = [self.window_start(count) for count in counts]
        widths = [count - start for count, start in zip(counts, starts, strict=True)]
        states = np.tile(((i == j) & (i >= size)).astype(np.longdouble), (len(counts), 1))
        states = advance(E, states, starts) * ~(is_total[i] | is_total[j])
        second = np.zeros((len(counts), size + m, size + m), dtype=np.longdouble)
        second[:, i, j] = second[:, j, i] = advance(E, states, widths)
        scale = np.maximum(widths, 1.0)[:, None, None] if self.tail else 1
        Z = second[:, shown, size:] / scale
        C = second[:, shown, shown] / scale**2 - Z @ Z.transpose(0, 2, 1)
        return Z.astype(float), C.astype(float)


def advance(E, states, counts):
    states = states.copy()
    for bit in range(max(counts).bit_length()):
        for index, count in enumerate(counts):
            if count >> bit & 1:
                states[index] += E @ states[index]
        E = 2 * E + E @ E
    return states


def risk_parts(moments, X, signal, noise, weights, counts):
    """Return bias and the variances by metric, where β₀ = `signal` ξ and η = `noise` ξ′."""
    k = signal.shape[1]
    Z, C = moments(X, np.hstack([X @ signal, noise]), counts)
    missed, spread = Z[..., :k] - signal, Z[..., k:]
    matrices = {
        "bias": missed @ missed.transpose(0, 2, 1),
        "variance": spread @ spread.transpose(0, 2, 1) + C,
        "algorithmic_variance": C,
    }
    return {
        (quantity, metric): np.einsum("ab,tab->t", W, M)
        for metric, W in weights.items()
        for quantity, M in matrices.items()
    }


def errors(moments, X, y, row_sets, counts):
    """Return the expected mean squared error on each (X, y) of `row_sets`."""
    Z, C = moments(X, y[:, None], counts)
    return [
        np.mean((v - Z[..., 0] @ A.T) ** 2, axis=1) + np.einsum("ia,tab,ib->t", A, C, A) / len(A)
        for A, v in row_sets
    ]


def spectral_radius(method, X):
    """Return that of the dense map of a constant rule's second moments, for X of full rank."""
    (n, p), (T, u, c) = X.shape, method.coefficients(0)
    T, feedback = kron(T[:-1, :-1], np.eye(p)), np.outer(u[:-1], c[:-1])
    mean = kron(feedback, X.T @ X / n)
    rows = [kron(feedback, np.outer(x, x)) for x in X]
    weighted = zip(method.row_weights(n), rows, strict=True)
    noise = sum(weight * kron(row, row) for weight, row in weighted) / n - kron(mean, mean)
    return np.abs(np.linalg.eigvals(kron(T - mean, T - mean) + method.q * noise)).max()
