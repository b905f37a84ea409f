"""Perturbations of a training set, to which a leak-free model and a leaky model respond differently."""

from dataclasses import replace

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.data.nodes import Nodes
from microbelink.evaluation.fold_input import FoldInput
from microbelink.evaluation.splits import Fold


def _replace_training_data(fold_input: FoldInput, training: Dataset) -> FoldInput:
    """Return `fold_input` with the same queries on `training`."""
    new_diseases = fold_input.network.diseases.entries[training.shape[0] :]
    return replace(fold_input, training=training, network=training.with_nodes(new_diseases))


def shuffle_links(fold: Fold, seed: int) -> FoldInput:
    """Return the input of `fold` with the microbes permuted among the training findings of each site.

    The counts by disease, microbe and site are nearly unchanged. Findings that become held-out pairs are dropped.
    `seed` initializes the random number generator.
    """
    fold_input = fold.fold_input
    training = fold.training
    site_codes, _ = pd.factorize(training.findings.get_text_column("site"))
    random_keys = np.random.default_rng(seed).random(len(site_codes))
    permutation = np.empty(len(site_codes), int)
    permutation[np.argsort(site_codes, kind="stable")] = np.lexsort((random_keys, site_codes))
    findings = training.tables.observations.take(training.findings.observation_indices)
    findings = replace(findings, microbe=findings.microbe[permutation], label=findings.label[permutation])

    shape = fold_input.network.shape
    query_indices, microbe_indices = fold.target_indices
    held_out_cells = np.ravel_multi_index((fold_input.disease_indices[query_indices], microbe_indices), shape)
    shuffled_pairs = (training.network.disease_indices, training.network.microbe_indices[permutation])
    held_out_mask = np.isin(np.ravel_multi_index(shuffled_pairs, shape), held_out_cells)
    tables = replace(training.tables, observations=findings.take(np.flatnonzero(~held_out_mask)))
    return _replace_training_data(fold_input, replace(training, tables=tables))


def _permute_nodes(
    network_nodes: Nodes, table_nodes: Nodes, table_indices: np.ndarray, permutation: np.ndarray
) -> tuple[Nodes, Nodes, np.ndarray]:
    """Reorder `network_nodes` by `permutation`, while the name at each index stays the same.

    Returns:
        The new values of `network_nodes`, `table_nodes` and `table_indices`, which maps the former to the latter.
    """
    entries = list(table_nodes.entries)
    new_names = dict(zip(network_nodes.names[permutation], network_nodes.names, strict=True))
    for index in table_indices.tolist():
        entries[index] = {**entries[index], "name": new_names[entries[index]["name"]]}
    user_similarity = network_nodes.user_similarity
    if user_similarity is not None:
        user_similarity = user_similarity.rename(index=new_names, columns=new_names)
    permuted_indices = table_indices[permutation]
    return Nodes([entries[index] for index in permuted_indices], user_similarity), Nodes(entries), permuted_indices


def permute_node_names(fold_input: FoldInput, seed: int) -> tuple[FoldInput, np.ndarray]:
    """Give every training node of `fold_input` another node's name and index, and preserve its links and ID.

    `seed` initializes the permutations.

    Returns:
        The permuted input, and the new column index of each microbe.
    """
    training = fold_input.training
    disease_count, microbe_count = training.shape
    rng = np.random.default_rng(seed)
    disease_permutation = rng.permutation(disease_count)
    microbe_permutation = rng.permutation(microbe_count)
    diseases, table_diseases, disease_table_indices = _permute_nodes(
        training.diseases, training.tables.diseases, training.disease_table_indices, disease_permutation
    )
    microbes, table_microbes, microbe_table_indices = _permute_nodes(
        training.microbes, training.tables.microbes, training.microbe_table_indices, microbe_permutation
    )
    permuted_training = replace(
        training,
        tables=replace(training.tables, diseases=table_diseases, microbes=table_microbes),
        diseases=diseases,
        microbes=microbes,
        disease_table_indices=disease_table_indices,
        microbe_table_indices=microbe_table_indices,
    )
    new_row_indices = np.append(disease_permutation.argsort(), np.arange(disease_count, fold_input.network.shape[0]))
    permuted_input = replace(
        _replace_training_data(fold_input, permuted_training),
        disease_indices=new_row_indices[fold_input.disease_indices],
    )
    return permuted_input, microbe_permutation.argsort()
