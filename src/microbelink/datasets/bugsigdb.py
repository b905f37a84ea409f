"""Readers of BugSigDB (Geistlinger et al., Nature Biotechnology 2024), as three tables or as `full_dump.csv`."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from microbelink.datasets.design_labels import DesignLabel, find_design_label, find_version_0_2_label
from microbelink.io.designs import CASE_CONTROL, ContrastDesign, classify_design
from microbelink.io.directions import parse_direction
from microbelink.io.files import read_raw_table
from microbelink.io.findings import Findings
from microbelink.io.raw_table import clean_table
from microbelink.io.values import DECREASED, INCREASED
from microbelink.ontology.diseases import resolve_disease
from microbelink.ontology.sites import SITES, get_site_group, get_specimen_type
from microbelink.ontology.text import normalize_whitespace
from microbelink.utils.errors import InputError, format_list

REQUIRED_COLUMNS = frozenset(["Study", "Condition", "Host species", "Abundance in Group 1", "NCBI Taxonomy IDs"])
GROUP_COLUMNS = ("Group 0 name", "Group 1 name")
_STUDY_COLUMNS = ["PMID", "DOI", "Year", "Authors list", "Title", "Review state", "Quality control tag"]
_PARSED_COLUMNS = [
    *REQUIRED_COLUMNS,
    *GROUP_COLUMNS,
    *_STUDY_COLUMNS,
    "Experiment",
    "Location of subjects",
    "Body site",
    "EFO ID",
    "Sequencing type",
    "Group 1 definition",
    "Group 0 sample size",
    "Group 1 sample size",
    "MetaPhlAn taxon names",
    "State",
]
_REVIEW_COLUMNS = ["Review state", "Quality control tag", "State"]
_TABLE_NAMES = ("stud", "exp", "sig")
_DISEASE_ONTOLOGIES = ("MONDO", "HP", "DOID", "ORPHANET")
_OPPOSITE_DIRECTIONS = {INCREASED: DECREASED, DECREASED: INCREASED}


class Signature(NamedTuple):
    """The taxa that change in one direction in one experiment.

    Attributes:
        cells: The text of each column of the signature, its experiment and its study.
        taxa: The fields of each taxon in a `Findings` table.
    """

    cells: dict[str, str]
    taxa: list[dict[str, str]]


def _split_conditions(condition_text: str, id_text: str) -> list[tuple[str, str]]:
    """Return the (name, ontology ID) pairs in the cells `condition_text` and `id_text`.

    A comma separates conditions, unless it belongs to one name, as in "hepatitis, alcoholic".
    """
    names = re.split(r",(?! )", condition_text)
    ontology_ids = [ontology_id.strip() for ontology_id in id_text.split(",")]
    if len(names) == 1 and len(ontology_ids) > 1:
        names = condition_text.split(", ")
    if len(names) == 1 or resolve_disease(condition_text).id:
        return [(condition_text, id_text)]
    if len(ontology_ids) != len(names):
        return [(condition_name, "") for condition_name in names]
    return list(zip(names, ontology_ids, strict=True))


def _is_disease(condition: str, ontology_id: str) -> bool:
    resolution = resolve_disease(condition, ontology_id)
    if resolution.is_exposure:
        return False
    return bool(resolution.id) or ontology_id.upper().startswith(_DISEASE_ONTOLOGIES)


def parse_taxa(lineage_text: str, taxid_text: str) -> list[dict[str, str]]:
    """Return the fields of each taxon in the cells `lineage_text` and `taxid_text`."""
    taxid_paths = [taxid_path.strip() for taxid_path in taxid_text.split(";") if taxid_path.strip()]
    labels = [label for label in re.split(r"[,;] ?(?=[a-z]+__)", lineage_text) if label]
    if not taxid_paths:
        return [{"microbe": label} for label in labels]
    if len(labels) != len(taxid_paths):
        labels = [""] * len(taxid_paths)
    return [
        {"microbe": label, "taxid": taxid_path.rsplit("|", 1)[-1], "taxid_path": taxid_path}
        for label, taxid_path in zip(labels, taxid_paths, strict=True)
    ]


def _find_signature_label(signature: dict[str, str]) -> DesignLabel | None:
    """Return the design label of `signature`, looked up by PMID and then by page name, or None.

    Since February 2025 a study's page is named by its PMID. A paper's second page keeps its old name, with no PMID.
    """
    # The order of the conditions differs between exports.
    conditions = sorted(signature["Condition"].casefold().split(","))
    texts = [",".join(conditions), *(signature[column] for column in GROUP_COLUMNS)]
    design_label = find_design_label("bugsigdb", signature["PMID"], *texts)
    return design_label or find_design_label("bugsigdb", signature["Study"], *texts)


def _find_version_0_2_signature_label(signature: dict[str, str]) -> DesignLabel | None:
    """Return the design label that version 0.2 applied to `signature`, or None."""
    study_number = signature["Study"].removeprefix("Study ")
    experiment_number = signature["Experiment"].removeprefix("Experiment ")
    texts = [signature[column] for column in ("Condition", *GROUP_COLUMNS)]
    return find_version_0_2_label(f"{study_number}/{experiment_number}", *texts)


def _find_review_exclusion(signature: dict[str, str]) -> str | None:
    """Return the reason why the review flags exclude `signature`, or None.

    Quality control tags other than retraction state a suspicion, and the publishers' releases keep those studies too.
    """
    if "retracted" in signature["Quality control tag"].casefold():
        return "the paper is retracted"
    if signature["Review state"].casefold() == "incorrect":
        return "BugSigDB marks the study as incorrect"
    if signature["State"].casefold() == "incomplete":
        return "BugSigDB marks the signature as incomplete"
    return None


def _find_scope_exclusion(host: str, condition: str, ontology_id: str) -> str | None:
    """Return the reason why `condition`, with `ontology_id`, in `host` is not a human disease, or None if it is one."""
    if not host:
        return "no experiment or host stated"
    if host.casefold() != "homo sapiens":
        return "not a human host"
    if not condition:
        return "no disease"
    if not _is_disease(condition, ontology_id):
        return "an exposure, not a disease"
    return None


def _build_contrast_fields(signature: dict[str, str], design: ContrastDesign) -> dict[str, str]:
    """Return the study and group fields of `signature`, oriented by `design` so that the direction is the cases'."""
    direction = parse_direction(signature["Abundance in Group 1"])
    if design.is_reversed:
        case_prefix = "Group 0"
        control_prefix = "Group 1"
        direction = _OPPOSITE_DIRECTIONS.get(direction, "")
    else:
        case_prefix = "Group 1"
        control_prefix = "Group 0"
    site = get_site_group(signature["Body site"])
    return {
        "study": f"bugsigdb:{signature['Study']}",
        "pmid": signature["PMID"],
        "doi": signature["DOI"],
        "year": signature["Year"],
        "first_author": signature["Authors list"].partition(",")[0].strip(),
        "title": re.sub(r"</?(i|b|em|su[bp])>", "", signature["Title"]),
        "country": signature["Location of subjects"],
        "contrast": signature["Experiment"],
        "site": site if site in SITES or not site else "other",
        "specimen": get_specimen_type(signature["Body site"]),
        "method": signature["Sequencing type"],
        "design": design.name,
        "case_group": signature[f"{case_prefix} name"],
        "control_group": signature[f"{control_prefix} name"],
        "n_cases": signature[f"{case_prefix} sample size"],
        "n_controls": signature[f"{control_prefix} sample size"],
        "direction": direction,
    }


