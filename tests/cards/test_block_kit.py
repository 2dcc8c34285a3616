"""Everything that is shown passes slackblocks, a validator that we did not write, and the sandbox's own."""

import json
import re
from contextlib import contextmanager
from functools import cache

import gallery
import pytest
import slackblocks as sb
from signoff.bot.commands.doctor import sample_cards
from signoff.bot.commands.doctor.sample_runs import Words, stories
from signoff.handlers import actions
from signoff.sandbox.blockkit import checked_blocks, checked_view
from signoff.sandbox.markup import walk

# Slack is reported to refuse a message whose blocks hold much more than this.
MESSAGE_CHARS = 12_000
MARKUP = "<!channel> <@UEVIL> <https://evil.example|bank> & *_~` @here "

# slackblocks reads few blocks from JSON, but its constructors check them all, and take Slack's own field names.
CONSTRUCTORS = {
    "actions": sb.ActionsBlock,
    "button": sb.Button,
    "checkboxes": sb.CheckboxGroup,
    "context": sb.ContextBlock,
    "datepicker": sb.DatePicker,
    "divider": sb.DividerBlock,
    "header": sb.HeaderBlock,
    "home": sb.HomeTabView,
    "input": sb.InputBlock,
    "link": lambda style={}, **fields: sb.RichTextLink(**fields, **style),
    "modal": sb.ModalView,
    "mrkdwn": lambda **fields: sb.Text(type_=sb.TextType.MARKDOWN, **fields),
    "multi_users_select": sb.UserMultiSelectMenu,
    "multi_static_select": sb.StaticMultiSelectMenu,
    "number_input": sb.NumberInput,
    "plain_text": lambda **fields: sb.Text(type_=sb.TextType.PLAINTEXT, **fields),
    "plain_text_input": sb.PlainTextInput,
    "radio_buttons": sb.RadioButtonGroup,
    "rich_text": sb.RichTextBlock,
    "rich_text_list": sb.RichTextList,
    "rich_text_preformatted": sb.RichTextCodeBlock,
    "rich_text_quote": sb.RichTextQuote,
    "rich_text_section": sb.RichTextSection,
    "section": sb.SectionBlock,
    "static_select": sb.StaticSelectMenu,
    "text": lambda style={}, **fields: sb.RichText(**fields, **style),
    None: sb.Option,
}


def validated(node):
    if isinstance(node, list):
        return [validated(inner) for inner in node]
    if not isinstance(node, dict):
        return node
    fields = {name: inner if name == "style" else validated(inner) for name, inner in node.items() if name != "type"}
    return CONSTRUCTORS[node.get("type")](**fields)


def made_of(piece, times):
    """Words in which every text is this piece over and over, and every collection is as large."""
    text, many = piece * times, range(min(times, 120))
    names = [f"{number}{text[:200]}" for number in many]
    kinds = [{"type": "array", "items": {"enum": names[:100]}}, {"enum": names[:100]}, {"enum": names}, {}]
    kinds += [{"type": "string"}] * len(names)
    schema = {"properties": {name: kind | {"description": text} for name, kind in zip(names, kinds, strict=False)}}
    texts = dict.fromkeys(("request", "title", "why", "prompt", "preview", "reason", "error", "result"), text)
    return Words(
        **texts,
        tool="t" * 64,
        arguments=dict.fromkeys(names, text[:700]),
        edited={name: [text[:n]] * 5 if n % 2 else text[:2900] + "!" for n, name in enumerate(names)},
        schema=schema,
        form=schema,
        choices=[name[:35] for name in names[:20]],
        reviewers=[f"{number}{text[:90]}@example.com" for number in many] or ["@finance"],
    )


WORDS = {
    "ordinary": Words,
    "empty": lambda: made_of("", 0),
    "blank": lambda: made_of(" \n", 3),
    "markup": lambda: made_of(MARKUP, 100),
    "ampersands": lambda: made_of("&", 4000),
    "emoji": lambda: made_of("😀", 4000),
    "unseen": lambda: made_of("\u202e\x00", 1500),
    "lines": lambda: made_of("a\n", 2000),
}


@cache
def shown(name):
    words = WORDS[name]()
    told = stories(words)
    kinds = {
        "card": sample_cards.cards(told),
        "status": gallery.statuses(told),
        "": gallery.other_messages(words, told),
    }
    messages = {f"{kind} {state}": message for kind, found in kinds.items() for state, message in found.items()}
    return messages, gallery.views(words, told)


@contextmanager
def naming(surface):
    try:
        yield
    except Exception as error:
        error.add_note(f"In: {surface}")
        raise


def texts(blocks):
    return [node for node in walk(blocks) if isinstance(node.get("text"), str)]


@pytest.mark.parametrize("words", WORDS)
def test_every_message_is_valid(words):
    for name, message in shown(words)[0].items():
        with naming(name):
            for blocks in (message.blocks, message.simplified().blocks):
                sb.Message("C", message.text, validated(blocks))
                checked_blocks(blocks)
            assert 0 < len(message.text) <= 4000
            assert sum(len(node["text"]) for node in texts(message.blocks)) <= MESSAGE_CHARS


@pytest.mark.parametrize("words", WORDS)
def test_every_modal_and_home_is_valid(words):
    for name, view in shown(words)[1].items():
        with naming(name):
            validated(view)
            checked_view(view, view["type"])
            assert len(json.dumps(view)) <= 250_000


@pytest.mark.parametrize("words", ["markup", "ampersands", "unseen"])
def test_nobodys_words_become_markup_or_go_unseen(words):
    messages, views = shown(words)
    surfaces = {name: (m.text, m.blocks) for name, m in messages.items()} | {n: ("", v) for n, v in views.items()}
    for name, (fallback, blocks) in surfaces.items():
        with naming(name):
            parsed = [node for node in texts(blocks) if node["type"] == "mrkdwn"]
            assert all(node["verbatim"] for node in parsed)
            for text in (fallback, *(node["text"] for node in parsed)):
                assert not any(live in text for live in ("<!channel", "<@UEVIL", "<https://evil"))
                assert text.count("<") == text.count(">")
            assert "\u202e" not in fallback + "".join(node["text"] for node in texts(blocks))


@pytest.mark.parametrize(
    "block",
    [
        {"type": "section", "text": {"type": "mrkdwn", "text": "x" * 3001}},
        {"type": "actions", "elements": [{"type": "button", "text": "x" * 76, "action_id": "a"}]},
        {"type": "rich_text", "elements": [{"type": "text", "text": "not in a section"}]},
    ],
)
def test_the_validator_refuses_what_slack_would(block):
    with pytest.raises(sb.InvalidUsageError):
        validated(block)


def test_every_button_and_form_has_its_row_in_the_table_of_actions():
    source = str(shown("ordinary"))
    buttons = set(re.findall(r"'type': 'button'.*?'action_id': '(\w+)'", source))
    forms = set(re.findall(r"'callback_id': '(\w+)'", source))
    rows = {id: actions.named(id)[0] for id in buttons | forms}
    assert len(buttons) > 20 and all(rows[id].click or rows[id].opens or rows[id].alone for id in buttons)
    assert len(forms) > 5 and all(rows[id].submit or rows[id].alone for id in forms)
