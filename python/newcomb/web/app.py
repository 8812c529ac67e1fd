"""The application, put together."""

import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from starlette.exceptions import HTTPException

from newcomb import _core
from newcomb.api.model import MarketModel
from newcomb.base.errors import NewcombError
from newcomb.web.api import api
from newcomb.web.guard import Guard, refusal
from newcomb.web.pages import pages
from newcomb.web.workspace import Workspace

_CODES = {404: "not_found", 409: "not_ready", 413: "over_limit", 429: "busy"}


def create_app(
    port: int, *, max_upload_bytes: int = 2**30, max_jobs: int = 2, model: MarketModel | None = None
) -> FastAPI:
    """Make the application for a loopback port. Its token is `app.state.token`."""
    workspace = Workspace(max_jobs)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        try:
            yield
        finally:
            workspace.close()

    # FastAPI's documentation pages load their scripts from the network.
    app = FastAPI(
        title="newcomb", version=_core.VERSION, docs_url=None, redoc_url=None, lifespan=lifespan
    )
    app.state.token = secrets.token_urlsafe(24)
    app.add_middleware(Guard, port=port, token=app.state.token, max_bytes=max_upload_bytes)
    app.include_router(pages(workspace))
    app.include_router(api(workspace, model))

    @app.exception_handler(NewcombError)
    def refuse_input(request: Request, error: NewcombError) -> Response:
        return refusal(request, 400, error.code, str(error))

    @app.exception_handler(HTTPException)
    def refuse_request(request: Request, error: HTTPException) -> Response:
        return refusal(
            request, error.status_code, _CODES.get(error.status_code, "bad_request"), error.detail
        )

    @app.exception_handler(RequestValidationError)
    def refuse_fields(request: Request, error: RequestValidationError) -> Response:
        faults = (
            f"{'.'.join(map(str, fault['loc'][1:]))}: {fault['msg']}" for fault in error.errors()
        )
        return refusal(request, 422, "bad_option", "; ".join(faults))

    return app
