"""Classification of a contrast's design from the names of its two groups.

The rule is conservative: a contrast is case-control only if the name of one group states the disease and the name of
the other states its absence. A contrast that cannot be classified is "other" and contributes no evidence.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from microbelink.io.groups import CASE_WORDS, CASES, SUBJECT_WORDS, infer_group_role
from microbelink.ontology.diseases import get_aliases_by_name, resolve_disease
from microbelink.ontology.mesh import load_descriptors
from microbelink.ontology.resolution import Resolution
from microbelink.ontology.subtypes import is_same_or_broader, to_canonical_disease
from microbelink.ontology.text import normalize_key, split_words

CASE_CONTROL = "case-control"
WITHIN_DISEASE = "within-disease"
BETWEEN_DISEASES = "between-diseases"
INTERVENTION = "intervention"
OTHER = "other"
DESIGNS = (CASE_CONTROL, WITHIN_DISEASE, BETWEEN_DISEASES, INTERVENTION, OTHER)


def _compile_word_pattern(alternatives: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{alternatives})\b")


_HEALTHY_PATTERN = _compile_word_pattern(
    r"heal?thy?|healty|hcs?|lean|neurotypical|typically developing|normal weight|unaffected|uninfected|volunteers?"
    r"|normal (controls?|subjects?|participants?|individuals?)"
)
_CONTROL_PATTERN = _compile_word_pattern(r"cont[or]{2}ls?|ctrls?|ctr|ctl|con|nc|normal|benign|full term")
_INTERVENTION_PATTERN = _compile_word_pattern(
    r"baseline|before|after|pre|post|placebo"
    r"|treated|treatment|therapy|\w+therapy|intervention|surgery|antibiotics?|probiotics?|supplement\w*|diet|dose"
    r"|bypass|\w+ectomy|transplant\w*|vaccin\w+|fmt|follow up"
)
_UNTREATED_PATTERN = _compile_word_pattern(
    r"(without|no|before|prior to) (\w+ )?(treatment|therapy|antibiotics?)|treatment naive"
    r"|pre (treatment|therapy|operative)"
    r"|(undergoing|scheduled for|awaiting) (\w+ ){0,2}surgery"
)
_RECOVERED_OR_AT_RISK_PATTERN = _compile_word_pattern(
    r"recover\w*|survivors?|cured|convalescen\w+|resol\w+|former|cleared|past"
    r"|at risk|risk (for|of|group|patients|individuals|subjects)|risk$"
)
_MIXED_GROUP_PATTERN = _compile_word_pattern(
    r"combin\w+|pooled|other (sub )?groups|rest|enterotypes?|clusters?|and .*(groups|cohorts)"
    r"|patients .*and .*(healthy|controls?)|(healthy|controls?) .*and .*patients"
)
_RELATIVE_PATTERN = _compile_word_pattern(r"mothers?|maternal|relatives|siblings?|offspring|parents?|spouses?")
_DISEASE_COURSE_PATTERN = _compile_word_pattern(
    r"(non ?)?respon\w+|mild|moderate|severe|(in)?active|remission|stages?|grades?|recurren\w+|relapse\w*|early|late"
    r"|advanced|exacerbat\w+|stable|progress\w+|regress\w+|persist\w+|clearance|low|high"
)
_LESION_PATTERN = _compile_word_pattern(
    r"tumou?r(al|s)?|lesions?|lesional|ca(n)?cer(ous)?|\w*carcinoma|diseased|inflamed"
)
_ADJACENT_TISSUE_PATTERN = _compile_word_pattern(
    r"adjacent|para ?(cancer|tumou?r|carcinoma)\w*|peri ?tumou?r\w*|non ?(lesion|tumou?r|cancer|inflamed)\w*"
    r"|uninvolved|(normal|healthy) (\w+ )?(tissues?|mucosa|skin|sites?)"
)
_COMPOUND_WORD_PATTERN = re.compile(
    r"\b(non|pre|post) (alcoholic|small|hodgkin|term\b|eclampsia|diabetes(?<=pre diabetes)|school|menopaus|partum)"
)
_CONNECTIVE_WORDS = frozenset(split_words("with and or but within among at in who from of for"))
_CONTROL_PREFIXES = ("healthy", "normal", "full term")
_PREFIX_NEGATIONS = frozenset(["non", "no", "not", "without", "never"])
_POSTFIX_NEGATIONS = frozenset(["negative", "seronegative", "neg", "free", "uninfected"])
_STOP_WORDS = frozenset(
    split_words(
        "disease diseases disorder disorders syndrome infection infections infectious chronic acute human type primary"
        " of the and with non related associated cell virus mellitus spectrum to 1 2 i ii"
        " a s any form history for from symptoms symptomatic"
    )
)
_CANCER_WORDS = ("cancer", "cancerous", "carcinoma", "adenocarcinoma", "tumor", "tumour", "neoplasms", "malignant")
_NON_DISEASE_TREE_PREFIXES = ("C23.888", "C23.550.291", "E", "F01", "F02", "G", "N")
_MAX_NAME_LENGTH = 300
_MAX_DISEASE_WORD_COUNT = 5
_MIN_DISEASE_NAME_LENGTH = 3
_MIN_FUZZY_WORD_LENGTH = 5
_MIN_FUZZY_RATIO = 80
_MIN_STEM_LENGTH = 6
_MAX_SUFFIX_LENGTH = 3


class ContrastDesign(NamedTuple):
    """The design of a contrast.

    Attributes:
        name: One of `DESIGNS`.
        is_reversed: Whether the source's reference group is the group with the disease.
    """

    name: str
    is_reversed: bool = False


def _normalize_name(raw_name: str) -> str:
    """Return the words of `raw_name`, with the signs of "HIV+" and "HIV-" as words and only negating prefixes split."""
    raw_name = re.sub(r"\b[a-z](?=[A-Z]{2}|[A-Z][a-z]{3})", r"\g<0> ", raw_name[:_MAX_NAME_LENGTH])  # yCRC, oControls
    raw_name = re.sub(r"(?<=\w) ?\(?\+\)?", " positive ", raw_name)
    raw_name = re.sub(r"(?<=\w) ?\(?[-–−]\)?(?=\s*$|/)|(?<=[A-Z])[-–−](?= )", " negative ", raw_name)
    spaced_name = re.sub(r"\bnon(?=[a-z]{3})|(?<=[a-z]{3})(?=\d)", r"\g<0> ", normalize_key(raw_name))
    return _COMPOUND_WORD_PATTERN.sub(r"\1\2", spaced_name)


@lru_cache(maxsize=4096)
def _build_disease_keywords(disease: Resolution, label: str) -> frozenset[str]:
    """Return the words and acronyms by which a group name can refer to `disease`, whose source text is `label`."""
    names = [label, disease.name, to_canonical_disease(disease).name]
    names += [alias for disease_name in names[1:] for alias in get_aliases_by_name().get(disease_name, [])]
    words = {word for disease_name in names for word in _normalize_name(disease_name).split() if len(word) > 1}
    keywords = words - _STOP_WORDS - SUBJECT_WORDS
    if keywords.intersection(_CANCER_WORDS):
        keywords.update(_CANCER_WORDS)
    acronyms = {
        "".join(word[0] for word in split_words(disease_name) if word not in ("s", "of", "and"))
        for disease_name in names
    }
    keywords.update(acronym for acronym in acronyms if len(acronym) > 1)
    return frozenset(keywords)


def _has_same_stem(word: str, keyword: str) -> bool:
    from rapidfuzz.distance import Prefix

    stem_length = Prefix.similarity(word, keyword)
    return stem_length >= _MIN_STEM_LENGTH and max(len(word), len(keyword)) - stem_length <= _MAX_SUFFIX_LENGTH


def _matches_keyword(word: str, keywords: frozenset[str]) -> bool:
    """Return whether `word` is one of `keywords`, allowing for plurals, adjectives and typing errors."""
    from rapidfuzz import fuzz

    if word in keywords or word.removesuffix("s") in keywords:
        return True
    if len(word) < _MIN_FUZZY_WORD_LENGTH:
        return False
    return any(
        fuzz.ratio(word, keyword) >= _MIN_FUZZY_RATIO or _has_same_stem(word, keyword)
        for keyword in keywords
        if len(keyword) >= _MIN_FUZZY_WORD_LENGTH
    )


def _is_phrase_boundary(word: str) -> bool:
    """Return whether `word` ends a preceding disease name, unlike "attacks" in "asthma attacks"."""
    return (
        word in SUBJECT_WORDS
        or word in _CONNECTIVE_WORDS
        or bool(_CONTROL_PATTERN.fullmatch(word))
        or any(_find_diseases([word]))
    )


def _remove_negated_words(words: list[str], keywords: frozenset[str]) -> tuple[list[str], bool]:
    """Return the `words` that are not negated, and whether the disease that `keywords` identify is negated.

    The disease is negated in "non-obese", but not in "non-severe asthma" or "without asthma attacks".
    """

    def is_disease_word(index: int) -> bool:
        return words[index] in _STOP_WORDS or words[index].isdigit() or _matches_keyword(words[index], keywords)

    def find_following_scope(negation_index: int) -> list[int]:
        following_indices = range(negation_index + 1, len(words))
        scope_indices = list(takewhile(is_disease_word, following_indices))
        if not scope_indices:
            return list(following_indices[:1])
        last_index = scope_indices[-1]
        is_complete_phrase = (
            last_index == len(words) - 1
            or words[last_index] in _CONNECTIVE_WORDS
            or _is_phrase_boundary(words[last_index + 1])
        )
        return scope_indices if is_complete_phrase else []

    negated_indices: set[int] = set()
    for index, word in enumerate(words):
        next_word = words[index + 1] if index + 1 < len(words) else ""
        if word in _PREFIX_NEGATIONS or (word in _POSTFIX_NEGATIONS and next_word in ("of", "for", "from")):
            negated_indices.update(find_following_scope(index))
        elif word in _POSTFIX_NEGATIONS:
            preceding_scope = list(takewhile(is_disease_word, reversed(range(index))))
            negated_indices.update(preceding_scope or [index - 1])
    affirmed_words = [word for index, word in enumerate(words) if index not in negated_indices]
    is_disease_negated = any(_matches_keyword(words[index], keywords) for index in negated_indices if index >= 0)
    return affirmed_words, is_disease_negated


def _resolve_disease_phrase(phrase: list[str]) -> Resolution | None:
    """Return the disease that `phrase` names, or None. Signs and symptoms are not diseases."""
    has_specific_word = bool(set(phrase) - _STOP_WORDS - SUBJECT_WORDS)
    if not has_specific_word or len("".join(phrase)) < _MIN_DISEASE_NAME_LENGTH or phrase == ["all"]:
        return None
    disease = resolve_disease(" ".join(phrase))
    if not disease.id:
        return None
    tree_numbers = load_descriptors()[disease.id].tree_numbers
    return None if all(tree_number.startswith(_NON_DISEASE_TREE_PREFIXES) for tree_number in tree_numbers) else disease


def _find_diseases(words: list[str]) -> Iterator[tuple[Resolution, list[str]]]:
    """Yield each disease that `words` name, with its phrase. The longest phrase takes precedence."""
    start = 0
    while start < len(words):
        for end in range(min(len(words), start + _MAX_DISEASE_WORD_COUNT), start, -1):
            phrase = words[start:end]
            disease = _resolve_disease_phrase(phrase)
            if disease is not None:
                yield disease, phrase
                start = end - 1
                break
        start += 1


class _ParsedGroup:
    """The properties that a group's name states, relative to the disease of the study."""

    def __init__(self, name: str, disease: Resolution, keywords: frozenset[str]) -> None:
        self.text = _normalize_name(name)
        affirmed_words, self.is_disease_negated = _remove_negated_words(self.text.split(), keywords)

        self.has_disease = False
        self.other_disease_ids: set[str] = set()
        other_disease_words: set[str] = set()
        for named_disease, phrase in _find_diseases(affirmed_words):
            if is_same_or_broader(disease, named_disease) or (
                is_same_or_broader(named_disease, disease) and keywords.intersection(phrase)
            ):
                self.has_disease = True
            elif not _STOP_WORDS.union(keywords).issuperset(phrase):
                self.other_disease_ids.add(named_disease.id)
                other_disease_words.update(phrase)

        self.is_healthy = bool(_HEALTHY_PATTERN.search(self.text))
        has_control_label = self.is_healthy or bool(_CONTROL_PATTERN.search(self.text))
        matched_words = {
            word for word in affirmed_words if word not in other_disease_words and _matches_keyword(word, keywords)
        }
        # "Normal breast tissue" and "full-term birth" share exactly one word with their diseases.
        is_incidental_match = has_control_label and self.text.startswith(_CONTROL_PREFIXES) and len(matched_words) == 1
        if matched_words and not is_incidental_match:
            self.has_disease = True

        self.has_case_label = set(affirmed_words) <= SUBJECT_WORDS | CASE_WORDS and infer_group_role(name) == CASES
        self.interventions = set(_INTERVENTION_PATTERN.findall(_UNTREATED_PATTERN.sub(" ", self.text)))
        self.is_control = not self.has_disease and (has_control_label or self.is_disease_negated)


