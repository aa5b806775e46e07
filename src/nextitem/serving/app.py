"""The ASGI application: the operations, the pages, and the watch on the files."""

import asyncio
import gc
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from nextitem.serving.access import gate
from nextitem.serving.config import Config
from nextitem.serving.live import Live
from nextitem.serving.metrics import Metrics
from nextitem.serving.openapi import document
from nextitem.serving.operations import Refusal, json_response
from nextitem.serving.service import Service
from nextitem.serving.stores import open_store

_SECONDS_BETWEEN_LOOKS = 0.5
_PAGES = Path(__file__).with_name("page")
_POLICY = {"Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"}


def create_app(config: Config) -> Starlette:
    store = open_store(config.store, config.session_minutes * 60)
    live = Live(config.model, config.available)
    service = Service(live, store, Metrics(live, has_siblings=config.workers > 1))
    operations, admit = service.operations(), gate(config.key, config.no_auth)

    async def openapi(request: Request) -> Response:
        return json_response(document(operations, has_key=bool(config.key)))

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        gc.freeze()  # a full collection over all that was imported would stall every request
        watching = asyncio.create_task(_watch(live))
        yield
        watching.cancel()
        await store.close()

    routes: list[BaseRoute] = [
        *(operation.route(admit, service.metrics) for operation in operations),
        Route("/openapi.json", openapi),
        Route("/", FileResponse(_PAGES / "index.html", headers=_POLICY), methods=["GET"]),
        Route("/docs", FileResponse(_PAGES / "docs.html", headers=_POLICY), methods=["GET"]),
        Mount("/page", StaticFiles(directory=_PAGES)),
        Mount("/swagger", StaticFiles(packages=[("swagger_ui", "static")])),
    ]
    app = Starlette(routes=routes, lifespan=lifespan, exception_handlers={HTTPException: _no_such_operation})
    app.state.service = service
    return app


async def _watch(live: Live) -> None:
    await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
    with suppress(Exception):  # the request that meets this fault will report it, and the watch must go on
        await asyncio.to_thread(live.snapshot.rehearse, in_full=True)
    while True:
        await asyncio.to_thread(live.refresh)
        await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)


async def _no_such_operation(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    response = Refusal(error.status_code, f"{error.detail}. /docs lists the operations.").response()
    response.headers.update(error.headers or {})
    return response
