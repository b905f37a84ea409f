"""The public functions `validate_signature` and `validation_details`."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from microbelink.data.exclusion import exclude_studies, find_studies
from microbelink.data.loader import DataLike, ensure_dataset
from microbelink.data.name_resolution import NameSource
from microbelink.io.results.table import ReadOptions
from microbelink.utils.errors import InputError, require_at_least
from microbelink.validation.pipeline import ValidationRequest, run_validation_pipeline
from microbelink.validation.result import Validation


def validation_details(
    signature: NameSource,
    disease: str,
    data: DataLike = "atlas",
    site: str | None = None,
    *,
    specimen: str | None = None,
    exclude_study: str | Sequence[str] | None = None,
    exact: bool = False,
    threshold: float = 0.05,
    covariate: str | None = None,
    case: str | Sequence[str] | None = None,
    control: str | Sequence[str] | None = None,
    tool: str | None = None,
    all_rows: bool = False,
    reverse: bool = False,
    positive: str | None = None,
    columns: Mapping[str, str] | None = None,
    seed: int = 0,
) -> Validation:
    """Estimate the AUC of a signature in each public cohort of a disease, and return every table of the result.

    A subject's score is the weighted sum of the standardized ranks of the signature's taxa. Its AUC is estimated from
    each cohort's summary statistics. Cohorts that the signature seems to come from are excluded, with a warning.

    Args:
        signature: A path or a DataFrame with a list, a tool's result or a saved contrast, or a mapping of taxa to
            directions or weights. A positive weight means higher in the cases.
        disease: The disease, which includes its subtypes.
        data: The data, as for `load`. "cohorts" needs no download.
        site: The body site. The default is the one with most cohorts of the disease.
        specimen: The specimen of the cohorts to use, such as "stool" or "biopsy".
        exclude_study: The PMIDs, DOIs or BioProjects of studies to exclude, such as the signature's sources.
        exact: Whether to exclude the disease's subtypes.
        threshold: The largest significant q value or, for a result without q values, P value.
        covariate: The contrast or covariate to use, if the result has several.
        case: The groups that are the cases, if their names do not identify them.
        control: The groups that are the controls, if their names do not identify them.
        tool: The tool that wrote the result. By default it is detected from the columns.
        all_rows: Whether every row is significant, for a result that has statistics but no significance column.
        reverse: Whether to invert every direction.
        positive: "cases" or "controls": the group in which an effect is positive, if the result names no groups.
        columns: The header to use for each role, as for `match_details`. The role "weight" selects the weights.
        seed: The seed of the random signatures.

    Returns:
        A `Validation`, with the AUC per cohort, pooled, and in other diseases.

    >>> result = ml.validation_details({"Parvimonas": 2, "Fusobacterium": 1, "Roseburia": -1}, "CRC", "cohorts")
    >>> result.pooled["signature"].tolist()
    ['given', 'ensemble']
    """
    if not isinstance(disease, str):
        raise InputError(f"`disease` must be the name of a disease, not a value of type {type(disease).__name__}.")
    require_at_least("seed", seed, 0)
    read_options = ReadOptions.from_arguments(
        case,
        control,
        columns,
        threshold=threshold,
        covariate=covariate,
        reverse=reverse,
        tool=tool,
        all_rows=all_rows,
        positive=positive,
    )
    query = {"disease": disease, "specimen": specimen, "case": case, "control": control, **read_options.build_query()}
    dataset = ensure_dataset(data)
    dataset = exclude_studies(dataset, find_studies(dataset, exclude_study)).without_subtype_pooling(exact)
    request = ValidationRequest(disease, site, specimen, read_options, seed, query)
    return run_validation_pipeline(signature, dataset, request)


def validate_signature(
    signature: NameSource, disease: str, data: DataLike = "atlas", site: str | None = None, **options: Any
) -> pd.DataFrame:
    """Estimate the AUC of a signature in each public cohort of a disease, from the cohorts' summary statistics.

    `validation_details` also returns the pooled AUC, the AUC in other diseases and the outcome of each name.

    Args:
        signature: A path, a DataFrame or a mapping, as for `validation_details`.
        disease: The disease, which includes its subtypes.
        data: The data, as for `load`. "cohorts" needs no download.
        site: The body site. The default is the one with most cohorts of the disease.
        options: Further keyword arguments of `validation_details`.

    Returns:
        A row per cohort, starting with `study`, `n_cases`, `n_controls`, `taxa_measured`, `auc`, `auc_low` and
        `auc_high`. The AUC is missing where no taxon of the signature was measured.

    >>> table = ml.validate_signature({"Parvimonas": "up", "Fusobacterium": "up"}, "CRC", "cohorts")
    >>> bool(table["auc"].median() > 0.6)
    True
    """
    return validation_details(signature, disease, data, site, **options).cohorts