def _is_case_control(cases: _ParsedGroup, controls: _ParsedGroup, case_definition: _ParsedGroup | None) -> bool:
    """Return whether `cases` have the disease and `controls` do not. `case_definition` describes `cases` in full."""
    if controls.other_disease_ids - cases.other_disease_ids and not controls.text.startswith("healthy"):
        return False
    if controls.interventions - cases.interventions:
        return False
    if _MIXED_GROUP_PATTERN.search(cases.text) or _MIXED_GROUP_PATTERN.search(controls.text):
        return False

    case_interventions = cases.interventions - controls.interventions
    is_diseased_versus_healthy = cases.has_disease and controls.is_healthy
    is_case_tissue_adjacent = bool(_ADJACENT_TISSUE_PATTERN.search(cases.text))
    if _ADJACENT_TISSUE_PATTERN.search(controls.text) and not is_case_tissue_adjacent:
        return bool(_LESION_PATTERN.search(cases.text) or is_diseased_versus_healthy) and not case_interventions
    if not controls.is_control or cases.is_control or cases.is_healthy or cases.is_disease_negated:
        return False
    if _RECOVERED_OR_AT_RISK_PATTERN.search(cases.text) or _RELATIVE_PATTERN.search(cases.text):
        return False
    # "Control" can also mean a trial's untreated arm, and "normal" a patient's unaffected tissue.
    if (case_interventions or is_case_tissue_adjacent) and not is_diseased_versus_healthy:
        return False
    if cases.has_disease or cases.has_case_label:
        return True

    if case_definition is None or cases.other_disease_ids:
        return False
    if case_definition.interventions and not controls.is_healthy:
        return False
    return case_definition.has_disease and not _RECOVERED_OR_AT_RISK_PATTERN.search(case_definition.text)


