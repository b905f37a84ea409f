"""A preconditioned solver for the fixed point of WMGHMDA's iteration (Eq. 18).

Each similarity matrix is approximately its diagonal plus a few leading eigenvectors. Inverting the linear part of the
iteration on that approximation gains over two digits per step, where plain iteration gains half a digit. Steps only
need to be approximate, so they are computed in single precision. Iterative refinement gives the remaining digits: the
error of the scores satisfies an equation of the same form, whose source term is their residual in double precision.
The initial guess is as sparse as the links, so the first digits cost almost nothing.
"""

import math

import numpy as np
from scipy import sparse

from microbelink.models.published.matrix_operations import compute_max_magnitude
from microbelink.models.published.metagraph_equation import FixedPointEquation
from microbelink.similarity.sparse_matrices import get_row_indices, replace_values
from microbelink.utils.errors import ConvergenceError

_MAX_APPROXIMATION_RANK = 28
"""The maximum number of eigenvectors in the approximation of a similarity matrix."""
_RANK_TOLERANCE = 1e-8
"""Eigenvalues of a Gram matrix up to this fraction of the largest one are treated as 0."""
_PROBE_FREQUENCY = 30
"""The frequency step of the cosines that initialize subspace iteration."""
_MAGNITUDE_UPDATE_THRESHOLD = 0.1
"""After a relative change this small, the magnitudes of the scores are not recomputed."""
_MIN_RELATIVE_MAGNITUDE = 1e-6
"""Rounding in the largest score bounds the accuracy of any score below this fraction of it."""
_DIVERGENCE_THRESHOLD = 1e6
"""A score of this magnitude means that the iteration diverges."""
_MAX_CONVERGENCE_RATE = 0.9
"""The upper bound on the estimated ratio of successive changes."""
_FIRST_REFINEMENT_THRESHOLD = 2e-3
"""The predicted relative change at which the residual is first computed in double precision."""
_SINGLE_PRECISION_GAIN = 1e-6
"""The factor by which steps may shrink before their rounding error matters and the residual is computed again."""


class _LowRankApproximation:
    """A diagonal plus low-rank approximation of the matrix `steps`, found by subspace iteration from `initial_vectors`.

    Attributes:
        basis: The approximate leading eigenvectors, as columns.
        values: Three vectors in sequence: the diagonal of `steps` minus that of the low-rank part; its Rayleigh
            quotient for each eigenvector; and the eigenvalue of the approximation for each eigenvector.
        sections: The slice of `values` for each of those vectors.
    """

    def __init__(self, steps: np.ndarray, initial_vectors: np.ndarray) -> None:
        diagonal = steps.diagonal()[:, None].astype(np.float32)
        product = (steps @ initial_vectors - diagonal * initial_vectors).astype(float)
        squared_norms, rotation = np.linalg.eigh(product.T @ product)
        nonzero_mask = squared_norms > _RANK_TOLERANCE * squared_norms.max(initial=0)
        basis = (product @ (rotation[:, nonzero_mask] / np.sqrt(squared_norms[nonzero_mask]))).astype(np.float32)
        product = (steps @ basis - diagonal * basis).astype(np.float32, copy=False)
        # The low-rank part accounts for some of the diagonal, which must not be counted twice.
        low_rank_diagonal = np.vecdot(basis @ (basis.T @ product), basis)[:, None]
        low_rank_eigenvalues, rotation = np.linalg.eigh(basis.T @ (product + low_rank_diagonal * basis))
        self.basis = basis @ rotation
        diagonal = (diagonal - low_rank_diagonal)[:, 0]
        projected_diagonal = diagonal @ self.basis**2
        self.values = np.concatenate([diagonal, projected_diagonal, projected_diagonal + low_rank_eigenvalues])
        size, rank = basis.shape
        self.sections = (slice(size), slice(size, size + rank), slice(size + rank, None))


class _Preconditioner:
    """An approximate inverse of the negated Jacobian of the residual of `equation`, at its initial guess.

    It scales by the diagonals, corrects along the eigenvectors of each similarity, and then along both jointly.
    `scores` and `path_terms` are those of the initial guess, and `link_indices` are the coordinates of its nonzeros.
    """

    def __init__(
        self,
        equation: FixedPointEquation,
        scores: np.ndarray,
        path_terms: tuple[np.ndarray, np.ndarray],
        link_indices: tuple[np.ndarray, np.ndarray],
    ) -> None:
        # The probes are deterministic and equal for equivalent nodes, whose scores therefore stay tied at every step.
        log_diagonal = np.log1p(equation.disease_steps.diagonal()[:, None])
        probe_vectors = np.cos(log_diagonal * np.arange(_MAX_APPROXIMATION_RANK, dtype=np.float32) * _PROBE_FREQUENCY)
        diseases = _LowRankApproximation(equation.disease_steps, equation.disease_steps @ probe_vectors + probe_vectors)
        microbes = _LowRankApproximation(equation.microbe_steps, (path_terms[1] + scores) @ diseases.basis)
        self._disease_basis = diseases.basis
        self._microbe_basis = microbes.basis

        damping = equation.compute_damping(diseases.values, microbes.values[:, None])
        disease_diagonal, disease_quotients, disease_eigenvalues = diseases.sections
        microbe_diagonal, microbe_quotients, microbe_eigenvalues = microbes.sections
        disease_ratios = damping[:, disease_quotients] / damping[:, disease_eigenvalues]
        self._disease_gain = disease_ratios[microbe_diagonal] - 1
        self._microbe_gain = (
            damping[microbe_quotients, disease_diagonal] / damping[microbe_eigenvalues, disease_diagonal] - 1
        )
        self._joint_gain = disease_ratios[microbe_eigenvalues] / disease_ratios[microbe_quotients] - 1

        # Each score also depends on itself through the quadratic terms, which are small except at the links.
        rows, columns = link_indices
        link_damping = damping[link_indices]
        disease_weights, microbe_weights = equation.quadratic_weights
        quadratic_derivative = 2 * (
            disease_weights[rows, 0] * path_terms[0][link_indices] * diseases.values[columns]
            + microbe_weights[rows, 0] * path_terms[1][link_indices] * microbes.values[rows]
        )
        damping[link_indices] = np.maximum(link_damping - quadratic_derivative, link_damping / 2)
        self._diagonal_gain = 1 / damping[microbe_diagonal, disease_diagonal]

    def compute_step(self, residual: np.ndarray) -> np.ndarray:
        """Return the change of the scores that approximately cancels `residual`."""
        step = residual * self._diagonal_gain
        step += (step @ self._disease_basis * self._disease_gain) @ self._disease_basis.T
        projection = self._microbe_basis.T @ step
        correction = projection * self._microbe_gain
        correction += ((projection + correction) @ self._disease_basis * self._joint_gain) @ self._disease_basis.T
        step += self._microbe_basis @ correction
        return step


