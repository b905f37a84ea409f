"""Rebuild the bundled functional similarity.

Usage: python tools/build_functional.py DIRECTORY

DIRECTORY holds STRING's COG.links.* and species.mappings.* files.
"""

import sys
from pathlib import Path

from microbelink.ontology.taxonomy import load_bundled_taxonomy
from microbelink.similarity.functional import BUNDLED_TABLE_PATH
from microbelink.similarity.string_db import build_functional_table

if __name__ == "__main__":
    build_functional_table(Path(sys.argv[1]), load_bundled_taxonomy()).save_table(BUNDLED_TABLE_PATH)
