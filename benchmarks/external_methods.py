"""Two external methods, evaluated through the public interfaces. They need `implicit`, and Rscript on the PATH."""

import subprocess
import tempfile
from pathlib import Path

import microbelink as ml

EXAMPLES_DIRECTORY = Path(__file__).parents[1] / "docs" / "examples"
ALS_MODEL_SPEC = f"{EXAMPLES_DIRECTORY / 'als.py'}:ALS"


def evaluate_all_methods(data, protocol, **options):
    """Return the evaluation on `data` of every built-in model, the class `als`, and the R script's scores as `svd`.

    `protocol` and `options` are passed to `ml.write_splits`.
    """
    with tempfile.TemporaryDirectory() as directory:
        split_directory = Path(directory, "splits")
        score_directory = Path(directory, "svd")
        ml.write_splits(split_directory, data, protocol, **options)
        subprocess.run(["Rscript", EXAMPLES_DIRECTORY / "svd.R", split_directory, score_directory], check=True)
        evaluation = ml.evaluate(data, ["all", ALS_MODEL_SPEC], splits=split_directory, scores=score_directory)
    if evaluation.suspect_models:
        print(f"Suspected of a leak under {protocol}: {evaluation.suspect_models}")
    return evaluation