def convert_to_records(table: pd.DataFrame) -> list[dict[str, str]]:
    """Return the rows of the text `table` as dictionaries. `DataFrame.to_dict` is slower, as it converts each cell."""
    headers = list(table.columns)
    return [dict(zip(headers, row, strict=True)) for row in table.to_numpy(object).tolist()]


def select_cells(export: pd.DataFrame) -> list[dict[str, str]]:
    """Return the cells that are parsed in each row of `export`, with "" for a missing value or column."""
    table = export.loc[:, ~export.columns.duplicated()].reindex(columns=_PARSED_COLUMNS).astype(object).fillna("")
    return convert_to_records(clean_table(table))


def parse_signatures(export: pd.DataFrame) -> list[Signature]:
    """Return the signature in each row of `export`."""
    return [
        Signature(cells, parse_taxa(cells["MetaPhlAn taxon names"], cells["NCBI Taxonomy IDs"]))
        for cells in select_cells(export)
    ]


def build_findings(
    signatures: Iterable[Signature],
    source: str,
    has_group_names: bool = True,
    find_label: Callable[[dict[str, str]], DesignLabel | None] = _find_signature_label,
) -> Findings:
    """Return the findings, named `source`, in `signatures`.

    `find_label` returns the design label for a signature's cells. A contrast without one is classified by its group
    names, or is case-control if `has_group_names` is false.
    """
    rows = []
    exclusion_counts: Counter[str] = Counter()
    for signature, taxa in signatures:
        if not taxa:
            exclusion_counts["signature with no taxa"] += 1
            continue
        if reason := _find_review_exclusion(signature):
            exclusion_counts[reason] += len(taxa)
            continue

        design_label = find_label(signature)
        if design_label and not signature["PMID"]:
            # Without the PMID, a paper with two pages would count as two studies.
            signature["PMID"] = design_label.pmid
        if design_label and design_label.disease:
            conditions = [(design_label.disease, "")]
        else:
            conditions = _split_conditions(signature["Condition"], signature["EFO ID"])

        for condition, ontology_id in conditions:
            if reason := _find_scope_exclusion(signature["Host species"], condition, ontology_id):
                exclusion_counts[reason] += len(taxa)
                continue
            if design_label:
                design = design_label.design
            elif has_group_names:
                design = classify_design(
                    condition, signature["Group 1 name"], signature["Group 0 name"], signature["Group 1 definition"]
                )
            else:
                design = ContrastDesign(CASE_CONTROL)
            contrast = _build_contrast_fields(signature, design) | {"disease": condition, "disease_id": ontology_id}
            rows += [contrast | taxon for taxon in taxa]
    return Findings(source, pd.DataFrame(rows, dtype=object), exclusion_counts)


