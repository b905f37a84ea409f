"""Findings grouped into signatures. A signature is what one study reports for one disease at one site."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from microbelink.data.dataset import Dataset


@dataclass(frozen=True)
class Signatures:
    """A table with one row per signature.

    Attributes:
        report_matrix: A signature-by-microbe matrix, with 1 where the microbe is reported.
        direction_matrix: The same matrix with 1 for increased, -1 for decreased, and 0 for no direction or both.
        disease_indices: The network row of each signature's disease.
        site_indices: Indices into `Dataset.findings.sites`. The length of that list denotes no site.
        study_indices: The consecutive index of each signature's study, from `get_study_and_site_indices`.
        years: The publication year of each signature, or NaN.
        first_record_indices: The index of each signature's first finding.
    """

    report_matrix: sparse.csr_array
    direction_matrix: sparse.csr_array
    disease_indices: np.ndarray
    site_indices: np.ndarray
    study_indices: np.ndarray
    years: np.ndarray
    first_record_indices: np.ndarray

    def __len__(self) -> int:
        return len(self.disease_indices)

    def take(self, indices: np.ndarray) -> "Signatures":
        """Return the signatures at `indices`."""
        return Signatures(*(column[indices] for column in vars(self).values()))


def build_indicator_matrix(group_indices: np.ndarray, group_count: int) -> sparse.csr_array:
    """Return a matrix with `group_count` rows, whose product with another matrix sums its rows by `group_indices`."""
    member_count = len(group_indices)
    coordinates = (group_indices, np.arange(member_count))
    return sparse.csr_array((np.ones(member_count), coordinates), (group_count, member_count))


def get_study_and_site_indices(data: Dataset, record_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the study index and the site index of each finding of `data` at `record_indices`.

    The studies of these findings are numbered consecutively, and the sites as in `Signatures.site_indices`.
    """
    study_indices = data.findings.study_indices[record_indices]
    consecutive_indices = np.cumsum(np.bincount(study_indices) > 0) - 1
    index_by_site = {site: index for index, site in enumerate(data.findings.sites)}
    site_indices = np.array([index_by_site.get(site, len(index_by_site)) for site in data.tables.contrasts.site], int)
    return consecutive_indices[study_indices], site_indices[data.findings.contrast_indices[record_indices]]


def build_signatures(data: Dataset, record_mask: np.ndarray | None = None, by_study: bool = True) -> Signatures:
    """Group the findings of a Dataset into signatures.

    Args:
        data: The Dataset.
        record_mask: A mask of the findings to include, or None for all.
        by_study: Whether to group by study, disease and site. Otherwise each disease has one signature.

    Returns:
        The signatures, with their sparse report and direction matrices.
    """
    disease_count, microbe_count = data.shape
    network = data.network
    record_indices = np.arange(len(network.disease_indices)) if record_mask is None else np.flatnonzero(record_mask)
    disease_indices = network.disease_indices[record_indices]
    microbe_indices = network.microbe_indices[record_indices]
    study_indices, site_indices = get_study_and_site_indices(data, record_indices)
    if by_study:
        key_shape = (len(data.tables.studies), disease_count, len(data.findings.sites) + 1)
        keys = np.ravel_multi_index((study_indices, disease_indices, site_indices), key_shape)
    else:
        keys = disease_indices
    _, first_indices, signature_indices = np.unique(keys, return_index=True, return_inverse=True)

    def build_sign_matrix(values: np.ndarray) -> sparse.csr_array:
        """Return the sign of the sum of `values` for each signature and microbe."""
        shape = (len(first_indices), microbe_count)
        return sparse.csr_array((values.astype(float), (signature_indices, microbe_indices)), shape).sign()

    first_record_indices = record_indices[first_indices]
    return Signatures(
        report_matrix=build_sign_matrix(np.ones(len(record_indices))),
        direction_matrix=build_sign_matrix(data.findings.signs[record_indices]),
        disease_indices=disease_indices[first_indices],
        site_indices=site_indices[first_indices],
        study_indices=study_indices[first_indices],
        years=data.findings.years[first_record_indices],
        first_record_indices=first_record_indices,
    )


def compute_site_proportions(
    disease_indices: np.ndarray, site_indices: np.ndarray, shape: tuple[int, int]
) -> np.ndarray:
    """Return the proportion of each disease's signatures at each site.

    A disease with no signature gets the proportions of all signatures.

    Args:
        disease_indices: The disease of each signature.
        site_indices: The site of each signature.
        shape: The number of diseases and the number of sites.
    """
    counts = np.zeros(shape)
    np.add.at(counts, (disease_indices, site_indices), 1)
    unstudied_mask = ~counts.any(axis=1)
    counts[unstudied_mask] = counts.sum(axis=0) if len(disease_indices) else 1
    return counts / counts.sum(axis=1, keepdims=True)
