"""The features that predict whether the next paper on a disease reports a microbe.

Most are the logarithm of a report rate, or of its ratio to the site's rate. Each rate is shrunk toward a broader one.
"""

from functools import partial

import numpy as np

from microbelink.data.nodes import Nodes, cache_per_nodes
from microbelink.models.ensemble.features.base import FeatureRegistry, ModelFeature
from microbelink.models.ensemble.literature_statistics import (
    REPORT_PSEUDOCOUNT,
    SITE_PRIOR_STUDY_COUNT,
    LiteratureQueries,
    LiteratureStatistics,
)
from microbelink.ontology.taxonomy import RANKS
from microbelink.similarity.functional import load_sequenced_taxids
from microbelink.similarity.normalization import compute_reciprocal
from microbelink.similarity.priors import compute_microbe_prior
from microbelink.similarity.taxonomic import TaxonGroups, compute_taxonomic_relations
from microbelink.utils.memoization import cache_per_instance

SITE_CATEGORY = "studies at this site"
TREND_CATEGORY = "recent studies"
SITE_RELATED_TAXA_CATEGORY = "relatives at this site"
TAXON_TYPE_CATEGORY = "kind of taxon"
SIMILAR_STUDIES_CATEGORY = "similar studies and diseases"
MESH_CATEGORY = "neighbours in MeSH"
LINKED_RELATED_TAXA_CATEGORY = "relatives linked to this disease"
REPORTED_RANKS_CATEGORY = "ranks reported for this disease"
USER_SIMILARITY_CATEGORY = "your microbe similarity"
DISEASE_SPECIFIC_CATEGORIES = (
    SIMILAR_STUDIES_CATEGORY,
    MESH_CATEGORY,
    LINKED_RELATED_TAXA_CATEGORY,
    REPORTED_RANKS_CATEGORY,
    USER_SIMILARITY_CATEGORY,
)
REPORT_CATEGORIES = (
    SITE_CATEGORY,
    TREND_CATEGORY,
    SITE_RELATED_TAXA_CATEGORY,
    TAXON_TYPE_CATEGORY,
    *DISEASE_SPECIFIC_CATEGORIES,
)

# Offsets that keep the logarithm of a zero rate finite.
_RELATED_TAXA_RATE_OFFSET = 0.003
_COOCCURRENCE_RATE_OFFSET = 1e-4

# The weight, in studies or links, of the broader rate toward which a narrower one is shrunk.
_TREND_PRIOR_WEIGHT = 10
_SITE_RATE_PRIOR_WEIGHT = 3
_SIBLING_PRIOR_WEIGHT = 0.5
_FAMILY_PRIOR_WEIGHT = 1
_RANK_PRIOR_WEIGHT = 2

# The weight, in studies, of a study with a similarity of 1.
_MESH_STUDY_WEIGHT = 8
_SIMILAR_STUDY_WEIGHT = 5

_MESH_SIMILARITY_EXPONENT = 3
_HALF_LIFE_YEARS = 2
_RECONSTRUCTION_SCALE = 0.03
_NON_GENUS_RANKS = [rank for rank in (*RANKS[1:], "other rank") if rank != "genus"]

REPORT_FEATURES: FeatureRegistry[LiteratureQueries] = FeatureRegistry()


@REPORT_FEATURES.register_feature(SITE_CATEGORY)
def compute_site_rate(queries: LiteratureQueries) -> np.ndarray:
    """Return the log fraction of the studies at the sites of `queries` that report each microbe."""
    return np.log(queries.site_rate)


@cache_per_instance
def _compute_cooccurrence_rates(literature: LiteratureStatistics) -> np.ndarray:
    reports = literature.signatures.report_matrix
    # A two-step random walk: from a site's microbes to their signatures, and on to the microbes of those.
    signature_weights = literature.site_rates * compute_reciprocal(literature.report_frequency) @ reports.T
    return signature_weights * compute_reciprocal(reports.sum(axis=1)) @ reports


@REPORT_FEATURES.register_feature(SITE_CATEGORY)
def compute_site_cooccurrence(queries: LiteratureQueries) -> np.ndarray:
    """Return each microbe's log rate in the studies that report the microbes of the sites of `queries`."""
    cooccurrence_rates = _compute_cooccurrence_rates(queries.literature)
    return np.log(queries.mix_site_values(cooccurrence_rates) + _COOCCURRENCE_RATE_OFFSET)


