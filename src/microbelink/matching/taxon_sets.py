"""The collections of taxon sets that `Match.enrichment` tests: traits, disease signatures and the user's sets."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from microbelink.data.dataset import Dataset
from microbelink.data.download_policy import select_download_policy
from microbelink.datasets.contaminants import load_contaminants
from microbelink.datasets.optional_files import DownloadPolicy
from microbelink.datasets.traits import get_lineage_supports, load_trait_supports
from microbelink.evidence_synthesis.aggregation import aggregate_evidence
from microbelink.evidence_synthesis.grades import ESTABLISHED_GRADES
from microbelink.io.files import get_display_name
from microbelink.io.gmt import read_gmt
from microbelink.matching.caching import cache_recent_results
from microbelink.ontology.resolver import NameResolver
from microbelink.stats.enrichment import TaxonSets
from microbelink.utils.errors import InputError, format_count, format_list
from microbelink.utils.files import PathLike
from microbelink.utils.limits import require_within_limit
from microbelink.utils.logs import log_warning

TRAIT_COLLECTION = "trait"
DISEASE_COLLECTION = "disease"
USER_COLLECTION = "user"
_MAX_USER_SETS = 10_000
_MIN_SUPPORT = 0.6

TaxonSetSource = PathLike | Mapping[str, Iterable[str | int]]


class UserTaxonSets(NamedTuple):
    """The user's sets before name resolution: the name of their source, and the labels in each set."""

    source_name: str
    labels_by_set: dict[str, list[str]]


class SetCollection(NamedTuple):
    """Sets of microbes, which form one family of tests.

    Attributes:
        name: The name of the collection.
        set_names: The name of each set.
        sets: The members and the backgrounds, with a row per microbe.
    """

    name: str
    set_names: list[str]
    sets: TaxonSets


def _build_complete_sets(row_indices: ArrayLike, set_indices: ArrayLike, shape: tuple[int, int]) -> TaxonSets:
    """Return sets of `shape` whose background is every microbe, with members at `row_indices` and `set_indices`."""
    coordinates = (np.asarray(row_indices, int), np.asarray(set_indices, int))
    # The Boolean type merges repeated coordinates.
    members = sparse.csc_array((np.ones(len(coordinates[0]), bool), coordinates), shape)
    return TaxonSets(members.astype(float), np.ones((shape[0], 1), bool))


def read_user_sets(source: TaxonSetSource) -> UserTaxonSets:
    """Return the sets in `source`: the path of a GMT file, or a mapping of set names to taxon names or taxids."""
    if isinstance(source, Mapping):
        for set_name, members in source.items():
            if isinstance(members, str) or not isinstance(members, Iterable):
                raise InputError(f"The set {set_name!r} of `taxon_sets` must be a list of taxa, not {members!r}.")
        labels_by_set = {str(set_name): [str(member) for member in members] for set_name, members in source.items()}
        user_sets = UserTaxonSets("the given mapping", labels_by_set)
    else:
        user_sets = UserTaxonSets(get_display_name(source), read_gmt(source))
    if not any(user_sets.labels_by_set.values()):
        raise InputError(f"No set of {user_sets.source_name} has a taxon. A set is a name, a description and taxa.")
    require_within_limit(f"sets in {user_sets.source_name}", len(user_sets.labels_by_set), _MAX_USER_SETS)
    return user_sets


def are_traits_available(data: Dataset) -> bool:
    """Return whether the trait collection can be built for a query on `data` that does not explicitly request it."""
    policy = select_download_policy(data)
    try:
        load_contaminants(policy)
        load_trait_supports(policy)
    except InputError:
        return False
    return True


