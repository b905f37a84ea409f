"""Queries for the graded evidence on a disease's microbes, a microbe's diseases, or one pair."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from microbelink.data import views
from microbelink.data.dataset import Dataset
from microbelink.data.description import build_provenance, format_recency_note
from microbelink.data.exclusion import select_specimen
from microbelink.data.loader import DataLike, ensure_dataset
from microbelink.data.lookup import find_microbes_by_rank, locate_disease, locate_microbe, locate_site
from microbelink.data.references import build_study_reference
from microbelink.evidence_synthesis import grades
from microbelink.evidence_synthesis.aggregation import EvidenceSummary, aggregate_evidence
from microbelink.evidence_synthesis.caveats import format_unreferenced_notes
from microbelink.evidence_synthesis.confounders import ConfounderColumn, find_confounders
from microbelink.evidence_synthesis.contaminants import format_contaminant_notes, mark_contaminants
from microbelink.evidence_synthesis.exposures import query_exposure
from microbelink.evidence_synthesis.query_notes import format_pooling_notes, format_species_notes
from microbelink.evidence_synthesis.stool import compute_stool_contrast_mask, is_stool_query
from microbelink.evidence_synthesis.study_results import compute_evidence_mask, compute_study_votes
from microbelink.io.values import convert_signs_to_directions
from microbelink.stats.significance import Z_95
from microbelink.utils.errors import InputError, format_count, require_at_least, require_choice
from microbelink.utils.limits import RowLimit
from microbelink.utils.logs import log_warning

VIEWS = ("summary", "studies", "cohorts")

_ASSOCIATION_COLUMNS = ("disease", "microbe", "taxid", "site")
_CONTRAST_COLUMNS = ("case_group", "control_group", "n_cases", "n_controls", "specimen", "assay", "source")
_COHORT_DESIGN_COLUMNS = ("control_type", "adjustment", "caveats")
_STUDY_COLUMNS = ("country", "first_author", "year", "pmid", "bioproject")


def _build_association_labels(data: Dataset, table: pd.DataFrame) -> dict[str, pd.api.extensions.ExtensionArray]:
    """Return the names, taxids and ranks for the `disease` and `microbe` of `table`, which index `data.tables`."""
    microbes = data.tables.microbes
    microbe_indices = table["microbe"].to_numpy()
    return {
        "disease": views.convert_texts_to_nullable(data.tables.diseases.names).take(table["disease"].to_numpy()),
        "microbe": views.convert_texts_to_nullable(microbes.names).take(microbe_indices),
        "taxid": microbes.taxids.take(microbe_indices),
        "taxon_rank": views.convert_texts_to_nullable(microbes.ranks).take(microbe_indices),
    }


def label_summary_table(data: Dataset, table: pd.DataFrame) -> pd.DataFrame:
    """Return `table`, from an EvidenceSummary of `data`, with names for indices and missing values for blanks."""
    columns: dict[str, Any] = _build_association_labels(data, table)
    skipped_names = {*columns, "consensus_sign"}
    columns |= {
        column_name: np.asarray(values) for column_name, values in table.items() if column_name not in skipped_names
    }
    labeled_table = views.build_typed_frame(columns)
    return labeled_table.assign(participants=labeled_table["participants"].astype("Int64").replace(0, pd.NA))


def _build_contrast_table(data: Dataset, contrast_indices: np.ndarray) -> pd.DataFrame:
    """Return a row for each of `contrast_indices` in `data`, with its groups, its study and the study's reference."""
    tables = data.tables
    contrasts = tables.contrasts.take(contrast_indices)
    studies = tables.studies.take(contrasts.study)
    references = [build_study_reference(studies, index) for index in range(len(studies))]
    return views.build_typed_frame(
        {
            "studied_as": tables.diseases.names[contrasts.disease],
            "study": studies.id,
            **{column_name: getattr(contrasts, column_name) for column_name in _CONTRAST_COLUMNS},
            **{column_name: getattr(studies, column_name) for column_name in _STUDY_COLUMNS},
            "cited_as": np.array([reference.short_citation for reference in references], object),
            "reference": np.array([reference.full_citation for reference in references], object),
            "url": np.array([reference.url for reference in references], object),
        }
    )


