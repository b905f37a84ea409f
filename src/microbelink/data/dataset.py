"""The Dataset: the three tables, and the findings and the network that are derived from them."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from microbelink.data import views
from microbelink.data.finding_table import FindingTable
from microbelink.data.import_log import ImportLog
from microbelink.data.network import AssociationNetwork
from microbelink.data.nodes import Nodes
from microbelink.data.tables import Contrasts, Observations, Studies, Tables
from microbelink.io.designs import CASE_CONTROL
from microbelink.ontology.resolver import NameResolver
from microbelink.utils.errors import InputError, format_list
from microbelink.utils.limits import require_network_size

FilterCondition: TypeAlias = str | pd.Series | np.ndarray | None


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """The studies, their contrasts and their observations, as `microbelink.load` returns them.

    A finding is a significant observation that a paper reports, in a contrast whose design counts as evidence.
    The network's nodes, `diseases` and `microbes`, are those with a finding. The tables may contain more.

    Attributes:
        tables: The studies, contrasts and observations.
        diseases: The rows of the network.
        microbes: The columns of the network.
        disease_table_indices: The index of each of `diseases` in `tables.diseases`.
        microbe_table_indices: The index of each of `microbes` in `tables.microbes`.
        name_resolver: The resolver that mapped the labels to nodes.
        import_log: The sources, the excluded rows and the filters.
        keep_names: Whether each label is a separate node, as written.
        designs: The designs that count as evidence. With `keep_names`, the others give links without a direction.
        exact: Whether a disease excludes its subtypes.
    """

    tables: Tables
    diseases: Nodes
    microbes: Nodes
    disease_table_indices: np.ndarray
    microbe_table_indices: np.ndarray
    name_resolver: NameResolver
    import_log: ImportLog
    keep_names: bool = False
    designs: tuple[str, ...] = (CASE_CONTROL,)
    exact: bool = False

    @classmethod
    def from_tables(
        cls, tables: Tables, name_resolver: NameResolver, import_log: ImportLog, **settings: Any
    ) -> "Dataset":
        """Return the Dataset whose network contains the diseases and microbes of `tables` that have a finding.

        The Dataset stores `name_resolver` and `import_log`. `settings` are passed to its constructor.
        """
        unfiltered_data = cls(
            tables=tables,
            diseases=tables.diseases,
            microbes=tables.microbes,
            disease_table_indices=np.arange(len(tables.diseases)),
            microbe_table_indices=np.arange(len(tables.microbes)),
            name_resolver=name_resolver,
            import_log=import_log,
            **settings,
        )
        disease_degrees, microbe_degrees = unfiltered_data.network.degrees
        data = unfiltered_data.select_nodes(disease_degrees > 0, microbe_degrees > 0)
        require_network_size(*data.shape)
        return data

    def __repr__(self) -> str:
        disease_count, microbe_count = self.shape
        finding_count = len(self.network.disease_indices)
        return f"<Dataset: {disease_count} diseases, {microbe_count} microbes, {finding_count} findings>"

    def __getstate__(self) -> dict[str, Any]:
        """Return the fields without the cached properties, which worker processes recompute."""
        state = {field.name: getattr(self, field.name) for field in fields(self)}
        state["import_log"] = self.import_log.provenance_log
        return state

    @property
    def settings(self) -> dict[str, Any]:
        """The values of `keep_names`, `designs` and `exact`, by name."""
        return {"keep_names": self.keep_names, "designs": self.designs, "exact": self.exact}

    @property
    def studies(self) -> pd.DataFrame:
        """A table with one row per paper or cohort, including its most specific available reference."""
        return views.build_studies_frame(self.tables)

    @property
    def contrasts(self) -> pd.DataFrame:
        """A table with one row per pair of groups that a study compares at a site, of any design."""
        return views.build_contrasts_frame(self.tables)

    @property
    def observations(self) -> pd.DataFrame:
        """A table with one row per taxon in a contrast, whether significant or not."""
        return views.build_observations_frame(self.tables)

    @property
    def records(self) -> pd.DataFrame:
        """A table with one row per finding. It is a copy: to apply changes, pass the modified table to `load`."""
        records = views.build_records_frame(self.tables, self.findings.observation_indices, self.findings.signs)
        records.attrs = self.settings | {"sources": self.import_log.sources}
        return records

    @cached_property
    def findings(self) -> FindingTable:
        """The observations that count as findings, with their studies, sites and directions."""
        return FindingTable(self.tables, self.designs, self.keep_names)

    @cached_property
    def network(self) -> AssociationNetwork:
        """The links that the findings make between `diseases` and `microbes`."""
        row_by_disease = _invert_indices(self.disease_table_indices, len(self.tables.diseases))
        column_by_microbe = _invert_indices(self.microbe_table_indices, len(self.tables.microbes))
        rows = row_by_disease[self.tables.contrasts.disease[self.findings.contrast_indices]]
        columns = column_by_microbe[self.tables.observations.microbe[self.findings.observation_indices]]
        return AssociationNetwork(self.shape, rows, columns)

    @property
    def shape(self) -> tuple[int, int]:
        """The number of diseases and the number of microbes in the network."""
        return len(self.diseases), len(self.microbes)

    @property
    def matrix(self) -> np.ndarray:
        """The read-only adjacency matrix of 0 and 1, with a row per disease and a column per microbe."""
        return self.network.matrix

    @property
    def pools_subtypes(self) -> bool:
        """Whether a disease includes the studies of its subtypes."""
        return not (self.exact or self.keep_names)

    def without_subtype_pooling(self, exact: bool = True) -> "Dataset":
        """Return a Dataset in which a disease excludes its subtypes, or this Dataset if `exact` is False."""
        return self._unpooled_dataset if exact and self.pools_subtypes else self

    @cached_property
    def _unpooled_dataset(self) -> "Dataset":
        return replace(self, exact=True)

    def filter(
        self, studies: FilterCondition = None, contrasts: FilterCondition = None, observations: FilterCondition = None
    ) -> "Dataset":
        """Select the observations that satisfy every condition.

        A condition is a query such as `"year <= 2018"`, or a boolean mask with one value per row of its table.

        Args:
            studies: A condition on the `studies` table.
            contrasts: A condition on the `contrasts` table.
            observations: A condition on the `observations` table.

        Returns:
            The filtered Dataset, with the provenance and the similarities of this one.

        >>> print(ml.load("atlas").filter(studies="year <= 2018").studies["year"].max())
        2018
        """
        tables = self.tables
        contrast_indices = tables.observations.contrast
        observation_mask = np.ones(len(tables.observations), bool)
        descriptions = []
        for table_name, condition, table_indices in (
            ("studies", studies, tables.contrasts.study[contrast_indices]),
            ("contrasts", contrasts, contrast_indices),
            ("observations", observations, np.arange(len(tables.observations))),
        ):
            if condition is None:
                continue
            row_mask = _evaluate_condition(getattr(self, table_name), condition, table_name)
            # The DataFrames omit the studies and contrasts that have no observation.
            _, row_indices = np.unique(table_indices, return_inverse=True)
            observation_mask &= row_mask[row_indices]
            description = condition if isinstance(condition, str) else f"{row_mask.sum()} of {len(row_mask)}"
            descriptions.append(f"{table_name}: {description}")
        if not observation_mask.any():
            raise InputError(f"No observation satisfies the filter ({format_list(descriptions)}).")

        excluded_counts = Counter(tables.contrasts.origin[contrast_indices[~observation_mask]])
        import_log = self.import_log.with_excluded_rows(excluded_counts, "filtered out")
        import_log = replace(import_log, filters=[*import_log.filters, *descriptions])
        filtered_tables = tables.select_observations(np.flatnonzero(observation_mask))
        filtered_data = Dataset.from_tables(filtered_tables, self.name_resolver, import_log, **self.settings)
        return filtered_data.with_similarities([self])

    def with_similarities(self, datasets: Collection["Dataset"]) -> "Dataset":
        """Return this Dataset with the first user-supplied similarity that `datasets` have for each axis."""
        nodes_by_axis = {}
        for axis in ("diseases", "microbes"):
            for dataset in datasets:
                similarity = getattr(dataset, axis).user_similarity
                if similarity is not None:
                    nodes_by_axis[axis] = replace(getattr(self, axis), user_similarity=similarity)
                    break
        return self._replace_nodes(**nodes_by_axis) if nodes_by_axis else self

    def _replace_nodes(self, **changes: Any) -> "Dataset":
        """Return a copy with the field `changes`, which shares `findings` because they affect only the nodes."""
        data = replace(self, **changes)
        vars(data)["findings"] = self.findings
        return data

    def select_findings(self, finding_mask: np.ndarray) -> "Dataset":
        """Return a Dataset with the findings in `finding_mask` and no other observation, over the same nodes."""
        # An observation that is no finding has index -1, which selects the appended False.
        observation_mask = np.append(finding_mask, False)[self.findings.index_by_observation]
        tables = self.tables.select_observations(np.flatnonzero(observation_mask))
        subset = replace(self, tables=tables, import_log=self.import_log.provenance_log)
        # Leave-one-out takes thousands of subsets, so these cached properties are set instead of recomputed.
        vars(subset)["network"] = self.network.select_edges(finding_mask)
        vars(subset.findings)["contrast_indices"] = self.findings.contrast_indices[finding_mask]
        return subset

    def select_nodes(self, disease_mask: np.ndarray, microbe_mask: np.ndarray) -> "Dataset":
        """Return the same findings over `disease_mask` and `microbe_mask`, which must include every linked node."""
        return self._replace_nodes(
            diseases=self.diseases.select_nodes(disease_mask),
            microbes=self.microbes.select_nodes(microbe_mask),
            disease_table_indices=self.disease_table_indices[disease_mask],
            microbe_table_indices=self.microbe_table_indices[microbe_mask],
        )

    def with_nodes(
        self, diseases: Sequence[Mapping[str, Any]] = (), microbes: Sequence[Mapping[str, Any]] = ()
    ) -> "Dataset":
        """Return the same findings, with the entries in `diseases` and `microbes` appended as unlinked nodes."""
        if not diseases and not microbes:
            return self
        table_diseases, disease_indices = self.tables.diseases.add_missing_entries(diseases)
        table_microbes, microbe_indices = self.tables.microbes.add_missing_entries(microbes)
        return self._replace_nodes(
            tables=replace(self.tables, diseases=table_diseases, microbes=table_microbes),
            diseases=self.diseases.with_entries(diseases),
            microbes=self.microbes.with_entries(microbes),
            disease_table_indices=np.append(self.disease_table_indices, disease_indices),
            microbe_table_indices=np.append(self.microbe_table_indices, microbe_indices),
        )

    def with_study(
        self, study_id: str, row: int, columns: np.ndarray, signs: np.ndarray, site: str | None
    ) -> "Dataset":
        """Return this Dataset with one additional case-control study.

        Args:
            study_id: The id of the study, which is also the name of its source.
            row: The network row of its disease.
            columns: The network columns of the microbes that it reports.
            signs: The direction of each of `columns`: 1, -1, or 0 for none.
            site: Its body site, or None.
        """
        tables = self.tables
        contrast = Contrasts.from_columns(
            1,
            study=len(tables.studies),
            disease=self.disease_table_indices[row],
            site=site or "",
            source=study_id,
            origin=study_id,
        )
        observations = Observations.from_columns(
            len(columns), contrast=len(tables.contrasts), microbe=self.microbe_table_indices[columns], sign=signs
        )
        extended_tables = replace(
            tables,
            studies=Studies.concatenate([tables.studies, Studies.from_columns(1, id=study_id)]),
            contrasts=Contrasts.concatenate([tables.contrasts, contrast]),
            observations=Observations.concatenate([tables.observations, observations]),
        )
        return replace(self, tables=extended_tables)


def _evaluate_condition(table: pd.DataFrame, condition: FilterCondition, table_name: str) -> np.ndarray:
    """Return a mask of the rows of `table` that satisfy `condition`. A missing value counts as False.

    `table_name` identifies the table in error messages.
    """
    try:
        mask = pd.Series(table.eval(condition, engine="python") if isinstance(condition, str) else condition)
    except (SyntaxError, NameError, TypeError, ValueError) as error:
        raise InputError(f"Cannot filter the {table_name} by {condition!r} ({error}).") from error
    if len(mask) != len(table) or not pd.api.types.is_bool_dtype(mask):
        raise InputError(
            f"A filter of the {table_name} must give one boolean per row: expected {len(table):,} booleans, "
            f"got {len(mask):,} values of dtype {mask.dtype}."
        )
    return mask.to_numpy(bool, na_value=False)


def _invert_indices(indices: np.ndarray, length: int) -> np.ndarray:
    """Return the position in `indices` of each integer below `length`, or -1 where it is absent."""
    inverse = np.full(length, -1)
    inverse[indices] = np.arange(len(indices))
    return inverse
