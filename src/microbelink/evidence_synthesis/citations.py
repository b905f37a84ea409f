"""Counts and citations of the studies that report a disease-microbe pair."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from microbelink.data import views
from microbelink.data.dataset import Dataset
from microbelink.data.references import StudyReference, build_study_reference
from microbelink.evidence_synthesis.disease_hierarchy import build_subtype_matrix, find_broader_rows
from microbelink.evidence_synthesis.study_results import compute_study_votes
from microbelink.io.values import DECREASED, INCREASED


class PairReports(NamedTuple):
    """The studies that report a pair, newest first.

    Attributes:
        study_count: The number of studies.
        increased_count: The number of studies that report an increase.
        decreased_count: The number of studies that report a decrease.
        pmids: The PMIDs of the studies that have one.
        references: The reference of each study.
        signs: The direction that each of `references` reports: 1, -1, or 0 for none.
    """

    study_count: int
    increased_count: int
    decreased_count: int
    pmids: list[int]
    references: list[StudyReference]
    signs: list[int]

    @property
    def directional_reports(self) -> "PairReports":
        """The reports that state a direction, or all reports if none does."""
        references = [reference for reference, sign in zip(self.references, self.signs, strict=True) if sign]
        if not references:
            return self
        citations = {reference.short_citation for reference in references}
        return self._replace(
            study_count=len(references),
            pmids=[pmid for pmid in self.pmids if f"PMID:{pmid}" in citations],
            references=references,
            signs=[sign for sign in self.signs if sign],
        )

    @property
    def direction(self) -> str:
        """The reported direction: "increased", "decreased", "reported in both directions", or "reported" for none."""
        if self.increased_count and self.decreased_count:
            return "reported in both directions"
        if self.increased_count:
            return INCREASED
        if self.decreased_count:
            return DECREASED
        return "reported"

    @property
    def count_summary(self) -> str:
        """The study counts as text, such as "3 studies: 2 increased, 1 decreased"."""
        summary = f"{self.study_count} {'study' if self.study_count == 1 else 'studies'}"
        count_by_direction = {INCREASED: self.increased_count, DECREASED: self.decreased_count}
        direction_counts = [
            f"{study_count} {direction}" for direction, study_count in count_by_direction.items() if study_count
        ]
        if direction_counts:
            summary += f": {', '.join(direction_counts)}"
        return summary

    def format_citations(self, max_references: int | None = None) -> str:
        """Return up to `max_references` short citations, followed by the number of omitted ones."""
        citations = [reference.short_citation for reference in self.references[:max_references]]
        omitted_count = self.study_count - len(citations)
        citation_text = "; ".join(citations)
        return f"{citation_text} and {omitted_count} more" if omitted_count > 0 else citation_text


class CitationIndex:
    """An index of the findings of `data` by microbe, for looking up the studies that report a pair.

    A disease's reports include those of its subtypes if `data.pools_subtypes` is True.
    """

    def __init__(self, data: Dataset) -> None:
        self._data = data
        microbe_indices = data.network.microbe_indices
        self._sorted_finding_indices = np.argsort(microbe_indices, kind="stable")
        self._column_offsets = microbe_indices[self._sorted_finding_indices].searchsorted(np.arange(data.shape[1] + 1))
        self._signs = data.findings.signs
        self._sites = data.findings.get_text_column("site")
        self._near_match_mask = data.tables.observations.is_near_match[data.findings.observation_indices]
        self._reference_by_study: dict[int, StudyReference] = {}

    @cached_property
    def _subtype_mask(self) -> np.ndarray:
        return build_subtype_matrix(self._data).astype(bool).toarray()

    def _select_findings(
        self, row: int, columns: int | Sequence[int], site: str | None, exclude_subtypes: bool = False
    ) -> np.ndarray:
        """Return the indices of the findings that link `row` to `columns`, at `site` or with no stated site.

        With `exclude_subtypes`, the findings of the disease's subtypes are omitted.
        """
        offsets = self._column_offsets
        indices_by_column = [
            self._sorted_finding_indices[offsets[column] : offsets[column + 1]]
            for column in np.atleast_1d(columns).tolist()
        ]
        finding_indices = np.concatenate(indices_by_column) if indices_by_column else np.empty(0, int)
        disease_indices = self._data.network.disease_indices[finding_indices]
        disease_mask = disease_indices == row if exclude_subtypes else self._subtype_mask[row, disease_indices]
        finding_indices = finding_indices[disease_mask]
        if site is None:
            return finding_indices
        sites = self._sites[finding_indices]
        return finding_indices[(sites == site) | (sites == "")]

    def _get_reference(self, study_index: int) -> StudyReference:
        """Return the cached reference of the study at `study_index`."""
        if study_index not in self._reference_by_study:
            self._reference_by_study[study_index] = build_study_reference(self._data.tables.studies, study_index)
        return self._reference_by_study[study_index]

    def _count_reports(self, finding_indices: np.ndarray) -> PairReports:
        """Return the reports of the findings at `finding_indices`, with one vote per study."""
        if not len(finding_indices):
            return PairReports(0, 0, 0, [], [], [])
        studies = self._data.tables.studies
        group_indices = np.zeros(len(finding_indices), int)
        study_indices = self._data.findings.study_indices[finding_indices]
        votes = compute_study_votes(group_indices, study_indices, self._signs[finding_indices])
        years = np.nan_to_num(studies.year[votes.study_indices])
        pmids = np.nan_to_num(studies.pmid[votes.study_indices])
        order = np.lexsort((-pmids, -years))
        return PairReports(
            study_count=len(order),
            increased_count=int((votes.signs > 0).sum()),
            decreased_count=int((votes.signs < 0).sum()),
            pmids=[int(pmid) for pmid in pmids[order] if pmid],
            references=[self._get_reference(index) for index in votes.study_indices[order].tolist()],
            signs=votes.signs[order].astype(int).tolist(),
        )

    def get_reports(
        self,
        row: int,
        columns: int | Sequence[int],
        site: str | None = None,
        *,
        near_matches_only: bool = False,
        exclude_subtypes: bool = False,
    ) -> PairReports:
        """Return the studies that report a taxon in a disease.

        Args:
            row: The network row of the disease.
            columns: The network column of the taxon, or its columns if it has several names.
            site: If given, only the reports at this site or with no stated site are counted.
            near_matches_only: Whether to count the near matches of the taxon instead of its exact matches.
            exclude_subtypes: Whether to exclude the reports of the disease's subtypes.
        """
        finding_indices = self._select_findings(row, columns, site, exclude_subtypes)
        return self._count_reports(finding_indices[self._near_match_mask[finding_indices] == near_matches_only])

    def find_reported_columns(
        self, row: int, columns: Sequence[int] | np.ndarray, site: str | None = None
    ) -> list[int]:
        """Return the sorted subset of `columns` that is reported for the disease at `row`, at `site` if given."""
        finding_indices = self._select_findings(row, list(columns), site)
        return np.unique(self._data.network.microbe_indices[finding_indices]).tolist()

    def find_broader_reports(
        self, row: int, columns: int | Sequence[int], site: str | None = None
    ) -> tuple[str, PairReports] | None:
        """Return the name and reports of the nearest disease broader than `row` that reports `columns`, or None.

        The reports of that disease's other subtypes are not counted. `site`, if given, restricts the reports to that
        body site.
        """
        for broader_row in find_broader_rows(self._data, row):
            reports = self.get_reports(broader_row, columns, site, exclude_subtypes=True)
            if reports.study_count:
                return self._data.diseases.names[broader_row], reports
        return None

    def build_study_table(self, row: int, column: int) -> pd.DataFrame:
        """Return the findings of the pair at `row` and `column`, newest first, with their groups and references."""
        tables = self._data.tables
        findings = self._data.findings
        finding_indices = self._select_findings(row, column, None)
        observation_indices = findings.observation_indices[finding_indices]
        records = views.build_records_frame(tables, observation_indices, self._signs[finding_indices])
        observations = tables.observations.take(observation_indices)
        contrasts = views.build_contrasts_frame(tables, observations.contrast)
        references = [self._get_reference(index) for index in findings.study_indices[finding_indices].tolist()]
        text_columns = {
            "label": observations.label,
            "reference": np.array([reference.full_citation for reference in references], object),
            "url": np.array([reference.url for reference in references], object),
        }
        frames = [
            records[["study", "year", "direction", "site", "method", "source", "pmid", "disease", "taxon_match"]],
            contrasts[["specimen", "case_group", "control_group", "n_cases", "n_controls"]],
            views.build_typed_frame(text_columns),
        ]
        return pd.concat(frames, axis=1).sort_values(["year", "pmid"], ascending=False, ignore_index=True)
