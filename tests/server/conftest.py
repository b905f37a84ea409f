"""One server for the tests of this package, and the browser fixtures."""

import pytest

from tests.browser_fixtures import *  # noqa: F403
from tests.server.client import start_server, wait_until


@pytest.fixture(scope="session")
def server_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("server with spaces")


@pytest.fixture(scope="session")
def shared_server(server_directory):
    """Yield a client of a loaded server. On teardown, assert that it left no traceback and no file."""
    with start_server(server_directory, "--data", "cohorts") as client:
        wait_until(lambda: client.get_state()["data"]["status"] == "done")
        yield client
        client.process.terminate()
        assert "Traceback" not in client.process.stderr.read()
    assert not list(server_directory.iterdir())


@pytest.fixture
def server(shared_server):
    """Yield a client of a server that has no upload and no report."""
    yield shared_server
    shared_server.clear_workspace()
