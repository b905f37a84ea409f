"""Abundance tables in each profiler's format, which must all give the same result."""

import gzip
import json
import zipfile

import biom
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.stats import mannwhitneyu, ttest_ind

import microbelink as ml

FAMILY = "k__Bacteria|p__Firmicutes|f__Lachnospiraceae"
SPECIES = {
    "Roseburia hominis": 301301,
    "Roseburia faecis": 301302,
    "Dorea longicatena": 88431,
    "Blautia obeum": 40520,
    "Coprococcus catus": 116085,
}
GENERA = {"Roseburia": 841, "Dorea": 189330, "Blautia": 572511, "Coprococcus": 33042}
SAMPLES = [f"{number}-S" for number in range(1, 25)]
METADATA = pd.DataFrame({"sample": SAMPLES, "dx": ["CD", "healthy"] * 12, "age": range(30, 54)})
COUNTS = pd.DataFrame(np.random.default_rng(0).poisson([[30], [2], [10], [20], [0.5]], (5, 24)), list(SPECIES), SAMPLES)
COUNTS.iloc[0, ::2] //= 3
LINEAGES = [f"{FAMILY}|g__{name.split()[0]}|s__{name.replace(' ', '_')}" for name in SPECIES]
QIIME_LINEAGES = [lineage.replace("|", "; ") for lineage in LINEAGES]
OTU_IDS = [f"{number}" for number in (562, 853, 851, 816, 1301)]
RANKS = pd.DataFrame({"Kingdom": "Bacteria", "Family": "Lachnospiraceae"}, OTU_IDS)
RANKS[["Genus", "Species"]] = [name.split() for name in SPECIES]


def sum_rows_by_genus(table):
    return table.groupby([microbe_name.split()[0] for microbe_name in table.index], sort=False).sum()


def write_metaphlan(path):
    genera = sum_rows_by_genus(COUNTS).rename(lambda genus: f"{FAMILY}|g__{genus}")
    higher_taxa = pd.DataFrame([COUNTS.sum()] * 3, ["k__Bacteria", "k__Bacteria|p__Firmicutes", FAMILY])
    genome_bins = COUNTS.set_axis([f"{lineage}|t__SGB{index}" for index, lineage in enumerate(LINEAGES)])
    table = pd.concat([higher_taxa, genera, COUNTS.set_axis(LINEAGES), genome_bins]) / COUNTS.sum() * 100
    path.write_text("#mpa_vJan21\n" + table.add_suffix("_profile").to_csv(sep="\t", index_label="clade_name"))


def write_kraken(path):
    higher_taxa = pd.DataFrame([COUNTS.sum()] * 2, ["Bacteria", "Lachnospiraceae"])
    all_taxa = pd.concat([higher_taxa, sum_rows_by_genus(COUNTS), COUNTS])
    species_only = all_taxa.mul(all_taxa.index.isin(SPECIES).astype(int), axis=0)
    columns = {
        f"S{sample_number}_{kind}": counts[sample]
        for sample_number, sample in enumerate(SAMPLES[::-1], 1)
        for kind, counts in (("all", all_taxa), ("lvl", species_only))
    }
    files = "".join(
        f"#S{sample_number}\treports/{sample}.kreport\n" for sample_number, sample in enumerate(SAMPLES[::-1], 1)
    )
    annotations = {
        "lvl_type": "S",
        "taxid": [2, 186803, *GENERA.values(), *SPECIES.values()],
        "name": "  " + all_taxa.index,
    }
    table = pd.DataFrame({"#perc": 1.5, "tot_all": all_taxa.sum(axis=1), "tot_lvl": 0} | columns | annotations)
    path.write_text(f"#Number of Samples: 24\n{files}" + table.to_csv(sep="\t", index=False))


def write_bracken(path):
    columns = {
        f"{sample}.bracken_{kind}": COUNTS[sample] / (1 if kind == "num" else 1e6)
        for sample in SAMPLES
        for kind in ("num", "frac")
    }
    table = pd.DataFrame({"taxonomy_id": SPECIES, "taxonomy_lvl": "S"} | columns)
    table.to_csv(path, sep="\t", index_label="name")


