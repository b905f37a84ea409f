"""The steps of `match`, from a user's file to a `Match`."""

from dataclasses import replace

import numpy as np

from microbelink.data.dataset import Dataset
from microbelink.data.description import build_provenance
from microbelink.data.exclusion import exclude_studies, find_studies
from microbelink.data.loader import DataLike, ensure_dataset, require_findings
from microbelink.data.lookup import locate_disease, locate_site, require_disease
from microbelink.data.name_resolution import NameSource
from microbelink.evidence_synthesis.cohorts import find_cohort_sites
from microbelink.evidence_synthesis.stool import is_stool_site
from microbelink.matching.caching import cache_recent_results
from microbelink.matching.duplicate_detection import DuplicateStudy, find_duplicate_studies
from microbelink.matching.options import ComparisonOptions, MatchRequest
from microbelink.matching.prior import compute_prior, compute_taxon_prior_weights
from microbelink.matching.result import Match
from microbelink.matching.signature import build_signature
from microbelink.matching.study import (
    MeasuredStudy,
    UserStudy,
    add_informed_q_values,
    log_name_caveats,
    read_measured_study,
    read_result_study,
)
from microbelink.matching.study_signatures import build_similarity
from microbelink.ontology.sites import get_specimen_type
from microbelink.utils.errors import InputError, format_count
from microbelink.utils.logs import defer_warnings, log_warning

_SITE_TAXON_COUNT = 15
_MIN_ALTERNATIVE_POSTERIOR = 0.05
_MAX_CONTRADICTED_POSTERIOR = 1e-6
"""Naive Bayes treats correlated taxa as independent, so only an extreme posterior contradicts a requested site."""


def run_match_pipeline(source: NameSource, data: DataLike, request: MatchRequest) -> Match:
    """Read the study in `source`, compare it with the evidence in `data` as `request` says, and return the result."""
    options = request.comparison
    evidence, requested_site = _load_evidence(data, options)
    with defer_warnings() as notes:
        study = _read_study(source, evidence, request)
        evidence, duplicates = _exclude_duplicates(study, evidence, options.disease)
        site, site_warnings = _infer_site(study, evidence, options.disease, requested_site)
        study = _apply_prior(study, evidence, site, options)
        result = _build_result(study, evidence, duplicates, requested_site, site, request, notes)
        notes[:] = dict.fromkeys([*result.summary, *site_warnings, *notes])
        return result


@cache_recent_results
def _exclude_studies(evidence: Dataset, study_indices: tuple[int, ...]) -> Dataset:
    """Return `evidence` without `study_indices`. A repeated match gets the same Dataset, with its cached values."""
    return exclude_studies(evidence, np.array(study_indices, int))


def _load_evidence(data: DataLike, options: ComparisonOptions) -> tuple[Dataset, str | None]:
    """Return `data` without the studies that `options` excludes, and the site group of `options.site` or None."""
    evidence = ensure_dataset(data)
    evidence = _exclude_studies(evidence, tuple(find_studies(evidence, options.exclude_study).tolist()))
    if not find_cohort_sites(evidence):
        evidence = require_findings(evidence)
    evidence = evidence.without_subtype_pooling(options.exact)
    return evidence, locate_site(evidence, options.site, include_cohorts=True)


def _read_study(source: NameSource, evidence: Dataset, request: MatchRequest) -> UserStudy:
    """Return the study in `source`: tested from its abundances if `request` has metadata, or else read as a result.

    Names are resolved against `evidence`.
    """
    options = request.comparison
    if options.disease is not None:  # a misspelled disease should fail before a slow read
        require_disease(evidence, options.disease, options.new_disease)
    if isinstance(source, UserStudy):  # the server reads a study once for several comparisons
        return source
    sample_options = request.samples.to_sample_options()
    if sample_options is None:
        study = read_result_study(source, evidence, request.read_options, request.for_report)
        log_name_caveats(study.taxa)
        return study
    method = request.samples.test_method
    return read_measured_study(
        source, sample_options, evidence, request.read_options, method, options.seed, request.for_report
    )


def _exclude_duplicates(
    study: UserStudy, evidence: Dataset, disease: str | None
) -> tuple[Dataset, list[DuplicateStudy]]:
    """Return `evidence` without the duplicates of `study`, and those duplicates.

    `disease` is the disease of `study`, if it was given.
    """
    duplicates = find_duplicate_studies(study, evidence, disease)
    study_indices = tuple(duplicate.study_index for duplicate in duplicates)
    return _exclude_studies(evidence, study_indices), duplicates


