"""The measurement of time and memory in a new Python process."""

import os
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import psutil

_SERVER_READY_MESSAGE = b"Ctrl-C stops the server"
_STDERR_SCAN_BYTES = 10_000
_POLL_INTERVAL_SECONDS = 0.02


class ProcessMeasurement(NamedTuple):
    """The wall-clock time, CPU time and peak resident memory of a process, and the last line of its standard output."""

    seconds: float
    cpu_seconds: float
    peak_gigabytes: float
    last_line: str


def _get_child_cpu_seconds():
    times = os.times()
    return times.children_user + times.children_system


def _measure_tree_memory(process):
    """Return the resident bytes of `process` and its descendants, or 0 if one of them has just exited."""
    with suppress(psutil.Error):
        return sum(member.memory_info().rss for member in [process, *process.children(recursive=True)])
    return 0


@dataclass(frozen=True)
class Installation:
    """An installed version of microbelink: the `python` of its environment, and its own `cache_directory`."""

    cache_directory: Path
    python: str = sys.executable

    def measure_process(self, *arguments):
        """Run Python with `arguments`, and return its ProcessMeasurement. A server is stopped once it listens."""
        environment = os.environ | {"MICROBELINK_CACHE": str(self.cache_directory)}
        command = [self.python, *map(str, arguments)]
        with tempfile.TemporaryFile() as stdout_file, tempfile.TemporaryFile() as stderr_file:
            peak_bytes = 0
            is_serving = False
            start_cpu_seconds = _get_child_cpu_seconds()
            start_time = time.perf_counter()
            process = psutil.Popen(command, stdout=stdout_file, stderr=stderr_file, env=environment)
            while process.poll() is None and not is_serving:
                peak_bytes = max(peak_bytes, _measure_tree_memory(process))
                time.sleep(_POLL_INTERVAL_SECONDS)
                is_serving = _SERVER_READY_MESSAGE in os.pread(stderr_file.fileno(), _STDERR_SCAN_BYTES, 0)
            seconds = time.perf_counter() - start_time
            if is_serving:
                process.terminate()
                process.wait()
            cpu_seconds = _get_child_cpu_seconds() - start_cpu_seconds

            stdout_file.seek(0)
            stderr_file.seek(0)
            if process.returncode and not is_serving:
                raise RuntimeError(f"{command} exited with code {process.returncode}: {stderr_file.read().decode()}")
            last_line = stdout_file.read().decode().strip().rsplit("\n", 1)[-1]
            return ProcessMeasurement(seconds, cpu_seconds, peak_bytes / 1e9, last_line)

    def measure_command(self, *arguments):
        """Run the command line with `arguments`, and return its ProcessMeasurement."""
        return self.measure_process("-m", "microbelink", *arguments)

    def measure_statement(self, statement, setup):
        """Return the seconds that the Python `statement` takes in a new process, after the untimed code `setup`."""
        lines = [
            "import time",
            "import microbelink as ml",
            setup,
            "start_time = time.perf_counter()",
            statement,
            "print(time.perf_counter() - start_time)",
        ]
        return float(self.measure_process("-c", "\n".join(lines)).last_line)

    def delete_cache_entries(self, pattern):
        """Delete the derived files in the cache whose names match the glob `pattern`."""
        for path in (self.cache_directory / "derived").rglob(pattern):
            if path.is_file():
                path.unlink()
