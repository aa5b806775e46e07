"""The OpenAPI document of a list of operations."""

from importlib.metadata import version
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from nextitem.serving.operations import Operation
from nextitem.serving.schemas import MOST_BODY_BYTES, Problem

_PLACE = "#/components/schemas/{model}"
_AT_THE_GATE = {"401": "The key is missing or wrong", "403": "With no key set, the request came from another site"}
_WITH_A_BODY = {
    "400": "The body is not JSON",
    "408": "The body did not arrive in time",
    "413": f"The body is over {MOST_BODY_BYTES:,} bytes",
    "422": "A field is wrong, or past its limit",
    "503": "The server is overloaded, or the session store is down",
}


def document(operations: list[Operation], has_key: bool) -> dict[str, Any]:
    kinds = {Problem} | {kind for operation in operations for kind in (operation.takes, operation.gives) if kind}
    schemas = models_json_schema([(kind, "validation") for kind in kinds], ref_template=_PLACE)[1]["$defs"]
    return {
        "openapi": "3.1.0",
        "info": {"title": "nextitem", "version": version("nextitem")},
        "paths": {one.path: {one.method.lower(): _described(one, has_key)} for one in operations},
        "components": {"schemas": schemas, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
    }


def _described(operation: Operation, has_key: bool) -> dict[str, Any]:
    problems = ({} if operation.is_open else _AT_THE_GATE) | (_WITH_A_BODY if operation.takes else {})
    content = _json(operation.gives) if operation.gives else {"text/plain": {"schema": {"type": "string"}}}
    described: dict[str, Any] = {
        "operationId": operation.handler.__name__,
        "summary": operation.handler.__doc__,
        "security": [{"key": []}] if has_key and not operation.is_open else [],
        "responses": {"200": {"description": "Done", "content": content}}
        | {status: {"description": meaning, "content": _json(Problem)} for status, meaning in problems.items()},
    }
    if operation.takes:
        described["requestBody"] = {"required": True, "content": _json(operation.takes)}
    return described


def _json(kind: type[BaseModel]) -> dict[str, Any]:
    return {"application/json": {"schema": {"$ref": _PLACE.format(model=kind.__name__)}}}
