"""The result of `match` as terminal text of at most `MAX_WIDTH` columns."""

import textwrap
from collections.abc import Callable

import pandas as pd

from microbelink.evidence_synthesis.contaminants import CONTAMINANT_COLUMN, describe_contaminants
from microbelink.matching.result import Match
from microbelink.matching.verdicts import INCONCLUSIVE, format_power, sort_rows_by_verdict
from microbelink.report.enrichment import format_enrichment
from microbelink.report.exposures import format_confounder_block, format_exposure_comparison
from microbelink.report.text import format_aligned_table
from microbelink.utils.errors import format_list

MAX_WIDTH = 120
_MAX_ROWS_PER_VERDICT = 10
_MAX_UNTRUNCATED_ROWS = 20
_MAX_OMITTED_NAMES_SHOWN = 4
_DIRECTION_LABELS = {"increased": "up", "decreased": "down"}
_NUMBER_FORMATS = {
    **dict.fromkeys(["p_value", "q_value", "q_informed", "p_adjusted"], "{:.2g}"),
    **dict.fromkeys(["effect", "log2_fold_change", "confirmation", "resemblance"], "{:z.2f}"),
    **dict.fromkeys(["score", "value", "probability"], "{:z.3f}"),
}
_HEADINGS = {"p_value": "P", "q_value": "q", "log2_fold_change": "log2 FC", "expected_direction": "direction"}
_STATISTIC_COLUMNS = ("effect", "p_value", "q_value", "q_informed")
_LEGEND = "In the evidence, 4:1 means that 4 papers and cohorts found this study's direction, and 1 the other."


def _wrap_paragraphs(*paragraphs: str) -> str:
    return "".join(textwrap.fill(paragraph, MAX_WIDTH) + "\n" for paragraph in paragraphs)


def _format_table(table: pd.DataFrame, match: Match) -> str:
    """Return a `table` of `match` as text, with rounded numbers, short headings and no empty columns."""
    if len(table):
        table = table.dropna(axis=1, how="all")
    formatted_columns = {
        column: table[column].map(format_string.format, na_action="ignore")
        for column, format_string in _NUMBER_FORMATS.items()
        if column in table
    }
    headings = _HEADINGS | ({"effect": "AUC"} if match.is_measured else {})
    return format_aligned_table(table.assign(**formatted_columns).rename(columns=headings), MAX_WIDTH)


def _select_columns(table: pd.DataFrame, *columns: str) -> pd.DataFrame:
    """Return those of `columns` that `table` has."""
    return table[[column for column in columns if column in table]]


def _join_texts(*columns: pd.Series) -> pd.Series:
    """Return the strings of `columns` joined row-wise by semicolons, and None for a row without any."""
    rows = zip(*columns, strict=True)
    texts = ["; ".join(cell for cell in row if isinstance(cell, str)) or None for row in rows]
    return pd.Series(texts, columns[0].index)


def describe_taxon_caveats(taxa: pd.DataFrame) -> pd.Series:
    """Return, for each row of `taxa`, the robustness checks that it fails and whether it is a likely contaminant."""
    caveats = [pd.Series(None, taxa.index, dtype="str")]
    if "explained_by" in taxa:
        caveats.append("explained by " + taxa["explained_by"])
        caveats.append(taxa["survives_compositional"].map({False: "fails LinDA"}))
    if CONTAMINANT_COLUMN in taxa:
        caveats.append(describe_contaminants(taxa))
    return _join_texts(*caveats)


def _describe_caveats(taxa: pd.DataFrame) -> pd.Series:
    """Return, for each row of `taxa`, its NCBI name if the input name differs, and its other caveats."""
    ncbi_names = taxa["compared_with"].str.removeprefix("Candidatus ")
    name_pairs = zip(ncbi_names.fillna(""), taxa["taxon"], strict=True)
    renamed_mask = pd.Series(
        [ncbi_name.casefold() not in input_name.casefold() for ncbi_name, input_name in name_pairs],
        taxa.index,
        dtype=bool,
    )
    unclassified_mask = taxa["taxon"].str.startswith("unclassified ")
    name_caveats = ("as " + ncbi_names).where(renamed_mask & ~unclassified_mask)
    return _join_texts(name_caveats, describe_taxon_caveats(taxa))


def _format_vote_counts(verdicts: pd.DataFrame) -> pd.Series:
    """Return the agreeing and opposing study counts of each row of `verdicts` as " 4:1", or "" if both are 0."""
    agreeing_counts = verdicts["agreeing"] + verdicts["cohorts_agreeing"]
    opposing_counts = verdicts["opposing"] + verdicts["cohorts_opposing"]
    texts = " " + agreeing_counts.astype("str") + ":" + opposing_counts.astype("str")
    return texts.where(agreeing_counts + opposing_counts > 0, "")