def _has_only_other_disease(group: _ParsedGroup) -> bool:
    return bool(group.other_disease_ids) and not group.has_disease


@lru_cache(maxsize=1 << 14)
def classify_design(disease: str, group: str, reference: str, definition: str = "") -> ContrastDesign:
    """Return the design of the contrast of `group` with `reference` in a study of `disease`.

    `definition` is the source's longer description of `group`, which may expand an abbreviation.

    >>> classify_design("gout", "Healthy controls", "Gout patients without treatment")
    ContrastDesign(name='case-control', is_reversed=True)
    >>> classify_design("ulcerative colitis", "ulcerative colitis", "Crohn's disease patients").name
    'between-diseases'
    """
    if not (normalize_key(group) and normalize_key(reference)):
        return ContrastDesign(OTHER)
    resolved_disease = resolve_disease(disease)
    keywords = _build_disease_keywords(resolved_disease, disease[:_MAX_NAME_LENGTH])
    parsed_group = _ParsedGroup(group, resolved_disease, keywords)
    parsed_reference = _ParsedGroup(reference, resolved_disease, keywords)
    parsed_definition = _ParsedGroup(definition, resolved_disease, keywords) if definition else None

    if _is_case_control(parsed_group, parsed_reference, parsed_definition):
        return ContrastDesign(CASE_CONTROL)
    if _is_case_control(parsed_reference, parsed_group, None):
        return ContrastDesign(CASE_CONTROL, is_reversed=True)
    if parsed_group.interventions or parsed_reference.interventions:
        return ContrastDesign(INTERVENTION)
    if (parsed_group.has_disease and _has_only_other_disease(parsed_reference)) or (
        parsed_reference.has_disease and _has_only_other_disease(parsed_group)
    ):
        return ContrastDesign(BETWEEN_DISEASES)
    if parsed_group.has_disease and parsed_reference.has_disease:
        return ContrastDesign(WITHIN_DISEASE)
    if _DISEASE_COURSE_PATTERN.search(parsed_group.text) and _DISEASE_COURSE_PATTERN.search(parsed_reference.text):
        return ContrastDesign(WITHIN_DISEASE)
    return ContrastDesign(OTHER)
