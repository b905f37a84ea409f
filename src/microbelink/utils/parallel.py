"""Task execution in this process, on local cores or on Dask. Every backend gives identical results."""

import os
import pickle
import re
import signal
import sys
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from queue import Empty, SimpleQueue
from threading import Event, Lock, Thread
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from microbelink.utils.errors import InputError, require_at_least
from microbelink.utils.logs import suppress_logging
from microbelink.utils.threads import get_threadpool_controller

TaskFunction = Callable[[Any, Any], Any]
"""Takes the shared data and one task, and returns the task's result."""
TaskMapper = Callable[[TaskFunction, Sequence[Any]], Iterator[Any]]
"""Takes a task function and tasks, and yields their results in order."""
_CONNECT_TIMEOUT_SECONDS = 10
_WORKER_STARTUP_SECONDS = 1.0
"""The approximate startup time of a worker. A job that is estimated to finish sooner starts no workers."""
_POLL_INTERVAL_SECONDS = 0.1
_MIN_STARTED_TASK_COUNT = 0.2
"""The progress assumed while the first task is still running, which keeps the estimated duration finite."""
_MAX_JOBS_PER_CPU = 4
_SINGLE_THREAD_ENVIRONMENT = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
_EXIT_CODE_PATTERN = re.compile(r"\{(\w+)\((-?\d+)\)\}")
"""Matches "{SIGKILL(-9)}" or "{EXIT(1)}". loky reports a worker's exit code only in the text of its error."""


def resolve_job_count(jobs: int | None) -> int:
    """Return the number of processes for `jobs`, where None and -1 mean every core that this process may use."""
    if jobs is None or jobs == -1:
        from joblib import cpu_count

        return cpu_count()
    require_at_least("jobs", jobs, 1)
    return min(jobs, _MAX_JOBS_PER_CPU * (os.cpu_count() or 1))


@lru_cache(maxsize=1)
def _load_shared_data(payload: bytes) -> Any:
    """Return the unpickled `payload`, cached per worker so that its tasks share the data's cached properties."""
    shared_data = pickle.loads(payload)
    # Threaded BLAS is far slower on shared cores, and its sums depend on the number of threads.
    threadpool_limits(1)
    return shared_data


def _run_task_in_worker(task: Any, function: TaskFunction, payload: bytes) -> Any:
    with suppress_logging():
        return function(_load_shared_data(payload), task)


def _run_task_in_parent(task: Any, function: TaskFunction, shared_data: Any) -> Any:
    with suppress_logging(), get_threadpool_controller().limit(limits=1):
        return function(shared_data, task)


