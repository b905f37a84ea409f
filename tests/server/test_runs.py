"""Checks and runs through the server's HTTP interface."""

import inspect
import json
import re
import shlex

import pandas as pd
import psutil
import pytest
import typer

import microbelink as ml
from microbelink.cli.app import app
from microbelink.cli.messages import format_option
from microbelink.cli.options import DataOptions, ModelParameterOptions
from microbelink.cli.serve import CommandLineConfig
from microbelink.server import study_cache
from microbelink.server.form import FILE_PARAMETERS, FORM_OPTIONS, INAPPLICABLE_PARAMETERS, AnalysisRequest
from tests.helpers import make_findings
from tests.server.client import start_server, wait_until
from tests.server.studies import (
    assert_command_reproduces_workbook,
    decode_page,
    make_result,
    make_study,
    read_workbook,
    write_study,
    write_tables,
)

GROUP_OPTIONS = {"group": "diagnosis", "case": ["CD"], "control": ["Control"]}
BLOCKING_MODEL_SOURCE = """
import pathlib
import time

import microbelink as ml


class Blocking(ml.Model):
    def score(self, data):
        pathlib.Path(__file__).with_suffix(".started").touch()
        time.sleep(3600)
"""


def get_form_parameters(analysis):
    return {*FORM_OPTIONS, *FILE_PARAMETERS} - {"abundances", *INAPPLICABLE_PARAMETERS[analysis]}


@pytest.mark.parametrize(("analysis", "function"), [("match", ml.match_details), ("validate", ml.validation_details)])
def test_form_has_every_parameter_of_library_and_command(analysis, function):
    parameters = get_form_parameters(analysis)
    assert set(inspect.signature(function).parameters) - parameters <= {"for_report", "signature"}
    command = typer.main.get_command(app).commands[analysis]
    flags = {parameter.opts[0] for parameter in command.params if parameter.opts[0].startswith("--")}
    # The outputs are downloads, and a parameter file is the model with its parameters.
    omitted_parameters = ["output", "format", "provenance", "show", "plot", "save", "report", "params"]
    form_flags = {format_option(parameter, True) for parameter in parameters - {"taxa"}}
    assert flags - {format_option(parameter, True) for parameter in omitted_parameters} == form_flags


