"""Assignment of groups to the cases and the controls. A role comes from the user or from the complete group name."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from numbers import Number

import numpy as np

from microbelink.ontology.diseases import resolve_disease
from microbelink.ontology.text import split_words
from microbelink.utils.errors import AmbiguityError, InputError, format_list, require_items

CASES = "cases"
CONTROLS = "controls"
GROUP_LABEL_TYPE = str | Number | np.bool_
SUBJECT_WORDS = frozenset(
    split_words(
        "the a group groups subject subjects individual individuals participant participants people person persons"
        " patient patients volunteer volunteers donor donors sample samples cohort population child children infant"
        " infants adult adults adolescent adolescents women men male males female females matched age sex"
    )
)
_CONTROL_WORDS = frozenset(
    split_words(
        "healthy health control controls ctrl ctrls ctr ctl ctls con cont hc hcs nc normal normals lean neurotypical"
        " unaffected uninfected healthycontrol healthycontrols"
    )
)
CASE_WORDS = frozenset(
    split_words("case cases patient patients disease diseased sick ill affected infected tumor tumour")
)
_DISEASE_QUALIFIERS = frozenset(
    split_words(
        "with diagnosed lean active inactive early late mild moderate severe untreated treated new onset positive"
    )
)
_NEGATION_PATTERN = re.compile(r"(?:non|no|not|without) ?(?P<before>.+)|(?P<after>.+) (?:free|negative|neg|uninfected)")
# These equally often mean healthy subjects, all samples, asymptomatic and high fat.
_AMBIGUOUS_ACRONYMS = ("hs", "all", "as", "hf")
_SYMBOL_WORDS = {"[<≤]": "below", "[>≥]": "above", r"(?<!\w)[-−](?=\d)": "minus", r"(?<=\d)[-.,_](?=\d)": "point"}
_MAX_NAME_LENGTH = 200


def _is_disease_name(words: list[str]) -> bool:
    if words and set(words) <= CASE_WORDS:
        return True
    phrase = " ".join(words)
    resolution = resolve_disease(phrase.replace(" s ", "'s "))
    return (bool(resolution.id) or resolution.status == "ambiguous") and phrase not in _AMBIGUOUS_ACRONYMS


def _expand_sign_suffix(group_name: str) -> str:
    """Return `group_name` with a trailing "+" or "-" replaced by "positive" or "negative"."""
    expanded_name = re.sub(r"\(?\+\)?\s*$", " positive", group_name[:_MAX_NAME_LENGTH])
    return re.sub(r"\(?[-–−]\)?\s*$", " negative", expanded_name)


def normalize_group_name(group_name: str) -> str:
    """Return a key that is equal for all spellings of the group `group_name`.

    "HIV+" and "HIV-" have different keys, as do "<65" and ">65", and "1.5" and "15".
    """
    normalized_name = re.sub(r"(?<=\d)[.,]0+(?!\d)", "", _expand_sign_suffix(group_name))
    for pattern, word in _SYMBOL_WORDS.items():
        normalized_name = re.sub(pattern, f" {word} ", normalized_name)
    return "".join(word for word in split_words(normalized_name) if word != "the")


@lru_cache(maxsize=4096)
def infer_group_role(group_name: str) -> str:
    """Return `CASES` or `CONTROLS` if the complete `group_name` identifies that role, and otherwise an empty string.

    >>> names = ("the healthy group", "nonIBD", "lean NAFLD", "Triple-negative", "case_control")
    >>> [infer_group_role(name) for name in names]
    ['controls', 'controls', 'cases', '', '']
    """
    all_words = split_words(_expand_sign_suffix(group_name))
    words = [word for word in all_words if word not in SUBJECT_WORDS]
    if not words:
        return CASES if CASE_WORDS.intersection(all_words) else ""
    if set(words) <= _CONTROL_WORDS or words in (["normal", "weight"], ["typically", "developing"]):
        return "" if all_words[0] in CASE_WORDS else CONTROLS  # "Patients.Control" is a contrast.

    # Disease names are tested before negations, because "non-alcoholic fatty liver disease" is not a negation.
    unqualified_words = [word for word in words if word not in _DISEASE_QUALIFIERS and word not in CASE_WORDS]
    if _is_disease_name(words) or _is_disease_name(unqualified_words):
        is_only_lean = set(words) - CASE_WORDS == {"lean"}
        return "" if is_only_lean else CASES

    filtered_name = " ".join(word for word in words if word not in _CONTROL_WORDS - {"uninfected"})
    negation = _NEGATION_PATTERN.fullmatch(filtered_name)
    if negation and _is_disease_name((negation["before"] or negation["after"]).split()):
        return CONTROLS
    return ""


def _get_disease_key(group_name: str) -> str:
    """Return the disease ID or the text of the case group `group_name`, or "" for a name such as "cases"."""
    filtered_name = " ".join(
        word for word in split_words(group_name) if word not in SUBJECT_WORDS and word not in CASE_WORDS
    )
    return resolve_disease(filtered_name).id or filtered_name


def _build_group_role_error(problem: str, group: str) -> AmbiguityError:
    choices: dict[str, dict[str, str]] = {"The cases": {"case": group}, "The controls": {"control": group}}
    return AmbiguityError(problem, f"Is {group!r} the cases or the controls?", choices)


def _convert_to_group_names(argument: object) -> tuple[str, ...]:
    if argument is None:
        return ()
    if isinstance(argument, list | tuple):
        return tuple(map(str, argument))
    return (str(argument),)


@dataclass(frozen=True)
class GroupAssignment:
    """The groups that the user has assigned to the cases and to the controls."""

    cases: tuple[str, ...] = ()
    controls: tuple[str, ...] = ()

    @classmethod
    def from_arguments(cls, case: str | Sequence[str] | None, control: str | Sequence[str] | None) -> "GroupAssignment":
        """Return the assignment for `case` and `control`, each of which is a name, a list of names or None."""
        require_items("case", case, GROUP_LABEL_TYPE, "['CD', 'UC']", list | tuple)
        require_items("control", control, GROUP_LABEL_TYPE, "['healthy']", list | tuple)
        cases = _convert_to_group_names(case)
        controls = _convert_to_group_names(control)
        control_keys = set(map(normalize_group_name, controls))
        for group_name in cases:
            if normalize_group_name(group_name) in control_keys:
                raise InputError(f"The group {group_name!r} cannot be both `case` and `control`.")
        return cls(cases, controls)

    @property
    def group_names(self) -> tuple[str, ...]:
        """The names of the case groups, followed by those of the control groups."""
        return (*self.cases, *self.controls)

    def get_assigned_role(self, group: str) -> str:
        """Return the role that the user assigned to `group`, or an empty string."""
        key = normalize_group_name(group)
        if key in map(normalize_group_name, self.cases):
            return CASES
        if key in map(normalize_group_name, self.controls):
            return CONTROLS
        return ""

    def resolve_role(self, group: str) -> str:
        """Return the assigned role of `group`, or else the role inferred from its name, or an empty string."""
        return self.get_assigned_role(group) or infer_group_role(group)

    def require_groups_present(self, groups: list[str], file_name: str) -> None:
        """Raise AmbiguityError if an assigned name is not among the `groups` of `file_name`.

        A name is exempt if it can only be the reference level of the file's single group. That group must have the
        opposite role by its name or by assignment, never by elimination.
        """
        group_keys = set(map(normalize_group_name, groups))
        for group_name in self.group_names:
            if normalize_group_name(group_name) in group_keys:
                continue
            role = self.get_assigned_role(group_name)
            opposite_role = CONTROLS if role == CASES else CASES
            has_single_opposite_group = len(group_keys) == 1 and self.resolve_role(groups[0]) == opposite_role
            if has_single_opposite_group and (
                self.get_assigned_role(groups[0]) or infer_group_role(group_name) != opposite_role
            ):
                continue
            problem = f"{file_name} has no group {group_name!r}. Its groups are: {format_list(groups, 20) or 'none'}."
            if len(group_keys) == 1:
                raise _build_group_role_error(problem, groups[0])
            parameter = "case" if role == CASES else "control"
            choices = {group: {parameter: group} for group in groups if self.get_assigned_role(group) != opposite_role}
            raise AmbiguityError(problem, f"Which group contains the {role}?", choices)

    def _resolve_exclusive_role(self, group: str) -> str:
        """Return the role of `group`, without inferring a role that the user has assigned to other groups."""
        assigned_role = self.get_assigned_role(group)
        if assigned_role:
            return assigned_role
        inferred_role = infer_group_role(group)
        assigned_groups = {CASES: self.cases, CONTROLS: self.controls}.get(inferred_role)
        return "" if assigned_groups else inferred_role

    def compute_group_signs(self, group_labels: Iterable[str], file_name: str) -> dict[str, int]:
        """Return the sign of each group in `group_labels`: 1 for cases and -1 for controls.

        If the user assigned the cases, a third group has the sign 0. A single group that is compared with the controls,
        or with the user's cases, takes the opposite role whatever its name.

        Raises:
            AmbiguityError: If the roles of the groups in `file_name` cannot be determined.
        """
        groups = list(dict.fromkeys(filter(None, group_labels)))
        self.require_groups_present(groups, file_name)
        groups_by_role: dict[str, list[str]] = {CASES: [], CONTROLS: [], "": []}
        for group in groups:
            groups_by_role[self._resolve_exclusive_role(group)].append(group)
        cases = groups_by_role[CASES]
        controls = groups_by_role[CONTROLS]
        unassigned_groups = groups_by_role[""]

        has_single_unassigned_group = len(set(map(normalize_group_name, unassigned_groups))) == 1
        if has_single_unassigned_group and not cases and not self.cases and (controls or self.controls):
            cases = unassigned_groups
            unassigned_groups = []
        elif has_single_unassigned_group and not controls and self.cases and not self.controls:
            controls = unassigned_groups
            unassigned_groups = []

        has_multiple_diseases = not self.cases and len(set(map(_get_disease_key, cases)) - {""}) > 1
        if has_multiple_diseases or (unassigned_groups and not (self.cases and controls)):
            problem = (
                f"{file_name} has groups that cannot be assigned to the cases and the controls: "
                f"{format_list(map(repr, groups), 20)}."
            )
            if has_multiple_diseases:
                problem = f"{file_name} has several case groups: {format_list(map(repr, cases), 20)}."
            if groups == unassigned_groups[:1]:
                raise _build_group_role_error(problem, unassigned_groups[0])
            if self.cases:
                parameter = "control"
                candidates = unassigned_groups
            else:
                parameter = "case"
                candidates = [group for group in groups if group not in controls]
            choices = {group: {parameter: group} for group in candidates}
            raise AmbiguityError(problem, f"Which group contains the {parameter}s?", choices)
        return dict.fromkeys(unassigned_groups, 0) | dict.fromkeys(cases, 1) | dict.fromkeys(controls, -1)
