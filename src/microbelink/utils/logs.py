"""Warnings and progress output. Both go to stderr, so that stdout contains only results."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

logger = logging.getLogger("microbelink")

_PROGRESS_INTERVAL_SECONDS = 5.0
_is_suppressed = ContextVar("is_suppressed", default=False)
_captured_warnings: ContextVar[list[str] | None] = ContextVar("captured_warnings", default=None)
_warning_history: ContextVar[list[str] | None] = ContextVar("warning_history", default=None)


def log_warning(message: str) -> None:
    """Log `message`, such as an assumption or an exclusion, at the WARNING level, which needs no logging setup."""
    captured_warnings = _captured_warnings.get()
    if captured_warnings is not None:
        captured_warnings.append(message)
    if _is_suppressed.get():
        return
    logger.warning("%s", message)
    history = _warning_history.get()
    if history is not None:
        history.append(message)


def start_warning_history() -> None:
    """Start recording logged warnings for `get_warning_history`."""
    _warning_history.set([])


def get_warning_history() -> list[str]:
    """Return the warnings logged since `start_warning_history`, for inclusion in a report."""
    return list(_warning_history.get() or ())


@contextmanager
def capture_warnings() -> Iterator[list[str]]:
    """Yield a list that collects the warnings of the block, including suppressed ones."""
    messages: list[str] = []
    token = _captured_warnings.set(messages)
    try:
        yield messages
    finally:
        _captured_warnings.reset(token)


@contextmanager
def suppress_logging() -> Iterator[None]:
    """Return a context that suppresses warnings and progress output, as for a step that a larger job repeats."""
    token = _is_suppressed.set(True)
    try:
        yield
    finally:
        _is_suppressed.reset(token)


@contextmanager
def defer_warnings() -> Iterator[list[str]]:
    """Yield a list of the block's warnings, which the caller may reorder, and log them when the block exits."""
    messages: list[str] = []
    try:
        with suppress_logging(), capture_warnings() as messages:
            yield messages
    finally:
        for message in messages:
            log_warning(message)


@contextmanager
def track_progress(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that adds completed units, out of `total`, to the progress labeled `description`.

    The output is a progress bar if stderr is a terminal, and otherwise a periodic line.
    """
    if _is_suppressed.get() or not logger.isEnabledFor(logging.WARNING):
        yield lambda unit_count: None
    elif sys.stderr.isatty():
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress_bar:
            task_id = progress_bar.add_task(escape(description), total=total)
            yield lambda unit_count: progress_bar.advance(task_id, unit_count)
    else:
        completed_count = 0
        next_print_time = time.monotonic() + _PROGRESS_INTERVAL_SECONDS / 2

        def advance_progress(unit_count: int) -> None:
            nonlocal completed_count, next_print_time
            completed_count += unit_count
            if time.monotonic() >= next_print_time:
                next_print_time = time.monotonic() + _PROGRESS_INTERVAL_SECONDS
                print(f"{description}: {completed_count / max(total, 1):.0%}", file=sys.stderr, flush=True)

        yield advance_progress
