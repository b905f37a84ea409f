"""The sentences that summarize a `Match`, and its warnings."""

from typing import TYPE_CHECKING

import pandas as pd

from microbelink.data.description import format_recency_note
from microbelink.evidence_synthesis.contaminants import (
    format_contaminant_notes,
    get_contaminant_mask,
    mark_contaminants,
)
from microbelink.evidence_synthesis.grades import ESTABLISHED_GRADES
from microbelink.matching.study import MeasuredStudy
from microbelink.matching.verdicts import VERDICTS
from microbelink.stats.significance import NOMINAL_ALPHA
from microbelink.utils.errors import format_count, format_list

if TYPE_CHECKING:
    from microbelink.matching.result import Match

_MIN_OPPOSING_HITS = 3


def build_summary(match: "Match") -> list[str]:
    """Return the sentences on the hits of `match`, and on their agreement with its disease."""
    sentences = [match.study.format_summary()]
    taxa = match.taxa
    if match.is_measured and taxa["significant"].any():
        confirmed_count = taxa["survives_compositional"].sum()
        sentences[0] += f" A compositional test (LinDA) confirms {confirmed_count:,} of the hits."
    if match.disease is None or not match.study.is_oriented:
        return sentences
    if not match.study.uses_prior and taxa["q_informed"].notna().any():
        informed_count = (taxa["q_informed"] <= match.study.threshold).sum()
        sentences.append(
            f"Weighted by what is known of {match.disease_name}, {format_count(informed_count, 'taxon')} would be "
            f"significant (informed q <= {match.study.threshold:g})."
        )
    counts = match.verdicts["verdict"].value_counts()
    if len(counts):
        counts_text = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in VERDICTS if verdict in counts)
        sentences.append(f"Verdicts for {match.disease_name}: {counts_text}.")
    index = 0 if match.agreement.reversed else len(sentences)
    sentences.insert(index, match.agreement.format_summary(match.disease_name))
    return sentences


def describe_disease_similarity(diseases: pd.DataFrame) -> str:
    """Return a sentence that names the significant rows of the ranked `diseases`, if any."""
    if diseases.empty:
        return "The study is similar to no disease in this data."
    significant_diseases = diseases["disease"][diseases["p_adjusted"] <= NOMINAL_ALPHA]
    if significant_diseases.empty:
        return f"No similarity to a disease is statistically significant (adjusted P <= {NOMINAL_ALPHA})."
    disease_names = format_list(significant_diseases, 5, "; ")
    return f"The similarity is statistically significant (adjusted P <= {NOMINAL_ALPHA}) for: {disease_names}."


def _list_reversal_warnings(match: "Match") -> list[str]:
    """Return a warning if every established hit of `match` opposes the evidence, unless the summary says so."""
    verdicts = match.verdicts
    hits = verdicts[verdicts["significant"] & verdicts["grade"].isin(ESTABLISHED_GRADES)]
    hits = hits.dropna(subset=["direction", "evidence_direction"])
    hit_count = hits["taxid"].nunique()
    has_agreeing_hit = (hits["direction"] == hits["evidence_direction"]).any()
    if hit_count < _MIN_OPPOSING_HITS or has_agreeing_hit or match.agreement.reversed:
        return []
    parameter_text = "`case` and `control`" if match.provenance["query"]["positive"] is None else "`positive`"
    return [
        f"The groups may be reversed: all {hit_count:,} hits with established evidence in {match.disease_name} "
        f"have the opposite direction. Check {parameter_text}."
    ]


def _list_contaminant_warnings(match: "Match") -> list[str]:
    """Return a warning that names the hits of `match` that are likely contaminants, if any are marked."""
    hits = match.study.taxa.query("significant")
    table = pd.DataFrame({"microbe": hits["taxon"], "taxid": hits["taxid"], "site": None})
    table = mark_contaminants(table, match.reference_data, match.likely_site)
    return format_contaminant_notes(table[get_contaminant_mask(table)])


def list_match_warnings(match: "Match", evidence_notes: list[str]) -> list[str]:
    """Return the warnings on the duplicates, design and hits of `match`, with the `evidence_notes` on its disease."""
    warnings = [
        f"This study seems to be in the data as {duplicate.reference} ({duplicate.reason}), which is excluded "
        "from the evidence and the prior."
        for duplicate in match.duplicate_studies
    ]
    if isinstance(match.study, MeasuredStudy):
        warnings += [check.message for check in match.study.robustness[1] if check.action]
    if match.disease is None or not match.study.is_oriented:
        return warnings + _list_contaminant_warnings(match)
    warnings[:0] = _list_reversal_warnings(match)
    warnings += evidence_notes
    if (match.verdicts["verdict"] == "new").any():
        warnings.append(format_recency_note(match.reference_data))
    return warnings
