"""The result of `validate` as terminal text and as an HTML report."""

import textwrap

import pandas as pd

from microbelink.report.page import Figure, PlotSpec, Report, ReportSection
from microbelink.report.text import format_aligned_table
from microbelink.stats.significance import NULL_AUC
from microbelink.validation.result import Validation, format_auc_interval

_MAX_WIDTH = 120
_MAX_DISEASES_SHOWN = 5
_INTERVAL_HEADING = "AUC (95% CI)"
_COHORT_LEGEND = (
    "Taxa: those of the signature that the cohort measured. Random: the AUC that 1 in 20 random signatures exceeds. "
    "Ensemble: the AUC of the ensemble's expected effects, computed without the cohorts and papers of that project; "
    "only the coefficients of its features were fitted to all projects."
)
_COHORT_HEADINGS = {
    "label": "Cohort",
    "study": "Study",
    "disease": "Disease",
    "specimen": "Specimen",
    "assay": "Assay",
    "n_cases": "Cases",
    "n_controls": "Controls",
    "taxa_measured": "Taxa",
    "effect": "Signature's AUC",
    "random_auc_high": "Random",
    "ensemble_auc": "Ensemble",
}
_DISEASE_HEADINGS = {"disease": "Disease", "cohorts": "Cohorts", "projects": "Projects", "effect": "Signature's AUC"}
_NAME_HEADINGS = {
    "input": "Input",
    "microbe": "Microbe",
    "direction": "Direction",
    "weight": "Weight",
    "outcome": "Outcome",
    "cohorts": "Cohorts",
}


def get_validation_tables(result: Validation) -> dict[str, pd.DataFrame]:
    """Return the tables of `result`, by the names that select them on the command line."""
    return {"cohorts": result.cohorts, "pooled": result.pooled, "diseases": result.diseases, "names": result.taxa}


def _wrap_paragraph(text: str) -> str:
    return textwrap.fill(text, _MAX_WIDTH) + "\n"


def _format_numbers(values: pd.Series, format_spec: str) -> pd.Series:
    return values.map(lambda value: format(value, format_spec), na_action="ignore")


def _format_intervals(table: pd.DataFrame) -> list[str]:
    return [format_auc_interval(row) for _, row in table.iterrows()]


def _format_cohort_table(result: Validation) -> str:
    """Return the cohorts of `result` as text, with the disease and the specimen only where they vary."""
    table = result.cohorts
    columns = {
        "cohort": table["label"].where(table["label"] != table["study"], table["cohort"]),
        "study": table["study"],
        "disease": table["disease"].where(table["disease"] != result.disease),
        "specimen": table["specimen"] if table["specimen"].nunique() > 1 else None,
        "assay": table["assay"],
        "cases": table["n_cases"],
        "controls": table["n_controls"],
        "taxa": table["taxa_measured"],
        _INTERVAL_HEADING: _format_intervals(table),
        "random": _format_numbers(table["random_auc_high"], ".2f"),
        "ensemble": _format_numbers(table["ensemble_auc"], ".2f"),
    }
    text = format_aligned_table(pd.DataFrame(columns).dropna(axis=1, how="all"))
    return text + _wrap_paragraph(_COHORT_LEGEND)


def _format_pooled_table(table: pd.DataFrame) -> str:
    """Return `table`, whose rows are pooled AUCs and whose first column labels them, as text."""
    columns = {
        **table[[table.columns[0], "cohorts", "projects"]],
        _INTERVAL_HEADING: _format_intervals(table),
        "P": _format_numbers(table["p_value"], ".2g"),
        "I²": _format_numbers(table["heterogeneity"], ".0%"),
    }
    return format_aligned_table(pd.DataFrame(columns), _MAX_WIDTH)


def format_validation(result: Validation, table_name: str | None) -> str:
    """Return the table `table_name` of `result` as text or, if it is None, the summary with the main tables."""
    if table_name == "names":
        return format_aligned_table(result.taxa.drop(columns=["rank", "status"]).dropna(axis=1, how="all"), _MAX_WIDTH)
    if table_name == "cohorts":
        return _format_cohort_table(result)
    if table_name is not None:
        return _format_pooled_table(get_validation_tables(result)[table_name])
    blocks = ["".join(map(_wrap_paragraph, result.summary)), _format_cohort_table(result)]
    if len(result.diseases):
        omitted_count = len(result.diseases) - _MAX_DISEASES_SHOWN
        footer = f"{omitted_count:,} more: --show diseases lists every row.\n" if omitted_count > 0 else ""
        table = result.diseases.head(_MAX_DISEASES_SHOWN).rename(columns={"disease": "other disease"})
        blocks.append(_format_pooled_table(table) + footer)
    return "\n".join(blocks)


def _rename_auc_columns(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with its AUC and interval under the names that a page displays as one cell."""
    return table.rename(columns={"auc": "effect", "auc_low": "effect_low", "auc_high": "effect_high"})


def build_validation_report(result: Validation) -> Report:
    """Return the report of `result`."""
    from microbelink.plotting.figures import render_figure
    from microbelink.plotting.validation_figures import validation_figure

    signature_name = result.provenance["query"]["signature"]
    site = result.site or "no stated site"
    forest_plot = Figure(
        "AUC by cohort",
        "The AUC in each cohort, with its 95% interval.",
        render_figure(validation_figure(result), "svg"),
    )
    cohorts = _rename_auc_columns(result.cohorts)
    sections = [ReportSection("Cohorts", cohorts, _COHORT_HEADINGS, _COHORT_LEGEND, "label", figures=[forest_plot])]
    if len(result.diseases):
        plot = PlotSpec(
            f"Validation of {signature_name} in other diseases ({site})",
            "Lines are 95% intervals.",
            "disease",
            "effect",
            "effect_low",
            "effect_high",
            NULL_AUC,
            axis_title="Pooled AUC of the signature, with 95% CI",
            reference_label="chance",
        )
        intro = "The same signature in other diseases at this site. A high AUC there means that it is not specific."
        diseases = _rename_auc_columns(result.diseases)
        sections.append(ReportSection("Other diseases", diseases, _DISEASE_HEADINGS, intro, "disease", plots=[plot]))
    sections.append(ReportSection("Input names", result.taxa, _NAME_HEADINGS, label_column="input", is_collapsed=True))
    title = f"Validation of {signature_name} in {result.disease}"
    return Report(title, result.summary, [], sections, result.provenance)
