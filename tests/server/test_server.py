"""Access control, upload limits, and the server's start and shutdown."""

import os
import signal
import socket
import stat
import subprocess
import sys
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest

from microbelink.server import uploads
from microbelink.utils.errors import InputError
from microbelink.utils.limits import MAX_UPLOAD_BYTES
from tests.helpers import run_cli
from tests.server.client import TIMEOUT_SECONDS, start_server, wait_until


def send_raw_request(server, method, path, headers, body=None):
    connection = HTTPConnection(urlsplit(server.url).netloc, timeout=TIMEOUT_SECONDS)
    connection.request(method, path, body, headers)
    return connection


def get_cookie_header(server):
    return {"Cookie": "; ".join(f"{cookie.name}={cookie.value}" for cookie in server.session.cookies)}


@pytest.mark.parametrize("path", ["/", "/explorer", "/api/state", "/reports/1", "/?token=", "/?token=%C3%A9"])
def test_request_without_token_is_rejected(server, path):
    response = send_raw_request(server, "GET", path, {}).getresponse()
    assert response.status == 403
    assert b"token" in response.read()
    assert response.getheader("Set-Cookie") is None


def test_token_url_sets_http_only_cookie(server):
    url = urlsplit(server.url)
    assert url.hostname == "127.0.0.1"
    cookie = send_raw_request(server, "GET", f"/?{url.query}", {}).getresponse().getheader("Set-Cookie")
    assert "HttpOnly" in cookie and "SameSite=Lax" in cookie
    name_and_value = cookie.split(";")[0]
    assert send_raw_request(server, "GET", "/api/state", {"Cookie": name_and_value}).getresponse().status == 200
    assert send_raw_request(server, "GET", "/api/state", {"Cookie": name_and_value[:-1]}).getresponse().status == 403


@pytest.mark.parametrize(
    ("method", "path", "headers", "expected_status"),
    [
        ("GET", "/", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate"}, 200),
        ("GET", "/", {"Host": "other.example"}, 400),
        ("GET", "/api/state", {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "no-cors"}, 403),
        ("POST", "/api/runs", {"Origin": "http://other.example"}, 403),
        ("POST", "/api/runs", {"Origin": "null"}, 403),
        ("POST", "/api/runs", {"Content-Length": "2000000"}, 413),
        ("POST", "/api/runs", {}, 400),
        ("POST", "/api/uploads", {"Content-Length": str(MAX_UPLOAD_BYTES + 1)}, 413),
        ("POST", "/api/uploads", {"Transfer-Encoding": "chunked"}, 411),
        ("GET", "/reports/1", {}, 404),
    ],
)
def test_invalid_request_is_rejected_before_body_is_read(server, method, path, headers, expected_status):
    connection = send_raw_request(server, method, path, headers | get_cookie_header(server))
    assert connection.getresponse().status == expected_status
    connection.close()


def test_store_limits_file_count_and_total_size(tmp_path):
    store = uploads.UploadStore(tmp_path)
    store.uploads = {"a": uploads.Upload("a", tmp_path, uploads.MAX_TOTAL_UPLOAD_BYTES - 10)}
    store.require_capacity("b.tsv", 10)
    with pytest.raises(InputError, match="exceeds the workspace limit"):
        store.require_capacity("b.tsv", 11)
    store.uploads = {str(index): uploads.Upload("a", tmp_path, 1) for index in range(uploads.MAX_UPLOAD_COUNT)}
    with pytest.raises(InputError, match="exceeds the workspace limit"):
        store.require_capacity("b.tsv", 1)


@pytest.mark.parametrize(
    ("file_name", "expected"),
    [("../../a.tsv", "a.tsv"), ("C:\\data\\a.tsv", "a.tsv"), ("..", "upload"), ("é" * 200 + ".tsv", "é" * 98 + ".tsv")],
)
def test_sanitize_file_name_strips_directories_and_truncates(file_name, expected):
    assert uploads.sanitize_file_name(file_name) == expected


@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM", "SIGHUP", "SIGKILL"])
def test_signal_deletes_private_directory_and_terminates_workers(tmp_path, signal_name):
    with start_server(tmp_path, "--data", "cohorts") as server:
        server.fetch_json("POST", "/api/uploads", params={"name": "taxa.txt"}, data=b"Roseburia\n")
        [private_directory] = tmp_path.iterdir()
        assert stat.S_IMODE(private_directory.stat().st_mode) == 0o700
        assert [path.name for path in private_directory.glob("*/*")] == ["taxa.txt"]
        children = psutil.Process(server.process.pid).children()
        server.process.send_signal(getattr(signal, signal_name))
        assert "Traceback" not in server.process.stderr.read()
    assert not list(tmp_path.iterdir())
    assert children
    wait_until(lambda: all(not child.is_running() or child.status() == "zombie" for child in children))


def test_canceled_upload_logs_one_line_and_leaves_no_file(tmp_path):
    with start_server(tmp_path, "--data", "cohorts") as server:
        headers = get_cookie_header(server) | {"Content-Length": "100"}
        connection = send_raw_request(server, "POST", "/api/uploads?name=a.txt", headers, b"Roseburia")
        wait_until(lambda: list(tmp_path.glob("*/*/a.txt")))
        connection.sock.shutdown(socket.SHUT_RDWR)
        connection.close()
        assert server.process.stderr.readline() == "An upload was canceled by the client.\n"
        assert not list(tmp_path.glob("*/*"))
        assert server.get_state()["uploads"] == []


def test_load_error_exits_with_status_2_and_leaves_no_file(tmp_path):
    command = [sys.executable, "-m", "microbelink", "serve", "--port", "0", "--data", "cohorts", "--threshold", "0.1"]
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    process = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=TIMEOUT_SECONDS)
    assert process.returncode == 2
    assert "--threshold 0.1 applies to" in process.stderr
    assert "Traceback" not in process.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("source_template", ["-", "/dev/fd/{}"])
