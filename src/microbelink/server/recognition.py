"""Recognition of an uploaded file's role from its content. The user can correct the result."""

import random
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

from microbelink.io.abundance.biom import HDF5_MAGIC
from microbelink.io.abundance.matrix import AbundanceMatrix
from microbelink.io.columns import find_candidate_columns, find_rank_columns
from microbelink.io.files import GZIP_MAGIC, XLS_MAGIC, ZIP_MAGIC, read_raw_tables
from microbelink.io.gmt import read_gmt
from microbelink.io.raw_table import RawTable, clean_cell, resize_row
from microbelink.io.results.reader import read_result
from microbelink.io.results.table import ReadOptions
from microbelink.io.results.table_detection import is_taxon_name, score_result_header
from microbelink.io.results.tools import detect_tool_reader
from microbelink.io.saved_contrast import FORMAT_VERSION_COLUMN
from microbelink.io.statistics import parse_effect_header, parse_test_header
from microbelink.io.values import is_number, parse_number
from microbelink.ontology.resolver import NameResolver
from microbelink.server.uploads import UploadedTable
from microbelink.utils.errors import AmbiguityError, InputError, format_count, format_list

_FORMAT_BY_SIGNATURE = {
    b"%PDF": "a PDF document",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"GIF8": "an image",
    b"II*\x00": "an image",
    b"{\\rtf": "a text document",
    b"<!doctype html": "a web page",
    b"<!DOCTYPE html": "a web page",
}
_FORMAT_BY_MEMBER = {"word/document.xml": "a Word document", "ppt/presentation.xml": "a presentation"}
_SEQUENCE_PATTERN = re.compile(rb"[>@][^\n]*\n[ACGTUN]{30}")
_ANNOTATION_PATTERN = re.compile(r"true|false|[ACGTUN]{30,}", re.IGNORECASE)
_SIGNIFICANCE_HEADER_PATTERN = re.compile(r"(?<![a-z])(sig|diff|detect|reject)", re.IGNORECASE)
_R_DATA_SUFFIXES = (".rds", ".rda", ".rdata")
_R_DATA_MESSAGE = (
    "This is an R data file, which cannot be read. Save its tables from R with write.csv, and add those: "
    "otu_table, sample_data and tax_table for a phyloseq object."
)
_HEAD_BYTES = 4096
_MAX_RAW_TABLE_BYTES = 5_000_000
"""A larger text file, or a gzip file above a tenth of this size, is first tried with the streaming abundance parser."""
_SAMPLED_ROW_COUNT = 60
_SAMPLED_COLUMN_COUNT = 40
_MAX_HEADER_COUNT = 200
_MAX_KEY_COUNT = 20_000
_MIN_SAMPLE_COUNT = 6
_MIN_TAXON_HEADER_COUNT = 3
_MIN_TAXON_FRACTION = 0.3
_MAX_GROUP_COUNT = 10
_MAX_TAXDUMP_MEMBER_COUNT = 5
"""The number of leading members to inspect. Listing a tar archive decompresses it."""


