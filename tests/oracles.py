"""Dense reference implementations of the formulas. Tests compare with them, and benchmarks time them."""

import numpy as np

MAX_ITERATIONS = 1000
CONVERGENCE_TOLERANCE = 1e-14
RELATIVE_TIE_TOLERANCE = 1e-10


def compute_ratio_or_zero(numerator, denominator):
    """Return `numerator` / `denominator`, with 0 where `denominator` is 0."""
    nonzero_mask = denominator != 0
    safe_denominator = np.where(nonzero_mask, denominator, 1)
    return np.where(nonzero_mask, numerator / safe_denominator, 0)


def normalize_rows(matrix):
    """Return `matrix` with each row divided by its sum."""
    return compute_ratio_or_zero(matrix, matrix.sum(axis=1, keepdims=True))


def normalize_symmetrically(matrix):
    """Return D^-1/2 `matrix` D^-1/2, where D is the diagonal matrix of the row sums."""
    row_sums = matrix.sum(axis=1)
    return compute_ratio_or_zero(matrix, np.sqrt(np.outer(row_sums, row_sums)))


def compute_gaussian_kernel(profiles):
    """Return the Gaussian interaction profile kernel of the rows of `profiles`."""
    squared_norms = (profiles**2).sum(axis=1)
    bandwidth = squared_norms.mean() or 1
    return np.exp(-(squared_norms[:, None] + squared_norms - 2 * profiles @ profiles.T) / bandwidth)


def compute_cosine_similarity(profiles):
    """Return the cosine similarity of the rows of `profiles`."""
    norms = np.linalg.norm(profiles, axis=1)
    return compute_ratio_or_zero(profiles @ profiles.T, np.outer(norms, norms))


def compute_wmghmda_scores(
    links,
    disease_prior,
    microbe_prior,
    alpha=0.6,
    beta=0.7,
    mu=0.9,
    gamma=0.1,
    lambdas=(0.35, 0.1, 0.1, 0.05, 0.2, 0.2),
    iteration_count=None,
):
    """Return the scores of WMGHMDA's Eq. 18 for `links`, iterated to convergence with `gamma` as a factor.

    If `iteration_count` is given, run that many iterations of the equation as printed, with `gamma` as an exponent.
    """
    disease_count, microbe_count = links.shape
    disease_kernel = compute_gaussian_kernel(links)
    disease_similarity = np.where(
        disease_prior > 0, alpha * disease_prior + (1 - alpha) * disease_kernel, disease_kernel
    )
    microbe_similarity = beta * microbe_prior + (1 - beta) * compute_gaussian_kernel(links.T)
    disease_weights = normalize_symmetrically(disease_similarity) - np.eye(disease_count)
    microbe_weights = normalize_symmetrically(microbe_similarity) - np.eye(microbe_count)
    lambda1, lambda2, lambda3, lambda4, lambda5, lambda6 = lambdas
    scores = links / max(links.sum(), 1)
    for _ in range(iteration_count or MAX_ITERATIONS):
        disease_paths = disease_weights @ scores
        microbe_paths = scores @ microbe_weights
        if iteration_count:
            dual_disease_paths = (disease_paths * disease_paths) ** gamma
            dual_microbe_paths = (microbe_paths * microbe_paths) ** gamma
        else:
            dual_disease_paths = gamma * disease_paths * disease_paths
            dual_microbe_paths = gamma * microbe_paths * microbe_paths
        meta_graph_sum = (
            lambda1 * scores
            + lambda2 * disease_paths
            + lambda3 * microbe_paths
            + lambda4 * disease_weights @ microbe_paths
            + lambda5 * dual_disease_paths
            + lambda6 * dual_microbe_paths
        )
        previous_scores = scores
        scores = mu * meta_graph_sum + (1 - mu) * links
        if not iteration_count and np.abs(scores - previous_scores).max() < CONVERGENCE_TOLERANCE:
            break
    return scores


def compute_prwhmda_scores(links, lam=0.6, gamma=0.5, eta=0.76, xi=0.79):
    """Return PRWHMDA's scores for `links`, from the full transition matrix over microbes and then diseases."""
    disease_count, microbe_count = links.shape
    transitions = np.block(
        [
            [(1 - lam) * normalize_rows(compute_cosine_similarity(links.T)), lam * normalize_rows(links.T)],
            [xi * normalize_rows(links), (1 - xi) * normalize_rows(compute_cosine_similarity(links))],
        ]
    )
    restart_distributions = np.hstack([(1 - eta) * normalize_rows(links), eta * np.eye(disease_count)]).T
    coefficients = np.eye(disease_count + microbe_count) - (1 - gamma) * transitions.T
    return np.linalg.solve(coefficients, gamma * restart_distributions)[:microbe_count].T


def count_higher_and_tied_scores(scores, negative_mask, cell):
    """Return the number of `scores` in `negative_mask` that exceed the score at `cell`, and the number tied with it."""
    positive_score = scores[cell]
    negative_scores = scores[negative_mask]
    tied_mask = np.abs(negative_scores - positive_score) <= RELATIVE_TIE_TOLERANCE * abs(positive_score)
    higher_mask = (negative_scores > positive_score) & ~tied_mask
    return int(higher_mask.sum()), int(tied_mask.sum())


def compute_loocv_rank(compute_scores, links, cell):
    """Return the global rank of the link at `cell`, after `compute_scores` is refitted to `links` without it."""
    training_links = links.copy()
    training_links[cell] = 0
    higher_count, tied_count = count_higher_and_tied_scores(compute_scores(training_links), links == 0, cell)
    return 1 + higher_count + tied_count / 2
