"""Tests that ambiguous input raises an error with valid choices, and that inapplicable options are rejected."""

import pandas as pd
import pytest

import microbelink as ml
from tests.helpers import run_cli
from tests.io.test_results import EXPECTED_DIRECTIONS, RESULT_CSV, read_taxon_directions


@pytest.fixture
def write_table(tmp_path):
    """Return a function that writes a CSV file from text with "/" between its lines, and returns the path."""

    def write_table(file_text):
        path = tmp_path / "table.csv"
        path.write_text(file_text.replace("/", "\n"))
        return path

    return write_table


@pytest.mark.parametrize(
    ("file_text", "options"),
    [
        (RESULT_CSV, {"positive": "cases"}),
        ("taxon,log2FC,padj/Dorea,-1.5,0.01/Rothia,2,0.02", {"positive": "controls"}),
        ("taxon,direction,score/Dorea,up,0.01/Rothia,down,0.02/Blautia,up,0.7", {"columns": {"q": "score"}}),
        ("taxon,direction,W/Dorea,up,12/Rothia,down,31", {"all_rows": True}),
        (
            "taxon,direction,P,x2/Dorea,up,0.001,0.01/Rothia,down,0.002,0.02/Blautia,up,0.04,0.2",
            {"columns": {"q": "x2"}},
        ),
        ("taxon,direction,P,set/Dorea,up,0,CD/Rothia,down,0,CD/Dorea,down,0,UC/Rothia,up,0.5,UC", {"covariate": "CD"}),
        ("taxon,higher in,P/Dorea,Dry,0.01/Rothia,Moist,0.01", {"case": "Dry"}),
    ],
)
def test_ambiguity_error_lists_resolving_options(write_table, starter, file_text, options):
    path = write_table(file_text)
    with pytest.raises(ml.AmbiguityError) as error_info:
        ml.match(path, starter)
    assert options in error_info.value.choices.values()
    assert read_taxon_directions(path, starter, **options) == EXPECTED_DIRECTIONS
    assert len(ml.match(path, starter, **options)) > 0


@pytest.mark.parametrize(
    "file_text",
    [
        "taxon,log2FC (CD vs HC),padj,mean CD,mean HC/Dorea,2,0,1,4/Rothia,-2,0,4,1/Blautia,1,0,1,2",
        "taxon,log2FC (CD vs HC),padj,enriched in/Dorea,2,0,HC/Rothia,-2,0,CD/Blautia,1,0,HC",
        "taxon,padj,enriched in,mean CD,mean HC/Dorea,0,CD,1,4/Rothia,0,HC,4,1/Blautia,0,CD,1,2",
    ],
)
def test_conflicting_direction_columns_raise_input_error(write_table, starter, file_text):
    with pytest.raises(ml.InputError, match="conflict with"):
        ml.match_details(write_table(file_text), starter)


def test_empty_group_cells_are_not_forward_filled(write_table, starter):
    with pytest.raises(ml.InputError, match="2 rows"):
        ml.match(write_table("Enriched group,Genus/CD,Blautia/,Dorea/Control,Alistipes/,Rothia"), starter)


@pytest.mark.parametrize(
    ("file_text", "options", "message"),
    [
        (RESULT_CSV, {"all_rows": True}, "`all_rows=True` does not apply"),
        (RESULT_CSV, {"case": "CD"}, "names no groups"),
        (RESULT_CSV, {"covariate": "dx"}, "no covariates"),
        ("Dorea/Rothia", {"threshold": 0.1}, "`threshold=0.1` does not apply"),
        ("Dorea/Rothia", {"reverse": True}, "`reverse=True` does not apply"),
        ("taxon,direction/Dorea,up", {"positive": "cases"}, "`positive='cases'` does not apply"),
        ("Dorea/Rothia", {"parameters": {"beta": 0.1}}, "`disease"),
        ("Dorea/Rothia", {"new_disease": True}, "`disease"),
    ],
)
def test_inapplicable_option_raises_input_error(write_table, starter, file_text, options, message):
    with pytest.raises(ml.InputError, match=message):
        ml.match_details(write_table(file_text), starter, **options)


@pytest.mark.parametrize("site", ["not gut", "non-oral", "gtu"])
def test_negated_or_misspelled_site_raises_input_error(small_dataset, site):
    with pytest.raises(ml.InputError, match=site):
        ml.match(["Dorea"], small_dataset, site=site)


@pytest.mark.parametrize(("flag", "value"), [("--case", "CD"), ("--column", "microbe=Taxon")])
def test_file_option_without_file_is_rejected(flag, value):
    assert flag in run_cli("evidence", "asthma", "--data", "starter", flag, value, expected_exit_code=2).stderr


@pytest.mark.parametrize(
    ("file_name", "options", "expected_group"),
    [
        ("hmp2-maaslin2.tsv", {"covariate": "dysbiosisCD", "case": "TRUE"}, "Yes"),
        ("hmp2-maaslin2.tsv", {"covariate": "dysbiosisCD", "case": "Yse"}, "Yes"),
        ("hmp2-maaslin3.tsv", {"covariate": "dysbiosis_CD", "case": "CD"}, "dysbiosis_CD"),
        ("skin-lefse.res", {"case": "Dyr"}, "Dry"),
    ],
)
def test_unknown_group_raises_input_error(find_external_file, starter, file_name, options, expected_group):
    with pytest.raises(ml.InputError, match=f"(?s){options['case']}.*{expected_group}"):
        ml.match_details(find_external_file(f"../../inputs/real/{file_name}"), starter, **options)


def test_unknown_group_in_association_table_is_rejected(write_table):
    path = write_table("disease,microbe,direction,case group,control group/asthma,Dorea,up,A,B")
    assert "no group 'AA'" in run_cli("data", "export", "--data", path, "--case", "AA", expected_exit_code=2).stderr


def test_ambiguity_choices_use_python_or_cli_syntax(write_table, starter):
    path = write_table(RESULT_CSV)
    with pytest.raises(ml.AmbiguityError, match="positive='cases'"):
        ml.match(path, starter)
    assert "--positive cases" in run_cli("match", path, "--data", "starter", expected_exit_code=2).stderr


def test_stdin_is_not_overwritten(write_table):
    path = write_table("Dorea/Rothia")
    with path.open() as stream:
        run_cli("match", "-", "--data", "starter", "--output", path, stdin=stream, expected_exit_code=2)
    assert path.read_text() == "Dorea\nRothia"


def test_saved_contrast_keeps_overridden_taxid(write_table, tmp_path):
    path = write_table("taxon,direction/Our isolate,up/Rothia,down")
    pd.DataFrame({"label": ["Our isolate"], "id": [189330]}).to_csv(tmp_path / "overrides.csv", index=False)
    save_options = ["--disease", "asthma", "--overrides", tmp_path / "overrides.csv", "--save", tmp_path / "saved.tsv"]
    run_cli("match", path, "--data", "starter", *save_options)
    assert set(ml.load(tmp_path / "saved.tsv").records["taxid"]) == {189330, 32207}
