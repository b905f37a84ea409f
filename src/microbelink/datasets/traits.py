"""Traits of genera and species: oxygen tolerance, spore formation, butyrate production and oral origin.

Sources disagree, so each trait is stored as a *support* from 0 to 1: the fraction of the records that state it.
"""

import numpy as np
import pandas as pd

from microbelink.datasets.downloads import fetch_file
from microbelink.datasets.habitats import (
    EHOMD_FILE_NAME,
    MIN_RESIDENT_PREVALENCE,
    find_genus_and_species,
    read_ehomd_sites,
    read_healthy_prevalence,
)
from microbelink.datasets.optional_files import DownloadPolicy, load_derived_value
from microbelink.ontology.taxonomy import RANKS

FILE_NAMES = (
    *("madin-aerophilicity.tsv", "bugphyzz-aerophilicity.csv", "madin-spore-formation.tsv", "bugphyzz-butyrate.csv"),
    *(EHOMD_FILE_NAME, "healthy-species.csv"),
)
_MIN_ORAL_WEIGHT = 0.001
"""The weight, in its genus, of a species of eHOMD that is not detected in stool."""

TraitSupports = dict[str, pd.Series]
"""The support of each trait by name, indexed by the taxids of genera and species."""


def _read_trait_file(file_name: str) -> pd.DataFrame:
    """Return the rows of `file_name`, with `genus`, `species`, the boolean `is_stated` and `record_count`."""
    separator = "\t" if file_name.endswith(".tsv") else ","
    table = pd.read_csv(fetch_file(file_name), sep=separator, dtype=str)
    taxids = pd.to_numeric(table["NCBI_ID"], errors="coerce").fillna(0).astype(int)
    notes = table.get("Note", pd.Series("", table.index)).fillna("")
    record_counts = notes.str.extract(r"^(\d+) of \d+ records")[0].astype(float).fillna(1)
    table = table.assign(is_stated=table["Attribute_value"] == "TRUE", record_count=record_counts)
    return table.join(find_genus_and_species(taxids))


def compute_supports(records: pd.DataFrame) -> pd.Series:
    """Return the support of a trait by taxid, from `records` of `genus`, `species`, `has_trait` and `record_count`.

    A genus has the mean over its species, and the records of the genus itself count as one more species. A species has
    the fraction of its records, with its genus as one more record, so one erroneous record cannot assign it a trait.
    """
    records = records[records["genus"] > 0]
    records = records.assign(positive_count=records["has_trait"] * records["record_count"])
    counts = records.groupby(["genus", "species"])[["positive_count", "record_count"]].sum()
    genus_supports = (counts["positive_count"] / counts["record_count"]).groupby("genus").mean()
    smoothed_counts = counts["positive_count"].add(genus_supports, level="genus")
    species_supports = (smoothed_counts / (counts["record_count"] + 1)).droplevel("genus").drop(0, errors="ignore")
    return pd.concat([genus_supports, species_supports])


def _compute_anaerobe_supports() -> pd.Series:
    """Return the support for being an anaerobe, as opposed to an aerobe, a facultative anaerobe or a microaerophile."""
    sheet = _read_trait_file("bugphyzz-aerophilicity.csv")
    # The sheet repeats a part of Madin's table, which must count once.
    other_records = sheet[sheet["Attribute_source"] != "Madin_2020"]
    records = pd.concat([_read_trait_file("madin-aerophilicity.tsv"), other_records])
    records = records[records["is_stated"]]
    return compute_supports(records.assign(has_trait=records["Attribute"].isin(["anaerobic", "obligately anaerobic"])))


def _compute_stated_supports(file_name: str) -> pd.Series:
    """Return the support for the single attribute that each row of `file_name` states or denies."""
    return compute_supports(_read_trait_file(file_name).rename(columns={"is_stated": "has_trait"}))


def _compute_oral_supports() -> pd.Series:
    """Return the support for an oral origin.

    A species is oral if eHOMD lists it in the mouth and not in the gut. One that eHOMD rates as scarce must also be a
    resident of healthy mouths. A genus weights its species by their prevalence in stool, because a genus such as
    Prevotella has species of both sites.
    """
    ehomd = read_ehomd_sites()
    gut_species = ehomd["species"][ehomd["site"].str.startswith("Gastrointestinal")]
    prevalence = read_healthy_prevalence("species")
    resident_mask = ehomd["species"].isin(prevalence["species"][prevalence["oral"] >= MIN_RESIDENT_PREVALENCE])
    oral_mask = (ehomd["site"] == "Oral") & (resident_mask | ~ehomd["is_scarce"])
    oral_species = set(ehomd["species"][oral_mask]) - set(gut_species)
    weight_tables = [prevalence, ehomd.assign(gut=_MIN_ORAL_WEIGHT)]
    species = pd.concat(weight_tables).groupby(["genus", "species"], as_index=False)["gut"].max()
    species["is_oral"] = species["species"].isin(oral_species).astype(float)
    species["oral_weight"] = species["is_oral"] * species["gut"]
    weights = species[species["genus"] > 0].groupby("genus")[["oral_weight", "gut"]].sum()
    genus_supports = (weights["oral_weight"] / weights["gut"]).dropna()
    return pd.concat([genus_supports, species.set_index("species")["is_oral"]])


def _build_trait_table() -> dict[str, tuple[list[int], list[float]]]:
    """Return the taxids and the supports of each trait."""
    supports_by_trait = {
        "anaerobe": _compute_anaerobe_supports(),
        "spore": _compute_stated_supports("madin-spore-formation.tsv"),
        "butyrate": _compute_stated_supports("bugphyzz-butyrate.csv"),
        "oral": _compute_oral_supports(),
    }
    return {trait: (supports.index.tolist(), supports.tolist()) for trait, supports in supports_by_trait.items()}


def load_trait_supports(policy: DownloadPolicy) -> TraitSupports:
    """Return the traits "anaerobe", "spore", "butyrate" and "oral". Raise InputError if unavailable under `policy`."""
    table = load_derived_value("traits", FILE_NAMES, _build_trait_table, policy)
    return {trait: pd.Series(np.array(supports), np.array(taxids)) for trait, (taxids, supports) in table.items()}


def get_lineage_supports(supports: pd.Series, lineages: np.ndarray) -> np.ndarray:
    """Return, for each row of `lineages`, the value in `supports` of its species, or else of its genus, or NaN."""
    species_supports = supports.reindex(lineages[:, RANKS.index("species")]).to_numpy()
    genus_supports = supports.reindex(lineages[:, RANKS.index("genus")]).to_numpy()
    return np.where(np.isnan(species_supports), genus_supports, species_supports)