def test_piped_data_is_read_after_listening_and_reloaded_after_worker_restart(tmp_path, data_file, source_template):
    read_descriptor, write_descriptor = os.pipe()
    source = source_template.format(read_descriptor)
    with start_server(tmp_path, "--data", source, stdin=read_descriptor, pass_fds=[read_descriptor]) as server:
        os.close(read_descriptor)
        assert server.get_state()["data"]["status"] == "queued"
        with os.fdopen(write_descriptor, "wb") as stream:
            stream.write(data_file.read_bytes())
        assert "Asthma" in wait_until(lambda: server.fetch_json("GET", "/api/vocabulary"))["diseases"]
        children = psutil.Process(server.process.pid).children()
        [worker] = [child for child in children if "spawn_main" in " ".join(child.cmdline())]
        worker.kill()
        wait_until(lambda: not worker.is_running() or worker.status() == "zombie")
        form = {"analysis": "match", "files": {}, "options": {"disease": "asthma"}}
        wait_until(lambda: server.check_form(form).get("diseaseName") == "Asthma")


def test_interrupt_stops_a_server_that_waits_for_standard_input(tmp_path):
    with start_server(tmp_path, "--data", "-", stdin=subprocess.PIPE) as server:
        server.process.send_signal(signal.SIGINT)
        server.process.wait(TIMEOUT_SECONDS)
        assert server.process.stderr.read().strip() in ("", "Interrupted.")
    assert not list(tmp_path.iterdir())


def test_server_listens_without_importing_the_data_libraries():
    script = (
        "import sys, microbelink.cli.app, microbelink.server.lifecycle; print({'numpy', 'pandas'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


def test_port_in_use_error_names_port_option(server):
    assert "--port" in run_cli("serve", "--port", urlsplit(server.url).port, expected_exit_code=2).stderr
