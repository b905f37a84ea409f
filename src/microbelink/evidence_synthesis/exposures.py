"""Queries for the stool taxa that are associated with an exposure, such as a drug, a nutrient or age."""

from typing import Any

import numpy as np
import pandas as pd

from microbelink.data.description import build_provenance
from microbelink.datasets import dutch_microbiome
from microbelink.datasets.downloads import PINNED_FILES
from microbelink.datasets.exposures import DMP_SOURCE, EXPOSURE_SOURCES, load_bundled_effects, load_exposure_catalog
from microbelink.evidence_synthesis.stool import EXPOSURE_SITE, is_stool_site
from microbelink.io.values import convert_signs_to_directions
from microbelink.ontology.resolver import NameResolver
from microbelink.ontology.taxonomy import load_bundled_taxonomy
from microbelink.ontology.text import normalize_key
from microbelink.stats.significance import NOMINAL_ALPHA, Z_95
from microbelink.utils.errors import InputError, format_count, require_at_least, require_choice
from microbelink.utils.logs import log_warning


def compute_significant_signs(effects: pd.DataFrame) -> np.ndarray:
    """Return the sign of each row of the exposure `effects`, or 0 where its q value is above 0.05."""
    return np.where(effects["q_value"] <= NOMINAL_ALPHA, np.sign(effects["fisher_z"]), 0).astype(int)


def get_exposure_label(exposure: str, sign: int) -> str:
    """Return the label of `exposure` in the direction `sign`, such as "older age". A drug has "" for -1."""
    return str(load_exposure_catalog().loc[exposure, "higher_label" if sign > 0 else "lower_label"])


def _normalize_name(label: str) -> str:
    return normalize_key(label).removesuffix("s")


def resolve_exposure(label: str) -> str:
    """Return the exposure whose name or synonym is `label`, or raise an InputError that lists the choices."""
    catalog = load_exposure_catalog()
    for name, synonyms in catalog["synonyms"].items():
        if _normalize_name(label) in map(_normalize_name, filter(None, [str(name), *synonyms.split(";")])):
            return str(name)
    choices = ", ".join(sorted(catalog.index, key=str.casefold))
    raise InputError(f"Unknown exposure {label!r}. Choose from: {choices}.")


def build_exposure_table(effects: pd.DataFrame) -> pd.DataFrame:
    """Return the public columns of the exposure `effects`, in ascending order of P value."""
    effects = effects.sort_values("p_value", kind="stable", ignore_index=True)
    taxonomy = load_bundled_taxonomy()
    margins = Z_95 * effects["standard_error"]
    directions = pd.Series(convert_signs_to_directions(compute_significant_signs(effects)), dtype="str")
    columns = {
        "exposure": effects["exposure"],
        "microbe": effects["taxid"].map(taxonomy.get_name),
        "taxid": effects["taxid"].astype("Int64"),
        "taxon_rank": effects["taxid"].map(taxonomy.get_rank),
        "site": EXPOSURE_SITE,
        "direction": directions.mask(directions == ""),
        "correlation": np.tanh(effects["fisher_z"]),
        "correlation_low": np.tanh(effects["fisher_z"] - margins),
        "correlation_high": np.tanh(effects["fisher_z"] + margins),
    }
    statistics = ["coefficient", "p_value", "q_value", "participants", "cohorts", "heterogeneity"]
    return pd.DataFrame(columns).join(effects.reindex(columns=statistics))


def _select_microbe(table: pd.DataFrame, microbe: str) -> pd.DataFrame:
    """Return the row of `table` for the name `microbe`, or no row if that taxon was not tested."""
    resolution = NameResolver().resolve_taxon(microbe)
    if not resolution.id or resolution.is_near_match:
        suggestion = f" Did you mean {resolution.format_candidates()}?" if resolution.candidates else ""
        raise InputError(f"`microbe` {microbe!r} matches no NCBI taxon.{suggestion}")
    return table[table["taxid"] == int(resolution.id)]


def _format_summary(exposure: str, table: pd.DataFrame, top: int | None) -> str:
    """Return the sentences that count the rows of `table` for `exposure`, of which the first `top` are shown."""
    if table.empty:
        return f"That taxon was not tested for {exposure}. That is not evidence that there is no change."
    counts = table["direction"].value_counts()
    text = (
        f"With {get_exposure_label(exposure, 1)}, of {format_count(len(table), 'taxon')} tested in stool, "
        f"{counts.get('increased', 0):,} increased and {counts.get('decreased', 0):,} decreased at a false discovery "
        f"rate of {NOMINAL_ALPHA:g}."
    )
    return f"{text} The table has the first {top:,}." if top and top < len(table) else text


def query_exposure(
    exposure: str, microbe: str | None, site: str | None, rank: str | None, top: int | None
) -> pd.DataFrame:
    """Return the taxa of `exposure`, with `microbe`, `site`, `rank` and `top` as in `evidence`.

    The table's `attrs` hold the notes and the provenance.
    """
    require_at_least("top", top, 0)
    name = resolve_exposure(str(exposure))
    if site is not None and not is_stool_site(site):
        raise InputError(f"Exposures were measured in stool only, so they do not apply to {site!r}. Omit `site`.")
    source_name = str(load_exposure_catalog().loc[name, "source"])
    is_dmp = source_name == DMP_SOURCE
    effects = dutch_microbiome.load_dmp_effects() if is_dmp else load_bundled_effects()
    table = build_exposure_table(effects[effects["exposure"] == name])
    if rank is not None:
        rank = rank.strip().lower()
        require_choice("rank", rank, sorted(set(table["taxon_rank"]) - {""}))
        table = table[table["taxon_rank"] == rank]
    if microbe is not None:
        table = _select_microbe(table, str(microbe))

    source = EXPOSURE_SOURCES[source_name]
    notes = [
        _format_summary(name, table, top),
        f"These are associations, from {source.version} ({source.citation}). {source.caveat}",
    ]
    for note in notes:
        log_warning(note)
    file_names = [dutch_microbiome.FILE_NAME] if is_dmp else []
    source_record: dict[str, Any] = {
        "name": source_name,
        "version": source.version,
        "citation": source.citation,
        "sha256": {file_name: PINNED_FILES[file_name].sha256 for file_name in file_names},
    }
    query = {"exposure": name, "microbe": microbe, "site": EXPOSURE_SITE, "rank": rank, "top": top}
    provenance = build_provenance(None, query=query)
    provenance |= {"data": [source_record], "vocabularies": NameResolver().get_versions()}
    table = table.iloc[: top or None].reset_index(drop=True)
    table.attrs = {"notes": notes, "provenance": provenance}
    return table
