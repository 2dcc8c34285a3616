"""The OpenAPI description of `/v1`."""

import functools
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from .bodies import KEY_CHARS, WAIT_SECONDS, Call, CallRequest, Problem, Tools

_SCHEMAS = "#/components/schemas/{model}"


def _content(model: type[BaseModel]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": {"$ref": _SCHEMAS.format(model=model.__name__)}}}}


def _operation(name: str, summary: str, status: int, model: type[BaseModel], **more: Any) -> dict[str, Any]:
    responses = {
        str(status): {"description": summary, **_content(model)},
        "default": {"description": "A refusal. After 429 and 503, wait for `Retry-After`.", **_content(Problem)},
    }
    return {"operationId": name, "summary": summary, "responses": responses, **more}


@functools.cache
def description() -> dict[str, Any]:
    _, schemas = models_json_schema(
        [(CallRequest, "validation"), *((model, "serialization") for model in (Tools, Call, Problem))],
        ref_template=_SCHEMAS,
    )
    key = {
        "name": "Idempotency-Key",
        "in": "header",
        "description": "A key that this token has used gives the same call, or 409 if the body differs.",
        "schema": {"type": "string", "minLength": 1, "maxLength": KEY_CHARS},
    }
    wait = {
        "name": "wait",
        "in": "query",
        "description": "Seconds to wait for the call to end. The answer may come sooner, so check its status.",
        "schema": {"type": "number", "minimum": 0, "maximum": WAIT_SECONDS, "default": 0},
    }
    body = {"required": True, **_content(CallRequest)}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Signoff", "version": version("signoff")},
        "security": [{"token": []}],
        "paths": {
            "/v1/tools": {"get": _operation("listTools", "The tools that this token may call", 200, Tools)},
            "/v1/calls": {
                "post": _operation("startCall", "Ask for a call", 202, Call, parameters=[key], requestBody=body)
            },
            "/v1/calls/{id}": {
                "parameters": [{"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}],
                "get": _operation("getCall", "The call, as soon as it has ended", 200, Call, parameters=[wait]),
                "delete": _operation("cancelCall", "Cancel the call, unless it has ended", 200, Call),
            },
        },
        "components": {"schemas": schemas["$defs"], "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }
