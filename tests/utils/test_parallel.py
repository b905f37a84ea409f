"""Local processes and Dask, with a real scheduler and workers on loopback."""

import importlib
import json
import os
import signal
import subprocess
import sys
import threading
import time
from functools import partial

import numpy as np
import pandas as pd
import psutil
import pytest
from threadpoolctl import threadpool_limits

import microbelink as ml
from microbelink.models.ensemble.model import Ensemble
from microbelink.models.published.wmghmda import WMGHMDA
from microbelink.utils.parallel import open_worker_pool
from microbelink.utils.threads import map_in_threads
from tests.helpers import wait_for_another_process

MODELS = ["ensemble", "wmghmda", "grnmfhmda"]


@pytest.fixture
def scheduler_address(tmp_path):
    def start_dask(*arguments):
        options = ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", "scheduler.json"]
        options += ["--dashboard-address", "127.0.0.1:0"]
        return subprocess.Popen(
            [sys.executable, "-m", "dask", *arguments, *options], cwd=tmp_path, stderr=subprocess.DEVNULL
        )

    processes = [
        start_dask("scheduler", "--port", "0"),
        *(start_dask("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)),
    ]
    try:
        scheduler_file = tmp_path / "scheduler.json"
        for _ in range(600):
            if scheduler_file.exists() and scheduler_file.read_text().endswith("}"):
                break
            time.sleep(0.1)
        yield json.loads(scheduler_file.read_text())["address"]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_all_backends_give_identical_results(small_dataset, scheduler_address, tmp_path):
    parent_pid = os.getpid()

    class Blocking(ml.Model):
        """Blocks the parent process in its first task until a worker has started a task."""

        def score(self, data):
            wait_for_another_process(tmp_path / "worker_started", parent_pid)
            return data.matrix

    serial_result = ml.evaluate(small_dataset, MODELS, repeats=2, seed=4, jobs=1)
    local_result = ml.evaluate(small_dataset, [Blocking, *MODELS], repeats=2, seed=4, jobs=2)
    dask_result = ml.evaluate(small_dataset, MODELS, repeats=2, seed=4, scheduler=scheduler_address)
    for result in (local_result, dask_result):
        for table_name in ("ranks", "intervals"):
            rows = getattr(result, table_name).query("model != 'blocking'").reset_index(drop=True)
            pd.testing.assert_frame_equal(rows, getattr(serial_result, table_name), check_exact=True)
    assert not ml.evaluate(small_dataset, MODELS, repeats=2, seed=5, jobs=1).ranks.equals(serial_result.ranks)
    assert ml.tune(small_dataset, generations=2, scheduler=scheduler_address).summary.equals(
        ml.tune(small_dataset, generations=2, jobs=1).summary
    )


def test_killed_dask_worker_does_not_change_results(small_dataset, scheduler_address, tmp_path):
    marker_path = str(tmp_path / "killed")
    parent_pid = os.getpid()

    class Crashing(ml.Model):
        """Kills the first worker that runs it."""

        def score(self, data):
            if os.getpid() != parent_pid:
                try:
                    os.close(os.open(marker_path, os.O_CREAT | os.O_EXCL))
                    os._exit(1)
                except FileExistsError:
                    pass
            return data.matrix @ data.matrix.T @ data.matrix

    dask_result = ml.evaluate(small_dataset, ["prwhmda", Crashing], "loocv", scheduler=scheduler_address)
    assert (tmp_path / "killed").exists()
    pd.testing.assert_frame_equal(
        dask_result.ranks, ml.evaluate(small_dataset, ["prwhmda", Crashing], "loocv", jobs=1).ranks, check_exact=True
    )


def test_short_job_starts_no_workers(monkeypatch):
    monkeypatch.setattr("microbelink.utils.parallel._WORKER_STARTUP_SECONDS", 60)
    initial_children = set(psutil.Process().children())
    with open_worker_pool(0, 2) as map_tasks:
        assert list(map_tasks(lambda shared_data, task: os.getpid(), range(3))) == [os.getpid()] * 3
        assert set(psutil.Process().children()) <= initial_children


def _run_after_worker_starts(marker_path, task):
    parent_pid, task_index, terminate_worker = task
    wait_for_another_process(marker_path, parent_pid)
    if terminate_worker and os.getpid() != parent_pid:
        terminate_worker()
    return task_index, os.getpid()


def test_long_job_uses_worker_and_preserves_order(tmp_path):
    tasks = [(os.getpid(), task_index, None) for task_index in range(6)]
    with open_worker_pool(tmp_path / "worker_started", 2) as map_tasks:
        task_indices, process_ids = zip(*map_tasks(_run_after_worker_starts, tasks), strict=True)
    assert task_indices == tuple(range(6))
    assert len(set(process_ids)) == 2


@pytest.mark.parametrize(
    ("terminate_worker", "expected_message"),
    [
        (partial(signal.raise_signal, signal.SIGKILL), "was killed, most likely for lack of memory"),
        (partial(signal.raise_signal, signal.SIGTERM), "was terminated by SIGTERM"),
        (partial(os._exit, 3), "exited with status 3"),
    ],
)
def test_terminated_local_worker_error_names_cause(tmp_path, terminate_worker, expected_message):
    tasks = [(os.getpid(), task_index, terminate_worker) for task_index in range(3)]
    with (
        pytest.raises(ml.InputError, match=f"worker process {expected_message}"),
        open_worker_pool(tmp_path / "worker_started", 2) as map_tasks,
    ):
        list(map_tasks(_run_after_worker_starts, tasks))


class _UnimportableTask:
    """A task whose unpickling raises ModuleNotFoundError. Pickling it creates `marker_path`."""

    def __init__(self, marker_path):
        self.marker_path = marker_path

    def __reduce__(self):
        self.marker_path.touch()
        return importlib.import_module, ("missing_model_module",)


def _wait_until_task_is_pickled(parent_pid, task):
    wait_for_another_process(task.marker_path, parent_pid)


def test_unpickling_failure_in_worker_names_original_error(tmp_path):
    tasks = [_UnimportableTask(tmp_path / "task_pickled")] * 2
    with pytest.raises(ml.InputError) as error_info, open_worker_pool(os.getpid(), 2) as map_tasks:
        list(map_tasks(_wait_until_task_is_pickled, tasks))
    assert "cannot be unpickled (ModuleNotFoundError: No module named 'missing_model_module')." in str(error_info.value)
    assert "memory" not in str(error_info.value)


def test_thread_count_does_not_change_scores(starter, monkeypatch):
    monkeypatch.setattr("microbelink.models.published.metagraph_equation._BLOCK_CELL_COUNT", 30)
    monkeypatch.setattr("microbelink.similarity.profiles._BLOCK_CELL_COUNT", 30)
    for model in (Ensemble(), WMGHMDA()):
        with threadpool_limits(1):
            single_thread_scores = model.score(starter)
        with threadpool_limits(2):
            np.testing.assert_allclose(model.score(starter), single_thread_scores, rtol=1e-9)
            assert threading.get_ident() not in map_in_threads(lambda _: threading.get_ident(), range(5))


def test_threads_keep_the_order_and_stop_at_the_first_error():
    def wait_and_invert(value):
        time.sleep(value % 3 / 200)
        return 1 / value

    items = iter(range(-5, 1000))
    with threadpool_limits(2):
        assert map_in_threads(wait_and_invert, range(1, 10)) == [1 / value for value in range(1, 10)]
        with pytest.raises(ZeroDivisionError):
            map_in_threads(wait_and_invert, items)
    assert next(items, None) is not None
