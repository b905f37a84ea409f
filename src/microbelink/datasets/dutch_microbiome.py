"""The associations of stool taxa with drugs, diet and stool frequency in the Dutch Microbiome Project (DMP)."""

from pathlib import Path

import numpy as np
import pandas as pd

from microbelink.datasets.downloads import PINNED_FILES, fetch_file
from microbelink.datasets.exposures import DMP_SOURCE, load_exposure_catalog, resolve_exact_taxids
from microbelink.datasets.optional_files import DownloadPolicy, fetch_optional_files
from microbelink.stats.correlation import convert_t_statistics
from microbelink.utils.cache import get_or_compute_arrays

FILE_NAME = "gacesa-s3b.txt"


def _resolve_lineages(lineages: list[str]) -> dict[str, int]:
    """Return the taxid of each of `lineages`. Of taxa that NCBI has merged, the one with most descendants is kept."""
    taxids = resolve_exact_taxids(lineages)
    descendant_counts = {lineage: sum(other.startswith(f"{lineage}|") for other in lineages) for lineage in taxids}
    lineage_by_taxid = {taxids[lineage]: lineage for lineage in sorted(taxids, key=descendant_counts.__getitem__)}
    return {lineage: taxid for taxid, lineage in lineage_by_taxid.items()}


def parse_associations(path: Path) -> pd.DataFrame:
    """Return a row per exposure of the catalog and resolved taxon in the DMP table at `path`."""
    catalog = load_exposure_catalog()
    phenotypes = catalog.loc[catalog["source"] == DMP_SOURCE, "phenotype"]
    table = pd.read_csv(path, sep="\t", dtype={"effect.size": str})
    table = table[table["phenotype"].isin(phenotypes)]
    lineages = table["taxon"].str.replace(".", "|")
    table = table.assign(taxid=lineages.map(_resolve_lineages(list(lineages.unique())))).dropna(subset="taxid")
    # The effect of a factor with the levels N:Y is "0:VALUE", where N is the reference.
    coefficients = table["effect.size"].str.rpartition(":")[2].astype(float).to_numpy()
    t = np.sign(coefficients) * np.sqrt(table["F.stat"].to_numpy())
    fisher_z = convert_t_statistics(t, table["Nsamples"].to_numpy())
    columns = {
        "exposure": table["phenotype"].map(pd.Series(phenotypes.index, phenotypes)),
        "taxid": table["taxid"].astype(int),
        "fisher_z": fisher_z.value,
        "standard_error": fisher_z.standard_error,
        "p_value": table["Pvalue"],
        "q_value": table["FDR"],
        "participants": table["Nsamples"],
        "cohorts": 1,
        "coefficient": coefficients,
    }
    return pd.DataFrame(columns)


def load_dmp_effects(policy: DownloadPolicy = DownloadPolicy.ALWAYS) -> pd.DataFrame:
    """Return the result of `parse_associations` for the pinned table, from the cache if possible.

    Args:
        policy: Whether to download the table if it is not in the cache.

    Raises:
        InputError: The table is unavailable.
    """

    def build_arrays() -> dict[str, np.ndarray]:
        fetch_optional_files([FILE_NAME], policy)
        table = parse_associations(fetch_file(FILE_NAME))
        return {str(column): values.to_numpy(str if column == "exposure" else None) for column, values in table.items()}

    return pd.DataFrame(get_or_compute_arrays("dmp", PINNED_FILES[FILE_NAME].sha256, build_arrays))