def build_trait_collection(lineages: np.ndarray, site: str | None) -> SetCollection:
    """Return the trait sets over the microbes with `lineages` at `site`, and download their sources if necessary."""
    trait_supports = load_trait_supports(DownloadPolicy.ALWAYS)
    supports = {trait: get_lineage_supports(values, lineages) for trait, values in trait_supports.items()}
    positive_masks = {trait: values >= _MIN_SUPPORT for trait, values in supports.items()}
    negative_masks = {trait: 1 - values >= _MIN_SUPPORT for trait, values in supports.items()}
    oxygen_known_mask = positive_masks["anaerobe"] | negative_masks["anaerobe"]
    contaminant_mask = load_contaminants(DownloadPolicy.ALWAYS).compute_mask(lineages, site)
    # The last three sources list only members, so their background is every microbe.
    all_microbes_mask = np.ones(len(lineages), bool)
    masks_by_name = {
        "anaerobes": (positive_masks["anaerobe"], oxygen_known_mask),
        "oxygen-tolerant taxa": (negative_masks["anaerobe"], oxygen_known_mask),
        "spore formers": (positive_masks["spore"], positive_masks["spore"] | negative_masks["spore"]),
        "butyrate producers": (positive_masks["butyrate"], all_microbes_mask),
        "oral taxa": (positive_masks["oral"], all_microbes_mask),
        "likely contaminants": (contaminant_mask, all_microbes_mask),
    }
    member_masks, background_masks = zip(*masks_by_name.values(), strict=True)
    sets = TaxonSets(sparse.csc_array(np.column_stack(member_masks), dtype=float), np.column_stack(background_masks))
    return SetCollection(TRAIT_COLLECTION, list(masks_by_name), sets)


@cache_recent_results
def build_disease_collection(data: Dataset, microbe_indices: tuple[int, ...], site: str | None) -> SetCollection:
    """Return a set per disease of `data` and direction: those of `microbe_indices` that are established at `site`."""
    microbe_table_indices = data.microbe_table_indices[list(microbe_indices)]
    summary = aggregate_evidence(data, data.disease_table_indices, microbe_table_indices, site, False).table
    established = summary[summary["grade"].isin(ESTABLISHED_GRADES) & (summary["consensus_sign"] != 0)]
    row_set_names = established["direction"] + " in " + data.tables.diseases.names[established["disease"]]
    set_indices, set_names = pd.factorize(row_set_names, sort=True)
    row_indices = pd.Index(microbe_table_indices).get_indexer(established["microbe"])
    sets = _build_complete_sets(row_indices, set_indices, (len(microbe_indices), len(set_names)))
    return SetCollection(DISEASE_COLLECTION, list(set_names), sets)


def _resolve_labels(user_sets: UserTaxonSets, name_resolver: NameResolver) -> dict[str, int]:
    """Return the taxid of each label in `user_sets` that denotes an NCBI taxon, and log the other labels."""
    labels = dict.fromkeys(label for set_labels in user_sets.labels_by_set.values() for label in set_labels)
    taxid_by_label = {}
    for label in labels:
        resolution = name_resolver.resolve_taxon(label)
        if resolution.id and not resolution.is_near_match:
            taxid_by_label[label] = int(resolution.id)
    unresolved_labels = [label for label in labels if label not in taxid_by_label]
    if not taxid_by_label:
        raise InputError(
            f"None of the names in {user_sets.source_name} resolves to a taxon: {format_list(unresolved_labels, 5)}. "
            "Give taxon names or NCBI taxids."
        )
    if unresolved_labels:
        log_warning(
            f"Not resolved to an NCBI taxon, and not used: {format_count(len(unresolved_labels), 'name')} in "
            f"{user_sets.source_name} ({format_list(unresolved_labels, 5)})."
        )
    return taxid_by_label


def build_user_collection(user_sets: UserTaxonSets, data: Dataset, microbe_indices: np.ndarray) -> SetCollection:
    """Return `user_sets` over the `microbe_indices` of `data`. A listed taxon includes its descendants."""
    taxid_by_label = _resolve_labels(user_sets, data.name_resolver)
    taxonomy = data.name_resolver.taxon_resolver.taxonomy
    row_indices_by_taxid: dict[int, list[int]] = {}
    for row_index, taxid in enumerate(data.microbes.taxids.to_numpy(int, na_value=0)[microbe_indices].tolist()):
        for ancestor_taxid in taxonomy.get_lineage(taxonomy.get_current_taxid(taxid) or 0) or [taxid]:
            row_indices_by_taxid.setdefault(ancestor_taxid, []).append(row_index)
    row_indices: list[int] = []
    set_sizes = []
    for labels in user_sets.labels_by_set.values():
        previous_count = len(row_indices)
        for taxid in {taxid_by_label[label] for label in labels if label in taxid_by_label}:
            row_indices += row_indices_by_taxid.get(taxid, [])
        set_sizes.append(len(row_indices) - previous_count)
    set_indices = np.repeat(np.arange(len(set_sizes)), set_sizes)
    sets = _build_complete_sets(row_indices, set_indices, (len(microbe_indices), len(set_sizes)))
    return SetCollection(USER_COLLECTION, list(user_sets.labels_by_set), sets)
