"""The in-memory cache for values that depend on the evidence alone, which repeated matches share."""

from functools import lru_cache

_MAX_ENTRY_COUNT = 6
"""An entry keeps its `Dataset` alive, so the count is just enough to alternate between a few choices."""

cache_recent_results = lru_cache(maxsize=_MAX_ENTRY_COUNT)
"""A decorator for a function of a `Dataset`, which is compared by identity. Callers must not mutate the result."""
