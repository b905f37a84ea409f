"""Equivalence and subsumption of diseases, from the MeSH tree and the corrections in the alias table.

The table's relation "twin" merges two terms, "subtype" adds a parent, and "apart" removes an ancestor.
"""

from collections import defaultdict
from functools import cache, lru_cache

from microbelink.ontology.diseases import read_alias_rows, resolve_disease, resolve_unqualified_disease
from microbelink.ontology.mesh import get_paths_to_root, load_descriptors
from microbelink.ontology.resolution import Resolution


def get_term_key(disease_name: str, mesh_id: str, is_narrower: bool) -> str:
    """Return a disease's key: `mesh_id`, or the casefolded `disease_name` if the ID is empty or `is_narrower`."""
    return mesh_id if mesh_id and not is_narrower else disease_name.casefold()


def _get_resolution_key(disease: Resolution) -> str:
    return get_term_key(disease.name, disease.id, disease.is_narrower)


@cache
def _load_related_headings(relation: str) -> dict[str, list[str]]:
    """Return the MeSH IDs of the headings that the alias table links to each term key by `relation`."""
    mesh_id_by_heading = {descriptor.name: mesh_id for mesh_id, descriptor in load_descriptors().items()}
    heading_ids_by_term = defaultdict(list)
    for _, heading, labels in read_alias_rows(relation):
        for label in labels:
            term_key = mesh_id_by_heading.get(label) or _get_resolution_key(resolve_disease(label))
            heading_ids_by_term[term_key].append(mesh_id_by_heading[heading])
    return dict(heading_ids_by_term)


def _get_canonical_key(term_key: str) -> str:
    """Return the key that `term_key` shares with its equivalent terms."""
    return _load_related_headings("twin").get(term_key, [term_key])[0]


def to_canonical_disease(disease: Resolution) -> Resolution:
    """Return `disease` under the descriptor that it shares with its equivalent terms."""
    term_key = _get_resolution_key(disease)
    canonical_key = _get_canonical_key(term_key)
    if canonical_key != term_key:
        return Resolution(load_descriptors()[canonical_key].name, "synonym", canonical_key)
    return disease._replace(id=_get_canonical_key(disease.id)) if disease.is_narrower else disease


def _find_unqualified_term(disease_name: str, term_key: str) -> Resolution | None:
    """Return the narrower term, other than `term_key`, that `disease_name` denotes without its qualifier, or None."""
    resolutions = resolve_unqualified_disease(disease_name)
    if len(resolutions) == 1 and resolutions[0].is_narrower and _get_resolution_key(resolutions[0]) != term_key:
        return to_canonical_disease(resolutions[0])
    return None


@lru_cache(maxsize=1 << 15)
def compute_broader_term_distances(disease_name: str, mesh_id: str, is_narrower: bool) -> dict[str, int]:
    """Compute the distance from a disease to each term that subsumes it.

    Args:
        disease_name: The name of the disease.
        mesh_id: Its descriptor, or "" if it has none.
        is_narrower: Whether the disease is a narrower term under `mesh_id`.

    Returns:
        The minimum number of edges to each term, by term key. The disease itself has the distance 0.
    """
    term_key = get_term_key(disease_name, mesh_id, is_narrower)

    # "Advanced colorectal adenoma" inherits the ancestors of "colorectal adenoma", which has no descriptor.
    parent = _find_unqualified_term(disease_name, term_key) if is_narrower else None
    if parent is not None:
        parent_distances = compute_broader_term_distances(parent.name, parent.id, parent.is_narrower)
        return {key: distance + 1 for key, distance in parent_distances.items()} | {term_key: 0}

    distances = {term_key: 0}

    def update_distance(key: str, distance: int) -> None:
        distances[key] = min(distance, distances.get(key, distance))

    paths = get_paths_to_root(mesh_id) if mesh_id else []
    descriptor_distance = 1 if is_narrower else 0
    for path in paths:
        excluded_ids = set(_load_related_headings("apart").get(term_key, ()))
        for distance, ancestor_id in enumerate(filter(None, path), start=descriptor_distance):
            if ancestor_id in excluded_ids:
                break
            update_distance(_get_canonical_key(ancestor_id), distance)
            excluded_ids.update(_load_related_headings("apart").get(ancestor_id, ()))

    for key, distance in list(distances.items()):
        for heading_id in _load_related_headings("subtype").get(key, ()):
            heading_distances = compute_broader_term_distances(load_descriptors()[heading_id].name, heading_id, False)
            for ancestor_key, heading_distance in heading_distances.items():
                update_distance(ancestor_key, distance + 1 + heading_distance)
    return distances


def is_same_or_broader(disease: Resolution, other_disease: Resolution) -> bool:
    """Return whether `other_disease` is `disease` or one of its subtypes."""
    other_disease = to_canonical_disease(other_disease)
    distances = compute_broader_term_distances(other_disease.name, other_disease.id, other_disease.is_narrower)
    return _get_resolution_key(to_canonical_disease(disease)) in distances