def build_biom_table(with_taxonomy=True):
    taxonomy = [{"taxonomy": lineage.split("; ")} for lineage in QIIME_LINEAGES]
    return biom.Table(COUNTS.to_numpy(), OTU_IDS, SAMPLES, taxonomy if with_taxonomy else None)


def write_biom_hdf5(path, with_taxonomy=True):
    with h5py.File(path, "w") as file:
        build_biom_table(with_taxonomy).to_hdf5(file, "test")


def write_qiime_artifacts(path):
    write_biom_hdf5(path.with_name("bare"), with_taxonomy=False)
    taxonomy = pd.DataFrame({"Feature ID": OTU_IDS, "Taxon": QIIME_LINEAGES, "Confidence": 0.9})[::-1].to_csv(
        sep="\t", index=False
    )
    for file, member, content in (
        (path, "feature-table.biom", path.with_name("bare").read_bytes()),
        (path.with_name("tax.qza"), "taxonomy.tsv", taxonomy),
    ):
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr(f"0a1b/data/{member}", content)
    return {"taxonomy": path.with_name("tax.qza")}


def write_phyloseq_tables(path):
    table = COUNTS.set_axis(OTU_IDS).rename(columns=lambda sample: "X" + sample.replace("-", "."))
    table.to_csv(path, sep=" ", index_label=False, quoting=2)
    RANKS.to_csv(path.with_name("tax.csv"))
    return {"taxonomy": path.with_name("tax.csv")}


def write_psmelt(path):
    long_table = (
        COUNTS.set_axis(OTU_IDS).rename_axis("OTU").reset_index().melt("OTU", var_name="Sample", value_name="Abundance")
    )
    long_table.merge(METADATA.rename(columns={"sample": "Sample"})).join(RANKS, on="OTU").to_csv(path)


def write_workbook(path):
    with path.open("wb") as stream:
        COUNTS.to_excel(stream, startrow=2, engine="openpyxl")


def write_gzip_with_title(path):
    path.write_bytes(gzip.compress(f"Table S1\r\n\r\n{COUNTS.to_csv()}".encode()))


def write_biom_json(path):
    path.write_text(build_biom_table().to_json("test"))


def write_biom_tsv(path):
    path.write_text(build_biom_table().to_tsv("taxonomy", "taxonomy", "; ".join))


def write_make_biom(path, build_metadata):
    """Write dense JSON with each feature's ranks directly under "metadata", as R's `make_biom` does."""
    lineages = RANKS.assign(Phylum="Firmicutes", Class="Clostridia", Order="Clostridiales")
    lineages = lineages[["Kingdom", "Phylum", "Class", "Order", "Family", "Genus", "Species"]]
    rows = [{"id": otu, "metadata": build_metadata(ranks)} for otu, ranks in lineages.iterrows()]
    columns = [{"id": sample, "metadata": None} for sample in SAMPLES]
    matrix = {"matrix_type": "dense", "matrix_element_type": "int", "shape": COUNTS.shape}
    header = {"id": None, "format": "Biological Observation Matrix 1.0.0", "type": "OTU table"}
    path.write_text(json.dumps(header | matrix | {"rows": rows, "columns": columns, "data": COUNTS.values.tolist()}))


WRITERS = {
    "taxon column last": lambda path: COUNTS.assign(taxon=COUNTS.index).to_csv(path, index=False),
    "make_biom by rank": lambda path: write_make_biom(path, dict),
    "make_biom as a list": lambda path: write_make_biom(path, list),
    "samples in columns": lambda path: COUNTS.to_csv(path),
    "samples in rows": lambda path: COUNTS.T[::-1].to_csv(path, sep="\t"),
    "proportions with decimal commas": lambda path: (COUNTS / COUNTS.sum()).to_csv(
        path, sep=";", decimal=",", encoding="utf-16"
    ),
    "gzip with a title": write_gzip_with_title,
    "other measurements": lambda path: COUNTS.T.assign(Shannon=1.5, age=range(24), Total=COUNTS.sum()).to_csv(path),
    "a row of totals": lambda path: pd.concat([COUNTS, COUNTS.sum().to_frame("Total").T]).to_csv(path),
    "workbook": write_workbook,
    "metaphlan": write_metaphlan,
    "kraken": write_kraken,
    "bracken": write_bracken,
    "biom json": write_biom_json,
    "biom tsv": write_biom_tsv,
    "biom hdf5": write_biom_hdf5,
    "qiime artifacts": write_qiime_artifacts,
    "qiime barplot": lambda path: (
        COUNTS.set_axis(QIIME_LINEAGES).T.join(METADATA.set_index("sample")).to_csv(path, index_label="index")
    ),
    "phyloseq": lambda path: COUNTS.set_axis(OTU_IDS).join(RANKS).to_csv(path),
    "phyloseq separate tables": write_phyloseq_tables,
    "psmelt": write_psmelt,
}


