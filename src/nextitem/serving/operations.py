"""An operation of the HTTP interface: JSON in, checked against its schema, and JSON out."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from nextitem.errors import InputError, ModelError, suggest
from nextitem.progress import note
from nextitem.serving.metrics import Metrics
from nextitem.serving.schemas import MOST_BODY_BYTES

_SECONDS_FOR_BODY = 10
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


class Refusal(Exception):
    def __init__(self, status: int, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.status, self.field = status, field

    def response(self) -> Response:
        return json_response({"error": str(self), "field": self.field}, self.status)


@dataclass(frozen=True)
class Operation:
    path: str
    handler: Callable[..., Awaitable[Any]]  # its docstring describes the operation
    takes: type[BaseModel] | None
    gives: type[BaseModel] | None  # None: the handler makes its own response, in plain text
    is_open: bool = False  # needs no key

    @property
    def method(self) -> str:
        return "GET" if self.takes is None else "POST"

    def route(self, admit: Callable[[Request], None], metrics: Metrics) -> Route:
        async def endpoint(request: Request) -> Response:
            started = time.perf_counter()
            try:
                if not self.is_open:
                    admit(request)
                bodies = [] if self.takes is None else [_parsed(await _body(request), self.takes)]
                result = await self.handler(*bodies)
                response = result if self.gives is None else json_response(result)
            except Refusal as refusal:
                response = refusal.response()
            except InputError as error:
                response = Refusal(422, str(error)).response()
            except ModelError as error:
                note(str(error))
                response = Refusal(500, str(error)).response()
            except Exception:
                metrics.responded(self.path, 500, time.perf_counter() - started)
                raise
            metrics.responded(self.path, response.status_code, time.perf_counter() - started)
            return response

        return Route(self.path, endpoint, methods=[self.method])


def json_response(content: object, status: int = 200) -> Response:
    return Response(to_json(content), status, _HEADERS.get(status), "application/json")


async def _body(request: Request) -> bytearray:
    body, declared = bytearray(), int(request.headers.get("content-length", 0))
    try:
        if declared <= MOST_BODY_BYTES:
            async with asyncio.timeout(_SECONDS_FOR_BODY):
                async for chunk in request.stream():
                    body += chunk
                    if len(body) > MOST_BODY_BYTES:
                        break
    except (TimeoutError, ClientDisconnect):
        raise Refusal(408, f"The body did not arrive within {_SECONDS_FOR_BODY} s. Send it again.", "body") from None
    if max(declared, len(body)) > MOST_BODY_BYTES:
        raise Refusal(413, f"The body is over {MOST_BODY_BYTES:,} bytes. Send fewer ids.", "body")
    return body


def _parsed(body: bytearray, kind: type[BaseModel]) -> BaseModel:
    try:
        return kind.model_validate_json(body)
    except ValidationError as error:
        raise _explained(error, kind) from None


def _explained(error: ValidationError, kind: type[BaseModel]) -> Refusal:
    problems = error.errors(include_url=False, include_input=False, include_context=False)
    first = problems[0]
    steps, message = first["loc"], f"{first['msg']}."
    if first["type"] == "json_invalid":
        return Refusal(400, f"body: {message} Send one JSON object, in UTF-8.", "body")
    if first["type"] == "extra_forbidden":
        fields = kind.model_fields if len(steps) == 1 else None
        message = f"There is no such field. {suggest(str(steps[0])[:80], fields) if fields else 'See /docs.'}"
    elif len(steps) > 1 and steps[-1] in ("constrained-str", "bool"):
        # A value that fits no member of a union has a problem for each, under that member's name.
        members = [problem["msg"] for problem in problems if problem["loc"][:-1] == steps[:-1]]
        steps, message = steps[:-1], ", or ".join(members).replace("or Input should be", "or") + "."
    field = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in steps)[1:] or "body"
    return Refusal(422, f"{field}: {message}", field)
