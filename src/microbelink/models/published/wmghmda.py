"""WMGHMDA (Long and Luo 2019, doi:10.1186/s12859-019-3066-0): weighted meta-graphs."""

import math
from dataclasses import replace

import numpy as np

from microbelink.data.dataset import Dataset
from microbelink.models.base import MatrixScorer, MetaPath, Model, Scorer
from microbelink.models.parameters import parameter
from microbelink.models.published.matrix_operations import add_to_diagonal, build_microbe_profiles
from microbelink.models.published.metagraph_equation import FixedPointEquation
from microbelink.models.published.metagraph_solver import solve_fixed_point
from microbelink.similarity.normalization import compute_reciprocal, normalize_symmetrically
from microbelink.similarity.priors import compute_disease_prior, compute_microbe_prior
from microbelink.similarity.profiles import compute_gaussian_kernel, find_unique_rows
from microbelink.similarity.sparse_matrices import build_sparse_matrix, get_row_indices

META_GRAPH_LABELS = (
    "a: the reported link",
    "b: similar diseases with this microbe",
    "c: similar microbes in this disease",
    "d: similar microbes in similar diseases",
    "e: two paths through similar diseases",
    "f: two paths through similar microbes",
)
_MIN_PRIOR_WEIGHT = 1e-100
"""A smaller `beta` has no effect in double precision, and its reciprocal could overflow."""


class WMGHMDA(Model):
    """An iterated weighted sum over six types of meta-graph, a to f, between a disease and a microbe.

    Attributes:
        alpha: The weight of the disease prior. The Gaussian kernel has weight 1 - `alpha`.
        beta: The weight of the microbe prior. The Gaussian kernel has weight 1 - `beta`.
        mu: The weight of the meta-graphs. The known links have weight 1 - `mu`.
        gamma: The weight of the dual paths, which are types e and f.
        lambda1: The weight of type a.
        lambda2: The weight of type b.
        lambda3: The weight of type c.
        lambda4: The weight of type d.
        lambda5: The weight of type e.
        lambda6: The weight of type f.
        dual_path: "factor" multiplies the dual paths by `gamma`. "power" uses `gamma` as an exponent, as Eq. 18
            prints it. That form oscillates, so it runs for a fixed number of iterations.
        steps: The number of iterations of the "power" form.
        tolerance: The bound on the estimated relative error of every score in the "factor" form.
        max_iterations: The maximum number of iterations of the "factor" form.
    """

    supports_new_diseases = True
    supports_new_microbes = True
    has_additive_score = True
    square_matrix_count = 2

    alpha: float = parameter(0.6)
    beta: float = parameter(0.7)
    mu: float = parameter(0.9, ends="()")
    gamma: float = parameter(0.1)
    lambda1: float = parameter(0.35, tuned=False)
    lambda2: float = parameter(0.1, tuned=False)
    lambda3: float = parameter(0.1, tuned=False)
    lambda4: float = parameter(0.05, tuned=False)
    lambda5: float = parameter(0.2, tuned=False)
    lambda6: float = parameter(0.2, tuned=False)
    dual_path: str = parameter("factor", choices=("factor", "power"))
    steps: int = parameter(20, 1, math.inf)
    tolerance: float = parameter(3e-9, ends="()", tuned=False)
    max_iterations: int = parameter(200, 1, math.inf)

    def score(self, data: Dataset) -> np.ndarray:
        """Return the disease-by-microbe scores that Eq. 18 gives for `data`."""
        return _MetaGraphScorer(self, data).matrix

    def fit(self, data: Dataset) -> Scorer:
        """Return a scorer for `data` that can also decompose a score by meta-graph type."""
        return _MetaGraphScorer(self, data)


def _compute_disease_steps(data: Dataset, alpha: float) -> np.ndarray:
    """Return the normalized disease similarity of `data` minus the identity (Eqs. 8 and 19).

    The prior has weight `alpha`.
    """
    similarity = compute_gaussian_kernel(data.network.sparse_matrix)
    if alpha:
        prior = compute_disease_prior(data.diseases)
        similarity += alpha * (prior > 0) * (prior - similarity)
    return add_to_diagonal(normalize_symmetrically(similarity), -1)


