"""The pinned copies of BugSigDB: the export of October 2024, and the three tables of October 2022.

The 2024 copy joins two files. The GMT file has each signature's taxids and direction, but no paper, host or site. The
CSV file, which is a month older, has those, but lacks the taxa of most signatures.
"""

import re
from pathlib import Path

import pandas as pd

from microbelink.datasets import bugsigdb
from microbelink.datasets.downloads import fetch_file
from microbelink.io.findings import Findings
from microbelink.io.raw_table import clean_table
from microbelink.ontology.text import normalize_key

EXPORT_DATE = "2024-10-24"
SIGNATURE_COUNT = 5_443
FILE_NAMES_2022 = ("bugsigdb-stud.csv", "bugsigdb-exp.csv", "bugsigdb-sig.csv")
_GMT_FILE_NAME = "bugsigdb-2024-10.gmt"
_CSV_FILE_NAME = "bugsigdb-2024-09.csv"
FILE_NAMES = (_GMT_FILE_NAME, _CSV_FILE_NAME, *FILE_NAMES_2022)

_SIGNATURE_NAME_PATTERN = re.compile(
    r"bsdb:(?P<study>\d+)/(?P<experiment>\d+)/(?P<signature>\d+)_(?P<contrast>.*)_(?P<direction>UP|DOWN|NA)"
)
_CONTRAST_NAME_PATTERN = re.compile(r"(.*?):(.*)_vs_(.*)")
_DIRECTIONS = {"UP": "increased", "DOWN": "decreased", "NA": ""}
_EXPERIMENT_KEY = ["Study", "Experiment"]
_SIGNATURE_COLUMN = "Signature page name"
_TAXID_COLUMN = "NCBI Taxonomy IDs"
_LINEAGE_COLUMN = "MetaPhlAn taxon names"
_REMOVED_REASON = "in a signature of 2022 that BugSigDB has since removed or merged"


def _read_tables_2022() -> pd.DataFrame:
    """Return one row per signature of the 2022 tables."""
    return bugsigdb.join_tables([fetch_file(file_name) for file_name in FILE_NAMES_2022])


def _clean_cells(export: pd.DataFrame) -> pd.DataFrame:
    """Return `export` with "" for every missing value."""
    return clean_table(export.astype(object).fillna(""))


def _read_gmt(path: Path) -> pd.DataFrame:
    """Return one row per signature of the GMT file at `path`, with a list of its `taxids` and its `contrast_name`."""
    rows = []
    for line in path.read_text("utf-8").split("\n"):
        signature_name, *fields = line.split("\t")
        if name_match := _SIGNATURE_NAME_PATTERN.fullmatch(signature_name):
            rows.append(
                {
                    "Study": f"Study {name_match['study']}",
                    "Experiment": f"Experiment {name_match['experiment']}",
                    _SIGNATURE_COLUMN: f"Signature {name_match['signature']}",
                    "Abundance in Group 1": _DIRECTIONS[name_match["direction"]],
                    "contrast_name": name_match["contrast"],
                    # The first field after the name is a description.
                    "taxids": fields[1:],
                }
            )
    return pd.DataFrame(rows)


def _index_taxa(*exports: pd.DataFrame) -> dict[str, dict[str, str]]:
    """Return the fields of each taxon in `exports` by taxid. A later export takes precedence."""
    return {
        taxon["taxid"]: taxon
        for export in exports
        for lineage_text, taxid_text in zip(export[_LINEAGE_COLUMN], export[_TAXID_COLUMN], strict=True)
        for taxon in bugsigdb.parse_taxa(lineage_text, taxid_text)
        if taxon.get("taxid") and taxon["microbe"]
    }


