"""Seeded synthetic data of any size, with real disease and taxon names and skewed degree distributions."""

import string
from itertools import islice

import numpy as np
import pandas as pd
from scipy import stats

from microbelink.ontology.mesh import load_descriptors
from microbelink.ontology.taxonomy import BACTERIA_TAXID, RANKS, load_bundled_taxonomy

SITE_PROBABILITIES = {"feces": 0.6, "saliva": 0.15, "vagina": 0.08, "sputum": 0.08, "skin": 0.05, "urine": 0.04}
FINDINGS_PER_STUDY = 13
_FINDINGS_PER_FEATURE = 20
_FIRST_PMID = 10_000_000
_FIRST_ZIPF_RANK = 3
_CHANGED_FRACTION = 0.05
"""The fraction of the features of a cohort or a result that differ between the groups."""
_CHANGED_SPECIES_FRACTION = 0.3
_CHANGED_Z = 5
_ROWS_PER_TAXON = 5
_SET_TAXON_COUNT = 10_000
_SET_SIZE_RANGE = (5, 100)
_LABEL_PROBABILITIES = {"lineage": 0.6, "name": 0.2, "misspelt": 0.1, "unknown": 0.1}


def draw_zipf_indices(rng, index_count, draw_count, exponent):
    """Return `draw_count` shuffled indices below `index_count`: each once, and the rest with the Zipf `exponent`."""
    weights = (np.arange(index_count) + _FIRST_ZIPF_RANK) ** -exponent
    repeated_indices = rng.choice(index_count, draw_count - index_count, p=weights / weights.sum())
    return rng.permutation(np.append(np.arange(index_count), repeated_indices))


def _draw_taxids(rng, taxon_count):
    """Return the taxids of `taxon_count` distinct random bacterial taxa."""
    taxonomy = load_bundled_taxonomy()
    named_taxids = {taxid for letter in string.ascii_lowercase for taxid in taxonomy.get_formal_names(letter).values()}
    bacterial_taxids = [taxid for taxid in sorted(named_taxids) if BACTERIA_TAXID in taxonomy.get_lineage(taxid)]
    return rng.choice(bacterial_taxids, taxon_count, replace=False)


def _draw_microbe_names(rng, microbe_count):
    """Return the names of `microbe_count` distinct random bacterial taxa."""
    taxonomy = load_bundled_taxonomy()
    return np.array([taxonomy.get_name(taxid) for taxid in _draw_taxids(rng, microbe_count)])


def _draw_disease_names(rng, disease_count):
    """Return `disease_count` distinct random headings from the MeSH category of diseases."""
    descriptors = load_descriptors().values()
    headings = [descriptor.name for descriptor in descriptors if descriptor.tree_numbers[0].startswith("C")]
    return rng.choice(headings, disease_count, replace=False)


def generate_findings(disease_count=1500, microbe_count=10_000, row_count=200_000, seed=0):
    """Return `row_count` findings over `disease_count` diseases and `microbe_count` microbes, drawn with `seed`."""
    rng = np.random.default_rng(seed)
    study_count = row_count // FINDINGS_PER_STUDY
    microbe_names = _draw_microbe_names(rng, microbe_count)
    study_indices = draw_zipf_indices(rng, study_count, row_count, exponent=0.3)
    disease_names = _draw_disease_names(rng, disease_count)
    study_diseases = disease_names[draw_zipf_indices(rng, disease_count, study_count, exponent=0.9)]
    microbes = microbe_names[draw_zipf_indices(rng, microbe_count, row_count, exponent=0.9)]
    directions = rng.choice(["increased", "decreased"], row_count)
    study_sites = rng.choice(list(SITE_PROBABILITIES), study_count, p=list(SITE_PROBABILITIES.values()))
    study_years = rng.integers(2008, 2023, study_count)
    return pd.DataFrame(
        {
            "disease": study_diseases[study_indices],
            "microbe": microbes,
            "direction": directions,
            "site": study_sites[study_indices],
            "pmid": _FIRST_PMID + study_indices,
            "year": study_years[study_indices],
        }
    )


def write_cohort(directory, sample_count, feature_count=10_000, seed=0):
    """Write a cohort of `sample_count` samples and `feature_count` real taxa to `directory`, drawn with `seed`.

    counts.tsv has the taxa in rows. A third of its counts are nonzero, and 5% of its taxa are four times as abundant in
    one group. samples.csv has each sample's `group`, and the covariates `age`, `sex` and `bmi`.
    """
    rng = np.random.default_rng(seed)
    findings = generate_findings(microbe_count=feature_count, row_count=_FINDINGS_PER_FEATURE * feature_count)
    sample_ids = [f"S{index}" for index in range(sample_count)]
    is_case = np.arange(sample_count) % 2 == 0
    columns = {
        "sample": sample_ids,
        "group": np.where(is_case, "case", "control"),
        "age": rng.integers(20, 70, sample_count) + 3 * is_case,
        "sex": rng.choice(["female", "male"], sample_count),
        "bmi": rng.normal(26, 4, sample_count).round(1),
    }
    pd.DataFrame(columns).to_csv(directory / "samples.csv", index=False)
    with (directory / "counts.tsv").open("w") as stream:
        stream.write("\t".join(["taxon", *sample_ids]) + "\n")
        for taxon_name in findings["microbe"].unique():
            presence_mask = rng.random(sample_count) < rng.beta(0.7, 1.4)
            counts = np.zeros(sample_count, int)
            counts[presence_mask] = rng.geometric(0.01, presence_mask.sum())
            if rng.random() < _CHANGED_FRACTION:
                counts[is_case == rng.choice([True, False])] *= 4
            stream.write("\t".join([taxon_name, *map(str, counts.tolist())]) + "\n")