@dataclass(frozen=True)
class EvidenceViews:
    """The result of one evidence query, with a property for each of `VIEWS`.

    Attributes:
        data: The Dataset that was queried.
        evidence_summary: The statistics of every association that matches the query.
        max_rows: The maximum number of associations in `summary` and `cohorts`; None or 0 for all.
        is_stool: False if the query names a specimen other than stool. No row has confounders then.
    """

    data: Dataset
    evidence_summary: EvidenceSummary
    max_rows: int | None
    is_stool: bool = True

    @cached_property
    def _top_associations(self) -> pd.DataFrame:
        return self.evidence_summary.table.iloc[: self.max_rows or None]

    def _select_observations(self, associations: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of the observations for `associations`, and the row of `associations` for each."""
        selection = self.evidence_summary.observations
        rows = associations.index.get_indexer(selection.association_indices)
        selected_mask = rows >= 0
        return selection.observation_indices[selected_mask], rows[selected_mask]

    def _format_subtype_counts(self) -> np.ndarray:
        """Return the study counts by disease and direction for each summary row, or None if it pools no subtype."""
        tables = self.data.tables
        associations = self._top_associations
        observation_indices, rows = self._select_observations(associations)
        contrast_indices = tables.observations.contrast[observation_indices]
        key_shape = (len(associations), len(tables.diseases))
        votes = compute_study_votes(
            np.ravel_multi_index((rows, tables.contrasts.disease[contrast_indices]), key_shape),
            tables.contrasts.study[contrast_indices],
            self.data.findings.observation_votes[observation_indices],
        )
        group_keys, group_indices = np.unique(votes.group_indices, return_inverse=True)
        group_rows, group_diseases = np.unravel_index(group_keys, key_shape)
        study_counts = np.bincount(group_indices)
        increased_counts = np.bincount(group_indices, votes.signs > 0).astype(int)
        decreased_counts = np.bincount(group_indices, votes.signs < 0).astype(int)

        texts_by_row: dict[int, list[str]] = {}
        for index in np.argsort(-study_counts, kind="stable").tolist():
            disease_name = tables.diseases.names[group_diseases[index]]
            study_total = format_count(study_counts[index], "study")
            subtype_text = (
                f"{disease_name} ({increased_counts[index]} up, {decreased_counts[index]} down of {study_total})"
            )
            texts_by_row.setdefault(int(group_rows[index]), []).append(subtype_text)
        subtype_mask = group_diseases != associations["disease"].to_numpy()[group_rows]
        pooled_mask = np.bincount(group_rows, subtype_mask) > 0
        return np.array(
            ["; ".join(texts_by_row[row]) if is_pooled else None for row, is_pooled in enumerate(pooled_mask)], object
        )

    def _format_specimen_counts(self) -> pd.Series:
        """Return the number of studies of each specimen for each summary row, such as "stool (9); biopsy (3)"."""
        tables = self.data.tables
        observation_indices, rows = self._select_observations(self._top_associations)
        contrast_indices = tables.observations.contrast[observation_indices]
        columns = {"row": rows, "study": tables.contrasts.study[contrast_indices]}
        studies = pd.DataFrame(columns | {"specimen": tables.contrasts.specimen[contrast_indices]}).drop_duplicates()
        counts = studies[studies["specimen"] != ""].value_counts(["row", "specimen"]).reset_index()
        labels = counts["specimen"].astype("str") + " (" + counts["count"].astype("str") + "); "
        texts = labels.groupby(counts["row"]).sum().astype("str").str.removesuffix("; ")
        return texts.reindex(range(len(self._top_associations)))

    @cached_property
    def confounders(self) -> ConfounderColumn:
        """The confounders of the rows of `summary`. A row has none unless stool shows its direction."""
        tables = self.data.tables
        associations = self._top_associations
        observation_indices, rows = self._select_observations(associations)
        observations = tables.observations.take(observation_indices)
        agreeing_mask = observations.sign == associations["consensus_sign"].to_numpy()[rows]
        agreeing_stool_mask = agreeing_mask & compute_stool_contrast_mask(self.data)[observations.contrast]
        stool_mask = (np.bincount(rows, agreeing_stool_mask, len(associations)) > 0) & self.is_stool
        taxids = pd.Series(tables.microbes.taxids.take(associations["microbe"].to_numpy()))
        disease_indices = associations["disease"].to_numpy()
        return find_confounders(self.data, disease_indices, taxids, associations["direction"], stool_mask)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A table with one row per disease, microbe and site, with the strongest evidence first."""
        table = label_summary_table(self.data, self._top_associations)
        subtypes = pd.array(self._format_subtype_counts(), dtype="str")
        table = table.assign(
            subtypes=subtypes, confounders=self.confounders.values, specimens=self._format_specimen_counts()
        )
        return mark_contaminants(table, self.data)

    def _select_detail_rows(self, associations: pd.DataFrame, is_measured: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return the result of `_select_observations` for `associations`, by association and then newest first.

        It has only the observations of cohorts if `is_measured`, and otherwise only those of papers.
        """
        tables = self.data.tables
        observation_indices, rows = self._select_observations(associations)
        contrast_indices = tables.observations.contrast[observation_indices]
        years = np.nan_to_num(tables.studies.year[tables.contrasts.study[contrast_indices]])
        order = np.lexsort((-years, rows))
        order = order[tables.contrasts.measured[contrast_indices[order]] == is_measured]
        return observation_indices[order], rows[order]

    def _build_detail_table(
        self, associations: pd.DataFrame, observation_indices: np.ndarray, rows: np.ndarray
    ) -> pd.DataFrame:
        """Return a row for each of `observation_indices`, joined to its contrast and to `rows` of `associations`."""
        tables = self.data.tables
        observed_contrasts = tables.observations.contrast[observation_indices]
        contrast_indices, contrast_rows = np.unique(observed_contrasts, return_inverse=True)
        contrast_table = _build_contrast_table(self.data, contrast_indices)
        labels = _build_association_labels(self.data, associations)
        labels["site"] = views.convert_texts_to_nullable(associations["site"].to_numpy(object))
        columns = {column_name: labels[column_name].take(rows) for column_name in _ASSOCIATION_COLUMNS}
        columns |= {column_name: values.array.take(contrast_rows) for column_name, values in contrast_table.items()}
        table = pd.DataFrame(columns, copy=False)
        directions = convert_signs_to_directions(self.data.findings.observation_votes[observation_indices])
        direction_table = views.build_typed_frame({"direction": directions})
        return pd.concat([table.loc[:, :"study"], direction_table, table.loc[:, "case_group":]], axis=1)

    def _compute_distinct_report_mask(self, observation_indices: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return a mask of the `observation_indices` that repeat no earlier report for the same one of `rows`."""
        tables = self.data.tables
        contrasts = tables.contrasts
        contrast_indices = tables.observations.contrast[observation_indices]
        descriptions = pd.DataFrame({column_name: getattr(contrasts, column_name) for column_name in _CONTRAST_COLUMNS})
        description_codes = descriptions.groupby(list(descriptions), sort=False, dropna=False).ngroup().to_numpy()
        source_codes, _ = pd.factorize(contrasts.source)
        report_keys = {
            "row": rows,
            "disease": contrasts.disease[contrast_indices],
            "study": contrasts.study[contrast_indices],
            "sign": self.data.findings.observation_votes[observation_indices],
        }
        codes = {"description": description_codes[contrast_indices], "source": source_codes[contrast_indices]}
        reports = pd.DataFrame(report_keys | codes)
        # A report that several databases contain is listed from the first one only.
        first_sources = reports.groupby(list(report_keys), sort=False)["source"].transform("first")
        return (~reports.duplicated() & (reports["source"] == first_sources)).to_numpy()

    @cached_property
    def studies(self) -> pd.DataFrame:
        """A table with one row per report in a paper, for all associations regardless of `max_rows`."""
        associations = self.evidence_summary.table
        observation_indices, rows = self._select_detail_rows(associations, is_measured=False)
        distinct_mask = self._compute_distinct_report_mask(observation_indices, rows)
        return self._build_detail_table(associations, observation_indices[distinct_mask], rows[distinct_mask])

    @cached_property
    def cohorts(self) -> pd.DataFrame:
        """A table with each cohort's effect and 95% confidence interval, for the rows of `summary`."""
        observation_indices, rows = self._select_detail_rows(self._top_associations, is_measured=True)
        table = self._build_detail_table(self._top_associations, observation_indices, rows)
        tests = self.data.tables.observations.take(observation_indices)
        margins = Z_95 * tests.standard_error
        statistics = pd.DataFrame(
            {
                "effect": tests.effect,
                "effect_low": np.maximum(tests.effect - margins, 0),
                "effect_high": np.minimum(tests.effect + margins, 1),
                "standard_error": tests.standard_error,
                "p_value": tests.p_value,
                "prevalence": tests.prevalence,
            }
        )
        table = table.drop(columns=["case_group", "control_group"])
        contrasts = self.data.tables.contrasts.take(tests.contrast)
        designs = views.build_typed_frame({name: getattr(contrasts, name) for name in _COHORT_DESIGN_COLUMNS})
        return pd.concat([table.loc[:, :"direction"], statistics, table.loc[:, "n_cases":], designs], axis=1)

    @property
    def count_summary(self) -> str:
        """A sentence with the numbers of papers, of cohorts, and of associations of each grade."""
        study_results = self.evidence_summary.study_results
        table = self.evidence_summary.table
        paper_count = study_results["study"][study_results["reported"]].nunique()
        cohort_count = study_results["study"][study_results["z"].notna()].nunique()
        grade_counts = table["grade"].replace("", "tested with no change").value_counts(sort=False)
        grade_summary = ", ".join(f"{association_count:,} {grade}" for grade, association_count in grade_counts.items())
        summary_text = (
            f"{format_count(paper_count, 'paper')} and {format_count(cohort_count, 'measured cohort')} give "
            f"{format_count(len(table), 'row')}: {grade_summary}."
        )
        if len(self._top_associations) < len(table):
            summary_text += f" The summary has the first {len(self._top_associations):,}."
        return summary_text


def summarize_pair_evidence(
    data: Dataset, row: int, columns: Sequence[int], site: str | None, is_stool: bool = True
) -> pd.DataFrame:
    """Return the evidence in `data` for the disease at `row` and the microbes at `columns`, at `site` if given.

    The rows have confounders only if `is_stool`.
    """
    disease_indices = data.disease_table_indices[[row]]
    microbe_indices = data.microbe_table_indices[list(columns)]
    evidence_summary = aggregate_evidence(data, disease_indices, microbe_indices, site)
    return EvidenceViews(data, evidence_summary, max_rows=None, is_stool=is_stool).summary


def _find_diseases_with_evidence(data: Dataset, microbe_indices: np.ndarray) -> np.ndarray:
    """Return the table indices of the diseases in `data` that have evidence for any of `microbe_indices`."""
    observations = data.tables.observations
    observation_mask = compute_evidence_mask(data) & np.isin(observations.microbe, microbe_indices)
    return np.unique(data.tables.contrasts.disease[observations.contrast[observation_mask]])


def _format_no_evidence_note(query_label: str, site: str | None, rank: str | None) -> str:
    """Return the note for a query, described by `query_label`, `site` and `rank`, that matches no study."""
    if site:
        query_label += f" at the {site} site"
    if rank:
        query_label += f" at the rank {rank}"
    return f"This data has no study of {query_label}. That is not evidence that there is no change."


def query_evidence(
    data: Dataset,
    disease: str | None,
    microbe: str | None,
    site: str | None,
    rank: str | None,
    top_count: int | None,
    row_limits: Sequence[RowLimit] = (),
) -> tuple[EvidenceViews, list[str], dict[str, Any]]:
    """Run an evidence query on `data`, with `disease`, `microbe`, `site`, `rank` and `top_count` as in `evidence`.

    A summary that exceeds one of `row_limits` is refused before its rows are labeled.

    Returns:
        The views of the result, the notes for the user, and the provenance.
    """
    if disease is None and microbe is None:
        raise InputError("Give a disease, a microbe, or both. For a drug, diet or another exposure, give `exposure`.")
    require_at_least("top", top_count, 0)
    site_group = locate_site(data, site, include_cohorts=True)
    microbe_indices = None if rank is None else find_microbes_by_rank(data.tables.microbes, rank)
    notes = []
    query_names = []
    if microbe is not None:
        data, column = locate_microbe(data, str(microbe))
        microbe_name = data.microbes.names[column]
        microbe_index = data.microbe_table_indices[column]
        if microbe_indices is not None and microbe_index not in microbe_indices:
            raise InputError(f"{microbe_name} does not have the rank {rank!r}. Omit `rank`, or query a disease alone.")
        microbe_indices = np.array([microbe_index])
        query_names.append(microbe_name)
        notes += format_species_notes(data, microbe_index)
    if disease is not None:
        data, row = locate_disease(data, disease)
        disease_indices = data.disease_table_indices[[row]]
        query_names.append(data.diseases.names[row])
        notes += format_pooling_notes(data, row)
    else:
        disease_indices = _find_diseases_with_evidence(data, np.asarray(microbe_indices))

    evidence_summary = aggregate_evidence(data, disease_indices, microbe_indices, site_group)
    for row_limit in row_limits:
        row_limit.require_row_count(len(evidence_summary.table.iloc[: top_count or None]))
    evidence_views = EvidenceViews(data, evidence_summary, top_count, is_stool_query(site))
    query_label = " in ".join(query_names)
    if evidence_summary.table.empty:
        notes = [_format_no_evidence_note(query_label, site_group, rank), *notes]
    else:
        notes = [f"{query_label}: {evidence_views.count_summary}", *notes, grades.format_agreement_rates()]
        notes += format_contaminant_notes(evidence_views.summary)
        notes += format_unreferenced_notes(evidence_views.summary)
    notes += evidence_views.confounders.notes
    notes.append(format_recency_note(data, "This is what the data holds"))
    query = {"disease": disease, "microbe": microbe, "site": site_group, "rank": rank, "top": top_count}
    return evidence_views, notes, build_provenance(data, query=query)


def evidence(
    disease: str | None = None,
    data: DataLike = "atlas",
    site: str | None = None,
    top: int | None = 20,
    *,
    microbe: str | None = None,
    rank: str | None = None,
    show: str = "summary",
    exact: bool = False,
    exposure: str | None = None,
    specimen: str | None = None,
) -> pd.DataFrame:
    """Summarize what papers report and cohorts measure for a disease, a microbe, or the pair.

    Args:
        disease: The name, abbreviation or id of a disease. Give `disease`, `microbe` or both.
        data: A Dataset, or any source that `load` accepts.
        site: A body site, in any source's spelling.
        top: The maximum number of rows of the summary; None or 0 for all.
        microbe: The name, abbreviation or id of a microbe.
        rank: The taxonomic rank to select, such as "genus".
        show: "summary" for one row per disease, microbe and site; "studies" for one row per report in every paper;
            or "cohorts" for each cohort's effect, for the rows of the summary.
        exact: Whether a disease excludes its subtypes.
        exposure: A drug, nutrient or other exposure to query instead of a disease, such as "metformin" or "age". The
            result then has a row per stool taxon. It cannot be combined with `disease`, `data`, `show`, `exact`
            or `specimen`.
        specimen: A specimen type, such as "stool" or "biopsy". Only the studies that state it are counted.

    Returns:
        The table that `show` selects, with the strongest evidence first.

    >>> ml.evidence("colorectal cancer", "cohorts", microbe="Parvimonas micra").loc[0, ["direction", "grade"]].tolist()
    ['increased', 'strong']
    """
    require_choice("view", show, VIEWS)
    if exposure is not None:
        is_default_data = isinstance(data, str) and data == "atlas"
        is_set = {
            "disease": disease is not None,
            "data": not is_default_data,
            "show": show != "summary",
            "exact": exact,
            "specimen": specimen is not None,
        }
        conflicting_names = [f"`{name}`" for name, value in is_set.items() if value]
        if conflicting_names:
            raise InputError(f"`exposure` has its own data and one table. Omit {' and '.join(conflicting_names)}.")
        return query_exposure(exposure, microbe, site, rank, top)
    data = select_specimen(ensure_dataset(data).without_subtype_pooling(exact), specimen)
    evidence_views, notes, provenance = query_evidence(data, disease, microbe, site, rank, top)
    for note in notes:
        log_warning(note)
    table: pd.DataFrame = getattr(evidence_views, show)
    table.attrs = {"notes": notes, "provenance": provenance}
    return table
