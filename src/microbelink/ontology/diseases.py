"""Resolution of a disease name or ID to a MeSH descriptor."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache

from microbelink.ontology.bundled_tables import find_bundled_row, read_bundled_rows
from microbelink.ontology.mesh import load_descriptors
from microbelink.ontology.resolution import Resolution
from microbelink.ontology.text import normalize_whitespace, split_words

BRITISH_TO_AMERICAN_SPELLINGS = (("ae", "e"), ("oe", "e"), ("our", "or"), ("isation", "ization"), ("ised", "ized"))
ROMAN_TO_ARABIC_NUMERALS = {"i": "1", "ii": "2", "iii": "3", "iv": "4"}
_ONTOLOGY_TERMS_FILE_NAME = "ontology-terms.tsv.gz"
"""A sorted row for each key and ID in Mondo and EFO, with its MeSH ID and its name ("" unless it is narrower)."""
_MESH_ID_PATTERN = re.compile(r"(?:mesh[:_ ] ?)?(d\d{6}(?:\d{3})?)", re.IGNORECASE)
_ONTOLOGY_ID_PATTERN = re.compile(r"(?:https?://\S+/)?(mondo|efo)[:_ ] ?(\d{7})", re.IGNORECASE)
_PARENTHESIZED_SUFFIX_PATTERN = re.compile(r" ?\([^()\s]{1,7}\)$")
_POSSESSIVE_PATTERN = re.compile(r"['’‘`´ʼ][sS]\b")
_QUALIFIER_PATTERN = re.compile(
    r"(acute|chronic|severe|mild|moderate|(in)?active|recurrent|refractory|idiopathic|invasive|metastatic"
    r"|advanced|(new|early|late)[- ]onset|untreated|treatment[- ]naive|p(a)?ediatric|childhood|adolescent"
    r"|adult|ileal|colonic|viral|primary) ",
    re.IGNORECASE,
)
_STOP_WORDS = ("of", "the")
_MIN_PLURAL_LENGTH = 4
_MAX_LABEL_LENGTH = 300
_MAX_EDIT_DISTANCE = 2
_CHARACTERS_PER_EDIT = 5


def compute_disease_key(label: str) -> str:
    """Return a lookup key for `label` that ignores word order, possessives, plurals and British spellings."""
    normalized_label = " ".join(split_words(_POSSESSIVE_PATTERN.sub("", label)))
    for british, american in BRITISH_TO_AMERICAN_SPELLINGS:
        normalized_label = normalized_label.replace(british, american)
    stems = [word.removesuffix("s") if len(word) >= _MIN_PLURAL_LENGTH else word for word in normalized_label.split()]
    if "type" in normalized_label:
        stems = [ROMAN_TO_ARABIC_NUMERALS.get(stem, stem) for stem in stems]
    return " ".join(sorted(stem for stem in stems if stem not in _STOP_WORDS))


@cache
def _load_mesh_terms() -> dict[str, str]:
    """Return the pipe-separated MeSH IDs of each disease key."""
    return {key: mesh_ids for key, mesh_ids in read_bundled_rows("mesh-terms.tsv.gz")}  # noqa: C416


def _build_descriptor_resolution(mesh_id: str, is_exact: bool = False) -> Resolution:
    return Resolution(load_descriptors()[mesh_id].name, "exact" if is_exact else "synonym", mesh_id)


def _build_narrower_resolution(disease_name: str, mesh_id: str) -> Resolution:
    return Resolution(disease_name, "approximate", mesh_id, is_narrower=True)


def read_alias_rows(*relations: str) -> list[tuple[str, str, list[str]]]:
    """Return the relation, the heading and the labels of each row of the alias table that has one of `relations`."""
    rows = read_bundled_rows("disease-aliases.tsv")
    return [(relation, heading, labels.split("|")) for relation, heading, labels in rows if relation in relations]


@cache
def _load_aliases() -> dict[str, list[Resolution]]:
    """Return the resolutions of each disease key in the alias table."""
    mesh_id_by_heading = {descriptor.name: mesh_id for mesh_id, descriptor in load_descriptors().items()}
    aliases: dict[str, list[Resolution]] = defaultdict(list)
    for relation, heading, labels in read_alias_rows("same", "under", "none", "exposure"):
        for label in labels:
            if relation == "same":
                resolution = _build_descriptor_resolution(mesh_id_by_heading[heading])
            elif relation == "under":
                resolution = _build_narrower_resolution(labels[0], mesh_id_by_heading[heading])
            else:
                resolution = Resolution(label, "unresolved", is_exposure=relation == "exposure")
            resolutions = aliases[compute_disease_key(label)]
            if resolution not in resolutions:
                resolutions.append(resolution)
    return dict(aliases)


@cache
def get_aliases_by_name() -> dict[str, list[str]]:
    """Return the abbreviations and synonyms in the alias table, grouped by the name that they resolve to."""
    aliases_by_name: dict[str, list[str]] = defaultdict(list)
    for relation, heading, labels in read_alias_rows("same", "under", "twin"):
        disease_name = labels[0] if relation == "under" else heading
        aliases_by_name[disease_name] += labels
    return dict(aliases_by_name)


def _find_ontology_terms(key: str) -> list[Resolution]:
    """Return the resolutions of `key`, which is a disease key or an ID in Mondo or EFO."""
    row = find_bundled_row(_ONTOLOGY_TERMS_FILE_NAME, key)
    if row is None:
        return []
    _, mesh_id, narrower_name = row
    if not narrower_name:
        return [_build_descriptor_resolution(mesh_id)]
    alias_resolutions = _load_aliases().get(compute_disease_key(narrower_name))
    return alias_resolutions or [_build_narrower_resolution(narrower_name, mesh_id)]


def iter_resolutions_by_key(mesh_ids: set[str]) -> Iterator[tuple[str, Resolution]]:
    """Yield the disease key and the resolution of every alias, and of every term at or under one of `mesh_ids`."""
    aliases = _load_aliases()
    mesh_terms = _load_mesh_terms()
    for key, resolutions in aliases.items():
        for resolution in resolutions:
            yield key, resolution
    for key, term_mesh_ids in mesh_terms.items():
        if key in aliases:
            continue
        for mesh_id in term_mesh_ids.split("|"):
            if mesh_id in mesh_ids:
                yield key, _build_descriptor_resolution(mesh_id)
    for key, mesh_id, _ in read_bundled_rows(_ONTOLOGY_TERMS_FILE_NAME):
        if mesh_id in mesh_ids and key not in aliases and key not in mesh_terms:
            for resolution in _find_ontology_terms(key):
                yield compute_disease_key(key), resolution


def _find_diseases_by_id(identifier_text: str) -> list[Resolution]:
    """Return the resolutions of `identifier_text` as a MeSH, Mondo or EFO ID."""
    if mesh_match := _MESH_ID_PATTERN.fullmatch(identifier_text):
        mesh_id = mesh_match[1].upper()
        if mesh_id in load_descriptors():
            return [_build_descriptor_resolution(mesh_id, is_exact=True)]
    if ontology_match := _ONTOLOGY_ID_PATTERN.fullmatch(identifier_text):
        prefix, local_id = ontology_match.groups()
        return _find_ontology_terms(f"{prefix.upper()}:{local_id}")
    return []


def _find_diseases_by_name(disease_label: str) -> list[Resolution]:
    """Return the resolutions of the name `disease_label` from the alias table, or else MeSH, or else Mondo and EFO."""
    key = compute_disease_key(disease_label)
    if key in _load_aliases():
        return _load_aliases()[key]

    # MeSH names each cancer "Neoplasms".
    mesh_terms = _load_mesh_terms()
    mesh_ids = mesh_terms.get(key) or mesh_terms.get(compute_disease_key(key.replace("cancer", "neoplasm")))
    if mesh_ids:
        words = split_words(disease_label)
        return [
            _build_descriptor_resolution(mesh_id, is_exact=split_words(load_descriptors()[mesh_id].name) == words)
            for mesh_id in mesh_ids.split("|")
        ]

    resolutions = _find_ontology_terms(key)
    if resolutions and not resolutions[0].is_narrower:
        # The ontologies list "pediatric Crohn's disease" as a synonym. Here it is a narrower term.
        narrower_resolutions = _resolve_qualified_name(disease_label)
        if narrower_resolutions and narrower_resolutions[0].id == resolutions[0].id:
            return narrower_resolutions
    return resolutions


def resolve_unqualified_disease(disease_label: str) -> list[Resolution]:
    """Return the resolutions of `disease_label` without its leading qualifier, such as "chronic", or []."""
    qualifier_match = _QUALIFIER_PATTERN.match(disease_label)
    return _find_resolutions(disease_label[qualifier_match.end() :]) if qualifier_match else []


def _resolve_narrower_term(disease_label: str, broader_resolutions: list[Resolution]) -> list[Resolution]:
    """Return `disease_label` as a narrower term, if `broader_resolutions` identifies exactly one descriptor."""
    if len(broader_resolutions) == 1 and broader_resolutions[0].id:
        return [_build_narrower_resolution(disease_label, broader_resolutions[0].id)]
    return []


def _resolve_qualified_name(disease_label: str) -> list[Resolution]:
    """Return `disease_label` as a narrower term of the disease that follows its qualifier."""
    return _resolve_narrower_term(disease_label, resolve_unqualified_disease(disease_label))


def _find_resolutions(disease_label: str) -> list[Resolution]:
    """Return every resolution of `disease_label` as an ID, or a name with an optional suffix or qualifier."""
    resolutions = _find_diseases_by_id(disease_label) or _find_diseases_by_name(disease_label)
    if resolutions:
        return resolutions

    suffix_match = _PARENTHESIZED_SUFFIX_PATTERN.search(disease_label)
    if suffix_match is None:
        return _resolve_qualified_name(disease_label)
    base_name = disease_label[: suffix_match.start()]
    resolutions = _find_diseases_by_name(base_name)
    if not resolutions:
        return _resolve_qualified_name(disease_label)

    # "(CD)" repeats the name, whereas "(ileal)" narrows it.
    suffix = suffix_match[0]
    suffix_ids = {resolution.id for resolution in _find_diseases_by_name(suffix)}
    is_synonym = any(resolution.id in suffix_ids for resolution in resolutions)
    is_acronym = suffix.isupper() and set(suffix.strip(" ()").casefold()) <= set(base_name.casefold())
    return resolutions if is_synonym or is_acronym else _resolve_narrower_term(disease_label, resolutions)


def resolve_disease(label: str, disease_id: str = "") -> Resolution:
    """Resolve a disease to a MeSH descriptor.

    Args:
        label: The name or ID of the disease.
        disease_id: An ID that accompanies `label`. It disambiguates an ambiguous name, and gives the descriptor under
            which an unknown name becomes a narrower term.

    Returns:
        The resolution, whose `id` is empty if `label` is ambiguous or unresolved.
    """
    normalized_label = normalize_whitespace(label)
    resolutions = _find_resolutions(normalized_label) if 0 < len(normalized_label) <= _MAX_LABEL_LENGTH else []
    if len(resolutions) == 1:
        return resolutions[0]

    id_text = normalize_whitespace(disease_id)
    if id_resolutions := _find_diseases_by_id(id_text):
        id_resolution = id_resolutions[0]
        for resolution in resolutions:
            if resolution.id == id_resolution.id:
                return resolution
        return _build_narrower_resolution(normalized_label, id_resolution.id) if normalized_label else id_resolution
    if resolutions:
        return Resolution(normalized_label, "ambiguous", candidates=tuple(resolutions))
    return Resolution(normalized_label or id_text, "unresolved")


@cache
def _group_keys_by_length() -> dict[int, list[str]]:
    """Return the disease keys of the MeSH terms and of the resolvable aliases, grouped by length."""
    alias_keys = [key for key, resolutions in _load_aliases().items() if resolutions[0].id]
    keys_by_length = defaultdict(list)
    for key in (*_load_mesh_terms(), *alias_keys):
        keys_by_length[len(key)].append(key)
    return keys_by_length


def _get_name_for_key(key: str) -> str:
    """Return the name of the first disease that `key` denotes in the alias table, or else in MeSH."""
    if key in _load_aliases():
        return _load_aliases()[key][0].name
    mesh_id = _load_mesh_terms()[key].split("|")[0]
    return load_descriptors()[mesh_id].name


def suggest_disease(label: str) -> str:
    """Return the name of a MeSH disease within an edit distance of 2 from `label`, or "" if there is none."""
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    key = compute_disease_key(label[:_MAX_LABEL_LENGTH])
    max_distance = min(_MAX_EDIT_DISTANCE, len(key) // _CHARACTERS_PER_EDIT)
    for distance in range(1, max_distance + 1):
        for length in range(len(key) - distance, len(key) + distance + 1):
            candidate_keys = _group_keys_by_length().get(length, [])
            best_match = process.extractOne(key, candidate_keys, scorer=OSA.distance, score_cutoff=distance)
            if best_match:
                return _get_name_for_key(best_match[0])
    return ""
