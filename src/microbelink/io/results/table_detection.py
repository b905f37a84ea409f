"""Detect the result table in a file's rows: below a header, or in one of the headerless formats."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from microbelink.io.directions import parse_statement
from microbelink.io.files import select_table
from microbelink.io.groups import GroupAssignment
from microbelink.io.labels import find_list_header, read_line_labels
from microbelink.io.raw_table import RawTable, clean_cell, resize_row
from microbelink.io.results import lefse, maaslin, qiime
from microbelink.io.results.sections import add_section_column
from microbelink.io.results.table import ReadOptions, ResultTable, build_abundance_table_error
from microbelink.io.results.tools import detect_tool_reader
from microbelink.io.statistics import parse_effect_header, parse_test_header
from microbelink.io.values import is_number
from microbelink.ontology.resolver import NameResolver
from microbelink.utils.errors import AmbiguityError, InputError
from microbelink.utils.limits import MAX_LISTED_TAXA, require_within_limit
from microbelink.utils.logs import log_warning

_MAX_SAMPLED_ROWS = 50
_MAX_SAMPLED_COLUMNS = 20
_MAX_SAMPLED_HEADER_CELLS = 50
_MAX_HEADER_WIDTH = 2000
_MIN_TAXON_COLUMNS = 3
_KNOWN_TOOL_SCORE = 3  # exceeds the score of an effect and a test together
# Workbook cells have no separator. Unlike a comma, neither of these occurs within a taxon name.
_UNAMBIGUOUS_SEPARATORS = ("", "\t")

_NumberedRow = tuple[int, list[str]]


def score_result_header(row: list[str]) -> float:
    """Return a score of `row` as the header of a result. It is 0 if `row` names no tool's columns, effect or test."""
    if not 1 < len(row) <= _MAX_HEADER_WIDTH:
        return 0
    text_cells = [cell for cell in row if cell and not is_number(cell)]
    score = _KNOWN_TOOL_SCORE if detect_tool_reader(row) else 0
    if any(map(parse_effect_header, text_cells)):
        score += 1
    if any(map(parse_test_header, text_cells)):
        score += 1
    return score


def detect_result_table(
    raw_tables: Sequence[RawTable], source_name: str, name_resolver: NameResolver, read_options: ReadOptions
) -> ResultTable:
    """Return the result table in `raw_tables`. QIIME 2's slices are joined, and set the tool unless the user did.

    `name_resolver` is used to recognize taxa. `read_options` are the user's options for parsing the table.
    `source_name` identifies the input in messages.
    """
    row_count = max(len(raw_table.rows) for raw_table in raw_tables)
    require_within_limit(f"rows in {source_name}", row_count, MAX_LISTED_TAXA)
    joined_slices = qiime.join_slices(raw_tables, source_name)
    if joined_slices:
        frame, references = joined_slices
        if read_options.tool is None:
            read_options = replace(read_options, tool="qiime2")
        return ResultTable(source_name, frame, read_options, references)
    raw_table = _select_sheet(raw_tables, name_resolver)
    return _build_result_table(raw_table, name_resolver, read_options)


def _build_result_table(raw_table: RawTable, name_resolver: NameResolver, read_options: ReadOptions) -> ResultTable:
    """Return the rows of `raw_table` as a table with a header, whichever format they are in.

    `name_resolver` is used to recognize taxa. `read_options` are the user's options for parsing the table.
    """
    frame = _read_group_lists(raw_table, name_resolver, read_options.group_assignment)
    if frame is not None:
        return ResultTable(raw_table.name, frame, read_options)

    header_index = find_list_header(raw_table, "microbe", name_resolver, score_result_header, read_options.columns)
    if header_index is None and not _is_res_file(raw_table):
        header_index = _find_header_above_taxa(raw_table, name_resolver)
    preamble = [" ".join(row) for row in raw_table.rows[: header_index or 0]]
    if header_index is None:
        frame = _read_headerless_table(raw_table, name_resolver, read_options)
    elif len(raw_table.rows[header_index]) > 1:
        frame = raw_table.to_frame(header_index)
    elif raw_table.separator in _UNAMBIGUOUS_SEPARATORS and max(map(len, raw_table.rows[header_index:])) > 1:
        # A single cell above wider rows is a title.
        frame = _read_headerless_table(_slice_rows(raw_table, header_index + 1), name_resolver, read_options)
        return ResultTable(raw_table.name, frame, read_options)
    else:
        frame = pd.DataFrame({"feature": read_line_labels(raw_table, header_index + 1)})
    return add_section_column(ResultTable(raw_table.name, frame, read_options, preamble), name_resolver)


def is_taxon_name(cell: str, name_resolver: NameResolver) -> bool:
    """Return whether `name_resolver` resolves `cell` to a taxon. A number is excluded, as it resolves as a taxid."""
    return not is_number(cell) and bool(name_resolver.resolve_taxon(cell).id)


