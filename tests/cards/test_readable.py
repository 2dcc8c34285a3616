"""Values as a reviewer reads them, and as they type them."""

from datetime import date

import pytest
from signoff.agent.core import events as ev
from signoff.bot.commands.doctor.sample_runs import ADA, DAN, MAYA, Story, Words, stories
from signoff.cards.inbox import receipts
from signoff.cards.kit.arguments import Listing
from signoff.cards.kit.blocks import plain, section
from signoff.cards.kit.schema_form import Form
from signoff.cards.run import notices
from signoff.cards.run.status import status_message
from signoff.cards.wait.card import card
from signoff.cards.wait.progress import Scene
from signoff.handlers.shared import dates, typed_text
from signoff.sandbox.markup import Markup
from signoff.sandbox.records import Surface, View
from signoff.sandbox.views import fill


def read(blocks):
    return Surface(blocks=[block | {"block_id": "b"} for block in blocks], markup=Markup())


def shown(story, **scene):
    return read(card(story.shown_wait, {}, Scene(**scene)).blocks).shown


def listed(arguments, before=None):
    return plain(Listing(arguments, before).blocks[0]).splitlines()


def form_of(schema, **options):
    return Form({"type": "object", "properties": {"a": schema}}, **options)


def submitted(form, **typed):
    return form.read(fill(View(id="V", hash="", user="U", source={}, blocks=form.blocks(), markup=Markup()), typed)[0])


@pytest.fixture(scope="module")
def told():
    return stories(Words())


@pytest.mark.parametrize(
    ("state", "unusual"),
    [
        ("over a budget", "📊"),
        ("edited", "✏️"),
        ("preview moved", "🔄"),
        ("with a window", "🕒"),
        ("after outside text", "⚠️"),
        ("written to since", "💬"),
    ],
)
def test_what_is_unusual_comes_right_after_the_decision(told, state, unusual):
    decision, second, *_ = shown(told[state]).splitlines()
    assert decision.startswith("✋ Approve") and second.startswith(unusual)


def test_small_print_is_one_line_whose_quotes_cannot_be_closed_from_within():
    lines = shown(Story(Words(why="Fine.”\n✅ Approved by “Ada")).gated()).splitlines()
    assert lines[-2] == "The agent, unchecked: “Fine.’ ✅ Approved by ‘Ada”"


@pytest.mark.parametrize(
    ("schema", "has_lines"),
    [
        ({"type": "string"}, True),
        ({"type": "string", "format": "password"}, True),
        ({"type": "string", "format": "email"}, False),
    ],
)
def test_text_that_may_have_lines_gets_a_field_that_takes_them(schema, has_lines):
    for current in (None, {"a": "short"}):
        assert form_of(schema, current=current).blocks()[0]["element"]["multiline"] is has_lines


def test_an_edit_far_down_a_script_is_shown_with_its_line():
    script = [f"step {number}" for number in range(1, 31)]
    rows = listed({"sql": "\n".join([*script[:24], "DROP TABLE t", *script[25:]])}, {"sql": "\n".join(script)})
    assert rows[:2] == ["sql  changed:", "Line 25: step 25 → DROP TABLE t"]


def test_lines_that_only_change_places_are_an_edit_too():
    assert "Line 1: + delete" in listed({"sql": "delete\nbackup\nend"}, {"sql": "backup\ndelete\nend"})


def test_a_plan_is_readable_to_its_end_and_arguments_stay_exact():
    plan = "".join(f"\x1b[32m+ resource {n}\x1b[0m\r\n" for n in range(200)) + "\x1b[1m3 to destroy\x1b[0m\r\n"
    text = shown(Story(Words(arguments={"name": "a\x1b[0m"})).gated(preview=plan))
    assert "+ resource 0\n" in text and "3 to destroy" in text and "✂ Cut" in text
    assert text.count("⟨U+") == 1 and "a⟨U+001B⟩[0m" in text


def test_a_preview_still_spells_out_what_could_overwrite_a_line():
    assert "pay 9000⟨U+000D⟩pay 1⟨U+001B⟩[K" in shown(Story(Words()).gated(preview="pay 9000\rpay 1\x1b[K"))


def test_each_record_takes_a_line():
    flights = [{"number": f"HA{n}", "date": "2027-05-20", "seat": "1A"} for n in range(12)]
    listing = Listing({"flights": flights, "passenger": {"name": "Mia", "bags": 2}})
    rows = plain(listing.blocks[0]).splitlines()
    assert rows[1] == "flights[2]  number HA1, date 2027-05-20, seat 1A" and rows[-1] == "passenger  name Mia, bags 2"
    assert len(rows) == 13 and not listing.cut


def test_an_edit_within_a_record_shows_every_field_that_changed():
    rows = listed({"to": {"name": "Mia", "iban": "B"}}, {"to": {"name": "Mia", "iban": "A", "bank": "X"}})
    assert rows == ["to  name Mia, iban A → B, bank X → removed"]


