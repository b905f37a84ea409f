"""Covariates, subjects, blocks, depth and sample types, through `match_details`."""

import os

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.spatial.distance import pdist, squareform
from scipy.stats import entropy, ttest_rel
from skbio import DistanceMatrix
from skbio.stats.distance import permanova

import microbelink as ml
from tests.helpers import run_cli, run_cli_json
from tests.stats import fixed_cohort

GENERA = ["Dorea", "Rothia", "Blautia", "Roseburia", "Alistipes", "Veillonella", "Prevotella", "Dialister"]
GENERA += ["Bacteroides", "Akkermansia", "Collinsella", "Sutterella"]
SAMPLES = [f"S{index:02}" for index in range(36)]
PROPORTIONS = pd.DataFrame(fixed_cohort.PROPORTIONS, SAMPLES, GENERA)
METADATA = fixed_cohort.METADATA.set_axis(SAMPLES).assign(
    group=lambda table: np.where(table["group"], "case", "control")
)
RANKS = PROPORTIONS.rank()


@pytest.fixture
def match_cohort(starter):
    def match_cohort(counts=PROPORTIONS, metadata=METADATA, **options):
        return ml.match_details(counts, starter, metadata=metadata, group="group", **options)

    return match_cohort


def get_tests(match):
    return match.taxa.query("outcome == 'tested'").set_index("input")


def simulate_cohort(subject_count, depths, repeat_count=1, seed=0):
    """Return counts and metadata for subjects who do not differ by group. `depths` and `repeat_count` are by group."""
    rng = np.random.default_rng(seed)
    subject_indices = np.arange(subject_count).repeat(np.resize(repeat_count, subject_count))
    profiles = rng.lognormal(np.linspace(0, -8, 120), 1.5, (subject_count, 120))[subject_indices]
    profiles *= rng.lognormal(0, 0.3, profiles.shape)
    read_counts = np.resize(depths, subject_count)[subject_indices]
    counts = rng.multinomial(read_counts, profiles / profiles.sum(axis=1, keepdims=True))
    sample_ids = [f"S{index:03}" for index in range(len(subject_indices))]
    metadata = pd.DataFrame(
        {"group": np.where(subject_indices % 2, "control", "case"), "subject_id": subject_indices}, sample_ids
    )
    return pd.DataFrame(counts, sample_ids, ["g__Dorea", *(f"g__CAG-{index}" for index in range(119))]), metadata


@pytest.mark.parametrize(
    ("options", "terms"),
    [
        ({"adjust": ["age", "SEX"]}, "age + sex"),
        ({"block": "family"}, "C(family)"),
        ({"adjust": "age", "block": "family"}, "age + C(family)"),
    ],
)
def test_adjusted_and_blocked_tests_match_statsmodels(match_cohort, options, terms):
    tests = get_tests(match_cohort(**options))
    for genus in GENERA:
        fit = smf.ols(f"rank ~ group + {terms}", METADATA.assign(rank=RANKS[genus])).fit()
        assert tests.loc[genus, "p_value"] == pytest.approx(fit.pvalues["group[T.control]"])
        assert tests.loc[genus, "effect"] == pytest.approx(0.5 - fit.params["group[T.control]"] / 36)


