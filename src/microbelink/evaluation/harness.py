"""The `evaluate` function, which runs models and baselines through a protocol."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.data.description import build_provenance
from microbelink.data.loader import DataLike, ensure_dataset
from microbelink.evaluation.bootstrap import build_interval_table
from microbelink.evaluation.cohort_protocol import COHORT_METRIC_SET
from microbelink.evaluation.leak_check import SUSPECT, LeakChecker, summarize_leak_checks
from microbelink.evaluation.manifest import Manifest
from microbelink.evaluation.metrics import PAIR_METRIC_SET, MetricSet
from microbelink.evaluation.protocols import COHORT_PROTOCOL, ProtocolConfig, label_splits
from microbelink.evaluation.runner import ScoreSource, compute_ranks, limit_jobs_to_memory
from microbelink.evaluation.score_files import ScoreFiles
from microbelink.evaluation.similarity_leakage import require_leak_free_similarity
from microbelink.models.base import Model
from microbelink.models.baselines import SitePopularity
from microbelink.models.cohort_baselines import COHORT_BASELINE_MODELS
from microbelink.models.registry import BASELINE_MODELS, DEFAULT_MODEL, MODELS, ModelLike, build_models
from microbelink.utils.errors import InputError, format_list, require_choice, require_items, require_type
from microbelink.utils.files import PathLike
from microbelink.utils.limits import RowLimit
from microbelink.utils.logs import log_warning
from microbelink.utils.parallel import open_worker_pool

_BUILT_IN_MODELS = MODELS | {baseline.name: baseline for baseline in COHORT_BASELINE_MODELS}
_REFERENCE_MODELS = ("wmghmda", "prwhmda")
_PRIMARY_METRIC_COLUMNS = ["low", "high", "against", "gain", "gain_low", "gain_high"]


@dataclass(frozen=True)
class Evaluation:
    """The result of `evaluate`. Its main table is `summary`."""

    ranks: pd.DataFrame
    """One row per model and held-out pair or, under the cohort protocol, per taxon that a held-out cohort tested."""
    elapsed_seconds: Mapping[str, float]
    """The time that each model spent fitting (or reading scores) and ranking, summed over workers."""
    controls: Sequence[str]
    """The labels of the baseline models."""
    provenance: dict[str, Any]
    leak_checks: pd.DataFrame
    """One row per check of each external model or score directory."""
    added_references: Sequence[str] = ()
    """The labels of the published methods that only `compare_published` added."""

    @property
    def metric_set(self) -> MetricSet:
        """The strata and metrics that the protocol reports."""
        return COHORT_METRIC_SET if self.provenance["protocol"] == COHORT_PROTOCOL else PAIR_METRIC_SET

    @property
    def suspect_models(self) -> list[str]:
        """The labels of the models that failed a leak check."""
        return [model for model, verdict in summarize_leak_checks(self.leak_checks).items() if verdict == SUSPECT]

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A table with one row per model and stratum. `n` counts held-out pairs over all repeats, or top-10 lists.

        The primary metrics have columns for their intervals and for their gain over the best baseline.
        """
        rows = []
        for (model, stratum), intervals in self.intervals.groupby(["model", "stratum"], sort=False):
            intervals_by_metric = intervals.set_index("metric")
            row = {
                "model": model,
                "protocol": self.provenance["protocol"],
                "stratum": stratum,
                "n": intervals["n"].iloc[0],
                **intervals_by_metric["value"].to_dict(),
                "seconds": self.elapsed_seconds[model],
            }
            if self.provenance["repeats"] > 1:
                row |= intervals_by_metric["sd"].add_suffix("_sd").to_dict()
            for metric in self.metric_set.primary_metrics:
                row |= intervals_by_metric.loc[metric, _PRIMARY_METRIC_COLUMNS].add_prefix(f"{metric}_").to_dict()
            rows.append(row)
        summary = pd.DataFrame(rows)
        if len(self.leak_checks):
            verdicts = summary["model"].map(summarize_leak_checks(self.leak_checks))
            summary.insert(summary.columns.get_loc("n") + 1, "leak_check", verdicts)
        return summary

    @cached_property
    def intervals(self) -> pd.DataFrame:
        """A table with one row per model, stratum and metric, compared with the best baseline."""
        return self.compare(self.controls)

    @property
    def headline_stratum(self) -> str | None:
        """The stratum to compare models in, or None if each rewards a model that only favours unlinked nodes."""
        protocol = self.provenance["protocol"]
        if protocol == COHORT_PROTOCOL:
            return "all"
        if self.ranks["warm"].any():
            return "warm"
        return "all" if protocol in ("study", "time") else None

    @cached_property
    def reference_gains(self) -> pd.DataFrame:
        """The rows of `compare` for the primary metrics, against each of WMGHMDA and PRWHMDA that is evaluated."""
        metrics = self.metric_set.primary_metrics
        tables = [self.compare(name) for name in _REFERENCE_MODELS if name in self.elapsed_seconds]
        gains = pd.concat(tables or [self.intervals.head(0)], ignore_index=True)
        excluded_models = [*self.controls, *self.added_references]
        compared_mask = ~gains["model"].isin(excluded_models) & (gains["model"] != gains["against"])
        return gains[compared_mask & gains["metric"].isin(metrics)].reset_index(drop=True)

    @cached_property
    def by_site(self) -> pd.DataFrame:
        """The rows of `intervals` for the primary metrics, computed within each body site of the held-out data."""
        tables = [
            build_interval_table(ranks, self.controls, self.provenance["seed"], self.metric_set).assign(site=site)
            for site, ranks in self.ranks.groupby("site")
        ]
        table = pd.concat(tables or [self.intervals.head(0).assign(site="")], ignore_index=True)
        primary_mask = table["metric"].isin(self.metric_set.primary_metrics)
        return table.loc[primary_mask, ["site", *self.intervals.columns]].reset_index(drop=True)

    def compare(self, rivals: str | Sequence[str]) -> pd.DataFrame:
        """Compute each model's paired gain over the best of some reference models.

        Args:
            rivals: The labels of the reference models, which must be among those evaluated.

        Returns:
            One row per model, stratum and metric, with 95% bootstrap intervals over diseases or projects.

        >>> result = ml.evaluate("hmdad", ["prwhmda", "katzhmda"])
        >>> gains = result.compare("katzhmda").query("model == 'prwhmda' and stratum == 'warm'").set_index("metric")
        >>> bool(gains.loc["auc_disease", "gain_low"] > 0)
        True
        """
        require_items("rivals", rivals, str, "['katzhmda']", Iterable)
        baselines = [rivals] if isinstance(rivals, str) else rivals
        for baseline in baselines:
            require_choice("model", baseline, self.elapsed_seconds)
        return build_interval_table(self.ranks, baselines, self.provenance["seed"], self.metric_set)