def _has_taxon_names(raw_table: RawTable, name_resolver: NameResolver) -> bool:
    """Return whether the first rows and columns of `raw_table` contain a taxon that `name_resolver` resolves."""
    rows = raw_table.rows[:_MAX_SAMPLED_ROWS]
    return any(is_taxon_name(cell, name_resolver) for row in rows for cell in row[:_MAX_SAMPLED_COLUMNS])


def _select_sheet(sheets: Sequence[RawTable], name_resolver: NameResolver) -> RawTable:
    """Return the one of `sheets` that contains a result, or else the first that contains taxa.

    `name_resolver` is used to recognize taxa.

    Raises:
        AmbiguityError: Several sheets contain results.
    """
    if len(sheets) == 1:
        return sheets[0]
    result_sheets = [sheet for sheet in sheets if sheet.find_header(score_result_header) is not None]
    taxon_sheets = [sheet for sheet in result_sheets or sheets if _has_taxon_names(sheet, name_resolver)]
    if result_sheets and len(taxon_sheets) > 1:
        raise AmbiguityError(
            "Several sheets contain results.",
            "Which sheet should be read?",
            {sheet.name: {"taxa": sheet.name} for sheet in taxon_sheets},
        )
    return select_table(sheets, (taxon_sheets or result_sheets or sheets)[0])


def _slice_rows(raw_table: RawTable, start_index: int) -> RawTable:
    """Return the rows of `raw_table` from `start_index` on."""
    return replace(
        raw_table,
        rows=raw_table.rows[start_index:],
        line_numbers=raw_table.line_numbers[start_index:],
        row_widths=raw_table.row_widths[start_index:],
    )


def _build_frame(numbered_rows: Sequence[_NumberedRow], headers: Sequence[str]) -> pd.DataFrame:
    """Return `numbered_rows` indexed by line number, each padded or truncated to the width of `headers`."""
    cells = [resize_row(row, len(headers)) for _, row in numbered_rows]
    line_numbers = [line_number for line_number, _ in numbered_rows]
    return pd.DataFrame(cells, line_numbers, list(headers), dtype=object)


def _read_group_lists(
    raw_table: RawTable, name_resolver: NameResolver, group_assignment: GroupAssignment
) -> pd.DataFrame | None:
    """Return one row per taxon if `raw_table` has one column of taxa per direction or group, or else None.

    Such columns have headers like "Increased", "Control-enriched" or the name of a group. `name_resolver` is used to
    recognize taxa. `group_assignment` supplies the user's case and control labels.
    """

    def is_group_list_header(row: list[str]) -> bool:
        statements = [parse_statement(cell) for cell in row if cell]
        are_directed = all(statement.sign or group_assignment.resolve_role(statement.group) for statement in statements)
        return len(set(statements)) > 1 and are_directed and not any(map(is_number, row))

    header_index = raw_table.find_header(is_group_list_header)
    if header_index is None:
        return None
    headers = raw_table.rows[header_index]
    rows = raw_table.rows[header_index + 1 :][:_MAX_SAMPLED_ROWS]
    cells = [cell for row in rows for cell, header in zip(row, headers, strict=False) if cell and header]
    taxon_count = sum(is_taxon_name(cell, name_resolver) for cell in cells)
    if taxon_count <= len(cells) / 2:
        return None
    return raw_table.to_frame(header_index).melt(var_name="direction", value_name="feature").query("feature != ''")


def _is_res_file(raw_table: RawTable) -> bool:
    """Return whether `raw_table` is in LEfSe's `.res` format from its first row on."""
    res_rows = [row for row in raw_table.rows[:_MAX_SAMPLED_ROWS] if len(row) > 3 and is_number(row[1])]
    return bool(res_rows) and lefse.is_res_format(res_rows) and raw_table.rows[0] in res_rows


def _find_header_above_taxa(raw_table: RawTable, name_resolver: NameResolver) -> int | None:
    """Return the index of the row of `raw_table` above the first taxon if it can be a header, or else None.

    Such a header has no recognized words. `name_resolver` is used to recognize taxa.
    """
    rows = raw_table.rows
    taxon_indices = (
        index for index, row in enumerate(rows[:_MAX_SAMPLED_ROWS]) if name_resolver.resolve_taxon(row[0]).id
    )
    first_taxon_index = next(taxon_indices, 0)
    if first_taxon_index == 0:
        return None
    header = rows[first_taxon_index - 1]
    body_width = max(map(len, rows[first_taxon_index : first_taxon_index + _MAX_SAMPLED_ROWS]))
    spans_body = len(header) > 1 and 1 < body_width <= len(header) + 1
    if not spans_body or raw_table.separator == "|":
        return None
    has_data = any(
        is_number(cell) or parse_statement(cell).is_explicit or name_resolver.resolve_taxon(cell).id for cell in header
    )
    return None if has_data else first_taxon_index - 1


