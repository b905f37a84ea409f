"""Notes that tell the user which related diseases and taxa a query includes or omits."""

import numpy as np

from microbelink.data.dataset import Dataset
from microbelink.evidence_synthesis.disease_hierarchy import build_genus_matrix, find_broader_rows, find_subtype_rows
from microbelink.utils.errors import format_list

_MAX_SUBTYPES_LISTED = 6
_MAX_SPECIES_LISTED = 3


def _count_studies(data: Dataset, row: int) -> int:
    """Return the number of studies in `data` with a finding for the disease at `row`, excluding its subtypes."""
    return len(np.unique(data.findings.study_indices[data.network.disease_indices == row]))


def format_pooling_notes(data: Dataset, row: int) -> list[str]:
    """Return notes on the subtypes of the disease at `row` of `data`, and on a broader disease with more studies."""
    names = data.diseases.names
    notes = []
    subtypes = [(_count_studies(data, subtype_row), names[subtype_row]) for subtype_row in find_subtype_rows(data, row)]
    if subtypes:
        labels = [f"{disease_name} ({study_count})" for study_count, disease_name in sorted(subtypes, reverse=True)]
        subtype_list = format_list(labels, _MAX_SUBTYPES_LISTED, "; ")
        notes.append(f"{names[row]} includes the studies of its subtypes: {subtype_list}. `exact=True` excludes them.")

    pooled_count = _count_studies(data, row) + sum(study_count for study_count, _ in subtypes)
    for broader_row in find_broader_rows(data, row):
        broader_count = _count_studies(data, broader_row)
        if broader_count > pooled_count:
            notes.append(
                f"{names[row]} is a narrow term. The broader term {names[broader_row]} has {broader_count} studies, "
                "excluding its subtypes; query it too."
            )
            break
    return notes


def format_species_notes(data: Dataset, genus_index: int) -> list[str]:
    """Return a note that names the most reported species of the genus at `genus_index` in `data.tables`, if any."""
    microbes = data.tables.microbes
    species_indices, _ = build_genus_matrix(microbes)[:, [genus_index]].nonzero()
    vote_counts = np.bincount(data.tables.observations.microbe, np.abs(data.findings.observation_votes), len(microbes))
    species_counts = vote_counts[species_indices]
    reported_count = np.count_nonzero(species_counts)
    if not reported_count:
        return []
    order = np.argsort(-species_counts, kind="stable")
    names = microbes.names[species_indices[order[:reported_count]]]
    return [f"Its species are counted separately: {format_list(names, _MAX_SPECIES_LISTED)}."]
