"""Parsing of the direction that a cell states: "down", "↑ in controls", "CD-enriched", "no change"."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from microbelink.io.groups import CASES, CONTROLS, GroupAssignment
from microbelink.io.raw_table import clean_cell
from microbelink.io.values import DECREASED, INCREASED
from microbelink.ontology.sites import is_site_label
from microbelink.ontology.text import normalize_key, normalize_whitespace

_SIGN_PATTERNS = {1: r"\++|\+?1(\.0)?", -1: r"[-−–]+|[-−–]1(\.0)?"}
_SYMBOL_REPLACEMENTS = {"[↑▲△⬆↗⇧]+": " up ", "[↓▼▽⬇↘⇩]+": " down ", "[↔⟷⇔]|^=$": " unchanged "}
_SYMBOL_REPLACEMENTS |= {r"(?<=\w) ?> ?(?=[A-Za-z])": " higher than ", r"(?<=\w) ?< ?(?=[A-Za-z])": " lower than "}
_DIRECTION_PATTERNS = {
    1: r"increas\w*|elevat\w*|enrich\w*|up(.?regulat\w+)?|higher|greater|over.?(repres|abund|expres|grow)\w*"
    r"|gain\w*|raised|expan\w+",
    -1: r"decreas\w*|reduc\w*|deplet\w*|down(.?regulat\w+)?|lower\w*|fewer|under.?(repres|abund|expres)\w*"
    r"|loss|lost|diminished",
}
# These words also occur in group names: "High", "HER2-positive".
_AMBIGUOUS_DIRECTION_PATTERNS = {1: r"high|more|positive(ly)?|pos", -1: r"low|less|negative(ly)?|neg"}
_UNCHANGED_PATTERN = re.compile(
    r"\b(no|not|non) ?(\w+ )?(chang|differ|diff\b|sig|associat|effect|detect|found|alter|increas|decreas|enrich|deplet"
    r"|elevat|reduc|higher|lower)|\b(un(changed|altered|detect\w+)|insignificant|n ?s)\b"
    r"|^(nd|same|similar|equal|stable|not)$"
)
_COMPARISON_PATTERN = re.compile(r"(?i)\b(?:than|vs\.?|versus|compared (?:to|with)|relative to)(?: in)?\s")
_STOP_WORD_PATTERN = re.compile(
    r"(?i)\b(in|among|for|the|was|is|abundan\w+|relative|levels?|significant(ly)?|sig|strongly|slightly|associat\w+"
    r"|correlat\w+|prevalen\w+|expression|taxa|taxon|bacteria|microbes?|genera|species)\b|\bp ?[<=≤] ?[\d.,]+"
)
_HEADER_KEYWORD_PATTERN = re.compile(
    r"(?i)\b(direction\w*|(up|de)?regulat\w+|changes?|trend|alteration|outcome|effect|status|of)\b"
)
_MAX_CELL_LENGTH = 300


class DirectionStatement(NamedTuple):
    """The direction that one cell states.

    Attributes:
        sign: 1 if the taxon is higher in `group` than in `reference`, -1 if it is lower, and 0 if neither is stated.
        group: The group that the cell names, if any.
        reference: The reference group that the cell names, if any.
        is_unchanged: Whether the cell states that there is no difference.
    """

    sign: int = 0
    group: str = ""
    reference: str = ""
    is_unchanged: bool = False

    @property
    def is_explicit(self) -> bool:
        """Whether the cell states an increase, a decrease or no change."""
        return bool(self.sign or self.is_unchanged)


def _extract_group_name(statement_text: str) -> str:
    """Return `statement_text` without stop words and outer punctuation, or an empty string if it names no group."""
    group_name = normalize_whitespace(_STOP_WORD_PATTERN.sub(" ", statement_text))
    group_name = re.sub(r"^[\s()\[\]:,;.-]+|[\s()\[\]:,;.]+$|(?<=\s)-+\s*$", "", group_name)
    return "" if not normalize_key(group_name) or is_site_label(group_name) else group_name


def _match_direction_words(statement_text: str, patterns: dict[int, str]) -> list[tuple[int, str]]:
    """Return each sign whose entry in `patterns` matches `statement_text`, with the unmatched remainder."""
    matches = []
    for sign, pattern in patterns.items():
        remainder, match_count = re.subn(rf"(?i)-?\b(?:{pattern})\b-?", " ", statement_text)
        if match_count:
            matches.append((sign, remainder))
    return matches


@lru_cache(maxsize=1 << 14)
def parse_statement(cell: str, is_group_column: bool = False) -> DirectionStatement:
    """Return the direction that `cell` states.

    If `is_group_column` is true, the column is known to contain groups, so "High" or "1" is a group name.

    >>> parse_statement("Lower in CD than in controls")
    DirectionStatement(sign=-1, group='CD', reference='controls', is_unchanged=False)
    """
    normalized_cell = normalize_whitespace(cell[:_MAX_CELL_LENGTH]).lstrip("'")
    if not is_group_column:
        for sign, pattern in _SIGN_PATTERNS.items():
            if re.fullmatch(pattern, normalized_cell):
                return DirectionStatement(sign)
    for pattern, replacement in _SYMBOL_REPLACEMENTS.items():
        normalized_cell = re.sub(pattern, replacement, normalized_cell)
    if _UNCHANGED_PATTERN.search(normalize_key(normalized_cell)) or (normalized_cell == "0" and not is_group_column):
        return DirectionStatement(is_unchanged=True)

    clause, *reference_parts = _COMPARISON_PATTERN.split(clean_cell(normalized_cell).replace("_", " "), maxsplit=1)
    matches = _match_direction_words(clause, _DIRECTION_PATTERNS)
    is_unambiguous = bool(matches)
    if not matches and not is_group_column:
        matches = _match_direction_words(clause, _AMBIGUOUS_DIRECTION_PATTERNS)
    if len(matches) > 1:
        return DirectionStatement()
    if matches:
        sign, remainder = matches[0]
        group = _extract_group_name(remainder)
        if is_unambiguous or not group or re.search(r"(?i)\bin\b", clause):
            return DirectionStatement(sign, group, _extract_group_name("".join(reference_parts)))
    return DirectionStatement(group=re.sub(r"(?i)[ _-]associated$", "", clean_cell(normalized_cell)))


def parse_statements(cells: Iterable[str], is_group_column: bool = False) -> dict[str, DirectionStatement]:
    """Return the statement of each distinct value in `cells`, which are one column.

    "-" is a decrease only if the column also contains "+". 1 is not an increase if the column contains 0 but not -1.
    `is_group_column` is passed to `parse_statement`.
    """
    token_by_cell = {cell: cell.strip().lstrip("'").removesuffix(".0") for cell in set(cells)}
    tokens = set(token_by_cell.values())
    ignored_tokens = set()
    if not any(token.startswith("+") for token in tokens):
        ignored_tokens |= {"-", "–"}
    if "0" in tokens and "-1" not in tokens and not is_group_column:
        ignored_tokens |= {"0", "1"}
    return {
        cell: DirectionStatement() if token in ignored_tokens else parse_statement(cell, is_group_column)
        for cell, token in token_by_cell.items()
    }


def apply_header_groups(
    statements: dict[str, DirectionStatement], header: str, group_assignment: GroupAssignment
) -> dict[str, DirectionStatement]:
    """Return `statements` with the groups of `header` added to each direction that names no group.

    "Change in controls" and "Direction (HC/CD)" are such headers. At least one of the header's groups must have a role
    in `group_assignment`.
    """
    group_text = _HEADER_KEYWORD_PATTERN.sub(" ", header.replace("_", " "))
    header_groups = [_extract_group_name(part) for part in re.split(r"(?i)\s(?:vs\.?|versus)\s|/", group_text)]
    if not any(map(group_assignment.resolve_role, header_groups)) or len(header_groups) > 2:
        return statements
    group = header_groups[0]
    reference = header_groups[1] if len(header_groups) == 2 else ""
    updated_statements = dict(statements)
    for cell, statement in statements.items():
        if statement.sign and not (statement.group or statement.reference):
            updated_statements[cell] = statement._replace(group=group, reference=reference)
    return updated_statements


def compute_sign_in_cases(statement: DirectionStatement, group_assignment: GroupAssignment) -> int | None:
    """Return the sign of `statement` in the cases, or None if `group_assignment` gives its groups no usable roles."""
    group_role = group_assignment.resolve_role(statement.group) if statement.group else None
    reference_role = group_assignment.resolve_role(statement.reference) if statement.reference else None
    if group_role is None and reference_role is None:
        return statement.sign
    sign = statement.sign or 1  # A group name without a direction is the group in which the taxon is higher.
    if (group_role == CASES and reference_role is None) or (reference_role == CONTROLS and group_role != CONTROLS):
        return sign
    if (group_role == CONTROLS and reference_role != CONTROLS) or (group_role is None and reference_role == CASES):
        return -sign
    return None


def parse_direction(cell: str) -> str:
    """Return the direction in the cases that `cell` states, or an empty string if it states none."""
    statement = parse_statement(cell)
    if not statement.sign:
        return ""
    sign = compute_sign_in_cases(statement, GroupAssignment())
    if not sign:
        return ""
    return INCREASED if sign > 0 else DECREASED