def _read_headerless_table(raw_table: RawTable, name_resolver: NameResolver, read_options: ReadOptions) -> pd.DataFrame:
    """Return a `raw_table` without a header as LEfSe's five columns, as names with directions, or as names alone.

    `name_resolver` is used to recognize taxa. `read_options` are the user's options for parsing the table.
    """
    numbered_rows = [
        (line_number, row)
        for line_number, row in zip(raw_table.line_numbers, raw_table.rows, strict=True)
        if not row[0].startswith("#")
    ]
    rows = [row for _, row in numbered_rows]
    multicell_rows = [row for row in rows if len(row) > 1]
    if len(multicell_rows) > len(rows) / 2:
        # A title or a footnote may contain the separator, so only a majority of the rows must be results.
        scored_rows = [(line_number, row) for line_number, row in numbered_rows if len(row) > 1 and is_number(row[1])]
        if len(scored_rows) > len(multicell_rows) / 2 and lefse.is_res_format([row for _, row in scored_rows]):
            skipped_count = len(rows) - len(scored_rows)
            if skipped_count:
                log_warning(f"{raw_table.name}: skipped {skipped_count:,} lines that are not results.")
            return _build_res_frame(scored_rows, read_options)
        if _is_direction_list(multicell_rows, read_options.group_assignment):
            return _build_frame(numbered_rows, ["feature", "direction"])
        is_taxid_line = len(rows) == 1 and rows[0][0].strip(" .").isdigit()
        if not is_taxid_line:
            _require_no_numeric_columns(multicell_rows, raw_table.name, name_resolver)
    return _read_name_list(raw_table, rows, name_resolver)


def _build_res_frame(numbered_rows: list[_NumberedRow], read_options: ReadOptions) -> pd.DataFrame:
    """Return `numbered_rows` in the `.res` format under the headers of the tool that wrote them, LEfSe or MaAsLin.

    `read_options` are the user's options for parsing the table.
    """
    is_lefse_selected = (read_options.tool or "").lower().startswith("lefse")
    if not is_lefse_selected and maaslin.is_lefse_style([row for _, row in numbered_rows]):
        return _build_frame(numbered_rows, maaslin.LEFSE_STYLE_HEADERS)
    return _build_frame(numbered_rows, lefse.RES_FILE_HEADERS)


def _is_direction_list(rows: list[list[str]], group_assignment: GroupAssignment) -> bool:
    """Return whether `rows` have two cells each, the second mostly a direction or a group and never another number.

    `group_assignment` supplies the user's case and control labels.
    """
    if max(map(len, rows)) != 2:
        return False
    cells = [cell for _, cell in rows]
    if any(is_number(cell) and not parse_statement(cell).is_explicit for cell in cells):
        return False
    statements = [parse_statement(cell) for cell in cells if clean_cell(cell) or cell.strip() == "-"]
    directed_count = sum(
        statement.is_explicit or bool(group_assignment.resolve_role(statement.group)) for statement in statements
    )
    return directed_count > len(statements) / 2


def _require_no_numeric_columns(rows: list[list[str]], source_name: str, name_resolver: NameResolver) -> None:
    """Raise InputError if most of the headerless `rows` have a number after their first cell.

    `name_resolver` is used to recognize taxa. `source_name` identifies the input in messages.
    """
    numeric_row_count = sum(any(map(is_number, row[1:])) for row in rows)
    if numeric_row_count <= len(rows) / 2:
        return
    taxon_count = sum(is_taxon_name(cell, name_resolver) for cell in rows[0][:_MAX_SAMPLED_HEADER_CELLS])
    if taxon_count >= _MIN_TAXON_COLUMNS:
        raise build_abundance_table_error(source_name, "a taxon in each column")
    raise InputError(f"{source_name} has numeric columns but no header. Add a header such as: taxon, log2FC, padj.")


def _read_name_list(raw_table: RawTable, rows: list[list[str]], name_resolver: NameResolver) -> pd.DataFrame:
    """Return the names in `raw_table` as the column "feature". `rows` are its rows other than comments.

    `name_resolver` is used to recognize taxa.
    """
    labels = read_line_labels(raw_table)
    has_unambiguous_cells = raw_table.separator in _UNAMBIGUOUS_SEPARATORS
    if len(rows) == 1:
        is_list_separator = has_unambiguous_cells or raw_table.separator == ","
        if is_list_separator or not name_resolver.resolve_taxon(labels[0]).id:
            return pd.DataFrame({"feature": rows[0]}, dtype=object)  # a list on one line
    if has_unambiguous_cells:
        multicell_rows = [row for row in rows if len(row) > 1][:_MAX_SAMPLED_ROWS]
        second_cells = [
            row[1] for row in multicell_rows if row[0].strip() and "__" not in row[1] and not is_number(row[0])
        ]
        if any(name_resolver.resolve_taxon(cell).id for cell in second_cells):
            raise InputError(
                f"{raw_table.name} has taxa in several columns. Give them headers such as increased and decreased, "
                "or phylum and genus."
            )
        if second_cells:
            log_warning(f"{raw_table.name} has no header, so only its first column is read.")
    return pd.DataFrame({"feature": labels})
