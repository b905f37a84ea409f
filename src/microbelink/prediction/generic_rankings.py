"""The detection of rankings that say nothing that is specific to their disease."""

import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.evidence_synthesis.cohorts import count_projects_by_site
from microbelink.models.ensemble.features.report import SITE_CATEGORY
from microbelink.models.ensemble.scorer import MIN_DIRECTION_CONFIDENCE
from microbelink.prediction.reasons import GENERAL_SCOPE
from microbelink.prediction.selection import CandidateSelection

GENERIC_RANKING_HINT = "To list the rows anyway, use `sort='confirmation'` or `sort='probability'`."
_INSPECTED_ROW_COUNT = 10
_MAX_GENERIC_FRACTION = 0.5


def find_generic_rankings(table: pd.DataFrame, selection: CandidateSelection, data: Dataset) -> dict[str, str]:
    """Return a statement for each disease whose ranking of microbes in `table` is no better than site popularity.

    A row with a confirmation is generic if its scope is general and its direction is uncertain, or if `data` has only
    one project at its site. Any other row is generic if its main evidence is the taxon's popularity at the site. A
    ranking is generic if it has a site and most of its first rows are. The result is empty if `selection` requests an
    order, every row, or the known pairs.
    """
    if "main_evidence" not in table or selection.sort != "score" or not selection.top or selection.include_known:
        return {}
    first_rows = table.groupby("disease", sort=False).head(_INSPECTED_ROW_COUNT).dropna(subset="site")
    uncertain_mask = first_rows["direction_confidence"] < MIN_DIRECTION_CONFIDENCE
    uninformed_mask = uncertain_mask & (first_rows["scope"] == GENERAL_SCOPE)
    # One project supplies both the effects and the correlations, so nothing separates the disease from its subjects.
    uninformed_mask |= first_rows["site"].map(count_projects_by_site(data)) == 1
    popular_mask = first_rows["main_evidence"] == SITE_CATEGORY
    generic_mask = uninformed_mask.where(first_rows["confirmation"].notna(), popular_mask)
    generic_fractions = generic_mask.groupby([first_rows["disease"], first_rows["site"]], sort=False).mean()
    return {
        disease: (
            f"This data cannot rank candidates for {disease} at the {site} site: too few cohorts inform it there, so a "
            "list would mostly repeat a single project, or the taxa that are common at that site in any disease."
        )
        for disease, site in generic_fractions.index[generic_fractions > _MAX_GENERIC_FRACTION]
    }
