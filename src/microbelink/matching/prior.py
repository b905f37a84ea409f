"""The prior effect of each taxon according to the evidence, as weights for the false discovery rate."""

from typing import cast

import numpy as np
import pandas as pd

from microbelink.data.dataset import Dataset
from microbelink.data.lookup import locate_disease
from microbelink.data.views import NEAR_TAXON
from microbelink.evidence_synthesis.aggregation import aggregate_evidence
from microbelink.matching.caching import cache_recent_results
from microbelink.models.ensemble.model import Ensemble
from microbelink.models.ensemble.scorer import EnsembleScorer
from microbelink.prediction.predictor import Predictor
from microbelink.stats.fdr import DirectionalWeights, compute_prior_weights

_DEFAULT_VARIANCE = 0.05
"""The prior variance of a standardized effect without evidence. The ensemble uses the same initial value."""
_UNANIMOUS_PAPERS_EFFECT = 0.5
_PRIOR_PAPER_COUNT = 3


def _compute_literature_prior(data: Dataset, disease_index: int, site: str | None) -> pd.DataFrame:
    """Return the prior by taxid from the net votes of the studies of `disease_index` at `site` in `data`."""
    table = aggregate_evidence(
        data, data.disease_table_indices[[disease_index]], None, site, include_specificity=False
    ).table
    net_votes = table["increased"] + table["cohorts_increased"] - table["decreased"] - table["cohorts_decreased"]
    effect = _UNANIMOUS_PAPERS_EFFECT * net_votes / (table["studies"] + table["cohorts"] + _PRIOR_PAPER_COUNT)
    taxids = data.tables.microbes.ids[table["microbe"]]
    return pd.DataFrame({"effect": effect.to_numpy(), "variance": _DEFAULT_VARIANCE}, taxids)


@cache_recent_results
def compute_prior(data: Dataset, disease: str, site: str | None) -> pd.DataFrame:
    """Return the prior standardized `effect` and its `variance` for `disease` at `site`, by taxid.

    They are the ensemble's if `data` has cohorts at `site` to train on, and otherwise come from the studies' votes.
    """
    predictor = Predictor(data, Ensemble())
    network, disease_index = locate_disease(predictor.network, disease, allow_unknown=True)
    expected = cast(EnsembleScorer, predictor.get_scorer(network)).get_expected_effects(disease_index, site)
    if expected is None:
        prior = _compute_literature_prior(network, disease_index, site)
    else:
        microbe_indices, effect, variance = expected
        prior = pd.DataFrame({"effect": effect, "variance": variance}, network.microbes.ids[microbe_indices])
    return prior[(prior.index != "") & ~prior.index.duplicated()]


def compute_taxon_prior_weights(taxa: pd.DataFrame, prior: pd.DataFrame, information: float) -> DirectionalWeights:
    """Return the weights of the rows of `taxa`, given `information`. A taxon that `prior` lacks has a mean of 0."""
    expected = prior.reindex(taxa["taxid"].astype("str").mask(taxa["taxon_match"] == NEAR_TAXON))
    variance = expected["variance"].fillna(np.median(prior["variance"]) if len(prior) else _DEFAULT_VARIANCE)
    return compute_prior_weights(expected["effect"].fillna(0).to_numpy(), variance.to_numpy(), information)
