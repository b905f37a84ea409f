"""The keys by which the explorer's search box finds a disease, a microbe or an exposure.

Each key denotes the same nodes as on the command line. `web/src/page/search/keys.ts` computes the keys of a query.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from microbelink.data.dataset import Dataset
from microbelink.datasets.exposures import load_exposure_catalog
from microbelink.ontology.bundled_tables import read_bundled_rows
from microbelink.ontology.diseases import (
    BRITISH_TO_AMERICAN_SPELLINGS,
    ROMAN_TO_ARABIC_NUMERALS,
    compute_disease_key,
    iter_resolutions_by_key,
)
from microbelink.ontology.mesh import load_descriptors
from microbelink.ontology.resolution import Resolution
from microbelink.ontology.subtypes import compute_broader_term_distances, get_term_key, to_canonical_disease
from microbelink.ontology.text import normalize_key

_BINOMIAL_PATTERN = re.compile(r"\[?(?P<genus_initial>[A-Z])[a-z]+\]? (?P<epithet>[a-z]+)")


def _get_term_key(disease: Resolution) -> str:
    return get_term_key(disease.name, disease.id, disease.is_narrower)


def _resolve_studied_diseases(data: Dataset, names: Iterable[str]) -> dict[str, Resolution]:
    """Return the canonical resolution of each of the disease `names` in `data`."""
    diseases = data.tables.diseases
    nodes = zip(diseases.names, diseases.ids, diseases.narrower_mask.tolist(), strict=True)
    resolutions = {name: Resolution(name, "exact", mesh_id, is_narrower=flag) for name, mesh_id, flag in nodes}
    return {name: to_canonical_disease(resolutions[name]) for name in names}


def _collect_disease_resolutions(data: Dataset) -> dict[str, list[Resolution]]:
    """Return the resolutions of each key of the aliases, of MeSH, and of the overrides of `data`.

    The synonyms in Mondo and EFO are included only for the descriptors in `data`, as all would add 1 MB to the page.
    """
    descriptors = {mesh_id: Resolution(term.name, "exact", mesh_id) for mesh_id, term in load_descriptors().items()}
    resolutions_by_key = {mesh_id.casefold(): [descriptor] for mesh_id, descriptor in descriptors.items()}
    for key, mesh_ids in read_bundled_rows("mesh-terms.tsv.gz"):
        resolutions_by_key[key] = [descriptors[mesh_id] for mesh_id in mesh_ids.split("|")]

    # With no descriptor, the iterator yields only the aliases. They replace the meanings in MeSH.
    alias_resolutions = _group_by_key(iter_resolutions_by_key(set()))
    synonym_resolutions = _group_by_key(iter_resolutions_by_key(set(data.tables.diseases.ids)))
    override_resolutions = {
        compute_disease_key(label): [data.name_resolver.resolve_disease(label)]
        for label in data.name_resolver.overrides
    }
    return synonym_resolutions | resolutions_by_key | alias_resolutions | override_resolutions


def _group_by_key(pairs: Iterable[tuple[str, Resolution]]) -> dict[str, list[Resolution]]:
    resolutions_by_key = defaultdict(list)
    for key, resolution in pairs:
        resolutions_by_key[key].append(resolution)
    return dict(resolutions_by_key)


def _serialize_keys(keys_by_name: Mapping[str, set[str]]) -> list[tuple[str, str]]:
    """Return each name in `keys_by_name` with its keys joined by "|"."""
    return [(name, "|".join(sorted(keys - {""}))) for name, keys in keys_by_name.items()]


def _collect_disease_keys(
    data: Dataset, studied_diseases: Mapping[str, Resolution]
) -> tuple[dict[str, set[str]], list[Resolution]]:
    """Return the keys of each disease by name, with the `studied_diseases` of `data` first, and the other diseases."""
    names_by_term = defaultdict(list)
    for name, disease in studied_diseases.items():
        # A name that the data keeps as written may differ from its term's name.
        term = data.name_resolver.resolve_disease(name, disease.id) if data.keep_names else disease
        names_by_term[_get_term_key(to_canonical_disease(term))].append(name)

    resolutions_by_key = _collect_disease_resolutions(data)
    keys_by_name: dict[str, set[str]] = {name: set() for name in studied_diseases}
    unstudied_diseases = []
    for key, resolutions in resolutions_by_key.items():
        for disease in (to_canonical_disease(resolution) for resolution in resolutions if resolution.id):
            names = names_by_term[_get_term_key(disease)]
            if not names:
                names.append(disease.name)
                unstudied_diseases.append(disease)
            for name in names:
                keys_by_name.setdefault(name, set()).add(key)

    assigned_keys = set().union(*keys_by_name.values())
    for name in studied_diseases:
        keys_by_name[name] |= {compute_disease_key(name)} - assigned_keys
    return keys_by_name, [disease for disease in unstudied_diseases if disease.name not in studied_diseases]


def _iter_studied_relatives(
    unstudied_diseases: Iterable[Resolution], studied_diseases: Mapping[str, Resolution]
) -> Iterator[tuple[str, list[str], list[str]]]:
    """Yield each of `unstudied_diseases` that has relatives in `studied_diseases`.

    Yields:
        Its name, the studied diseases that include it, nearest first, and the studied diseases that it includes.
    """
    names_by_term = {_get_term_key(disease): name for name, disease in studied_diseases.items()}
    subtypes_by_term = defaultdict(list)
    for name, disease in studied_diseases.items():
        for term_key in compute_broader_term_distances(disease.name, disease.id, disease.is_narrower):
            subtypes_by_term[term_key].append(name)
    for disease in unstudied_diseases:
        distances = compute_broader_term_distances(disease.name, disease.id, disease.is_narrower)
        broader_terms = sorted((key for key in distances if key in names_by_term), key=distances.__getitem__)
        subtypes = subtypes_by_term[_get_term_key(disease)]
        if broader_terms or subtypes:
            yield disease.name, [names_by_term[key] for key in broader_terms], subtypes


def _iter_microbe_labels(data: Dataset) -> Iterator[tuple[str, str]]:
    """Yield the labels of the microbes in `data`, each with its microbe's name.

    They are the names, taxids, input labels, NCBI synonyms, abbreviated binomials such as "E. coli", and aliases.
    """
    microbes = data.tables.microbes
    names_by_taxid = {}
    for name, taxid in zip(microbes.names, microbes.ids, strict=True):
        yield name, name
        yield taxid, name
        if taxid.isdecimal():
            names_by_taxid[int(taxid)] = name
    for resolution in data.import_log.label_resolutions.get("microbe", []):
        yield resolution["input"].rpartition("|")[2], resolution["name"]
    for taxid, synonym in data.name_resolver.taxon_resolver.taxonomy.get_all_names(list(names_by_taxid)):
        yield synonym, names_by_taxid[taxid]
        if binomial := _BINOMIAL_PATTERN.fullmatch(synonym):
            yield f"{binomial['genus_initial']}. {binomial['epithet']}", names_by_taxid[taxid]
    for alias, relation, name in read_bundled_rows("taxon-aliases.tsv"):
        if relation != "none":
            yield alias, name


def _collect_microbe_keys(data: Dataset, names: Iterable[str]) -> dict[str, set[str]]:
    """Return the keys of each of the microbe `names` in `data`."""
    keys_by_name: dict[str, set[str]] = {name: set() for name in names}
    labels_by_key: dict[str, dict[str, str]] = defaultdict(dict)
    for label, name in _iter_microbe_labels(data):
        if name in keys_by_name:
            labels_by_key[normalize_key(label)].setdefault(name, label)
    for key, labels_by_name in labels_by_key.items():
        key_names = list(labels_by_name)
        if len(key_names) > 1:
            # The resolver prefers one of some homonyms, such as a current name over a synonym.
            preferred_name = data.name_resolver.resolve_taxon(labels_by_name[key_names[0]]).name
            key_names = [preferred_name] if preferred_name in labels_by_name else key_names
        for name in key_names:
            keys_by_name[name].add(key)
    return keys_by_name


def _collect_exposure_keys(names: Iterable[str]) -> dict[str, set[str]]:
    """Return the keys of each of the exposure `names`, which have no final "s"."""
    synonyms = load_exposure_catalog()["synonyms"]
    return {
        name: {normalize_key(label).removesuffix("s") for label in (name, *synonyms[name].split(";"))} for name in names
    }


def build_search_vocabulary(
    data: Dataset, disease_names: Iterable[str], microbe_names: Iterable[str], exposure_names: Iterable[str]
) -> dict[str, Any]:
    """Return the JSON data of the explorer's search box.

    Args:
        data: The Dataset.
        disease_names: The diseases that have studies, in the order of suggestion. Every other MeSH disease follows.
        microbe_names: The microbes, in the order of suggestion.
        exposure_names: The exposures, in the order of suggestion.
    """
    studied_diseases = _resolve_studied_diseases(data, disease_names)
    disease_keys, unstudied_diseases = _collect_disease_keys(data, studied_diseases)
    return {
        "keys": {
            "disease": _serialize_keys(disease_keys),
            "microbe": _serialize_keys(_collect_microbe_keys(data, microbe_names)),
            "exposure": _serialize_keys(_collect_exposure_keys(exposure_names)),
        },
        "studiedRelatives": list(_iter_studied_relatives(unstudied_diseases, studied_diseases)),
        "spellings": BRITISH_TO_AMERICAN_SPELLINGS,
        "numerals": ROMAN_TO_ARABIC_NUMERALS,
    }
