"""Readers of Disbiome (Janssens et al., BMC Microbiology 2018): its export, its API's JSON, and the benchmark."""

import numpy as np
import pandas as pd

from microbelink.datasets.design_labels import DesignLabel, find_design_label
from microbelink.datasets.downloads import fetch_file
from microbelink.io.designs import CASE_CONTROL, ContrastDesign, classify_design
from microbelink.io.files import read_clean_table, read_raw_table
from microbelink.io.findings import Findings
from microbelink.io.raw_table import clean_table
from microbelink.io.values import parse_doi, parse_pmids
from microbelink.ontology.sites import get_specimen_type

REQUIRED_COLUMNS = frozenset(["disease_name", "organism_name", "qualitative_outcome", "publication_id"])
_FIELD_BY_COLUMN = {
    "disease_name": "disease",
    "organism_name": "microbe",
    "organism_ncbi_id": "taxid",
    "qualitative_outcome": "direction",
    "sample_name": "site",
    "method_name": "method",
    "control_name": "control_group",
}
# Disbiome gives the old clostridial clusters the taxid of the genus, to which they do not belong.
_INFORMAL_GROUP_PATTERN = r"\b(?:cluster|group|subgroup|[IVX]+[ab]?)\b"


def _assign_design_labels(table: pd.DataFrame) -> list[DesignLabel]:
    """Return the bundled label of each row of `table`, or else a design classified from its control group."""
    if "control_group" not in table:
        return [DesignLabel(ContrastDesign(CASE_CONTROL))] * len(table)
    return [
        find_design_label("disbiome", publication_id, disease, control_group)
        or DesignLabel(classify_design(disease, disease, control_group))
        for publication_id, disease, control_group in table[["publication_id", "disease", "control_group"]].to_numpy()
    ]


def parse_export(export: pd.DataFrame, source: str) -> Findings:
    """Return the findings, named `source`, in the Disbiome table `export`."""
    table = clean_table(export.loc[:, ~export.columns.duplicated()])
    table = table.rename(columns=_FIELD_BY_COLUMN).reset_index(drop=True)
    table = table.drop(columns="disease_id", errors="ignore")  # These IDs are internal to Disbiome.
    table["study"] = ("disbiome:" + table["publication_id"]).where(table["publication_id"] != "", "")
    design_labels = _assign_design_labels(table)
    table["design"] = [label.design.name for label in design_labels]
    table["case_group"] = table["disease"]
    if "site" in table:
        table["specimen"] = table["site"].map(get_specimen_type)
        table["site"] = [label.site or site for label, site in zip(design_labels, table["site"], strict=True)]

    findings = Findings(source, table)
    findings.table.loc[table["microbe"].str.contains(_INFORMAL_GROUP_PATTERN), "taxid"] = ""
    if "host_type" in table:
        # The database covers human disease, so a row that names no host is kept.
        findings.exclude_rows(~table["host_type"].str.casefold().isin(["human", ""]), "not a human host")
    return findings


def _find_miscited_studies(table: pd.DataFrame, pmid_by_study: pd.Series) -> np.ndarray:
    """Return the studies in `table` whose reference in `pmid_by_study` was copied from another publication.

    Such a study repeats the PMID of an earlier study, but shares no disease with an earlier study of that PMID.
    """
    citations = table[["study", "disease"]].assign(pmid=table["study"].map(pmid_by_study))
    citations = citations[citations["pmid"].fillna("") != ""]
    citations = citations.sort_values("study", key=lambda study_ids: study_ids.str.partition(":")[2].astype(int))
    studies = citations["study"]
    repeated_pmid_mask = studies != citations.groupby("pmid")["study"].transform("first")
    repeated_disease_mask = studies != citations.groupby(["pmid", "disease"])["study"].transform("first")
    duplicate_study_mask = repeated_disease_mask.groupby(studies).transform("any")
    return studies[repeated_pmid_mask & ~duplicate_study_mask].unique()


def read_findings() -> Findings:
    """Return the findings of the 2021 export, with the references that the 2019 workbook gives for its publications."""
    findings = parse_export(read_raw_table(fetch_file("disbiome-2021.csv")).to_frame(0), "disbiome")
    publications = read_clean_table(f"{fetch_file('disbiome-2019.xlsx')}[Sheet5]")
    publications.index = "disbiome:" + publications["publication_id"]
    reference_fields = {
        "pmid": publications["pubmed_url"].map(parse_pmids).str.join(";"),
        "doi": (publications["doi"] + " " + publications["pubmed_url"]).map(parse_doi),
        "year": publications["year_of_publication"],
        "first_author": publications["first_author"],
        "title": publications["title"],
    }
    miscited_studies = _find_miscited_studies(findings.table, reference_fields["pmid"])
    for field_name, value_by_study in reference_fields.items():
        values = findings.table["study"].map(value_by_study.drop(miscited_studies))
        findings.table[field_name] = values.astype(object).fillna("")
    return findings


def read_benchmark() -> Findings:
    """Return the disease-microbe pairs of the published 218 x 1052 benchmark."""
    table = read_clean_table(f"{fetch_file('disbiome-benchmark.xlsx')}[Sheet1]")
    return Findings("disbiome-benchmark", table[["disease_name", "organism_name"]].rename(columns=_FIELD_BY_COLUMN))
