"""A deterministic cohort, on which R's results are recorded as expected values."""

import numpy as np
import pandas as pd

_ROW_INDICES = np.arange(36)
METADATA = pd.DataFrame(
    {
        "group": _ROW_INDICES % 3 == 0,
        "age": 20 + _ROW_INDICES * 7 % 31 + 6 * (_ROW_INDICES % 3 == 0),
        "sex": np.where(_ROW_INDICES * 5 % 7 < 3, "f", "m"),
        "family": _ROW_INDICES // 6,
    }
)
_NOISE = np.sin(np.outer(_ROW_INDICES + 1, np.arange(2, 14)) ** 2 / 7)
_EFFECTS = np.outer(METADATA["group"], [1.5, -1.5] + [0] * 10) + np.outer(METADATA["age"] / 20, np.arange(12) == 2)
COUNTS = np.floor(np.exp(2.2 * _NOISE + _EFFECTS + np.linspace(4, 0, 12)))
PROPORTIONS = COUNTS / COUNTS.sum(axis=1, keepdims=True)
