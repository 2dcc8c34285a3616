"""Block Kit's rules, as a table, for the blocks that the page can draw. Any other block is refused."""

import json
import re
import secrets
from collections.abc import Callable
from datetime import date
from typing import Any, cast

from .loopback import Json
from .markup import BROADCASTS, walk
from .records import SlackError

Rule = Callable[[Any, str], None]

# Undocumented: the size near which Slack has been reported to answer msg_blocks_too_long.
MESSAGE_CHARACTERS = 13_200
VIEW_BYTES = 250_000


def length(text: str) -> int:
    """Slack does not say what it counts, so take the stricter reading: UTF-16 units."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _need(condition: object, problem: str, path: str) -> None:
    if not condition:
        raise SlackError("invalid_blocks", f"{problem} [json-pointer:{path}]")


def _string(most: int = 2**31, least: int = 1) -> Rule:
    def check(value: Any, path: str) -> None:
        _need(isinstance(value, str), "must be a string", path)
        _need(length(value) >= least, "must not be empty", path)
        _need(length(value) <= most, f"must be at most {most} characters", path)

    return check


def _integer(least: int = 0, most: int = 2**63) -> Rule:
    return lambda value, path: _need(
        type(value) is int and least <= value <= most, f"must be an integer from {least} to {most}", path
    )


def _among(*allowed: str) -> Rule:
    return lambda value, path: _need(value in allowed, f"must be one of {', '.join(allowed)}", path)


def _flag(value: Any, path: str) -> None:
    _need(isinstance(value, bool), "must be a boolean", path)


def _number(value: Any, path: str) -> None:
    _need(isinstance(value, str) and is_number(value), "must be a number in a string", path)


def _date(value: Any, path: str) -> None:
    _need(isinstance(value, str) and is_date(value), "must be a date as YYYY-MM-DD", path)


def is_number(text: str) -> bool:
    return re.fullmatch(r"-?(\d+\.?\d*|\.\d+)", text) is not None


def is_date(text: str) -> bool:
    try:
        return date.fromisoformat(text).isoformat() == text
    except ValueError:
        return False


def _array(rule: Rule, most: int = 2**31, least: int = 1) -> Rule:
    def check(value: Any, path: str) -> None:
        _need(type(value) is list, "must be an array", path)
        _need(len(value) >= least, "must not be empty", path)
        _need(len(value) <= most, f"must have at most {most} items", path)
        for index, item in enumerate(value):
            rule(item, f"{path}/{index}")

    return check


def _object(required: str = "", /, **fields: Rule) -> Rule:
    def check(value: Any, path: str) -> None:
        _need(type(value) is dict, "must be an object", path)
        for name in required.split():
            _need(name in value, f"missing required field: {name}", path)
        for name in value:
            _need(name in fields or name == "type", f"invalid additional property: {name}", path)
            if name != "type":
                fields[name](value[name], f"{path}/{name}")

    return check


def _typed(**kinds: Rule) -> Rule:
    def check(value: Any, path: str) -> None:
        _need(type(value) is dict, "must be an object", path)
        _among(*kinds)(value.get("type"), f"{path}/type")
        kinds[value["type"]](value, path)

    return check


def _plain(most: int) -> Rule:
    return _typed(plain_text=_object("text", text=_string(most), emoji=_flag))


def _text(most: int) -> Rule:
    return _typed(plain_text=_plain(most), mrkdwn=_object("text", text=_string(most), verbatim=_flag))


def _field(required: str = "", /, **fields: Rule) -> Rule:
    return _object(required, action_id=_ID, focus_on_load=_flag, **fields)


def _block(required: str = "", /, **fields: Rule) -> Rule:
    return _object(required, block_id=_ID, **fields)


_ID, _ANY, _HINT = _string(255), _string(), _plain(150)
_BUTTON = _typed(
    button=_object(
        "text",
        text=_plain(75),
        action_id=_ID,
        value=_string(2000),
        url=_string(3000),
        style=_among("primary", "danger"),
        accessibility_label=_string(75),
    )
)
_OPTION = _object("text value", text=_plain(75), value=_string(150), description=_plain(75))
_CHOICE = _object("text value", text=_text(75), value=_string(150), description=_text(75))
_CHECKBOXES = _field("options", options=_array(_CHOICE, 10), initial_options=_array(_CHOICE))
_FIELD = _typed(
    plain_text_input=_field(
        placeholder=_HINT,
        initial_value=_string(3000, least=0),
        multiline=_flag,
        min_length=_integer(0, 3000),
        max_length=_integer(1, 3000),
    ),
    number_input=_field(
        "is_decimal_allowed",
        placeholder=_HINT,
        is_decimal_allowed=_flag,
        initial_value=_number,
        min_value=_number,
        max_value=_number,
    ),
    static_select=_field("options", placeholder=_HINT, options=_array(_OPTION, 100), initial_option=_OPTION),
    multi_static_select=_field(
        "options",
        placeholder=_HINT,
        options=_array(_OPTION, 100),
        initial_options=_array(_OPTION),
        max_selected_items=_integer(1),
    ),
    multi_users_select=_field(placeholder=_HINT),
    radio_buttons=_field("options", options=_array(_CHOICE, 10), initial_option=_CHOICE),
    checkboxes=_CHECKBOXES,
    datepicker=_field(placeholder=_HINT, initial_date=_date),
)
_STYLE = _object(bold=_flag, italic=_flag, strike=_flag, code=_flag)
_WORDS = _object("text", text=_ANY, style=_STYLE)
_LINK = _object("url", url=_ANY, text=_string(least=0), unsafe=_flag, style=_STYLE)
_INLINE = _typed(
    text=_WORDS,
    link=_LINK,
    user=_object("user_id", user_id=_ANY, style=_STYLE),
    usergroup=_object("usergroup_id", usergroup_id=_ANY, style=_STYLE),
    channel=_object("channel_id", channel_id=_ANY, style=_STYLE),
    broadcast=_object("range", range=_among(*BROADCASTS), style=_STYLE),
    emoji=_object("name", name=_ANY, unicode=_ANY),
    date=_object("timestamp format", timestamp=_integer(), format=_ANY, url=_ANY, fallback=_ANY, style=_STYLE),
)
_PARAGRAPH = _object("elements", elements=_array(_INLINE, least=0))
_RICH = _typed(
    rich_text_section=_PARAGRAPH,
    rich_text_quote=_object("elements", elements=_array(_INLINE), border=_integer(0, 1)),
    rich_text_preformatted=_object(
        "elements", elements=_array(_typed(text=_WORDS, link=_LINK)), border=_integer(0, 1), language=_ANY
    ),
    rich_text_list=_object(
        "style elements",
        style=_among("bullet", "ordered"),
        elements=_array(_typed(rich_text_section=_PARAGRAPH)),
        indent=_integer(0, 8),
        offset=_integer(),
        border=_integer(0, 1),
    ),
)
_BLOCK = _typed(
    section=_block(text=_text(3000), fields=_array(_text(2000), 10), accessory=_BUTTON, expand=_flag),
    header=_block("text", text=_plain(150)),
    context=_block("elements", elements=_array(_text(3000), 10)),
    divider=_block(),
    actions=_block("elements", elements=_array(_typed(button=_BUTTON, checkboxes=_CHECKBOXES), 25)),
    rich_text=_block("elements", elements=_array(_RICH)),
    input=_block(
        "label element",
        label=_plain(2000),
        element=_FIELD,
        hint=_plain(2000),
        optional=_flag,
        dispatch_action=_flag,
    ),
)
_ANY_VIEW = {
    "blocks": _array(_BLOCK, 100, least=0),
    "private_metadata": _string(3000, least=0),
    "callback_id": _string(255, least=0),
    "external_id": _string(255, least=0),
}
_VIEWS = {
    "home": _object("blocks", **_ANY_VIEW),
    "modal": _object(
        "title blocks",
        title=_plain(24),
        submit=_plain(24),
        close=_plain(24),
        clear_on_close=_flag,
        notify_on_close=_flag,
        **_ANY_VIEW,
    ),
}


def _relate(blocks: list[Json], path: str) -> None:
    """Check the rules that span fields, and fill in missing ids as Slack does."""
    seen: set[str] = set()
    for index, block in enumerate(blocks):
        here = f"{path}/{index}"
        _need(block.setdefault("block_id", secrets.token_hex(4)) not in seen, "duplicate block_id", here)
        seen.add(block["block_id"])
        _need(block["type"] != "section" or {"text", "fields"} & set(block), "needs text or fields", here)
        controls = [block[key] for key in ("accessory", "element") if key in block]
        controls += block["elements"] if block["type"] == "actions" else []
        ids = {control.setdefault("action_id", secrets.token_hex(4)) for control in controls}
        _need(len(ids) == len(controls), "duplicate action_id", here)
        for control in controls:
            options = control.get("options", [])
            _need(len({option["value"] for option in options}) == len(options), "duplicate option", here)
            for initial in filter(None, [control.get("initial_option"), *control.get("initial_options", [])]):
                _need(initial in options, "an initial option must be one of the options", here)
            for least, most in (("min_length", "max_length"), ("min_value", "max_value")):
                in_order = float(control.get(least, "-inf")) <= float(control.get(most, "inf"))
                _need(in_order, f"{least} must not exceed {most}", here)
    _need(sum(bool(node.get("focus_on_load")) for node in walk(blocks)) < 2, "two fields take focus", path)


def checked_blocks(blocks: Any) -> list[Json]:
    if not isinstance(blocks, list):
        raise SlackError("invalid_blocks_format")
    checked = cast(list[Json], blocks)
    _array(_BLOCK, 50, least=0)(checked, "/blocks")
    _relate(checked, "/blocks")
    size = sum(length(text) for node in walk(checked) if isinstance(text := node.get("text"), str))
    if size > MESSAGE_CHARACTERS:
        raise SlackError("msg_blocks_too_long", f"{size} characters")
    return checked


def checked_view(view: Any, kind: str) -> Json:
    try:
        _typed(**{kind: _VIEWS[kind]})(view, "/view")
        _relate(view["blocks"], "/view/blocks")
        if kind == "modal" and any(block["type"] == "input" for block in view["blocks"]):
            _need("submit" in view, "a modal with inputs must define submit", "/view")
    except SlackError as error:
        raise SlackError("invalid_arguments", error.detail) from None
    if len(json.dumps(view, ensure_ascii=False).encode(errors="replace")) > VIEW_BYTES:
        raise SlackError("view_too_large")
    return view