def test_command_reproduces_match_with_shell_metacharacters_and_every_design_option(server, tmp_path):
    counts, metadata = make_study({"it's $CD": 14, "-1": 10, 'a "b"': 12, "ctrl; x": 8})
    metadata = metadata.rename(columns={"diagnosis": "my group", "clinic": "Ward=A"})
    metadata["person"] = [f"P{index}" for index in range(len(metadata))]
    metadata["batch"] = ["x", "y"] * (len(metadata) // 2)
    paths = write_tables(tmp_path, {"-my counts.tsv": counts, "$(meta).tsv": metadata, "atlas": make_findings()})
    (tmp_path / "sets.gmt").write_text("mine\t\tRoseburia\tFaecalibacterium\tDorea\tBlautia\tCoprococcus\n")
    form = server.build_form(
        [*paths, tmp_path / "sets.gmt"],
        group="my group",
        case=["-1", "it's $CD"],
        control=['a "b"', "ctrl; x"],
        subset={"Ward=A": ["north", "south"]},
        adjust=["age"],
        subject="person",
        block="batch",
        method="linda",
        threshold=0.1,
        columns={"sample": "sample"},
        disease="Crohn's disease",
        site="stool",
        prior=True,
        exact=True,
        exclude_study=["1001"],
        model="katzhmda",
        parameters=["beta=0.02"],
        top=5,
        seed=3,
    )
    run = server.run_form(form)
    assert run["status"] == "done", run
    workbook = server.download_file(run, ".xlsx")
    assert_command_reproduces_workbook(run["report"]["command"], workbook, tmp_path)
    assert len(read_workbook(workbook)["diseases"]) == 5
    footer = dict(decode_page(server.download_file(run, ".html"))["report"]["provenance"])
    assert "katzhmda" in footer["Model"] and "beta=0.02" in footer["Model"]
    assert (tmp_path / run["report"]["downloadNames"][0]).exists()


def test_command_reproduces_validation(server, tmp_path):
    paths = write_tables(tmp_path, {"result.tsv": make_result()})
    form = server.build_form(
        paths, "validate", covariate="diagnosis", positive="cases", specimen="stool", disease="CRC"
    )
    assert server.check_form(form)["problems"] == []
    run = server.run_form(form)
    assert_command_reproduces_workbook(run["report"]["command"], server.download_file(run, ".xlsx"), tmp_path)


def test_command_includes_the_options_of_serve():
    data_options = DataOptions(data=["cohorts", "my data.csv"], exclude_study=["1"], keep_names=True)
    config = CommandLineConfig(data_options, ModelParameterOptions(settings=["beta=0.1"]), "katzhmda", seed=2)
    arguments = {"taxa": "a.txt", "exclude_study": ["2"], "report": "a.html"}
    data_flags = "--exclude-study 1 --exclude-study 2 --data cohorts --data 'my data.csv' --keep-names --seed 2"
    assert config.format_command("match", arguments) == f"microbelink match a.txt {data_flags} --report a.html"
    command = config.format_command("match", arguments | {"disease": "asthma", "parameters": ["beta=0.2"]})
    assert "--model katzhmda" in command and "--set beta=0.2" in command and "beta=0.1" not in command
    config = CommandLineConfig(DataOptions(data=["a.csv"], case=["A"]), ModelParameterOptions())
    assert config.format_command("match", arguments).startswith("# The server read --data with")


def test_check_returns_group_sizes_and_design_without_selecting_groups(server, tmp_path):
    form = server.build_form(write_study(tmp_path), group="diagnosis", case=["CD"], subset={"clinic": ["north"]})
    check = server.check_form(form)
    assert [problem["message"] for problem in check["problems"]] == ["Choose which groups are the controls."]
    diagnosis = next(column for column in check["columns"] if column["name"] == "diagnosis")
    assert "impliedGroups" not in diagnosis
    counts = {level["value"]: (level["count"], level["subsetCount"]) for level in diagnosis["levels"]}
    assert counts == {"CD": (14, 5), "Control": (12, 4), "Healthy": (8, 3), "UC": (10, 3)}
    assert server.run_form(form)["status"] == "failed"

    check = server.check_form(form | {"options": GROUP_OPTIONS | {"case": ["CD", "UC"]}})
    assert check["description"].startswith("Cases: CD and UC (24). Controls: Control (12).")
    assert {"adjust": ["age"]} in [design_check["recommendedOptions"] for design_check in check["designChecks"]]
    assert not any("survive" in design_check["action"] for design_check in check["designChecks"])


@pytest.mark.parametrize(
    ("path_index", "expected_message"),
    [(0, "counts.tsv holds abundances. Add its sample metadata"), (1, "samples.tsv holds sample metadata. Add the")],
)
def test_check_reports_missing_metadata_or_abundances(server, tmp_path, path_index, expected_message):
    [problem] = server.check_form(server.build_form([write_study(tmp_path)[path_index]]))["problems"]
    assert problem["message"].startswith(expected_message)


def test_metadata_is_read_below_a_title_on_a_second_sheet(server, tmp_path):
    counts, metadata = make_study()
    with pd.ExcelWriter(tmp_path / "my study.xlsx") as writer:
        counts.to_excel(writer, sheet_name="Counts", index=False)
        metadata.to_excel(writer, sheet_name="The samples", index=False, startrow=2)
        writer.sheets["The samples"]["A1"] = "Table S1. Participants"
    form = server.build_form([tmp_path / "my study.xlsx"], **GROUP_OPTIONS)
    assert [column["name"] for column in server.check_form(form)["columns"]] == list(metadata.columns)
    run = server.run_form(form)
    assert "cases CD (14), controls Control (12)" in " ".join(run["report"]["summary"])
    assert shlex.split(run["report"]["command"])[2] == "my study.xlsx[Counts]"


@pytest.mark.parametrize(
    "options", [{"metadata": "samples.tsv"}, {"data": ["a.csv"]}, {"threshold": "high"}, {"case": "CD"}, {"top": True}]
)
def test_path_or_wrong_type_is_rejected_as_option(server, options):
    form = {"analysis": "match", "files": {}, "options": options}
    assert server.send_request("POST", "/api/runs", json=form).status_code == 400


def test_model_is_never_loaded_from_a_path(server, tmp_path):
    (tmp_path / "model.py").write_text("import pathlib\npathlib.Path(__file__).with_suffix('.loaded').touch()\n")
    form = server.build_form(
        write_study(tmp_path), **GROUP_OPTIONS, disease="asthma", model=f"{tmp_path}/model.py:Model"
    )
    assert server.run_form(form)["problem"]["message"].startswith("Unknown model")
    assert not (tmp_path / "model.loaded").exists()


def test_reports_persist_after_upload_removal_and_contain_no_path_or_flag(server, server_directory, tmp_path):
    form = server.build_form(write_study(tmp_path), **GROUP_OPTIONS, disease="Crohn's disease")
    run = server.run_form(form)
    assert server.start_run(form) == run["id"]
    swapped_files = {"abundances": form["files"]["metadata"], "metadata": form["files"]["abundances"]}
    checks = [server.check_form(form), server.check_form(form | {"files": swapped_files})]
    assert checks[1]["problems"]
    for upload in server.get_state()["uploads"]:
        server.fetch_json("DELETE", f"/api/uploads/{upload['id']}")
    assert not list(server_directory.rglob("*.tsv"))

    stem = f"counts_CD-vs-Control_Crohns-disease_match-{run['number']}"
    assert run["report"]["downloadNames"] == [f"{stem}.html", f"{stem}.xlsx", f"{stem}_contrast.tsv"]
    served_content = decode_page(server.send_request("GET", f"/reports/{run['id']}").content)
    assert served_content == decode_page(server.download_file(run, ".html")) | {
        "workspaceUrl": "/",
        "explorerUrl": "/explorer",
    }
    sheets = read_workbook(server.download_file(run, ".xlsx"))
    text = json.dumps([served_content, checks, [sheet.to_csv() for sheet in sheets.values()]])
    assert json.dumps(run["report"]["command"]) in text
    text = re.sub(r"<svg.*?</svg>|microbelink match .*?\.html", "", text)
    assert not re.findall(r".{20}(?:\s--[a-z]|`|microbelink-|upload-).{20}", text)
    (tmp_path / "contrast.tsv").write_bytes(server.download_file(run, ".tsv"))
    assert set(ml.load(tmp_path / "contrast.tsv").tables.diseases.names) == {"Crohn Disease"}

    server.fetch_json("DELETE", f"/api/runs/{run['id']}")
    assert server.send_request("GET", f"/reports/{run['id']}").status_code == 404
    assert not list(server_directory.glob("*/*"))


def test_cancel_kills_the_computation_and_keeps_earlier_reports(tmp_path, data_file):
    (tmp_path / "blocking.py").write_text(BLOCKING_MODEL_SOURCE)
    with start_server(tmp_path, "--data", data_file, "--model", f"{tmp_path}/blocking.py:Blocking") as server:
        form = server.build_form(write_study(tmp_path), **GROUP_OPTIONS)
        earlier_run = server.run_form(form)
        run_id = server.start_run(form | {"options": GROUP_OPTIONS | {"disease": "asthma"}})
        wait_until((tmp_path / "blocking.started").exists)
        assert server.get_run(run_id)["step"].startswith("Step 3 of 3")
        assert "differ between the groups" in server.get_run(run_id)["conclusion"]
        children = psutil.Process(server.process.pid).children()
        [worker] = [child for child in children if "spawn_main" in " ".join(child.cmdline())]

        server.fetch_json("POST", f"/api/runs/{run_id}/cancel")
        assert server.get_run(run_id)["status"] == "canceled"
        assert not worker.is_running()
        assert server.send_request("GET", f"/reports/{earlier_run['id']}").ok
        assert server.check_form(form)["problems"] == []


def test_option_change_recomputes_only_dependent_stages(tmp_path):
    counts_path, metadata_path = write_study(tmp_path)
    paths = {"abundances": str(counts_path), "metadata": str(metadata_path)}
    cache = study_cache.StudyCache(CommandLineConfig(DataOptions(data=["cohorts"]), ModelParameterOptions()))

    def read_study(**options):
        request = AnalysisRequest("match", paths, GROUP_OPTIONS | options)
        return cache.read_study(request, cache.load_dataset(request))

    study = read_study()
    expected = ml.match_details(counts_path, "cohorts", metadata=metadata_path, threshold=0.9, **GROUP_OPTIONS).study
    counts_path.unlink()
    lenient_study = read_study(threshold=0.9)
    pd.testing.assert_frame_equal(lenient_study.taxa, expected.taxa)
    assert lenient_study.format_summary() == expected.format_summary() != study.format_summary()
    assert lenient_study.taxa["significant"].sum() > study.taxa["significant"].sum()
    assert lenient_study.diagnostics is study.diagnostics
    assert read_study(disease="asthma", site="gut", prior=True) is study
    assert read_study(case=["UC"]).group_labels == ("UC (10)", "Control (12)")
    pd.testing.assert_frame_equal(read_study().taxa, study.taxa)
    cache.discard_path(str(counts_path))
    with pytest.raises(ml.InputError, match="Cannot read"):
        read_study()
