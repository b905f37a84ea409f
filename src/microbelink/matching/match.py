"""The public functions `match` and `match_details`, which compare a user's study with the evidence."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from microbelink.cohort.metadata import TableSource
from microbelink.data.loader import DataLike
from microbelink.data.name_resolution import NameSource
from microbelink.io.results.table import ReadOptions
from microbelink.matching.options import ComparisonOptions, MatchRequest, SampleDesignOptions
from microbelink.matching.pipeline import run_match_pipeline
from microbelink.matching.result import Match
from microbelink.matching.taxon_sets import TaxonSetSource, read_user_sets
from microbelink.models.registry import DEFAULT_MODEL, ModelLike


def match_details(
    taxa: NameSource,
    data: DataLike = "atlas",
    disease: str | None = None,
    site: str | None = None,
    top: int | None = 20,
    *,
    metadata: TableSource | None = None,
    group: str | None = None,
    subject: str | None = None,
    adjust: str | Sequence[str] | None = None,
    block: str | None = None,
    subset: Mapping[str, str | Sequence[str]] | None = None,
    method: str | None = None,
    prior: bool = False,
    exclude_study: str | Sequence[str] | None = None,
    taxonomy: TableSource | None = None,
    taxon_sets: TaxonSetSource | None = None,
    threshold: float = 0.05,
    covariate: str | None = None,
    case: str | Sequence[str] | None = None,
    control: str | Sequence[str] | None = None,
    tool: str | None = None,
    all_rows: bool = False,
    reverse: bool = False,
    positive: str | None = None,
    new_disease: bool = False,
    columns: Mapping[str, str] | None = None,
    model: ModelLike = DEFAULT_MODEL,
    parameters: Mapping[str, Any] | None = None,
    exact: bool = False,
    seed: int = 0,
    for_report: bool = False,
) -> Match:
    """Compare a study with the evidence, and return every table of the result.

    Args:
        taxa: A path, a list of names, or a DataFrame with `microbe` or `taxid`, and `direction`. With `metadata`, a
            table of abundances.
        data: The evidence, as for `load`.
        disease: The disease to give verdicts and suggestions for. It need not have a study.
        site: The body site of the samples. By default it is inferred from the taxa.
        top: The maximum number of diseases and of suggestions, or None or 0 for all.
        metadata: A table of the samples, or a Series of their groups.
        group: The group column of `metadata`. A Series needs none.
        subject: The subject column of `metadata`. Repeated samples count once, and a subject in both groups is a pair.
        adjust: The columns of `metadata` to adjust for. A sample that lacks a value is excluded, with a warning.
        block: The column of `metadata` with the pairs, families or batches within which the groups are compared.
        subset: The samples to test, such as `{"sample_type": "stool"}`.
        method: The test for abundances: "rank" (the default), "linda" or "ancombc2".
        prior: Whether `q_informed`, which is weighted by the evidence on `disease`, defines significance.
        exclude_study: The PMIDs, DOIs or BioProjects of studies to exclude from the evidence and the prior.
        taxonomy: A table that maps OTU or ASV ids to taxa, if the abundances have no taxon names.
        taxon_sets: Further sets for `Match.enrichment`: a GMT file, or a mapping of set names to names or taxids.
        threshold: The false discovery rate or, for a result without q values, the largest significant P value.
        covariate: The contrast or covariate to use, if the result has several.
        case: The groups that are the cases, if their names do not identify them.
        control: The groups that are the controls, if their names do not identify them.
        tool: The tool that wrote the result. By default it is detected from the columns.
        all_rows: Whether every row is significant, for a result that has statistics but no significance column.
        reverse: Whether to invert every direction.
        positive: "cases" or "controls": the group in which an effect is positive, if the result names no groups.
        new_disease: Whether `disease` is absent from both the data and the vocabulary.
        columns: The header to use for each role, such as `{"q": "FDR"}`.
        model: The model that computes the suggestions.
        parameters: The parameters of `model`.
        exact: Whether to exclude the disease's subtypes from its evidence.
        seed: The seed of the permutations and of any subsampling of reads.
        for_report: Whether to refuse a result with more rows than an HTML report holds, before resolving its names.

    Returns:
        A `Match`, which computes each table on first access.

    >>> result = ml.match_details(["Fusobacterium nucleatum", "Parvimonas micra", "Gemella morbillorum"], site="gut")
    >>> result.diseases["disease"][0]
    'Colorectal Neoplasms'
    """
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
    sample_design_options = SampleDesignOptions(
        metadata=metadata,
        taxonomy=taxonomy,
        group=group,
        subject=subject,
        adjust=adjust,
        block=block,
        subset=subset,
        method=method,
    )
    comparison_options = ComparisonOptions(
        disease=disease,
        new_disease=new_disease,
        site=site,
        exclude_study=exclude_study,
        exact=exact,
        prior=prior,
        model=model,
        parameters={} if parameters is None else parameters,
        top=top,
        taxon_sets=None if taxon_sets is None else read_user_sets(taxon_sets),
        seed=seed,
    )
    return run_match_pipeline(
        taxa, data, MatchRequest(read_options, sample_design_options, comparison_options, case, control, for_report)
    )


def match(
    taxa: NameSource,
    data: DataLike = "atlas",
    disease: str | None = None,
    site: str | None = None,
    top: int | None = 20,
    **options: Any,
) -> pd.DataFrame:
    """Rank diseases by their similarity to a list of taxa or, given a `disease`, classify each taxon.

    `match_details` also returns suggestions and the resolution of each name.

    Args:
        taxa: A path, a list of names, or a DataFrame, as for `match_details`.
        data: The evidence, as for `load`.
        disease: The disease to give verdicts for.
        site: The body site of the samples. By default it is inferred from the taxa.
        top: The maximum number of diseases, or None or 0 for all.
        options: Further keyword arguments of `match_details`.

    Returns:
        A row per disease or, given a `disease`, a row per taxon with its verdict.

    >>> ml.match(["Fusobacterium nucleatum"], disease="colorectal cancer")["verdict"].tolist()
    ['known']
    """
    return match_details(taxa, data, disease, site, top, **options).table