def find_header_index(raw_table: RawTable) -> int:
    """Return the index of the first row of `raw_table` with at least the median count of non-empty cells, minus 1.

    This skips title rows. Unlike `RawTable.find_header`, it requires no known header, as the table's role is unknown.
    """
    nonempty_counts = [sum(bool(cell.strip()) for cell in row) for row in raw_table.rows[:_SAMPLED_ROW_COUNT]]
    median_count = sorted(nonempty_counts)[len(nonempty_counts) // 2]
    min_count = max(median_count - 1, min(median_count, 2))  # R writes no header above its row names
    candidate_indices = [index for index, count in enumerate(nonempty_counts) if count >= min_count]
    first_row = raw_table.rows[candidate_indices[0]]
    # A title with a comma can reach `min_count`, but is then followed by a wider, non-numeric row.
    if len(candidate_indices) > 1 and len(first_row) < median_count and " " in first_row[0].strip():
        second_row = raw_table.rows[candidate_indices[1]]
        if not any(map(is_number, second_row)):
            return candidate_indices[1]
    return candidate_indices[0]


def _build_keys(cells: Iterable[str]) -> frozenset[str]:
    """Return up to `_MAX_KEY_COUNT` of `cells`, casefolded and without punctuation, which R and spreadsheets alter."""
    return frozenset(re.sub(r"^x(?=\d)|[\W_]", "", cell.casefold()) for cell in islice(cells, _MAX_KEY_COUNT)) - {""}


class _TableProfile:
    """The types of the first and last columns of `raw_table`, from sampled rows. `name_resolver` identifies taxa."""

    def __init__(self, raw_table: RawTable, name_resolver: NameResolver) -> None:
        self._name_resolver = name_resolver
        header_index = find_header_index(raw_table)
        self.rows = [row for row in raw_table.rows[header_index + 1 :] if not row[0].startswith("#")]
        # A fixed stride would miss a group where cases and controls alternate.
        sampled_rows = random.Random(0).sample(self.rows, min(len(self.rows), _SAMPLED_ROW_COUNT))
        self.headers = [cell.strip().lstrip("# ") for cell in raw_table.rows[header_index]]
        if sampled_rows and all(len(row) == len(self.headers) + 1 for row in sampled_rows):
            self.headers.insert(0, "")
        indices = range(len(self.headers))
        sampled_indices = sorted({*indices[:_SAMPLED_COLUMN_COUNT], *indices[-_SAMPLED_COLUMN_COUNT:]})
        padded_rows = [resize_row(row, len(self.headers)) for row in sampled_rows]
        self.cells_by_index = {
            index: list(filter(None, (clean_cell(row[index]) for row in padded_rows))) for index in sampled_indices
        }
        columns = self.cells_by_index.items()
        self.numeric_indices = [index for index, cells in columns if cells and all(map(is_number, cells))]
        self.taxon_indices = [index for index, cells in columns if self._are_taxa(cells)]
        self.taxon_header_indices = [index for index in sampled_indices if self._is_taxon(self.headers[index])]
        self.categorical_indices = [
            index for index, cells in columns if len(set(cells)) <= min(_MAX_GROUP_COUNT, len(cells) // 2)
        ]
        self.group_indices = [
            index
            for index in self.categorical_indices
            if index not in self.taxon_indices and len(set(self.cells_by_index[index])) > 1
        ]

    def _is_taxon(self, cell: str) -> bool:
        return is_taxon_name(cell, self._name_resolver)

    def _are_taxa(self, cells: Sequence[str]) -> bool:
        return sum(map(self._is_taxon, cells)) > _MIN_TAXON_FRACTION * len(cells)

    @property
    def has_text_groups(self) -> bool:
        """Whether a non-numeric column is categorical, with 2 to `_MAX_GROUP_COUNT` distinct values."""
        return bool(set(self.group_indices) - set(self.numeric_indices))

    @property
    def has_taxon_columns(self) -> bool:
        """Whether at least `_MIN_TAXON_HEADER_COUNT` numeric columns have a taxon name as their header."""
        return len(set(self.taxon_header_indices) & set(self.numeric_indices)) >= _MIN_TAXON_HEADER_COUNT

    @property
    def is_metadata(self) -> bool:
        """Whether the rows have groups and are not taxa. A pathogen or a host can be a header or a repeated value."""
        label_indices = {0, *find_rank_columns(self.headers), *find_candidate_columns(self.headers, "microbe")}
        has_taxon_rows = any(
            index in label_indices or index not in self.categorical_indices for index in self.taxon_indices
        )
        return len(self.headers) > 1 and bool(self.group_indices) and not has_taxon_rows and not self.has_taxon_columns

    @property
    def has_sample_columns(self) -> bool:
        """Whether at least `_MIN_SAMPLE_COUNT` numeric columns, and all but one, are non-negative and not effects."""
        value_indices = [
            index
            for index in self.numeric_indices
            if min(map(parse_number, self.cells_by_index[index])) >= 0 and not parse_effect_header(self.headers[index])
        ]
        return len(value_indices) >= max(_MIN_SAMPLE_COUNT, len(self.numeric_indices) - 1)

    @property
    def is_taxonomy(self) -> bool:
        """Whether the first column contains ids, others contain lineages or ranks, and the rest are annotations."""
        other_indices = set(self.cells_by_index) - {0, *self.taxon_indices, *find_rank_columns(self.headers)}
        has_findings = any(map(self._may_contain_findings, other_indices))
        return bool(self.taxon_indices) and 0 not in self.taxon_indices and not has_findings

    def _may_contain_findings(self, index: int) -> bool:
        """Return whether the column `index` is not an annotation, such as a confidence, a boolean or a sequence."""
        header = self.headers[index]
        if parse_test_header(header) or _SIGNIFICANCE_HEADER_PATTERN.search(header):
            return True
        return index not in self.numeric_indices and not all(
            map(_ANNOTATION_PATTERN.fullmatch, self.cells_by_index[index])
        )

    def iter_unique_cells(self) -> Iterable[str]:
        """Yield the cells of the leading columns whose sampled values are unique."""
        for index, cells in islice(self.cells_by_index.items(), _MAX_GROUP_COUNT):
            if len(set(cells)) == len(cells):
                yield from (row[index] for row in self.rows if index < len(row))


def _detect_unsupported_format(path: Path, head: bytes) -> str:
    """Return the non-tabular format of the file at `path`, whose first bytes are `head`, or "" if none matches."""
    if _SEQUENCE_PATTERN.match(head):
        return "a file of sequences"
    formats = [name for signature, name in _FORMAT_BY_SIGNATURE.items() if head.startswith(signature)]
    formats += [name for member, name in _FORMAT_BY_MEMBER.items() if member in _list_members(path)]
    return next(iter(formats), "")


def _list_members(path: Path) -> list[str]:
    """Return the member names of the zip archive at `path`, or an empty list for another format."""
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return archive.namelist()
    return []


def _is_taxdump(path: Path) -> bool:
    """Return whether the file at `path` is a tar or zip archive with the .dmp tables of the NCBI Taxonomy."""
    with suppress(tarfile.TarError, EOFError, OSError), tarfile.open(path) as archive:
        return any(member.name.endswith(".dmp") for member in islice(archive, _MAX_TAXDUMP_MEMBER_COUNT))
    return any(member.endswith(".dmp") for member in _list_members(path))


def _is_streamed_format(path: Path, head: bytes) -> bool:
    """Return whether the file at `path`, which starts with `head`, is BIOM, a QIIME 2 feature table or large text."""
    if head.startswith((ZIP_MAGIC, XLS_MAGIC)):
        return any(member.endswith("/feature-table.biom") for member in _list_members(path))
    if head.startswith(GZIP_MAGIC):
        return 10 * path.stat().st_size > _MAX_RAW_TABLE_BYTES or ".biom" in path.suffixes
    is_biom = head.startswith(HDF5_MAGIC) or head.lstrip().startswith(b"{")
    has_result_header = any(
        score_result_header(re.split(r'"?[\t,;]"?', line)) > 1
        for line in head.decode(errors="replace").splitlines()[:3]
    )
    return is_biom or (path.stat().st_size > _MAX_RAW_TABLE_BYTES and not has_result_header)


def _is_abundance_matrix(matrix: AbundanceMatrix, name_resolver: NameResolver) -> bool:
    """Return whether `matrix` has `_MIN_SAMPLE_COUNT` value columns, and only ids or taxa of `name_resolver`."""
    leading_cells = matrix.text_columns.head(_SAMPLED_ROW_COUNT).to_numpy().ravel()
    labels = [*matrix.value_headers[-_SAMPLED_COLUMN_COUNT:], *leading_cells]
    has_only_ids = len(matrix.text_columns.columns) == 1
    return len(matrix.value_headers) >= _MIN_SAMPLE_COUNT and (
        has_only_ids or any(is_taxon_name(label, name_resolver) for label in labels)
    )


def _recognize_similarity(
    name: str, column_labels: Sequence[str], row_labels: Sequence[str], name_resolver: NameResolver
) -> UploadedTable | None:
    """Return the table `name` as a similarity matrix if `column_labels` equal `row_labels`, or else None.

    `name_resolver` must find most of the leading labels, because a matrix of distances between samples is square too.
    """
    if len(row_labels) <= 1 or list(column_labels) != list(row_labels):
        return None
    labels = row_labels[:_SAMPLED_ROW_COUNT]
    counts_by_noun = {
        "microbe": sum(is_taxon_name(label, name_resolver) for label in labels),
        "disease": sum(bool(name_resolver.resolve_disease(label).id) for label in labels),
    }
    noun = max(counts_by_noun, key=counts_by_noun.__getitem__)
    if 2 * counts_by_noun[noun] <= len(labels):
        return None
    return UploadedTable(name, f"{noun}_similarity", f"A square matrix of {format_count(len(row_labels), noun)}.")


def _describe_matrix(name: str, matrix: AbundanceMatrix) -> UploadedTable:
    row_count, column_count = matrix.values.shape
    description = f"{format_count(row_count, 'row')} by {format_count(column_count, 'column')} of abundances."
    keys = _build_keys(matrix.value_headers) | _build_keys(matrix.text_columns.iloc[:, 0])
    return UploadedTable(name, "abundances", description, list(matrix.text_columns.columns), keys)


def _describe_result(raw_tables: Sequence[RawTable], name: str, name_resolver: NameResolver) -> str:
    """Return a description of the result in the `raw_tables` of `name`, or "" if `read_result` rejects them.

    `name_resolver` is used to recognize taxa.
    """
    try:
        result = read_result(raw_tables, name, name_resolver, ReadOptions())
    except AmbiguityError:
        return "A result that can be read in several ways."
    except InputError:
        return ""
    return f"{format_count(len(result.findings.table), 'row')}, read as {result.tool_name}."


def _has_multiple_diseases(raw_table: RawTable, profile: _TableProfile, name_resolver: NameResolver) -> bool:
    """Return whether `name_resolver` finds several diseases in a column of `profile`, the profile of `raw_table`."""
    return any(
        len({name_resolver.resolve_disease(cell).id for cell in profile.cells_by_index.get(index, ())} - {""}) > 1
        for index in find_candidate_columns(profile.headers, "disease")
    ) and not raw_table.find_header(lambda row: detect_tool_reader(row) is not None)


def _recognize_table(
    raw_table: RawTable, name: str, name_resolver: NameResolver, read_matrix: Callable[[], AbundanceMatrix]
) -> UploadedTable:
    """Return the role of `raw_table`, which is called `name`. `read_matrix` parses it as abundances.

    `name_resolver` is used to recognize taxa.
    """
    profile = _TableProfile(raw_table, name_resolver)
    result_header_index = raw_table.find_header(score_result_header)
    headers = profile.headers if result_header_index is None else raw_table.rows[result_header_index]
    result_score = score_result_header(headers)

    def build_table(kind: str, description: str, id_cells: Iterable[str] = ()) -> UploadedTable:
        return UploadedTable(name, kind, description, headers[:_MAX_HEADER_COUNT], _build_keys(id_cells))

    row_count_text = format_count(len(profile.rows), "row")
    if raw_table.has_header(FORMAT_VERSION_COLUMN):
        return build_table("taxa", f"A saved contrast of {row_count_text}.")
    row_labels = [row[0].strip() for row in profile.rows]
    if similarity_table := _recognize_similarity(name, profile.headers[1:], row_labels, name_resolver):
        return similarity_table
    if profile.taxon_indices and _has_multiple_diseases(raw_table, profile, name_resolver):
        return build_table("data", f"{row_count_text} of associations with several diseases.")
    has_samples_in_rows = profile.has_taxon_columns
    has_samples_in_columns = profile.has_sample_columns and (profile.taxon_indices or not profile.has_text_groups)
    if result_score <= 1 and (has_samples_in_rows or has_samples_in_columns):
        with suppress(InputError):
            table = _describe_matrix(name, read_matrix())
            table.has_metadata = has_samples_in_rows and profile.has_text_groups
            return table
    if not result_score and profile.is_taxonomy:
        return build_table("taxonomy", f"The taxa of {row_count_text} of ids.", row_labels)
    if result_score <= 1 and profile.is_metadata:
        description = f"{format_count(len(profile.rows), 'sample')}, with {format_list(filter(None, profile.headers))}."
        return build_table("metadata", description, profile.iter_unique_cells())
    if profile.taxon_indices or profile.taxon_header_indices or result_score:
        return build_table("taxa", _describe_result([raw_table], name, name_resolver) or f"{row_count_text} of taxa.")
    return build_table("", "No taxa, abundances or groups of samples were found in it.")


def recognize_file(
    path: Path, name_resolver: NameResolver, read_matrix: Callable[[str], AbundanceMatrix]
) -> list[UploadedTable]:
    """Return the tables of the file at `path`: one, or one per sheet of a workbook.

    Args:
        path: The uploaded file.
        name_resolver: The resolver that recognizes taxa.
        read_matrix: Parses a path as abundances. It can cache the result for the analysis.

    Raises:
        InputError: If the file contains no table.
    """
    with path.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    unsupported_format = _detect_unsupported_format(path, head)
    if unsupported_format:
        raise InputError(
            f"This is {unsupported_format}, not a table. Add the table itself, as text, xlsx, BIOM or qza."
        )
    if path.suffix.lower() in _R_DATA_SUFFIXES:  # R compresses these in several formats
        raise InputError(_R_DATA_MESSAGE)
    if path.suffix.lower() == ".gmt":  # its content is any ragged table
        return [UploadedTable(path.name, "taxon_sets", f"{format_count(len(read_gmt(path)), 'set')} of taxa.")]
    if _is_taxdump(path):
        return [UploadedTable(path.name, "taxdump", "A dump of the NCBI Taxonomy.")]
    if _is_streamed_format(path, head):
        with suppress(InputError):
            matrix = read_matrix(str(path))
            if _is_abundance_matrix(matrix, name_resolver):
                row_labels = matrix.text_columns.iloc[:, 0].tolist()
                similarity_table = _recognize_similarity(path.name, matrix.value_headers, row_labels, name_resolver)
                return [similarity_table or _describe_matrix(path.name, matrix)]
    raw_tables = read_raw_tables(path)
    if len(raw_tables) > 1 and raw_tables[0].member_name:
        description = _describe_result(raw_tables, path.name, name_resolver)
        return [
            UploadedTable(path.name, "taxa" if description else "", description or "The archive contains no result.")
        ]
    tables = []
    for raw_table in raw_tables:
        name = path.name if raw_table.member_name else raw_table.name
        table_path = f"{path}{name.removeprefix(path.name)}"
        tables.append(_recognize_table(raw_table, name, name_resolver, partial(read_matrix, table_path)))
    return tables
