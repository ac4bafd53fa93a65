"""One-pass moments on a Gaussian population, stepped for every eigenvalue.

It shares no code with sgsim. Each direction keeps the second moment of (state, its signal).
"""

import numpy as np
from stepped import advance


def risk(method, s, squares, noise, counts):
    """Return each direction's mean squared error, for a `stepped.Method` whose q is 1/m or 0."""
    size = len(method.coefficients(0)[1])
    shown = size - 1 if method.tail or method.ema is not None else 0
    whole = np.zeros((len(s), size + 1, size + 1), dtype=np.longdouble)
    whole[:, -1, -1] = squares
    windows, reports = {}, {}
    for k in range(max(counts) + 1):
        for count in counts:
            if method.window_start(count) == k:
                windows[count] = whole[:, size - 1, size - 1], whole[:, :, size - 1 : size]
        if k in counts:
            before, cross = windows.pop(k)
            width = max(k - method.window_start(k), 1) if method.tail else 1
            square = (whole[:, shown, shown] + before - 2 * cross[:, shown, 0]) / width**2
            product = (whole[:, shown, -1] - cross[:, -1, 0]) / width
            reports[k] = (square - 2 * product + squares).astype(float)
        if k == max(counts):
            break
        T, u, c = method.coefficients(k)
        push, error = np.append(u, 0), np.append(-c, 1)
        F = np.eye(size + 1, dtype=np.longdouble)
        F[:size, :size] = T
        F = F + s[:, None, None] * np.outer(push, error)
        missed = whole @ error @ error
        spread = method.q * (s * s * missed + (s @ missed + noise) * s)
        whole = F @ whole @ F.transpose(0, 2, 1) + spread[:, None, None] * np.outer(push, push)
        if method.tail:
            windows = {key: (before, F @ cross) for key, (before, cross) in windows.items()}
    return np.array([reports[count] for count in counts])


def plain_risk_by_squaring(s, squares, noise, step, q, counts):
    """The same for plain SGD at any count: v ← v + E v, squared as E ← 2E + E²."""
    size = len(s)
    E = np.zeros((size + 1, size + 1))
    E[:size, :size] = np.diag(-2 * step * s + (1 + q) * (step * s) ** 2)
    E[:size] += q * step**2 * np.outer(s, np.append(s, noise))
    states = np.tile(np.append(squares, 1.0), (len(counts), 1))
    for bit in range(max(counts).bit_length()):
        for index, count in enumerate(counts):
            if count >> bit & 1:
                states[index] += E @ states[index]
        E = 2 * E + E @ E
    return states[:, :size]


def risk_by_squaring(method, s, squares, counts):
    """The noiseless `risk` of any constant rule at any count, for a few eigenvalues."""
    T, u, c = method.coefficients(0)
    size, p = len(u) + 1, len(s)
    push, error = np.append(u, 0), np.append(-c, 1)
    E = np.kron(
        method.q * (np.outer(s, s) + np.diag(s**2)),
        np.outer(np.kron(push, push), np.kron(error, error)),
    )
    E, one = E.astype(np.longdouble), np.eye(size)
    for a in range(p):
        D = np.pad(T - np.eye(size - 1), (0, 1)) + np.longdouble(s[a]) * np.outer(push, error)
        own = slice(a * size**2, (a + 1) * size**2)
        E[own, own] += np.kron(D, one) + np.kron(one, D) + np.kron(D, D)
    second = np.zeros((len(counts), p, size, size), dtype=np.longdouble)
    second[..., -1, -1] = squares
    starts = [method.window_start(count) for count in counts]
    widths = [count - start for count, start in zip(counts, starts, strict=True)]
    second = advance(E, second.reshape(len(counts), -1), starts).reshape(second.shape)
    second[..., -2, :] = second[..., -2] = 0  # the window's total starts afresh
    second = advance(E, second.reshape(len(counts), -1), widths).reshape(second.shape)
    missed = np.zeros((len(counts), size), dtype=np.longdouble)
    shown = -2 if method.tail or method.ema is not None else 0
    missed[:, shown], missed[:, -1] = 1 / np.longdouble(widths) if method.tail else 1, -1
    return np.einsum("ti,taij,tj->ta", missed, second, missed).astype(float)
