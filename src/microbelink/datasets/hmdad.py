"""The reader of HMDAD (Ma et al., Briefings in Bioinformatics 2017)."""

from microbelink.datasets.downloads import fetch_file
from microbelink.io.files import read_clean_table
from microbelink.io.findings import Findings

_FIELD_BY_COLUMN = {
    "Disease": "disease",
    "Microbe": "microbe",
    "Position": "site",
    "Evidence": "direction",
    "PMID": "pmid",
}


def read_findings() -> Findings:
    """Return the findings of the pinned HMDAD table."""
    return Findings("hmdad", read_clean_table(fetch_file("hmdad.txt")).rename(columns=_FIELD_BY_COLUMN))