def _compute_dual_path_terms(model: WMGHMDA, disease_paths: np.ndarray, microbe_paths: np.ndarray) -> list[np.ndarray]:
    """Return the terms of types e and f in Eq. 18 of `model`, from `disease_paths` and `microbe_paths`."""
    if model.dual_path == "factor":
        disease_term = model.gamma * disease_paths**2
        microbe_term = model.gamma * microbe_paths**2
    else:
        disease_term = (disease_paths**2) ** model.gamma
        microbe_term = (microbe_paths**2) ** model.gamma
    return [model.mu * model.lambda5 * disease_term, model.mu * model.lambda6 * microbe_term]


class _MicrobeClasses:
    """The normalized microbe similarity of `data` (Eqs. 9 and 20), over equivalence classes of microbes.

    Microbes are equivalent if they have the same link profile and no prior. The prior has weight `beta`.

    Attributes:
        class_indices: The class of each microbe.
        links: The sparse class-by-disease link matrix.
        weights: The square root of each class's size. This weighting keeps the similarity symmetric.
        steps: The weighted class-by-class similarity, minus the identity.
    """

    def __init__(self, data: Dataset, beta: float) -> None:
        microbe_count = data.shape[1]
        if beta:
            prior_indices, prior = compute_microbe_prior(data.microbes)
        else:
            prior_indices = np.arange(0)
            prior = np.zeros((0, 0))
        prior_count = len(prior_indices)
        no_prior_mask = np.ones(microbe_count, bool)
        no_prior_mask[prior_indices] = False
        (no_prior_indices,) = no_prior_mask.nonzero()
        profiles = build_microbe_profiles(data)
        representative_indices, profile_indices = find_unique_rows(profiles[no_prior_indices])
        self.class_indices = np.empty(microbe_count, int)
        self.class_indices[prior_indices] = np.arange(prior_count)
        self.class_indices[no_prior_indices] = prior_count + profile_indices
        class_profiles = profiles[np.concatenate([prior_indices, no_prior_indices[representative_indices]])]
        self.links = build_sparse_matrix(class_profiles)
        class_sizes = np.bincount(self.class_indices).astype(float)
        self.weights = np.sqrt(class_sizes)

        # Normalization cancels a common factor, so the prior is given weight 1, which saves a pass over it.
        prior_weight = float(beta > 0)
        kernel_weight = (1 - beta) / max(beta, _MIN_PRIOR_WEIGHT) if beta else 1
        mean_degree = len(data.network.linked_pairs[0]) / microbe_count
        similarity = compute_gaussian_kernel(self.links, mean_degree, scale=kernel_weight)
        similarity[:prior_count, :prior_count] += prior
        inverse_row_sums = compute_reciprocal(similarity @ class_sizes + prior_weight)
        scale = self.weights * np.sqrt(inverse_row_sums)
        similarity *= scale
        similarity *= scale[:, None]
        # The prior's unit diagonal applies to a microbe itself, and not to the other members of its class.
        self._prior_diagonal = prior_weight * inverse_row_sums
        self.steps = add_to_diagonal(similarity, self._prior_diagonal - 1)

    def compute_similarity_row(self, microbe_index: int) -> np.ndarray:
        """Return the normalized similarity of the microbe at `microbe_index` to every microbe."""
        class_index = self.class_indices[microbe_index]
        class_similarities = self.steps[class_index].copy()
        class_similarities[class_index] += 1 - self._prior_diagonal[class_index]
        similarities = (class_similarities / (self.weights * self.weights[class_index]))[self.class_indices]
        similarities[microbe_index] += self._prior_diagonal[class_index]
        return similarities


