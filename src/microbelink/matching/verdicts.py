"""Classify each of the user's taxa by the reported and measured evidence on one disease."""

from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.data.references import StudyReference
from microbelink.data.views import NEAR_TAXON
from microbelink.evidence_synthesis.citations import CitationIndex, PairReports
from microbelink.evidence_synthesis.grades import ESTABLISHED_GRADES, MIXED
from microbelink.evidence_synthesis.summary import EvidenceViews, label_summary_table
from microbelink.evidence_synthesis.summary_text import format_cohort_summary
from microbelink.io.values import DECREASED, INCREASED
from microbelink.matching.taxon_names import PARTIAL_TAXON_MATCH, compute_taxon_weights
from microbelink.ontology.taxon_labels import get_unresolved_name
from microbelink.ontology.taxonomy import RANKS
from microbelink.ontology.text import normalize_key
from microbelink.stats.power import ADEQUATE_POWER, compute_power, compute_rank_standard_deviation
from microbelink.stats.significance import NULL_AUC, is_changed
from microbelink.utils.errors import format_count

MicrobeIndices = tuple[int, ...]
NOT_REPLICATED = "not replicated"
INCONCLUSIVE = "inconclusive"
VERDICTS = ("known", "contradicts", MIXED, "related", "new", "unresolved", NOT_REPLICATED, INCONCLUSIVE)
_GENUS_INDEX = RANKS.index("genus")
_MAX_REMARKS = 2
_MIN_PART_WEIGHT = 0.1
_OPPOSITE_DIRECTIONS = {INCREASED: DECREASED, DECREASED: INCREASED}
_CLASSIFIER_COLUMNS = [
    *("input", "taxid", "suggestion", "taxon_match", "compared_with", "weight"),
    *("direction", "significant", "p_value", "prevalence", "standard_error"),
]
_STUDY_COLUMNS = (
    *("significant", "effect", "p_value", "q_value", "q_informed", "log2_fold_change"),
    *("explained_by", "survives_compositional", "taxon", "compared_with"),
)


class Verdict(NamedTuple):
    """The columns that the evidence adds to a taxon's row."""

    verdict: str | None = None
    studies: int = 0
    agreeing: int = 0
    opposing: int = 0
    pmids: str | None = None
    remark: str | None = None
    references: str | None = None
    site: str | None = None
    evidence_direction: str | None = None
    grade: str | None = None
    measured: str | None = None
    pooled_effect: float = np.nan
    pooled_low: float = np.nan
    pooled_high: float = np.nan
    power: float = np.nan
    cohorts_agreeing: int = 0
    cohorts_opposing: int = 0
    full_references: str | None = None

    def with_references(self, reports: PairReports, cohorts: list[StudyReference]) -> "Verdict":
        """Return the verdict with the references of the papers in `reports` and of `cohorts`."""
        citations = {reference.short_citation: reference.full_citation for reference in [*reports.references, *cohorts]}
        return self._replace(
            pmids=";".join(map(str, reports.pmids)) or None,
            references="; ".join(citations) or None,
            full_references=" | ".join(citations.values()) or None,
        )


class _ReportedTaxa(NamedTuple):
    """The indices of reported microbes: by their own taxid, and by each taxid of their ranked lineage."""

    indices_by_taxid: dict[int, list[int]]
    indices_by_ancestor: dict[int, list[int]]


def _get_text(pair: Mapping[str, Any], key: str) -> str | None:
    """Return `pair[key]` if it is a string, and otherwise None."""
    value = pair.get(key)
    return value if isinstance(value, str) else None


def _compute_replication_power(taxon: Any, pair: Mapping[str, Any], alpha: float | None) -> float:
    """Return the power of the test of `taxon` at `alpha` to detect the pooled effect in `pair`, or NaN.

    The effect is scaled down if the taxon is less prevalent in the study than in the cohorts.
    """
    if alpha is None or np.isnan(pair.get("effect", np.nan)):
        return np.nan
    prevalences = np.array([taxon.prevalence, pair["prevalence"]])
    standard_deviation, pooled_standard_deviation = compute_rank_standard_deviation(prevalences)
    attenuation = min(standard_deviation / pooled_standard_deviation, 1)
    effect = min(abs(pair["effect"] - NULL_AUC) * attenuation, taxon.prevalence)
    return float(compute_power(effect, taxon.standard_error**-2, alpha=alpha))