def _format_verdicts(match: Match, show_all_rows: bool) -> str:
    """Return every verdict row of `match` with its remark if `show_all_rows`, or else the first rows per verdict."""
    table = sort_rows_by_verdict(match.verdicts)
    if table.empty:
        return "No taxon has a verdict.\n"
    shown_mask = (table.groupby("verdict").cumcount() < _MAX_ROWS_PER_VERDICT) & (table["verdict"] != INCONCLUSIVE)
    shown_mask |= show_all_rows or len(table) <= _MAX_UNTRUNCATED_ROWS
    omitted_rows = table[~shown_mask]
    table = table[shown_mask]

    evidence_directions = table["evidence_direction"].map(_DIRECTION_LABELS).astype("str")
    vote_counts = _format_vote_counts(table)
    if show_all_rows:
        remarks = table["remark"].astype("str")
    else:
        power_texts = table["power"].map(format_power, na_action="ignore").astype("str")
        remarks = ("power " + power_texts).where(~table["significant"])
        first_reasons = table["remark"].astype("str").str.replace(r"\s*[(;].*", "", regex=True)
        remarks = remarks.mask(table["verdict"] == "related", first_reasons)
    display_table = _select_columns(table, "taxon", "direction", "effect", "q_value", "q_informed", "verdict").assign(
        direction=table["direction"].map(_DIRECTION_LABELS),
        evidence=(evidence_directions + ", ").fillna("") + table["grade"].astype("str") + vote_counts,
        remark=_join_texts(_describe_caveats(table), remarks),
    )
    section_text = _format_table(display_table.rename(columns={"direction": "change"}), match) if len(table) else ""

    for verdict, names in omitted_rows.groupby("verdict", sort=False)["taxon"]:
        qualifier = " more" if verdict in set(table["verdict"]) else ""
        section_text += _wrap_paragraphs(
            f"{len(names):,}{qualifier} {verdict}: {format_list(names, _MAX_OMITTED_NAMES_SHOWN)}."
        )
    if len(omitted_rows):
        section_text += "--show verdicts lists every row, with the reasons.\n"
    if (vote_counts != "").any():
        section_text += _wrap_paragraphs(_LEGEND)
    return section_text + format_confounder_block(sort_rows_by_verdict(match.verdicts), "taxon")


def _format_significant_taxa(match: Match) -> str:
    significant_taxa = match.taxa[match.taxa["significant"]].sort_values("p_value", kind="stable")
    top_taxa = significant_taxa.head(match.options.top or None)
    table = _select_columns(top_taxa, "taxon", "direction", "effect", "log2_fold_change", "p_value", "q_value")
    section_text = _format_table(table.assign(remark=_describe_caveats(top_taxa)), match)
    omitted_count = len(significant_taxa) - len(top_taxa)
    if omitted_count:
        section_text += f"{omitted_count:,} more: --show names lists every row.\n"
    return section_text


def _format_diseases(match: Match) -> str:
    """Return the diseases of `match`, each with the last URL segment of its most similar study."""
    table = match.diseases.drop(columns="shared_taxa")
    closest_urls = table.pop("closest_studies").map(lambda urls: urls.split()[0], na_action="ignore")
    closest_ids = closest_urls.astype("str").str.extract(r"([^/]+)/?$")[0]
    footnote = f"Similarity to illness in general: {match.general:z.2f}, from -1 to 1. The scores omit it."
    return _format_table(table.assign(closest_study=closest_ids), match) + _wrap_paragraphs(footnote)


def _format_suggestions(match: Match) -> str:
    """Return the suggested microbes of `match`, each with its score and the first clause of its reason."""
    table = match.suggestions
    score_column = "score"
    if "reason" in table:
        table = table.assign(reason=table["reason"].str.replace(r";.*", "", regex=True))
        score_column = "confirmation" if match.prediction.is_scored_by_confirmation else "probability"
    table = table.assign(caveat=describe_contaminants(table))
    columns = ("rank", "microbe", "caveat", "expected_direction", score_column, "reason")
    return _format_table(_select_columns(table, *columns), match)


def _format_names(taxa: pd.DataFrame, match: Match) -> str:
    """Return the `taxa` of `match` as text, with a remark for each name that was not tested or matched exactly."""
    outcomes = taxa.get("outcome", taxa["status"])
    remarks = _join_texts(
        outcomes.where(~outcomes.isin(["tested", "exact"])), "perhaps " + taxa["suggestion"], _describe_caveats(taxa)
    )
    table = _select_columns(taxa, "taxon", "taxid", "direction", "significant", *_STATISTIC_COLUMNS)
    return _format_table(table.assign(remark=remarks), match)


def format_match(match: Match, format_message: Callable[[str], str] = str) -> str:
    """Return the summary and the main tables of `match` as text. `format_message` spells the summary's parameters."""
    blocks = [_wrap_paragraphs(*map(format_message, match.summary))]
    if match.disease is not None:
        blocks.append(_format_verdicts(match, show_all_rows=not match.options.top))
        suggestions_heading = _wrap_paragraphs("What else to examine", *match.prediction.sort_order_notes)
        blocks.append(suggestions_heading + _format_suggestions(match))
        return "\n".join(blocks)
    if match.is_measured and match.taxa["significant"].any():
        blocks.append(_format_significant_taxa(match))
    diseases_text = _format_diseases(match) if len(match.diseases) else ""
    blocks.append(_wrap_paragraphs(match.describe_similarity()) + diseases_text)
    return "\n".join(blocks)


def format_match_table(match: Match, table_name: str, table: pd.DataFrame) -> str:
    """Return the main columns of `table` as text. It is the table of `match` that is named `table_name`."""
    if table_name == "methods":
        return f"{match.methods}\n"
    if table_name == "verdicts":
        return _format_verdicts(match, show_all_rows=True)
    if table_name == "confounders":
        return format_exposure_comparison(table, match.describe_confounders(), match.options.top)
    if table_name == "diseases":
        return _format_diseases(match)
    if table_name == "enrichment":
        return format_enrichment(match, MAX_WIDTH)
    if table_name == "suggestions":
        return _format_suggestions(match)
    if table_name == "names":
        return _format_names(table, match)
    if table_name == "supplement":
        caveats = describe_contaminants(table)
        table = _select_columns(table, "taxon", "direction", *_STATISTIC_COLUMNS, "verdict", "grade", "measured")
        table = table.assign(caveat=caveats)
    return _format_table(table, match)
