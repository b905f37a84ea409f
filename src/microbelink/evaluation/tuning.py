"""The `tune` function, which searches a model's parameters on inner splits and reports on an outer test set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.data.description import build_provenance
from microbelink.data.loader import DataLike, require_findings
from microbelink.evaluation.metrics import METRICS, STRATA, compute_hits_at_k, compute_pair_metrics, select_stratum
from microbelink.evaluation.particle_swarm import minimize_with_swarm
from microbelink.evaluation.protocols import COHORT_PROTOCOL, ProtocolConfig
from microbelink.evaluation.runner import compute_model_ranks, compute_ranks, limit_jobs_to_memory
from microbelink.evaluation.similarity_leakage import require_leak_free_similarity
from microbelink.evaluation.splits import DEFAULT_FOLD_COUNT, Split
from microbelink.models.base import Model
from microbelink.models.registry import ModelLike, build_models, parse_parameter_name
from microbelink.utils.errors import (
    ConvergenceError,
    InputError,
    require_at_least,
    require_choice,
    require_items,
    require_type,
)
from microbelink.utils.logs import track_progress
from microbelink.utils.parallel import TaskMapper, open_worker_pool

TOP_10_MISSES = "top10"
"""The PRWHMDA paper's fitness, which is the number of held-out pairs outside their disease's top 10."""
_INNER_TEST_YEARS = 2
_PARAMETER_DECIMALS = 9


@dataclass(frozen=True)
class Objective:
    """The metric to optimize, and the stratum of the pairs that it is computed on."""

    metric: str = TOP_10_MISSES
    stratum: str = "all"

    def __post_init__(self) -> None:
        require_choice("metric", self.metric, (TOP_10_MISSES, *METRICS))
        require_choice("stratum", self.stratum, STRATA)

    @property
    def cost_sign(self) -> int:
        """The factor that converts a fitness to a cost, and a cost to a fitness."""
        return 1 if self.metric == TOP_10_MISSES else -1

    def compute_fitness(self, ranks: pd.DataFrame) -> float:
        """Return the metric over the pairs of `ranks` that are in the stratum."""
        stratum_ranks = select_stratum(ranks, self.stratum)
        if stratum_ranks.empty:
            raise InputError(f"No held-out pair is in `stratum={self.stratum!r}` under this protocol.")
        if self.metric == TOP_10_MISSES:
            return float((1 - compute_hits_at_k(stratum_ranks, 10)).sum())
        return float(compute_pair_metrics(stratum_ranks)[self.metric].mean())


@dataclass(frozen=True)
class Tuning:
    """The result of `tune`. Pass its `model` to `fit` or `evaluate`."""

    model: Model
    """The model with the best parameters."""
    trace: pd.DataFrame
    """The best fitness on the inner splits after each generation. It is optimistically biased, so report `summary`."""
    summary: pd.DataFrame
    """The metrics of the initial and the tuned parameters on the outer test set."""
    provenance: dict[str, Any]

    @property
    def parameters(self) -> dict[str, Any]:
        """The parameters of the tuned model."""
        return self.model.parameters


def _compute_cost(data: Dataset, task: tuple[Model, Sequence[Split], Objective]) -> float:
    """Return the cost of the model in `task` on its splits of `data`, or infinity if it does not converge."""
    model, splits, objective = task
    try:
        return objective.cost_sign * objective.compute_fitness(compute_model_ranks(data, model, splits))
    except ConvergenceError:
        return np.inf


def build_search_space(
    model: Model, fixed_names: Sequence[str], search_names: Sequence[str] | None
) -> dict[str, tuple[float, float]]:
    """Return the search interval of each parameter of `model` to tune.

    These are `search_names` or, by default, the parameters that the model declares as tuned, except `fixed_names`.
    """
    metadata_by_name = {field.name: field.metadata for field in fields(model)}
    intervals = {
        parameter_name: metadata["range"].search
        for parameter_name, metadata in metadata_by_name.items()
        if metadata.get("range") and metadata["range"].search
    }
    name_by_key = {parse_parameter_name(parameter_name): parameter_name for parameter_name in metadata_by_name}

    def resolve_names(names: Sequence[str]) -> list[str]:
        return [name_by_key.get(parse_parameter_name(parameter_name), parameter_name) for parameter_name in names]

    fixed_names = resolve_names(fixed_names)
    default_names = [
        parameter_name
        for parameter_name in intervals
        if metadata_by_name[parameter_name]["tuned"] and parameter_name not in fixed_names
    ]
    selected_names = resolve_names(search_names or ()) or default_names
    for parameter_name in selected_names:
        require_choice("parameter to search", parameter_name, intervals)
    if not selected_names:
        raise InputError(f"{model.name} has no parameter left to tune.")
    return {parameter_name: intervals[parameter_name] for parameter_name in selected_names}


def run_swarm(
    mapper: TaskMapper,
    model: Model,
    search_space: Mapping[str, tuple[float, float]],
    splits: Sequence[Split],
    objective: Objective,
    *,
    particle_count: int,
    generation_count: int,
    mutation_probability: float,
    seed: int,
    start_from_model: bool = True,
) -> tuple[Model, pd.DataFrame]:
    """Optimize a model's parameters with a particle swarm.

    Args:
        mapper: The worker pool, which holds the data.
        model: The model, whose other parameters stay fixed.
        search_space: The interval of each parameter to search.
        splits: The splits that each candidate is evaluated on.
        objective: The metric to optimize.
        particle_count: The size of the swarm.
        generation_count: The number of iterations.
        mutation_probability: The probability that a particle is reset to a random position in a generation.
        seed: The seed of the swarm.
        start_from_model: Whether one particle starts at the parameter values of `model`.

    Returns:
        The best model, and a table of the best fitness after each generation.
    """
    lower_bounds, upper_bounds = np.array(list(search_space.values()), float).T
    widths = upper_bounds - lower_bounds
    initial_position = None
    if start_from_model:
        initial_values = np.array([getattr(model, parameter_name) for parameter_name in search_space])
        initial_position = (initial_values - lower_bounds) / widths

    def build_candidate(position: np.ndarray) -> Model:
        parameters = {}
        for parameter_name, value in zip(search_space, (lower_bounds + position * widths).tolist(), strict=True):
            is_integer = isinstance(getattr(model, parameter_name), int)
            parameters[parameter_name] = round(value) if is_integer else round(value, _PARAMETER_DECIMALS)
        return replace(model, **parameters)

    with track_progress("Tuning", generation_count) as advance_progress:

        def compute_costs(positions: np.ndarray) -> np.ndarray:
            tasks = [(build_candidate(position), splits, objective) for position in positions]
            costs = np.array(list(mapper(_compute_cost, tasks)))
            advance_progress(1)
            return costs

        result = minimize_with_swarm(
            compute_costs,
            len(search_space),
            particle_count,
            generation_count,
            mutation_probability,
            seed,
            initial_position,
        )
    if not np.isfinite(result.best_costs[-1]):
        raise ConvergenceError(f"{model.name} did not converge with any of the parameters tried.")
    fitness = objective.cost_sign * np.array(result.best_costs)
    trace = pd.DataFrame({"generation": np.arange(1, generation_count + 1), "fitness": fitness})
    return build_candidate(result.best_position), trace


def _summarize_candidates(
    data: Dataset, candidates: Mapping[str, Model], split: Split, parameter_names: Sequence[str], stratum: str
) -> pd.DataFrame:
    """Return one row for each of `candidates`, with its `parameter_names` and its metrics on `split` in `stratum`.

    `split` is a split of `data`.
    """
    with open_worker_pool(data, 1) as mapper:
        ranks, _ = compute_ranks(mapper, candidates, [split], "Measuring")
    rows = []
    for label, candidate_ranks in ranks.groupby("model", sort=False):
        model = candidates[label]
        stratum_ranks = select_stratum(candidate_ranks, stratum)
        rows.append(
            {
                "model": model.name,
                "parameters": label,
                **{column_name: getattr(model, column_name) for column_name in parameter_names},
                "n": len(stratum_ranks),
                TOP_10_MISSES: Objective(TOP_10_MISSES, stratum).compute_fitness(candidate_ranks),
                **compute_pair_metrics(stratum_ranks).mean().to_dict(),
            }
        )
    return pd.DataFrame(rows)


def tune(
    data: DataLike = "atlas",
    model: ModelLike = "prwhmda",
    metric: str = TOP_10_MISSES,
    protocol: str | None = None,
    *,
    stratum: str = "all",
    parameters: Mapping[str, Any] | None = None,
    search: Sequence[str] | None = None,
    particles: int = 8,
    generations: int = 15,
    mutation: float = 0.1,
    folds: int | None = None,
    cutoff: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Tuning:
    """Tune a model by particle swarm optimization.

    A fifth of the studies, pairs or nodes (for "time", the studies after the cutoff) is held out first as the outer
    test set. The swarm runs `protocol` on the remaining data, and the result is evaluated on the outer test set.

    Args:
        data: The data, as for `fit`.
        model: The model, as for `fit`.
        metric: "top10", the PRWHMDA paper's number of misses, or any metric of `evaluate`.
        protocol: Any protocol of `evaluate` except "cohort".
        stratum: The pairs to compute the metric on: "all", "warm" or "cold".
        parameters: The parameter values to hold fixed.
        search: The parameters to vary. The default is those that the model declares as tuned.
        particles: The size of the swarm.
        generations: The number of iterations.
        mutation: The probability that a particle is reset to a random position in a generation.
        folds: The number of inner folds, as for `evaluate`.
        cutoff: The last training year of the "time" protocol, as for `evaluate`.
        seed: The seed of the folds and the swarm.
        jobs: The number of local processes. The default is one per core.
        scheduler: The address of a Dask scheduler to run on.

    Returns:
        The tuned model, the trace of the search, and the metrics on the outer test set.

    >>> ml.tune("hmdad", "prwhmda", "auc_disease", parameters={"xi": 0.3}, generations=3).parameters["xi"]
    0.3
    """
    require_type("parameters", parameters, Mapping, "{'alpha': 0.5}")
    require_type("search", search, list | tuple | set, "['alpha']")
    require_items("search", search, str, "['alpha']")
    require_at_least("particles", particles, 1)
    require_at_least("generations", generations, 1)
    if not 0 <= mutation <= 1:
        raise InputError(f"`mutation` must be from 0 to 1, not {mutation}.")
    objective = Objective(metric, stratum)
    (initial_model,) = build_models([model], parameters or {})
    search_space = build_search_space(initial_model, list(parameters or {}), search)
    data = require_findings(data)
    initial_model.validate_data(data)
    require_leak_free_similarity(data)
    protocol_config = ProtocolConfig.from_options(data, protocol, folds, repeats=1, cutoff=cutoff, seed=seed)
    if protocol_config.protocol == COHORT_PROTOCOL:
        raise InputError("`protocol='cohort'` holds out no pairs to tune on. It is supported only by evaluate.")

    outer_protocol = "kfold" if protocol_config.protocol == "loocv" else protocol_config.protocol
    outer_split = protocol_config._replace(protocol=outer_protocol, folds=DEFAULT_FOLD_COUNT).build_splits(data)[0]
    training = outer_split.build_fold(data).training
    inner_config = protocol_config
    if protocol_config.cutoff:
        inner_config = protocol_config._replace(cutoff=protocol_config.cutoff - _INNER_TEST_YEARS)
    inner_splits = inner_config.build_splits(training)

    job_count = limit_jobs_to_memory(data, [initial_model], jobs, scheduler)
    with open_worker_pool(training, job_count, scheduler) as mapper:
        tuned_model, trace = run_swarm(
            mapper,
            initial_model,
            search_space,
            inner_splits,
            objective,
            particle_count=particles,
            generation_count=generations,
            mutation_probability=mutation,
            seed=seed,
        )
    candidates = {"starting": initial_model, "tuned": tuned_model}
    summary = _summarize_candidates(data, candidates, outer_split, list(search_space), stratum)
    provenance = build_provenance(
        data,
        models={tuned_model.name: tuned_model.provenance_entry},
        protocol=protocol_config.protocol,
        metric=metric,
        stratum=stratum,
        particles=particles,
        generations=generations,
        mutation=mutation,
        folds=folds,
        cutoff=cutoff,
        seed=seed,
    )
    return Tuning(tuned_model, trace, summary, provenance)
