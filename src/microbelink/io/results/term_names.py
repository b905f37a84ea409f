"""Parse the groups in a term's name, such as "CD vs HC" or R's concatenated variable and level, "groupCD"."""

import re
from typing import NamedTuple

from microbelink.io.groups import CASES, CONTROLS, GroupAssignment, normalize_group_name
from microbelink.ontology.diseases import resolve_disease
from microbelink.ontology.text import split_words

_VERSUS_PATTERN = re.compile(
    r"(?i)[\s_.-]+(?:vs\.?|versus|v|over|minus)[\s_.-]+|\s+-\s+|\s*/\s*|(?-i:(?<=[A-Z\d])vs\.?(?=[A-Z]))"
)
_CATEGORY_PATTERN = r"group|status|state|type|condition|diagnosis|class|cohort|category|phenotype|dx"
_SEPARATOR_PATTERN = r"[\s_.:=]*"
# A variable's name ends in a category word, or else is one of a few standalone names.
_VARIABLE_PATTERN = re.compile(
    r"(?i)(?:(?:.*?(?:[\W_]|(?-i:(?<=[a-z])(?=[A-Z])))|sub|sample|study|disease|health)??"
    rf"(?:{_SEPARATOR_PATTERN}(?:{_CATEGORY_PATTERN})s??)+)"
)
_STANDALONE_VARIABLE_PATTERN = re.compile(
    rf"(?i)case{_SEPARATOR_PATTERN}(?:control|ctrl)|disease|treatment|health(?!y)"
)
_EXPLICIT_LEVEL_PATTERN = re.compile(r"(?P<variable>.+?)(?:\[T\.(?P<patsy>.+)\]|(?:::|=)(?P<level>.+))")
_NEGATION_PATTERN = re.compile(r"(?i)(?:non?|not|un|ab|without|pre|post|ex)[\W_]*$")
_BOOLEAN_LEVEL_PATTERN = re.compile(
    r"(?P<variable>.+?)[ _.]?(?:(?P<yes>Yes|yes|TRUE|True)|No|(?<=[ _.])no|FALSE|False)"
)
_PAIRWISE_PATTERN = re.compile(r"(?P<first>(?P<variable>.{3,}).+)_(?P<second>(?P=variable).+)")
_CAMEL_CASE_BOUNDARY_PATTERN = re.compile(r"(?<=[a-z]{3})(?=[A-Z])")
_LEVEL_SEPARATORS = " ._:"
_MAX_TERM_LENGTH = 200
_MAX_ABBREVIATION_LENGTH = 3
_MIN_VARIABLE_LENGTH = 3


class TermName(NamedTuple):
    """The parts of a term's name, each "" if it is absent.

    Attributes:
        variable: The model variable.
        group: The level in which the effect is positive.
        reference: The level that `group` is compared with.
    """

    variable: str = ""
    group: str = ""
    reference: str = ""


def parse_term_name(term: str, group_assignment: GroupAssignment) -> TermName:
    """Return the variable, group and reference level in `term`, using the groups that `group_assignment` names.

    >>> parse_term_name("health_statusCD", GroupAssignment())
    TermName(variable='health_status', group='CD', reference='')
    >>> parse_term_name("groupUC_groupControl", GroupAssignment())
    TermName(variable='group', group='UC', reference='Control')
    """
    term = term[:_MAX_TERM_LENGTH].strip(" ()")
    operands = _split_comparison(term, group_assignment)
    if operands is None:
        return TermName(*_split_variable_and_level(term, group_assignment))
    first_operand, second_operand = (operand.strip(" ()") for operand in operands)
    variable, group = _split_variable_and_level(first_operand, group_assignment)
    reference = second_operand
    if variable and normalize_group_name(second_operand).startswith(normalize_group_name(variable)):
        reference = second_operand[len(variable) :].strip(_LEVEL_SEPARATORS)
    elif first_operand[:_MIN_VARIABLE_LENGTH] == second_operand[:_MIN_VARIABLE_LENGTH]:
        _, reference = _split_variable_and_level(second_operand, group_assignment)
    return TermName(variable, group or first_operand, reference or second_operand)


