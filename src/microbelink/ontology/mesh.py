"""MeSH disease descriptors and their tree."""

from functools import cache
from typing import NamedTuple

from microbelink.ontology.bundled_tables import read_bundled_rows


class MeshDescriptor(NamedTuple):
    """A MeSH heading and its positions in the tree."""

    name: str
    tree_numbers: list[str]


@cache
def load_descriptors() -> dict[str, MeshDescriptor]:
    """Return the diseases (branch C), the mental disorders (F03) and their ancestors, by MeSH ID."""
    rows = read_bundled_rows("mesh.tsv.gz")
    return {mesh_id: MeshDescriptor(term_name, tree_numbers.split("|")) for mesh_id, term_name, tree_numbers in rows}


@cache
def _get_mesh_id_by_tree_number() -> dict[str, str]:
    return {
        tree_number: mesh_id
        for mesh_id, descriptor in load_descriptors().items()
        for tree_number in descriptor.tree_numbers
    }


def get_paths_to_root(mesh_id: str) -> list[list[str]]:
    """Return one path per tree number of `mesh_id`: its ID, then its ancestors' IDs, with "" for a missing one."""
    mesh_id_by_tree_number = _get_mesh_id_by_tree_number()
    paths = []
    for tree_number in load_descriptors()[mesh_id].tree_numbers:
        segments = tree_number.split(".")
        prefixes = [".".join(segments[:depth]) for depth in range(len(segments), 0, -1)]
        paths.append([mesh_id_by_tree_number.get(prefix, "") for prefix in prefixes])
    return paths


@cache
def compute_ancestor_distances(mesh_id: str) -> dict[str, int]:
    """Return the minimum distance from `mesh_id` to each descriptor on its tree-number paths, itself included."""
    distances: dict[str, int] = {}
    for path in get_paths_to_root(mesh_id):
        for distance, ancestor_id in enumerate(path):
            if ancestor_id:
                distances[ancestor_id] = min(distance, distances.get(ancestor_id, distance))
    return distances
