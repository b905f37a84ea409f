"""A mapping or sequence parameter of the wrong type raises an InputError that shows a valid value."""

import pandas as pd
import pytest

import microbelink as ml

METADATA = pd.Series({"S1": "case"})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("subset", "sex=female"),
        ("subset", {"sex": {"female"}}),
        ("columns", "q=FDR"),
        ("columns", {"q": 3}),
        ("parameters", "alpha=0.5"),
        ("adjust", {"age": True}),
        ("adjust", [["age"]]),
        ("case", {"dx": "CD"}),
        ("control", pd.Series(["a", "b"])),
        ("exclude_study", 1.5),
        ("metadata", {"S1": "case"}),
        ("taxonomy", ["Dorea"]),
    ],
)
def test_match_shows_valid_form(starter, name, value):
    with pytest.raises(ml.InputError, match=f"Give it as `{name}="):
        ml.match(["Dorea"], starter, "asthma", **{"metadata": METADATA, name: value})


@pytest.mark.parametrize(
    ("function_name", "arguments", "name", "value"),
    [
        ("load", ["starter"], "columns", ["microbe=Taxon"]),
        ("load", ["starter"], "design", 1),
        ("load", ["starter"], "overrides", ["a=b"]),
        ("resolve", [["Dorea"]], "overrides", [("a", "b")]),
        ("evaluate", [], "parameters", "alpha=0.5"),
        ("evaluate", [], "models", {"wmghmda": {}}),
        ("evaluate", [], "scores", 1),
        ("tune", [], "parameters", ["alpha"]),
        ("tune", [], "search", "alpha"),
        ("write_scores", ["scores", "splits"], "parameters", "alpha=0.5"),
        ("parameter", ["mean"], "choices", "mean"),
        ("parameter", [0.5], "search", 1),
    ],
)
def test_other_functions_show_valid_form(function_name, arguments, name, value):
    with pytest.raises(ml.InputError, match=f"Give it as `{name}="):
        getattr(ml, function_name)(*arguments, **{name: value})


@pytest.mark.parametrize(("function_name", "value"), [("load", {"starter"}), ("resolve", 562)])
def test_source_of_wrong_type_shows_valid_form(function_name, value):
    with pytest.raises(ml.InputError, match="a list such as"):
        getattr(ml, function_name)(value)
