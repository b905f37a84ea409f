"""Exposures and confounders as terminal text, and as parts of HTML reports."""

import textwrap

import pandas as pd

from microbelink.evidence_synthesis.confounders import CONFOUNDER_SEPARATOR
from microbelink.report.page import PlotSpec, Report, ReportSection
from microbelink.report.text import format_aligned_table, format_conjunction_list
from microbelink.utils.errors import format_list

_MAX_WIDTH = 120
_MAX_NAMES_SHOWN = 8
_MAX_NAMES_IN_CONCLUSION = 3
_MAX_SHARED_TAXA_SHOWN = 1
_CONFOUNDER_LEGEND = (
    "Each is common in the disease (model-labelled) and associated with the same change in stool, so might explain it."
)
_COMPARISON_LEGEND = (
    "A score is the cosine of the study with the exposure, or with the disease over the same taxa. Exposures resemble "
    "each other and illness in general, so a resemblance does not show that the subjects were exposed."
)
_EXPOSURE_HEADINGS = {
    "microbe": "Microbe",
    "taxon_rank": "Taxonomic rank",
    "direction": "With the exposure",
    "correlation": "Correlation",
    "correlation_low": "From",
    "correlation_high": "To",
    "q_value": "q",
    "participants": "Subjects",
}
_COMPARISON_HEADINGS = {
    "exposure": "Exposure",
    "common_in_disease": "Common in the disease",
    "score": "Exposure score",
    "p_adjusted": "P over all exposures",
    "disease_score": "Disease score",
    "closer_to": "Closer to",
    "shared_taxa": "Shared taxa",
}


def _wrap_paragraph(text: str) -> str:
    return textwrap.fill(text, _MAX_WIDTH) + "\n"


def _format_numbers(values: pd.Series, format_string: str) -> pd.Series:
    return values.map(format_string.format, na_action="ignore")


def format_confounder_block(table: pd.DataFrame, label_column: str) -> str:
    """Return the `confounders` of `table` as text, each with the `label_column` of its rows, or "" if it has none."""
    rows = table.dropna(subset="confounders")
    if rows.empty:
        return ""
    rows = rows.assign(confounder=rows["confounders"].str.split(CONFOUNDER_SEPARATOR)).explode("confounder")
    has_several_diseases = label_column != "disease" and "disease" in table and table["disease"].nunique() > 1
    group_columns = ["disease", "confounder"] if has_several_diseases else ["confounder"]
    labels = rows.groupby(group_columns, sort=False)[label_column].agg(
        lambda names: format_list(names.unique(), _MAX_NAMES_SHOWN, "; ")
    )
    display_table = labels.reset_index().rename(columns={"confounder": "possible confounder"})
    return "\n" + format_aligned_table(display_table, _MAX_WIDTH) + _wrap_paragraph(_CONFOUNDER_LEGEND)


def _format_correlation_intervals(table: pd.DataFrame) -> list[str]:
    intervals = table[["correlation", "correlation_low", "correlation_high"]].to_numpy()
    return ["{:+z.2f} ({:+z.2f} to {:+z.2f})".format(*interval) for interval in intervals]


def format_exposure_table(table: pd.DataFrame) -> str:
    """Return the `table` of `query_exposure` as text, or "" if it has no rows."""
    if table.empty:
        return ""
    columns = {
        "microbe": table["microbe"],
        "rank": table["taxon_rank"],
        "direction": table["direction"].fillna("no change"),
        "correlation (95% CI)": _format_correlation_intervals(table),
        "coefficient": _format_numbers(table["coefficient"], "{:+.3g}"),
        "q": _format_numbers(table["q_value"], "{:.2g}"),
        "people": table["participants"],
        "cohorts": table["cohorts"],
        "I2": _format_numbers(table["heterogeneity"], "{:.0%}"),
    }
    return format_aligned_table(pd.DataFrame(columns).dropna(axis=1, how="all"), _MAX_WIDTH)


def _describe_largest_changes(table: pd.DataFrame, exposure: str) -> list[str]:
    """Return a sentence that names the first taxa of `table` that change with `exposure`, or none if no taxon does."""
    rows = table.dropna(subset="direction").head(_MAX_NAMES_IN_CONCLUSION)
    if rows.empty:
        return []
    names = format_conjunction_list(rows["microbe"] + " (" + rows["direction"] + ")")
    return [f"In stool, the clearest changes with {exposure} are in {names}."]


def build_exposure_report(table: pd.DataFrame) -> Report:
    """Return the report of the `table` of `query_exposure`."""
    notes = table.attrs["notes"]
    provenance = table.attrs["provenance"]
    exposure = provenance["query"]["exposure"]
    plot = PlotSpec(
        f"Taxa in stool and {exposure}",
        "Right of 0 the taxon is higher with the exposure. Lines are 95% intervals.",
        "microbe",
        "correlation",
        "correlation_low",
        "correlation_high",
        reference=0,
        axis_title=f"Correlation with {exposure}, with 95% CI",
        reference_label="no association",
        series="direction",
    )
    summary = [*_describe_largest_changes(table, exposure), notes[0]]
    table = table.assign(direction=table["direction"].fillna("no change"))
    section = ReportSection("Taxa in stool", table, _EXPOSURE_HEADINGS, label_column="microbe", plots=[plot])
    return Report(f"What is known of {exposure}", summary, notes, [section] if len(table) else [], provenance)


def _abbreviate_shared_taxa(table: pd.DataFrame, max_count: int) -> pd.Series:
    return table["shared_taxa"].map(lambda text: format_list(text.split("; "), max_count), na_action="ignore")


def format_exposure_comparison(table: pd.DataFrame, conclusion: str, top: int | None) -> str:
    """Return `conclusion`, then the first `top` rows of `Match.confounders` in `table` and those of note after them."""
    if table.empty:
        return _wrap_paragraph(conclusion)
    common_mask = table["common_in_disease"].fillna(False)
    rows = table[(table.index < (top or len(table))) | common_mask | (table["closer_to"] == "exposure")]
    columns = {
        "exposure": rows["exposure"],
        "common": rows["common_in_disease"].map({True: "yes"}),
        "score": _format_numbers(rows["score"], "{:z.2f}"),
        "adjusted P": _format_numbers(rows["p_adjusted"], "{:.2g}"),
        "disease score": _format_numbers(rows["disease_score"], "{:z.2f}"),
        "closer to": rows["closer_to"],
        "shared hits": _abbreviate_shared_taxa(rows, _MAX_SHARED_TAXA_SHOWN),
    }
    text = format_aligned_table(pd.DataFrame(columns).dropna(axis=1, how="all"), _MAX_WIDTH)
    if len(rows) < len(table):
        text += f"{len(table) - len(rows):,} more: --top 0 lists every row.\n"
    return f"{_wrap_paragraph(conclusion)}\n{text}{_wrap_paragraph(_COMPARISON_LEGEND)}"


def build_exposure_comparison_section(table: pd.DataFrame, conclusion: str) -> ReportSection:
    """Return the section for `Match.confounders` in `table`, which opens with its `conclusion`."""
    common_labels = table["common_in_disease"].map({True: "yes", False: "no"})
    table = table.assign(common_in_disease=common_labels.astype("str"))
    intro = f"{conclusion} {_COMPARISON_LEGEND}"
    title = "Possible confounders: drugs, diet and other exposures"
    return ReportSection(title, table, _COMPARISON_HEADINGS, intro, "exposure", empty_text=conclusion)
