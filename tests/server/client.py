"""A server process, and a client of its HTTP interface."""

import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import requests

TIMEOUT_SECONDS = 120
_POLL_INTERVAL_SECONDS = 0.02
PENDING_STATUSES = ("queued", "running")


def wait_until(get_value):
    """Return the first truthy result of `get_value`."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        value = get_value()
        if value:
            return value
        time.sleep(_POLL_INTERVAL_SECONDS)
    raise AssertionError(f"The condition was not met within {TIMEOUT_SECONDS} s.")


class WorkspaceClient:
    """A client of the server `process`, which printed `url`."""

    def __init__(self, process, url):
        self.process = process
        self.url = url
        self.origin = f"http://{urlsplit(url).netloc}"
        self.session = requests.Session()
        self.session.trust_env = False  # no proxy
        self.session.get(url, timeout=TIMEOUT_SECONDS).raise_for_status()

    def send_request(self, method, path, **options):
        return self.session.request(method, self.origin + path, timeout=TIMEOUT_SECONDS, **options)

    def fetch_json(self, method, path, **options):
        response = self.send_request(method, path, **options)
        assert response.ok, response.text
        return response.json()

    def get_state(self):
        return self.fetch_json("GET", "/api/state")

    def upload_file(self, file_name, content):
        """Upload `content` as `file_name`, and return its tables once they are recognized."""
        upload_id = self.fetch_json("POST", "/api/uploads", params={"name": file_name}, data=content)["id"]
        return wait_until(
            lambda: next(upload["tables"] for upload in self.get_state()["uploads"] if upload["id"] == upload_id)
        )

    def build_form(self, paths, analysis="match", **options):
        """Upload `paths`, and return a form with `options` in which each table has its recognized role."""
        tables = [table for path in paths for table in self.upload_file(path.name, path.read_bytes())]
        files = {table["kind"]: [table["id"]] for table in tables if table["kind"]}
        return {"analysis": analysis, "files": files, "options": options}

    def check_form(self, form):
        return self.fetch_json("POST", "/api/check", json=form)

    def start_run(self, form):
        """Submit `form`, and return the id of its run."""
        return next(run["id"] for run in self.fetch_json("POST", "/api/runs", json=form)["runs"] if run["form"] == form)

    def get_run(self, run_id):
        return next(run for run in self.get_state()["runs"] if run["id"] == run_id)

    def run_form(self, form):
        """Submit `form`, and return its run once it is no longer pending."""
        run_id = self.start_run(form)
        wait_until(lambda: self.get_run(run_id)["status"] not in PENDING_STATUSES)
        return self.get_run(run_id)

    def download_file(self, run, suffix):
        """Return the content of the download of `run` whose name ends in `suffix`."""
        file_name = next(name for name in run["report"]["downloadNames"] if name.endswith(suffix))
        response = self.send_request("GET", f"/reports/{run['id']}/{file_name}")
        assert response.ok, response.text
        return response.content

    def clear_workspace(self):
        state = self.get_state()
        for collection in ("runs", "uploads"):
            for item in state[collection]:
                self.fetch_json("DELETE", f"/api/{collection}/{item['id']}")


@contextmanager
def start_server(temporary_directory, *arguments, **process_options):
    """Yield a client of `serve` with `arguments`, whose private directory is in `temporary_directory`.

    `process_options` are passed to `subprocess.Popen`.
    """
    command = [sys.executable, "-m", "microbelink", "serve", "--port", "0", *map(str, arguments)]
    environment = os.environ | {"TMPDIR": str(temporary_directory)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment, **process_options) as process:
        try:
            first_line = process.stderr.readline()
            url_match = re.search(r"http://\S+", first_line)
            assert url_match, first_line + process.stderr.read()
            yield WorkspaceClient(process, url_match[0])
        finally:
            process.terminate()
