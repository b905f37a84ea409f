"""Results on HMDAD, compared with published values and with this project's regression values.

A `PUBLISHED_` constant is printed in one of two papers:

- Long and Luo 2019, the WMGHMDA paper (doi:10.1186/s12859-019-3066-0).
- Wu et al. 2018, the PRWHMDA paper (doi:10.7150/ijbs.24539).

A `REGRESSION_` constant was measured by this project. It detects a change in the results, and is no evidence that a
method agrees with its paper.
"""

from contextlib import chdir

import pandas as pd
import pytest

import microbelink as ml
from microbelink.evaluation.papers.claims import read_published_rankings
from tests import oracles
from tests.doc_examples import run_docstring_example

# Long and Luo 2019, Fig. 1 and the text that describes it. Wu et al. 2018, Fig. 4, gives the same value for BiRWHMDA,
# but 0.8332 for KATZHMDA.
PUBLISHED_LOOCV_AUCS = {"katzhmda": 0.8382, "lrlshmda": 0.8909, "birwhmda": 0.8964}
# Wu et al. 2018, the abstract and Fig. 4. It is not reproduced.
PUBLISHED_PRWHMDA_LOOCV_AUC = 0.915

REGRESSION_LOOCV_AUCS = {
    "wmghmda": 0.9102,  # With alpha = beta = 0. Long and Luo 2019, Fig. 1, gives 0.9288 with their similarities.
    "ntshmda": 0.9011,  # Long and Luo 2019, Fig. 1, gives 0.9070.
    "ngrhmda": 0.9073,  # Long and Luo 2019, Fig. 1, gives 0.9111.
    "bdsilp": 0.9136,  # Without MeSH. Long and Luo 2019, Fig. 1, gives 0.9131, which its defaults were fitted to.
    "prwhmda": 0.4085,  # See PUBLISHED_PRWHMDA_LOOCV_AUC.
    "rwrhmda": 0.4800,  # Wu et al. 2018, Fig. 4, gives 0.8112.
    # Neither paper gives a value for the following models.
    "pbhmda": 0.8570,
    "cmfhmda": 0.8774,
    "disease-degree": 0.8628,
}
REGRESSION_MIN_WMGHMDA_AUC_WITH_PRIORS = 0.90
REGRESSION_PRWHMDA_ZERO_SCORE_COUNT = 239
# The results if a score of 0 is counted as rank 1, and ties have their best rank. Wu et al. 2018 report 325 pairs in
# the top 10.
REGRESSION_PRWHMDA_INFLATED_AUC = 0.906
REGRESSION_PRWHMDA_INFLATED_TOP_10_COUNT = 333

HMDAD_LINK_COUNT = 450


@pytest.fixture(scope="module")
def loocv_evaluation(hmdad):
    models = [*PUBLISHED_LOOCV_AUCS, *REGRESSION_LOOCV_AUCS]
    return ml.evaluate(hmdad, models, "loocv", parameters={"wmghmda.alpha": 0, "wmghmda.beta": 0, "mesh": False})


@pytest.fixture(scope="module")
def loocv_aucs(loocv_evaluation):
    return loocv_evaluation.summary.query("stratum == 'all'").set_index("model")["auc_global"].round(4)


@pytest.fixture(scope="module")
def wmghmda_evaluation(hmdad):
    return ml.evaluate(hmdad, "wmghmda", "loocv")


@pytest.fixture(scope="module")
def reproduction_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("papers") / "reproduction"


@pytest.fixture(scope="module")
def claims(hmdad, reproduction_directory):
    """The claims from the docstring example of `reproduce`, which writes its files to `reproduction_directory`."""
    with chdir(reproduction_directory.parent):
        return run_docstring_example(ml.reproduce)["claims"]


# Published values


def test_loocv_aucs_equal_published_values(loocv_aucs):
    assert loocv_aucs[list(PUBLISHED_LOOCV_AUCS)].to_dict() == PUBLISHED_LOOCV_AUCS


def test_bundled_rankings_equal_published_tables(find_external_file):
    """The tables are Long and Luo 2019, Tables 2 and 3, and Wu et al. 2018, Tables 1 to 3."""
    published_tables = pd.read_csv(find_external_file("../checks/case-studies.tsv"), sep="\t")
    for paper, table in published_tables.groupby("paper"):
        bundled_microbes = [
            microbe_name for columns in read_published_rankings(paper).values() for microbe_name in columns[0]
        ]
        assert bundled_microbes == table["microbe"].tolist()


