"""The catalog of exposures, and the bundled tables about them. `tools/build_exposures.py` builds their effects."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from microbelink.ontology.resolver import NameResolver

_TABLES_DIRECTORY = Path(__file__).with_name("tables")
EFFECTS_PATH = _TABLES_DIRECTORY / "exposure-effects.tsv.gz"
DMP_SOURCE = "dmp"
SIGN_BY_LEVEL = {"higher": 1, "lower": -1}


class ExposureSource(NamedTuple):
    """The description of a source of exposure effects, and the limitation that is shown with its results."""

    version: str
    citation: str
    caveat: str


EXPOSURE_SOURCES = {
    DMP_SOURCE: ExposureSource(
        "the Dutch Microbiome Project, table S3B",
        "Gacesa et al., Nature 2022",
        "The source is one cross-sectional population. A drug's associations include those of the disease that it "
        "treats, and of drugs that are taken with it.",
    ),
    "load": ExposureSource(
        "the shotgun training samples of the Microbial Load Predictor",
        "Nishijima et al., Cell 2024",
        "The correlations are of relative abundances, and are not adjusted for disease or drugs. A genus is the mean "
        "of its species' standardized log abundances.",
    ),
    "controls": ExposureSource(
        "the adult controls of the public stool cohorts",
        "Li et al., Gut Microbes 2023 (GMModels); Pasolli et al., Nature Methods 2017 (curatedMetagenomicData)",
        "The controls are few for effects this small, so a taxon with no change may still be associated.",
    ),
}


def _read_table(file_name: str) -> pd.DataFrame:
    return pd.read_csv(_TABLES_DIRECTORY / file_name, sep="\t", comment="#", dtype=str, keep_default_na=False)


@cache
def load_exposure_catalog() -> pd.DataFrame:
    """Return the kind, source, labels and synonyms of each exposure, indexed by its name."""
    return _read_table("exposures.tsv").set_index("exposure")


@cache
def load_disease_exposures() -> dict[str, dict[str, int]]:
    """Return, by the term key of a disease, its common exposures: 1 for one that is higher in it, and -1 for lower."""
    signs_by_term: dict[str, dict[str, int]] = {}
    for _, term, exposure, level in _read_table("disease-exposures.tsv").to_numpy():
        signs_by_term.setdefault(term, {})[exposure] = SIGN_BY_LEVEL[level]
    return signs_by_term


@cache
def load_bundled_effects() -> pd.DataFrame:
    """Return a row per taxon for microbial load, age, sex and BMI, with the pooled Fisher z and its test."""
    return pd.read_csv(EFFECTS_PATH, sep="\t")


def resolve_exact_taxids(labels: Iterable[str]) -> dict[str, int]:
    """Return the taxid of each of `labels`, except those that match no taxon or only an unclassified part of one."""
    resolver = NameResolver()
    resolutions = {label: resolver.resolve_taxon(label) for label in labels}
    return {label: int(match.id) for label, match in resolutions.items() if match.id and not match.is_near_match}
