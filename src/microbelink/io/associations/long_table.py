"""Reading of an association table with one row per finding and arbitrary column names."""

from collections.abc import Callable, Iterable
from functools import partial

import pandas as pd

from microbelink.io.associations.hosts import extract_non_human_mask
from microbelink.io.associations.row_designs import assign_designs
from microbelink.io.associations.row_directions import (
    STATISTIC_ROLES,
    VERSUS_PATTERN,
    compute_row_directions,
    find_annotation_columns,
    find_statistic_columns,
    list_named_groups,
)
from microbelink.io.columns import (
    COLUMN_ROLE_NAMES,
    EXACT_TIER,
    ID_ROLE_BY_NAME_ROLE,
    QUALIFIED_TIER,
    build_lineage_labels,
    compute_role_tier,
    find_candidate_columns,
    find_rank_columns,
    log_unused_columns,
    resolve_selected_columns,
    select_best_column,
    tokenize_header,
)
from microbelink.io.directions import parse_direction, parse_statement
from microbelink.io.findings import Findings
from microbelink.io.groups import infer_group_role
from microbelink.io.labels import is_name_header, validate_taxids
from microbelink.io.raw_table import clean_cell, compute_cell_mask, map_unique_values
from microbelink.io.results.table import ReadOptions
from microbelink.io.values import parse_doi, parse_pmids, parse_year
from microbelink.ontology.diseases import resolve_disease
from microbelink.ontology.resolver import NameResolver
from microbelink.ontology.sites import SITES, get_site_group, get_specimen_type
from microbelink.ontology.text import normalize_key
from microbelink.utils.errors import InputError, format_list
from microbelink.utils.limits import require_network_size
from microbelink.utils.logs import log_warning

# "Location" may be a country and "Evidence" a sentence, so the cells must confirm such headers.
_CELL_VALIDATORS: dict[str, Callable[[str], object]] = {
    "disease_id": lambda cell: resolve_disease("", cell).id,
    "direction": lambda cell: parse_statement(cell).is_explicit or infer_group_role(cell),
    "site": lambda cell: get_site_group(cell) in SITES,
    "specimen": get_specimen_type,
    "year": parse_year,
    "pmid": lambda cell: parse_pmids(cell) or parse_doi(cell),
}
_FLAG_HEADER_WORDS = {
    "label",
    "association",
    "associated",
    "known",
    "link",
    "linked",
    "interaction",
    "significant",
    "reject",
    "value",
}
_UNQUALIFIED_HEADER_ROLES = ("study", "source", "method", "design", "case_group", "control_group")
_FALSE_KEYS = {"0", "0 0", "no", "false"}
_TRUE_KEYS = {"1", "1 0", "yes", "true"}
_UNAMBIGUOUS_ROLES = ("disease", "microbe", "direction")
_GROUP_ROLES = ("case_group", "control_group")
_REQUIRED_ROLE_SCORE = 100
_SAMPLE_CELL_COUNT = 200
_SAMPLE_NAME_COUNT = 50


def _is_unqualified_header(header: str, role: str) -> bool:
    """Return whether `header`, a candidate for `role`, has no qualifying words."""
    return (compute_role_tier(header, role) or EXACT_TIER) < QUALIFIED_TIER


def score_association_header(row: list[str]) -> float:
    """Return the score of `row` as the header of an association table, which is 0 if it cannot be one."""
    index_by_role = {}
    for role in COLUMN_ROLE_NAMES:
        candidate_indices = find_candidate_columns(row, role)
        if candidate_indices:
            index_by_role[role] = candidate_indices[0]
    rank_indices = find_rank_columns(row)
    if rank_indices:
        index_by_role.setdefault("microbe", rank_indices[0])
    required_indices = {
        index_by_role.get(name_role, index_by_role.get(id_role)) for name_role, id_role in ID_ROLE_BY_NAME_ROLE.items()
    }
    required_count = len(required_indices - {None})
    unqualified_count = sum(_is_unqualified_header(row[index], role) for role, index in index_by_role.items())
    if len(row) > 1 and required_count and (unqualified_count or required_count == 2):
        return _REQUIRED_ROLE_SCORE * required_count + unqualified_count
    return 0


def find_matching_columns(table: pd.DataFrame, role: str) -> list[int]:
    """Return the indices of the columns of `table` whose header and cells match `role`, the closest match first."""
    headers = list(table.columns)

    def has_valid_cells(index: int) -> bool:
        if role not in _CELL_VALIDATORS or compute_role_tier(headers[index], role) == EXACT_TIER:
            return True
        cells = [cell for cell in table.iloc[:, index].unique()[:_SAMPLE_CELL_COUNT] if clean_cell(cell)]
        if "evidence" in tokenize_header(headers[index]) and {"high", "low"} & set(map(normalize_key, cells)):
            return False  # These are grades of evidence, not directions.
        valid_count = sum(bool(_CELL_VALIDATORS[role](cell)) for cell in cells)
        return 2 * valid_count >= max(len(cells), 1)

    return [index for index in find_candidate_columns(headers, role) if has_valid_cells(index)]


