"""The result of `match`. Each table is computed on first access."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from microbelink.cohort.community import CommunityResult
from microbelink.data.dataset import Dataset
from microbelink.data.lookup import locate_disease
from microbelink.datasets.correlations import TaxonCorrelations
from microbelink.evidence_synthesis.confounders import (
    load_available_effects,
)
from microbelink.evidence_synthesis.contaminants import format_contaminant_notes
from microbelink.evidence_synthesis.query_notes import format_pooling_notes
from microbelink.evidence_synthesis.summary import EvidenceViews
from microbelink.io.saved_contrast import build_contrast_table
from microbelink.matching.agreement import Agreement
from microbelink.matching.disease_comparison import DiseaseComparison
from microbelink.matching.disease_ranking import DiseaseRanking, rank_diseases
from microbelink.matching.duplicate_detection import DuplicateStudy
from microbelink.matching.enrichment import compute_enrichment, format_enrichment_methods
from microbelink.matching.exposure_comparison import (
    compare_with_exposures,
    describe_exposure_comparison,
)
from microbelink.matching.methods_paragraph import format_exposure_methods, format_methods_paragraph
from microbelink.matching.notebook import format_notebook_html
from microbelink.matching.options import ComparisonOptions
from microbelink.matching.study import MeasuredStudy, UserStudy
from microbelink.matching.study_signatures import StudySignatures
from microbelink.matching.summary import build_summary, describe_disease_similarity, list_match_warnings
from microbelink.matching.taxon_sets import are_traits_available
from microbelink.prediction.result import PredictionResult
from microbelink.utils.errors import InputError


@dataclass(frozen=True, repr=False, eq=False)
class Match:
    """A study compared with a `Dataset`, as returned by `microbelink.match_details`.

    Attributes:
        study: The user's study.
        reference_data: The evidence, without the excluded studies and the duplicates of `study`.
        options: The options of the comparison, with `site` resolved to its site group.
        likely_site: The requested site, or else the one that was inferred from the taxa.
        duplicate_studies: The studies of the data that duplicate `study`.
        provenance: The data versions and the query.
        notes: The summary, followed by the warnings on what was assumed or excluded.
        correlations: The taxon correlations for the null model of a result or a list. The default is the bundled table.
        is_stool: Whether the samples are taken to be stool, the only specimen to which exposures apply.
        specimen: The specimen type that the requested site names, or "".
    """

    study: UserStudy
    reference_data: Dataset
    options: ComparisonOptions
    likely_site: str | None
    duplicate_studies: list[DuplicateStudy]
    provenance: dict[str, Any]
    notes: list[str] = field(default_factory=list)
    correlations: TaxonCorrelations | None = None
    is_stool: bool = False
    specimen: str = ""

    @property
    def disease(self) -> str | None:
        """The disease as the user named it."""
        return self.options.disease

    @property
    def is_measured(self) -> bool:
        """Whether the study was tested here, from its samples."""
        return isinstance(self.study, MeasuredStudy)

    def _require_samples(self, table_name: str) -> MeasuredStudy:
        """Return the study, or raise InputError if it has no samples to compute the table `table_name` from."""
        if not isinstance(self.study, MeasuredStudy):
            raise InputError(f"The {table_name} table needs samples: a table of abundances, with `metadata`.")
        return self.study

    @cached_property
    def taxa(self) -> pd.DataFrame:
        """A row per taxon and feature: its resolution, its direction and statistics, and whether it was used."""
        if isinstance(self.study, MeasuredStudy):
            return self.study.taxa.join(self.study.robustness[0])
        return self.study.taxa

    @cached_property
    def design(self) -> pd.DataFrame:
        """A row per design check: its finding, and the action that was taken or is recommended."""
        table = pd.DataFrame(self._require_samples("design").robustness[1])
        return table[["check", "column", "finding", "p_value", "action"]].replace("", None)

    @property
    def _community(self) -> CommunityResult:
        return self._require_samples("community").diagnostics.community

    @property
    def community(self) -> pd.DataFrame:
        """The groups' characteristics, depth, diversity, PERMANOVA, dispersion and ordination axes."""
        return self._community.table

    @property
    def ordination(self) -> pd.DataFrame:
        """Each subject's principal coordinates, by Bray-Curtis distance."""
        return self._community.ordination

    def contrast(self, study: str | None = None) -> pd.DataFrame:
        """Return the study as a table that `microbelink.load` accepts. The prior does not affect it.

        Args:
            study: The name of the study. The default is the name of its file.

        Returns:
            A row per tested taxon, in the format of a saved contrast.

        >>> contrast = ml.match_details(["Roseburia"], disease="asthma").contrast("our study")
        >>> ml.load(contrast).records["microbe"].tolist()
        ['Roseburia']
        """
        if self.disease is None:
            raise InputError("A saved contrast needs a disease. Give `disease`.")
        findings, adjustment = self.study.to_findings()
        return build_contrast_table(
            findings,
            study=study or self.study.name,
            disease=self.disease_name,
            disease_id=self._comparison.data.diseases.ids[self._comparison.disease_index],
            site=self.likely_site or "",
            adjustment=adjustment,
            specimen=self.specimen,
        )

    @cached_property
    def _signatures(self) -> StudySignatures:
        return StudySignatures(self.study, self.reference_data, self.likely_site, self.options.seed, self.correlations)

    @cached_property
    def _ranking(self) -> DiseaseRanking:
        signatures = self._signatures
        return rank_diseases(
            signatures.similarity, signatures.observed, signatures.disease_nulls, self.likely_site, self.options.top
        )

    @cached_property
    def general(self) -> float:
        """The study's cosine, from -1 to 1, with the signature that all diseases at the site share.

        The diseases' scores exclude this component.
        """
        scores = self._signatures.similarity.score_diseases(self._signatures.observed.compared_taxa, self.likely_site)
        return float(scores.general_scores[0])

    @property
    def diseases(self) -> pd.DataFrame:
        """The diseases, in descending order of similarity to the study."""
        return self._ranking.diseases

    @property
    def shared_taxa(self) -> pd.DataFrame:
        """The hits that have evidence in each of `diseases`, with the counts of agreeing and opposing studies."""
        return self._ranking.shared_taxa

    @property
    def closest_studies(self) -> pd.DataFrame:
        """The most similar studies of each of `diseases`."""
        return self._ranking.closest_studies

    @cached_property
    def enrichment(self) -> pd.DataFrame:
        """A row per taxon set: the user's sets, the traits, and the established changes of each disease."""
        return compute_enrichment(self._signatures, self.options.taxon_sets)

    @cached_property
    def has_enrichment(self) -> bool:
        """Whether reports and workbooks include `enrichment`: if the user gave sets, or the traits are available."""
        return self.options.taxon_sets is not None or are_traits_available(self.reference_data)

    @property
    def enrichment_methods(self) -> str:
        """The sentences that follow `methods` in a manuscript that shows `enrichment`."""
        return format_enrichment_methods(self.enrichment, self.is_measured, self.options.taxon_sets)

    @cached_property
    def _comparison(self) -> DiseaseComparison:
        if self.disease is None:
            raise InputError("Verdicts and suggestions need a disease. Give `disease`.")
        data, disease_index = locate_disease(self._signatures.observed.data, self.disease, allow_unknown=True)
        return DiseaseComparison(self._signatures, data, disease_index, self.is_stool)

    @property
    def disease_name(self) -> str:
        """The disease as the data names it."""
        return self._comparison.data.diseases.names[self._comparison.disease_index]

    @property
    def evidence(self) -> EvidenceViews:
        """The evidence on the disease at the site, without this study."""
        return self._comparison.evidence

    @cached_property
    def _supplement_and_notes(self) -> tuple[pd.DataFrame, list[str]]:
        return self._comparison.build_supplement(self.taxa)

    @property
    def supplement(self) -> pd.DataFrame:
        """Every taxon that was tested, with its statistics, the disease's evidence, its verdict and full references."""
        return self._supplement_and_notes[0]

    @cached_property
    def has_confounders(self) -> bool:
        """Whether `confounders` applies to the study, and its data is available."""
        return self.is_stool and self.study.is_oriented and load_available_effects(self.reference_data) is not None

    @cached_property
    def confounders(self) -> pd.DataFrame:
        """The exposures that the study resembles, and whether it is closer to each of them or to its disease."""
        if not self.is_stool:
            raise InputError(
                "The confounders table applies only to stool, in which the exposures were measured. If the samples "
                "are stool, give `site='stool'`."
            )
        disease = None if self.disease is None else self._comparison.exposure_reference
        return compare_with_exposures(self._signatures, disease)

    def describe_confounders(self) -> str:
        """Return the sentences that say whether the study looks more like an exposure than like its disease."""
        return describe_exposure_comparison(self.confounders, None if self.disease is None else self.disease_name)

    @cached_property
    def verdicts(self) -> pd.DataFrame:
        """Each significant taxon, and then each established one that was tested and is not significant."""
        table = self.supplement.dropna(subset="verdict").drop(columns="full_references")
        return table.sort_values("significant", ascending=False, kind="stable", ignore_index=True)

    @property
    def agreement(self) -> Agreement:
        """The fraction of the established taxa that have the established direction in this study."""
        return self._comparison.agreement

    @property
    def methods(self) -> str:
        """A paragraph for the methods section of a manuscript."""
        disease = None if self.disease is None else self.disease_name
        paragraph = format_methods_paragraph(self.study, disease, self.likely_site, self.provenance)
        return f"{paragraph} {format_exposure_methods(disease)}" if self.has_confounders else paragraph

    @cached_property
    def prediction(self) -> PredictionResult:
        """The suggestions, with the scorer that a report takes their evidence from."""
        return self._comparison.predict_microbes(self.options, self.provenance)

    @property
    def suggestions(self) -> pd.DataFrame:
        """Further microbes for the disease, with the hits counted as one more study of it."""
        return self.prediction.table

    @property
    def table(self) -> pd.DataFrame:
        """The verdicts if a disease was named, or else the diseases."""
        table = (self.diseases if self.disease is None else self.verdicts).copy()
        table.attrs = {"provenance": self.provenance, "notes": self.notes}
        return table

    @cached_property
    def summary(self) -> list[str]:
        """The sentences that summarize the result."""
        return build_summary(self)

    def describe_similarity(self) -> str:
        """Return a sentence that names the diseases whose similarity to the study is significant, if any."""
        return describe_disease_similarity(self.diseases)

    def list_warnings(self) -> list[str]:
        """Return the warnings on duplicates of the study, on its design, and on the scope of the evidence."""
        evidence_notes = []
        if self.disease is not None and self.study.is_oriented:
            _, confounder_notes = self._supplement_and_notes
            evidence_notes += format_pooling_notes(self._comparison.data, self._comparison.disease_index)
            evidence_notes += format_contaminant_notes(self.verdicts)
            evidence_notes += confounder_notes
        return list_match_warnings(self, evidence_notes)

    def __repr__(self) -> str:
        return f"<Match: {' '.join(self.summary)}>"

    def _repr_html_(self) -> str:
        return format_notebook_html(self)