@cache_per_instance
def _compute_clade_rates(literature: LiteratureStatistics) -> np.ndarray:
    reports = literature.signatures.report_matrix
    clade_reports = (reports + reports @ literature.taxonomic_relations.ancestors).sign()
    overall_rate = (clade_reports.sum(axis=0) + REPORT_PSEUDOCOUNT) / max(reports.shape[0], 1)
    report_counts = literature.site_signature_indicator @ clade_reports + SITE_PRIOR_STUDY_COUNT * overall_rate
    study_counts = literature.site_signature_indicator.sum(axis=1, keepdims=True) + SITE_PRIOR_STUDY_COUNT
    return report_counts / study_counts


@REPORT_FEATURES.register_feature(SITE_RELATED_TAXA_CATEGORY)
def compute_clade_rate(queries: LiteratureQueries) -> np.ndarray:
    """Return the log fraction of the studies at the sites of `queries` that report a microbe or its descendants."""
    return np.log(queries.mix_site_values(_compute_clade_rates(queries.literature)))


@cache_per_instance
def _compute_descendant_rates(literature: LiteratureStatistics) -> np.ndarray:
    return literature.site_rates @ literature.taxonomic_relations.ancestors


@REPORT_FEATURES.register_feature(SITE_RELATED_TAXA_CATEGORY)
def compute_descendant_rate(queries: LiteratureQueries) -> np.ndarray:
    """Return the log of the summed rates of each microbe's descendants at the sites of `queries`."""
    descendant_rates = _compute_descendant_rates(queries.literature)
    return np.log(queries.mix_site_values(descendant_rates) + _RELATED_TAXA_RATE_OFFSET)


@cache_per_instance
def _compute_parent_rates(literature: LiteratureStatistics) -> np.ndarray:
    return literature.site_rates @ literature.taxonomic_relations.parents.T


@REPORT_FEATURES.register_feature(SITE_RELATED_TAXA_CATEGORY)
def compute_parent_rate(queries: LiteratureQueries) -> np.ndarray:
    """Return the log rate of each microbe's parent taxon at the sites of `queries`."""
    parent_rates = _compute_parent_rates(queries.literature)
    return np.log(queries.mix_site_values(parent_rates) + _RELATED_TAXA_RATE_OFFSET)


@cache_per_instance
def _compute_log_recency_ratios(literature: LiteratureStatistics) -> np.ndarray:
    years = literature.signatures.years
    dated_mask = ~np.isnan(years)
    recency_weights = np.ones(len(years))
    if dated_mask.any():
        ages = years[dated_mask].max() - years[dated_mask]
        decay = 0.5 ** (ages / _HALF_LIFE_YEARS)
        recency_weights[dated_mask] = decay / decay.mean()
    recent_rate = literature.compute_report_rate(recency_weights, literature.overall_rate, _TREND_PRIOR_WEIGHT)
    unweighted_rate = literature.compute_report_rate(np.ones(len(years)), literature.overall_rate, _TREND_PRIOR_WEIGHT)
    return np.log(recent_rate / unweighted_rate)


@REPORT_FEATURES.register_feature(TREND_CATEGORY)
def compute_recency_trend(queries: LiteratureQueries) -> np.ndarray:
    """Return the log ratio of each microbe's recency-weighted rate to its rate in all the literature of `queries`."""
    return queries.select_microbes(_compute_log_recency_ratios(queries.literature))


@cache_per_nodes
def _compute_taxon_type_masks(microbes: Nodes) -> dict[str, np.ndarray]:
    """Return a mask of `microbes` for each rank but genus, and one of the taxa with a sequenced genome."""
    ranks = np.array([*RANKS, "other rank"])[compute_taxonomic_relations(microbes).rank_indices]
    masks = {rank: ranks == rank for rank in _NON_GENUS_RANKS}
    masks["sequenced taxon"] = np.isin(microbes.taxids.to_numpy(int, na_value=0), load_sequenced_taxids())
    return masks


def _compute_taxon_type_indicator(taxon_type: str, queries: LiteratureQueries) -> np.ndarray:
    return queries.select_microbes(_compute_taxon_type_masks(queries.literature.microbes)[taxon_type].astype(float))


for _taxon_type in (*_NON_GENUS_RANKS, "sequenced taxon"):
    REPORT_FEATURES.append_feature(
        ModelFeature(
            f"is_{_taxon_type.replace(' ', '_')}",
            TAXON_TYPE_CATEGORY,
            f"Return whether each microbe is of the type {_taxon_type!r}.",
            partial(_compute_taxon_type_indicator, _taxon_type),
        )
    )


def _compute_log_rate_ratio(queries: LiteratureQueries, signature_weights: np.ndarray) -> np.ndarray:
    """Return the log ratio of the report rate under `signature_weights` to the site rate of `queries`."""
    rate = queries.literature.compute_report_rate(
        signature_weights, queries.site_rate, _SITE_RATE_PRIOR_WEIGHT, queries.select_microbes
    )
    return np.log(rate / queries.site_rate)


