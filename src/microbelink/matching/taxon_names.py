"""Resolve the labels of a user's study to the NCBI taxa that they are compared with."""

import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.data.name_resolution import build_resolution_table
from microbelink.data.views import NEAR_TAXON, SAME_TAXON
from microbelink.datasets.gtdb import load_ncbi_names
from microbelink.ontology.candidate_names import GTDB_SUFFIX_PATTERN
from microbelink.ontology.taxa import TaxonResolver
from microbelink.ontology.taxon_labels import get_display_name
from microbelink.utils.errors import InputError, format_list
from microbelink.utils.logs import log_warning

PARTIAL_TAXON_MATCH = "part"
"""The `taxon_match` of a GTDB taxon that is one of several within an NCBI taxon, such as Blautia_A."""
_MAX_LABEL_LENGTH = 1000
_TAXID_LABEL_PATTERN = r"(?i)(ncbi)?[\W_]*(taxon|txid|taxid)?[\W_]*[\d.]+"


def _map_gtdb_names(names: pd.Series) -> pd.Series:
    """Return the NCBI name for each of `names` that has a GTDB suffix and an entry in GTDB's mapping table."""
    suffixed_names = names[names.str.contains(GTDB_SUFFIX_PATTERN)]
    if suffixed_names.empty:
        return suffixed_names
    try:
        return suffixed_names.map(load_ncbi_names()).dropna()
    except InputError as error:
        log_warning(f"GTDB's names, such as {format_list(suffixed_names, 2)}, are compared with no NCBI taxon. {error}")
        return suffixed_names[:0]


def _replace_unnamed_members(table: pd.DataFrame, resolver: TaxonResolver) -> None:
    """Make each unnamed member of a taxon in `table` a near match of that taxon, by the taxonomy of `resolver`.

    A name such as "Eubacteriales incertae sedis" has a taxid, but the data stores it under its near match.
    """
    taxa = table[["taxid", "microbe"]].dropna().drop_duplicates("taxid")
    taxids = taxa["taxid"].tolist()
    ancestors = pd.Series(list(map(resolver.find_near_ancestor, taxids, taxa["microbe"].tolist())), taxids, "Int64")
    near_taxids = table["taxid"].map(ancestors.dropna()).dropna()
    table.loc[near_taxids.index, "taxid"] = near_taxids
    table.loc[near_taxids.index, "microbe"] = list(map(resolver.taxonomy.get_name, near_taxids.tolist()))
    table.loc[near_taxids.index, "taxon_match"] = NEAR_TAXON


def resolve_taxa(labels: pd.Series, taxids: pd.Series, display_names: pd.Series, data: Dataset) -> pd.DataFrame:
    """Return a row per label: `taxid`, `microbe`, `status`, `rank`, `suggestion`, `taxon_match` and `compared_with`.

    Args:
        labels: The labels as in the file, or "".
        taxids: The taxids as in the file, or "".
        display_names: The last name of each label's lineage. A name with a GTDB suffix is retained as the `microbe`.
        data: The source of the taxonomy, and of any taxa that are newer than it.
    """
    label_only_mask = (taxids == "") & (labels != "") & ~labels.map(data.name_resolver.is_overridden).astype(bool)
    ncbi_names = _map_gtdb_names(display_names[label_only_mask])
    ncbi_names = ncbi_names[[bool(data.name_resolver.resolve_taxon(taxon_name).id) for taxon_name in ncbi_names]]
    mapped_mask = labels.index.isin(ncbi_names.index)
    pairs = zip(labels.mask(mapped_mask, ncbi_names), taxids, strict=True)
    table = build_resolution_table(pairs, data.name_resolver, False, data).set_axis(labels.index)
    table = table.rename(columns={"id": "taxid", "name": "microbe"})
    _replace_unnamed_members(table, data.name_resolver.taxon_resolver)
    table["input"] = labels.mask(labels == "", taxids).astype("str")
    table["compared_with"] = table["microbe"]
    table.loc[mapped_mask, "status"] = "approximate"

    same_taxon_mask = table["taxon_match"] == SAME_TAXON
    partial_mask = same_taxon_mask & table["taxid"].isin(table["taxid"][mapped_mask & same_taxon_mask])
    table.loc[partial_mask, "taxon_match"] = PARTIAL_TAXON_MATCH
    gtdb_name_mask = label_only_mask & display_names.str.contains(GTDB_SUFFIX_PATTERN) & table["taxid"].notna()
    table.loc[gtdb_name_mask, "microbe"] = display_names[gtdb_name_mask]
    return table


def resolve_result_taxa(labels: pd.Series, taxids: pd.Series, data: Dataset) -> pd.DataFrame:
    """Return `resolve_taxa` for the `labels` and `taxids` of a result or a list, with display names as `taxon`.

    Names are resolved against `data`.
    """
    display_names = labels.map(
        {label: get_display_name(label[-_MAX_LABEL_LENGTH:]) for label in labels.unique()}
    ).astype("str")
    table = resolve_taxa(labels, taxids, display_names, data)
    named_mask = (display_names != "") & ~display_names.str.fullmatch(_TAXID_LABEL_PATTERN)
    return table.assign(taxon=display_names.where(named_mask, table["microbe"]).fillna(table["input"]))


def compute_taxon_weights(taxa: pd.DataFrame) -> pd.Series:
    """Return the fraction of its NCBI taxon in each row of `taxa`, by abundance if known. A near match has 0."""
    abundances = taxa.get("abundance", pd.Series(1.0, taxa.index)).fillna(0)
    abundances = abundances.where(taxa["taxid"].notna() & (taxa["taxon_match"] != NEAR_TAXON), 0)
    return (abundances / abundances.groupby(taxa["taxid"]).transform("sum")).fillna(0).astype(float)


def compute_inexact_mask(taxa: pd.DataFrame) -> pd.Series:
    """Return a mask of the rows of `taxa` that are only near their NCBI taxon, or are a GTDB split of half or less."""
    minor_part_mask = (taxa["taxon_match"] == PARTIAL_TAXON_MATCH) & (compute_taxon_weights(taxa) <= 1 / 2)
    return (taxa["taxon_match"] == NEAR_TAXON) | minor_part_mask
