"""The server's routes."""

import asyncio
import json
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from microbelink.report.messages import format_parameters_as_words
from microbelink.server.access import AccessMiddleware
from microbelink.server.page import render_workspace_page
from microbelink.server.runs import PAGE_FILE_NAME, Run, describe_job
from microbelink.server.worker import JobError
from microbelink.server.workspace import Workspace
from microbelink.utils.errors import InputError
from microbelink.utils.logs import logger

LOOPBACK_ADDRESS = "127.0.0.1"
_MAX_FORM_BYTES = 1_000_000


def _get_workspace(request: Request) -> Workspace:
    return request.app.state.workspace


def _get_content_length(request: Request) -> int:
    """Return the declared size of the body of `request`, which the HTTP parser enforces."""
    if "transfer-encoding" in request.headers or "content-length" not in request.headers:
        raise HTTPException(
            HTTPStatus.LENGTH_REQUIRED, "The request must have a Content-Length and no Transfer-Encoding."
        )
    return int(request.headers["content-length"])


async def _read_form(request: Request) -> Any:
    if _get_content_length(request) > _MAX_FORM_BYTES:
        raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"The form exceeds {_MAX_FORM_BYTES:,} bytes.")
    try:
        return json.loads(await request.body(), parse_constant=str)
    except (ValueError, RecursionError) as error:
        raise InputError("The form is not valid JSON.") from error


def _find_finished_run(request: Request) -> Run:
    run_id = request.path_params["run_id"]
    run = _get_workspace(request).runs.get(run_id)
    if run is None or run.result is None:
        raise HTTPException(
            HTTPStatus.NOT_FOUND, f"Report {run_id!r} was not found. It was removed, or the server restarted."
        )
    return run


async def _get_workspace_page(request: Request) -> Response:
    return HTMLResponse(render_workspace_page("Workspace"))


async def _get_explorer_page(request: Request) -> Response:
    workspace = _get_workspace(request)
    if describe_job(workspace.explorer_job)["status"] == "done":
        return FileResponse(workspace.explorer_path)
    return HTMLResponse(render_workspace_page("Explorer"))  # the script shows the progress, and then reloads


async def _get_explorer_status(request: Request) -> Response:
    return JSONResponse(describe_job(_get_workspace(request).explorer_job))


async def _get_state(request: Request) -> Response:
    return JSONResponse(_get_workspace(request).to_json())


async def _get_vocabulary(request: Request) -> Response:
    return JSONResponse(_get_workspace(request).get_vocabulary())


async def _add_upload(request: Request) -> Response:
    workspace = _get_workspace(request)
    file_name = request.query_params.get("name", "")
    byte_count = _get_content_length(request)
    try:
        workspace.store.require_capacity(file_name, byte_count)
        upload = await workspace.store.save_upload(file_name, byte_count, request.stream())
    except InputError as error:
        raise HTTPException(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, str(error)) from error
    except OSError as error:
        raise HTTPException(HTTPStatus.INSUFFICIENT_STORAGE, f"Cannot store {file_name}: {error.strerror}.") from error
    workspace.recognize_upload(upload)
    return JSONResponse({"id": upload.id}, HTTPStatus.CREATED)


async def _remove_upload(request: Request) -> Response:
    _get_workspace(request).remove_upload(request.path_params["upload_id"])
    return await _get_state(request)


async def _check_form(request: Request) -> Response:
    job = _get_workspace(request).check_form(await _read_form(request), request.query_params.get("client", ""))
    future = asyncio.wrap_future(job.future)
    await asyncio.wait([future])
    if future.cancelled():  # the page has sent a newer form
        return JSONResponse(None)
    try:
        return JSONResponse(future.result())
    except JobError as error:
        return JSONResponse({"problems": [error.problem]})


async def _start_run(request: Request) -> Response:
    _get_workspace(request).start_run(await _read_form(request))
    return await _get_state(request)


async def _cancel_run(request: Request) -> Response:
    _get_workspace(request).cancel_run(request.path_params["run_id"])
    return await _get_state(request)


async def _remove_run(request: Request) -> Response:
    _get_workspace(request).remove_run(request.path_params["run_id"])
    return await _get_state(request)


async def _get_report_page(request: Request) -> Response:
    return FileResponse(_find_finished_run(request).directory / PAGE_FILE_NAME)


def _build_download(run: Run, file_name: str) -> bytes:
    from microbelink.server.downloads import build_download  # imports pandas

    return build_download(run.directory, file_name.rpartition(".")[2])


async def _get_download(request: Request) -> Response:
    run = _find_finished_run(request)
    file_name = request.path_params["file_name"]
    if file_name not in run.download_names:
        raise HTTPException(HTTPStatus.NOT_FOUND, f"Report {run.id!r} has no download {file_name!r}.")
    content = await run_in_threadpool(_build_download, run, file_name)
    headers = {"Content-Disposition": f"attachment; filename*=utf-8''{quote(file_name)}"}
    return Response(content, headers=headers, media_type="application/octet-stream")


async def _handle_input_error(request: Request, error: Exception) -> Response:
    return PlainTextResponse(format_parameters_as_words(str(error)), HTTPStatus.BAD_REQUEST)


async def _handle_disconnect(request: Request, error: Exception) -> Response:
    logger.warning("An upload was canceled by the client.")
    return Response(status_code=HTTPStatus.BAD_REQUEST)


def create_app(workspace: Workspace, token: str, port: int) -> Starlette:
    """Return the application that serves `workspace` on `port` to the clients that have `token`."""
    routes = [
        Route("/", _get_workspace_page),
        Route("/explorer", _get_explorer_page),
        Route("/reports/{run_id}", _get_report_page),
        Route("/reports/{run_id}/{file_name}", _get_download),
        Route("/api/state", _get_state),
        Route("/api/vocabulary", _get_vocabulary),
        Route("/api/explorer", _get_explorer_status),
        Route("/api/uploads", _add_upload, methods=["POST"]),
        Route("/api/uploads/{upload_id}", _remove_upload, methods=["DELETE"]),
        Route("/api/check", _check_form, methods=["POST"]),
        Route("/api/runs", _start_run, methods=["POST"]),
        Route("/api/runs/{run_id}", _remove_run, methods=["DELETE"]),
        Route("/api/runs/{run_id}/cancel", _cancel_run, methods=["POST"]),
    ]
    middleware = [
        Middleware(TrustedHostMiddleware, allowed_hosts=[LOOPBACK_ADDRESS, "localhost"]),
        Middleware(AccessMiddleware, token=token, port=port),
    ]
    exception_handlers: dict[Any, Any] = {InputError: _handle_input_error, ClientDisconnect: _handle_disconnect}
    app = Starlette(routes=routes, middleware=middleware, exception_handlers=exception_handlers)
    app.state.workspace = workspace
    return app