def get_tested_taxa(source, data, metadata=METADATA, **options):
    taxa = ml.match_details(source, data, metadata=metadata, group="dx", **options).taxa
    return taxa.query("outcome == 'tested'").set_index("microbe")


@pytest.fixture(scope="module")
def expected():
    relative_abundances = pd.concat([sum_rows_by_genus(COUNTS), COUNTS]) / COUNTS.sum()
    ranks = relative_abundances.rank(axis=1)
    u_statistic = mannwhitneyu(ranks.iloc[:, ::2], ranks.iloc[:, 1::2], axis=1).statistic
    p_values = ttest_ind(ranks.iloc[:, ::2], ranks.iloc[:, 1::2], axis=1).pvalue
    return pd.DataFrame({"effect": u_statistic / 144, "p_value": p_values}, relative_abundances.index).sort_index()


@pytest.mark.parametrize("layout", WRITERS)
def test_every_format_gives_same_result(tmp_path, starter, expected, layout):
    options = WRITERS[layout](tmp_path / "table") or {}
    METADATA.to_csv(tmp_path / "samples.tsv", sep="\t", index=False)
    tested_taxa = get_tested_taxa(tmp_path / "table", starter, tmp_path / "samples.tsv", **options)
    pd.testing.assert_frame_equal(
        tested_taxa[list(expected)].sort_index(), expected, check_names=False, check_index_type=False
    )


@pytest.mark.parametrize("frame", [COUNTS, COUNTS.T, COUNTS.reset_index(), COUNTS.T.reset_index()])
def test_frames_are_accepted_in_both_orientations(starter, expected, frame):
    for metadata in (METADATA, METADATA.set_index("sample")):
        np.testing.assert_allclose(get_tested_taxa(frame, starter, metadata)["effect"].sort_index(), expected["effect"])


def test_samples_missing_from_either_table_are_counted(starter):
    metadata = METADATA.iloc[2:].assign(dx=lambda table: table["dx"].mask(table.index == 5))
    notes = " ".join(ml.match_details(COUNTS.iloc[:, :-1], starter, metadata=metadata, group="dx").notes)
    for expected_text in (
        "2 samples of the abundances",
        "1 sample of the metadata",
        "no group (1)",
        "cases CD (11), controls healthy (9)",
    ):
        assert expected_text in notes


def test_one_file_can_hold_abundances_and_metadata(tmp_path, starter, expected):
    WRITERS["qiime barplot"](tmp_path / "t.csv")
    tested_taxa = get_tested_taxa(tmp_path / "t.csv", starter, tmp_path / "t.csv")
    np.testing.assert_allclose(tested_taxa["effect"].sort_index(), expected["effect"])


@pytest.mark.parametrize("separator", ",.")
def test_thousands_separators_raise_input_error(tmp_path, starter, separator):
    (COUNTS * 41).map(lambda read_count: f"{read_count:,}".replace(",", separator)).to_csv(tmp_path / "t.csv")
    with pytest.raises(ml.InputError, match="thousands"):
        get_tested_taxa(tmp_path / "t.csv", starter)


def test_repeated_samples_count_once(starter, expected):
    duplicated_counts = pd.concat([COUNTS, (COUNTS * 3).add_prefix("again")], axis=1)
    metadata = pd.concat([METADATA, METADATA.assign(sample="again" + METADATA["sample"])]).assign(person=SAMPLES * 2)
    np.testing.assert_allclose(
        get_tested_taxa(duplicated_counts, starter, metadata, subject="person")["p_value"].sort_index(),
        expected["p_value"],
    )


