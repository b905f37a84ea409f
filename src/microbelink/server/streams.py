"""Copies of the inputs that only the server's process can read, and only once: standard input and pipes."""

import stat
import sys
import threading
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

from microbelink.server.config import ServerConfig
from microbelink.server.problems import UPLOAD_DIRECTORY_PREFIX
from microbelink.utils.limits import MAX_FILE_BYTES

_STDIN_SOURCE = "-"
_DESCRIPTOR_PREFIXES = ("/dev/stdin", "/dev/fd/", "/proc/self/fd/")
_CHUNK_BYTES = 1 << 20


def _is_stream(source: str) -> bool:
    """Return whether `source` names standard input, a file descriptor of this process, or a named pipe."""
    if source == _STDIN_SOURCE or source.startswith(_DESCRIPTOR_PREFIXES):
        return True
    with suppress(OSError):
        return stat.S_ISFIFO(Path(source).stat().st_mode)
    return False


def _copy_stream(source: str, directory: Path) -> Path:
    """Copy `source` into `directory`, and return the copy's path. Copying stops after `MAX_FILE_BYTES`."""
    is_stdin = source == _STDIN_SOURCE
    copy_directory = Path(mkdtemp(prefix=UPLOAD_DIRECTORY_PREFIX, dir=directory))
    copy_path = copy_directory / ("standard input" if is_stdin else Path(source).name)
    # A daemon thread that holds the lock of a buffered reader would abort the interpreter's shutdown.
    with (
        open(sys.stdin.fileno() if is_stdin else source, "rb", buffering=0, closefd=not is_stdin) as input_stream,
        copy_path.open("wb") as output_stream,
    ):
        while output_stream.tell() <= MAX_FILE_BYTES and (chunk := input_stream.read(_CHUNK_BYTES)):
            output_stream.write(chunk)
    return copy_path


def start_copying_streams(config: ServerConfig, directory: Path) -> Future[ServerConfig]:
    """Copy the streams of `config` into `directory` in the background, because their writers can be slow.

    Returns:
        The future of a configuration that reads the copies. It raises OSError if a stream cannot be copied, and it
        can be canceled at any time.
    """
    config_future: Future[ServerConfig] = Future()

    def copy_streams() -> None:
        streams = filter(_is_stream, dict.fromkeys(config.list_sources()))
        with suppress(InvalidStateError):  # the future was canceled
            try:
                copy_by_source = {source: _copy_stream(source, directory) for source in streams}
            except OSError as error:
                config_future.set_exception(error)
            else:
                config_future.set_result(config.attach_copies(copy_by_source))

    threading.Thread(target=copy_streams, daemon=True).start()
    return config_future
