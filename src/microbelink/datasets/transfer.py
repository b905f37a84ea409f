"""Reading of a URL or a path into memory, with a size limit and with retries of transient HTTP failures."""

# A pooch registry cannot replace this module. Measured with pooch 1.9.0 against a loopback server and a directory:
# - It ignores Retry-After, backs off linearly (1, 2, 3, 4 s), and also retries a 404 or a refused connection.
# - It has no size limit: it wrote a 20 MB response for a 70-byte file in full, on each of five attempts.
# - It rejects a directory, a UNC path and a file:// URL as the mirror ("Unrecognized URL protocol").
# - It never downloads an unpinned file again once it is cached, so an update would return the previous export.

from collections.abc import Iterable
from functools import partial
from http import HTTPStatus
from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import requests
import tenacity
from urllib3.exceptions import MaxRetryError

from microbelink.utils.logs import logger, track_progress

_TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 1 << 16
_MAX_ATTEMPTS = 5
_MAX_RETRY_AFTER_SECONDS = 60
_BACKOFF = tenacity.wait_exponential()


def _is_transient_error(error: BaseException) -> bool:
    """Return whether `error` is an HTTP 429 or 5xx response, a read timeout or a dropped connection."""
    if isinstance(error, requests.HTTPError) and error.response is not None:
        status_code = error.response.status_code
        return status_code == HTTPStatus.TOO_MANY_REQUESTS or status_code >= HTTPStatus.INTERNAL_SERVER_ERROR
    if isinstance(error, requests.ConnectionError):
        # MaxRetryError means that no connection was made. An offline machine should not wait for retries.
        return not any(isinstance(cause, MaxRetryError) for cause in error.args)
    return isinstance(error, requests.ReadTimeout | requests.exceptions.ChunkedEncodingError)


def _compute_delay(retry_state: tenacity.RetryCallState) -> float:
    """Return the exponential backoff for `retry_state` in seconds, or the response's Retry-After if that is longer."""
    error = retry_state.outcome.exception() if retry_state.outcome else None
    response = getattr(error, "response", None)
    header = "" if response is None else response.headers.get("Retry-After", "")
    retry_after_seconds = int(header) if header.isdecimal() else 0
    return max(_BACKOFF(retry_state), min(retry_after_seconds, _MAX_RETRY_AFTER_SECONDS))


def _log_retry(retry_state: tenacity.RetryCallState) -> None:
    logger.warning("The download of %s failed. Retrying in %.0f s.", retry_state.args[0], retry_state.upcoming_sleep)


def _join_chunks(chunks: Iterable[bytes], file_name: str, max_bytes: int, expected_bytes: int) -> bytes:
    """Return the concatenated `chunks`, and raise ValueError once they exceed `max_bytes`.

    The progress bar is labeled `file_name` and has the total `expected_bytes`.
    """
    content = bytearray()
    with track_progress(f"Fetching {file_name}", expected_bytes) as advance_progress:
        for chunk in chunks:
            content += chunk
            if len(content) > max_bytes:
                raise ValueError(f"the file is larger than the limit of {max_bytes:,} bytes")
            advance_progress(len(chunk))
    return bytes(content)


# urllib3's own Retry does not cover a connection that drops within a streamed body.
@tenacity.retry(
    retry=tenacity.retry_if_exception(_is_transient_error),
    wait=_compute_delay,
    stop=tenacity.stop_after_attempt(_MAX_ATTEMPTS),
    before_sleep=_log_retry,
    reraise=True,
)
def _read_url(url: str, max_bytes: int, expected_bytes: int) -> bytes:
    with requests.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as response:
        response.raise_for_status()
        return _join_chunks(response.iter_content(_CHUNK_BYTES), url.rpartition("/")[2], max_bytes, expected_bytes)


def _parse_file_url(url: str) -> Path:
    """Return the path of the file:// URL `url`. A host in the URL is the server of a UNC path."""
    url_parts = urlsplit(url)
    if url_parts.netloc in ("", "localhost"):
        return Path(url2pathname(url_parts.path))
    return Path(f"//{url_parts.netloc}{unquote(url_parts.path)}")


def read_address(address: str, max_bytes: int, expected_bytes: int) -> bytes:
    """Read a file into memory.

    Args:
        address: An HTTP URL, a file:// URL or a path.
        max_bytes: The size limit, which is enforced while streaming.
        expected_bytes: The total of the progress bar.

    Returns:
        The content of the file.

    Raises:
        ValueError: The content exceeds `max_bytes`.
        OSError: The transfer failed.
    """
    is_file_url = address.startswith("file://")
    if "://" in address and not is_file_url:
        return _read_url(address, max_bytes, expected_bytes)
    path = _parse_file_url(address) if is_file_url else Path(address)
    with path.open("rb") as stream:
        chunks = iter(partial(stream.read, _CHUNK_BYTES), b"")
        return _join_chunks(chunks, path.name, max_bytes, expected_bytes)
