"""The pairs that the WMGHMDA and PRWHMDA papers report as confirmed, bundled for offline use."""

from pathlib import Path

from microbelink.io.files import read_clean_table
from microbelink.io.findings import Findings


def read_findings() -> Findings:
    """Return the findings of the bundled starter table."""
    return Findings("starter", read_clean_table(Path(__file__).with_name("tables") / "starter.tsv"))
