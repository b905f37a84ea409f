"""Tests that known statistics, written in each tool's format, give their true directions or raise AmbiguityError."""

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import microbelink as ml
from microbelink.io.files import read_raw_tables
from microbelink.io.groups import GroupAssignment
from microbelink.io.results.reader import read_result
from microbelink.io.results.table import ReadOptions
from microbelink.ontology.resolver import NameResolver
from tests.profiles import scale_example_count

TAXA = ["Dorea", "Rothia", "Blautia", "Roseburia", "Veillonella", "Alistipes"]
CASES = ["CD", "Crohn's disease", "case", "Patients", "lean NAFLD", "Triple-negative", "unhealthy", "abnormal", "T2D"]
CASES += ["uncontrolled", "poor control", "Non-responder", "HIV+", "non-alcoholic fatty liver disease", "B", "1"]
CONTROLS = ["Control", "HC", "CON", "NC", "the healthy group", "nonIBD", "normal", "Ctrl", "well", "NGT", "A", "0"]
VARIABLES = ["group", "diagnosis", "case_control", "health_status", "Disease", "arm"]


def build_tool_outputs(statistics, variable, level, reference):
    """Return the columns that each tool writes for `statistics`, whose `effect` is positive where `level` is higher."""
    taxa = statistics["taxon"]
    effects = statistics["effect"]
    q_values = statistics["q"]
    higher_groups = pd.Series([level if value > 0 else reference for value in effects])
    term = f"{variable}{level}"
    hit_mask = q_values <= 0.05
    deseq_columns = {
        "": taxa,
        "baseMean": 9.5,
        "log2FoldChange": effects,
        "lfcSE": 0.2,
        "pvalue": q_values,
        "padj": q_values,
    }
    maaslin_columns = {"feature": taxa, "metadata": variable, "value": level, "coef": effects, "stderr": 0.2}
    linda_columns = {
        "baseMean": 9.5,
        "log2FoldChange": effects,
        "pvalue": q_values,
        "padj": q_values,
        "reject": hit_mask,
        "df": 20,
    }
    means = {level: 9 + effects, reference: pd.Series(9.0, effects.index)}
    return {
        "lefse": {
            "a": taxa,
            "b": 4.5,
            "c": higher_groups.where(hit_mask),
            "d": (effects.abs() + 2).where(hit_mask),
            "e": q_values.where(hit_mask, "-"),
        },
        "marker": {
            "feature": taxa,
            "enrich_group": higher_groups,
            "ef_lda": effects.abs(),
            "pvalue": q_values,
            "padj": q_values,
        },
        "maaslin2": maaslin_columns | {"pval": q_values, "qval": q_values},
        "maaslin3": maaslin_columns
        | {"null_hypothesis": 0, "qval_individual": q_values, "qval_joint": q_values, "model": "abundance"},
        "ancombc": {
            "taxon": taxa,
            "lfc_(Intercept)": -effects,
            f"lfc_{term}": effects,
            "q_(Intercept)": 0,
            f"q_{term}": q_values,
        },
        "pairwise": {
            "taxon": taxa,
            f"lfc_{term}_{variable}{reference}": effects,
            f"q_{term}_{variable}{reference}": q_values,
        },
        "deseq2": deseq_columns | {"contrast": f"{variable}_{level}_vs_{reference}"},
        "edger": {
            "": taxa,
            "logFC": effects,
            "logCPM": 3,
            "PValue": q_values,
            "FDR": q_values,
            "comparison": f"{level} vs {reference}",
        },
        "aldex": {"": taxa}
        | {f"rab.win.{group}": means[group] for group in (reference, level)}
        | {"effect": effects, "we.eBH": q_values},
        "aldex glm": {"": taxa, f"{term}:Est": effects, f"{term}:pval": q_values, f"{term}:pval.holm": q_values},
        "linda": {"": taxa} | {f"{term}.{column_name}": values for column_name, values in linda_columns.items()},
        "corncob": {
            "taxon": taxa,
            "term": f"mu.{term}",
            "Estimate": effects,
            "Std. Error": 1,
            "t value": 1,
            "Pr(>|t|)": q_values,
        },
        "ratio": {"Genus": taxa, f"Fold change ({level}/{reference})": 2**effects, "FDR": q_values},
        "means": {"Genus": taxa} | {f"Mean {group}": values for group, values in means.items()} | {"P": q_values},
        "words": {"Genus": taxa, "Direction": "Higher in " + higher_groups, "P": q_values},
    }


def build_result(tool, statistics, variable, case, control, is_case_reference):
    """Return the table that `tool` writes for `statistics`, whose `effect` is positive where `case` is higher."""
    if is_case_reference:
        outputs = build_tool_outputs(statistics.assign(effect=-statistics["effect"]), variable, control, case)
    else:
        outputs = build_tool_outputs(statistics, variable, case, control)
    return pd.DataFrame(outputs[tool])


def read_directions(path, case=None, control=None, **options):
    """Return the direction of each significant taxon in the result file at `path`."""
    read_options = ReadOptions(group_assignment=GroupAssignment.from_arguments(case, control), **options)
    table = read_result(read_raw_tables(path), path.name, NameResolver(), read_options).findings.table
    return table[table["significant"]].set_index("microbe")["direction"].to_dict()


TOOLS = list(build_tool_outputs(pd.DataFrame({"taxon": ["a"], "effect": [1.0], "q": [1.0]}), "a", "b", "c"))


@pytest.mark.parametrize("tool", TOOLS)
@settings(max_examples=scale_example_count(40))
@given(
    st.lists(st.sampled_from([-2.5, -0.4, 0.3, 1.7]), min_size=6, max_size=6),
    st.lists(st.sampled_from([0.001, 0.04, 0.3]), min_size=5, max_size=5),
    st.sampled_from(CASES),
    st.sampled_from(CONTROLS),
    st.sampled_from(VARIABLES),
    st.booleans(),
    st.sampled_from(",\t;"),
)
def test_round_trip_gives_true_directions_or_ambiguity_error(
    tmp_path_factory, tool, effects, q_values, case, control, variable, is_case_reference, separator
):
    statistics = pd.DataFrame({"taxon": TAXA, "effect": effects, "q": [0.01, *q_values]})
    hits = statistics[statistics["q"] <= 0.05]
    expected = {hit.taxon: "increased" if hit.effect > 0 else "decreased" for hit in hits.itertuples()}
    path = tmp_path_factory.getbasetemp() / "result.txt"
    table = build_result(tool, statistics, variable, case, control, is_case_reference)
    table.to_csv(path, sep=separator, index=False, header=tool != "lefse")
    has_conventional_names = case in CASES[:4] and control in CONTROLS[:4] and variable in VARIABLES[:4]
    for group_options in ({}, {"case": case}, {"case": case, "control": control}):
        try:
            assert read_directions(path, **group_options) == expected
        except ml.InputError as error:
            assert isinstance(error, ml.AmbiguityError)
            assert not has_conventional_names
            assert "control" not in group_options