def _classify_hit(direction: str | None, evidence: Verdict) -> str:
    """Return the verdict on a hit in `direction` that both the grade and the study counts of `evidence` support."""
    if evidence.grade == MIXED:
        return MIXED
    if direction is None or evidence.evidence_direction is None:
        return "known"
    sign = 1 if evidence.evidence_direction == direction else -1
    paper_margin = sign * (evidence.agreeing - evidence.opposing)
    cohort_margin = sign * (evidence.cohorts_agreeing - evidence.cohorts_opposing)
    if paper_margin + cohort_margin <= 0 or (paper_margin < 0 and evidence.grade not in ESTABLISHED_GRADES):
        return MIXED
    if sign > 0:
        return "known"
    # A weak consensus against the hit is no contradiction if some study agrees with it.
    has_agreeing_study = evidence.agreeing + evidence.cohorts_agreeing > 0
    return MIXED if has_agreeing_study and evidence.grade not in ESTABLISHED_GRADES else "contradicts"


def format_power(power: float) -> str:
    """Return `power` as a percentage, rounded down so that it never appears to reach `ADEQUATE_POWER` falsely."""
    return f"{np.floor(100 * power):.0f}%"


def _classify_unchanged_taxon(taxon: Any, evidence: Verdict) -> Verdict:
    """Return `evidence` as inconclusive or not replicated, for an established `taxon` that is not significant."""
    if taxon.direction == evidence.evidence_direction and is_changed(taxon.p_value):
        return evidence._replace(verdict=INCONCLUSIVE, remark="the same direction at P < 0.05, but not significant")
    if taxon.taxon_match == PARTIAL_TAXON_MATCH and taxon.weight <= 0.5:
        return evidence._replace(verdict=INCONCLUSIVE, remark=f"no one label holds most of {taxon.compared_with}")
    if np.isnan(evidence.power):
        return evidence._replace(verdict=INCONCLUSIVE, remark="the study's power to find it is not known")
    percentage = format_power(evidence.power)
    if evidence.power >= ADEQUATE_POWER:
        return evidence._replace(verdict=NOT_REPLICATED, remark=f"the study had the power to find it ({percentage})")
    return evidence._replace(verdict=INCONCLUSIVE, remark=f"the study lacked the power to find it ({percentage})")