def _infer_site(
    study: UserStudy, evidence: Dataset, disease: str | None, requested_site: str | None
) -> tuple[str | None, list[str]]:
    """Return the body site of `study`, and any warning that names an alternative site.

    Args:
        study: The user's study.
        evidence: The evidence. If it has no sites, the site is None.
        disease: The disease, whose studied sites get a larger prior.
        requested_site: The site that the user gave, which is only checked. If None, the site is inferred.
    """
    taxa = study.taxa
    is_measured = isinstance(study, MeasuredStudy)
    if is_measured:  # only abundant taxa are informative, since a cohort's rare taxa are similar at every site
        taxa = taxa[taxa["taxid"].notna() & taxa["effect"].notna()].nlargest(_SITE_TAXON_COUNT, "abundance")
        taxa = taxa.assign(significant=True)
    signature = build_signature(taxa, evidence, is_measured=False)
    network = signature.data
    disease_index = None
    if disease is not None:
        network, disease_index = locate_disease(network, disease, allow_unknown=True)
    microbe_indices = signature.compared_taxa.microbe_indices[0]
    similarity = build_similarity(network)
    posteriors = similarity.compute_site_posteriors(microbe_indices, disease_index, papers_only=is_measured)
    if not posteriors:
        return requested_site, []
    site = max(posteriors, key=posteriors.__getitem__)
    if requested_site is not None:
        # A result's non-significant rows are mostly rare taxa, which favor the most studied site whatever their origin.
        if (
            signature.compared_taxa.includes_unchanged
            or posteriors.get(requested_site, 1) > _MAX_CONTRADICTED_POSTERIOR
        ):
            return requested_site, []
        return requested_site, [
            f"The taxa indicate the {site} site, but `site={requested_site!r}` was given and is used. If the samples "
            f"are from the {site} site, give `site={site!r}`."
        ]
    study_counts = {} if disease_index is None else similarity.count_studies_by_site(disease_index)
    note = f"No site was given, and the taxa suggest the {site} site."
    alternative_text = _describe_alternative_site(site, posteriors, study_counts)
    if alternative_text:
        return site, [f"{note} {alternative_text}"]
    log_warning(f"{note} If that is wrong, give `site`.")
    return site, []


def _describe_alternative_site(site: str, posteriors: dict[str, float], study_counts: dict[str, int]) -> str:
    """Return the sentences that name an alternative to the inferred `site`, or "" if there is none.

    An alternative has a higher count in `study_counts` than `site`, or else a probability in `posteriors` of at least
    `_MIN_ALTERNATIVE_POSTERIOR`.
    """
    other_sites = [name for name in posteriors if name != site]
    alternative = max(other_sites, key=lambda name: study_counts.get(name, 0), default=site)
    if study_counts.get(alternative, 0) > study_counts.get(site, 0):
        reason = (
            f"However, the disease has more evidence at the {alternative} site "
            f"({format_count(study_counts[alternative], 'signature')} against {study_counts[site]:,})."
        )
    else:
        alternative = max(other_sites, key=posteriors.__getitem__, default=site)
        if alternative == site or posteriors[alternative] < _MIN_ALTERNATIVE_POSTERIOR:
            return ""
        reason = (
            f"The inference is weak: its posterior probability is {posteriors[site]:.0%}, against "
            f"{posteriors[alternative]:.0%} for the {alternative} site."
        )
    return f"{reason} The results depend on the site: if the samples are from there, give `site={alternative!r}`."


def _apply_prior(study: UserStudy, evidence: Dataset, site: str | None, options: ComparisonOptions) -> UserStudy:
    """Return `study` with q values weighted by the `evidence` on `options.disease` at `site`, if a disease is set."""
    if options.disease is None:
        return study
    if options.prior:
        study.require_orientation()
    if len(study.fdr_row_indices) and study.is_oriented:
        prior = compute_prior(evidence, options.disease, site)
        weights = compute_taxon_prior_weights(study.taxa.iloc[study.fdr_row_indices], prior, study.information)
        return add_informed_q_values(study, weights, use_as_criterion=options.prior)
    if options.prior:
        raise InputError(
            f"`prior` needs a P value and a direction for every taxon that was tested, and {study.name} lacks them. "
            "Give the unfiltered result, or the abundances."
        )
    return add_informed_q_values(study, None, use_as_criterion=False)


def _build_result(
    study: UserStudy,
    evidence: Dataset,
    duplicates: list[DuplicateStudy],
    requested_site: str | None,
    site: str | None,
    request: MatchRequest,
    notes: list[str],
) -> Match:
    """Return the `Match` of `study`, and insert its summary and warnings at the start of the deferred `notes`.

    `evidence` excludes the `duplicates` of `study`. `requested_site` is the site in `request`, if any, and `site` is
    the requested or inferred one.
    """
    input_format = "abundances" if isinstance(study, MeasuredStudy) else study.result.tool_name
    query = request.build_query(study.name, requested_site, input_format)
    options = replace(request.comparison, site=requested_site)
    provenance = build_provenance(evidence, query=query, seed=options.seed)
    is_stool = is_stool_site(request.comparison.site if requested_site else site)
    specimen = get_specimen_type(request.comparison.site) if requested_site and request.comparison.site else ""
    result = Match(study, evidence, options, site, duplicates, provenance, notes, is_stool=is_stool, specimen=specimen)
    notes[:] = dict.fromkeys([*result.summary, *result.list_warnings(), *notes])
    return result