def write_taxon_sets(path, set_count, seed=0):
    """Write a GMT file to `path` with `set_count` sets of random bacterial taxa, drawn with `seed`."""
    rng = np.random.default_rng(seed)
    names = _draw_microbe_names(rng, _SET_TAXON_COUNT)
    with path.open("w") as stream:
        for set_index, set_size in enumerate(rng.integers(*_SET_SIZE_RANGE, set_count)):
            members = rng.choice(names, set_size, replace=False)
            stream.write("\t".join([f"set {set_index}", "random taxa", *members]) + "\n")


def _draw_label(rng, taxid, label_kind):
    """Return a label for `taxid`. `label_kind` is a key of `_LABEL_PROBABILITIES`."""
    taxonomy = load_bundled_taxonomy()
    taxon_name = taxonomy.get_name(taxid)
    if label_kind == "lineage":
        ranked_taxids = zip(RANKS, taxonomy.get_ranked_lineage(taxid), strict=True)
        levels = [f"{rank[0]}__{taxonomy.get_name(ancestor) if ancestor else ''}" for rank, ancestor in ranked_taxids]
        return ";".join(levels).replace(" ", "_")
    if label_kind == "misspelt":
        index = rng.integers(1, len(taxon_name))
        return taxon_name[:index] + rng.choice(list(string.ascii_lowercase)) + taxon_name[index:]
    if label_kind == "unknown":
        return f"GGB{rng.integers(100_000)} SGB{rng.integers(100_000)}"
    return taxon_name


def write_result(directory, row_count, seed=0):
    """Write result.tsv to `directory` and return its path: DESeq2's result for `row_count` ASVs, drawn with `seed`.

    A taxon has five ASVs on average. It is labeled by a lineage, a name, a misspelt name or an unknown code, and 5% of
    the ASVs differ between the groups.
    """
    rng = np.random.default_rng(seed)
    taxon_count = row_count // _ROWS_PER_TAXON
    taxids = _draw_taxids(rng, taxon_count)[draw_zipf_indices(rng, taxon_count, row_count, exponent=0.7)]
    label_kinds = rng.choice(list(_LABEL_PROBABILITIES), row_count, p=list(_LABEL_PROBABILITIES.values()))
    labels = [_draw_label(rng, *pair) for pair in zip(taxids.tolist(), label_kinds, strict=True)]
    return _write_deseq_result(directory, labels, _CHANGED_FRACTION, rng)


def write_species_result(directory, row_count, seed=0):
    """Write result.tsv to `directory` and return its path: a result for `row_count` species, drawn with `seed`.

    Each row has another species, as from a k-mer classifier, and 30% of them differ between the groups.
    """
    rng = np.random.default_rng(seed)
    taxonomy = load_bundled_taxonomy()
    taxids = (
        taxid for taxid in rng.permutation(taxonomy.max_taxid).tolist() if taxonomy.get_current_taxid(taxid) == taxid
    )
    species_taxids = (taxid for taxid in taxids if taxonomy.get_rank(taxid) == "species")
    # Version 0.2.0 fails on some of the names of uncultured species.
    names = (name for name in map(taxonomy.get_name, species_taxids) if not name.startswith("uncultured"))
    labels = list(islice(names, row_count))
    return _write_deseq_result(directory, labels, _CHANGED_SPECIES_FRACTION, rng)


def _write_deseq_result(directory, labels, changed_fraction, rng):
    """Write a row for each of `labels` to result.tsv in `directory`, and return its path.

    `rng` draws the statistics, with an effect in `changed_fraction` of the rows.
    """
    row_count = len(labels)
    shifts = _CHANGED_Z * rng.choice([-1, 1], row_count) * (rng.random(row_count) < changed_fraction)
    z = rng.normal(shifts)
    standard_errors = rng.uniform(0.2, 0.8, row_count)
    p_values = 2 * stats.norm.sf(np.abs(z))
    columns = {
        "ASV": [f"ASV{index + 1}" for index in range(row_count)],
        "baseMean": rng.lognormal(3, 2, row_count),
        "log2FoldChange": z * standard_errors,
        "lfcSE": standard_errors,
        "stat": z,
        "pvalue": p_values,
        "padj": stats.false_discovery_control(p_values),
        "taxonomy": labels,
    }
    path = directory / "result.tsv"
    with path.open("w") as stream:
        stream.write("log2 fold change (MLE): group case vs control\n")
        pd.DataFrame(columns).to_csv(stream, sep="\t", index=False)
    return path
