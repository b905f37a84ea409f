"""The `predict` command, which ranks candidate associations."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from microbelink.cli.options import (
    AssayOption,
    DataOptions,
    ModelParameterOptions,
    OptionalModelOption,
    PlannedSpecimenOption,
    ReportOption,
    SamplesOption,
    SeedOption,
    SiteOption,
    TestsOption,
    TopOption,
)
from microbelink.cli.output import CommandOutput, OutputOptions, format_cli_messages, render_report
from microbelink.utils.errors import InputError
from microbelink.utils.limits import REPORT_ROW_LIMIT
from microbelink.utils.logs import get_warning_history, log_warning

if TYPE_CHECKING:
    import pandas as pd

    from microbelink.prediction.result import PredictionResult

_OPTIONAL_COLUMNS = ("linked_relative", "known_in", "taxon_rank", "site")
_NUMBER_FORMATS = {**dict.fromkeys(("confirmation", "effect", "prevalence", "lift"), "{:.2f}"), "probability": "{:.3f}"}
_COLUMN_HEADINGS = {"expected_direction": "direction", "effect": "AUC", "samples_needed": "n per group"}


def _format_ranking(ranking: "pd.DataFrame") -> str:
    """Return `ranking` as aligned text, without its empty or inapplicable columns."""
    from microbelink.evidence_synthesis.contaminants import CONTAMINANT_COLUMN, describe_contaminants
    from microbelink.prediction.genus_groups import GROUPED_COLUMN
    from microbelink.prediction.result import get_confirmation_score_mask
    from microbelink.report.text import format_aligned_table

    caveats = describe_contaminants(ranking)
    caveat_columns = {"caveat": caveats} if caveats.notna().any() else {}
    if "reason" not in ranking:
        empty_columns = [column for column in _OPTIONAL_COLUMNS if ranking[column].isna().all()]
        table = ranking.drop(columns=[*empty_columns, "known_from", GROUPED_COLUMN, "confounders", CONTAMINANT_COLUMN])
        return format_aligned_table(table.assign(**caveat_columns))
    numeric_columns = []
    if ranking["confirmation"].notna().any():
        numeric_columns += ["confirmation", "effect", "prevalence", "samples_needed"]
    if not get_confirmation_score_mask(ranking).any():
        numeric_columns += ["probability", "lift"]
    leading_columns = ["rank", "disease", "site", "microbe", *caveat_columns, "expected_direction"]
    trailing_columns = ["scope", "reason", "known_from", "known_in"]
    table = ranking.assign(**caveat_columns)[[*leading_columns, *numeric_columns, *trailing_columns]]
    for column, number_format in _NUMBER_FORMATS.items():
        if column in table:
            table[column] = table[column].map(number_format.format, na_action="ignore")
    if not table.empty:
        table = table.dropna(axis=1, how="all")
    return format_aligned_table(table.rename(columns=_COLUMN_HEADINGS))


def _format_grouped_relatives(ranking: "pd.DataFrame") -> str:
    """Return a table of the candidates that are grouped under the rows of `ranking`, or "" if there are none."""
    from microbelink.prediction.genus_groups import GROUPED_COLUMN
    from microbelink.report.text import format_aligned_table

    table = ranking[["rank", "disease", "microbe", GROUPED_COLUMN]].dropna(subset=GROUPED_COLUMN)
    if table.empty:
        return ""
    table = table.rename(columns={GROUPED_COLUMN: "grouped under it"})
    return f"\nFurther candidates of the same genus\n{format_aligned_table(table)}"


def _format_result(result: "PredictionResult", label_column: str) -> str:
    """Return `result` as text, without its generic rankings. `label_column` identifies a row."""
    from microbelink.prediction.generic_rankings import GENERIC_RANKING_HINT
    from microbelink.report.exposures import format_confounder_block

    statements = result.generic_statements
    table = result.table[~result.table["disease"].isin(statements)]
    if statements and table.empty:
        return "".join(f"{line}\n" for line in format_cli_messages([*statements.values(), GENERIC_RANKING_HINT]))
    return _format_ranking(table) + _format_grouped_relatives(table) + format_confounder_block(table, label_column)


def predict_associations(
    disease: Annotated[
        str | None, Argument(metavar="[DISEASE]", help="A name, abbreviation or id. The disease may have no studies.")
    ] = None,
    *,
    microbe: Annotated[str | None, Option(metavar="NAME", help="Rank diseases for this microbe instead.")] = None,
    all_diseases: Annotated[bool, Option("--all", help="Rank microbes for every disease.")] = False,
    site: SiteOption = None,
    rank: Annotated[
        str | None,
        Option("--rank", metavar="RANK", help="One taxonomic rank, or all.  [default: the site's genera and species]"),
    ] = None,
    top: TopOption = 20,
    include_known: Annotated[
        bool, Option("--include-known", help="Also rank the pairs that papers report or cohorts establish.")
    ] = False,
    sort: Annotated[
        str,
        Option(
            metavar="KEY",
            help="confirmation, probability or lift. score is confirmation if available, or else probability.",
        ),
    ] = "score",
    samples: SamplesOption = 100,
    assay: AssayOption = None,
    specimen: PlannedSpecimenOption = None,
    tests: TestsOption = 1,
    model: OptionalModelOption = None,
    seed: SeedOption = 0,
    report: ReportOption = None,
    model_options: ModelParameterOptions,
    data_options: DataOptions,
    output_options: OutputOptions,
) -> None:
    """Rank the microbes to examine next for a disease.

    \b
    Examples:
      microbelink predict "Crohn's disease" --site gut --rank genus
      microbelink predict --microbe "Fusobacterium nucleatum"
      microbelink predict --all --report explorer.html --output all.tsv
    """  # noqa: D301
    if [disease is not None, microbe is not None, all_diseases].count(True) != 1:
        raise InputError("Give one of: a disease, --microbe NAME, or --all.")
    from microbelink.prediction.predictor import fit
    from microbelink.prediction.selection import CandidateSelection
    from microbelink.report.text import HYPOTHESIS_DISCLAIMER

    selected_model = model_options.build_model(model, seed)
    selection = CandidateSelection(top, rank, include_known, sort, samples, assay, specimen, tests)
    predictor = fit(data_options.load_dataset(), selected_model)
    dataset_warnings = get_warning_history()
    row_limits = output_options.row_limits
    if report is not None and all_diseases:
        from microbelink.report.explorer_rankings import get_ranking_row_limit

        row_limits.append(get_ranking_row_limit(predictor))
    elif report is not None:
        row_limits.append(REPORT_ROW_LIMIT)
    if microbe is None:  # A ranking of diseases is smaller than every limit.
        for row_limit in row_limits:
            predictor.require_ranking_size(row_limit, disease, site, selection)
    result = predictor.run_query(disease, microbe, site, selection, output_options.is_text)
    log_warning(HYPOTHESIS_DISCLAIMER)

    def render_page() -> bytes:
        from microbelink.report.explorer import render_explorer_page
        from microbelink.report.prediction_pages import build_prediction_report

        if all_diseases:
            return render_explorer_page(predictor, site, selection, dataset_warnings)
        return render_report(build_prediction_report(result), get_warning_history())

    table = result.table

    def format_text() -> str:
        return _format_result(result, "microbe" if microbe is None else "disease")

    output = CommandOutput(table, table.attrs["provenance"], format_text, get_prediction_result=lambda: result)
    output_options.write_result(output, {report: render_page})
