"""Detection of a column's role from the words in its header."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import pandas as pd

from microbelink.io.raw_table import clean_cell, map_unique_values
from microbelink.ontology.diseases import resolve_disease
from microbelink.ontology.text import normalize_key, split_words
from microbelink.utils.errors import AmbiguityError, InputError, format_list, require_choice
from microbelink.utils.logs import log_warning

EXACT_TIER = 0
QUALIFIED_TIER = 2
_MAX_HEADER_LENGTH = 80
_MAX_COLUMN_NUMBER_DIGITS = 9
_MIN_RANKS_IN_LINEAGE = 3
_STOP_WORDS = frozenset(["name", "label", "term", "scientific", "of", "the", "in", "full", "human", "gut"])
_ID_KEYWORDS = "id taxid identifier code accession number no mesh doid efo mondo omim icd umls meddra uberon url"
_ATTRIBUTE_KEYWORDS = "type class category group description definition stage level rank count host abundance status"
_QUANTITY_KEYWORDS = "n size number count mean median value abundance prevalence"
_TAXON_RANKS = ("kingdom", "domain", "phylum", "class", "order", "family", "genus", "species")


def tokenize_header(header: str) -> set[str]:
    """Return the lowercase, singular words of `header`, with camel case split."""
    spaced_header = re.sub("(?i)pubmed", "pubmed", header).replace("MeSH", "mesh")
    spaced_header = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", spaced_header)
    return {
        word if word.endswith(("ss", "us", "sis", "species")) else word.removesuffix("s")
        for word in split_words(spaced_header)
    }


class ColumnRole(NamedTuple):
    """The header keywords of one column role. Each attribute is a space-separated list.

    Attributes:
        primary_keywords: Words that identify the role.
        secondary_keywords: Words that identify it with lower confidence.
        excluded_keywords: Words that exclude it.
        neutral_keywords: Words that do not affect the match.
    """

    primary_keywords: str
    secondary_keywords: str = ""
    excluded_keywords: str = ""
    neutral_keywords: str = ""

    def compute_match_tier(self, header: str) -> int | None:
        """Return the tier at which `header` matches the role, or None. A lower tier is a closer match."""
        words = tokenize_header(header)
        if words & set(self.excluded_keywords.split()):
            return None
        stems = {word.removesuffix("name") or word for word in words}
        for tier_offset, keyword_list in enumerate((self.primary_keywords, self.secondary_keywords)):
            keywords = set(keyword_list.split())
            if stems & keywords:
                qualifiers = stems - keywords - _STOP_WORDS - set(self.neutral_keywords.split())
                return tier_offset + (QUALIFIED_TIER if qualifiers else EXACT_TIER)
        return None


COLUMN_ROLES = {
    "disease": ColumnRole(
        "disease condition disorder illness diagnosis",
        "phenotype trait indication cancer",
        f"{_ID_KEYWORDS} {_ATTRIBUTE_KEYWORDS}",
    ),
    "microbe": ColumnRole(
        "microbe microorganism organism taxon taxa bacteria bacterium microbiota",
        "feature clade lineage taxonomy microbial microbiome flora bug",
        f"{_ID_KEYWORDS} {_ATTRIBUTE_KEYWORDS}",
        "ncbi",
    ),
    "disease_id": ColumnRole("mesh mondo efo", "disease condition", "name term " + _ATTRIBUTE_KEYWORDS, "id disease"),
    "taxid": ColumnRole(
        "taxid taxonid", "ncbi tax taxon taxonomy", "name host rank level lineage", "id ncbi organism microbe"
    ),
    "direction": ColumnRole(
        "direction",
        "evidence outcome change alteration trend regulation abundance association relationship effect"
        " tendency enriched",
        neutral_keywords="qualitative group",
    ),
    "site": ColumnRole(
        "site bodysite",
        "position location sample tissue specimen organ niche habitat",
        _ID_KEYWORDS,
        "body type source sampling",
    ),
    "specimen": ColumnRole("specimen", "sample material", _ID_KEYWORDS, "type"),
    "study": ColumnRole(
        "study", "publication paper reference citation author", "design type year date size pmid", "id first"
    ),
    "pmid": ColumnRole("pmid pubmed", neutral_keywords="id"),
    "year": ColumnRole("year", "date", "age birth curated", "publication published"),
    "source": ColumnRole("source", "database", "sample"),
    "method": ColumnRole(
        "method", "sequencing technology technique assay", _ID_KEYWORDS + " statistical", "type detection"
    ),
    "doi": ColumnRole("doi"),
    "design": ColumnRole("design", neutral_keywords="contrast"),
    "case_group": ColumnRole("case", excluded_keywords=_QUANTITY_KEYWORDS, neutral_keywords="group"),
    "control_group": ColumnRole(
        "control comparator", excluded_keywords=_QUANTITY_KEYWORDS, neutral_keywords="group type"
    ),
}
COLUMN_ROLE_NAMES = tuple(COLUMN_ROLES)
ID_ROLE_BY_NAME_ROLE = {"disease": "disease_id", "microbe": "taxid"}


def compute_role_tier(header: str, role: str) -> int | None:
    """Return the match tier of `header` for `role`, or None, also for a data value that only contains a keyword."""
    tier = COLUMN_ROLES[role].compute_match_tier(header)
    if tier is None or len(header) > _MAX_HEADER_LENGTH:
        return None
    words = tokenize_header(header)
    if role == "taxid" and not words & {"id", "taxid", "taxonid"}:
        return None
    if role == "disease_id" and not words & {"id", "mesh", "mondo", "efo"}:
        return None
    if role == "disease" and tier >= QUALIFIED_TIER and resolve_disease(header).id:
        return None  # "Crohn's disease"
    if role == "microbe" and tier >= QUALIFIED_TIER and re.search(r"__|\d{2}|uncultured|aceae|ales\b|;|\|", header):
        return None  # "Lachnospiraceae bacterium", or a lineage
    return tier


def _parse_rank_header(header: str) -> str:
    """Return the taxonomic rank that `header` names, or an empty string."""
    # phyloseq numbers the ranks if it was given no rank names.
    number_match = re.fullmatch(r"(?i)(?:rank|ta|level|taxonomy|l)[ _.]?([1-7])", header)
    if number_match:
        return _TAXON_RANKS[int(number_match[1])]
    words = tokenize_header(header) - _STOP_WORDS - {"bacterial", "microbial", "microbe", "tax", "taxonomic"}
    if words == {"genera"}:
        return "genus"
    return next((rank for rank in _TAXON_RANKS if words == {rank}), "")


def find_rank_columns(headers: Sequence[str]) -> list[int]:
    """Return the indices of the `headers` that name a taxonomic rank, from the highest rank to the lowest."""
    header_ranks = [_parse_rank_header(header) for header in headers]
    index_by_rank = {rank: header_ranks.index(rank) for rank in _TAXON_RANKS if rank in header_ranks}
    if len(index_by_rank) >= _MIN_RANKS_IN_LINEAGE:
        return list(index_by_rank.values())
    # Outside a lineage, "Class" and "Order" are rarely taxonomic.
    return [
        index
        for rank, index in index_by_rank.items()
        if rank not in ("class", "order", "domain") and rank in tokenize_header(headers[index]) | {"genus"}
    ]


def _add_rank_prefix(rank_letter: str, cell: str) -> str:
    """Return `cell` as a lineage level with the prefix `rank_letter`, such as "g__Dorea", or "" if it is missing."""
    taxon_name = clean_cell(cell)
    if "__" in taxon_name:
        return taxon_name
    is_unassigned_genus = rank_letter == "g" and cell.strip() == "NA"
    return f"{rank_letter}__{taxon_name}" if taxon_name or is_unassigned_genus else ""


def build_lineage_labels(table: pd.DataFrame) -> pd.Series:
    """Return one label per row of `table`, joined from its rank columns.

    R's NA in the genus column marks a feature that was assigned no genus.
    """
    rank_indices = find_rank_columns(list(table.columns))
    if len(rank_indices) == 1:
        return table.iloc[:, rank_indices[0]]
    prefixed_columns = []
    for index in rank_indices:
        rank_letter = _parse_rank_header(table.columns[index])[0]
        prefixed_columns.append(map_unique_values(table.iloc[:, index], partial(_add_rank_prefix, rank_letter)))
    labels = [";".join(filter(None, row)) for row in zip(*prefixed_columns, strict=True)]
    return pd.Series(["" if label == "g__" else label for label in labels], table.index, dtype=object)


def find_candidate_columns(headers: Sequence[str], role: str) -> list[int]:
    """Return the indices of the `headers` that match `role`, with the closest match first."""
    tiers = [compute_role_tier(header, role) for header in headers]
    matches = sorted((tier, index) for index, tier in enumerate(tiers) if tier is not None)
    return [index for _, index in matches]


def resolve_selected_columns(
    headers: Sequence[str], selected_headers: Mapping[str, str], roles: Sequence[str], file_name: str
) -> dict[str, int]:
    """Return the column index of each role that the user selected a column for.

    Args:
        headers: The headers of the table.
        selected_headers: The header or the 1-based column number of each role.
        roles: The valid roles.
        file_name: The name of the file in error messages.
    """
    header_keys = [normalize_key(header) for header in headers]
    index_by_role = {}
    for role, selected_header in selected_headers.items():
        require_choice("column role", role, roles)
        indices = [index for index, header in enumerate(headers) if header == selected_header]
        if not indices:
            indices = [index for index, key in enumerate(header_keys) if key == normalize_key(selected_header)]
        if (
            not indices
            and selected_header.isdecimal()
            and 0 < int(selected_header[:_MAX_COLUMN_NUMBER_DIGITS]) <= len(headers)
        ):
            indices = [int(selected_header) - 1]
        if not indices:
            raise InputError(
                f"{file_name} has no column {selected_header!r}. Its columns are: {format_list(headers, 20)}."
            )
        if len(indices) > 1:
            column_numbers = format_list(index + 1 for index in indices)
            raise InputError(
                f"{file_name} has several columns {selected_header!r}. Choose one by its number: {column_numbers}."
            )
        index_by_role[role] = indices[0]
    return index_by_role


def log_unused_columns(headers: Sequence[str], used_indices: Collection[int], file_name: str) -> None:
    """Log a warning that lists the non-empty `headers` of `file_name` that are not at `used_indices`, if any."""
    unused_headers = [header for index, header in enumerate(headers) if header and index not in used_indices]
    if unused_headers:
        log_warning(f"{file_name}: these columns are not used: {format_list(map(repr, unused_headers))}.")


def build_ambiguous_columns_error(headers: Sequence[str], role: str, file_name: str) -> InputError:
    """Return the error that asks which of `headers` in `file_name` has `role`."""
    return AmbiguityError(
        f"Several columns of {file_name} could be the {role}: {format_list(map(repr, headers))}.",
        "Which is it? Where headers repeat, give the column's number.",
        {header: {"columns": {role: header}} for header in headers},
    )


def select_best_column(table: pd.DataFrame, candidate_indices: Sequence[int], role: str, file_name: str) -> int | None:
    """Return the first of `candidate_indices`, which are sorted by match tier, or None if there is none.

    `file_name` identifies the input in messages.

    Raises:
        AmbiguityError: If another column of `table` has the same tier for `role` and different values.
    """
    if not candidate_indices:
        return None
    headers = list(table.columns)
    best_index = candidate_indices[0]
    best_tier = compute_role_tier(headers[best_index], role)
    tied_indices = [index for index in candidate_indices if compute_role_tier(headers[index], role) == best_tier]
    if any(not table.iloc[:, index].equals(table.iloc[:, best_index]) for index in tied_indices):
        raise build_ambiguous_columns_error([headers[index] for index in tied_indices], role, file_name)
    return best_index