class VerdictClassifier:
    """A classifier of taxa by the evidence on one disease.

    Args:
        evidence: The evidence on the disease, limited to `site`.
        disease_index: The disease's row in the data.
        site: The body site, or None for all sites.
    """

    def __init__(self, evidence: EvidenceViews, disease_index: int, site: str | None) -> None:
        self.data: Dataset = evidence.data
        self.evidence = evidence
        self.disease_index = disease_index
        self.site = site
        self.citations = CitationIndex(self.data)
        self._taxids: list[int] = self.data.microbes.taxids.to_numpy(int, na_value=-1).tolist()
        self._indices_with_findings = set(np.unique(self.data.network.microbe_indices).tolist())
        # Many rows of a result can share a taxon.
        self._get_reports = cache(self._find_reports)
        self._get_related_reports = cache(self._find_related_reports)
        self._microbe_indices_by_key: dict[str, MicrobeIndices] = {}
        for microbe_index, (microbe_name, taxid) in enumerate(
            zip(self.data.microbes.names, self.data.microbes.ids, strict=True)
        ):
            key = taxid or normalize_key(microbe_name)
            self._microbe_indices_by_key[key] = (*self._microbe_indices_by_key.get(key, ()), microbe_index)

        pairs = label_summary_table(self.data, evidence.evidence_summary.table).drop_duplicates("microbe")
        columns = pairs.columns.tolist()
        rows = (dict(zip(columns, row, strict=True)) for row in pairs.to_numpy(object).tolist())
        self._pairs = {pair["microbe"]: pair for pair in rows}

    def compute_evidence_mask(self, taxa: pd.DataFrame) -> pd.Series:
        """Return a mask of the rows of `taxa` that the evidence may cover. Only a hit has a verdict outside it."""
        covered_mask = pd.Index(self.data.microbes.names).isin(list(self._pairs))
        covered_taxids = np.array(self._taxids, int)[covered_mask]
        return taxa["taxid"].isin(covered_taxids) | (taxa["taxon_match"] == NEAR_TAXON)

    @cached_property
    def _cohort_references(self) -> dict[str, list[StudyReference]]:
        """The references of the cohorts that found a change, by microbe name."""
        significant_tests = self.evidence.cohorts.dropna(subset="direction").drop_duplicates(["microbe", "study"])
        references: dict[str, list[StudyReference]] = {}
        for microbe, short_citation, full_citation in significant_tests[
            ["microbe", "cited_as", "reference"]
        ].to_numpy():
            references.setdefault(microbe, []).append(StudyReference(short_citation, full_citation, ""))
        return references

    @cached_property
    def _reported_taxa(self) -> _ReportedTaxa:
        """The microbes that papers report for the disease at the site."""
        microbe_indices = self.citations.find_reported_columns(
            self.disease_index, np.arange(self.data.shape[1]), self.site
        )
        reported_taxa = _ReportedTaxa({}, {})
        for microbe_index in microbe_indices:
            reported_taxa.indices_by_taxid.setdefault(self._taxids[microbe_index], []).append(microbe_index)
            for taxid in self.data.microbes.lineages[microbe_index].tolist():
                reported_taxa.indices_by_ancestor.setdefault(taxid, []).append(microbe_index)
        return reported_taxa

    def _find_reported_relatives(self, microbe_index: int) -> list[int]:
        """Return the reported relatives of `microbe_index`, in ascending order.

        Relatives are a species' genus, a genus's species, or a higher taxon's members.
        """
        taxid = self._taxids[microbe_index]
        relative_indices = set(self._reported_taxa.indices_by_ancestor.get(taxid, []))
        for ancestor_taxid in self.data.microbes.lineages[microbe_index, _GENUS_INDEX:].tolist():
            relative_indices.update(self._reported_taxa.indices_by_taxid.get(ancestor_taxid, []))
        return sorted(index for index in relative_indices if self._taxids[index] != taxid)

    def _find_reports(self, microbe_indices: MicrobeIndices) -> PairReports:
        """Return the reports on `microbe_indices` for the disease at the site."""
        return self.citations.get_reports(self.disease_index, microbe_indices, self.site)

    def _iter_indirect_reports(self, microbe_indices: MicrobeIndices) -> Iterator[tuple[str, PairReports]]:
        """Yield a remark and the reports for a broader disease, another site and near matches of `microbe_indices`."""
        citations = self.citations
        broader_match = citations.find_broader_reports(self.disease_index, microbe_indices, self.site)
        if broader_match:
            broader_disease, broader_reports = broader_match
            yield f"reported for {broader_disease}", broader_reports
        if not self._get_reports(microbe_indices).study_count:
            yield "reported at another site", citations.get_reports(self.disease_index, microbe_indices)
        near_reports = citations.get_reports(self.disease_index, microbe_indices, self.site, near_matches_only=True)
        yield "reported for an unnamed member or a group near it", near_reports

    def _find_related_reports(self, microbe_indices: MicrobeIndices) -> list[tuple[str, PairReports]]:
        """Return a remark and the reports for each indirect kind of evidence on `microbe_indices`, closest first."""
        related_reports: list[tuple[str, PairReports]] = []
        if not self._indices_with_findings.isdisjoint(microbe_indices):
            related_reports += self._iter_indirect_reports(microbe_indices)
        reports = {index: self._get_reports((index,)) for index in self._find_reported_relatives(microbe_indices[0])}
        relative_indices = sorted(reports, key=lambda index: -reports[index].study_count)
        for index in relative_indices[:_MAX_REMARKS]:
            related_reports.append((f"its relative {self.data.microbes.names[index]} is reported", reports[index]))
        return related_reports

    def _classify_unreported_hit(self, microbe_indices: MicrobeIndices, evidence: Verdict, relation: str) -> Verdict:
        """Return `evidence` as "related" or "new", for a hit whose `microbe_indices` have no graded evidence.

        `relation` describes how the label relates to the taxon, and is "" if the label is the taxon itself.
        """
        related_reports = list(self._get_related_reports(microbe_indices))
        if relation:
            taxon_name = self.data.microbes.names[microbe_indices[0]]
            taxon_reports = self._get_reports(microbe_indices)
            related_reports.insert(0, (f"the label is {relation} {taxon_name}, which is reported", taxon_reports))
        related_reports = [
            (relation_text, reports) for relation_text, reports in related_reports if reports.study_count
        ]
        if related_reports:
            remark = "; ".join(
                f"{relation_text} ({reports.count_summary})"
                for relation_text, reports in related_reports[:_MAX_REMARKS]
            )
            return evidence._replace(verdict="related", remark=remark).with_references(related_reports[0][1], [])
        if relation and self._pairs.get(taxon_name, {}).get("direction") in (*_OPPOSITE_DIRECTIONS, MIXED):
            return evidence._replace(
                verdict="related", remark=f"the label is {relation} {taxon_name}, which cohorts show"
            )
        return evidence._replace(verdict="new")

    def _classify_weakly_opposed_hit(
        self, microbe_indices: MicrobeIndices, evidence: Verdict, is_increased: bool
    ) -> Verdict:
        """Return the verdict on a hit that no paper reports, and that cohorts oppose without establishing a change.

        It is "related" if the related reports on `microbe_indices` support `is_increased`, or else "contradicts".
        `evidence` has the counts and the remark for the hit.
        """
        related_reports = [reports for _, reports in self._get_related_reports(microbe_indices)]
        increase_margin = sum(reports.increased_count - reports.decreased_count for reports in related_reports)
        support_margin = increase_margin if is_increased else -increase_margin
        if support_margin <= evidence.cohorts_opposing:
            return evidence._replace(verdict="contradicts")
        related_verdict = self._classify_unreported_hit(microbe_indices, evidence, relation="")
        opposing_cohorts_text = f"{format_count(evidence.cohorts_opposing, 'cohort')} found the other direction"
        return related_verdict._replace(remark=f"{related_verdict.remark}; but {opposing_cohorts_text}")

    def _summarize_evidence(self, taxon: Any, pair: Mapping[str, Any], alpha: float | None) -> Verdict:
        """Return the evidence columns of `taxon` from the summary row `pair`, with the power at `alpha`."""
        counts = {direction: pair[f"cohorts_{direction}"] for direction in _OPPOSITE_DIRECTIONS}
        opposite_direction = _OPPOSITE_DIRECTIONS.get(taxon.direction)
        direction = _get_text(pair, "direction")
        remark = None
        # The pooled effect can be significant although no single cohort is.
        for pooled_direction, is_significant in (
            (INCREASED, pair["effect_low"] > NULL_AUC),
            (DECREASED, pair["effect_high"] < NULL_AUC),
        ):
            if is_significant and not counts[pooled_direction]:
                counts[pooled_direction] = 1
                remark = f"the cohorts find it {pooled_direction} only when pooled, which counts as one"
        return Verdict(
            studies=pair["studies"],
            agreeing=pair[taxon.direction] if opposite_direction else 0,
            opposing=pair[opposite_direction] if opposite_direction else 0,
            cohorts_agreeing=counts[taxon.direction] if opposite_direction else 0,
            cohorts_opposing=counts[opposite_direction] if opposite_direction else 0,
            remark=remark,
            site=_get_text(pair, "site"),
            evidence_direction=direction,
            grade=_get_text(pair, "grade"),
            measured=format_cohort_summary(pair) or None,
            pooled_effect=pair["effect"],
            pooled_low=pair["effect_low"],
            pooled_high=pair["effect_high"],
            power=_compute_replication_power(taxon, pair, alpha),
        )

    def classify_taxon(self, taxon: Any, alpha: float | None) -> Verdict:
        """Return the verdict on `taxon`, a row of the study. `alpha` is its significance level, if known."""
        if taxon.taxid is pd.NA:
            suggestion_text = f"did you mean {taxon.suggestion}?" if isinstance(taxon.suggestion, str) else None
            return Verdict("unresolved", remark=suggestion_text)
        microbe_indices = self._microbe_indices_by_key.get(str(taxon.taxid), ())
        relation = ""
        if taxon.taxon_match == NEAR_TAXON:
            # Papers report SILVA's groups too, under the SILVA names.
            same_name_indices = self._microbe_indices_by_key.get(normalize_key(get_unresolved_name(taxon.input)), ())
            if same_name_indices and self._get_reports(same_name_indices).study_count:
                microbe_indices = same_name_indices
            else:
                relation = "only near"
        elif (
            taxon.significant
            and taxon.taxon_match == PARTIAL_TAXON_MATCH
            and alpha is not None
            and taxon.weight < _MIN_PART_WEIGHT
        ):
            relation = "a small part of"
        names = [] if relation else [self.data.microbes.names[index] for index in microbe_indices]
        pair = next((self._pairs[taxon_name] for taxon_name in names if taxon_name in self._pairs), None)
        evidence = Verdict() if pair is None else self._summarize_evidence(taxon, pair, alpha)
        if taxon.significant and evidence.grade is None:
            return self._classify_unreported_hit(microbe_indices, evidence, relation)
        if pair is None or not (taxon.significant or evidence.grade in ESTABLISHED_GRADES):
            return evidence
        reports = self._get_reports(microbe_indices)
        evidence = evidence.with_references(reports, self._cohort_references.get(pair["microbe"], []))
        if not taxon.significant:
            return _classify_unchanged_taxon(taxon, evidence)
        direction = taxon.direction if isinstance(taxon.direction, str) else None
        verdict = _classify_hit(direction, evidence)
        if verdict == "contradicts" and not evidence.studies and evidence.grade not in ESTABLISHED_GRADES:
            return self._classify_weakly_opposed_hit(microbe_indices, evidence, direction == INCREASED)
        return evidence._replace(verdict=verdict)


