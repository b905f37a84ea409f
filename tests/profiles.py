"""The quick test profile, which is the default, and the thorough one that MICROBELINK_THOROUGH selects, as in CI."""

import math
import os

IS_THOROUGH = bool(os.environ.get("MICROBELINK_THOROUGH"))
_QUICK_EXAMPLE_FRACTION = 0.25


def scale_example_count(thorough_count):
    """Return the number of examples of a property-based test that has `thorough_count` in the thorough profile."""
    return thorough_count if IS_THOROUGH else math.ceil(thorough_count * _QUICK_EXAMPLE_FRACTION)