def _initialize_worker() -> None:
    """Ignore SIGINT and redirect stdout, because only the parent handles interrupts and writes results."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout = sys.stderr


def _ignore_task(shared_data: Any, task: Any) -> None:
    pass


class _QueuedTask(NamedTuple):
    future: Future
    function: TaskFunction
    task: Any


# joblib.Parallel cannot replace this class at equal cost. Its parent process is idle while workers start and run, so
# it needs one more process, and it cannot start workers during a task that the parent runs to estimate a job's size.
# Measured with joblib 1.6 on two cores, as medians of three runs. "Deferred" runs tasks in the parent until the
# estimated remainder exceeds 3 s, and then calls Parallel. "evaluate" is `--data hmdad --model wmghmda --jobs 2`.
#
#                                          this class     Parallel       deferred Parallel
#   evaluate, kfold (CPU time, memory)     2.1 s, 178 MB  5.1 s, 483 MB  2.0 s, 178 MB
#   evaluate, loocv (CPU time, memory)     6.6 s, 390 MB  7.7 s, 483 MB  7.5 s, 546 MB
#   five 5 s sleeps, 5 jobs (wall, 1 run)  6.8 s          not measured   11.2 s
class _LocalWorkerPool:
    """A task queue that the parent process and its workers both consume, so that no task waits for a worker to start.

    Each worker process has a dispatcher thread in the parent, which starts the worker and sends it one task at a time.
    """

    def __init__(self, shared_data: Any, max_worker_count: int) -> None:
        self._shared_data = shared_data
        self._max_worker_count = max_worker_count
        self._task_queue: SimpleQueue[_QueuedTask | None] = SimpleQueue()
        self._dispatcher_threads: list[Thread] = []
        self._last_future_by_executor: dict[Any, Future] = {}
        self._shutdown_event = Event()
        self._lock = Lock()
        self._payload = b""

    def map_tasks(self, function: TaskFunction, tasks: Sequence[Any]) -> Iterator[Any]:
        """Yield the result of `function` for each of `tasks`, in order."""
        futures: deque[Future] = deque(Future() for _ in tasks)
        for future, task in zip(futures, tasks, strict=True):
            self._task_queue.put(_QueuedTask(future, function, task))
        while len(self._dispatcher_threads) < min(self._max_worker_count, len(tasks) - 1):
            thread = Thread(target=self._dispatch_tasks, args=(function,), daemon=True)
            self._dispatcher_threads.append(thread)
            thread.start()
        while futures:
            self._run_tasks_until_done(futures[0])
            yield futures.popleft().result()

    def _run_tasks_until_done(self, future: Future) -> None:
        """Run queued tasks in the parent until `future` is done or the queue is empty."""
        with suppress(Empty):
            while not future.done():
                queued_task = self._task_queue.get_nowait()
                if queued_task is None:
                    return
                result = _run_task_in_parent(queued_task.task, queued_task.function, self._shared_data)
                queued_task.future.set_result(result)

    def _wait_until_worker_needed(self) -> bool:
        """Return True once the job's elapsed or estimated remaining time justifies a worker, or False at shutdown."""
        start_time = time.monotonic()
        initial_count = self._task_queue.qsize()
        while not self._shutdown_event.wait(_POLL_INTERVAL_SECONDS):
            elapsed_seconds = time.monotonic() - start_time
            remaining_count = self._task_queue.qsize()
            started_count = max(initial_count - remaining_count, _MIN_STARTED_TASK_COUNT)
            remaining_seconds = elapsed_seconds * remaining_count / started_count
            if max(elapsed_seconds, remaining_seconds) > _WORKER_STARTUP_SECONDS:
                return True
        return False

    def _start_worker(self, function: TaskFunction) -> Executor | None:
        """Return a one-process executor that has loaded `function` and the shared data, or None after shutdown."""
        from joblib.externals.loky import ProcessPoolExecutor

        with self._lock:
            if self._shutdown_event.is_set():
                return None
            self._payload = self._payload or pickle.dumps(self._shared_data)
            executor = ProcessPoolExecutor(1, initializer=_initialize_worker, env=_SINGLE_THREAD_ENVIRONMENT)
            # `function` is sent as the task, because unpickling it imports its modules.
            warmup_future = executor.submit(_run_task_in_worker, function, _ignore_task, self._payload)
            self._last_future_by_executor[executor] = warmup_future
        warmup_future.exception()  # only waits: a failure recurs in the first task
        return executor

    def _dispatch_tasks(self, first_function: TaskFunction) -> None:
        """Start a worker for `first_function` if the job needs one, and send it queued tasks until shutdown."""
        if not self._wait_until_worker_needed():
            return
        executor = self._start_worker(first_function)
        if executor is None:
            return
        for future, function, task in iter(self._task_queue.get, None):
            try:
                with self._lock:
                    worker_future = executor.submit(_run_task_in_worker, task, function, self._payload)
                    self._last_future_by_executor[executor] = worker_future
                future.set_result(worker_future.result())
            except BaseException as error:
                future.set_exception(error)

    def close(self) -> None:
        """Shut down the workers, killing those that are busy, and stop the dispatcher threads."""
        with self._lock:
            self._shutdown_event.set()
            for executor, future in self._last_future_by_executor.items():
                is_busy = not future.done()
                executor.shutdown(wait=is_busy, kill_workers=is_busy)
        for _ in self._dispatcher_threads:
            self._task_queue.put(None)


