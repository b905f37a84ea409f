"""The sensitivity and specificity of the leak check, on folds that were not used to select its thresholds."""

import tempfile
from pathlib import Path
from unittest.mock import patch

import microbelink as ml
from microbelink.models.registry import MODELS, PUBLISHED_MODELS
from microbelink.similarity.profiles import compute_gaussian_kernel

SEED = 7
MODEL_NAMES = ("ensemble", *(model.name for model in PUBLISHED_MODELS))
KERNEL_MODEL_NAMES = ("katzhmda", "lrlshmda", "birwhmda", "ngrhmda", "pbhmda", "bdsilp", "cmfhmda", "grnmfhmda")
_LEAK_FREE_PREFIX = "fair-"
_KERNEL_LEAK_PREFIX = "kernel-"
_SCORE_LEAK_PREFIX = "once-"
_PREFIX_BY_COLUMN = {
    "fair": _LEAK_FREE_PREFIX,
    "full Gaussian kernels": _KERNEL_LEAK_PREFIX,
    "fitted once, on all the data": _SCORE_LEAK_PREFIX,
}


def _make_leak_free_model(model_name):
    """Return an unmodified subclass of the built-in `model_name`, so that it is checked as an external model."""
    return type(model_name, (MODELS[model_name],), {"name": _LEAK_FREE_PREFIX + model_name})


def _make_kernel_leak_model(model_name, full_data):
    """Return a subclass of `model_name` whose Gaussian kernels come from `full_data`, as in much published code."""
    disease_kernel = compute_gaussian_kernel(full_data.matrix)
    microbe_kernel = compute_gaussian_kernel(full_data.matrix.T)

    def score(self, data):
        def get_full_kernel(profiles):
            if profiles.shape == data.shape:
                indices = [full_data.diseases.find_index(node_name) for node_name in data.diseases.names]
                return disease_kernel[indices][:, indices]
            indices = [full_data.microbes.find_index(node_name) for node_name in data.microbes.names]
            return microbe_kernel[indices][:, indices]

        with patch(f"microbelink.models.published.{model_name}.compute_gaussian_kernel", get_full_kernel):
            return MODELS[model_name].score(self, data)

    return type(model_name, (MODELS[model_name],), {"name": _KERNEL_LEAK_PREFIX + model_name, "score": score})


def _make_score_leak_model(model_name, full_data):
    """Return a model class that returns, in every fold, the scores of `model_name` fitted on `full_data`."""
    scores = ml.fit(full_data, model_name).scores()

    def score(self, data):
        return scores.loc[data.diseases.names, data.microbes.names]

    return type(model_name, (ml.Model,), {"name": _SCORE_LEAK_PREFIX + model_name, "score": score})


def _format_flagged_count(evaluation, prefix):
    """Return how many models with `prefix` are flagged in `evaluation`, followed by the misclassified ones."""
    labels = [label for label in evaluation.leak_checks["model"].unique() if label.startswith(prefix)]
    flagged_labels = [label for label in labels if label in evaluation.suspect_models]
    if prefix == _LEAK_FREE_PREFIX:
        misclassified_labels = flagged_labels
        qualifier = ""
    else:
        misclassified_labels = [label for label in labels if label not in flagged_labels]
        qualifier = "not "
    count_text = f"{len(flagged_labels)} of {len(labels)}"
    if misclassified_labels:
        model_names = ", ".join(label.removeprefix(prefix) for label in misclassified_labels)
        count_text += f" ({qualifier}{model_names})"
    return count_text


def _evaluate_models(data, models):
    """Return the evaluations of `models` on `data`, by input type: as classes, and as score files."""
    with tempfile.TemporaryDirectory() as directory:
        split_directory = Path(directory, "splits")
        score_directories = [Path(directory, model.name) for model in models]
        ml.write_splits(split_directory, data, seed=SEED)
        for model, score_directory in zip(models, score_directories, strict=True):
            ml.write_scores(score_directory, split_directory, model, data)
        return {
            "class": ml.evaluate(data, models, splits=split_directory),
            "files": ml.evaluate(data, [], splits=split_directory, scores=score_directories),
        }


def build_table():
    """Return a row per dataset and input type, with the number of flagged models for each type of leak."""
    rows = []
    for source in ("hmdad", "disbiome-benchmark", "atlas"):
        data = ml.load(source)
        models = [_make_leak_free_model(model_name) for model_name in MODEL_NAMES]
        models += [_make_kernel_leak_model(model_name, data) for model_name in KERNEL_MODEL_NAMES]
        models += [_make_score_leak_model(model_name, data) for model_name in MODEL_NAMES]
        for input_type, evaluation in _evaluate_models(data, models).items():
            counts = {column: _format_flagged_count(evaluation, prefix) for column, prefix in _PREFIX_BY_COLUMN.items()}
            rows.append({"data": source, "as": input_type} | counts)
    return rows
