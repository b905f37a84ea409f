"""Tables as an xlsx workbook, for the supplement of a paper."""

import io
import json
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from microbelink.ontology.text import normalize_whitespace
from microbelink.utils.errors import InputError
from microbelink.utils.limits import SHEET_ROW_LIMIT, require_sheet_columns

if TYPE_CHECKING:
    from openpyxl import Workbook

_MAX_CELL_LENGTH = 32_767  # the limit of the xlsx format
_BLOCK_ROW_COUNT = 10_000

# Column widths are in characters, and are estimated from the first rows.
_WIDTH_SAMPLE_ROW_COUNT = 200
_NUMBER_WIDTH = 10
_COLUMN_PADDING = 2
_MAX_COLUMN_WIDTH = 60


def _iter_rows(table: pd.DataFrame) -> Iterator[list[Any]]:
    """Yield the header and each row of `table`, with None for a missing value. One block is converted at a time."""
    yield list(table.columns)
    for start in range(0, len(table), _BLOCK_ROW_COUNT):
        block = table.iloc[start : start + _BLOCK_ROW_COUNT]
        yield from block.astype(object).where(block.notna(), None).to_numpy().tolist()


def _add_sheet(workbook: "Workbook", title: str, table: pd.DataFrame) -> None:
    """Add `table` to the write-only `workbook` as the sheet `title`, with a bold, frozen header."""
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.styles import Font
    from openpyxl.utils import get_column_letter

    sheet = workbook.create_sheet(title)
    sheet.freeze_panes = "A2"
    sample_rows = _iter_rows(table.head(_WIDTH_SAMPLE_ROW_COUNT - 1))
    for column_number, values in enumerate(zip(*sample_rows, strict=True), start=1):
        content_width = max(len(value) if isinstance(value, str) else _NUMBER_WIDTH for value in values)
        column_width = min(content_width + _COLUMN_PADDING, _MAX_COLUMN_WIDTH)
        sheet.column_dimensions[get_column_letter(column_number)].width = column_width
    header_font = Font(bold=True)
    for row_index, row in enumerate(_iter_rows(table)):
        for column_index, value in enumerate(row):
            if isinstance(value, str):
                cell = WriteOnlyCell(sheet, normalize_whitespace(value)[:_MAX_CELL_LENGTH])
                cell.data_type = "s"  # openpyxl would store a string that starts with "=" as a formula
                if row_index == 0:
                    cell.font = header_font
                row[column_index] = cell
        sheet.append(row)


def build_workbook(sheets: Mapping[str, pd.DataFrame], provenance: Mapping[str, Any]) -> bytes:
    """Return an xlsx file with a sheet for each table in `sheets`, and a last sheet for `provenance`."""
    from openpyxl import Workbook

    for table in sheets.values():
        row_count, column_count = table.shape
        SHEET_ROW_LIMIT.require_row_count(row_count)
        require_sheet_columns(column_count)
    provenance_values = [json.dumps(value, ensure_ascii=False) for value in provenance.values()]
    provenance_table = pd.DataFrame({"item": list(provenance), "value": provenance_values})
    workbook = Workbook(write_only=True)
    buffer = io.BytesIO()
    try:
        for title, table in {**sheets, "provenance": provenance_table}.items():
            _add_sheet(workbook, title, table)
        workbook.save(buffer)
    except OSError as error:  # a write-only workbook streams its sheets to temporary files
        raise InputError(f"Cannot build the workbook in the temporary directory: {error.strerror}.") from error
    return buffer.getvalue()
