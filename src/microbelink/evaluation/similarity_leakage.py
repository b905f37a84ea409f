"""Detection of a user-supplied similarity that was computed from the associations under test."""

from collections.abc import Callable

import numpy as np

from microbelink.data.dataset import Dataset
from microbelink.similarity.profiles import apply_logistic_transform, compute_cosine_similarity, compute_gaussian_kernel
from microbelink.utils.errors import InputError

_ROUNDING_TOLERANCE = 0.0051
"""The largest error of a value that was rounded to two decimals, with a small margin."""
_CORRELATION_THRESHOLD = 0.999
_MIN_NODES_FOR_CORRELATION = 10


def _compute_logistic_gaussian_kernel(profiles: np.ndarray) -> np.ndarray:
    return apply_logistic_transform(compute_gaussian_kernel(profiles))


_KERNEL_FUNCTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "Gaussian profile kernel": compute_gaussian_kernel,
    "cosine similarity": compute_cosine_similarity,
    "logistic of the Gaussian profile kernel": _compute_logistic_gaussian_kernel,
}


def _matches_kernel(similarity: np.ndarray, kernel: np.ndarray) -> bool:
    """Return whether `similarity` equals `kernel` up to rounding or rescaling, ignoring the uninformative diagonal."""
    upper_triangle_mask = np.triu(np.ones(similarity.shape, bool), 1)
    kernel_values = kernel[upper_triangle_mask]
    similarity_values = similarity[upper_triangle_mask]
    if not len(kernel_values) or np.ptp(similarity_values) == 0 or np.ptp(kernel_values) == 0:
        return False
    is_correlated = (
        len(similarity) >= _MIN_NODES_FOR_CORRELATION
        and np.corrcoef(kernel_values, similarity_values)[0, 1] > _CORRELATION_THRESHOLD
    )
    return bool(is_correlated or np.abs(kernel_values - similarity_values).max() < _ROUNDING_TOLERANCE)


def require_leak_free_similarity(data: Dataset) -> None:
    """Raise InputError if a user-supplied similarity of `data` is a kernel of its association matrix."""
    for axis, nodes, profiles in (("disease", data.diseases, data.matrix), ("microbe", data.microbes, data.matrix.T)):
        if nodes.user_similarity is None:
            continue
        covered_mask = nodes.user_similarity.index.get_indexer(nodes.names) >= 0
        covered_names = nodes.names[covered_mask]
        similarity = nodes.user_similarity.loc[covered_names, covered_names].to_numpy()
        for kernel_name, compute_kernel in _KERNEL_FUNCTIONS.items():
            if _matches_kernel(similarity, compute_kernel(profiles)[np.ix_(covered_mask, covered_mask)]):
                raise InputError(
                    f"`{axis}_similarity` is the {kernel_name} of this data, test pairs included, so it would leak "
                    "the test labels. Omit it: models recompute such kernels from each training set."
                )