def _split_comparison(term: str, group_assignment: GroupAssignment) -> list[str] | None:
    """Return the two operands that `term` compares, or None if it is not a comparison.

    `group_assignment` supplies the user's case and control labels.
    """
    if group_assignment.get_assigned_role(term) or resolve_disease(term).id:
        return None
    operands = _VERSUS_PATTERN.split(term)
    if len(operands) == 2:
        return operands
    # limma writes "CD-Control". A hyphen separates only if both operands are known groups.
    operands = term.split("-")
    if len(operands) == 2 and all(map(group_assignment.resolve_role, operands)):
        return operands
    # ANCOM-BC2 names a pairwise comparison by both of its terms.
    pairwise_match = _PAIRWISE_PATTERN.fullmatch(term)
    return [pairwise_match["first"], pairwise_match["second"]] if pairwise_match else None


def _split_variable_and_level(term: str, group_assignment: GroupAssignment) -> tuple[str, str]:
    """Return the variable and the level that `term` concatenates. The variable is "" if none is recognized.

    A level is never inferred from the end of a word, because "unhealthy" and "abnormal" end in names of controls.
    `group_assignment` supplies the user's case and control labels.
    """
    if explicit_match := _EXPLICIT_LEVEL_PATTERN.fullmatch(term):
        return explicit_match["variable"], explicit_match["patsy"] or explicit_match["level"]
    if group_assignment.get_assigned_role(term):
        return "", term

    standalone_match = _STANDALONE_VARIABLE_PATTERN.match(term)
    variable_match = _VARIABLE_PATTERN.match(term) or standalone_match
    variable = variable_match[0] if variable_match else ""
    level = term[len(variable) :].strip(_LEVEL_SEPARATORS) if variable else term
    if group_assignment.get_assigned_role(level):
        return variable, level
    if group_assignment.resolve_role(term) and not standalone_match:
        return "", term
    variable_words = split_words(_STANDALONE_VARIABLE_PATTERN.sub("", variable))
    if not level and CONTROLS in map(group_assignment.resolve_role, variable_words):
        variable = ""  # A name such as "arm healthy group" includes a level.
    if variable and not group_assignment.group_names:
        return variable, level

    level_start = _find_assigned_level(term, variable, group_assignment)
    if level_start is not None:
        return term[:level_start], term[level_start:].strip(_LEVEL_SEPARATORS)
    if variable:
        return variable, level
    return _split_unknown_variable(term, group_assignment)


def _find_assigned_level(term: str, variable: str, group_assignment: GroupAssignment) -> int | None:
    """Return the index at which a group of `group_assignment` starts, as a suffix of `term`, or None.

    `variable` is the recognized prefix of `term`, or "".
    """
    is_in_known_level = False
    for start in range(1, len(term)):
        prefix = term[:start]
        suffix = term[start:]
        is_assigned = bool(group_assignment.get_assigned_role(suffix))
        if not is_assigned and len(suffix) > _MAX_ABBREVIATION_LENGTH and group_assignment.resolve_role(suffix):
            is_in_known_level = True
        # A mistyped group must not match the end of a level that is recognized by its own name.
        if not is_assigned or (is_in_known_level and prefix[-1] != "_"):
            continue
        follows_capital = start > 1 and prefix[-1].isupper() and suffix[0].isalpha()
        is_within_level = bool(variable) and start > len(variable) and (prefix[-1] + suffix[0]).isalnum()
        splits_word = follows_capital or (is_within_level and suffix[0].islower())
        if not splits_word and not _NEGATION_PATTERN.search(prefix):
            return start
    return None


def _split_unknown_variable(term: str, group_assignment: GroupAssignment) -> tuple[str, str]:
    """Return the variable and the level of `term`, split before a boolean level or a camel-case boundary.

    `group_assignment` supplies the user's case and control labels.
    """
    boolean_match = _BOOLEAN_LEVEL_PATTERN.fullmatch(term)
    if boolean_match and group_assignment.resolve_role(boolean_match["variable"]) == CASES:
        variable = boolean_match["variable"]
        level = variable if boolean_match["yes"] else f"no {variable}"
        return variable, level
    if boundary := _CAMEL_CASE_BOUNDARY_PATTERN.search(term):
        variable = term[: boundary.start()]
        if not _NEGATION_PATTERN.search(variable) and not group_assignment.resolve_role(variable):
            return variable, term[boundary.start() :]
    return "", term