def find_association_flag_columns(table: pd.DataFrame) -> list[int]:
    """Return the indices of the boolean columns that mark rows of `table` as not associated or not significant."""

    def is_flag_column(column: pd.Series) -> bool:
        keys = {"-" if "-" in cell else normalize_key(cell) for cell in column.unique()}
        return bool(keys & _FALSE_KEYS) and keys <= {*_FALSE_KEYS, *_TRUE_KEYS, ""}

    return [
        index
        for index, header in enumerate(table.columns)
        if tokenize_header(header) & _FLAG_HEADER_WORDS and is_flag_column(table.iloc[:, index])
    ]


def _melt_direction_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with columns such as "Increased taxa" and "Decreased taxa" melted into microbe and direction."""
    direction_headers = [
        header
        for header in table.columns
        if parse_direction(header) and compute_role_tier(header, "microbe") is not None
    ]
    if len(direction_headers) != 2 or not table.columns.is_unique or {"direction", "microbe"} & set(table.columns):
        return table
    melted_table = table.melt(table.columns.drop(direction_headers), direction_headers, "direction", "microbe")
    return melted_table.query("microbe != ''")


def _find_generic_microbe_columns(
    table: pd.DataFrame, assigned_indices: Iterable[int], name_resolver: NameResolver
) -> list[int]:
    """Return the indices of the columns of `table` that contain taxa under a generic header, such as "name".

    The columns at `assigned_indices` are skipped. `name_resolver` is used to recognize taxa.
    """
    headers = list(table.columns)
    excluded_indices = {*assigned_indices, *find_candidate_columns(headers, "taxid")}
    return [
        index
        for index, header in enumerate(headers)
        if is_name_header(header, "microbe")
        and index not in excluded_indices
        and any(name_resolver.resolve_taxon(cell).id for cell in table.iloc[:_SAMPLE_NAME_COUNT, index])
    ]


def _assign_column_roles(
    table: pd.DataFrame,
    file_name: str,
    known_indices: dict[str, int],
    flag_indices: list[int],
    name_resolver: NameResolver,
) -> dict[str, int]:
    """Return `known_indices` with the column index in `table` of each other role, and log inexact header matches.

    The columns at `flag_indices` are skipped. `name_resolver` is used to recognize taxa. `file_name` identifies the
    input in messages.
    """
    headers = list(table.columns)
    rank_indices = find_rank_columns(headers)
    index_by_role = dict(known_indices)
    inexact_matches = []
    for role in COLUMN_ROLE_NAMES:
        if role in index_by_role:
            continue
        used_indices = {*index_by_role.values(), *flag_indices}
        candidate_indices = [index for index in find_matching_columns(table, role) if index not in used_indices]
        if role in _UNQUALIFIED_HEADER_ROLES:
            candidate_indices = [index for index in candidate_indices if _is_unqualified_header(headers[index], role)]
        if role == "microbe" and not candidate_indices and not rank_indices:
            candidate_indices = _find_generic_microbe_columns(table, index_by_role.values(), name_resolver)
        if role in _UNAMBIGUOUS_ROLES:
            best_index = select_best_column(table, candidate_indices, role, file_name)
        else:
            best_index = next(iter(candidate_indices), None)
        if best_index is None:
            continue
        index_by_role[role] = best_index
        header = headers[best_index]
        if header != role and (len(candidate_indices) > 1 or header.casefold() != role):
            inexact_matches.append(f"{header!r} as {role}")
    if "microbe" not in index_by_role and rank_indices:
        inexact_matches.append(f"{format_list(repr(headers[index]) for index in rank_indices)} as microbe")
    if inexact_matches:
        log_warning(f"{file_name}: using {', '.join(inexact_matches)}.")
    return index_by_role


def _extract_compared_group(group_index: int, comparison: str) -> str:
    """Return the group at `group_index` of a `comparison` such as "CD vs HC", or an empty string."""
    groups = VERSUS_PATTERN.split(comparison)
    return groups[group_index] if len(groups) == 2 else ""


def _select_role_columns(table: pd.DataFrame, index_by_role: dict[str, int], file_name: str) -> dict[str, pd.Series]:
    """Return the column of `table` for each role in `index_by_role`, including derived groups and lineages.

    A disease and a microbe are required. `file_name` identifies the input in messages.
    """
    headers = list(table.columns)
    columns = {role: table.iloc[:, index] for role, index in index_by_role.items()}
    if "comparison" in columns and "control_group" not in columns:
        for group_index, role in enumerate(_GROUP_ROLES):
            columns[role] = map_unique_values(columns["comparison"], partial(_extract_compared_group, group_index))
    if "microbe" not in columns and find_rank_columns(headers):
        columns["microbe"] = build_lineage_labels(table)
    node_counts = []
    for name_role, id_role in ID_ROLE_BY_NAME_ROLE.items():
        column = columns.get(name_role, columns.get(id_role))
        if column is None:
            raise InputError(
                f"{file_name} has no {name_role} column. Its columns are: {format_list(headers, 20)}. "
                f"Select one with `columns={{{name_role!r}: 'HEADER'}}`."
            )
        node_counts.append(column.nunique())
    # The size is checked before any work per name, so that an oversized table fails fast.
    require_network_size(*node_counts)
    return columns


def _clean_role_columns(
    table: pd.DataFrame, columns: dict[str, pd.Series], file_name: str, name_resolver: NameResolver
) -> dict[str, pd.Series]:
    """Return the text `columns` other than the direction, with cleaned cells and validated taxids.

    The columns belong to `table`, and `name_resolver` validates the taxids. `file_name` identifies the input in
    messages.
    """
    headers = list(table.columns)
    cleaned_columns = {
        role: map_unique_values(columns[role], clean_cell)
        for role in COLUMN_ROLE_NAMES
        if role in columns and role != "direction"
    }
    if "taxon_match" in headers:  # The table was exported by microbelink.
        match_types = map_unique_values(table.iloc[:, headers.index("taxon_match")], normalize_key)
        cleaned_columns["near"] = match_types == "near"
        if "taxid" in cleaned_columns:
            cleaned_columns["taxid_path"] = cleaned_columns["taxid"]
    elif "taxid" in cleaned_columns and "microbe" in cleaned_columns:
        cleaned_columns["taxid"] = validate_taxids(
            cleaned_columns["microbe"], cleaned_columns["taxid"], name_resolver, file_name
        )
    return cleaned_columns


def read_long_table(
    table: pd.DataFrame, file_name: str, name_resolver: NameResolver, read_options: ReadOptions
) -> Findings:
    """Return the findings of an association table with one row per finding.

    Args:
        table: The cells as strings, indexed by line number.
        file_name: The name of the file in messages, which is also the source of the findings.
        name_resolver: Identifies a microbe column with a generic header, and validates taxids.
        read_options: The user's column selections, group assignment and significance threshold.
    """
    if not read_options.columns:
        table = _melt_direction_columns(table)
    table, non_human_mask = extract_non_human_mask(table)
    headers = list(table.columns)

    roles = (*COLUMN_ROLE_NAMES, *STATISTIC_ROLES)
    selected_indices = resolve_selected_columns(headers, read_options.columns, roles, file_name)
    flag_indices = [index for index in find_association_flag_columns(table) if index not in selected_indices.values()]
    known_indices = selected_indices | find_statistic_columns(table, selected_indices, flag_indices, file_name)
    index_by_role = _assign_column_roles(table, file_name, known_indices, flag_indices, name_resolver)
    index_by_role |= find_annotation_columns(table, [*index_by_role.values(), *flag_indices])
    columns = _select_role_columns(table, index_by_role, file_name)
    export_indices = [index for index, header in enumerate(headers) if header == "taxon_match"]
    used_indices = {*index_by_role.values(), *flag_indices, *find_rank_columns(headers), *export_indices}
    log_unused_columns(headers, used_indices, file_name)

    output_columns = _clean_role_columns(table, columns, file_name, name_resolver)
    directions = compute_row_directions(columns, table.index, file_name, read_options)
    for index in flag_indices:
        false_mask = compute_cell_mask(table.iloc[:, index], lambda cell: normalize_key(cell) in _FALSE_KEYS)
        directions["significant"] &= ~false_mask
    output_columns.update(directions.items())
    rows = pd.DataFrame({column_name: column.to_numpy() for column_name, column in output_columns.items()})

    groups = [group for role in _GROUP_ROLES if role in rows for group in rows[role].unique()]
    groups += list_named_groups(columns, read_options.group_assignment)
    oriented_mask = rows.pop("is_oriented")
    rows = assign_designs(rows, oriented_mask, read_options.group_assignment)
    findings = Findings(file_name, rows, groups=list(filter(None, groups)))
    findings.exclude_rows(pd.Series(non_human_mask), "not a human host")
    return findings
