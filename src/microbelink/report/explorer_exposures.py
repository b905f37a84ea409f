"""The exposures in the explorer: their associations in stool, and the diseases in which each is common."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.datasets.exposures import EXPOSURE_SOURCES, load_bundled_effects, load_exposure_catalog
from microbelink.evidence_synthesis.confounders import get_common_exposures, load_available_effects
from microbelink.evidence_synthesis.exposures import build_exposure_table, compute_significant_signs, get_exposure_label
from microbelink.report.table_serialization import serialize_table

_LIST_HEADINGS = {
    "exposure": "Exposure",
    "kind": "Kind",
    "tested": "Taxa tested",
    "increased": "Increased",
    "decreased": "Decreased",
}
_EFFECT_HEADINGS = {
    "exposure": "Exposure",
    "microbe": "Microbe",
    "taxon_rank": "Taxonomic rank",
    "direction": "With the exposure",
    "correlation": "Correlation",
    "q_value": "q",
    "participants": "Subjects",
}
_DOWNLOADED_COLUMNS = ("taxid", "correlation_low", "correlation_high")


def _count_taxa(effects: pd.DataFrame) -> pd.DataFrame:
    """Return each exposure in `effects` with its kind and its numbers of tested, increased and decreased taxa."""
    signs = compute_significant_signs(effects)
    indicators = pd.DataFrame({"tested": 1, "increased": signs > 0, "decreased": signs < 0})
    counts = indicators.groupby(effects["exposure"].to_numpy()).sum()
    table = load_exposure_catalog()[["kind"]].join(counts, how="inner")
    order = (table["increased"] + table["decreased"]).sort_values(ascending=False, kind="stable").index
    return table.loc[order].rename_axis("exposure").reset_index()


def _group_diseases_by_exposure(data: Dataset, disease_names: Iterable[str]) -> dict[str, list[tuple[str, str]]]:
    """Return, by exposure, each of `disease_names` in `data` in which it is common, with its label there."""
    indices_by_name = {name: index for index, name in enumerate(data.tables.diseases.names)}
    diseases_by_exposure = defaultdict(list)
    for disease_name in disease_names:
        for exposure, sign in get_common_exposures(data, indices_by_name[disease_name]).items():
            diseases_by_exposure[exposure].append((disease_name, get_exposure_label(exposure, sign)))
    return diseases_by_exposure


def _describe_source(exposure: str) -> str:
    source = EXPOSURE_SOURCES[str(load_exposure_catalog().loc[exposure, "source"])]
    return f"These are associations, from {source.version} ({source.citation}). {source.caveat}"


def build_explorer_exposures(data: Dataset, disease_names: Iterable[str]) -> dict[str, Any]:
    """Return the JSON data of the exposures that are available for `data`, whose diseases are `disease_names`.

    Only significant associations are included, which are a small part of those tested.
    """
    effects = load_available_effects(data)
    if effects is None:
        effects = load_bundled_effects()
    counts = _count_taxa(effects)
    significant_effects = build_exposure_table(effects[compute_significant_signs(effects) != 0])
    diseases_by_exposure = _group_diseases_by_exposure(data, disease_names)
    return {
        "catalog": [
            {
                "name": exposure,
                "label": get_exposure_label(exposure, 1),
                "source": _describe_source(exposure),
                "diseases": diseases_by_exposure[exposure],
            }
            for exposure in counts["exposure"]
        ],
        "counts": serialize_table(counts, _LIST_HEADINGS),
        "effects": serialize_table(significant_effects[[*_EFFECT_HEADINGS, *_DOWNLOADED_COLUMNS]], _EFFECT_HEADINGS),
    }