def classify_taxa(taxa: pd.DataFrame, classifier: VerdictClassifier, alpha: float | None) -> pd.DataFrame:
    """Return a row for each tested row of `taxa`. One that is neither significant nor established has no verdict.

    Args:
        taxa: The study's rows.
        classifier: The classifier with the disease's evidence.
        alpha: The effective P value threshold of a study that was tested from its samples, and otherwise None.
    """
    taxa = taxa.assign(weight=compute_taxon_weights(taxa))
    taxa = taxa[taxa["effect"].notna() | (alpha is None)].reset_index(drop=True)
    classified_mask = (taxa["significant"] | classifier.compute_evidence_mask(taxa)).to_numpy(bool)
    classified_taxa = taxa.loc[classified_mask, taxa.columns.intersection(_CLASSIFIER_COLUMNS)]
    verdicts = [classifier.classify_taxon(taxon, alpha) for taxon in classified_taxa.astype(object).itertuples()]
    # The other rows share one empty verdict.
    verdict_indices = np.where(classified_mask, classified_mask.cumsum(), 0)
    verdict_table = pd.DataFrame([Verdict(), *verdicts], columns=Verdict._fields)
    parts = [
        taxa[["input", "taxid", "microbe", "direction"]],
        verdict_table.take(verdict_indices).set_axis(taxa.index),
        taxa[[column_name for column_name in _STUDY_COLUMNS if column_name in taxa]],
    ]
    table = pd.concat(parts, axis=1)
    # A taxon that changed under one of its labels is not reported as unchanged under another.
    unchanged_mask = table["verdict"].isin([NOT_REPLICATED, INCONCLUSIVE])
    hit_mask = table["taxid"].isin(table["taxid"][table["verdict"].isin(["known", "contradicts", MIXED])])
    weight_order = taxa["weight"][unchanged_mask].sort_values(ascending=False, kind="stable").index
    duplicate_mask = table.index.isin(weight_order[table["taxid"][weight_order].duplicated().to_numpy()])
    table.loc[unchanged_mask & (hit_mask | duplicate_mask), ["verdict", "remark"]] = None
    return table


def sort_rows_by_verdict(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of `table` in the order of `VERDICTS`, and by P value within each verdict."""
    by_p_value = table.sort_values("p_value", kind="stable")
    return by_p_value.sort_values("verdict", key=lambda verdicts: verdicts.map(VERDICTS.index), kind="stable")
