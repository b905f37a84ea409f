"""The command-line interface, which only parses arguments and writes output.

Commands import the library when they run, so that `--help` does not load NumPy or pandas.
"""

import os
import sys
from typing import NoReturn

_EXIT_INPUT_ERROR = 2
_EXIT_INTERRUPTED = 130
_BLAS_SPIN_CYCLES_LOG2 = "18"
GARBAGE_COLLECTION_THRESHOLDS = (50_000, 20, 100)


def _configure_logging() -> None:
    """Send the library's warnings to stderr, with their parameters spelled as options, and record them."""
    import logging

    from microbelink.cli.messages import format_parameters_as_options
    from microbelink.utils.logs import logger, start_warning_history

    class OptionFormatter(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            return format_parameters_as_options(super().format(record))

    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(OptionFormatter())
    logger.addHandler(handler)
    start_warning_history()


def _configure_garbage_collector() -> None:
    """Make collections rare, and skip the one at exit. They free almost nothing, and slow a query by a third."""
    import atexit
    import gc

    gc.set_threshold(*GARBAGE_COLLECTION_THRESHOLDS)
    atexit.register(gc.freeze)


def _run_app() -> None:
    """Run the requested command, and report the errors that a user can act on without a traceback."""
    import signal

    _configure_garbage_collector()
    # By default, an idle BLAS thread spins for a tenth of a second after each product, which occupies another core.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", _BLAS_SPIN_CYCLES_LOG2)
    # A cluster scheduler's SIGTERM triggers the same cleanup as Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    from microbelink.cli.app import app
    from microbelink.cli.messages import format_option, format_parameters_as_options
    from microbelink.utils.errors import AmbiguityError, InputError

    _configure_logging()
    try:
        app(prog_name="microbelink")
    except MemoryError:
        _exit_with_error(
            "There is not enough memory for this input. Use a subset of it, fewer --jobs, or a larger machine."
        )
    except AmbiguityError as error:
        command_name = "".join(sys.argv[1:2])
        message = error.format_message(lambda parameter, value: format_option(parameter, value, command_name))
        _exit_with_error(format_parameters_as_options(message))
    except (InputError, OSError) as error:
        _exit_with_error(format_parameters_as_options(str(error)))
    except (Exception, SystemExit) as error:
        # --help also raises SystemExit, so importing the module here would slow it down.
        plugins = sys.modules.get("microbelink.models.plugins")
        if plugins is None or _is_caused_by_interrupt(error):
            raise
        plugin_error = plugins.format_plugin_error(error)
        if not plugin_error:
            raise
        _exit_with_error(f"The model failed in {plugin_error}")


def _exit_with_error(message: str) -> NoReturn:
    sys.unraisablehook = lambda _: None  # a writer that failed raises again when it is garbage-collected
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(_EXIT_INPUT_ERROR)


def _is_caused_by_interrupt(error: BaseException | None) -> bool:
    """Return whether the chain of `error` has a KeyboardInterrupt, which an extension module may wrap as it loads."""
    if error is None:
        return False
    return isinstance(error, KeyboardInterrupt) or _is_caused_by_interrupt(error.__cause__ or error.__context__)


def main() -> None:
    """Run the command line. The exit status is 2 for invalid input and 130 for an interrupt."""
    try:
        _run_app()
    except (KeyboardInterrupt, Exception) as error:
        if not _is_caused_by_interrupt(error):
            raise
        sys.exit(_EXIT_INTERRUPTED)