@REPORT_FEATURES.register_feature(MESH_CATEGORY)
def compute_mesh_neighbor_rate(queries: LiteratureQueries) -> np.ndarray:
    """Return each microbe's log rate ratio in the studies of the MeSH neighbors of `queries`, at similar sites."""
    disease_weights = _MESH_STUDY_WEIGHT * queries.mesh_similarity**_MESH_SIMILARITY_EXPONENT
    signature_diseases = queries.literature.signatures.disease_indices
    return _compute_log_rate_ratio(queries, disease_weights[:, signature_diseases] * queries.signature_site_similarity)


@REPORT_FEATURES.register_feature(SIMILAR_STUDIES_CATEGORY)
def compute_similar_study_rate(queries: LiteratureQueries) -> np.ndarray:
    """Return each microbe's log rate ratio in the studies that share microbes with `queries`, at similar sites."""
    signature_weights = _SIMILAR_STUDY_WEIGHT * queries.study_similarity * queries.signature_site_similarity
    return _compute_log_rate_ratio(queries, signature_weights)


@REPORT_FEATURES.register_feature(SIMILAR_STUDIES_CATEGORY)
def compute_ridge_reconstruction(queries: LiteratureQueries) -> np.ndarray:
    """Return the links of each disease in `queries` as reconstructed by ridge regression on the other diseases."""
    literature = queries.literature
    rows = queries.disease_indices
    # One matrix inverse gives the ridge regression of each disease on all the others.
    inverse_rows = literature.ridge_inverse[rows]
    coefficients = -inverse_rows / inverse_rows[np.arange(len(rows)), rows, None]
    coefficients[literature.subtype_membership[rows].nonzero()] = 0
    profiles, norms = literature.normalized_disease_profiles
    degree_weights = queries.select_microbes(literature.inverse_degree_weights)
    coefficients *= norms[rows, None] / _RECONSTRUCTION_SCALE
    return np.arcsinh(queries.select_microbes(coefficients @ profiles) / degree_weights)


def _compute_group_enrichment(queries: LiteratureQueries, groups: TaxonGroups, prior_weight: float) -> np.ndarray:
    """Return the log ratio of observed to expected links among the other members of each taxon's group.

    There is one row for each of `queries`. `groups` assigns taxa to groups. `prior_weight` is a pseudocount that is
    added to both counts.
    """
    site_rates = queries.literature.site_rates
    observed_counts = queries.sum_group_values(queries.link_matrix, groups) - (queries.report_counts > 0)
    other_member_rates = queries.mix_site_values(groups.compute_group_sums(site_rates) - site_rates)
    expected_counts = other_member_rates * queries.links_per_site_rate
    return np.log((observed_counts + prior_weight) / (expected_counts + prior_weight))


@REPORT_FEATURES.register_feature(LINKED_RELATED_TAXA_CATEGORY)
def compute_sibling_enrichment(queries: LiteratureQueries) -> np.ndarray:
    """Return the log enrichment of each microbe's siblings among the links of `queries`, relative to the site."""
    groups = queries.literature.taxonomic_relations.sibling_groups
    return _compute_group_enrichment(queries, groups, _SIBLING_PRIOR_WEIGHT)


@REPORT_FEATURES.register_feature(LINKED_RELATED_TAXA_CATEGORY)
def compute_family_enrichment(queries: LiteratureQueries) -> np.ndarray:
    """Return the log enrichment of each microbe's family among the links of `queries`, relative to the site."""
    groups = queries.literature.taxonomic_relations.family_groups
    return _compute_group_enrichment(queries, groups, _FAMILY_PRIOR_WEIGHT)


@REPORT_FEATURES.register_feature(REPORTED_RANKS_CATEGORY)
def compute_rank_enrichment(queries: LiteratureQueries) -> np.ndarray:
    """Return the log enrichment of each microbe's rank among the links of `queries`, relative to the site."""
    groups = queries.literature.taxonomic_relations.rank_groups
    return _compute_group_enrichment(queries, groups, _RANK_PRIOR_WEIGHT)


@REPORT_FEATURES.register_feature(USER_SIMILARITY_CATEGORY)
def compute_user_similarity_score(queries: LiteratureQueries) -> np.ndarray:
    """Return each microbe's standardized similarity to the linked microbes of `queries`, by the user's matrix."""
    if queries.literature.microbes.user_similarity is None:
        return np.zeros(1)
    similarity = compute_microbe_prior(queries.literature.microbes)[1]
    expected_links = queries.site_weights @ queries.literature.site_rates * queries.links_per_site_rate
    similarity_sums = queries.select_microbes((queries.link_matrix.toarray() - expected_links) @ similarity)
    return similarity_sums / (np.sqrt(queries.link_counts + 1) * (similarity.std() or 1))