@pytest.mark.parametrize(
    ("table", "metadata", "options", "message"),
    [
        (COUNTS, METADATA.assign(dx=["A", "B"] * 12), {}, "case='A'"),
        (COUNTS, METADATA.assign(dx=["CD"] * 4 + ["healthy"] * 20), {}, r"4 cases \(CD\)"),
        (COUNTS, METADATA.assign(sample="s" + METADATA["sample"]), {}, "No sample"),
        (COUNTS, METADATA.rename(columns={"dx": "state"}), {}, "no column 'dx'"),
        (COUNTS, pd.concat([METADATA, METADATA[:1]]), {}, "several rows"),
        (COUNTS, METADATA.rename(columns={"sample": "a"}).assign(b=SAMPLES[::-1]), {}, "columns={'sample': 'b'}"),
        (COUNTS - 3, METADATA, {}, "negative"),
        (COUNTS.set_axis(OTU_IDS), METADATA, {}, "`taxonomy="),
        (COUNTS, METADATA, {"covariate": "dx"}, "for a differential abundance result"),
    ],
)
def test_invalid_samples_raise_input_error(starter, table, metadata, options, message):
    with pytest.raises(ml.InputError, match=message):
        get_tested_taxa(table, starter, metadata, **options)


def test_series_of_groups_is_accepted_as_metadata(starter, expected):
    groups = METADATA.set_index("sample")["dx"]
    for series in (groups, groups.rename(None).rename_axis(None)):
        taxa = ml.match_details(COUNTS, starter, metadata=series).taxa.set_index("microbe")
        np.testing.assert_allclose(taxa["effect"].sort_index(), expected["effect"])


def test_duplicate_sample_id_raises_input_error(starter):
    duplicate_ids = [SAMPLES[0], *SAMPLES[:-1]]
    with pytest.raises(ml.InputError, match="several rows"):
        get_tested_taxa(COUNTS.T.set_axis(duplicate_ids), starter)
    with pytest.raises(ml.InputError, match="several columns"):
        get_tested_taxa(COUNTS.set_axis(duplicate_ids, axis=1), starter)
    with pytest.raises(ml.InputError, match="several rows"):
        get_tested_taxa(COUNTS, starter, METADATA.drop(columns="sample").set_axis(duplicate_ids))


@pytest.mark.parametrize(
    "label",
    [
        "Homo sapiens",
        "k__Bacteria;p__Cyanobacteria;c__Chloroplast",
        "o__Rickettsiales;f__Mitochondria",
        "Unassigned;__",
    ],
)
def test_host_and_unclassified_reads_are_excluded_from_denominator(starter, expected, label):
    excluded_feature = pd.DataFrame([np.tile([900, 3], 12)], [label], SAMPLES)
    for table in (
        pd.concat([COUNTS, excluded_feature]),
        pd.concat([COUNTS, excluded_feature]).pipe(lambda table: table / table.sum() * 100),
    ):
        np.testing.assert_allclose(get_tested_taxa(table, starter)["effect"].sort_index(), expected["effect"])


def test_sample_without_microbial_reads_is_dropped_with_warning(starter):
    table = pd.concat([COUNTS, pd.DataFrame([[5] * 24], ["UNCLASSIFIED"], SAMPLES)])
    table.iloc[:-1, 2] = 0
    notes = " ".join(ml.match_details(table, starter, metadata=METADATA, group="dx").notes)
    assert "1 sample with no microbial reads: 3-S" in notes and "cases CD (11)" in notes


def test_percentages_summing_below_100_are_not_rescaled(starter):
    percentages = COUNTS / 10
    u_statistic = mannwhitneyu(percentages.iloc[:, ::2], percentages.iloc[:, 1::2], axis=1).statistic
    np.testing.assert_allclose(get_tested_taxa(percentages, starter)["effect"][list(SPECIES)], u_statistic / 144)