def _format_label(source: ScoreSource, all_sources: Sequence[ScoreSource]) -> str:
    """Return the name of `source`, with the parameters that distinguish it from the same model in `all_sources`."""
    if not isinstance(source, Model):
        return source.name
    same_models = [
        other_source
        for other_source in all_sources
        if isinstance(other_source, type(source)) and other_source.name == source.name
    ]
    differences = [
        f"{parameter_name}={value}"
        for parameter_name, value in source.parameters.items()
        if any(other_source.parameters.get(parameter_name) != value for other_source in same_models)
    ]
    return f"{source.name}({', '.join(differences)})" if differences else source.name


def _label_sources(sources: Sequence[ScoreSource]) -> dict[str, ScoreSource]:
    """Return the distinct `sources`, each under a unique label."""
    sources_by_label: dict[str, ScoreSource] = {}
    for source in sources:
        label = _format_label(source, sources)
        # The name of a built-in model is reserved for that model.
        reserved_labels = {
            model_name for model_name, model_type in _BUILT_IN_MODELS.items() if model_type is not type(source)
        }
        while label in reserved_labels or sources_by_label.get(label, source) != source:
            label += "'"
        sources_by_label[label] = source
    return sources_by_label


def _select_baseline_types(data: Dataset, protocol: str) -> Sequence[type[Model]]:
    """Return the classes of the baselines that apply to `data` under `protocol`."""
    if protocol == COHORT_PROTOCOL:
        return COHORT_BASELINE_MODELS
    return [baseline for baseline in BASELINE_MODELS if data.findings.sites or baseline is not SitePopularity]