def _extract_exception_text(traceback_text: str) -> str:
    """Return the type and message of the last exception in `traceback_text`, which loky encloses in quotes."""
    last_traceback = traceback_text.rpartition("Traceback (most recent call last):")[2]
    lines = last_traceback.removesuffix('"""').splitlines()
    return " ".join(line for line in lines if line and not line.startswith(" "))


def _describe_worker_failure(error: BrokenExecutor, job_count: int) -> str:
    """Return the cause of loky's `error` in a pool of `job_count` processes, and how to avoid it."""
    from joblib.externals.loky.process_executor import TerminatedWorkerError

    if not isinstance(error, TerminatedWorkerError):
        cause = _extract_exception_text(str(error.__cause__ or error))
        return f"A worker process's task or result cannot be unpickled ({cause}). Give `jobs=1`."
    exit_code_match = _EXIT_CODE_PATTERN.search(str(error))
    # The kernel sends SIGKILL when it is out of memory.
    if exit_code_match is None or exit_code_match[1] == "SIGKILL":
        return f"A worker process was killed, most likely for lack of memory. Set `jobs` below {job_count}."
    exit_name, exit_code = exit_code_match.groups()
    cause = f"exited with status {exit_code}" if exit_name == "EXIT" else f"was terminated by {exit_name}"
    return f"A worker process {cause}. See standard error for any traceback, or give `jobs=1`."


@contextmanager
def _open_local_pool(shared_data: Any, job_count: int) -> Iterator[TaskMapper]:
    """Yield a task mapper that uses this process and up to `job_count` - 1 workers.

    Each task receives `shared_data`.
    """
    try:
        with closing(_LocalWorkerPool(shared_data, job_count - 1)) as pool:
            yield pool.map_tasks
    except BrokenExecutor as error:
        raise InputError(_describe_worker_failure(error, job_count)) from error
    except pickle.PicklingError as error:
        raise InputError(f"The model cannot be pickled for a worker process ({error}). Give `jobs=1`.") from error


@contextmanager
def _open_dask_pool(shared_data: Any, address: str) -> Iterator[TaskMapper]:
    """Yield a task mapper that submits its tasks to the Dask scheduler at `address`, with `shared_data`."""
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError('`scheduler` requires Dask: pip install "dask[distributed]".') from error
    try:
        client = Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address} ({error}).") from error

    with client:
        # The payload is submitted as a task, not scattered, so that the scheduler can restore it if a worker is lost.
        with warnings.catch_warnings(action="ignore"):  # Dask advises scattering any large object
            payload_future = client.submit(bytes, pickle.dumps(shared_data), pure=False)

        def map_tasks(function: TaskFunction, tasks: Sequence[Any]) -> Iterator[Any]:
            futures = [client.submit(_run_task_in_worker, task, function, payload_future, pure=False) for task in tasks]
            return (future.result() for future in futures)

        try:
            yield map_tasks
        except KilledWorker as error:
            raise InputError(
                f"A task repeatedly killed its Dask worker on `scheduler={address!r}`, most likely for lack of memory."
            ) from error


@contextmanager
def open_worker_pool(shared_data: Any, jobs: int | None = None, scheduler: str | None = None) -> Iterator[TaskMapper]:
    """Open a pool of local or Dask workers.

    Args:
        shared_data: The first argument of every task function. It is pickled once.
        jobs: The number of local processes, including this one. None and -1 mean every core.
        scheduler: The address of a Dask scheduler to use instead of local processes.

    Yields:
        A function `map_tasks(function, tasks)` that yields `function(shared_data, task)` for each task, in order.
    """
    job_count = resolve_job_count(jobs)
    pool = _open_dask_pool(shared_data, scheduler) if scheduler else _open_local_pool(shared_data, job_count)
    with pool as map_tasks:
        yield map_tasks
