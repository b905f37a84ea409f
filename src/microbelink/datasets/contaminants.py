"""Likely reagent contaminants: the genera that occur in negative controls and are not residents of a body site.

The genera are those of Eisenhofer et al. 2019. Many of them are also human commensals, so the list alone is no evidence
of contamination.
"""

import gzip
import re
from typing import NamedTuple

import numpy as np

from microbelink.datasets.downloads import fetch_file
from microbelink.datasets.habitats import (
    EHOMD_FILE_NAME,
    MIN_RESIDENT_PREVALENCE,
    read_ehomd_sites,
    read_healthy_prevalence,
    resolve_taxid,
)
from microbelink.datasets.optional_files import DownloadPolicy, load_derived_value
from microbelink.ontology.taxonomy import RANKS

_BLOCKLIST_FILE_NAME = "eisenhofer-blocklist.rda"
FILE_NAMES = (_BLOCKLIST_FILE_NAME, EHOMD_FILE_NAME, "healthy-genus.csv")
_HIGH_BIOMASS_SITES = ["gut", "oral"]
"""The sites at which reagent DNA is too small a fraction of a sample to make a genus prevalent."""
_EHOMD_BODY_SITE_PATTERN = "Oral|Nasal|Skin|Vaginal|Gastrointestinal"
_DEFAULT_SITE = ""
_R_STRING_HEADER_PATTERN = re.compile(rb"\x00\x04\x00\x09(.{4})", re.DOTALL)
"""The type flags of an ASCII string in R's XDR serialization, followed by its length."""


class ContaminantTable(NamedTuple):
    """The likely contaminants at each body site.

    Attributes:
        genera_by_site: The genus taxids by site group. The key "" applies to every other site, and to an unknown one.
        pathogen_species: The taxids of human pathogens, which are not marked even if their genus is.
    """

    genera_by_site: dict[str, list[int]]
    pathogen_species: list[int]

    def compute_mask(self, lineages: np.ndarray, site: str | None) -> np.ndarray:
        """Return a mask of the rows of `lineages`, with a column per rank, that are likely contaminants at `site`."""
        genera = self.genera_by_site.get(site or _DEFAULT_SITE, self.genera_by_site[_DEFAULT_SITE])
        genus_mask = np.isin(lineages[:, RANKS.index("genus")], genera)
        return genus_mask & ~np.isin(lineages[:, RANKS.index("species")], self.pathogen_species)


def read_blocklist_names() -> list[str]:
    """Return the names in the list of reagent contaminants, as they are typed there.

    The pinned file holds one character vector. The `rdata` package reads it too, but requires xarray.
    """
    content = gzip.decompress(fetch_file(_BLOCKLIST_FILE_NAME).read_bytes())
    strings = [
        content[header.end() : header.end() + int.from_bytes(header[1])].decode("ascii")
        for header in _R_STRING_HEADER_PATTERN.finditer(content)
    ]
    # The first string is the name of the vector.
    return strings[1:]


def _build_contaminant_table() -> ContaminantTable:
    """Return the listed genera without the residents of each site."""
    listed_genera = {resolve_taxid(name.strip().capitalize()) for name in read_blocklist_names()} - {0}
    prevalence = read_healthy_prevalence("genus").drop(columns="species").groupby("genus").max()
    resident_mask = prevalence >= MIN_RESIDENT_PREVALENCE
    ehomd = read_ehomd_sites()
    commensals = ehomd[ehomd["site"].str.match(_EHOMD_BODY_SITE_PATTERN) & ~ehomd["is_scarce"]]
    pathogens = ehomd[ehomd["site"].str.endswith("Pathogen")]

    # A commensal of one body surface can colonize another in disease, as Megasphaera does in bacterial vaginosis.
    commensal_genera = {*prevalence.index[resident_mask[_HIGH_BIOMASS_SITES].any(axis=1)], *commensals["genus"]}
    environmental_genera = listed_genera - commensal_genera
    genera_by_site = {site: environmental_genera - set(prevalence.index[mask]) for site, mask in resident_mask.items()}
    # The airway has no prevalence table. eHOMD covers it, so the pathogens that it lists are expected there.
    genera_by_site["airway"] = environmental_genera - set(pathogens["genus"])
    # Blood has no resident community.
    genera_by_site["blood"] = listed_genera
    genera_by_site[_DEFAULT_SITE] = environmental_genera
    sorted_genera = {site: sorted(genera) for site, genera in genera_by_site.items()}
    return ContaminantTable(sorted_genera, pathogens["species"].unique().tolist())


def load_contaminants(policy: DownloadPolicy) -> ContaminantTable:
    """Return the likely contaminants. Raise InputError if their sources are unavailable under the download `policy`."""
    return ContaminantTable(*load_derived_value("contaminants", FILE_NAMES, _build_contaminant_table, policy))
