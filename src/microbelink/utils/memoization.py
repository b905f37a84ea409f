"""Memoization of values that are derived from an immutable object."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar
from weakref import WeakKeyDictionary

InstanceT = TypeVar("InstanceT")
ResultT = TypeVar("ResultT")


def cache_per_instance(function: Callable[[InstanceT], ResultT]) -> Callable[[InstanceT], ResultT]:
    """Return a wrapper that caches the result of `function` for the lifetime of its argument.

    Callers must not mutate the result. It must not refer to the argument, or neither is ever garbage-collected.
    """
    results: WeakKeyDictionary[InstanceT, ResultT] = WeakKeyDictionary()

    @wraps(function)
    def get_or_compute(instance: InstanceT) -> ResultT:
        if instance not in results:
            results[instance] = function(instance)
        return results[instance]

    return get_or_compute