def _build_models_with_baselines(
    models: ModelLike | Sequence[ModelLike], baseline_types: Sequence[type[Model]], parameters: Mapping[str, Any]
) -> list[Model]:
    """Return instances of `models`, with "all" expanded, followed by any of `baseline_types` that they lack.

    The instances are configured with `parameters`.
    """
    model_arguments: Sequence[ModelLike] = [models] if isinstance(models, str | Model | type) else models
    requested_models: list[ModelLike] = []
    for model in model_arguments:
        if str(model).lower() == "all":
            requested_models.extend(
                model_name for model_name, model_type in MODELS.items() if model_type not in BASELINE_MODELS
            )
        else:
            requested_models.append(model)
    requested_types = {type(model) for model in build_models(requested_models, {})}
    missing_baselines = [baseline for baseline in baseline_types if baseline not in requested_types]
    return build_models([*requested_models, *missing_baselines], parameters)


def _build_missing_reference_models(data: Dataset, models: Sequence[Model]) -> list[Model]:
    """Return those of `_REFERENCE_MODELS` that `models` lack and that can be fitted to `data`, with their defaults."""
    model_types = {type(model) for model in models}
    references = []
    for reference in build_models(_REFERENCE_MODELS, {}):
        if type(reference) in model_types:
            continue
        try:
            reference.validate_data(data)
            reference.require_memory(data)
        except InputError as error:
            log_warning(f"There is no comparison with {reference.name}: {error}")
        else:
            references.append(reference)
    return references


def _require_options_match_manifest(manifest: Manifest, **options: Any) -> None:
    """Raise InputError if one of `options` is neither None nor the value in `manifest`."""
    stored_options = manifest.protocol_config._asdict()
    conflicts = [
        f"`{parameter_name}={value!r}`"
        for parameter_name, value in options.items()
        if value not in (None, stored_options[parameter_name])
    ]
    if conflicts:
        raise InputError(
            f"The splits in {manifest.directory} were not generated with {format_list(conflicts)}. "
            "Omit the options that conflict with their manifest."
        )


