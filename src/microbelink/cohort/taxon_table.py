"""The table with one row per tested taxon and per feature of the user's file, under the user's labels."""

import numpy as np
import pandas as pd

from microbelink.cohort.analysis import CohortAnalysis
from microbelink.cohort.features import get_taxon_name
from microbelink.cohort.reader import NOT_A_TAXON, CohortFile
from microbelink.cohort.table import MIN_PREVALENCE
from microbelink.ontology.resolver import NameResolver
from microbelink.ontology.taxon_labels import get_display_name

TESTED = "tested"
SUMMED = "summed into"


def _find_representatives(features: pd.DataFrame) -> pd.Series:
    """Return the index in `features` of the feature whose label names each taxon, by taxon index.

    A genus that is only a sum of species has no such feature.
    """
    candidates = features[features["taxon"] >= 0].sort_values("label")
    candidates = candidates.sort_values(["is_parent", "abundance"], ascending=False, kind="stable")
    candidates = candidates.drop_duplicates("taxon")
    has_species_mask = candidates["taxon"].isin(features["genus"][features["genus"] != features["taxon"]])
    candidates = candidates[candidates["is_parent"] | ~has_species_mask]
    return pd.Series(candidates.index, candidates["taxon"].to_numpy())


def count_unsummed_rows(cohort_file: CohortFile) -> int:
    """Return the number of taxa in `cohort_file`, plus that of its features that are summed into no taxon."""
    features = cohort_file.features
    taxon_indices = np.unique(features[["genus", "taxon"]].to_numpy())
    return int((taxon_indices >= 0).sum() + (features["taxon"] < 0).sum())


def build_taxon_table(cohort_file: CohortFile, analysis: CohortAnalysis, name_resolver: NameResolver) -> pd.DataFrame:
    """Return a row per taxon and per remaining feature of `cohort_file`.

    The columns are `input`, the `label` and `taxid` to resolve, `name`, `outcome`, `prevalence` and `abundance`. The
    first rows are the tested taxa, in the order of `analysis.tested_indices`. Names are resolved with `name_resolver`.
    """
    features = cohort_file.features
    representatives = _find_representatives(features)
    labels_by_taxon = dict(
        zip(representatives.index.tolist(), features["label"][representatives].tolist(), strict=True)
    )
    taxon_rows = {}
    for index in np.unique(features[["genus", "taxon"]].to_numpy()).tolist():
        if index < 0:
            continue
        taxon = cohort_file.taxa[index]
        taxon_name = get_taxon_name(taxon, name_resolver)
        label = labels_by_taxon.get(index, "")
        # The label of a strain, or of an unnamed member, would not resolve to the taxon that was tested.
        resolution = name_resolver.resolve_taxon(label) if label and taxon.taxid else None
        is_exact_label = resolution is not None and resolution.id == str(taxon.taxid) and not resolution.is_near_match
        taxon_rows[index] = {
            "input": label or taxon_name,
            "label": label if is_exact_label else taxon.label,
            "taxid": str(taxon.taxid or ""),
            "name": get_display_name(label) if is_exact_label and not label.isdecimal() else taxon_name,
        }
    taxa = pd.DataFrame.from_dict(taxon_rows, "index")
    taxa["prevalence"] = analysis.prevalence[taxa.index]
    taxa["abundance"] = analysis.mean_abundance[taxa.index]
    tested_mask = taxa.index.isin(analysis.tested_indices)
    taxa["outcome"] = np.select(
        [tested_mask, taxa["prevalence"] < MIN_PREVALENCE], [TESTED, "too rare to test"], "does not vary"
    )

    sole_feature_mask = ~features["taxon"].duplicated(keep=False)
    unique_label_mask = ~features["label"].duplicated(keep=False) & (features["label"] != "")
    taxon_row_mask = features.index.isin(representatives) & (sole_feature_mask | unique_label_mask)
    other_features = features[~taxon_row_mask]
    taxon_names = other_features["taxon"].map(taxa["name"]).astype("str")
    outcomes = (f"{SUMMED} " + taxon_names).fillna("not a genus or a species")
    outcomes = outcomes.mask(other_features["exclusion"] != "", "left out: " + other_features["exclusion"])
    inputs = other_features["label"].where(unique_label_mask, other_features["id"])
    # A summed feature takes no taxid, so that each taxid has one row.
    resolvable_mask = (other_features["taxon"] < 0) & (other_features["exclusion"] != NOT_A_TAXON)
    feature_rows = pd.DataFrame(
        {
            "input": inputs,
            "label": other_features["label"].where(resolvable_mask, ""),
            "taxid": "",
            "name": inputs.map(get_display_name),
            "outcome": outcomes,
        }
    )
    return pd.concat([taxa[tested_mask], taxa[~tested_mask], feature_rows], ignore_index=True)
