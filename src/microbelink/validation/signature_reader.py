"""Read a signature, which is a weight per taxon, from a list, a tool's result or a saved contrast."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.data.name_resolution import NameSource, NameTables, read_name_tables
from microbelink.data.views import NEAR_TAXON
from microbelink.evidence_synthesis.cohorts import MEASURED_RANKS
from microbelink.io import saved_contrast
from microbelink.io.raw_table import RawTable, convert_frame_to_raw_table
from microbelink.io.results.effect_direction import build_positive_group_error
from microbelink.io.results.table import RESULT_COLUMN_ROLES, ReadOptions, WeightReadOptions, normalize_header
from microbelink.io.values import convert_signs_to_directions
from microbelink.matching.study import ResultStudy, get_signs, read_result_study
from microbelink.matching.taxon_names import compute_taxon_weights
from microbelink.stats.significance import NULL_AUC
from microbelink.utils.errors import AmbiguityError, InputError, format_count, require_choice

USED = "used"
NOT_SIGNIFICANT = "not significant"
_WEIGHT_ROLE = "weight"
_WEIGHT_HEADERS = ("weight", "weights")
_MIN_NET_WEIGHT_FRACTION = 1e-9


class WeightedSignature(NamedTuple):
    """A signature, and the outcome of each row that it was read from.

    Attributes:
        study: The input, as `match` reads it.
        taxa: A row per input row, with its resolution, its `weight` and its `outcome`.
        weights: The nonzero weight of each genus and species, by taxid. A positive weight means higher in cases.
        description: A sentence on how the input was read.
    """

    study: ResultStudy
    taxa: pd.DataFrame
    weights: pd.Series
    description: str


def _convert_weight_mapping(source: NameSource) -> NameSource:
    """Return `source` as a table with directions and weights if it maps taxa to numbers, and otherwise unchanged."""
    if not isinstance(source, Mapping | pd.Series):
        return source
    weights = pd.Series(source)
    is_taxid_list = weights.index.equals(pd.RangeIndex(len(weights)))
    if is_taxid_list or not pd.api.types.is_numeric_dtype(weights):
        return source
    values = weights.to_numpy(float, na_value=0)
    columns = {"microbe": weights.index, "direction": convert_signs_to_directions(values), _WEIGHT_ROLE: values}
    return NameTables([convert_frame_to_raw_table(pd.DataFrame(columns), "the list")], "the list")


def _convert_saved_contrast(raw_table: RawTable) -> RawTable:
    """Return `raw_table` as a plain result if it is a saved contrast, whose directions need no interpretation."""
    header_index = raw_table.find_header(lambda row: saved_contrast.FORMAT_VERSION_COLUMN in row)
    if header_index is None:
        return raw_table
    rows = saved_contrast.read_contrast(raw_table.to_frame(header_index), raw_table.name).table
    if rows["study"].nunique() > 1:
        raise InputError(f"{raw_table.name} holds {rows['study'].nunique():,} saved contrasts. Give one at a time.")
    table = rows[["microbe", "taxid", "direction", "effect", "p_value", "q_value"]]
    if rows["measured"].all():
        table = table.assign(effect=rows["effect"] - NULL_AUC)
    else:
        table = table.assign(significant=rows["significant"])
    return convert_frame_to_raw_table(table.dropna(axis=1, how="all"), raw_table.name)


def _find_weight_header(raw_tables: list[RawTable]) -> str | None:
    """Return the header of a column of `raw_tables` that is named "weight", or None."""
    for raw_table in raw_tables:
        header_index = raw_table.find_header(lambda row: any(normalize_header(cell) in _WEIGHT_HEADERS for cell in row))
        if header_index is not None:
            return next(cell for cell in raw_table.rows[header_index] if normalize_header(cell) in _WEIGHT_HEADERS)
    return None


def _read_weighted_study(tables: NameTables, data: Dataset, read_options: ReadOptions) -> ResultStudy:
    """Return `read_result_study` for `tables`, `data` and `read_options`. Without a test, every row is a hit."""
    try:
        return read_result_study(tables, data, read_options, for_report=False)
    except AmbiguityError as error:
        if list(error.choices.values()) != [{"all_rows": True}]:
            raise
        return read_result_study(tables, data, replace(read_options, all_rows=True), for_report=False)


def _require_weight_orientation(study: ResultStudy, weight_header: str) -> None:
    """Raise AmbiguityError unless the group in which the weights in `weight_header` of `study` are positive is known.

    A column named "weight" is by definition positive in the cases, unless its values could be unsigned importances.
    """
    if normalize_header(weight_header) not in _WEIGHT_HEADERS:
        study.require_orientation()
    elif not study.is_oriented and not (study.taxa["effect"] < 0).any():
        problem = f"No weight in {study.name} is negative, so the weights may be importances, which have no direction."
        raise build_positive_group_error(problem, weight_header)


def _classify_rows(taxa: pd.DataFrame) -> np.ndarray:
    """Return for each row of `taxa` the first reason for which it is not part of the signature, or `USED`."""
    masks_by_outcome = {
        NOT_SIGNIFICANT: ~taxa["significant"],
        "not resolved": taxa["taxid"].isna(),
        "only a near match": taxa["taxon_match"] == NEAR_TAXON,
        "not a genus or species": ~taxa["rank"].isin(MEASURED_RANKS),
        "no direction": get_signs(taxa) == 0,
        "no weight": ~np.isfinite(taxa["weight"]) | (taxa["weight"] == 0),
    }
    return np.select(list(masks_by_outcome.values()), list(masks_by_outcome), USED)


def _average_weights_by_taxid(taxa: pd.DataFrame) -> pd.Series:
    """Return the mean weight of the rows of `taxa` for each taxid, without the taxa whose weights cancel."""
    terms = taxa["weight"] * compute_taxon_weights(taxa)
    taxids = taxa["taxid"].astype("str")
    weights = terms.groupby(taxids).sum()
    return weights[weights.abs() > _MIN_NET_WEIGHT_FRACTION * terms.abs().groupby(taxids).sum()]


def _describe_input(study: ResultStudy, format_name: str, weight_header: str | None) -> str:
    """Return sentences on how `study` was read: as any `format_name`, with the weights in any `weight_header`."""
    source_text = f"{study.name}: read as {format_name}." if format_name else study.result.description
    weight_text = "1 if higher in cases and -1 if lower"
    if weight_header is not None:
        weight_text = f"from {weight_header!r}, and positive if higher in cases"
    return (
        f"{source_text} Rows selected: {study.taxa['significant'].sum():,} of {len(study.taxa):,} "
        f"({study.result.significance_criterion}). A taxon's weight is {weight_text}."
    )


def read_signature(source: NameSource, data: Dataset, read_options: ReadOptions) -> WeightedSignature:
    """Return the signature in `source`, with its names resolved against `data`.

    The significant rows have weights of 1 or -1, or those in the column that is named "weight" or has that role in
    `read_options`.

    Raises:
        AmbiguityError: The direction of the effects is not stated.
        InputError: No row is significant, or none has a direction.
    """
    raw_tables, source_name = read_name_tables(_convert_weight_mapping(source), "microbe")
    tables = NameTables([_convert_saved_contrast(raw_table) for raw_table in raw_tables], source_name)
    columns = dict(read_options.columns)
    for role in columns:
        require_choice("column role", role, [*RESULT_COLUMN_ROLES, _WEIGHT_ROLE])
    weight_header = columns.pop(_WEIGHT_ROLE, None)
    if {"effect", "ratio"}.isdisjoint(columns):
        weight_header = weight_header or _find_weight_header(tables.raw_tables)
    elif weight_header is not None:
        raise InputError("`columns` selects both a weight and an effect. Give only the weight.")

    if weight_header is None:
        study = read_result_study(tables, data, read_options, for_report=False)
        study.require_orientation()
        row_weights = get_signs(study.taxa).astype(float)
    else:
        weight_options = replace(WeightReadOptions(**vars(read_options)), columns=columns | {"effect": weight_header})
        study = _read_weighted_study(tables, data, weight_options)
        _require_weight_orientation(study, weight_header)
        row_weights = study.taxa["effect"].to_numpy(float)
    if not study.taxa["significant"].any():
        raise InputError(
            f"None of the {format_count(len(study.taxa), 'row')} of {study.name} is significant "
            f"({study.result.significance_criterion}), so the signature is empty. Raise `threshold`, or list the taxa."
        )
    if not get_signs(study.taxa).any():
        raise InputError(
            f"{study.name} has no directions. Add a column 'direction' with 'increased' or 'decreased' in the cases, "
            "or a column 'weight' that is positive for the taxa that are higher in the cases."
        )

    taxa = study.taxa.assign(weight=row_weights)
    taxa["outcome"] = _classify_rows(taxa)
    used_mask = taxa["outcome"] == USED
    weights = _average_weights_by_taxid(taxa[used_mask])
    taxa.loc[used_mask & ~taxa["taxid"].astype("str").isin(weights.index), "outcome"] = "listed in both directions"
    taxa["weight"] = taxa["weight"].where(taxa["outcome"] == USED)
    format_name = "" if study.is_oriented and not isinstance(source, Mapping | pd.Series) else "a list"
    if any(raw_table.has_header(saved_contrast.FORMAT_VERSION_COLUMN) for raw_table in raw_tables):
        format_name = "a saved contrast"
    return WeightedSignature(study, taxa, weights, _describe_input(study, format_name, weight_header))
