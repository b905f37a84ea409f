"""A correlation matrix in low-rank form, and normal draws from it."""

import numpy as np

_MAX_COMMUNALITY = 0.98


def compute_loadings(correlations: np.ndarray, factor_count: int) -> np.ndarray:
    """Return the first `factor_count` principal components of `correlations` as columns, with row norms below 1."""
    eigenvalues, eigenvectors = np.linalg.eigh(correlations)
    leading_indices = np.argsort(-eigenvalues)[:factor_count]
    loadings = eigenvectors[:, leading_indices] * np.sqrt(np.maximum(eigenvalues[leading_indices], 0))
    loadings *= np.where(loadings.sum(axis=0) < 0, -1, 1)
    communality = (loadings**2).sum(axis=1, keepdims=True)
    return loadings / np.sqrt(np.maximum(communality / _MAX_COMMUNALITY, 1))


def draw_correlated_normals(loadings: np.ndarray, draw_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return `draw_count` rows of standard normals, with the correlations `loadings @ loadings.T` between columns.

    The random numbers are drawn from `rng`.
    """
    factors = rng.standard_normal((draw_count, loadings.shape[1]), np.float32)
    unique_standard_deviation = np.sqrt(np.maximum(1 - (loadings**2).sum(axis=1), 0)).astype(np.float32)
    draws = rng.standard_normal((draw_count, len(loadings)), np.float32)
    draws *= unique_standard_deviation
    draws += factors @ loadings.T.astype(np.float32)
    return draws


def draw_normal_mixture(loadings: np.ndarray, draw_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return `draw_count` rows of standard normals from `rng`, divided equally among the components of `loadings`.

    `loadings` has the axes component, variable and factor.
    """
    draw_counts = np.bincount(np.arange(draw_count) % len(loadings), minlength=len(loadings))
    draws = [
        draw_correlated_normals(component_loadings, component_draw_count, rng)
        for component_loadings, component_draw_count in zip(loadings, draw_counts, strict=True)
    ]
    return np.vstack(draws)
