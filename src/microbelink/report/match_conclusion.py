"""The opening paragraphs of a match report: the conclusion, and the main finding of each other section."""

from microbelink.matching.result import Match
from microbelink.matching.taxon_sets import DISEASE_COLLECTION
from microbelink.report.text import HYPOTHESIS_DISCLAIMER
from microbelink.stats.significance import NOMINAL_ALPHA
from microbelink.utils.errors import format_count, format_list

_MAX_NAMES_SHOWN = 3
_CHANCE_AGREEMENT = 0.5


def _describe_agreement(match: Match) -> str:
    """Return a sentence on whether `match` agrees with the established changes of its disease."""
    agreement = match.agreement
    evidence = f"the evidence on {match.disease_name}"
    if match.likely_site:
        evidence += f" ({match.likely_site})"
    if not agreement.taxa:
        return f"The study gives a direction for no taxon that is established by {evidence}."
    counts = f"{agreement.agreeing:,} of the {format_count(agreement.taxa, 'established change')} that it covers"
    if agreement.low > _CHANCE_AGREEMENT:
        return f"The study agrees with {evidence}: it has the same direction for {counts}."
    if agreement.high < _CHANCE_AGREEMENT:
        return f"The study opposes {evidence}: it has the same direction for only {counts}."
    return f"The study has the same direction as {evidence} for {counts}, which may be chance."


def _describe_closest_disease(match: Match) -> str:
    """Return a sentence that names the first disease of `match`, and says whether its similarity is significant."""
    if match.diseases.empty:
        return match.describe_similarity()
    first_row = match.diseases.iloc[0]
    qualifier = "" if first_row["p_adjusted"] <= NOMINAL_ALPHA else ", but not significantly"
    # A significant similarity can be close to 0, so its size is stated too.
    statistics = f"similarity {first_row['score']:.2g} of 1, adjusted P = {first_row['p_adjusted']:.2g}"
    return f"The study most resembles {first_row['disease']}{qualifier} ({statistics})."


def format_match_conclusion(match: Match) -> str:
    """Return the number of significant taxa in `match` and its main comparison, or else a warning of reversal."""
    if match.disease is None:
        comparison = _describe_closest_disease(match)
    elif match.agreement.reversed:
        return match.agreement.format_summary(match.disease_name)
    else:
        comparison = _describe_agreement(match)
    if not match.is_measured:
        return comparison
    hit_count = int(match.taxa["significant"].sum())
    if not hit_count:
        return f"No taxon differs significantly between the groups. {comparison}"
    verb = "differs" if hit_count == 1 else "differ"
    return f"{format_count(hit_count, 'taxon')} {verb} between the groups. {comparison}"


def list_design_warnings(match: Match) -> list[str]:
    """Return the column, or else the name, of each design check of `match` that has a consequence."""
    if not match.is_measured:
        return []
    checks = match.design.dropna(subset="action")
    return list(checks["column"].fillna(checks["check"]).unique())


def _describe_community(match: Match) -> str:
    """Return a sentence with the PERMANOVA result of `match`, which must be of an abundance table."""
    permanova = match.community[match.community["statistic"] == "R2"].iloc[0]
    verb = "differ" if permanova["p_value"] <= NOMINAL_ALPHA else "do not clearly differ"
    return f"The communities {verb} (PERMANOVA R² = {permanova['value']:.3f}, P = {permanova['p_value']:.2g})."


def list_enriched_sets(match: Match) -> list[str]:
    """Return the name and direction of each significant set of `match` that is a trait or one of the user's sets."""
    if not match.has_enrichment:
        return []
    table = match.enrichment
    rows = table[(table["p_adjusted"] <= NOMINAL_ALPHA) & (table["collection"] != DISEASE_COLLECTION)]
    return list(rows["taxon_set"] + (" (" + rows["direction"] + ")").fillna(""))


def list_similar_exposures(match: Match) -> list[str]:
    """Return the exposures that `match` significantly resembles.

    With a disease, an exposure must fit better than the disease, or be common in it and fit no worse.
    """
    if not match.has_confounders or match.confounders.empty:
        return []
    table = match.confounders
    similar_mask = table["p_adjusted"] <= NOMINAL_ALPHA
    if match.disease is not None:
        plausible_mask = table["common_in_disease"].isin([True]) & ~table["closer_to"].isin(["disease"])
        similar_mask &= plausible_mask | table["closer_to"].isin(["exposure"])
    return list(table["exposure"][similar_mask])


def _describe_other_findings(match: Match) -> list[str]:
    """Return a sentence for each section of `match` that has a finding, with the design's warnings first."""
    sentences = []
    if design_warnings := list_design_warnings(match):
        sentences.append(f"See the design checks on: {format_list(design_warnings, _MAX_NAMES_SHOWN)}.")
    if match.is_measured:
        sentences.append(_describe_community(match))
    if enriched_sets := list_enriched_sets(match):
        sentences.append(f"Changed as a set: {format_list(enriched_sets, _MAX_NAMES_SHOWN)}.")
    if exposures := list_similar_exposures(match):
        names = format_list(exposures, _MAX_NAMES_SHOWN)
        sentences.append(f"Possible confounders, which the study also resembles: {names}.")
    if match.disease is not None:
        sentences.append(_describe_closest_disease(match))
    return sentences


def format_match_paragraphs(match: Match) -> list[str]:
    """Return the conclusion of `match`, then its summary, then the findings of its other sections."""
    conclusion = format_match_conclusion(match)
    study_summary, *disease_sentences = (sentence for sentence in match.summary if sentence != conclusion)
    other_findings = [*_describe_other_findings(match), HYPOTHESIS_DISCLAIMER]
    paragraphs = [conclusion, study_summary, " ".join(disease_sentences), " ".join(other_findings)]
    return [paragraph for paragraph in paragraphs if paragraph]
