"""The body sites of taxa: the sites that eHOMD lists for each species, and the prevalence in healthy adults."""

import re
from collections.abc import Iterable

import pandas as pd

from microbelink.datasets.downloads import fetch_file
from microbelink.ontology.resolver import NameResolver
from microbelink.ontology.taxonomy import RANKS, load_bundled_taxonomy

EHOMD_FILE_NAME = "ehomd-taxa.txt"
MIN_RESIDENT_PREVALENCE = 0.05
_SITE_PATTERN = re.compile(r"\s*(?P<site>[^|(]+?) \(Abundance: (?P<abundance>[^)]+)\)")
_SITE_BY_COLUMN_PREFIX = {"stool": "gut", "oralcavity": "oral", "skin": "skin", "vagina": "vaginal"}


def find_genus_and_species(taxids: Iterable[int]) -> pd.DataFrame:
    """Return a row per element of `taxids`, with the current taxids of its `genus` and `species`, or 0 for none."""
    taxonomy = load_bundled_taxonomy()
    lineages = [taxonomy.get_ranked_lineage(taxonomy.get_current_taxid(taxid) or 0) for taxid in taxids]
    return pd.DataFrame(lineages, columns=RANKS)[["genus", "species"]]


def resolve_taxid(name: str) -> int:
    """Return the taxid of `name` or of its synonym in the bundled taxonomy, or 0 if there is none."""
    resolution = NameResolver().resolve_taxon(name)
    return int(resolution.id) if resolution.id and not resolution.is_near_match else 0


def read_ehomd_sites() -> pd.DataFrame:
    """Return a row per eHOMD taxon and body site, with `genus`, `species`, `site` and `is_scarce`."""
    table = pd.read_csv(fetch_file(EHOMD_FILE_NAME), sep="\t", skiprows=1, dtype=str, index_col=False).fillna("")
    taxonomy = load_bundled_taxonomy()
    taxids = []
    site_rows = []
    for genus, epithet, taxid_text, sites in table[["Genus", "Species", "NCBI Taxon ID", "Body Site(s)"]].to_numpy():
        listed_taxid = taxonomy.get_current_taxid(int(taxid_text)) if taxid_text.isdecimal() else None
        # A named species can have a clade suffix, and the taxid of the unnamed phylotype that it once was.
        species_epithet = re.split("[_ ]", epithet)[0]
        named_taxid = resolve_taxid(f"{genus} {species_epithet}") if species_epithet.isalpha() else 0
        taxid = named_taxid or listed_taxid or 0
        for site_match in _SITE_PATTERN.finditer(sites):
            taxids.append(taxid)
            site_rows.append((site_match["site"], site_match["abundance"] == "Scarce"))
    rows = find_genus_and_species(taxids).join(pd.DataFrame(site_rows, columns=["site", "is_scarce"]))
    return rows[rows["species"] > 0]


def read_healthy_prevalence(rank: str) -> pd.DataFrame:
    """Return a row per taxon of `rank`, with `genus`, `species` and its prevalence in a column per site group."""
    table = pd.read_csv(fetch_file(f"healthy-{rank}.csv"))
    taxids = pd.to_numeric(table["NCBI"], errors="coerce").fillna(0).astype(int)
    prevalences = {site: table[f"{prefix}_{rank}_prevalence"] for prefix, site in _SITE_BY_COLUMN_PREFIX.items()}
    rows = find_genus_and_species(taxids).assign(**prevalences)
    return rows[rows[rank] > 0]
