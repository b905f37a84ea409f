"""Reading of the sheets of an xlsx, xlsb, xls or ods workbook."""

import io
from typing import Any

from microbelink.io.raw_table import RawTable, format_cell
from microbelink.utils.errors import InputError, format_list
from microbelink.utils.limits import MAX_CELLS, require_within_limit

_MIME_TYPE_SEARCH_BYTES = 100


def _convert_sheet(sheet: Any, source_name: str, fill_merged_cells: bool) -> RawTable:
    """Return `sheet` as a raw table named `source_name`.

    With `fill_merged_cells`, a vertically merged cell is copied to all its rows.
    """
    require_within_limit(f"cells in {source_name}", (sheet.total_height + 1) * (sheet.total_width + 1), MAX_CELLS)
    rows = [[format_cell(value) for value in row] for row in sheet.to_python(skip_empty_area=False)]
    if fill_merged_cells:
        for (first_row_index, column_index), (last_row_index, _) in sheet.merged_cell_ranges:
            for row in rows[first_row_index + 1 : last_row_index + 1]:
                if any(row) and column_index < len(row):
                    row[column_index] = rows[first_row_index][column_index]
    first_column_index = sheet.start[1] if sheet.start else 0
    return RawTable.from_numbered_rows(source_name, enumerate((row[first_column_index:] for row in rows), 1))


def read_workbook_sheets(content: bytes, source_name: str, sheet_name: str | None) -> list[RawTable]:
    """Return the sheet `sheet_name` of the workbook `content`, or all visible sheets if `sheet_name` is None.

    `source_name` identifies the input in messages.
    """
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        if sheet_name is not None and sheet_name not in workbook.sheet_names:
            raise InputError(f"{source_name} has no sheet {sheet_name!r}; it has {format_list(workbook.sheet_names)}.")
        # python-calamine cannot read the merged cells of an ods file.
        supports_merged_cells = b"opendocument" not in content[:_MIME_TYPE_SEARCH_BYTES]
        raw_tables = []
        for metadata in workbook.sheets_metadata:
            if metadata.name == sheet_name or (sheet_name is None and metadata.visible == SheetVisibleEnum.Visible):
                sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=supports_merged_cells)
                table_name = f"{source_name}[{metadata.name}]" if len(workbook.sheet_names) > 1 else source_name
                raw_tables.append(_convert_sheet(sheet, table_name, supports_merged_cells))
        return raw_tables
    except CalamineError as error:
        raise InputError(f"{source_name} is not a readable xlsx, xls or ods workbook ({error}).") from error
