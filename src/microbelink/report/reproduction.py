"""`reproduce`: rerun the experiments of both papers, and write their tables, figures and a summary to a directory."""

import json
from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from microbelink.data.description import build_provenance
from microbelink.data.loader import load
from microbelink.evaluation.papers.claims import KFOLD_TOLERANCES, LOOCV_TOLERANCES, PaperReproduction
from microbelink.evaluation.papers.cross_validation import CrossValidationRunner
from microbelink.evaluation.papers.prwhmda import reproduce_prwhmda
from microbelink.evaluation.papers.wmghmda import reproduce_wmghmda
from microbelink.plotting.figures import render_figure
from microbelink.plotting.reproduction_figures import plot_prwhmda_figures, plot_wmghmda_figures
from microbelink.report.text import format_delimited_table, format_markdown_table
from microbelink.utils.errors import InputError, require_at_least
from microbelink.utils.files import PathLike, open_atomic
from microbelink.utils.parallel import open_worker_pool

_PRWHMDA_DIAGNOSIS = (
    "The walk cannot reach a microbe that has no link, so a held-out pair that was its only link scores 0. "
    "Counting such rounds as ranked first comes near both published numbers, which makes that their likely "
    "origin. Against that, the same reading does not give the AUC that the paper prints for its first "
    "parameter set (see Fig. 2). The figures below follow from `prwhmda/loocv-ranks.tsv`.\n"
)


def _format_summary(claims: pd.DataFrame, prwhmda: PaperReproduction, repeat_count: int) -> str:
    """Return `summary.md`: the methods with `repeat_count`, each paper's `claims`, and the diagnosis of `prwhmda`."""
    verdict_counts = ", ".join(
        f"{claim_count} {verdict}" for verdict, claim_count in claims["verdict"].value_counts().items()
    )
    methods = (
        "All runs use HMDAD, and rebuild every similarity from each training set. 5-fold figures are means of"
        f" {repeat_count} repeats. An AUC is reproduced within {LOOCV_TOLERANCES[0]} (5-fold: {KFOLD_TOLERANCES[0]})"
        f" and close within {LOOCV_TOLERANCES[1]} ({KFOLD_TOLERANCES[1]}). A reconstructed method is close at best.\n"
    )
    paper_sections = [
        f"## {paper.upper()}\n\n{format_markdown_table(paper_claims.drop(columns='paper'))}"
        for paper, paper_claims in claims.groupby("paper", sort=False)
    ]
    blocks = [
        f"# Published against measured\n\nOf {len(claims)} published figures: {verdict_counts}.\n",
        methods,
        *paper_sections,
        "## The diagnosis of PRWHMDA's AUC\n",
        _PRWHMDA_DIAGNOSIS,
        format_markdown_table(prwhmda.tables["diagnosis"]),
    ]
    return "\n".join(blocks)


def _render_paper_files(reproduction: PaperReproduction, figures: Iterable[tuple[str, Figure]]) -> dict[str, bytes]:
    """Return the tables of `reproduction` as TSV and `figures` as SVG and PNG, by relative path."""
    files = {}
    for stem, table in reproduction.tables.items():
        files[f"{reproduction.paper}/{stem}.tsv"] = format_delimited_table(table, "\t").encode()
    for stem, figure in figures:
        for file_format in ("svg", "png"):
            files[f"{reproduction.paper}/{stem}.{file_format}"] = render_figure(figure, file_format)
    return files


def reproduce(
    folder: PathLike = "reproduction",
    *,
    repeats: int = 100,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> pd.DataFrame:
    """Rerun every experiment of both papers, and compare the results with the published values.

    Args:
        folder: The output directory for the tables, the figures and `summary.md`.
        repeats: The number of repeats of the 5-fold cross-validation. The papers use 100.
        seed: The random seed, as for `evaluate`.
        jobs: The number of worker processes, as for `evaluate`.
        scheduler: The Dask scheduler, as for `evaluate`.

    Returns:
        A table with a row per published value, with the measured value and a verdict.

    >>> claims = ml.reproduce("reproduction", repeats=2).set_index(["paper", "quantity"])
    >>> claims.loc[("wmghmda", "KATZHMDA AUC, LOOCV"), "verdict"]
    'reproduced'
    """
    require_at_least("repeats", repeats, 1)
    require_at_least("seed", seed, 0)
    output_directory = Path(folder)
    data = load("hmdad")
    if output_directory.exists() and not output_directory.is_dir():
        raise InputError(f"Cannot use {output_directory} as the output directory: it exists and is not a directory.")
    if not output_directory.resolve().parent.is_dir():
        raise InputError(f"Cannot use {output_directory} as the output directory: its parent is not a directory.")
    with open_worker_pool(data, jobs, scheduler) as map_tasks:
        runner = CrossValidationRunner(data, map_tasks, repeats, seed)
        wmghmda = reproduce_wmghmda(runner)
        prwhmda = reproduce_prwhmda(runner)
    claims = pd.DataFrame(wmghmda.claims + prwhmda.claims)
    provenance = build_provenance(data, repeats=repeats, seed=seed)
    claims.attrs["provenance"] = provenance
    files = {
        "summary.md": _format_summary(claims, prwhmda, repeats).encode(),
        "summary.tsv": format_delimited_table(claims, "\t").encode(),
        "provenance.json": json.dumps(provenance, indent=2).encode(),
        **_render_paper_files(wmghmda, plot_wmghmda_figures(wmghmda.tables, repeats)),
        **_render_paper_files(prwhmda, plot_prwhmda_figures(prwhmda.tables)),
    }
    for relative_path, content in files.items():
        path = output_directory / relative_path
        path.parent.mkdir(parents=True, exist_ok=True)
        with open_atomic(path) as stream:
            stream.write(content)
    return claims