@pytest.mark.parametrize("options", [{"subject": "patient"}, {"block": "patient"}])
def test_subject_in_both_groups_gives_paired_test(match_cohort, options):
    metadata = pd.DataFrame({"group": ["case", "control"] * 18, "patient": np.arange(36) // 2}, SAMPLES)
    expected = ttest_rel(RANKS[::2], RANKS[1::2]).pvalue
    np.testing.assert_allclose(get_tests(match_cohort(metadata=metadata, **options))["p_value"][GENERA], expected)


def test_ids_in_both_groups_are_paired_only_if_samples_correlate(match_cohort):
    counts, metadata = simulate_cohort(30, 20_000, repeat_count=2)
    paired_metadata = metadata.assign(group=np.resize(["case", "control"], 60))
    pd.testing.assert_frame_equal(
        match_cohort(counts, paired_metadata).taxa, match_cohort(counts, paired_metadata, subject="subject_id").taxa
    )
    counts, metadata = simulate_cohort(60, 20_000)
    restarted_ids_match = match_cohort(counts, metadata.assign(subject_id=metadata["subject_id"] // 2))
    pd.testing.assert_frame_equal(restarted_ids_match.taxa, match_cohort(counts, metadata).taxa)
    assert "taken as different subjects" in " ".join(restarted_ids_match.notes)


@pytest.mark.parametrize("date_format", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y"])
def test_date_covariate_is_linear_in_each_format(match_cohort, date_format):
    days = np.resize([0, 20, 45, 200, 410], 36)
    dates = (pd.Timestamp("2021-01-03") + pd.to_timedelta(days, "D")).strftime(date_format)
    actual = get_tests(match_cohort(metadata=METADATA.assign(collected=dates), adjust="collected"))
    expected = get_tests(match_cohort(metadata=METADATA.assign(collected=days), adjust="collected"))
    pd.testing.assert_series_equal(actual["p_value"], expected["p_value"])


def test_ambiguous_date_raises_input_error(match_cohort):
    dates = np.resize(["01/02/2021", "03/04/2021", "05/01/2021"], 36)
    with pytest.raises(ml.InputError, match="day-first or month-first"):
        match_cohort(metadata=METADATA.assign(collected=dates), adjust="collected")


def test_sample_with_missing_covariate_is_excluded_with_warning(match_cohort):
    metadata = METADATA.astype({"age": object}).assign(drug=np.resize(["None", "PPI", "none", "ppi", "statin"], 36))
    metadata.loc[["S00", "S01"], "age"] = ["NA", "not collected"]
    match = match_cohort(metadata=metadata, adjust=["age", "drug"])
    expected = match_cohort(
        PROPORTIONS[2:], metadata[2:].assign(drug=lambda table: "x" + table["drug"].str.lower()), adjust=["age", "drug"]
    )
    pd.testing.assert_series_equal(get_tests(match)["p_value"], get_tests(expected)["p_value"])
    assert "'age' is missing for 1 case and 1 control. Those samples were left out: S00, S01." in match.notes
    assert "age (linear), drug (categorical)" in match.methods and "no value of age were excluded" in match.methods


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"batch": METADATA["group"].map(len)}, {"adjust": "batch"}, "'batch' is confounded with the group"),
        ({"ward": (METADATA["group"] == "case") * 10.0 + np.arange(36) / 1e3}, {"adjust": "ward"}, "is confounded"),
        ({"kit": SAMPLES}, {"adjust": "kit"}, "is confounded with the group: it has too many levels"),
        ({"cage": METADATA["group"] + METADATA["sex"]}, {"block": "cage"}, "too few blocks hold both"),
        ({}, {"adjust": "group"}, "is confounded with the group"),
        ({}, {"adjust": "agee"}, "no column 'agee'.*age, sex"),
        ({"bmi": ["high", *range(35)]}, {"adjust": "bmi"}, "numbers, and also 'high'"),
        ({"dose": METADATA["age"].where(METADATA["group"] == "case")}, {"adjust": "dose"}, "0 controls.*missing"),
        ({"who": np.arange(36) % 18}, {"subject": "who", "block": "family"}, "several blocks"),
        ({}, {"subset": {"sex": "x"}}, "No sample has 'x'.*f, m"),
        ({}, {"method": "deseq"}, "rank, linda, ancombc2"),
        ({}, {"prior": True}, "needs `disease`"),
        ({"source": np.where(METADATA["group"] == "case", "biopsy", "stool")}, {}, "different types of sample"),
    ],
)
def test_invalid_design_raises_input_error(match_cohort, columns, options, message):
    with pytest.raises(ml.InputError, match=message):
        match_cohort(metadata=METADATA.assign(**columns), **options)


@pytest.mark.parametrize("header", ["subject_id", "HostSubjectID", "tube", None])
def test_repeated_samples_are_detected_without_subject_option(match_cohort, header):
    counts, metadata = simulate_cohort(30, 20_000, repeat_count=3)
    expected = match_cohort(counts, metadata, subject="subject_id")
    metadata = (
        metadata.drop(columns="subject_id") if header is None else metadata.rename(columns={"subject_id": header})
    )
    match = match_cohort(counts, metadata)
    pd.testing.assert_series_equal(get_tests(match)["p_value"], get_tests(expected)["p_value"])
    assert "cases case (15), controls control (15)" in match.notes[0]
    assert "90 samples count as 30" in " ".join(match.notes)
    assert "case (45)" in match_cohort(counts, metadata.rename_axis("sample"), subject="sample").notes[0]


def test_independent_samples_are_not_merged(match_cohort):
    counts, metadata = simulate_cohort(80, 20_000)
    match = match_cohort(counts, metadata.assign(age=np.arange(80) % 23))
    assert "case (40)" in match.notes[0] and match.design["action"].isna().all()


@pytest.mark.parametrize("as_proportions", [False, True])
def test_unequal_depth_gives_no_hits(match_cohort, as_proportions):
    counts, metadata = simulate_cohort(120, [1_000, 10_000])
    assert (ttest_rel((counts > 0).sum(axis=1)[::2], (counts > 0).sum(axis=1)[1::2]).pvalue) < 1e-20
    match = match_cohort(counts.div(counts.sum(axis=1), axis=0) if as_proportions else counts, metadata)
    assert not match.taxa["significant"].any() and (get_tests(match)["p_value"] < 0.05).mean() < 0.1
    assert "subsampled" in match.methods and "subsampled" in match.design.set_index("check").loc["depth", "action"]
    assert match.community.set_index("measure").loc["richness", "p_value"] > 0.01


def test_unequal_samples_per_subject_give_no_hits(match_cohort):
    match = match_cohort(*simulate_cohort(120, 1_000, repeat_count=[5, 1]))
    assert not match.taxa["significant"].any() and "240 samples, each subject's last" in " ".join(match.notes)


@pytest.mark.parametrize("header", ["sample_type", "origin"])
def test_mixed_sample_types_raise_ambiguity_error(match_cohort, header):
    metadata = METADATA.assign(**{header: np.resize(["stool", "liver biopsy"], 36)})
    with pytest.raises(ml.AmbiguityError, match=r"several types.*stool \(18\)") as exception_info:
        match_cohort(metadata=metadata)
    assert {"subset": {header: "stool"}} in exception_info.value.choices.values()
    stool_match = match_cohort(metadata=metadata, subset={header: "Stool"})
    pd.testing.assert_frame_equal(stool_match.taxa, match_cohort(PROPORTIONS[::2], METADATA[::2]).taxa)
    assert f"adjusted for {header}" in match_cohort(metadata=metadata, adjust=header).notes[0]


def test_delivery_mode_is_not_detected_as_sample_type(match_cohort):
    metadata = METADATA.assign(delivery=np.resize(["vaginal", "cesarean"], 36), tissue=METADATA["group"])
    assert "cases case (12)" in match_cohort(metadata=metadata).notes[0]


def test_confounder_is_reported_and_removed_by_adjustment(match_cohort):
    counts, metadata = simulate_cohort(160, 20_000)
    age = np.random.default_rng(1).normal(np.resize([62, 40], 160), 9)
    counts["g__CAG-20"] = (counts["g__CAG-20"] * np.exp((age - 50) / 8)).round()
    counts["g__CAG-21"] *= np.resize([40, 1], 160)
    match = match_cohort(counts, metadata.assign(age=age))
    hits = get_tests(match).query("significant")
    assert hits.loc["g__CAG-20", "explained_by"] == "age" and pd.isna(hits.loc["g__CAG-21", "explained_by"])
    assert any(note.startswith("age differs between the groups") and "`adjust='age'`" in note for note in match.notes)
    adjusted_tests = get_tests(match_cohort(counts, metadata.assign(age=age), adjust="age"))
    assert adjusted_tests["significant"][["g__CAG-20", "g__CAG-21"]].tolist() == [False, True]


@pytest.mark.parametrize("method", ["linda", "ancombc2"])
def test_compositional_methods_avoid_false_hits_from_dominant_taxon(match_cohort, method):
    counts, metadata = simulate_cohort(100, 10**7)
    counts.loc[::2, "g__Dorea"] += 10**8
    proportions = counts.div(counts.sum(axis=1), axis=0).clip(lower=1e-9)
    hits = get_tests(match_cohort(proportions, metadata)).query("significant")
    assert len(hits) > 100 and hits.loc["g__Dorea", "survives_compositional"]
    assert hits["survives_compositional"].mean() < 0.15
    tests = get_tests(match_cohort(proportions, metadata, method=method))
    assert tests.loc["g__Dorea", "significant"] and tests["significant"].sum() <= 2
    assert tests.loc["g__Dorea", "log2_fold_change"] > 6


def test_community_results_match_scikit_bio_and_scipy(match_cohort):
    match = match_cohort()
    table = match.community.drop_duplicates("measure", keep="last").set_index("measure")
    distances = DistanceMatrix(squareform(pdist(PROPORTIONS, "braycurtis")))
    expected = permanova(distances, METADATA["group"].to_numpy(), permutations=0)["test statistic"]
    assert table.loc["Bray-Curtis", "value"] == pytest.approx(expected)
    is_case = METADATA["group"] == "case"
    assert table.loc["Shannon diversity", "cases"].startswith(
        f"{np.median(entropy(PROPORTIONS[is_case], axis=1)):.3g} ("
    )
    assert table.loc["age", "controls"].startswith(f"{METADATA['age'][~is_case].median():.3g} (")
    assert match.ordination[["sample", "group"]].to_numpy().tolist() == METADATA["group"].reset_index().values.tolist()
    adjusted_statistics = match_cohort(adjust=["age", "sex"], block="family").community.set_index("statistic")
    assert adjusted_statistics.loc["R2", "value"] == pytest.approx(0.16063341)  # vegan's adonis2


def test_cli_accepts_design_options_and_imports_scikit_bio_lazily(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    PROPORTIONS.to_csv("counts.csv")
    METADATA.to_csv("samples.csv")
    command = ("match", "counts.csv", "--metadata", "samples.csv", "--group", "group", "--data", "cohorts")
    design = run_cli_json(*command, "--adjust", "age", "--adjust", "sex", "--block", "family", "--show", "design")
    assert [row["column"] for row in design if "adjusted for" in row["finding"]] == ["age", "sex"]
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    assert "skbio" not in run_cli(*command, env=environment).stderr
    assert "skbio" in run_cli(*command, "--show", "community", env=environment).stderr


def test_design_options_without_metadata_raise_input_error(starter):
    with pytest.raises(ml.InputError, match="`adjust` is for a table of abundances"):
        ml.match(["Dorea"], starter, adjust=["age"])
    with pytest.raises(ml.InputError, match="needs samples"):
        ml.match_details(["Dorea"], starter).design  # noqa: B018


@pytest.mark.parametrize("method", ["rank", "linda"])
def test_batch_sizes_do_not_change_the_result(match_cohort, monkeypatch, method):
    counts, metadata = simulate_cohort(40, depths=[20_000, 2_000], repeat_count=2)
    counts.loc[metadata["group"] == "case", counts.columns[:5]] *= 10
    metadata["age"] = metadata["subject_id"] + 15 * (metadata["group"] == "case")
    expected = match_cohort(counts, metadata, method=method)
    assert expected.study.analysis.design.depth.is_thinned and expected.taxa["significant"].any()

    monkeypatch.setattr("microbelink.cohort.taxon_abundances._BATCH_VALUE_COUNT", 500)
    monkeypatch.setattr("microbelink.stats.sparse_batches._BATCH_VALUE_COUNT", 500)
    monkeypatch.setattr("microbelink.stats.linear_model._BATCH_CELL_COUNT", 1_000)
    monkeypatch.setattr("microbelink.stats.fdr._BATCH_CELL_COUNT", 1_000)
    actual = match_cohort(counts, metadata, method=method)
    pd.testing.assert_frame_equal(actual.taxa.drop(columns="q_value"), expected.taxa.drop(columns="q_value"))
    # The null statistics are in single precision, so one may cross a cutoff.
    np.testing.assert_allclose(actual.taxa["q_value"], expected.taxa["q_value"], rtol=0.01)