def _apply_corrections(signature: dict[str, str]) -> dict[str, str]:
    """Return `signature` with the condition and group names of the GMT file wherever the older CSV file differs."""
    name_match = _CONTRAST_NAME_PATTERN.fullmatch(signature["contrast_name"])
    if name_match is None:
        return signature
    corrections = {}
    for column, gmt_text in zip(("Condition", "Group 1 name", "Group 0 name"), name_match.groups(), strict=True):
        if gmt_text != "NA" and normalize_key(gmt_text) != normalize_key(signature[column]):
            # The GMT file writes a hyphen for each space.
            corrections[column] = gmt_text.replace("-", " ")
    if "Condition" in corrections:
        corrections["EFO ID"] = ""
    if corrections.keys() >= {"Condition", *bugsigdb.GROUP_COLUMNS}:
        # The page now describes another contrast.
        corrections |= dict.fromkeys(("Group 0 sample size", "Group 1 sample size", "Group 1 definition"), "")
    return signature | corrections


def _join_export_2024(dump: pd.DataFrame) -> pd.DataFrame:
    """Return the GMT file's signatures, joined to the study and experiment columns of `dump`, the CSV file."""
    experiment_columns = dump.columns[: list(dump.columns).index(_SIGNATURE_COLUMN)]
    experiments = dump[experiment_columns].drop_duplicates(_EXPERIMENT_KEY)
    signatures = _read_gmt(fetch_file(_GMT_FILE_NAME)).merge(experiments, "left", _EXPERIMENT_KEY).fillna("")
    return pd.DataFrame(map(_apply_corrections, bugsigdb.convert_to_records(signatures)))


def _build_paper_ids(export: pd.DataFrame) -> pd.Series:
    """Return the PMID of each row of `export`, or its page name if it has none."""
    return export["PMID"].where(export["PMID"] != "", export["Study"])


def read_signatures() -> tuple[list[bugsigdb.Signature], int]:
    """Return the signatures of the 2024 copy, and the number of rows in the signatures of 2022 that it supersedes.

    A paper in the 2024 export is taken from that export alone. Any other paper is taken from the 2022 tables.
    """
    dump = _clean_cells(bugsigdb.read_dump_table(fetch_file(_CSV_FILE_NAME)))
    export = _join_export_2024(dump)
    export_2022 = _clean_cells(_read_tables_2022())

    # A taxid that the bundled taxonomy lacks is resolved by its name and lineage.
    taxon_by_taxid = _index_taxa(export_2022, dump)
    taxa_per_signature = [
        [taxon_by_taxid.get(taxid, {"microbe": "", "taxid": taxid}) for taxid in taxids] for taxids in export["taxids"]
    ]
    cells_per_signature = bugsigdb.select_cells(export)
    signatures = list(map(bugsigdb.Signature, cells_per_signature, taxa_per_signature))

    # Curators reuse the page of a duplicate for another paper, so a page name identifies only a paper with no PMID.
    paper_ids = {*export["PMID"], *export["Study"]}
    signature_key = [*_EXPERIMENT_KEY, _SIGNATURE_COLUMN]
    current_keys = set(export[["PMID", *signature_key]].itertuples(index=False, name=None))
    current_keys |= {("", *key[1:]) for key in current_keys}
    keys_2022 = export_2022[["PMID", *signature_key]].itertuples(index=False, name=None)
    removed_row_count = 0
    for paper_id, key, signature in zip(
        _build_paper_ids(export_2022), keys_2022, bugsigdb.parse_signatures(export_2022), strict=True
    ):
        if paper_id not in paper_ids:
            signatures.append(signature)
        elif key not in current_keys:
            removed_row_count += len(signature.taxa)
    return signatures, removed_row_count


def read_findings() -> Findings:
    """Return the findings of the 2024 copy."""
    signatures, removed_row_count = read_signatures()
    findings = bugsigdb.build_findings(signatures, "bugsigdb")
    findings.excluded_row_counts[_REMOVED_REASON] = removed_row_count
    return findings


def read_findings_2022() -> Findings:
    """Return the findings of the 2022 tables as version 0.2 read them, because its splits depend on them."""
    return bugsigdb.parse_export_as_version_0_2(_read_tables_2022())
