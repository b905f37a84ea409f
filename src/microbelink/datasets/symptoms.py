"""Symptom profiles of HMDAD's diseases (Zhou et al., Nature Communications 2014)."""

import pandas as pd

from microbelink.datasets.downloads import fetch_file
from microbelink.ontology.diseases import resolve_disease


def load_symptom_profiles() -> pd.DataFrame:
    """Return TF-IDF scores with one row per MeSH ID and one column per symptom. Duplicate rows count once."""
    table = pd.read_csv(fetch_file("symptoms.csv"))
    mesh_id_by_term = {term: resolve_disease(term).id for term in table["MeSH Disease Term"].unique()}
    table["id"] = table["MeSH Disease Term"].map(mesh_id_by_term)
    profiles = table[table["id"] != ""].pivot_table("TFIDF score", "id", "MeSH Symptom Term", aggfunc="first")
    return profiles.fillna(0.0)
