"""Read a user's abundance and metadata files into a `Cohort`, and record the assignment of each feature."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from microbelink.cohort.design import DesignOptions
from microbelink.cohort.features import HOST, HOST_ANCESTORS, UNCLASSIFIED, Taxon, assign_feature
from microbelink.cohort.metadata import (
    Metadata,
    TableSource,
    assign_groups,
    match_subset,
    read_metadata,
    read_table_source,
)
from microbelink.cohort.nested_lineages import subtract_children
from microbelink.cohort.table import Cohort, are_counts, compute_totals, require_valid_abundances
from microbelink.cohort.transformations import invert_transformation
from microbelink.io.abundance.features import compute_non_feature_mask, extract_feature_labels
from microbelink.io.abundance.reader import read_abundance_matrix
from microbelink.io.abundance.samples import SampleTable, join_metadata
from microbelink.io.columns import resolve_selected_columns
from microbelink.io.results.table import ReadOptions
from microbelink.ontology.resolver import NameResolver
from microbelink.ontology.taxon_labels import get_display_name
from microbelink.utils.errors import InputError, format_count, format_list
from microbelink.utils.files import PathLike
from microbelink.utils.logs import log_warning

NOT_A_TAXON = "not a taxon"
_ROUNDING_TOLERANCE = 0.02
_MIN_LOGGED_FRACTION = 0.01
"""A smaller fraction of excluded reads gives no warning, and is listed only in the table of names."""


@dataclass(frozen=True)
class SampleOptions:
    """The sources of the samples' groups and covariates, as the user named them.

    Attributes:
        metadata: The sample metadata.
        group: Its group column.
        taxonomy: A table that maps OTU or ASV ids to taxa.
        subset: The values to select samples by, for each metadata column.
        design: The covariate, subject and block columns.
    """

    metadata: TableSource
    group: str | None = None
    taxonomy: TableSource | None = None
    subset: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    design: DesignOptions = field(default_factory=DesignOptions)


class CohortFile(NamedTuple):
    """A cohort with the features of the file that it was read from.

    Attributes:
        name: The name of the file.
        cohort: The cases and the controls.
        design_options: The design, with its headers spelled as in the metadata.
        features: A row per feature of the file: `id`, `label`, `taxid`, `exclusion`, `abundance`, `is_parent`, and the
            indices in `taxa` of its `genus` and of its most specific `taxon`, or -1.
        taxa: The taxa that the features are summed into.
        is_rescaled: False for proportions of a total that includes features absent from the table.
        excluded_sample_counts: The number of the file's samples that are not in `cohort`, by reason.
    """

    name: str
    cohort: Cohort
    design_options: DesignOptions
    features: pd.DataFrame
    taxa: list[Taxon]
    is_rescaled: bool
    excluded_sample_counts: dict[str, int]


def _resolve_design_options(options: DesignOptions, metadata: Metadata) -> DesignOptions:
    """Return `options` with each column spelled as its header in `metadata`."""
    resolved_options = DesignOptions(
        adjust=tuple(dict.fromkeys(map(metadata.find_header, options.adjust))),
        subject=None if options.subject is None else metadata.find_header(options.subject),
        block=None if options.block is None else metadata.find_header(options.block),
    )
    if metadata.group in (*resolved_options.modeled_columns, resolved_options.subject):
        raise InputError(
            f"The column {metadata.group!r} holds the groups, so it is confounded with the group. Remove it from "
            "`adjust`, `block` and `subject`."
        )
    return resolved_options


def _join_taxonomy(features: pd.DataFrame, source: TableSource, file_name: str) -> pd.DataFrame:
    """Return the row of the taxonomy table `source` for each of `features`, joined on the first column of both.

    `file_name` identifies the input in messages.
    """
    raw_table = read_table_source(source, "the taxonomy")
    ids = features.iloc[:, 0].str.strip()
    has_header = raw_table.rows[0][0] not in set(ids)
    table = raw_table.to_frame(0) if has_header else pd.DataFrame(raw_table.rows).fillna("")
    table = table.rename(columns=str).set_index(table.iloc[:, 0].str.strip()).iloc[:, 1:].astype(object)
    missing_mask = ~ids.isin(table.index)
    if missing_mask.all() or table.index.has_duplicates:
        raise InputError(
            f"{raw_table.name} must list the features of {file_name}, such as {format_list(ids, 3)}, once each."
        )
    if missing_mask.any():
        missing_text = f"{format_count(missing_mask.sum(), 'feature')}, which count as unclassified"
        log_warning(f"{raw_table.name} lacks {missing_text}: {format_list(ids[missing_mask], 3)}.")
    return table.reindex(ids, fill_value="").reset_index(drop=True)


def _assign_features(
    sample_table: SampleTable,
    options: SampleOptions,
    columns: Mapping[str, str],
    name_resolver: NameResolver,
    file_name: str,
) -> tuple[pd.DataFrame, list[Taxon]]:
    """Return a row per feature of `sample_table` with its assignment, and the taxa that the rows index.

    `options` supplies any taxonomy table, `columns` the user's column roles, and `name_resolver` the taxa. `file_name`
    identifies the input in messages.
    """
    annotations = sample_table.features
    if options.taxonomy is not None:
        annotations = _join_taxonomy(annotations, options.taxonomy, file_name)
    column_indices = resolve_selected_columns(list(annotations.columns), columns, ["microbe", "sample"], file_name)
    label_column = column_indices.get("microbe")
    labels, input_taxids = extract_feature_labels(annotations, name_resolver, label_column, file_name)
    keys = list(zip(labels, input_taxids, strict=True))
    assignments_by_key = {key: assign_feature(*key, name_resolver) for key in dict.fromkeys(keys)}
    assignments = [assignments_by_key[key] for key in keys]
    taxa = list(
        dict.fromkeys(taxon for assignment in assignments for taxon in (assignment.genus, assignment.species) if taxon)
    )
    taxon_indices: dict[Taxon | None, int] = {taxon: index for index, taxon in enumerate(taxa)}
    features = pd.DataFrame(
        {
            "id": sample_table.features.iloc[:, 0].to_numpy(),
            "label": labels.mask(labels == "", input_taxids).to_numpy(),
            "taxid": [assignment.taxid for assignment in assignments],
            "exclusion": [assignment.exclusion for assignment in assignments],
            "genus": [taxon_indices.get(assignment.genus, -1) for assignment in assignments],
            "taxon": [taxon_indices.get(assignment.taxon, -1) for assignment in assignments],
        }
    )
    if not (features["taxid"] > 0).any():
        examples = format_list(labels[labels != ""], 3) or "they are numbers"
        raise InputError(
            f"No feature of {file_name} is a genus or a species ({examples}). If they are OTUs or ASVs, give their "
            "taxonomy with `taxonomy='FILE'`."
        )
    named_mask = (features["taxid"] > 0) | ~features["exclusion"].isin(["", UNCLASSIFIED])
    non_feature_mask = compute_non_feature_mask(
        features["id"],
        features["label"],
        named_mask.to_numpy(),
        sample_table.has_samples_in_rows,
        sample_table.metadata.columns,
    )
    if non_feature_mask.any():
        non_feature_ids = format_list(features["id"][non_feature_mask])
        log_warning(f"{file_name}: these features are not taxa, and are excluded: {non_feature_ids}.")
        features.loc[non_feature_mask, "exclusion"] = NOT_A_TAXON
    if (features["exclusion"] == HOST).any():
        features.loc[features["label"].map(get_display_name).str.casefold().isin(HOST_ANCESTORS), "exclusion"] = HOST
    return features, taxa


def _mask_columns(values: sparse.csr_array, mask: pd.Series) -> sparse.csr_array:
    """Return `values` with zeros in the columns where `mask` is false."""
    if mask.all():
        return values
    masked_values = values.copy()
    masked_values.data *= mask.to_numpy()[masked_values.indices]
    masked_values.eliminate_zeros()
    return masked_values


def _compute_denominators(values: sparse.csr_array, retained_values: sparse.csr_array) -> tuple[np.ndarray, bool]:
    """Return each sample's denominator, and whether it is the sum of the sample's `retained_values`.

    If `values` are proportions that sum to less than 1 or 100, the denominator includes the unlisted remainder.
    """
    totals = values.sum(axis=1)
    nominal_total = next((scale for scale in (1, 100) if totals.max() <= scale * (1 + _ROUNDING_TOLERANCE)), None)
    if nominal_total is None or are_counts(values.data):
        return compute_totals(retained_values), True
    if totals[totals > 0].min() >= nominal_total * (1 - _ROUNDING_TOLERANCE):
        return compute_totals(retained_values), True
    return nominal_total - (values - retained_values).sum(axis=1), False


def _build_membership(features: pd.DataFrame, taxon_count: int) -> sparse.csr_array:
    """Return the indicator matrix of `features` by `taxon_count` taxa, with a 1 for each genus and species."""
    taxon_indices = pd.concat([features["genus"], features["taxon"][features["taxon"] != features["genus"]]])
    taxon_indices = taxon_indices[taxon_indices >= 0]
    coordinates = (taxon_indices.index.to_numpy(np.int32), taxon_indices.to_numpy(np.int32))
    return sparse.csr_array((np.ones(len(taxon_indices)), coordinates), (len(features), taxon_count))


def _log_exclusions(features: pd.DataFrame, file_name: str) -> None:
    """Log the fraction of the reads of `features` in `file_name` that each reason excludes, unless negligible."""
    excluded_abundances = (
        features[~features["exclusion"].isin(["", NOT_A_TAXON])].groupby("exclusion")["abundance"].sum()
    )
    fractions = excluded_abundances[excluded_abundances > 0] / features["abundance"].sum()
    if fractions.sum() >= _MIN_LOGGED_FRACTION:
        parts = ", ".join(f"{reason} ({fraction:.1%})" for reason, fraction in fractions.items())
        log_warning(f"{file_name}: these reads are excluded from each sample's total: {parts}.")


def read_cohort(
    source: PathLike | pd.DataFrame, options: SampleOptions, name_resolver: NameResolver, read_options: ReadOptions
) -> CohortFile:
    """Read a table of abundances with its metadata, and return the cases and the controls.

    Args:
        source: The table of abundances.
        options: The metadata, and the columns that the user named in it.
        name_resolver: The resolver of the features' labels.
        read_options: The case and control labels, and any choice of the "sample" and "microbe" columns.
    """
    metadata = read_metadata(options.metadata, options.group)
    design_options = _resolve_design_options(options.design, metadata)
    id_header = read_options.columns.get("sample")
    id_column = None if id_header is None else metadata.table.columns.get_loc(metadata.find_header(id_header))
    sample_table = join_metadata(read_abundance_matrix(source), metadata.table, metadata.name, id_column)
    file_name = sample_table.name

    table = sample_table.metadata.loc[:, ~sample_table.metadata.columns.duplicated()].set_axis(sample_table.ids)
    subset_mask = match_subset(table, options.subset, metadata)
    signs = np.zeros(len(table), int)
    signs[subset_mask] = assign_groups(
        table[metadata.group][subset_mask], read_options.group_assignment, read_options.reverse, metadata.name
    )
    # Samples are sorted by id, so that the row order of the files cannot change a permutation.
    row_indices = np.flatnonzero(signs)[table.index[signs != 0].argsort()]
    table = table.iloc[row_indices]
    is_case = signs[row_indices] > 0

    feature_columns = {role: header for role, header in read_options.columns.items() if role != "sample"}
    features, taxa = _assign_features(sample_table, options, feature_columns, name_resolver, file_name)
    values = _mask_columns(sample_table.pop_values(row_indices), features["exclusion"] != NOT_A_TAXON)
    values.eliminate_zeros()
    require_valid_abundances(values.data)
    if not values.nnz:
        raise InputError(f"Every abundance of the cases and the controls in {file_name} is 0.")
    values = invert_transformation(values, file_name)
    parent_indices = np.full(len(features), -1)
    if sample_table.has_nested_features:
        taxids = features["taxid"].to_numpy()
        values, parent_indices = subtract_children(
            values, features["label"], taxids, name_resolver.taxon_resolver.taxonomy
        )
    features["is_parent"] = features.index.isin(parent_indices)
    features["abundance"] = values.sum(axis=0)
    # The remainder of a family after subtracting its genera is not a taxon.
    above_genus_mask = features["taxon"].isin(
        [index for index, taxon in enumerate(taxa) if _is_above_genus(taxon, name_resolver)]
    )
    features.loc[(features["is_parent"] & above_genus_mask) | (features["exclusion"] != ""), ["genus", "taxon"]] = -1
    _log_exclusions(features, file_name)

    retained_values = _mask_columns(values, features["exclusion"] == "")
    totals, is_rescaled = _compute_denominators(values, retained_values)
    del values  # It may be a second copy of the table.
    if not is_rescaled:
        log_warning(f"{file_name} holds proportions that sum to less than 100%, so they are not rescaled.")
    groups = table[metadata.group]
    taxon_columns = features["id"][features["exclusion"] != NOT_A_TAXON] if sample_table.has_samples_in_rows else []
    unused_columns = {metadata.group, "", *taxon_columns} - {design_options.subject, *design_options.modeled_columns}
    abundances = retained_values.tocsc()
    del retained_values
    cohort = Cohort(
        abundances=abundances,
        totals=totals,
        membership=_build_membership(features, len(taxa)),
        taxon_ranks=np.array([taxon.rank for taxon in taxa]),
        metadata=table.loc[:, ~table.columns.isin(unused_columns)],
        is_case=is_case,
        case_name=" and ".join(sorted(groups[is_case].unique())),
        control_name=" and ".join(sorted(groups[~is_case].unique())),
    )
    empty_mask = cohort.sample_feature_counts == 0
    if empty_mask.any():
        empty_samples = format_list(table.index[empty_mask], 5)
        log_warning(f"Excluded {format_count(empty_mask.sum(), 'sample')} with no microbial reads: {empty_samples}.")
    excluded_sample_counts = {
        "absent from the metadata": sample_table.unmatched_sample_count,
        "outside the subset": int((~subset_mask).sum()),
        "neither case nor control": int((subset_mask & (signs == 0)).sum()),
        "without microbial reads": int(empty_mask.sum()),
    }
    cohort = cohort.select_samples(~empty_mask)
    return CohortFile(file_name, cohort, design_options, features, taxa, is_rescaled, excluded_sample_counts)


def _is_above_genus(taxon: Taxon, name_resolver: NameResolver) -> bool:
    if taxon.taxid:
        return name_resolver.taxon_resolver.taxonomy.get_rank(taxon.taxid) not in ("genus", "species")
    return taxon.rank == "genus" and "g__" not in taxon.label and "__" in taxon.label
