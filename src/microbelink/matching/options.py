"""The options of `match`, grouped by the pipeline step that uses them. Each group validates itself."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from microbelink.cohort.design import DesignOptions
from microbelink.cohort.metadata import TableSource
from microbelink.cohort.reader import SampleOptions
from microbelink.io.groups import GROUP_LABEL_TYPE
from microbelink.io.results.table import ReadOptions
from microbelink.matching.taxon_sets import UserTaxonSets
from microbelink.models.registry import DEFAULT_MODEL, ModelLike
from microbelink.utils.errors import InputError, format_list, require_at_least, require_items, require_type


def _reject_arguments(arguments: Mapping[str, Any], purpose: str) -> None:
    """Raise InputError if any of `arguments` is not None. `purpose` says where those parameters do apply."""
    names = [f"`{parameter_name}`" for parameter_name, value in arguments.items() if value is not None]
    if names:
        verb = "is" if len(names) == 1 else "are"
        raise InputError(f"{format_list(names)} {verb} {purpose}.")


@dataclass(frozen=True)
class SampleDesignOptions:
    """The samples and the design of a table of abundances. The fields are parameters of `match_details`.

    Raises:
        InputError: If a field has the wrong type, or `metadata` is None and another field is set.
    """

    metadata: TableSource | None = None
    taxonomy: TableSource | None = None
    group: str | None = None
    subject: str | None = None
    adjust: str | Sequence[str] | None = None
    block: str | None = None
    subset: Mapping[str, str | Sequence[str]] | None = None
    method: str | None = None

    def __post_init__(self) -> None:
        for name, table in (("metadata", self.metadata), ("taxonomy", self.taxonomy)):
            require_type(name, table, str | os.PathLike | pd.DataFrame | pd.Series, f"'{name}.tsv'")
        require_items("adjust", self.adjust, str | int, "['age', 'sex']")
        subset_example = "{'sample_type': 'stool', 'visit': ['1', '2']}"
        require_type("subset", self.subset, Mapping, subset_example)
        for values in (self.subset or {}).values():
            require_items("subset", values, GROUP_LABEL_TYPE, subset_example, list | tuple)
        if self.metadata is None:
            arguments = self.design_arguments | {"taxonomy": self.taxonomy}
            _reject_arguments(arguments, "for a table of abundances, which needs `metadata`")

    @property
    def design_arguments(self) -> dict[str, Any]:
        """The fields other than the two tables, by name. An empty value is None."""
        return {
            "group": self.group,
            "subject": self.subject,
            "adjust": self.adjust or None,
            "block": self.block,
            "subset": self.subset or None,
            "method": self.method,
        }

    @property
    def test_method(self) -> str:
        """`method` in lower case, or "rank" by default."""
        return (self.method or "rank").lower()

    def to_sample_options(self) -> SampleOptions | None:
        """Return the options for `read_cohort`, or None if there is no `metadata`."""
        if self.metadata is None:
            return None
        covariates = (self.adjust,) if isinstance(self.adjust, str | int) else tuple(self.adjust or ())
        design_options = DesignOptions(covariates, self.subject, self.block)
        return SampleOptions(self.metadata, self.group, self.taxonomy, self.subset or {}, design_options)


@dataclass(frozen=True)
class ComparisonOptions:
    """The evidence to compare a study with, and the outputs. The fields are parameters of `match_details`.

    Raises:
        InputError: If `top` or `seed` is negative, or `disease` is None and a field that depends on it is set.
    """

    disease: str | None = None
    new_disease: bool = False
    site: str | None = None
    exclude_study: str | Sequence[str] | None = None
    exact: bool = False
    prior: bool = False
    model: ModelLike = DEFAULT_MODEL
    parameters: Mapping[str, Any] = field(default_factory=dict)
    top: int | None = 20
    seed: int = 0
    taxon_sets: UserTaxonSets | None = None

    def __post_init__(self) -> None:
        require_at_least("top", self.top, 0)
        require_at_least("seed", self.seed, 0)
        require_type("parameters", self.parameters, Mapping, "{'alpha': 0.5}")
        if self.disease is None:
            arguments = {
                "prior": self.prior or None,
                "new_disease": self.new_disease or None,
                "parameters": self.parameters or None,
            }
            _reject_arguments(arguments, "for the comparison with one disease, which needs `disease`")


@dataclass(frozen=True)
class MatchRequest:
    """All options of one call of `match_details`.

    Attributes:
        read_options: How to read the study's file.
        samples: The samples and the design, if the file is a table of abundances.
        comparison: The evidence to compare the study with.
        case: The `case` argument before normalization, for the provenance record.
        control: The `control` argument before normalization, for the provenance record.
        for_report: Whether the row limit of a report applies to the study.

    Raises:
        InputError: If an option for a result table is combined with `samples.metadata`.
    """

    read_options: ReadOptions
    samples: SampleDesignOptions
    comparison: ComparisonOptions
    case: str | Sequence[str] | None = None
    control: str | Sequence[str] | None = None
    for_report: bool = False

    def __post_init__(self) -> None:
        if self.samples.metadata is not None:
            purpose = "for a differential abundance result"
            remedy = "For abundances, `group` names the compared column and `adjust` the covariates"
            _reject_arguments({"covariate": self.read_options.covariate}, f"{purpose}. {remedy}")
            remedy = "For abundances, `case` and `control` set the direction"
            _reject_arguments({"positive": self.read_options.positive}, f"{purpose}. {remedy}")
            remedy = "For abundances, `method` and `threshold` determine significance"
            arguments = {"tool": self.read_options.tool, "all_rows": self.read_options.all_rows or None}
            _reject_arguments(arguments, f"{purpose}. {remedy}")

    def build_query(self, study_name: str, site: str | None, input_format: str) -> dict[str, Any]:
        """Return the provenance record's query for the study `study_name`, read as `input_format`, at `site`."""
        taxon_sets = self.comparison.taxon_sets
        return {
            "taxa": study_name,
            "disease": self.comparison.disease,
            "site": site,
            "case": self.case,
            "control": self.control,
            **self.samples.design_arguments,
            **self.read_options.build_query(),
            "prior": self.comparison.prior,
            "read_as": input_format,
            **({} if taxon_sets is None else {"taxon_sets": taxon_sets.source_name}),
        }
