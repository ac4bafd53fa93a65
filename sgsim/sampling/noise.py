"""Gaussian noise with the covariance of one row's gradient, with no square root in any step."""

import abc
from collections.abc import Sequence

import numpy as np

from sgsim.checks import Array
from sgsim.problem import Design, Problem

# From so many rows, and up to this rank, `_TallNoise` repays its set-up within about 100 steps.
_TALL_ROWS, _TALL_RANK = 10_000, 30
_PRODUCTS_AT_ONCE = 1 << 18
# A variance below this share of the largest is rounding error, which a square root would magnify.
_NO_VARIANCE = 1e-14
# Likewise a squared residual far below this share of y's is not scaled up, lest it steer the runs.
_LEAST_RESIDUAL = 1e-12


class Noise(abc.ABC):
    """The noise of runs on `responses`, whose best fits are `fits`. `runs` selects some of them."""

    #: The normals that one kick takes, and the factor that kicks still lack.
    width: int
    scale = 1.0

    def __init__(self, problem: Problem, responses: Array) -> None:
        self.fits = problem.best_fit(responses)

    @abc.abstractmethod
    def draw(self, runs: slice, rngs: Sequence[np.random.Generator], kicks: int) -> Array:
        """Return what is random in so many kicks, with shape (runs, kicks, width)."""

    @abc.abstractmethod
    def kick(self, runs: slice, states: Array, draws: Array) -> Array:
        """Return each run's noise at its state, in the problem's basis, as a new array."""

    def _normals(self, rngs: Sequence[np.random.Generator], kicks: int, centre: bool) -> Array:
        from sgsim.sampling.normals import fill

        normals = np.empty((len(rngs), kicks, self.width))
        for rng, own in zip(rngs, normals, strict=True):
            fill(rng, own, centre)
        return normals


def gradient_noise(problem: Problem, responses: Array) -> Noise:
    """Return the quickest form. Only the problem decides, so that its seeds alone fix a run."""
    if not isinstance(problem, Design):
        return _FreshNoise(problem, responses)
    if problem.n >= _TALL_ROWS and problem.rank <= _TALL_RANK:
        return _TallNoise(problem, responses)
    return _RowNoise(problem, responses)


class _RowNoise(Noise):
    """Aᵀ(res ∘ (z - mean z))/√n has that covariance."""

    def __init__(self, design: Design, responses: Array) -> None:
        super().__init__(design, responses)
        self._rows, self._responses = design.spectrum.rows, responses
        self.width, self.scale = design.n, design.n**-0.5

    def draw(self, runs: slice, rngs: Sequence[np.random.Generator], kicks: int) -> Array:
        return self._normals(rngs, kicks, centre=True)

    def kick(self, runs: slice, states: Array, draws: Array) -> Array:
        residuals = states @ self._rows.T
        np.subtract(self._responses[runs], residuals, out=residuals)
        residuals *= draws
        return residuals @ self._rows


class _TallNoise(Noise):
    """The distribution of `_RowNoise`, at a cost for each kick that does not depend on n.

    Write row i as √s ∘ uᵢ, and its residual at the best fit as ρeᵢ, where u and e have unit mean
    squares. Its residual at β is (uᵢ, eᵢ)·d, with d = (√s ∘ (fit - β), ρ). So `_RowNoise` is
    √s ∘ Md, where M = Σᵢ (zᵢ - mean z) uᵢ (uᵢ, eᵢ)ᵀ/√n does not depend on β. M's r(r + 3)/2
    distinct entries are Gaussian, and their covariance is that of the same products over the rows.
    """

    def __init__(self, design: Design, responses: Array) -> None:
        super().__init__(design, responses)
        rank = design.rank
        self._design, self._root_s = design, np.sqrt(design.eigenvalues)
        self._pairs = first, second = np.triu_indices(rank, m=rank + 1)
        self.width = len(first)
        places = np.zeros((rank + 1, rank + 1), dtype=int)
        places[first, second] = places[second, first] = np.arange(self.width)
        self._places = places[:rank]

        sizes, self._roots = [], []
        for run, (y, fit) in enumerate(zip(responses, self.fits, strict=True)):
            if run == 0 or not np.array_equal(y, responses[run - 1]):
                residual = y - design.spectrum.rows @ fit
                size = np.sqrt(np.mean(residual**2) + _LEAST_RESIDUAL * np.mean(y**2))
                root = self._covariance_root(residual / (size or 1))
            sizes.append(size)
            self._roots.append(root)
        self._sizes = np.array(sizes)

    def _covariance_root(self, e: Array) -> Array:
        """Return the symmetric root, which unlike other factors has no arbitrary signs."""
        n, U, (first, second) = len(e), self._design.spectrum.U, self._pairs
        # U's columns are orthonormal, and orthogonal to e, which gives the products' means.
        means, covariance = (first == second)[:, None], np.zeros((self.width, self.width))
        length = _PRODUCTS_AT_ONCE // self.width
        for start in range(0, n, length):
            rows = slice(start, start + length)
            factors = np.vstack([np.sqrt(n) * U[rows].T, e[rows]])
            products = factors[first] * factors[second] - means
            covariance += products @ products.T / n
        variances, axes = np.linalg.eigh(covariance)
        variances[variances < _NO_VARIANCE * variances[-1]] = 0
        root: Array = axes * np.sqrt(variances) @ axes.T
        return root

    def draw(self, runs: slice, rngs: Sequence[np.random.Generator], kicks: int) -> Array:
        normals = self._normals(rngs, kicks, centre=False)
        for own, root in zip(normals, self._roots[runs], strict=True):
            own[:] = own @ root
        return normals

    def kick(self, runs: slice, states: Array, draws: Array) -> Array:
        d = np.column_stack([self._root_s * (self.fits[runs] - states), self._sizes[runs]])
        kicks: Array = self._root_s * np.vecdot(draws.take(self._places, axis=1), d[:, None])
        return kicks


class _FreshNoise(Noise):
    """With g the gradient and R the mean squared residual, g z₀ + (R S)^½ z has that covariance."""

    def __init__(self, population: Problem, responses: Array) -> None:
        super().__init__(population, responses)
        self._s, self._noise = population.eigenvalues, population.noise_variance
        self.width = population.rank + 1

    def draw(self, runs: slice, rngs: Sequence[np.random.Generator], kicks: int) -> Array:
        normals = self._normals(rngs, kicks, centre=False)
        normals[..., 1:] *= np.sqrt(self._s)
        return normals

    def kick(self, runs: slice, states: Array, draws: Array) -> Array:
        gaps = self.fits[runs] - states
        gradients = self._s * gaps
        sizes = np.sqrt(np.vecdot(gradients, gaps) + self._noise)
        kicks: Array = gradients * draws[:, :1] + sizes[:, None] * draws[:, 1:]
        return kicks
