"""Execution of the command line in a forked process, which saves about half of a typical command's time.

The fork server has imported only third-party libraries, so each command still imports microbelink and starts with none
of its state.
"""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

IS_SUPPORTED = sys.platform == "linux"
_PRELOADED_MODULES = [
    "jinja2",
    "joblib",
    "matplotlib.figure",
    "openpyxl",
    "pandas",
    "rapidfuzz",
    "scipy.linalg",
    "scipy.optimize",
    "scipy.sparse",
    "scipy.special",
    "skbio.diversity",
    "typer",
]


def _run_main_module(arguments, environment, working_directory, stdout_path, stderr_path):
    """Do what `python -m microbelink` does in a process that was started with these settings."""
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(working_directory)
    for stream, path in ((sys.stdout, stdout_path), (sys.stderr, stderr_path)):
        os.dup2(os.open(path, os.O_WRONLY), stream.fileno())
    sys.path.insert(0, working_directory)
    sys.argv[1:] = arguments
    runpy.run_module("microbelink", run_name="__main__")


def run_forked_cli(arguments, timeout, cwd="."):
    """Run the command line with `arguments` in `cwd` for up to `timeout` seconds, and return a CompletedProcess."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED_MODULES)
    with tempfile.NamedTemporaryFile() as stdout_file, tempfile.NamedTemporaryFile() as stderr_file:
        output_paths = [Path(stdout_file.name), Path(stderr_file.name)]
        settings = (arguments, dict(os.environ), str(Path(cwd).resolve()), *output_paths)
        process = context.Process(target=_run_main_module, args=settings)
        process.start()
        try:
            process.join(timeout)
            if process.exitcode is None:
                raise subprocess.TimeoutExpired(arguments, timeout)
        finally:
            process.kill()
        outputs = [path.read_text("utf-8") for path in output_paths]
    return subprocess.CompletedProcess(arguments, process.exitcode, *outputs)