def evaluate(
    data: DataLike | None = None,
    models: ModelLike | Sequence[ModelLike] = DEFAULT_MODEL,
    protocol: str | None = None,
    *,
    parameters: Mapping[str, Any] | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    cutoff: int | None = None,
    splits: PathLike | None = None,
    scores: PathLike | Sequence[PathLike] = (),
    leak_check: bool = True,
    compare_published: bool = False,
    seed: int | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    rank_row_limits: Sequence[RowLimit] = (),
) -> Evaluation:
    """Evaluate models, and the scores of other programs, on held-out data, and compare them with the baselines.

    Args:
        data: The data, as for `load`. The default is the atlas or, with `splits`, the built-in data that the splits
            were generated from.
        models: Model names, "all", "FILE.py:Class", or subclasses or instances of `Model`.
        protocol: One of "study", "kfold", "loocv", "new-disease", "new-microbe", "time" and "cohort". The default is
            "study" if the data identifies 20 studies, and "kfold" for the two benchmarks and other data.
        parameters: Model parameters such as `{"alpha": 0}`, or `{"wmghmda.gamma": 0.2}` for one model.
        folds: The number of folds. The default is 5 for "study" and "kfold". By default, new nodes are held out one
            at a time, or in 10 groups in a large network, and projects are held out one at a time.
        repeats: The number of times to draw the folds. The default is 1.
        cutoff: The last training year of the "time" protocol. The default is 2018.
        splits: A directory from `write_splits`, which then determines the protocol, folds, repeats, cutoff and seed.
            A different value for one of these is refused.
        scores: One directory per external method, with its scores for those splits.
        leak_check: Whether to check each external model and score directory for leakage of the held-out data.
        compare_published: Whether to add WMGHMDA and PRWHMDA to `models`, for `Evaluation.reference_gains`.
        seed: The seed of the folds and the bootstrap intervals. The default is 0.
        jobs: The number of local processes. The default is one per core.
        scheduler: The address of a Dask scheduler to run on.
        rank_row_limits: The limits of a file format on the rows of `Evaluation.ranks`, which are checked before any
            model is fitted.

    Returns:
        The ranks, metrics, intervals and leak checks of every model.

    >>> summary = ml.evaluate("hmdad", "katzhmda", "loocv").summary
    >>> print(*summary.loc[0, ["model", "stratum", "n"]], summary.loc[0, "auc_global"].round(4))
    katzhmda all 450 0.8382
    """
    require_type("parameters", parameters, Mapping, "{'alpha': 0.5}")
    require_items("models", models, str | Model | type, "['wmghmda', 'katzhmda']", Iterable)
    require_items("scores", scores, str | os.PathLike, "['scores']", Iterable)
    score_directories = [scores] if isinstance(scores, str | os.PathLike) else scores
    if splits is not None:
        manifest = Manifest.from_directory(splits)
        _require_options_match_manifest(
            manifest, protocol=protocol, folds=folds, repeats=repeats, cutoff=cutoff, seed=seed
        )
        protocol_config = manifest.protocol_config
        data = manifest.load_data(data)
        data_splits = manifest.rebuild_splits(data)
    elif score_directories:
        raise InputError("`scores` requires `splits`, the directory of the splits that the scores were computed from.")
    else:
        data = ensure_dataset("atlas" if data is None else data)
        repeat_count = 1 if repeats is None else repeats
        protocol_config = ProtocolConfig.from_options(data, protocol, folds, repeat_count, cutoff, seed or 0)
        data_splits = protocol_config.build_splits(data)
    require_leak_free_similarity(data)
    if any(source["name"] == "starter" for source in data.import_log.sources):
        log_warning("The starter data contains the two papers' predictions, so metrics computed on it are not valid.")

    baseline_types = _select_baseline_types(data, protocol_config.protocol)
    model_instances = _build_models_with_baselines(models, baseline_types, parameters or {})
    for model in model_instances:
        model.validate_data(data)
    references = _build_missing_reference_models(data, model_instances) if compare_published else []
    if references:
        # The baselines stay last.
        model_instances = sorted([*model_instances, *references], key=lambda model: type(model) in baseline_types)

    fold_names = [fold_name for fold_name, _ in label_splits(data_splits)]
    file_sources = [ScoreFiles.from_directory(directory, fold_names) for directory in score_directories]
    for score_files in file_sources:
        if protocol_config.protocol == COHORT_PROTOCOL and not score_files.has_directions:
            log_warning(f"{score_files.name} has no 'direction' column, so the literature's directions are used.")

    sources = _label_sources([*file_sources, *model_instances])
    for row_limit in rank_row_limits:
        row_limit.require_row_count(len(sources) * sum(split.count_targets(data) for split in data_splits))
    baseline_labels = [label for label, source in sources.items() if type(source) in baseline_types]
    external_sources = {
        label: source for label, source in sources.items() if type(source) not in _BUILT_IN_MODELS.values()
    }
    job_count = limit_jobs_to_memory(data, model_instances, jobs, scheduler)
    with open_worker_pool(data, job_count, scheduler) as mapper:
        ranks, elapsed_seconds = compute_ranks(mapper, sources, data_splits, fast_labels=baseline_labels)
        leak_checker = LeakChecker(mapper, protocol_config, data_splits, ranks, baseline_labels)
        leak_checks = leak_checker.run_checks(external_sources if leak_check else {})

    provenance = build_provenance(
        data,
        models={label: source.provenance_entry for label, source in sources.items()},
        protocol=protocol_config.protocol,
        splits=len(data_splits),
        repeats=protocol_config.repeats,
        cutoff=protocol_config.cutoff,
        seed=protocol_config.seed,
    )
    ranks = ranks.replace({"site": {"": np.nan}})
    reference_labels = [reference.name for reference in references]
    return Evaluation(ranks, elapsed_seconds, baseline_labels, provenance, leak_checks, reference_labels)
