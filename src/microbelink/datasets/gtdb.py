"""Translation of GTDB names to NCBI names.

The source is GTDB's comparison of its release 220 with NCBI (Parks et al. 2022, doi:10.1093/nar/gkab776).
"""

import re
from collections import Counter, defaultdict

from microbelink.datasets.downloads import PINNED_FILES, fetch_file
from microbelink.io.workbooks import read_workbook_sheets
from microbelink.utils.cache import get_or_compute

FILE_NAMES = ("ncbi-gtdb-r220-bacteria.xlsx", "ncbi-gtdb-r220-archaea.xlsx")
_ENTRY_PATTERN = re.compile(r"[gs]__(?P<name>[^,(]+?)(?:\([^)]*\))? (?P<percentage>[\d.]+)%")
_RANK_PREFIX_LENGTH = len("g__")


def _build_ncbi_names() -> dict[str, str]:
    """Invert the NCBI-to-GTDB tables, and return the majority NCBI name of each suffixed GTDB name."""
    genome_counts: dict[str, Counter[str]] = defaultdict(Counter)
    for file_name in FILE_NAMES:
        content = fetch_file(file_name).read_bytes()
        for rank in ("Genus", "Species"):
            (raw_table,) = read_workbook_sheets(content, file_name, rank)
            for ncbi_label, total_count, _, gtdb_entries in raw_table.rows[1:]:
                ncbi_name = ncbi_label[_RANK_PREFIX_LENGTH:]
                for entry in _ENTRY_PATTERN.finditer(gtdb_entries):
                    genome_count = round(float(entry["percentage"]) * int(total_count) / 100)
                    genome_counts[entry["name"]][ncbi_name] += genome_count

    ncbi_names = {}
    for gtdb_name, counts_by_ncbi_name in genome_counts.items():
        ncbi_name, genome_count = counts_by_ncbi_name.most_common(1)[0]
        is_majority = 2 * genome_count > counts_by_ncbi_name.total()
        if "_" in gtdb_name and is_majority:
            ncbi_names[gtdb_name] = ncbi_name
    return ncbi_names


def load_ncbi_names() -> dict[str, str]:
    """Return, for each GTDB name with a suffix such as "_A", the NCBI taxon that contains most of its genomes."""
    return get_or_compute("gtdb", [PINNED_FILES[file_name].sha256 for file_name in FILE_NAMES], _build_ncbi_names)
