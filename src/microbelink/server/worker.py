"""A child process that runs the library's work, so that the server stays responsive and a job can be killed."""

import logging
import multiprocessing
import shutil
import signal
import threading
import traceback
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from time import monotonic
from typing import Any, NamedTuple

from microbelink.server.config import ServerConfig
from microbelink.server.problems import Problem, build_problem
from microbelink.utils.errors import InputError
from microbelink.utils.logs import logger

_UNEXPECTED_ERROR_MESSAGE = (
    "The task {task_name!r} raised an unexpected error. The server's terminal shows the traceback."
)
_PROCESS_EXIT_MESSAGE = "The worker process exited, possibly for lack of memory. Try again, or use a smaller input."


class Progress(NamedTuple):
    """The `step` that a job is at, and its `conclusion` if that is known before the job ends."""

    step: str = ""
    conclusion: str = ""


class JobError(Exception):
    """The failure of a job, with the `problem` for the page and any original `message` for the terminal."""

    def __init__(self, problem: Problem, message: str = "") -> None:
        super().__init__(message or problem["message"])
        self.problem = problem


class Job:
    """One call of the method `task_name` of `WorkerTasks` with `arguments`.

    Attributes:
        future: The result. It raises JobError if the job failed or was killed.
        progress: The latest progress that the job reported.
        start_time: The monotonic time at which the job left the queue, or None.
        is_canceled: Whether `Worker.cancel_job` was called for it.
    """

    future: Future

    def __init__(self, task_name: str, arguments: tuple[Any, ...]) -> None:
        self.task_name = task_name
        self.arguments = arguments
        self.progress = Progress()
        self.start_time: float | None = None
        self.is_canceled = False


class _ForwardingHandler(logging.Handler):
    """Sends each record through `connection` to the server, which owns the terminal."""

    def __init__(self, connection: Connection) -> None:
        super().__init__()
        self._connection = connection

    def emit(self, record: logging.LogRecord) -> None:
        self._connection.send(("log", self.format(record)))


def _serve_jobs(connection: Connection, config: ServerConfig, directory: Path) -> None:
    """Run the jobs that arrive on `connection`, with `config` and the server's private `directory`."""
    from microbelink.server.tasks import WorkerTasks

    logger.addHandler(_ForwardingHandler(connection))
    tasks = WorkerTasks(config, directory, lambda progress: connection.send(("progress", progress)))
    while True:
        task_name, arguments = connection.recv()
        try:
            reply = ("result", getattr(tasks, task_name)(*arguments))
        except (InputError, OSError, MemoryError) as error:
            reply = ("problem", (build_problem(error, str(directory)), str(error)))
        except (Exception, SystemExit):
            connection.send(("log", traceback.format_exc()))
            message = _UNEXPECTED_ERROR_MESSAGE.format(task_name=task_name)
            reply = ("problem", (build_problem(InputError(message), str(directory)), ""))
        connection.send(reply)


def _run_child(connection: Connection, directory: Path) -> None:
    """Serve the jobs on `connection`, and delete the private `directory` if the server dies without cleaning up."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole process group, and the server handles it
    with suppress(EOFError, ConnectionError):
        _serve_jobs(connection, connection.recv(), directory)
    server_process = multiprocessing.parent_process()
    if server_process is not None:
        server_process.join()
        shutil.rmtree(directory, ignore_errors=True)


class Worker:
    """A queue of jobs for one child process, which starts on demand and restarts after it is killed.

    Args:
        config_future: The server's data and model. Jobs wait until it is done.
        directory: The server's private directory.
    """

    def __init__(self, config_future: Future[ServerConfig], directory: Path) -> None:
        self._config_future = config_future
        self._directory = directory
        self._executor = ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        self._child: tuple[BaseProcess, Connection] | None = None
        self._running_job: Job | None = None
        self._is_closed = False

    def submit_job(self, task_name: str, *arguments: Any) -> Job:
        """Queue a call of the method `task_name` of `WorkerTasks` with `arguments`."""
        job = Job(task_name, arguments)
        job.future = self._executor.submit(self._run_job, job)
        return job

    def cancel_job(self, job: Job) -> bool:
        """Remove `job` from the queue, or kill the process that runs it. Return whether the process was killed."""
        with self._lock:
            job.is_canceled = True
            job.future.cancel()
            is_running = self._running_job is job
            if is_running:
                self._kill_child()
            return is_running

    def close(self) -> None:
        """Cancel every job, and kill the process."""
        with self._lock:
            self._is_closed = True
            self._executor.shutdown(wait=False, cancel_futures=True)
            self._kill_child()

    def _kill_child(self) -> None:
        if self._child is not None:
            process, _ = self._child
            self._child = None
            process.kill()
            process.join()

    def _wait_for_config(self) -> ServerConfig:
        try:
            return self._config_future.result()
        except OSError as error:
            message = f"Cannot read {error.filename or 'an input stream'}: {error.strerror}."
            raise JobError(build_problem(InputError(message), str(self._directory)), message) from error

    def _connect_to_child(self, config: ServerConfig) -> Connection:
        """Return the connection to a live child process, which is started with `config` if there is none."""
        if self._child is None or not self._child[0].is_alive():
            context = multiprocessing.get_context("spawn")  # a fork would inherit the threads' locks and the socket
            connection, child_connection = context.Pipe()
            process = context.Process(target=_run_child, args=(child_connection, self._directory))
            process.start()
            child_connection.close()
            self._child = (process, connection)
            connection.send(config)
        return self._child[1]

    def _run_job(self, job: Job) -> Any:
        """Send `job` to the child process, and return its result. This runs in the executor's thread."""
        try:
            config = self._wait_for_config()
            with self._lock:
                if job.is_canceled or self._is_closed:
                    raise EOFError
                job.start_time = monotonic()
                self._running_job = job
                connection = self._connect_to_child(config)
            connection.send((job.task_name, job.arguments))
            while True:
                message_type, payload = connection.recv()
                if message_type == "result":
                    return payload
                if message_type == "problem":
                    raise JobError(*payload)
                if message_type == "log":
                    logger.warning("%s", payload)
                else:
                    job.progress = payload
        except (EOFError, OSError, CancelledError) as error:
            raise JobError({"field": "", "message": _PROCESS_EXIT_MESSAGE, "choices": []}) from error
        finally:
            with self._lock:
                self._running_job = None
