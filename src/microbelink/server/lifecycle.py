"""The server's start and shutdown: its socket, token, private directory and signals."""

import secrets
import signal
import socket
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn

from microbelink.server.app import LOOPBACK_ADDRESS, create_app
from microbelink.server.config import ServerConfig
from microbelink.server.workspace import Workspace
from microbelink.utils.errors import InputError
from microbelink.utils.logs import logger

_TOKEN_BYTES = 24


class _WorkspaceServer(uvicorn.Server):
    """A server for `config` whose shutdown waits for neither a job of `workspace` nor an upload.

    It stops if the workspace fails to load, with the reason in `load_error_message`.
    """

    def __init__(self, config: uvicorn.Config, workspace: Workspace) -> None:
        super().__init__(config)
        self._workspace = workspace
        self.load_error_message = ""
        workspace.add_load_error_callback(self._stop_after_load_error)

    def _stop_after_load_error(self, message: str) -> None:
        self.load_error_message = message
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for connection in list(self.server_state.connections):
            connection.transport.abort()
        self._workspace.close()
        await super().shutdown(sockets)


def _forward_hangup_signal() -> None:
    """Make SIGHUP stop the server as SIGTERM does, unless it is ignored, as under nohup."""
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))


def run_server(config: ServerConfig, port: int) -> None:
    """Serve the workspace of `config` on the loopback `port` until a signal arrives, and then delete its files.

    Raises:
        InputError: If `port` is unavailable, or the data or the model of `config` cannot be loaded.
    """
    try:
        server_socket = socket.create_server((LOOPBACK_ADDRESS, port))
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {error.strerror}. Choose another with `port`.") from error
    # uvicorn raises the signal again after its shutdown. As a KeyboardInterrupt, it unwinds the ExitStack.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _forward_hangup_signal()
    with ExitStack() as stack:
        stack.enter_context(server_socket)
        directory = Path(stack.enter_context(TemporaryDirectory(prefix="microbelink-")))  # its mode is 0700
        workspace = stack.enter_context(closing(Workspace(config, directory)))
        token = secrets.token_hex(_TOKEN_BYTES)
        bound_port = server_socket.getsockname()[1]
        app = create_app(workspace, token, bound_port)
        url = f"http://{LOOPBACK_ADDRESS}:{bound_port}/?token={token}"
        logger.warning("Open %s in a browser. Ctrl-C stops the server.", url)
        uvicorn_config = uvicorn.Config(app, log_level="warning", lifespan="off", ws="none")
        server = _WorkspaceServer(uvicorn_config, workspace)
        server.run([server_socket])
    if server.load_error_message:
        raise InputError(server.load_error_message)
