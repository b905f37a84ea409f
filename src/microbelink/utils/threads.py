"""Multithreading of large array operations. NumPy and SciPy release the GIL while they compute."""

import math
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from functools import lru_cache
from itertools import islice
from typing import TypeVar

from threadpoolctl import ThreadpoolController

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")
_THREAD_COUNT = 2


@lru_cache(maxsize=1)
def _create_controller(module_count: int) -> ThreadpoolController:
    """Return a new controller. `module_count` is only the cache key."""
    return ThreadpoolController()


def get_threadpool_controller() -> ThreadpoolController:
    """Return a cached controller, which is rebuilt after imports. Its library scan takes longer than a small task."""
    return _create_controller(len(sys.modules))


def split_row_blocks(shape: tuple[int, ...], max_cells: int) -> list[slice]:
    """Return slices that split the rows of a matrix of `shape` into equal blocks of at most about `max_cells`."""
    row_count, column_count = shape
    block_count = max(math.ceil(row_count * column_count / max_cells), 1)
    if block_count > 1:
        block_count += block_count % _THREAD_COUNT  # an even count balances the two threads
    block_size = math.ceil(row_count / block_count)
    return [slice(start, start + block_size) for start in range(0, row_count, block_size)]


def _get_blas_thread_limit() -> int:
    return min((library["num_threads"] for library in get_threadpool_controller().info()), default=1)


def map_in_threads(function: Callable[[ItemT], ResultT], items: Iterable[ItemT]) -> list[ResultT]:
    """Return the result of `function` for each of `items`, computed two at a time to bound the memory use.

    If BLAS is limited to one thread, as in evaluation, the items are processed sequentially.
    """
    item_iterator = iter(items)
    batch = list(islice(item_iterator, _THREAD_COUNT))
    thread_limit = _get_blas_thread_limit() if len(batch) > 1 else 1
    if thread_limit == 1:
        results: list[ResultT] = []
        while batch:
            results += map(function, batch)
            batch = list(islice(item_iterator, 1))
        return results
    with (
        get_threadpool_controller().limit(limits=1 if thread_limit == _THREAD_COUNT else None),
        ThreadPoolExecutor(_THREAD_COUNT) as executor,
    ):
        futures = [executor.submit(function, item) for item in batch]
        batch.clear()
        running_futures = set(futures)
        while running_futures:
            # The next item is generated only when a thread is free, and has released its own.
            done_futures, running_futures = wait(running_futures, return_when=FIRST_COMPLETED)
            for done_future in done_futures:
                done_future.result()  # raises its exception before more work starts
            new_futures = [executor.submit(function, item) for item in islice(item_iterator, len(done_futures))]
            futures += new_futures
            running_futures.update(new_futures)
    return [future.result() for future in futures]
