"""Assertions and designs that several test files use."""

import numpy as np


def assert_curve(actual, expected, tolerance=1e-6):
    """The solver's promise: every error is within `tolerance` of the curve's running maximum."""
    allowed = tolerance * np.maximum.accumulate(np.abs(expected))
    np.testing.assert_array_less(np.abs(actual - expected), allowed + 1e-300)


def assert_mean(samples, expected, sigmas=4.5):
    """The mean over the first axis is within `sigmas` standard errors of `expected`."""
    stderr = samples.std(axis=0, ddof=1) / np.sqrt(len(samples))
    np.testing.assert_array_less(np.abs(samples.mean(axis=0) - expected), sigmas * stderr + 1e-12)


def correlated(rng, n, p, correlation=0.5):
    shared = np.sqrt(correlation) * rng.standard_normal((n, 1))
    return np.sqrt(1 - correlation) * rng.standard_normal((n, p)) + shared
