"""Rebuild the bundled taxonomy.

Usage: python tools/build_taxonomy.py CURRENT_DUMP [OLDER_DUMP ...]

Older dumps, newest first, supply former names and merged taxids.
"""

import sys
from pathlib import Path

import numpy as np

from microbelink.ontology.bundled_tables import TABLES_DIRECTORY
from microbelink.ontology.taxdump import build_taxonomy_tables, read_taxdump

if __name__ == "__main__":
    current_release, *older_releases = (read_taxdump(Path(dump_path)) for dump_path in sys.argv[1:])
    tables = build_taxonomy_tables(current_release, older_releases)
    np.savez_compressed(TABLES_DIRECTORY / "taxonomy.npz", **tables)