def _start_iteration(
    equation: FixedPointEquation, links: sparse.csr_array
) -> tuple[np.ndarray, np.ndarray, _Preconditioner]:
    """Return the initial guess for `equation`, its residual and the preconditioner.

    The guess solves the linear part of the equation for each of `links` in isolation.
    """
    rows = get_row_indices(links)
    columns = links.indices
    damping = equation.compute_damping(
        equation.disease_steps.diagonal()[columns], equation.microbe_steps.diagonal()[rows]
    )
    sparse_scores = replace_values(links, (equation.source_term[rows, columns] / damping).astype(np.float32))
    scores = np.zeros(links.shape, np.float32)
    scores[rows, columns] = sparse_scores.data
    path_terms = equation.compute_sparse_path_terms(sparse_scores)
    residual = equation.compute_block_residual(scores, path_terms)
    return scores, residual, _Preconditioner(equation, scores, path_terms, (rows, columns))


def _compute_inverse_magnitudes(scores: np.ndarray) -> np.ndarray | None:
    """Return the factors that convert changes of `scores` to relative changes, or None if `scores` diverge."""
    magnitudes = np.abs(scores, dtype=np.float32)
    max_magnitude = float(magnitudes.max())
    if not max_magnitude < _DIVERGENCE_THRESHOLD:  # The negation also catches NaN.
        return None
    magnitudes += (_MIN_RELATIVE_MAGNITUDE * max_magnitude) or 1
    return np.reciprocal(magnitudes, out=magnitudes)


def solve_fixed_point(
    equation: FixedPointEquation, links: sparse.csr_array, tolerance: float, max_iterations: int
) -> np.ndarray:
    """Solve `equation` by preconditioned iteration.

    Args:
        equation: The equation, in double precision.
        links: A matrix with a stored value wherever the source term is nonzero.
        tolerance: The bound on the estimated relative error of every score.
        max_iterations: The maximum number of steps.

    Returns:
        The scores P.

    Raises:
        ConvergenceError: The iteration diverges, or does not reach `tolerance` in `max_iterations` steps.
    """
    # The scores are `refined_scores` plus `correction`, which is the unknown of `error_equation`.
    error_equation = equation.float32_equation
    correction, residual, preconditioner = _start_iteration(error_equation, links)
    refined_scores = None
    inverse_magnitudes = None
    previous_change = None
    refinement_threshold = _FIRST_REFINEMENT_THRESHOLD
    for _ in range(max_iterations):
        step = preconditioner.compute_step(residual)
        correction += step
        relative_change = math.inf if inverse_magnitudes is None else compute_max_magnitude(step * inverse_magnitudes)
        if not relative_change <= _MAGNITUDE_UPDATE_THRESHOLD:
            inverse_magnitudes = _compute_inverse_magnitudes(
                correction if refined_scores is None else refined_scores + correction
            )
            if inverse_magnitudes is None:
                break
            relative_change = compute_max_magnitude(step * inverse_magnitudes)

        # The first step on each error equation is a poor predictor of the next one.
        is_stalled = previous_change is not None and relative_change >= _MAX_CONVERGENCE_RATE * previous_change
        if previous_change is None or is_stalled:
            convergence_rate = _MAX_CONVERGENCE_RATE
        else:
            convergence_rate = relative_change / previous_change
        predicted_change = relative_change * convergence_rate
        if refined_scores is not None and predicted_change / (1 - convergence_rate) <= tolerance:
            refined_scores += correction
            return refined_scores

        if predicted_change <= refinement_threshold or is_stalled:
            refined_scores = correction.astype(float) if refined_scores is None else refined_scores + correction
            error_equation = equation.build_error_equation(refined_scores)
            correction.fill(0)
            residual = error_equation.source_term
            refinement_threshold = predicted_change * _SINGLE_PRECISION_GAIN
            previous_change = None
        else:
            residual = error_equation.compute_residual(correction)
            previous_change = relative_change
    raise ConvergenceError(
        f"WMGHMDA did not converge to tolerance={tolerance:g} within max_iterations={max_iterations}. "
        "Increase max_iterations, or decrease mu, gamma or the weights lambda1 to lambda6."
    )
