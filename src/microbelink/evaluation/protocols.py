"""The evaluation protocols, their options, and the default protocol for a Dataset."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from microbelink.data.dataset import Dataset
from microbelink.data.loader import require_findings
from microbelink.datasets.catalog import BENCHMARK_SOURCES
from microbelink.evaluation.cohort_protocol import build_cohort_splits
from microbelink.evaluation.splits import (
    DEFAULT_FOLD_COUNT,
    build_pair_splits,
    build_time_splits,
    generate_study_splits,
)
from microbelink.evidence_synthesis.cohorts import find_cohort_sites
from microbelink.utils.errors import InputError, require_at_least, require_choice

COHORT_PROTOCOL = "cohort"
PROTOCOLS = ("loocv", "kfold", "new-disease", "new-microbe", "study", "time", COHORT_PROTOCOL)
DEFAULT_CUTOFF = 2018
_MIN_NAMED_STUDY_COUNT = 20
_MIN_NAMED_STUDY_FRACTION = 0.5
"""The fraction of findings that must have a named study for "study" to be the default protocol."""


def select_default_protocol(data: Dataset) -> str:
    """Return the default protocol for `data`.

    It is "study" if `data` names enough studies, "cohort" if it has only cohorts, and otherwise "kfold". The
    benchmarks always use "kfold", the protocol of their papers.
    """
    if not len(data.network.disease_indices):
        return COHORT_PROTOCOL if find_cohort_sites(data) else "kfold"
    # A DataFrame or a similarity file may be listed together with the benchmark that it belongs to.
    built_in_sources = {source["name"] for source in data.import_log.sources if "citation" in source}
    if data.keep_names and len(built_in_sources) == 1 and built_in_sources <= BENCHMARK_SOURCES:
        return "kfold"
    named_mask = data.findings.named_study_mask
    named_study_count = len(np.unique(data.findings.study_indices[named_mask]))
    if named_study_count < _MIN_NAMED_STUDY_COUNT or named_mask.mean() < _MIN_NAMED_STUDY_FRACTION:
        return "kfold"
    return "study" if any(generate_study_splits(data, fold_count=None, repeat_count=1, seed=0)) else "kfold"


class ProtocolConfig(NamedTuple):
    """The options that determine the splits of a Dataset."""

    protocol: str
    folds: int | None = None
    repeats: int = 1
    cutoff: int | None = None
    seed: int = 0

    @classmethod
    def from_options(
        cls, data: Dataset, protocol: str | None, folds: int | None, repeats: int, cutoff: int | None, seed: int
    ) -> "ProtocolConfig":
        """Validate the options of `evaluate`, and return them with the defaults for `data` filled in.

        `protocol`, `folds`, `repeats`, `cutoff` and `seed` have the same meaning as in `evaluate`.
        """
        protocol = protocol or select_default_protocol(data)
        require_choice("protocol", protocol, PROTOCOLS)
        require_at_least("folds", folds, 2)
        require_at_least("repeats", repeats, 1)
        require_at_least("seed", seed, 0)
        if cutoff is not None and protocol != "time":
            raise InputError(f"`cutoff={cutoff}` requires `protocol='time'`, but the protocol is {protocol!r}.")
        if protocol in ("time", "loocv") and (repeats > 1 or folds):
            raise InputError(f"`protocol={protocol!r}` has one fixed set of splits. Omit `repeats` and `folds`.")
        if protocol == COHORT_PROTOCOL and repeats > 1:
            raise InputError(f"`protocol={protocol!r}` does not support `repeats={repeats}`. Omit `repeats`.")
        if folds is None and protocol in ("study", "kfold"):
            folds = DEFAULT_FOLD_COUNT
        if cutoff is None and protocol == "time":
            cutoff = DEFAULT_CUTOFF
        return cls(protocol, folds, repeats, cutoff, seed)

    def build_splits(self, data: Dataset) -> Sequence[Any]:
        """Return the splits of `data` under this protocol."""
        if self.protocol == COHORT_PROTOCOL:
            return build_cohort_splits(data, self.folds, self.seed)
        data = require_findings(data)
        if self.cutoff is not None:
            return build_time_splits(data, self.cutoff)
        if self.protocol != "study":
            return build_pair_splits(data, self.protocol, self.folds, self.repeats, self.seed)
        splits = list(generate_study_splits(data, self.folds, self.repeats, self.seed))
        if not splits:
            raise InputError(
                "The study protocol needs studies that report new links to the taxa of other studies, and this data "
                "has none. Give each finding its study or PMID, or use `protocol='kfold'`."
            )
        return splits


def label_splits(splits: Sequence[Any]) -> list[tuple[str, Any]]:
    """Return each of `splits` with its fold name, such as "fold-01". Numbers are zero-padded to the same width."""
    digit_count = len(str(len(splits)))
    return [(f"fold-{fold_number:0{digit_count}}", split) for fold_number, split in enumerate(splits, 1)]
