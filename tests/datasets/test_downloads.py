"""Downloads of pinned files: verification, retries, the size limit and mirrors."""

import hashlib
import os
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

import microbelink as ml
from microbelink.datasets import downloads
from microbelink.utils.cache import get_cache_directory

CONTENT = b"Disease\tMicrobe\tPosition\tEvidence\tPMID\nAsthma\tDorea\tLung\tIncrease\t1\n"


@pytest.fixture
def served_path(mirror, monkeypatch):
    """Return the path that the loopback mirror serves as hmdad.txt, with the pinned hash set to that of CONTENT."""
    pinned_file = downloads.PINNED_FILES["hmdad.txt"]._replace(
        size_bytes=len(CONTENT), sha256=hashlib.sha256(CONTENT).hexdigest()
    )
    monkeypatch.setitem(downloads.PINNED_FILES, "hmdad.txt", pinned_file)
    return mirror / "hmdad.txt"


def test_concurrent_fetches_cache_one_complete_file(served_path):
    served_path.write_bytes(CONTENT)
    with ThreadPoolExecutor(4) as executor:
        assert {path.read_bytes() for path in executor.map(downloads.fetch_file, ["hmdad.txt"] * 8)} == {CONTENT}
    served_path.unlink()
    assert list(downloads.fetch_file("hmdad.txt").parent.iterdir()) == [downloads.get_cached_path("hmdad.txt")]


@pytest.mark.parametrize(("content", "message"), [(CONTENT[:20], "truncated"), (CONTENT.upper(), "wrong SHA-256")])
def test_corrupt_download_raises_input_error_and_is_not_cached(served_path, content, message):
    served_path.write_bytes(content)
    with pytest.raises(ml.InputError, match=message):
        ml.load("hmdad")
    assert not downloads.get_cached_path("hmdad.txt").exists()


def test_missing_file_error_names_url_cache_path_and_bundled_dataset(served_path):
    with pytest.raises(ml.InputError) as error_info:
        ml.load("hmdad")
    for expected_text in (
        downloads.PINNED_FILES["hmdad.txt"].url,
        str(downloads.get_cached_path("hmdad.txt")),
        "`data='cohorts'`",
    ):
        assert expected_text in str(error_info.value)


def test_corrupt_cache_is_rebuilt(served_path):
    served_path.write_bytes(CONTENT)
    expected_records = ml.load("hmdad").records
    for path in get_cache_directory().glob("*/*"):
        path.write_bytes(path.read_bytes().replace(b"Dorea", b"Dores"))
    assert ml.load("hmdad").records.equals(expected_records)


@pytest.mark.parametrize(
    ("responses", "expected_delays"),
    [(["503", "500", "429"], [1, 2, 4]), (["close", "truncate"], [1, 2]), (["429 7", "503 9000"], [7, 60])],
)
def test_transient_failures_are_retried_with_backoff(served_path, failures, retry_delays, responses, expected_delays):
    served_path.write_bytes(CONTENT)
    failures.extend(responses)
    assert downloads.fetch_file("hmdad.txt").read_bytes() == CONTENT
    assert retry_delays == expected_delays


@pytest.mark.parametrize(("status_code", "expected_delays"), [("503", [1, 2, 4, 8]), ("404", [])])
def test_persistent_failure_reports_http_status(served_path, failures, retry_delays, status_code, expected_delays):
    failures.extend([status_code] * 9)
    with pytest.raises(ml.InputError, match=f"{status_code} (Server|Client) Error"):
        downloads.fetch_file("hmdad.txt")
    assert retry_delays == expected_delays


def test_refused_connection_is_not_retried(served_path, retry_delays, monkeypatch):
    with socket.socket() as bound_socket:
        bound_socket.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MICROBELINK_MIRROR", f"http://127.0.0.1:{bound_socket.getsockname()[1]}")
        with pytest.raises(ml.InputError, match="Cannot fetch"):
            downloads.fetch_file("hmdad.txt")
    assert retry_delays == []


def test_oversized_download_raises_input_error(served_path):
    served_path.write_bytes(CONTENT * 3)
    with pytest.raises(ml.InputError, match="larger than"):
        downloads.fetch_file("hmdad.txt")


@pytest.mark.skipif(os.name != "posix", reason="relies on //a/b, the form of a UNC path, naming the local /a/b")
@pytest.mark.parametrize("template", ["mirror", "./mirror/", "/{path}", "file://{path}", "file:/{path}"])
def test_mirror_accepts_relative_path_unc_path_and_file_url(served_path, monkeypatch, tmp_path, template):
    served_path.write_bytes(CONTENT)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MICROBELINK_MIRROR", template.format(path=served_path.parent))
    assert downloads.fetch_file("hmdad.txt").read_bytes() == CONTENT
