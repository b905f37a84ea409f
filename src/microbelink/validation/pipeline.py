"""The steps of `validate`, from a signature to a `Validation`."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.data.description import build_provenance
from microbelink.data.lookup import locate_disease, locate_site
from microbelink.data.name_resolution import NameSource
from microbelink.evidence_synthesis.cohorts import add_measured_nodes, compute_subject_group_ids, find_cohort_sites
from microbelink.io.results.table import ReadOptions
from microbelink.models.ensemble.model import Ensemble
from microbelink.utils.errors import InputError, format_count, format_list
from microbelink.utils.logs import log_warning
from microbelink.validation import result_tables
from microbelink.validation.cohort_selection import CohortSelection, select_cohorts
from microbelink.validation.cohort_summaries import build_cohort_summaries
from microbelink.validation.ensemble_signature import compute_ensemble_weights
from microbelink.validation.random_signatures import draw_random_separations
from microbelink.validation.result import Validation
from microbelink.validation.signature_reader import NOT_SIGNIFICANT, USED, WeightedSignature, read_signature
from microbelink.validation.source_detection import find_source_studies

ESTIMATE_NOTE = (
    "Each AUC is an estimate from a cohort's summary statistics, not a measurement on its samples. It describes "
    "groups, and is no diagnostic accuracy."
)
_MAX_NAMES_LISTED = 5


class ValidationRequest(NamedTuple):
    """The options of one call of `validation_details`, whose parameters the fields are named after."""

    disease: str
    site: str | None
    specimen: str | None
    read_options: ReadOptions
    seed: int
    query: dict[str, Any]
    """The arguments to record in the provenance."""


def run_validation_pipeline(source: NameSource, data: Dataset, request: ValidationRequest) -> Validation:
    """Read the signature in `source`, and estimate its AUC in the cohorts of `data` that `request` selects."""
    network, disease_index = locate_disease(add_measured_nodes(data), request.disease)
    site = locate_site(network, request.site, include_cohorts=True)
    selection = select_cohorts(network, build_cohort_summaries(network), disease_index, site, request.specimen)
    signature = read_signature(source, network, request.read_options)
    weights = signature.weights.reindex(network.microbes.ids, fill_value=0).to_numpy(float)
    weights = weights / (np.abs(weights).max() or 1)  # the AUC does not depend on the scale, but squares can overflow
    selection = _exclude_source_studies(selection, signature, weights, network, request.disease)
    cohorts = selection.disease_cohorts
    taxa = result_tables.build_name_table(network, cohorts, signature)
    _report_name_outcomes(taxa, signature)

    rng = np.random.default_rng(request.seed)
    random_separations = draw_random_separations(cohorts, weights, network.microbes.ranks, rng)
    random_aucs = np.array([separation.auc for separation in random_separations])
    ensemble_weights = _compute_ensemble_weights(network, disease_index, selection)
    query = {"signature": signature.study.name, **request.query, "site": selection.site}
    result = Validation(
        disease=network.diseases.names[disease_index],
        site=selection.site,
        cohorts=result_tables.build_cohort_table(network, cohorts, weights, random_aucs, ensemble_weights),
        pooled=result_tables.build_pooled_table(cohorts, weights, random_aucs, ensemble_weights),
        diseases=result_tables.build_disease_table(network, selection.other_cohorts, weights),
        taxa=taxa,
        provenance=build_provenance(data, query=query, seed=request.seed),
    )
    for table in (result.cohorts, result.pooled, result.diseases, result.taxa):
        table.attrs["provenance"] = result.provenance
    _log_cohort_notes(result.cohorts)
    return result


def _exclude_source_studies(
    selection: CohortSelection, signature: WeightedSignature, weights: np.ndarray, network: Dataset, disease: str
) -> CohortSelection:
    """Return `selection` without the cohorts that share subjects with a study that `signature` seems to come from.

    `weights` are its values for the columns of `network`, and `disease` is its disease.
    """
    cohorts = [*selection.disease_cohorts, *selection.other_cohorts]
    subject_groups = compute_subject_group_ids(network.tables.studies)
    source_groups = []
    for source in find_source_studies(signature, weights, network, cohorts, disease):
        subject_group = subject_groups[source.study_index]
        if any(cohort.subject_group == subject_group for cohort in cohorts):
            log_warning(
                f"The signature seems to come from {source.reference} ({source.reason}), so the cohorts with its "
                "subjects are excluded."
            )
            source_groups.append(subject_group)
    if not source_groups:
        log_warning(
            "No cohort was recognized as the signature's source. If it was derived from one of them, whose AUC is then "
            "too high, give `exclude_study`."
        )
    remaining_selection = selection.without_subject_groups(np.array(source_groups))
    if not remaining_selection.disease_cohorts:
        raise InputError("The signature seems to come from the disease's only project, so none is left to validate in.")
    return remaining_selection


def _report_name_outcomes(taxa: pd.DataFrame, signature: WeightedSignature) -> None:
    """Log how `signature` was read and the outcomes in `taxa`, and raise InputError if no row is used."""
    unused_taxa = taxa[~taxa["outcome"].isin([USED, NOT_SIGNIFICANT])]
    suggestions = (" (perhaps " + unused_taxa["suggestion"].astype("str") + ")").fillna("")
    labels = signature.taxa["taxon"].reset_index(drop=True)[unused_taxa.index] + suggestions
    clauses = [
        f"{outcome} ({len(names):,}): {format_list(names.unique(), _MAX_NAMES_LISTED)}"
        for outcome, names in labels.groupby(unused_taxa["outcome"], sort=False)
    ]
    unused_text = " ".join(f"{clause[0].upper()}{clause[1:]}." for clause in clauses)
    used_taxa = taxa[taxa["outcome"] == USED]
    if used_taxa.empty:
        raise InputError(f"No taxon of the signature can be scored in the disease's cohorts. {unused_text}")
    log_warning(
        f"{signature.description} Used: {format_count(len(used_taxa), 'row')}, as "
        f"{format_count(used_taxa['taxid'].nunique(), 'taxon')}."
    )
    if clauses:
        log_warning(f"{format_count(len(unused_taxa), 'selected row')} cannot be used. {unused_text}")


def _compute_ensemble_weights(network: Dataset, disease_index: int, selection: CohortSelection) -> np.ndarray | None:
    """Return the ensemble's signature for disease `disease_index` of `network` in each of its cohorts in `selection`.

    The result is None if the site has too few cohorts to train the ensemble.
    """
    if selection.site not in find_cohort_sites(network):
        log_warning("This data has too few projects at the site to train the ensemble, so it has no signature there.")
        return None
    effect_weights = Ensemble().fit_with_cache(network).weights.effect_weights
    return compute_ensemble_weights(network, disease_index, selection.site, selection.disease_cohorts, effect_weights)


def _log_cohort_notes(table: pd.DataFrame) -> None:
    """Log what limits the estimates in `table`, which is `Validation.cohorts`."""
    unmeasured_count = (table["taxa_measured"] == 0).sum()
    if unmeasured_count:
        log_warning(
            f"No taxon of the signature was measured in {format_count(unmeasured_count, 'cohort')}, which the pooled "
            "AUC omits. A 16S cohort usually measures genera only."
        )
    pooled_labels = table["label"][table["correlations"] == "pooled"]
    if len(pooled_labels):
        log_warning(
            "These cohorts have no correlations of their own, so those pooled over public cohorts are used, which is "
            f"less accurate: {format_list(pooled_labels)}."
        )
    log_warning(ESTIMATE_NOTE)
