"""Comparison of a paper's published values with the reproduced ones."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pandas as pd

REPRODUCED = "reproduced"
CLOSE = "close"
NOT_REPRODUCED = "not reproduced"
LOOCV_TOLERANCES = (0.001, 0.01)
KFOLD_TOLERANCES = (0.006, 0.015)
"""These are wider, because even the methods whose LOOCV is exact exceed their published 5-fold AUC by up to 0.005."""
RECONSTRUCTION_NOTES = {
    "ngrhmda": "A reconstruction from a third party's code, run without the symptom similarity.",
    "bdsilp": (
        "A reconstruction. Its two defaults were chosen to approach the published AUC, so agreement confirms nothing."
    ),
    "rwrhmda": "A reconstruction; the original similarities and the settings of the published run are not available.",
}


class PublishedClaim(NamedTuple):
    """A published value, the measured value, and the verdict on their agreement. `item` is the table or figure."""

    paper: str
    item: str
    quantity: str
    published: str
    measured: str
    verdict: str
    reason: str


@dataclass
class PaperReproduction:
    """The reproduced tables of one paper by name, and the claims that they test."""

    paper: str
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    claims: list[PublishedClaim] = field(default_factory=list)

    def add_claim(
        self,
        paper_item: str,
        quantity: str,
        published_value: object,
        measured_value: object,
        verdict: str,
        reason: str = "",
    ) -> None:
        """Append a claim that compares `published_value` with `measured_value` for `quantity` in `paper_item`.

        `reason` is omitted if `verdict` is "reproduced".
        """
        reason = "" if verdict == REPRODUCED else reason
        self.claims.append(
            PublishedClaim(self.paper, paper_item, quantity, str(published_value), str(measured_value), verdict, reason)
        )

    def add_numeric_claim(
        self,
        paper_item: str,
        quantity: str,
        published_value: float,
        measured_value: float,
        tolerances: tuple[float, float],
        reason: str = "",
        digits: int = 4,
    ) -> None:
        """Append a claim whose verdict depends on the absolute difference between two values.

        Args:
            paper_item: The table or figure of the paper.
            quantity: A description of the value.
            published_value: The value in the paper.
            measured_value: The value computed here.
            tolerances: The largest differences that count as "reproduced" and as "close".
            reason: The explanation of a difference. With one of `RECONSTRUCTION_NOTES`, the verdict is at best "close".
            digits: The number of decimals to format the values with.
        """
        reproduced_tolerance, close_tolerance = tolerances
        difference = abs(published_value - measured_value)
        is_reconstruction = reason in RECONSTRUCTION_NOTES.values()
        if difference <= reproduced_tolerance and not is_reconstruction:
            verdict = REPRODUCED
        elif difference <= close_tolerance:
            verdict = CLOSE
        else:
            verdict = NOT_REPRODUCED
        self.add_claim(
            paper_item, quantity, f"{published_value:.{digits}f}", f"{measured_value:.{digits}f}", verdict, reason
        )


def read_published_rankings(method: str) -> dict[str, list[list[str]]]:
    """Return the case studies in the paper of `method`, by disease: the ranked microbes, then any score columns."""
    lines = Path(__file__).with_name("printed-rankings.tsv").read_text(encoding="utf-8").splitlines()
    rankings = {}
    for line in lines:
        if line.startswith(f"{method}\t"):
            _, disease, *columns = line.split("\t")
            rankings[disease] = [column.split("|") for column in columns]
    return rankings
