"""The OpenAPI description of `/v1`."""

import functools
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from .bodies import (
    KEY_CHARS,
    WAIT_SECONDS,
    AuditPage,
    Call,
    CallRequest,
    Check,
    Claim,
    Conflict,
    Fired,
    Problem,
    Report,
    Tools,
)

_SCHEMAS = "#/components/schemas/{model}"
_ID = {"name": "id", "in": "path", "required": True, "schema": {"type": "string"}}


def _content(model: type[BaseModel]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": {"$ref": _SCHEMAS.format(model=model.__name__)}}}}


def _body(model: type[BaseModel]) -> dict[str, Any]:
    return {"required": True, **_content(model)}


def _permit_step(name: str, summary: str, body: type[BaseModel], refused: str) -> dict[str, Any]:
    operation = _operation(name, summary, 200, Call, requestBody=_body(body))
    operation["responses"]["409"] = {"description": refused, **_content(Conflict)}
    return {"parameters": [_ID], "post": operation}


def _operation(name: str, summary: str, status: int, model: type[BaseModel], **more: Any) -> dict[str, Any]:
    responses = {
        str(status): {"description": summary, **_content(model)},
        "default": {"description": "A refusal. After 429 and 503, wait for `Retry-After`.", **_content(Problem)},
    }
    return {"operationId": name, "summary": summary, "responses": responses, **more}


@functools.cache
def description() -> dict[str, Any]:
    _, schemas = models_json_schema(
        [
            *((model, "validation") for model in (CallRequest, Claim, Report)),
            *((model, "serialization") for model in (Tools, AuditPage, Call, Check, Fired, Problem, Conflict)),
        ],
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
        "description": "Seconds to wait for it to end or be allowed. The answer may come sooner, so check its status.",
        "schema": {"type": "number", "minimum": 0, "maximum": WAIT_SECONDS, "default": 0},
    }
    unless_started = {
        "name": "unless_started",
        "in": "query",
        "description": "Leave the call as it is if a tool has started, or if it is a permit that has been claimed.",
        "schema": {"type": "boolean", "default": False},
    }
    cursor = {"name": "cursor", "in": "query", "description": "Begin after this one.", "schema": {"type": "string"}}
    body = _body(CallRequest)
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
                "parameters": [_ID],
                "get": _operation(
                    "getCall", "The call, as soon as it has ended or is allowed", 200, Call, parameters=[wait]
                ),
                "delete": _operation(
                    "cancelCall", "Cancel the call, unless it has ended", 200, Call, parameters=[unless_started]
                ),
            },
            "/v1/calls/{id}/claim": _permit_step(
                "claimPermit", "Start a permit, and get the arguments to run", Claim, "Do not run it."
            ),
            "/v1/calls/{id}/result": _permit_step(
                "reportPermit", "Say what came of a permit", Report, "The report was not taken."
            ),
            "/v1/triggers/{name}": {
                "parameters": [_ID | {"name": "name"}],
                "post": _operation(
                    "fireTrigger",
                    "Start a webhook's run, with that trigger's token",
                    202,
                    Fired,
                    parameters=[key | {"description": "A key that this token has used gives the same run."}],
                    requestBody={"required": True, "content": {"application/json": {"schema": {}}}},
                ),
            },
            "/v1/audit": {
                "get": _operation("readAudit", "The trail, for an auditor's token", 200, AuditPage, parameters=[cursor])
            },
            "/v1/checks": {
                "post": _operation(
                    "checkPermit", "Whether a permit is needed. It makes no call", 200, Check, requestBody=body
                )
            },
        },
        "components": {"schemas": schemas["$defs"], "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }
