"""The downloads of a report, which are built on request from the tables that its run stored."""

import pickle
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from microbelink.report.page import render_html_page
from microbelink.report.text import format_delimited_table
from microbelink.report.workbook import build_workbook

_OUTPUTS_FILE_NAME = "outputs.pickle"


class RunOutputs(NamedTuple):
    """The content of a run's downloads. It does not depend on the uploads or on the worker process.

    Attributes:
        payload: The report, as JSON data for its page.
        sheets: The tables of the workbook, by name.
        provenance: The provenance record.
        contrast: The study as a saved contrast, if it has a disease.
        signature_size: The number of hits in `contrast`, whose q values are never weighted by the prior.
    """

    payload: dict[str, Any]
    sheets: dict[str, pd.DataFrame]
    provenance: Mapping[str, Any]
    contrast: pd.DataFrame | None = None
    signature_size: int = 0

    @property
    def suffixes(self) -> list[str]:
        """The file name suffixes of the available downloads."""
        return [".html", ".xlsx", *(() if self.contrast is None else ("_contrast.tsv",))]

    def write_to_directory(self, run_directory: Path) -> None:
        """Store the outputs in `run_directory`, which only the server's user can write to."""
        (run_directory / _OUTPUTS_FILE_NAME).write_bytes(pickle.dumps(self))


def build_download(run_directory: Path, file_format: str) -> bytes:
    """Return the download in `file_format`, "html", "xlsx" or "tsv", of the outputs in `run_directory`."""
    outputs: RunOutputs = pickle.loads((run_directory / _OUTPUTS_FILE_NAME).read_bytes())
    if file_format == "html":
        return render_html_page(outputs.payload["title"], {"report": outputs.payload})
    if file_format == "xlsx":
        return build_workbook(outputs.sheets, outputs.provenance)
    return format_delimited_table(outputs.contrast, "\t").encode()