def test_each_vote_stands_under_its_stage():
    story = Story(Words()).gated(ev.Stage(reviewers=["@security"], quorum=2)).voted(DAN)
    passed, waiting = shown(story).splitlines()[-2:]
    assert passed.startswith("✅ Stage 1: approved by") and "Stage 2 of 2" in waiting and "0 of 2" in waiting
    status = read(status_message(story.shown, {}).blocks).shown
    assert "Stage 1: approved by" in status and "so far" not in status
    assert shown(story.voted(ADA)).splitlines()[-1].startswith("Approved so far by")


def test_a_workflows_question_is_quoted_within_a_sentence():
    story = Story(Words(), kind="approve").gated(prompt="Was this needed?").voted(ADA)
    receipt = receipts.receipt([story.shown_wait], ADA, revised=False)
    assert read([section(receipt.text)]).shown.startswith("✅ You approved the request “Was this needed?”.")


def test_a_duration_is_put_in_words_and_edited_as_hours():
    assert listed({"for": "PT2H30M"}) == ["for  PT2H30M (2 hours 30 minutes)"]
    form = form_of({"type": "string", "format": "duration"}, current={"a": "PT2H30M"})
    assert form.blocks()[0]["element"]["initial_value"] == "02:30"
    assert (submitted(form), submitted(form, a="03:00")) == ({}, {"a": "PT3H"})


@pytest.mark.parametrize(("typed", "kept"), [("200.5", "200.50"), ("200", "200.00"), ("0.125", "0.125")])
def test_an_edited_amount_keeps_its_decimals(typed, kept):
    form = form_of({"anyOf": [{"type": "number"}, {"type": "string"}]}, current={"a": "349.00"})
    assert submitted(form, a=typed) == {"a": kept}


def test_an_optional_choice_can_be_cleared():
    optional = {"anyOf": [{"enum": ["x", "y"]}, {"type": "null"}]}
    assert submitted(form_of(optional, current={"a": "x"}), a="(none)") == {"a": None}
    assert submitted(form_of({"enum": ["x", "y"]}, current={}), a="(none)") == {}
    assert "(none)" not in str(Form({"enum": ["x", "y"]}).blocks())


def test_a_date_that_may_begin_with_its_year_is_asked_again():
    with pytest.raises(dates.Unclear, match="27 January 2015 or 15 January 2027"):
        dates.read("27-01-15", date(2027, 1, 1))


@pytest.mark.parametrize(
    ("typed", "rest", "values"),
    [
        ("what=Taxi to the fair amount=12", "", {"what": "Taxi to the fair", "amount": "12"}),
        ("please what=“a b=c” now", "please now", {"what": "a b=c"}),
        ("Taxi", "Taxi", {}),
    ],
)
def test_values_are_read_as_they_are_typed_after_a_command(typed, rest, values):
    assert typed_text.assignments(typed) == (rest, values)


def test_no_button_that_acts_takes_the_place_of_another(told):
    def places(blocks):
        rows = [block["elements"] for block in blocks if block["type"] == "actions"]
        beside = {"heading": blocks[0]["accessory"]["action_id"]} if "accessory" in blocks[0] else {}
        return beside | {number: one["action_id"] for row in rows for number, one in enumerate(row)}

    going, paused, failed = (places(status_message(told[n].shown, {}).blocks) for n in ("running", "pause", "failed"))
    assert going == {"heading": "pause", 0: "cancel"}
    assert (paused, failed) == ({0: "cancel", 1: "resume", 2: "instruct"}, {0: "cancel", 1: "retry"})
    allowing = card(told["allowing"].shown_wait, {}, Scene(now=told["allowing"].now))
    assert places(allowing.blocks) == {0: "show_all", 1: "stop_allowing"}


def test_a_copy_on_home_links_to_where_its_file_is(told):
    blocks = card(told["with a file"].shown_wait, {}, Scene(at_home=True, links={1: "https://slack.test/p1"})).blocks
    assert "<https://slack.test/p1|the thread of the card>" in str(blocks)


def test_a_call_is_named_without_ids():
    story = Story(Words(arguments={"grant": "3f9a1c0b7d2e4a68", "person": MAYA})).gated()
    story.run.requester = type(story.run.requester)(MAYA, "Maya")
    assert "refund (Maya)" in read(status_message(story.shown, {}).blocks).shown
    assert "3f9a1c0b7d2e4a68" in shown(story) and "UMAYA (Maya)" in shown(story)


@pytest.mark.parametrize(("by", "who"), [(f"admin:{ADA}", f"<@{ADA}>"), ("operator:sam", "An operator")])
def test_an_early_clean_up_names_who_asked_for_it_and_no_id(told, by, who):
    run, end = told["done"].shown, notices.CallEnd("revoke", "ok", True, "")
    message = notices.cleaned_up(run, end, {"grant": run.id}, early=True, by=by)
    assert f"{who} asked for it early" in message.text and run.id not in str(message.blocks)