def test_every_feature_has_row_and_unresolved_features_are_tested(starter):
    labels = ["g__CAG-83", "f__Lachnospiraceae;g__", "g__Erysipelatoclostridium", "g__Dorea", "g__Rothia"]
    table = COUNTS.set_axis(labels)
    table.iloc[-1] = np.eye(24, dtype=int)[0]
    taxa = ml.match_details(table, starter, metadata=METADATA, group="dx").taxa.set_index("input")
    assert sorted(taxa.index) == sorted(labels)
    assert taxa.loc["g__CAG-83", "significant"] and pd.isna(taxa.loc["g__CAG-83", "taxid"])
    assert taxa.loc[labels[2], ["taxon", "microbe"]].tolist() == ["Erysipelatoclostridium", "Thomasclavelia"]
    assert taxa["outcome"][labels].tolist() == ["tested"] * 4 + ["too rare to test"]


def test_summed_feature_outcome_names_target_taxon(starter):
    split_counts = pd.concat([COUNTS // 2, COUNTS - COUNTS // 2]).set_axis([f"ASV{index}" for index in range(10)])
    taxonomy = pd.Series(QIIME_LINEAGES * 2, split_counts.index, name="Taxon")
    taxa = ml.match_details(split_counts, starter, metadata=METADATA, group="dx", taxonomy=taxonomy).taxa.set_index(
        "input"
    )
    assert taxa.loc["ASV7", "outcome"] == "summed into Dorea longicatena" and taxa["taxid"].dropna().is_unique
    assert (taxa["outcome"] == "tested").sum() == 9


def test_result_is_invariant_to_sample_order(starter):
    order = np.random.default_rng(0).permutation(24)
    pd.testing.assert_frame_equal(
        get_tested_taxa(COUNTS.iloc[:, order], starter, METADATA[::-1]), get_tested_taxa(COUNTS, starter)
    )


@pytest.mark.parametrize(
    "transform", [lambda table: np.log2(table + 1), np.log1p, lambda table: np.log10(table + 1), np.sqrt]
)
def test_transformed_counts_are_inverted(starter, expected, transform):
    effects = get_tested_taxa(transform(COUNTS).round(5), starter)["effect"]
    np.testing.assert_allclose(effects.sort_index(), expected["effect"])


@pytest.mark.parametrize(
    ("table_format", "metadata_format"),
    [("X{}.a", "{}-a"), ("{}", "00{}"), ("{}.0", "{}"), ("reads/s{}_S1_L001_R1_001.fastq.gz", "S{}")],
)
def test_sample_ids_match_after_r_excel_and_file_name_mangling(starter, expected, table_format, metadata_format):
    table = COUNTS.set_axis([table_format.format(sample_number) for sample_number in range(1, 25)], axis=1)
    metadata = METADATA.assign(sample=[metadata_format.format(sample_number) for sample_number in range(1, 25)])[::-1]
    np.testing.assert_allclose(get_tested_taxa(table, starter, metadata)["effect"].sort_index(), expected["effect"])


def test_named_id_column_takes_precedence_over_row_numbers(tmp_path, starter, expected):
    table = COUNTS.set_axis(range(24), axis=1)
    METADATA.assign(sample=range(24))[::-1].reset_index(drop=True).to_csv(tmp_path / "samples.csv")
    effects = get_tested_taxa(table, starter, tmp_path / "samples.csv")["effect"]
    np.testing.assert_allclose(effects.sort_index(), expected["effect"])


def test_metadata_comment_rows_are_skipped(tmp_path, starter):
    header, *rows = METADATA.rename(columns={"sample": "sample-id"}).to_csv(sep="\t", index=False).splitlines()
    comments = ["#q2:types\tcategorical\tnumeric", "#comment\tCD\t3"]
    (tmp_path / "samples.tsv").write_text("\n".join([header, *comments, *rows]))
    notes = " ".join(ml.match_details(COUNTS, starter, metadata=tmp_path / "samples.tsv", group="dx").notes)
    assert "cases CD (12)" in notes and "of the metadata" not in notes


def test_rarely_reported_genera_are_read_as_features(starter):
    genera = ["Phocea", "Tuzzerella", "Dorea", "Rothia", "Blautia"]
    assert sorted(get_tested_taxa(COUNTS.set_axis(genera), starter)["input"]) == sorted(genera)
