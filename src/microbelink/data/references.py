"""Citations and URLs of studies, from the most specific identifiers that each has."""

import math
import re
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

from microbelink.data.tables import UNNAMED_STUDY_PREFIX, Studies
from microbelink.utils.memoization import cache_per_instance

_DATABASE_ID_PATTERN = re.compile(r"(disbiome|bugsigdb):(?:Study )?(.+)")
_DATABASE_NAMES = {"disbiome": "Disbiome", "bugsigdb": "BugSigDB"}


def format_pubmed_url(pmid: object) -> str:
    """Return the URL of the PubMed page for `pmid`."""
    return f"https://pubmed.ncbi.nlm.nih.gov/{pmid}/"


class StudyReference(NamedTuple):
    """The citation of one study.

    Attributes:
        short_citation: An identifier of the paper or, if it has none, its author and year, title or label.
        full_citation: The author, year, title and identifiers, where they are known.
        url: The URL of the first identifier, or "".
    """

    short_citation: str
    full_citation: str
    url: str


def _build_study_links(studies: Studies, study_index: int) -> list[tuple[str, str]]:
    """Return the identifier and URL of any PMID, DOI and BioProject at `study_index` of `studies`."""
    pmid = studies.pmid[study_index]
    doi = studies.doi[study_index]
    accession = studies.bioproject[study_index]
    links = []
    if not math.isnan(pmid):
        links.append((f"PMID:{pmid:.0f}", format_pubmed_url(f"{pmid:.0f}")))
    if doi:
        links.append((f"doi:{doi}", f"https://doi.org/{quote(doi)}"))
    if accession:
        archive = "bioproject" if accession.startswith("PRJ") else "sra"
        links.append((accession, f"https://www.ncbi.nlm.nih.gov/{archive}/{quote(accession)}"))
    return links


def _build_fallback_reference(study_id: str) -> StudyReference:
    """Return the reference of a study that has only `study_id`, with no title or external identifier."""
    if study_id.startswith(UNNAMED_STUDY_PREFIX):
        return StudyReference("no reference", "No reference: the data names no study", "")
    match = _DATABASE_ID_PATTERN.fullmatch(study_id)
    if match is None:
        return StudyReference(study_id, study_id, "")
    database = _DATABASE_NAMES[match[1]]
    study_number = match[2]
    return StudyReference(
        f"no reference ({database} {study_number})",
        f"No reference: {database} gives none for its study {study_number}",
        "",
    )


@cache_per_instance
def compute_unreferenced_mask(studies: Studies) -> np.ndarray:
    """Return a mask of the `studies` that have no identifier, title or label other than a database's record number."""
    unreferenced_mask = (
        np.isnan(studies.pmid) & (studies.doi == "") & (studies.bioproject == "") & (studies.title == "")
    )
    unreferenced_mask[unreferenced_mask] = [
        study_id.startswith(UNNAMED_STUDY_PREFIX) or _DATABASE_ID_PATTERN.fullmatch(study_id) is not None
        for study_id in studies.id[unreferenced_mask]
    ]
    return unreferenced_mask


def build_study_reference(studies: Studies, study_index: int) -> StudyReference:
    """Return the reference of the row of `studies` at `study_index`."""
    links = _build_study_links(studies, study_index)
    title = studies.title[study_index].rstrip(". ")
    if not (links or title):
        return _build_fallback_reference(studies.id[study_index])
    author = studies.first_author[study_index]
    year = studies.year[study_index]
    byline = ", ".join(filter(None, [author, "" if math.isnan(year) else f"{year:.0f}"]))
    identifiers = "; ".join(identifier for identifier, _ in links)
    full_citation = ". ".join(filter(None, [byline, title, identifiers]))
    if links:
        identifier, url = links[0]
        return StudyReference(identifier, full_citation, url)
    return StudyReference(byline if author else title, full_citation, "")
