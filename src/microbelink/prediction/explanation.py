"""The explanation of one pair: its studies, the contributions to its score, and its supporting paths."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.evidence_synthesis.citations import CitationIndex, PairReports
from microbelink.evidence_synthesis.contaminants import CONTAMINANT_COLUMN
from microbelink.evidence_synthesis.summary_text import format_grade_summary
from microbelink.models.base import MetaPath, Scorer
from microbelink.models.ensemble.literature_model import BASE_VALUE_LABEL
from microbelink.prediction.dispatch import get_primary_site

MAX_DISPLAYED_PMIDS = 3


class SupportingPath(NamedTuple):
    """An instance of a meta-path: the reported link of disease `row` and microbe `column` that supports a pair."""

    evidence: str
    sentence: str
    weight: float
    row: int
    column: int
    reports: PairReports


def _find_top_links(
    data: Dataset, meta_path: MetaPath, row: int, column: int, link_count: int
) -> list[tuple[float, int, int]]:
    """Return the weight, row and column of the `link_count` links with the highest weights under `meta_path`.

    The links are those of `data` that support the pair at `row` and `column`.
    """
    if meta_path.disease_weights is None:
        columns = np.flatnonzero(data.matrix[row])
        rows = np.full(len(columns), row)
    elif meta_path.microbe_weights is None:
        rows = np.flatnonzero(data.matrix[:, column])
        columns = np.full(len(rows), column)
    else:
        rows, columns = data.network.linked_pairs
    weights = np.ones(len(rows))
    if meta_path.disease_weights is not None:
        weights *= meta_path.disease_weights[rows] * (rows != row)
    if meta_path.microbe_weights is not None:
        weights *= meta_path.microbe_weights[columns] * (columns != column)
    positive_indices = np.flatnonzero(weights > 0)
    top_indices = positive_indices[np.argsort(-weights[positive_indices], kind="stable")[:link_count]]
    top_weights = weights[top_indices].tolist()
    return list(zip(top_weights, rows[top_indices].tolist(), columns[top_indices].tolist(), strict=True))


def find_supporting_paths(
    scorer: Scorer, citation_index: CitationIndex, row: int, column: int, site: str | None, paths_per_meta_path: int
) -> list[SupportingPath]:
    """Find the highest-weighted instances of each of a scorer's meta-paths for one pair.

    Args:
        scorer: The fitted model.
        citation_index: The citations of `scorer.data`.
        row: The index of the disease.
        column: The index of the microbe.
        site: The body site, if any.
        paths_per_meta_path: The maximum number of instances of each meta-path.

    Returns:
        The paths, grouped by meta-path and in descending order of weight.
    """
    disease_names = scorer.data.diseases.names
    microbe_names = scorer.data.microbes.names
    paths = []
    for meta_path in scorer.build_meta_paths(row, column, get_primary_site(scorer, row, site)):
        for weight, link_row, link_column in _find_top_links(scorer.data, meta_path, row, column, paths_per_meta_path):
            reports = citation_index.get_reports(link_row, link_column, meta_path.site).directional_reports
            if not reports.study_count:  # The link's label only approximately matches the taxon.
                continue
            sentence = meta_path.sentence_template.format(
                disease=disease_names[row],
                microbe=microbe_names[column],
                other_disease=disease_names[link_row],
                other_microbe=microbe_names[link_column],
                direction=reports.direction,
                site=meta_path.site,
            )
            paths.append(SupportingPath(meta_path.evidence, sentence, weight, link_row, link_column, reports))
    return paths


def build_path_table(paths: list[SupportingPath]) -> pd.DataFrame:
    """Return a table with one row per entry of `paths`, with its citations."""
    records = []
    for path in paths:
        reports = path.reports
        pmids = ";".join(map(str, reports.pmids[:MAX_DISPLAYED_PMIDS])) or None
        url = next((reference.url for reference in reports.references if reference.url), None)
        citations = reports.format_citations(MAX_DISPLAYED_PMIDS)
        records.append((path.evidence, path.sentence, path.weight, reports.study_count, pmids, url, citations))
    return pd.DataFrame(records, columns=["evidence", "path", "weight", "studies", "pmids", "url", "reference"])


@dataclass(frozen=True)
class Explanation:
    """The explanation of one pair's rank, as returned by `Predictor.explain`. `summary_text` summarizes it.

    Attributes:
        prediction: The pair's row of `predict`, ranked among the candidates or, if it is known, among all microbes.
        contributions: The terms that sum to the score, or to its log odds for the ensemble. It is empty if the model
            has none.
        paths: The supporting paths, with their citations.
        studies: The findings that report the pair.
        notes: The notes of the query.
        provenance: The data, model and query that produced the result.
        reports: The studies of the pair, each counted once.
        broader_disease_reports: The nearest broader disease that reports the microbe, and its reports.
        evidence: The pair's rows of `evidence`, one per site.
        samples_per_group: The number of cases, and of controls, that the confirmation refers to.
    """

    prediction: pd.Series
    contributions: pd.DataFrame
    paths: pd.DataFrame
    studies: pd.DataFrame
    notes: list[str]
    provenance: dict[str, Any]
    reports: PairReports
    broader_disease_reports: tuple[str, PairReports] | None
    evidence: pd.DataFrame
    samples_per_group: int

    @property
    def summary_paragraphs(self) -> list[str]:
        """The sentences of `summary_text` for a page: the pair's status and rank, then its grades and caveats."""
        conclusion = " ".join([self._format_report_status(), self._format_rank(), *self._format_largest_contribution()])
        details = [*self._format_grade_summaries(), *self._format_caveats()]
        return [conclusion, " ".join(details)] if details else [conclusion]

    @property
    def summary_text(self) -> str:
        """A paragraph that states whether the pair is reported, its evidence grades, its rank and its caveats."""
        return " ".join(
            [
                self._format_report_status(),
                *self._format_grade_summaries(),
                self._format_rank(),
                *self._format_largest_contribution(),
                *self._format_caveats(),
            ]
        )

    def _format_grade_summaries(self) -> list[str]:
        return [format_grade_summary(row) for _, row in self.evidence.iterrows()]

    def _format_caveats(self) -> list[str]:
        """Return the sentences on the prediction's caveats, except those that a grade's summary already states."""
        pair = self.prediction
        graded_rows = self.evidence[self.evidence["grade"].notna() & self.evidence["site"].isin([pair["site"]])]
        is_marked = pd.notna(pair[CONTAMINANT_COLUMN]) and pair[CONTAMINANT_COLUMN]
        sentences = []
        if is_marked and graded_rows.empty:
            sentences.append("It is a likely reagent contaminant.")
        if pd.notna(pair["confounders"]) and pair["confounders"] not in set(graded_rows["confounders"]):
            sentences.append(f"Possible confounders of the expected change: {pair['confounders']}.")
        return sentences

    def _format_rank(self) -> str:
        pair = self.prediction
        probability = pair.get("probability", np.nan)
        if pair.get("confirmation") == pair["score"]:
            cohort_text = f"a new cohort of {self.samples_per_group:,} per group"
            direction = pair["expected_direction"]
            change_text = "changed in the likelier direction, which is unclear" if direction == "unclear" else direction
            outcome_text = f"{cohort_text} finds it {change_text}"
            score_text = f"a {pair['confirmation']:.0%} probability that {outcome_text}"
        elif np.isnan(probability):
            score_text = f"a score of {pair['score']:.3g}"
        else:
            score_text = f"a probability of {probability:.1%} and a lift of {pair['lift']:.2f}"
        population = "all microbes" if pair["known"] else "the candidates"
        if pd.notna(pair["site"]):
            population += f" at the {pair['site']} site"
        return f"It ranks {pair['rank']} among {population}, with {score_text}."

    def _format_largest_contribution(self) -> list[str]:
        """Return a sentence that names the largest positive contribution other than the base value, if there is one."""
        terms = self.contributions.set_index("evidence")["contribution"].drop(BASE_VALUE_LABEL, errors="ignore")
        return [f"The largest contribution is from {terms.idxmax()}."] if (terms > 0).any() else []

    def _format_report_status(self) -> str:
        pair = self.prediction
        reported_text = f"{pair['microbe']} is already reported for {pair['disease']}"
        if self.reports.study_count:
            sentence = f"{reported_text} ({self.reports.count_summary})."
            study_counts = self.studies.query("taxon_match == 'same'").groupby("disease")["study"].nunique()
            if list(study_counts.index) == [pair["disease"]]:
                return sentence
            sorted_counts = study_counts.sort_values(ascending=False, kind="stable")
            breakdown = "; ".join(f"{disease} {study_count}" for disease, study_count in sorted_counts.items())
            return f"{sentence} By disease: {breakdown}."
        if pair["known_from"] == "papers":
            if len(self.studies):
                return f"{reported_text}, though only through a label near it."
            species = str(pair["linked_relative"]).removeprefix("child ")
            return f"{reported_text}, though only through its species, such as {species}."
        unreported_text = f"{pair['microbe']} is not reported for {pair['disease']} in this data"
        if pair["known"]:
            return f"{unreported_text}, but its cohorts establish a change, so it is not a candidate."
        if self.broader_disease_reports:
            broader_disease, broader_reports = self.broader_disease_reports
            return f"{unreported_text}, but it is for the broader {broader_disease} ({broader_reports.count_summary})."
        return f"{unreported_text}."

    @property
    def table(self) -> pd.DataFrame:
        """The explanation as one table, with a row per score, evidence grade, study, contribution and path."""
        evidence = self.evidence.assign(
            evidence=self.evidence["grade"], value=self.evidence["effect"], detail=self._format_grade_summaries()
        )
        studies = self.studies.rename(columns={"study": "detail", "source": "evidence"})
        caveats = " ".join(self._format_caveats()) or None
        sections = {
            "score": pd.DataFrame({"evidence": ["score"], "value": [self.prediction["score"]], "detail": [caveats]}),
            "evidence": evidence.drop(columns=["disease", "microbe"]),
            "study": studies.assign(pmids=studies["pmid"].astype("str")),
            "contribution": self.contributions.rename(columns={"contribution": "value"}),
            "path": self.paths.rename(columns={"path": "detail", "weight": "value"}),
        }
        columns = ["evidence", "value", "share", "detail", "direction", "site", "year", "pmids", "url", "reference"]
        pair = {key: self.prediction[key] for key in ("disease", "microbe")}
        records = [
            pair | {"section": section_name} | section_row
            for section_name, section in sections.items()
            for section_row in section.to_dict("records")
        ]
        table = pd.DataFrame(records, columns=[*pair, "section", *columns]).astype({"year": "Int64"})
        table.attrs["provenance"] = self.provenance
        return table
