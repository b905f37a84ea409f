"""The section of a match report that ranks the diseases by their similarity to the study."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from microbelink.data.references import format_pubmed_url
from microbelink.matching.result import Match
from microbelink.report.page import CitedStatement, NetworkEdge, NetworkSpec, PlotSpec, ReportSection, RowDetails
from microbelink.stats.significance import NOMINAL_ALPHA

_HEADINGS = {
    "rank": "Rank",
    "disease": "Disease",
    "score": "Similarity",
    "p_value": "P",
    "p_adjusted": "Adjusted P",
    "shared": "Shared taxa",
    "agreeing": "Agreeing",
    "opposing": "Opposing",
    "remark": "Remark",
}
_NO_SHARED_TAXON_REMARK = "rests on non-significant or related taxa"
_NO_SHARED_TAXON_STATEMENT = CitedStatement(
    "No shared taxon",
    "None of your significant taxa is reported or established in this disease. The similarity and its P value also use"
    " any non-significant taxa of your study, and the higher ranks to which your taxa belong, such as their families.",
)
_NETWORK = NetworkSpec(
    "Taxa shared with the most similar diseases",
    "Each disease is joined to its most studied shared taxa, including an opposing one if it has any. An arrow is the"
    " direction in your study. A disease with no line shares no significant taxon.",
    "Your significant taxa",
    "Diseases, by rank",
)
_DRAWN_EDGE_COUNT = 3


class _Agreement(NamedTuple):
    """The labels of the shared taxa that have one sign of agreement: a heading, and the legend entry of an edge."""

    heading: str
    edge_meaning: str


_AGREEMENTS_BY_SIGN = {
    1: _Agreement("Shared taxa that agree with your study", "agrees with your direction"),
    -1: _Agreement("Shared taxa that oppose your study", "opposes your direction"),
    0: _Agreement("Shared taxa with split evidence or no direction", "split evidence, or no direction"),
}


def build_pubmed_citations(pmids: object) -> list[tuple[str, str]]:
    """Return the label and URL of each of `pmids`, a semicolon-separated cell that may be missing."""
    if not isinstance(pmids, str):
        return []
    return [(f"PMID:{pmid}", format_pubmed_url(pmid)) for pmid in pmids.split(";")]


def _build_taxon_statement(taxon: Any) -> CitedStatement:
    """Return the direction, study counts and PMIDs of `taxon`, a row of `Match.shared_taxa` with its `sign`."""
    if not isinstance(taxon.direction, str):
        sentence = f"{taxon.microbe} has no direction in your study."
    elif taxon.agreeing or taxon.opposing:
        counts = f"studies for {taxon.agreeing:,}, against {taxon.opposing:,}"
        sentence = f"{taxon.microbe} is {taxon.direction} in your study ({counts})."
    else:
        sentence = f"{taxon.microbe} is {taxon.direction} in your study, and is reported with no single direction."
    return CitedStatement(_AGREEMENTS_BY_SIGN[taxon.sign].heading, sentence, build_pubmed_citations(taxon.pmids))


def _build_edges(taxa: list[Any]) -> list[NetworkEdge]:
    """Return the edges of the first `taxa`. The first opposing taxon is among them, so that none is hidden by rank."""
    drawn_taxa = taxa[:_DRAWN_EDGE_COUNT]
    opposing_taxa = [taxon for taxon in taxa if taxon.sign < 0]
    if opposing_taxa and all(taxon.sign >= 0 for taxon in drawn_taxa):
        drawn_taxa[-1] = opposing_taxa[0]
    edges = []
    for taxon in drawn_taxa:
        direction = taxon.direction if isinstance(taxon.direction, str) else None
        meaning = _AGREEMENTS_BY_SIGN[taxon.sign].edge_meaning
        edges.append(NetworkEdge(taxon.microbe, "microbe", meaning, taxon.sign, direction))
    return edges


def _build_disease_details(taxa: list[Any]) -> RowDetails:
    """Return the statements and edges of a disease's shared `taxa`, which are in descending order of evidence."""
    if not taxa:
        return RowDetails([_NO_SHARED_TAXON_STATEMENT])
    statements = [_build_taxon_statement(taxon) for sign in _AGREEMENTS_BY_SIGN for taxon in taxa if taxon.sign == sign]
    return RowDetails(statements, network_edges=_build_edges(taxa))


def _build_row_details(match: Match) -> list[RowDetails]:
    """Return the shared taxa and the closest studies of each disease of `match`."""
    shared_taxa = match.shared_taxa
    shared_taxa = shared_taxa.assign(
        sign=np.sign(shared_taxa["agreeing"] - shared_taxa["opposing"]).astype(int),
        vote_count=shared_taxa["agreeing"] + shared_taxa["opposing"],
    )
    taxa_by_disease: dict[str, list[Any]] = {disease: [] for disease in match.diseases["disease"]}
    for taxon in shared_taxa.sort_values(["vote_count", "studies"], ascending=False).itertuples():
        taxa_by_disease[taxon.disease].append(taxon)
    details_by_disease = {disease: _build_disease_details(taxa) for disease, taxa in taxa_by_disease.items()}
    for study in match.closest_studies.itertuples():
        citation = (study.reference, study.url if pd.notna(study.url) else None)
        statement = CitedStatement("Closest studies", f"Similarity {study.resemblance:z.2f}.", [citation])
        details_by_disease[study.disease].statements.append(statement)
    return list(details_by_disease.values())


def build_diseases_section(match: Match) -> ReportSection:
    """Return the diseases of `match` by similarity, each with its shared taxa and most similar studies."""
    diseases = match.diseases
    significant_mask = diseases["p_adjusted"] <= NOMINAL_ALPHA
    table = diseases.assign(
        remark=pd.Series(_NO_SHARED_TAXON_REMARK, diseases.index, dtype="str").where(diseases["shared"] == 0),
        significance=np.where(significant_mask, f"adjusted P <= {NOMINAL_ALPHA}", "not significant"),
    )
    intro = (
        f"{match.describe_similarity()} The similarity to illness in general, which the scores omit, is "
        f"{match.general:z.2f}. Similarity is not a diagnosis. Open a disease for its shared taxa and closest studies."
    )
    plot = PlotSpec(
        "Similarity of the study to each disease",
        "",
        "disease",
        "score",
        axis_title="Similarity (0 is none, 1 is the maximum)",
        series="significance",
    )
    return ReportSection(
        "Similar diseases",
        table,
        _HEADINGS,
        intro,
        "disease",
        _build_row_details(match),
        plots=[plot],
        network=_NETWORK,
        empty_text=match.describe_similarity(),
    )