class _MetaGraphScorer(MatrixScorer):
    """WMGHMDA fitted to `data`. It retains both similarities in order to explain the scores."""

    model: WMGHMDA

    def __init__(self, model: WMGHMDA, data: Dataset) -> None:
        self._disease_steps = _compute_disease_steps(data, model.alpha)
        self._microbe_classes = _MicrobeClasses(data, model.beta)
        class_weights = self._microbe_classes.weights[:, None]
        links = self._microbe_classes.links
        link_rows = get_row_indices(links)
        source_term = np.zeros(links.shape)
        source_term[link_rows, links.indices] = (1 - model.mu) * class_weights[link_rows, 0]
        linear_lambdas = (model.lambda1, model.lambda2, model.lambda3, model.lambda4)
        quadratic_lambdas = (model.lambda5, model.lambda6)
        equation = FixedPointEquation(
            disease_steps=self._disease_steps,
            microbe_steps=self._microbe_classes.steps,
            linear_weights=[model.mu * weight for weight in linear_lambdas],
            quadratic_weights=[model.mu * weight * model.gamma / class_weights for weight in quadratic_lambdas],
            source_term=source_term,
        )
        if model.dual_path == "factor":
            scores = solve_fixed_point(equation, links, model.tolerance, model.max_iterations)
        else:
            link_count = len(data.network.linked_pairs[0])
            scores = source_term / (1 - model.mu) / max(link_count, 1)
            linear_equation = replace(equation, quadratic_weights=[np.zeros_like(class_weights)] * 2)
            for _ in range(model.steps):
                disease_paths, microbe_paths = equation.compute_path_terms(scores)
                dual_paths = (
                    sum(_compute_dual_path_terms(model, disease_paths / class_weights, microbe_paths / class_weights))
                    * class_weights
                )
                scores += linear_equation.compute_block_residual(scores, (disease_paths, microbe_paths)) + dual_paths
        scores /= class_weights
        super().__init__(model, data, scores.T.take(self._microbe_classes.class_indices, axis=1))

    def _compute_disease_similarity_row(self, row: int) -> np.ndarray:
        """Return the normalized similarity of the disease at `row` to every disease."""
        similarities = self._disease_steps[row].copy()
        similarities[row] += 1
        return similarities

    def build_meta_paths(self, row: int, column: int, site: str | None) -> list[MetaPath]:
        """Return the meta-paths of types b, c and d for (`row`, `column`). `site` is ignored.

        An instance of type e is a pair of type b instances, and one of type f is a pair of type c instances.
        """
        disease_weights = self._compute_disease_similarity_row(row)
        microbe_weights = self._microbe_classes.compute_similarity_row(column)
        disease_clause = "{disease} is like {other_disease}"
        microbe_clause = "{microbe} is like {other_microbe}"
        return [
            MetaPath(
                META_GRAPH_LABELS[1], disease_clause + ", in which {microbe} is {direction}", disease_weights, None
            ),
            MetaPath(
                META_GRAPH_LABELS[2], microbe_clause + ", which is {direction} in {disease}", None, microbe_weights
            ),
            MetaPath(
                META_GRAPH_LABELS[3],
                disease_clause + ", in which {other_microbe} is {direction}, and " + microbe_clause,
                disease_weights,
                microbe_weights,
            ),
        ]

    def compute_contributions(self, row: int, column: int, site: str | None) -> dict[str, float]:
        """Return the contribution of each meta-graph type to the score of (`row`, `column`). `site` is ignored.

        The contributions are the terms of Eq. 18 at its fixed point, after those that are linear in the pair's score
        are moved to the left-hand side. The remaining sums are over other diseases and microbes, as in Eqs. 11-16.
        The "power" form has no fixed point to decompose, so its result is empty.
        """
        model = self.model
        if model.dual_path == "power":
            return {}
        scores = self.matrix
        pair_score = scores[row, column]
        disease_weights = self._compute_disease_similarity_row(row)
        microbe_weights = self._microbe_classes.compute_similarity_row(column)
        disease_diagonal = disease_weights[row] - 1
        microbe_diagonal = microbe_weights[column] - 1
        disease_weights[row] = 0
        microbe_weights[column] = 0
        disease_path_sum = disease_weights @ scores[:, column]
        microbe_path_sum = scores[row] @ microbe_weights
        terms = [
            (1 - model.mu) * self.data.matrix[row, column],
            model.mu * (model.lambda2 + model.lambda4 * microbe_diagonal) * disease_path_sum,
            model.mu * (model.lambda3 + model.lambda4 * disease_diagonal) * microbe_path_sum,
            model.mu * model.lambda4 * (disease_weights @ scores @ microbe_weights),
            *_compute_dual_path_terms(
                model,
                disease_path_sum + disease_diagonal * pair_score,
                microbe_path_sum + microbe_diagonal * pair_score,
            ),
        ]
        damping = 1 - model.mu * (
            model.lambda1
            + model.lambda2 * disease_diagonal
            + model.lambda3 * microbe_diagonal
            + model.lambda4 * disease_diagonal * microbe_diagonal
        )
        return {label: float(term / damping) for label, term in zip(META_GRAPH_LABELS, terms, strict=True)}
