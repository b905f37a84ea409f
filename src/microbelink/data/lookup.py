"""Lookup of user-supplied labels among the diseases, microbes and sites of a Dataset."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.data.node_resolution import build_disease_entry, build_microbe_entry
from microbelink.data.nodes import Nodes
from microbelink.ontology.diseases import suggest_disease
from microbelink.ontology.resolution import Resolution
from microbelink.ontology.sites import get_site_group
from microbelink.ontology.taxon_labels import get_unresolved_name, parse_label
from microbelink.ontology.text import normalize_key, normalize_whitespace
from microbelink.utils.errors import AmbiguityError, InputError, format_list
from microbelink.utils.logs import log_warning

_MAX_FUZZY_LABEL_LENGTH = 200
_MAX_FUZZY_MATCHES = 3
_MIN_FUZZY_SCORE = 70
_MAX_TRANSPOSED_LENGTH = 20
_MAX_CHOICES_LISTED = 20


def _find_indices_by_id(nodes: Nodes, node_id: str) -> list[int]:
    """Return the indices of the `nodes` that have `node_id`, or an empty list if `node_id` is empty."""
    return np.flatnonzero(nodes.ids == node_id).tolist() if node_id else []


def find_disease_indices(data: Dataset, label: str) -> list[int]:
    """Return the rows of `data` that `label` resolves to. There can be several only if `data.keep_names` is set."""
    diseases = data.diseases
    name_resolver = data.name_resolver
    index = diseases.find_index(normalize_whitespace(label))
    if index is not None:
        return [index]
    if not data.keep_names:
        entry = build_disease_entry(label, "", name_resolver, keep_names=False)
        index = diseases.find_index(entry["name"])
        return [] if index is None else [index]
    resolution = name_resolver.resolve_disease(label)
    return [
        index
        for index in _find_indices_by_id(diseases, resolution.id)
        if name_resolver.resolve_disease(diseases.names[index], resolution.id).name.casefold()
        == resolution.name.casefold()
    ]


def resolve_dataset_taxon(data: Dataset, label: str, taxid: str = "") -> Resolution:
    """Return the resolution of `label` and `taxid`.

    The taxa of `data` are the fallback, since they may be newer than the taxonomy.
    """
    resolution = data.name_resolver.resolve_taxon(label, taxid)
    if resolution.id or data.name_resolver.is_overridden(label):
        return resolution
    microbes = data.tables.microbes
    levels = parse_label(label).levels
    taxon_name = levels[-1].name.replace("_", " ") if levels else ""
    index = microbes.find_index(taxon_name)
    if index is None:
        index = microbes.find_index_by_id(normalize_whitespace(taxid or label))
    if index is None or not microbes.ids[index]:
        return resolution
    return Resolution(microbes.names[index], "exact", microbes.ids[index])


def get_microbe_entry(data: Dataset, taxid: str) -> Mapping[str, Any]:
    """Return the node entry for `taxid` from the tables of `data`, or a new entry if they do not contain it."""
    index = data.tables.microbes.find_index_by_id(taxid)
    if index is None:
        return build_microbe_entry("", taxid, data.name_resolver, keep_names=False)
    return data.tables.microbes.entries[index]


def find_microbe_indices(data: Dataset, label: str) -> list[int]:
    """Return the columns of `data` that `label` resolves to, and log a warning if it is only a near match."""
    index = data.microbes.find_index(normalize_whitespace(label))
    if index is not None:
        return [index]
    resolution = resolve_dataset_taxon(data, label)
    if resolution.is_near_match:
        index = data.microbes.find_index(get_unresolved_name(label).replace("_", " "))
        if index is not None:
            return [index]
        log_warning(f"{label!r} has no exact match, so its near match {resolution.name} is used instead.")
    return _find_indices_by_id(data.microbes, resolution.id)


def _build_lookup_error(
    kind: str, label: str, resolution: Resolution, nodes: Nodes, suggestions: Iterable[str]
) -> InputError:
    """Return the error for a label that does not resolve to one node.

    Args:
        kind: "disease" or "microbe".
        label: The label as the user gave it.
        resolution: The failed resolution of `label`.
        nodes: The nodes whose names are searched for similar spellings.
        suggestions: Names to offer before those spellings.
    """
    from rapidfuzz import fuzz, process

    if resolution.status == "ambiguous":
        return AmbiguityError(
            f"{label!r} has several meanings: {resolution.format_candidates()}.",
            f"Which {kind} is it?",
            {candidate.name: {kind: candidate.name} for candidate in resolution.candidates},
        )
    if resolution.is_exposure:
        return InputError(
            f"{label!r} is an exposure or a state, not a disease. To query one, give `exposure` to evidence."
        )
    fuzzy_matches = process.extract(
        label[:_MAX_FUZZY_LABEL_LENGTH],
        list(nodes.names),
        scorer=fuzz.WRatio,
        processor=normalize_key,
        limit=_MAX_FUZZY_MATCHES,
        score_cutoff=_MIN_FUZZY_SCORE,
    )
    names = [*suggestions, *(suggested_name for suggested_name, _, _ in fuzzy_matches)]
    choices = {suggested_name: {kind: suggested_name} for suggested_name in names if suggested_name}
    if not choices:
        return InputError(f"Unknown {kind} {label!r}.")
    return AmbiguityError(f"Unknown {kind} {label!r}.", "Did you mean:", choices)


def _suggest_diseases(label: str, data: Dataset) -> list[str]:
    """Return the names of diseases that are spelled like `label`.

    An abbreviation or a single word is too short for fuzzy matching, so its adjacent letters are also transposed
    and resolved with the name resolver of `data`.
    """
    # Users often omit the last word of a name, without which a typo is too large a part of it.
    suggestions = [suggest_disease(label) or suggest_disease(f"{label} disease")]
    for index in range(min(len(label), _MAX_TRANSPOSED_LENGTH) - 1):
        transposed_label = label[:index] + label[index + 1] + label[index] + label[index + 2 :]
        resolution = data.name_resolver.resolve_disease(transposed_label)
        if resolution.id:
            suggestions.append(resolution.name)
    return suggestions


def require_disease(data: Dataset, label: str, is_new: bool) -> None:
    """Raise an InputError unless `label` is a disease in `data` or the vocabulary, or is unknown and `is_new`."""
    resolution = data.name_resolver.resolve_disease(label)
    is_known = bool(resolution.id or find_disease_indices(data, label))
    if is_known and is_new:
        raise InputError(f"{label!r} is a known disease, so `new_disease=True` does not apply to it.")
    if is_known or (resolution.name and (is_new or data.name_resolver.is_overridden(label))):
        return
    error = _build_lookup_error("disease", label, resolution, data.diseases, _suggest_diseases(label, data))
    if resolution.status == "ambiguous" or not resolution.name:
        raise error
    choices = dict(getattr(error, "choices", {}))
    choices["It is a disease that no study has reported on"] = {"new_disease": True}
    raise AmbiguityError(getattr(error, "problem", str(error)), "Did you mean:", choices)


def _require_single_index(indices: list[int], nodes: Nodes, label: str) -> int:
    """Return the only element of `indices`, or raise an InputError if `label` matched several `nodes`."""
    if len(indices) > 1:
        raise InputError(f"{label!r} matches several names in this data: {format_list(nodes.names[indices])}.")
    return indices[0]


def locate_disease(data: Dataset, label: str, allow_unknown: bool = False) -> tuple[Dataset, int]:
    """Return a Dataset that contains the disease `label`, and its row.

    A disease that is not in `data` is appended to a copy as an unlinked node. One that is not in the vocabulary
    either raises an InputError, unless `allow_unknown` is set.
    """
    indices = find_disease_indices(data, label)
    if indices:
        return data, _require_single_index(indices, data.diseases, label)
    resolution = data.name_resolver.resolve_disease(label)
    if not (resolution.id or allow_unknown):
        raise _build_lookup_error("disease", label, resolution, data.diseases, _suggest_diseases(label, data))
    entry = build_disease_entry(label, "", data.name_resolver, keep_names=False)
    index = data.diseases.find_index(entry["name"])
    if index is not None:
        return data, index
    return data.with_nodes(diseases=[entry]), data.shape[0]


def locate_microbe(data: Dataset, label: str) -> tuple[Dataset, int]:
    """Return a Dataset that contains the microbe `label`, and its column.

    A microbe that is not in `data` is appended to a copy as an unlinked node.
    """
    indices = find_microbe_indices(data, label)
    if indices:
        return data, _require_single_index(indices, data.microbes, label)
    resolution = resolve_dataset_taxon(data, label)
    if not resolution.id:
        suggestion = data.name_resolver.taxon_resolver.suggest_name(label)
        raise _build_lookup_error("microbe", label, resolution, data.microbes, [suggestion])
    return data.with_nodes(microbes=[get_microbe_entry(data, resolution.id)]), data.shape[1]


def find_microbes_by_rank(microbes: Nodes, rank: str) -> np.ndarray:
    """Return the indices of the `microbes` that have `rank`, or raise an InputError if there is none."""
    indices = np.flatnonzero(microbes.ranks == rank.strip().lower())
    if not len(indices):
        available_ranks = format_list(sorted(set(microbes.ranks) - {""}), _MAX_CHOICES_LISTED)
        raise InputError(f"This data has no microbe of rank {rank!r}. Its ranks are: {available_ranks}.")
    return indices


def locate_site(data: Dataset, label: str | None, include_cohorts: bool = False) -> str | None:
    """Return the site group of `label`, or None if `label` is missing.

    Raises:
        InputError: If `data` has no finding at the site and, with `include_cohorts`, no cohort either.
    """
    if pd.isna(label):  # A site taken from `Dataset.records` may be NaN.
        return None
    contrasts = data.tables.contrasts.take(data.tables.observed_contrast_indices)
    cohort_sites = contrasts.site[contrasts.measured] if include_cohorts else ()
    sites = sorted({*data.findings.sites, *cohort_sites} - {""})
    if not sites:
        raise InputError(f"This data records no body sites, so the site {label!r} cannot be selected. Omit `site`.")
    site_group = get_site_group(str(label))
    if site_group not in sites:
        available_sites = format_list(sites, _MAX_CHOICES_LISTED)
        raise InputError(f"This data has no study at the site {label!r}. Its sites are: {available_sites}.")
    return site_group