@pytest.mark.parametrize(
    ("paper", "paper_item", "quantity", "published_value", "expected_verdict"),
    [
        ("wmghmda", "Fig. 1", "KATZHMDA AUC, LOOCV", PUBLISHED_LOOCV_AUCS["katzhmda"], "reproduced"),
        ("prwhmda", "Table 1", "Asthma: microbes at their printed rank", 10, "reproduced"),
        ("prwhmda", "Fig. 4", "PRWHMDA AUC, LOOCV", PUBLISHED_PRWHMDA_LOOCV_AUC, "not reproduced"),
    ],
)
def test_reproduce_reports_verdict_on_published_value(
    claims, paper, paper_item, quantity, published_value, expected_verdict
):
    claim = claims.loc[(paper, quantity)]
    assert claim["item"] == paper_item
    assert float(claim["published"]) == published_value
    assert claim["verdict"] == expected_verdict


# Regression values


def test_loocv_aucs_equal_regression_values(loocv_aucs):
    assert loocv_aucs[list(REGRESSION_LOOCV_AUCS)].to_dict() == REGRESSION_LOOCV_AUCS


def test_wmghmda_auc_with_priors_meets_regression_minimum(wmghmda_evaluation):
    assert wmghmda_evaluation.summary["auc_global"][0] >= REGRESSION_MIN_WMGHMDA_AUC_WITH_PRIORS


@pytest.mark.usefixtures("claims")
def test_prwhmda_diagnosis_equals_regression_values(reproduction_directory):
    diagnosis = pd.read_csv(reproduction_directory / "prwhmda" / "diagnosis.tsv", sep="\t", index_col="quantity")
    expected_values = {
        "Rounds in which the held-out pair scores 0": REGRESSION_PRWHMDA_ZERO_SCORE_COUNT,
        "AUC over all rounds": REGRESSION_LOOCV_AUCS["prwhmda"],
        "AUC if the rounds that score 0 are counted as ranked first": REGRESSION_PRWHMDA_INFLATED_AUC,
    }
    assert diagnosis.loc[list(expected_values), "value"].to_dict() == pytest.approx(expected_values, abs=0.0005)

    ranks = pd.read_csv(reproduction_directory / "prwhmda" / "loocv-ranks.tsv", sep="\t")
    inflated_top_10_mask = (ranks["above_disease"] < 10) | (ranks["score"] == 0)
    assert inflated_top_10_mask.sum() == REGRESSION_PRWHMDA_INFLATED_TOP_10_COUNT


@pytest.mark.usefixtures("claims")
@pytest.mark.parametrize("extension", ["svg", "png"])
def test_reproduce_writes_every_figure(reproduction_directory, extension):
    assert len(list(reproduction_directory.glob(f"*/*.{extension}"))) == 8


# Reference implementations


@pytest.mark.parametrize("model", ["katzhmda", "lrlshmda"])
def test_matlab_ranks_are_within_tie_intervals(loocv_evaluation, find_external_file, model):
    """The reference ranks are from MATLAB runs in the repository JappyPing/microbe-drug-disease, not from a paper."""
    matlab_ranks = pd.read_csv(find_external_file("../checks/hmdad-loocv-ranks.tsv"), sep="\t")
    matlab_ranks["microbe"] = matlab_ranks["microbe"].str.split().str.join(" ")
    ranks = loocv_evaluation.ranks.query("model == @model").merge(matlab_ranks, on=["disease", "microbe"])
    assert len(ranks) == HMDAD_LINK_COUNT
    best_ranks = ranks["above_global"] + 1
    assert ranks[model].between(best_ranks, best_ranks + ranks["tied_global"]).all()


def test_wmghmda_ranks_with_priors_equal_dense_oracle(hmdad, wmghmda_evaluation):
    disease_prior = ml.similarity_matrix(hmdad, "diseases", "semantic").to_numpy()
    microbe_prior = ml.similarity_matrix(hmdad, "microbes", "functional").to_numpy()

    def compute_oracle_scores(matrix):
        return oracles.compute_wmghmda_scores(matrix, disease_prior, microbe_prior)

    cells = zip(*hmdad.network.linked_pairs, strict=True)
    expected_ranks = [oracles.compute_loocv_rank(compute_oracle_scores, hmdad.matrix, cell) for cell in cells]
    assert wmghmda_evaluation.ranks.query("model == 'wmghmda'")["rank_global"].tolist() == expected_ranks
