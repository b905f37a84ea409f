"""`match` on lists of taxa and on the results of differential abundance tools."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.proportion import proportion_confint

import microbelink as ml
from benchmarks.matching import measure_random_list_error_rate, simulate_p_values
from microbelink.evidence_synthesis.cohorts import add_measured_nodes
from microbelink.matching.signature_similarity import SignatureBatch, SignatureSimilarity
from tests.helpers import GUT_TAXA, ORAL_TAXA, make_findings, run_cli, run_cli_json

INCREASED = "increased"
DECREASED = "decreased"
EXPECTED_DIRECTIONS = {851: INCREASED, 562: INCREASED, 33038: INCREASED, 853: DECREASED, 39491: DECREASED}
OPTIONS_BY_FILE = {
    "plain.txt": None,
    "metaphlan-lineages.txt": None,
    "lefse.res": {"case": "case"},
    "maaslin2-all_results.tsv": {"covariate": "diagnosis"},
    "ancombc2.csv": {},
    "spreadsheet.csv": {},
}


def read_directions(source, data, **options):
    """Return the direction of each significant, resolved taxon in `source`, by taxid."""
    taxa = ml.match_details(source, data, **options).taxa.query("used")
    return dict(zip(taxa["taxid"], taxa["direction"].fillna(""), strict=True))


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-16", "\r\n"), ("cp1252", "\r\n\r\n")])
@pytest.mark.parametrize("file_name", OPTIONS_BY_FILE)
def test_example_files_parse_in_each_encoding(find_external_file, starter, tmp_path, file_name, encoding, newline):
    file_text = find_external_file(f"../../inputs/{file_name}").read_text("utf-8-sig")
    (tmp_path / file_name).write_bytes(file_text.replace("\n", newline).encode(encoding))
    expected = dict.fromkeys(EXPECTED_DIRECTIONS, "") if OPTIONS_BY_FILE[file_name] is None else EXPECTED_DIRECTIONS
    assert read_directions(tmp_path / file_name, starter, **(OPTIONS_BY_FILE[file_name] or {})) == expected


@pytest.mark.parametrize(
    ("file_text", "options"),
    [
        (
            "baseMean\tlog2FoldChange\tlfcSE\tpvalue\tpadj\n"
            "Dorea\t9\t1.2\t0.1\t0.001\t0.01\nRothia\t9\t-2\t0.1\t0.001\t0.02\nBlautia\t9\t1\t0.1\t0.01\tNA\n",
            {},
        ),
        (",log2FoldChange,padj,Phylum,Family,Genus\nASV1,1,0.01,Firmicutes,NA,Dorea\nASV2,-1,0.01,NA,NA,Rothia\n", {}),
        ("Taxon;Fold change;FDR\nDorea;2,5;<0,01\nRothia;0,4;0,05\nBlautia;3;>0,05\n", {}),
        (
            "feature,metadata,value,coef,qval_individual,qval_joint\n"
            "Dorea,dx,CD,1,0.01,0.5\nRothia,dx,CD,-1,0.01,0.5\nBlautia,dx,UC,1,0.01,0.01\n",
            {"covariate": "CD"},
        ),
        (
            "taxon,lfc_(Intercept),lfc_a,lfc_b,q_(Intercept),q_a,q_b\nDorea,-1,-1,1,0,1,0\nRothia,1,1,-1,0,1,0\n",
            {"covariate": "b", "case": "b"},
        ),
        ("Dorea\t4\tsick\t3.1\t0.01\nRothia\t4\twell\t3\t0.01\nBlautia\t4\t\t\t-\n", {"case": "Sick"}),
        ("taxon,LDA score,Enriched,p\nDorea,3.2,CD,0.01\nRothia,3.5,Control,0.01\n", {"case": "CD"}),
        ("taxon,abundance,log2FC,p,Q value (BH)\nDorea,low,2,0,0\nRothia,high,-2,0,0\nBlautia,low,1,0,0.9\n", {}),
        ("Increased\tDecreased\nDorea\tRothia\n", {}),
        ("feature,metadata,value,coef,qval\nDorea,dx,nonIBD,-1,0\nRothia,dx,nonIBD,1,0\n", {}),
        ("taxon,lfc_groupHealthy,q_groupHealthy\nDorea,-1,0\nRothia,1,0\n", {}),
        (",rab.win.CD,rab.win.HC,effect,we.eBH,wi.eBH\nDorea,4,2,-1,0,0\nRothia,2,4,1,0,0\n", {}),
        ("feature,coef,null_hypothesis,qval\nDorea,2,1,0\nRothia,0.3,1,0\n", {}),
        (
            "Genus,Comparison,OR,P\nDorea,CD vs HC,2,0\nRothia,CD vs HC,0.5,0\nDorea,UC vs HC,0.1,0\n",
            {"covariate": "CD vs HC"},
        ),
        ("Genus,log2FC,Significant\nDorea,−1,yes\nRothia,1,yes\nBlautia,1,no\n", {"reverse": True}),
        ("Taxon,Lfc Group CD,Q Group CD,\nDorea,1,0,1\nRothia,-1,0,2\n", {}),
        ("feature,metadata,coef,qval\nDorea,DX,1,0\nRothia,dx,-1,0\n", {}),
        ("Dorea,up\nRothia,down\n", {}),
        ("microbe,q,change\nDorea,0.09,higher\nRothia,0.01,lower\n", {"threshold": 0.1}),
    ],
)
def test_result_formats_give_expected_directions(tmp_path, starter, file_text, options):
    (tmp_path / "result.txt").write_text(file_text, "utf-8")
    assert read_directions(tmp_path / "result.txt", starter, **options) == {189330: INCREASED, 32207: DECREASED}


@pytest.mark.parametrize(
    "file_text",
    [
        "Dorea\tRothia",
        "Dorea; Rothia",
        "k__Bacteria\tg__Dorea\nk__Bacteria\tg__Rothia",
        "Dorea, Rothia",
        "taxon,LDA\nDorea,3\nRothia,4",
    ],
)
def test_undirected_lists_have_empty_directions(tmp_path, starter, file_text):
    (tmp_path / "list.txt").write_text(file_text)
    assert read_directions(tmp_path / "list.txt", starter) == {189330: "", 32207: ""}


def test_series_dict_list_and_frame_inputs_are_accepted(starter):
    assert read_directions(pd.Series({"Dorea": 2, "Rothia": -9}), starter) == read_directions(
        {"Dorea": "up", "Rothia": "down"}, starter
    )
    assert read_directions(["Bacteria", "Dorea", 562], starter) == {2: "", 189330: "", 562: ""}
    assert read_directions(pd.DataFrame({"taxid": [562], "direction": ["up"]}), starter) == {562: INCREASED}


@pytest.mark.parametrize(
    ("file_text", "message"),
    [
        ("ASV_1\nASV_2\n", "None of the names"),
        ("taxon,padj\nDorea,low\n", "Line 2"),
        ("feature,metadata,coef,qval\nDorea,age,1,0.01\nDorea,dx,1,0.01\n", "covariate='age'"),
        ("taxon,group,effect size\nDorea,a,1\nRothia,b,2", "all_rows=True"),
        ("Dorea,1.5\nRothia,0.2\n", "no header"),
    ],
)
def test_invalid_result_raises_input_error(tmp_path, starter, file_text, message):
    (tmp_path / "list.csv").write_text(file_text)
    with pytest.raises(ml.InputError, match=message):
        ml.match(tmp_path / "list.csv", starter)


def test_similarity_depends_on_direction_taxonomy_frequency_and_site():
    rows = [
        ("Asthma", "Dorea", INCREASED, "gut"),
        ("Gout", "Dorea", DECREASED, "gut"),
        ("Obesity", "Dorea", INCREASED, "oral"),
        ("Acne", "Rothia", INCREASED, "skin"),
    ]
    data = ml.load(pd.DataFrame(rows, columns=["disease", "microbe", "direction", "site"]))

    def get_top_diseases(microbes, direction, site=None):
        table = ml.match(pd.DataFrame({"microbe": microbes, "direction": direction}), data, site=site)
        return set(table.query("rank == 1")["disease"])

    assert get_top_diseases(["Dorea"], DECREASED) == get_top_diseases(["Dorea longicatena"], DECREASED) == {"Gout"}
    assert get_top_diseases(["Dorea"], INCREASED, "saliva") == {"Obesity"}
    assert get_top_diseases(["Dorea", "Rothia"], INCREASED, "skin") == {"Acne Vulgaris"}


def test_verdicts_and_suggestions_follow_evidence():
    rows = [
        ("Asthma", "Dorea", INCREASED, 1),
        ("Asthma", "Blautia", INCREASED, 1),
        ("Gout", "Rothia", INCREASED, 2),
        ("Gout", "Neisseria", INCREASED, 2),
    ]
    data = ml.load(pd.DataFrame(rows, columns=["disease", "microbe", "direction", "pmid"]))
    taxa = pd.DataFrame(
        {
            "microbe": ["Dorea", "Blautia", "Rothia", "Dorea longicatena", "ASV_1"],
            "direction": [INCREASED, DECREASED, INCREASED, INCREASED, INCREASED],
        }
    )
    table = ml.match(taxa, data, disease="asthma")
    assert table["verdict"].tolist() == ["known", "contradicts", "new", "related", "unresolved"]
    assert table["pmids"].dropna().tolist() == ["1", "1", "1"]
    assert ml.match_details(taxa, data, "asthma").suggestions["microbe"].tolist() == ["Neisseria"]


def test_new_disease_gets_suggestions():
    data = ml.load(make_findings(study_count=64))
    match = ml.match_details(ORAL_TAXA[:3], data, disease="Our own syndrome", new_disease=True, top=3)
    assert set(match.verdicts["verdict"]) == {"new"}
    assert set(match.suggestions["microbe"]) == set(ORAL_TAXA[3:])


@pytest.mark.parametrize("by_popularity", [True, False])
def test_p_values_are_calibrated_and_detect_true_signature(by_popularity):
    rng = np.random.default_rng(0)
    weights = 1 / np.arange(5, 205)
    weights /= weights.sum()
    rows = [
        (f"dx{study_index % 25}", f"mx{microbe_index:03}", rng.choice([INCREASED, DECREASED]), study_index + 1)
        for study_index in range(150)
        for microbe_index in rng.choice(200, 10, replace=False, p=weights)
    ]
    data = ml.load(pd.DataFrame(rows, columns=["disease", "microbe", "direction", "pmid"]))
    similarity = SignatureSimilarity(data)
    frequencies = np.bincount(data.network.microbe_indices) / len(data.network.microbe_indices)
    false_positive_rates = []
    family_wise_errors = []
    for seed in range(300):
        microbe_indices = rng.choice(data.shape[1], (1, 8), replace=False, p=frequencies if by_popularity else None)
        random_signature = SignatureBatch(microbe_indices, rng.choice([-1, 1], (1, 8)))
        p_values, adjusted_p_values = simulate_p_values(similarity, random_signature, None, seed, draw_count=99)
        false_positive_rates.append((p_values <= 0.05).mean())
        family_wise_errors.append(adjusted_p_values.min() <= 0.05)
    assert 0.035 < np.mean(false_positive_rates) < 0.06
    assert 0.01 < np.mean(family_wise_errors) < 0.085

    study_mask = data.findings.study_indices == 0
    true_signature = SignatureBatch(
        data.network.microbe_indices[study_mask][None], data.findings.signs[study_mask][None]
    )
    _, adjusted_p_values = simulate_p_values(similarity, true_signature, None, 0)
    assert data.diseases.names[adjusted_p_values <= 0.05].tolist() == ["dx0"]


@pytest.mark.parametrize("site", ["skin", "vaginal"])
def test_shared_site_alone_is_not_significant(atlas, site):
    error_rates = measure_random_list_error_rate(add_measured_nodes(atlas), site, list_count=50, draw_count=99)
    assert max(error_rate for stratum_name, error_rate in error_rates.items() if stratum_name != "site") <= 0.12


def build_dataset(*studies):
    """Return a dataset with one paper per (disease, taxa) pair in `studies`, which reports the taxa as increased."""
    rows = [(disease, microbe, INCREASED, pmid) for pmid, (disease, taxa) in enumerate(studies, 1) for microbe in taxa]
    return ml.load(pd.DataFrame(rows, columns=["disease", "microbe", "direction", "pmid"]))


def test_few_similar_studies_outrank_many_dissimilar_studies():
    dissimilar_studies = [
        ("Obesity", [GUT_TAXA[0], ORAL_TAXA[index % 6], GUT_TAXA[7 + index % 4]]) for index in range(60)
    ]
    data = build_dataset(*dissimilar_studies, *[("Gout", GUT_TAXA[:4])] * 4, *[("Acne", ORAL_TAXA)] * 20)
    assert ml.match(dict.fromkeys(GUT_TAXA[:4], INCREASED), data)["disease"][0] == "Gout"


def test_broader_disease_ranks_below_subtype_with_similar_score():
    data = build_dataset(
        *[("IBD", GUT_TAXA[:4])] * 9, *[("Crohn's disease", GUT_TAXA[:4])] * 8, *[("Acne", ORAL_TAXA)] * 20
    )
    assert ml.match(dict.fromkeys(GUT_TAXA[:4], INCREASED), data)["disease"].tolist() == [
        "Crohn Disease",
        "Inflammatory Bowel Diseases",
    ]


def test_nonsignificant_established_taxon_is_inconclusive():
    data = build_dataset(*[("Gout", ["Dorea", "Rothia", "Blautia"])] * 3, ("Gout", ["Neisseria"]))
    result = pd.DataFrame(
        {"taxon": ["Dorea", "Rothia", "Neisseria"], "log2FC": [1, -0.1, 0.2], "padj": [0.01, 0.8, 0.9]}
    )
    match = ml.match_details(result, data, "gout", positive="cases")
    assert match.verdicts.set_index("microbe")["verdict"].to_dict() == {"Dorea": "known", "Rothia": "inconclusive"}
    assert "not known" in match.verdicts["remark"][1] and match.agreement[:2] == (1, 2)
    assert match.agreement[3:5] == pytest.approx(proportion_confint(1, 2, method="wilson"))
    merged_data = ml.load([data, match.contrast("ours")])
    assert ml.evidence("gout", merged_data).set_index("microbe")["studies"][["Dorea", "Rothia"]].tolist() == [4, 3]


@pytest.mark.parametrize(
    ("misspelled_name", "expected"),
    [("Chrons disease", "Crohn Disease"), ("Chrons", "Crohn Disease"), ("IDB", "Inflammatory Bowel Diseases")],
)
def test_misspelled_disease_raises_error_with_suggestion(starter, misspelled_name, expected):
    with pytest.raises(ml.AmbiguityError) as exception_info:
        ml.match(["Dorea"], starter, disease=misspelled_name)
    assert {"disease": expected} in exception_info.value.choices.values()
    assert {"new_disease": True} in exception_info.value.choices.values()


def test_empty_override_declares_new_disease():
    data = ml.load("starter", overrides={"Chrons disease": ""})
    assert ml.match(["Dorea"], data, disease="Chrons disease")["verdict"].tolist() == ["new"]


def test_verdicts_use_inferred_site(atlas):
    taxa = dict.fromkeys(["Faecalibacterium prausnitzii", "Roseburia", "Campylobacter gracilis"], DECREASED)
    inferred_site_verdicts = ml.match(taxa, atlas, "Crohn's disease")
    assert inferred_site_verdicts["verdict"].tolist() == ["known", "known", "related"]
    pd.testing.assert_frame_equal(inferred_site_verdicts, ml.match(taxa, atlas, "Crohn's disease", "gut"))


def test_result_without_hits_writes_report(tmp_path):
    (tmp_path / "result.csv").write_text("taxon,direction,p,q\nRoseburia,down,0.2,0.4\nVeillonella,up,0.7,0.7\n")
    options = ("--data", "cohorts", "--disease", "Crohn's disease", "--report", "made.html", "-o", "made.xlsx")
    assert "0 significant" in run_cli("match", "result.csv", *options, cwd=tmp_path).stderr
    verdicts = pd.read_excel(tmp_path / "made.xlsx", engine="calamine")
    assert verdicts["verdict"].tolist() == ["inconclusive"] * 2 and (tmp_path / "made.html").exists()


def test_literature_prior_favors_reported_direction():
    data = build_dataset(*[("Gout", ["Dorea", "Rothia"])] * 6, ("Acne", ORAL_TAXA))
    result = pd.DataFrame(
        {"taxon": ["Dorea", "Rothia", *GUT_TAXA], "direction": [INCREASED, DECREASED, *[INCREASED] * len(GUT_TAXA)]}
    )
    result = result.drop_duplicates("taxon").assign(p=[0.008, 0.008, *np.linspace(0.4, 1, len(GUT_TAXA) - 1)])
    taxa = ml.match_details(result, data, "gout", prior=True).taxa
    assert taxa.query("significant")["microbe"].tolist() == ["Dorea"]
    assert ml.match_details(result[:2], data, "gout").taxa["q_informed"].isna().all()
    with pytest.raises(ml.InputError, match="every taxon that was tested"):
        ml.match(result[:2], data, "gout", prior=True)


def test_published_list_is_detected_as_duplicate():
    data = build_dataset(("Gout", GUT_TAXA[:9]), ("Gout", GUT_TAXA[:2]), ("Acne", ORAL_TAXA))
    match = ml.match_details(dict.fromkeys(GUT_TAXA[:9], INCREASED), data, "gout")
    assert [duplicate.reference for duplicate in match.duplicate_studies] == ["PMID:1"]
    assert (match.verdicts["verdict"] == "known").sum() == 2


@pytest.mark.parametrize("study_id", ["PRJEB7774", "prjeb7774", "25758642", "PMID: 25758642"])
def test_exclude_study_accepts_each_id_format(study_id):
    remaining_data = ml.load("cohorts", exclude_study=study_id)
    assert set(ml.load("cohorts").studies["study"]) - set(remaining_data.studies["study"]) == {"PMID:25758642"}


def test_exclude_study_option_removes_cohort_and_rejects_unknown_id():
    command = ("evidence", "CRC", "--microbe", "Parvimonas micra", "--data", "cohorts")
    cohort_count = run_cli_json(*command)[0]["cohorts"]
    assert run_cli_json(*command, "--exclude-study", "PRJEB7774")[0]["cohorts"] == cohort_count - 1
    assert "Cannot exclude 'PRJEB0'" in run_cli(*command, "--exclude-study", "PRJEB0", expected_exit_code=2).stderr


def test_notebook_html_escapes_taxon_names(starter):
    match = ml.match_details({"Dorea": INCREASED, "<b>bold</b>": DECREASED}, starter, "asthma")
    html = match._repr_html_()
    assert "<table" in html
    assert "<b>bold" not in html and "&lt;b&gt;bold" in html
    assert "2 significant" in repr(match) and len(repr(match)) < 600
