"""Modals and the Home tab: triggers, the views.* methods, and what a submitted form holds."""

import secrets
import time
from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Any

from .blockkit import checked_view, is_date, is_number, length
from .loopback import Json
from .markup import unescape
from .records import SlackError, View
from .workspace import Workspace


class Views:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._triggers: dict[str, tuple[str, float]] = {}
        self._exchanged: set[str] = set()

    def trigger(self, user: str) -> str:
        id = secrets.token_hex(12)
        self._triggers[id] = user, time.monotonic()
        return id

    def open(self, arguments: Json) -> Json:
        source, trigger = checked_view(arguments["view"], "modal"), arguments["trigger_id"]
        if trigger not in self._triggers:
            raise SlackError("invalid_trigger_id")
        if trigger in self._exchanged:
            raise SlackError("exchanged_trigger_id")
        user, issued = self._triggers[trigger]
        if time.monotonic() - issued >= self._workspace.trigger_seconds:
            raise SlackError("expired_trigger_id")
        self._exchanged.add(trigger)
        return self._show(user, source, None, arguments)

    def update(self, arguments: Json) -> Json:
        id, external = arguments.get("view_id"), arguments.get("external_id")
        for view in self._workspace.views.values():
            if view.id == id or (external and view.source.get("external_id") == external):
                return self._show(view.user, checked_view(arguments["view"], view.source["type"]), view, arguments)
        raise SlackError("not_found")

    def publish(self, arguments: Json) -> Json:
        user = arguments["user_id"]
        if user not in self._workspace.people:
            raise SlackError("invalid_arguments", "no such user_id")
        return self._show(user, checked_view(arguments["view"], "home"), self._workspace.home(user), arguments)

    def _show(self, user: str, source: Json, old: View | None, arguments: Json) -> Json:
        if old and arguments.get("hash", old.hash) != old.hash:
            raise SlackError("hash_conflict")
        return {"view": self._workspace.wire_view(self._workspace.show(user, source, old.id if old else None))}

    def settle(self, submitted: View, ack: Json) -> None:
        """Do what the app's acknowledgement of a submission asks."""
        workspace = self._workspace
        view = workspace.modal(submitted.user)
        if not view or view.id != submitted.id:
            return
        match ack.get("response_action"):
            case None | "clear":
                del workspace.views[view.user, "modal"]
            case "update":
                workspace.show(view.user, checked_view(ack.get("view"), "modal"), view.id)
            case "errors":
                errors: Json = ack.get("errors") or {}
                inputs = {block["block_id"] for block in view.blocks if block["type"] == "input"}
                if not errors or set(errors) - inputs or not all(isinstance(e, str) for e in errors.values()):
                    raise SlackError("invalid_arguments", f"errors must map input blocks to text: {errors}")
                workspace.views[view.user, "modal"] = replace(view, block_errors=errors)
            case other:
                raise SlackError("invalid_arguments", f"the sandbox has no response_action {other}")
        workspace.changed()


def fill(view: View, typed: Mapping[str, Any]) -> tuple[Json, dict[str, str]]:
    """The form's `state.values`, given values by block id, and what Slack's client would object to."""
    values: Json = {}
    errors: dict[str, str] = {}
    for block in view.blocks:
        for element in _stateful(block):
            id = block["block_id"]
            key, value = _state(element, typed[id]) if id in typed else _initial(element)
            values.setdefault(id, {})[element["action_id"]] = {"type": element["type"], key: value}
            if value and (problem := _objection(element, value)):
                errors[id] = problem
            elif not value and block["type"] == "input" and not block.get("optional"):
                errors[id] = "Please complete this required field."
    return values, errors


def _stateful(block: Json) -> list[Json]:
    """Slack also sends the state of checkboxes that stand among buttons."""
    if block["type"] == "actions":
        return [element for element in block["elements"] if element["type"] != "button"]
    return [block["element"]] if block["type"] == "input" else []


def _initial(element: Json) -> tuple[str, Any]:
    key, empty = _state(element, None)
    return key, element.get("initial_" + key.removeprefix("selected_")) or empty


def _state(element: Json, value: Any) -> tuple[str, Any]:
    match element["type"]:
        case "static_select" | "radio_buttons":
            return "selected_option", None if value is None else _option(element, value)
        case "multi_static_select" | "checkboxes":
            chosen: list[Any] = [value] if isinstance(value, str) else value or []
            return "selected_options", [_option(element, one) for one in chosen]
        case "multi_users_select":
            # The page sends options, as for any other list.
            picked: list[Any] = value or []
            return "selected_users", [one if isinstance(one, str) else one["value"] for one in picked]
        case kind:
            text = None if value is None else str(value) or None
            return "selected_date" if kind == "datepicker" else "value", text


def _option(element: Json, choice: Any) -> Json:
    """The option with this label, or else with this value. The page sends the option itself."""
    labels = {unescape(option["text"]["text"]): option for option in element["options"]}
    values = {option["value"]: option for option in element["options"]}
    found = (values | labels).get(choice) if isinstance(choice, str) else values.get(choice["value"])
    if not found:
        raise LookupError(f"No option {choice!r} among {list(labels)}.")
    return found


def _objection(element: Json, value: Any) -> str | None:
    match element["type"]:
        case "plain_text_input":
            least, most = element.get("min_length", 0), element.get("max_length", 3000)
            if not least <= length(value) <= most:
                return f"Enter between {least} and {most} characters."
        case "number_input":
            if not is_number(value):
                return "Enter a number."
            if "." in value and not element["is_decimal_allowed"]:
                return "Enter a whole number."
            if Decimal(value) < Decimal(element.get("min_value", value)):
                return f"Enter at least {element['min_value']}."
            if Decimal(value) > Decimal(element.get("max_value", value)):
                return f"Enter at most {element['max_value']}."
        case "datepicker" if not is_date(value):
            return "Enter a date."
        case _ if len(value) > element.get("max_selected_items", len(value)):
            return f"Choose at most {element['max_selected_items']}."
        case _:
            pass
    return None
