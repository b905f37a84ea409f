"""The directional agreement of a study with a disease's established signature."""

from typing import NamedTuple

import numpy as np

from microbelink.matching.signature_similarity import SignatureBatch
from microbelink.stats.permutation import run_sign_test

_MAX_REVERSED_FRACTION = 0.25
_MAX_REVERSED_P_VALUE = 0.01


class Agreement(NamedTuple):
    """The agreement over the established taxa for which the study gives a direction, significant or not.

    Attributes:
        agreeing: The number of those taxa whose direction is the established one.
        taxa: The number of those taxa.
        share: `agreeing` divided by `taxa`.
        low: The lower bound of the 95% interval of `share`, which accounts for the correlation of taxa.
        high: The upper bound of that interval.
        p_value: The two-sided P value against a `share` of one half.
        reversed: Whether the cases and the controls appear to be swapped.
    """

    agreeing: int
    taxa: int
    share: float
    low: float
    high: float
    p_value: float = np.nan
    reversed: bool = False

    def format_summary(self, disease: str) -> str:
        """Return a sentence that states the agreement with the evidence on `disease`."""
        if not self.taxa:
            return f"The study gives a direction for no taxon that is established in {disease}."
        sentence = (
            f"{self.agreeing:,} of the {self.taxa:,} taxa that are established in {disease} have the same direction in "
            f"this study: {self.share:.0%} (95% interval {self.low:.0%} to {self.high:.0%}; chance is 50%)."
        )
        return f"The groups may be reversed: only {sentence} Check `case` and `control`." if self.reversed else sentence


def compute_agreement(
    observed: SignatureBatch, null: SignatureBatch, hits: SignatureBatch, established_signs: np.ndarray
) -> Agreement:
    """Return the agreement of the `observed` signature, tested against the `null` signatures.

    Args:
        observed: The study's signature.
        null: Its signatures under the null hypothesis.
        hits: The study's significant taxa. A reversal is reported only if they oppose the evidence on balance.
        established_signs: The established direction of each microbe of the data, or 0.
    """
    signs, null_signs, hit_signs = (
        np.sign(batch.values) * established_signs[batch.microbe_indices] for batch in (observed, null, hits)
    )
    taxon_count = int(np.count_nonzero(signs))
    if not taxon_count:
        return Agreement(0, 0, np.nan, np.nan, np.nan)
    agreeing_count = int((signs > 0).sum())
    agreeing_fraction = agreeing_count / taxon_count
    test = run_sign_test(signs[0], null_signs)
    is_reversed = (
        agreeing_fraction <= _MAX_REVERSED_FRACTION and test.p_value <= _MAX_REVERSED_P_VALUE and hit_signs.sum() < 0
    )
    return Agreement(
        agreeing_count,
        taxon_count,
        agreeing_fraction,
        test.lower_bound,
        test.upper_bound,
        test.p_value,
        bool(is_reversed),
    )
