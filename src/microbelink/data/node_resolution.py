"""Resolution of the disease and microbe labels in one source's tables."""

from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from microbelink.data.import_log import ImportLog
from microbelink.data.nodes import Nodes
from microbelink.data.tables import Tables
from microbelink.ontology.resolution import Resolution
from microbelink.ontology.resolver import NameResolver
from microbelink.ontology.sites import UNSPECIFIED_ORGAN, get_disease_site
from microbelink.ontology.subtypes import to_canonical_disease
from microbelink.ontology.taxon_labels import get_unresolved_name, parse_label
from microbelink.ontology.taxonomy import EUKARYOTA_TAXID, RANKS
from microbelink.ontology.text import normalize_key
from microbelink.utils.errors import InputError

_MAX_TAXID_DIGITS = 9


class DatasetPart(NamedTuple):
    """The tables and the import log of one input, or of several merged inputs."""

    tables: Tables
    import_log: ImportLog


def _build_base_entry(label: str, resolution: Resolution, keep_names: bool) -> dict[str, Any]:
    """Return the fields that disease and microbe entries have in common, for `label` and its `resolution`.

    With `keep_names`, the node's name is `label` as written.
    """
    return {
        "input": label or resolution.name,
        "name": label if keep_names and label else resolution.name,
        "id": resolution.id,
        "status": resolution.status,
        "narrower": resolution.is_narrower,
    }


def build_disease_entry(label: str, disease_id: str, name_resolver: NameResolver, keep_names: bool) -> dict[str, Any]:
    """Return the node entry that `name_resolver` finds for `label` and `disease_id`.

    With `keep_names`, the node's name is `label` as written.
    """
    resolution = name_resolver.resolve_disease(label, disease_id)
    entry = _build_base_entry(label, resolution if keep_names else to_canonical_disease(resolution), keep_names)
    entry["exposure"] = resolution.is_exposure
    return entry


def _build_new_taxon_fields(label: str, taxid: str, taxid_path: str, name_resolver: NameResolver) -> dict[str, Any]:
    """Return the entry fields for `label` if `taxid` is newer than the taxonomy of `name_resolver`, or else {}.

    The taxon gets the lineage of its nearest ancestor in the taxonomy. A `taxid_path` that consists of `taxid` alone,
    as in microbelink's exports, asserts that the taxon is valid.
    """
    taxonomy = name_resolver.taxon_resolver.taxonomy
    levels = parse_label(label).levels
    is_valid_taxid = taxid.isascii() and taxid.isdigit() and len(taxid) <= _MAX_TAXID_DIGITS
    if not levels or not is_valid_taxid or taxonomy.get_current_taxid(int(taxid)):
        return {}

    taxon_name, rank = levels[-1]
    ancestor_taxids = [
        taxonomy.get_current_taxid(int(path_taxid))
        for path_taxid in taxid_path.split("|")[:-1]
        if path_taxid.isdecimal() and len(path_taxid) <= _MAX_TAXID_DIGITS
    ]
    if taxid_path == taxid or (not taxid_path and int(taxid) > taxonomy.max_taxid):
        genus, _, epithet = normalize_key(taxon_name).partition(" ")
        ancestor_taxids = [
            match.taxid
            for match in taxonomy.find_by_name(genus)
            if epithet and taxonomy.get_rank(match.taxid) == "genus"
        ]
        rank = "species" if ancestor_taxids else None
    nearest_ancestor = next(filter(None, reversed(ancestor_taxids)), EUKARYOTA_TAXID)
    # Animals and plants are absent from the taxonomy too, and must not be taken for new microbes.
    if nearest_ancestor == EUKARYOTA_TAXID and taxid_path != taxid:
        return {}

    lineage = [0] * len(RANKS) if nearest_ancestor == EUKARYOTA_TAXID else taxonomy.get_ranked_lineage(nearest_ancestor)
    if rank in RANKS and not any(lineage[RANKS.index(rank) :]):
        lineage[RANKS.index(rank)] = int(taxid)
    return {"name": taxon_name, "id": taxid, "status": "exact", "rank": rank or "", "lineage": lineage, "near": False}


def build_microbe_entry(
    label: str, taxid: str, name_resolver: NameResolver, keep_names: bool, taxid_path: str = ""
) -> dict[str, Any]:
    """Resolve a taxon and return its node entry.

    Args:
        label: The taxon as the source writes it, or "".
        taxid: The taxid that the source gives, or "".
        name_resolver: The resolver to use.
        keep_names: Whether the node's name is `label` as written.
        taxid_path: The "|"-separated taxids of the lineage, used for a taxon that is newer than the taxonomy.
    """
    taxonomy = name_resolver.taxon_resolver.taxonomy
    resolution = name_resolver.resolve_taxon(label, taxid)
    if resolution.has_code:
        resolution = Resolution(get_unresolved_name(label), "unresolved")
    entry = _build_base_entry(label, resolution, keep_names)
    entry["rank"] = taxonomy.get_rank(int(resolution.id)) if resolution.id else ""
    entry["lineage"] = taxonomy.get_ranked_lineage(int(resolution.id)) if resolution.id else []
    entry["near"] = resolution.is_near_match and not keep_names
    if not resolution.id and not name_resolver.is_overridden(label):
        entry |= _build_new_taxon_fields(label, taxid, taxid_path, name_resolver)
        if keep_names and label:
            entry["name"] = label
    return entry


def resolve_names(part: DatasetPart, name_resolver: NameResolver, keep_names: bool) -> DatasetPart:
    """Return `part` with its labels resolved by `name_resolver`.

    A contrast at an unspecified organ gets the site that its disease implies. Observations of an exposure, as opposed
    to a disease, are excluded unless `keep_names` is set.
    """
    tables, import_log = part
    contrasts = tables.contrasts
    observations = tables.observations
    disease_entries = [
        build_disease_entry(entry["name"], entry["id"], name_resolver, keep_names) for entry in tables.diseases.entries
    ]
    microbe_entries = [
        build_microbe_entry(entry["name"], entry["id"], name_resolver, keep_names, entry.get("path", ""))
        for entry in tables.microbes.entries
    ]

    exposure_mask = np.array([entry["exposure"] and not keep_names for entry in disease_entries], bool)
    excluded_mask = exposure_mask[contrasts.disease[observations.contrast]]
    origins = contrasts.origin[observations.contrast]
    if excluded_mask.all():
        raise InputError(f"{origins[0]} has no row that can be used: every row names an exposure, not a disease.")

    implied_sites = np.array([get_disease_site(entry["id"]) or UNSPECIFIED_ORGAN for entry in disease_entries], object)
    sites = np.where(contrasts.site == UNSPECIFIED_ORGAN, implied_sites[contrasts.disease], contrasts.site)
    near_match_mask = np.array([entry["near"] for entry in microbe_entries], bool)
    resolved_tables = Tables(
        tables.studies,
        replace(contrasts, site=sites),
        replace(observations, is_near_match=observations.is_near_match | near_match_mask[observations.microbe]),
        Nodes(disease_entries),
        Nodes(microbe_entries),
    )
    if excluded_mask.any():
        resolved_tables = resolved_tables.select_observations(np.flatnonzero(~excluded_mask))

    label_resolutions = {
        "disease": [disease_entries[index] for index in np.flatnonzero(~exposure_mask)],
        "microbe": [microbe_entries[index] for index in np.unique(resolved_tables.observations.microbe)],
    }
    import_log = import_log.with_excluded_rows(Counter(origins[excluded_mask]), "an exposure, not a disease")
    return DatasetPart(resolved_tables, replace(import_log, label_resolutions=label_resolutions))