def parse_export(export: pd.DataFrame, source: str) -> Findings:
    """Return the findings, named `source`, in `export`: the signatures joined to their experiments and studies."""
    has_group_names = any(column in export for column in GROUP_COLUMNS)
    return build_findings(parse_signatures(export), source, has_group_names)


def parse_export_as_version_0_2(export: pd.DataFrame) -> Findings:
    """Return the findings in `export` with the design labels of version 0.2 and, as then, no review flags applied."""
    signatures = parse_signatures(export.drop(columns=_REVIEW_COLUMNS, errors="ignore"))
    return build_findings(signatures, "bugsigdb", find_label=_find_version_0_2_signature_label)


def _read_table(path: Path) -> pd.DataFrame:
    """Return the table at `path`, whose header is the first leading row with the most cells."""
    raw_table = read_raw_table(path)
    return raw_table.to_frame(raw_table.find_header(len) or 0)


def join_tables(paths: Sequence[Path]) -> pd.DataFrame:
    """Return one row per signature from the study, experiment and signature tables at `paths`."""
    studies, experiments, signatures = map(_read_table, paths)
    try:
        experiments = experiments.rename(columns={"Experiment page name": "Experiment"})
        export = signatures.merge(experiments, "left", ["Study", "Experiment"], suffixes=("", " of experiment"))
        studies = studies.rename(columns={"Study page name": "Study"}).set_index("Study").filter(_STUDY_COLUMNS)
    except KeyError as error:
        raise InputError(f"The BugSigDB tables {format_list(paths)} lack the column {error}.") from error
    return export.join(studies, "Study")


def find_table_files(directory: Path) -> list[Path]:
    """Return the paths of the study, experiment and signature tables in `directory`."""
    paths_per_table = [sorted(directory.glob(f"*{table_name}.csv")) for table_name in _TABLE_NAMES]
    if any(len(paths) != 1 for paths in paths_per_table):
        raise InputError(
            f"The directory {directory} does not contain exactly one each of BugSigDB's stud.csv, exp.csv and sig.csv. "
            "Give a directory with those tables, or the path of a file."
        )
    return [paths[0] for paths in paths_per_table]


def read_directory(directory: Path) -> Findings:
    """Return the findings in the three BugSigDB tables in `directory`."""
    return parse_export(join_tables(find_table_files(directory)), directory.resolve().name)


def read_dump_table(path: Path) -> pd.DataFrame:
    """Return one row per signature of the `full_dump.csv` export at `path`."""
    raw_table = read_raw_table(path)
    expected_columns = REQUIRED_COLUMNS.union(GROUP_COLUMNS)
    header_index = raw_table.find_header(lambda row: len(expected_columns.intersection(row)))
    headers = [] if header_index is None else raw_table.rows[header_index]
    missing_columns = expected_columns.difference(map(normalize_whitespace, headers))
    if header_index is None or missing_columns:
        raise InputError(f"{path.name} lacks the columns of a BugSigDB export: {format_list(sorted(missing_columns))}.")
    return raw_table.to_frame(header_index)


def read_dump(path: Path, source: str) -> Findings:
    """Return the findings, named `source`, in the `full_dump.csv` export at `path`."""
    return parse_export(read_dump_table(path), source)
