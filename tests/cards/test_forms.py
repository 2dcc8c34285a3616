from datetime import datetime, time, timedelta

import pytest
from pydantic import TypeAdapter
from signoff.agent.core.errors import Invalid
from signoff.agent.core.redaction import MASK
from signoff.bot.commands.doctor.sample_runs import Claim
from signoff.cards.kit.schema_form import Form
from signoff.sandbox.markup import Markup
from signoff.sandbox.records import View
from signoff.sandbox.views import fill


def submitted(form, **typed):
    """What Slack would send for the form with these fields changed."""
    view = View(id="V", hash="", user="U", source={}, blocks=form.blocks(), markup=Markup())
    return fill(view, typed)[0]


def form_of(schema, **options):
    return Form({"type": "object", "properties": {"a": schema}}, **options)


@pytest.mark.parametrize(
    ("kind", "example", "value"),
    [
        (datetime, "2031-05-04 09:30", datetime.fromisoformat("2031-05-04T09:30")),
        (time, "09:30", time(9, 30)),
        (timedelta, "02:30", timedelta(minutes=150)),
        (timedelta, "3 days", timedelta(days=3)),
    ],
)
def test_a_time_or_duration_comes_with_an_example_that_works(kind, example, value):
    form = form_of(TypeAdapter(kind).json_schema())
    assert example in form.blocks()[0]["hint"]["text"]
    assert TypeAdapter(kind).validate_python(form.read(submitted(form, a=example))["a"]) == value


def test_each_type_gets_the_input_that_suits_it():
    inputs = {block["block_id"]: block["element"]["type"] for block in Form(Claim.model_json_schema()).blocks()}
    assert inputs == {
        "purpose": "plain_text_input",
        "amount": "number_input",
        "nights": "number_input",
        "spent_on": "datepicker",
        "billable": "radio_buttons",
        "team": "static_select",
        "receipts": "multi_static_select",
        "card_number": "plain_text_input",
        "split": "plain_text_input",
    }


def test_false_and_zero_are_answers_and_a_decimal_stays_exact():
    form = Form(Claim.model_json_schema())
    typed = {"amount": "0.10", "nights": "0", "spent_on": "2030-01-02", "billable": "No", "team": "Legal"}
    claim = Claim.model_validate(form.read(submitted(form, purpose="Taxi", **typed)))
    assert (claim.purpose, str(claim.amount), claim.nights, claim.billable) == ("Taxi", "0.10", 0, False)
    assert (claim.receipts, claim.card_number) == ([], None)


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"type": "string"}, " two\nlines "),
        ({"type": "number"}, 1e-9),
        ({"type": "integer"}, 10**30),
        ({"type": "array", "items": {"enum": ["x", "y"]}}, ["y", "x", "y"]),
        ({"enum": [0, False, ""]}, False),
        ({"type": ["string", "null"]}, None),
        ({"anyOf": [{"enum": ["x"]}, {"type": "null"}]}, None),
        ({"type": "string", "format": "password"}, MASK),
        ({"type": "integer"}, MASK),
        (True, {"any": [1.0]}),
    ],
)
def test_a_field_that_is_left_alone_is_no_change(schema, value):
    form = form_of(schema, current={"a": value})
    assert len(form.fields) == 1 and MASK not in str(form.blocks())
    assert form.read(submitted(form)) == {}


@pytest.mark.parametrize("value", ["x" * 3001, f"Yours is {MASK}", {"password": MASK}])
def test_what_a_field_could_not_hold_or_must_not_show_is_left_unchanged(value):
    form = form_of({"type": "string" if isinstance(value, str) else "object"}, current={"a": value})
    assert form.fields == [] and "left unchanged: `a`" in str(form.blocks())


def test_a_type_that_may_be_null_is_still_its_own_kind_of_field():
    form = form_of({"type": ["string", "null"]}, current={"a": "x"})
    assert form.read(submitted(form, a="y")) == {"a": "y"}
    assert form.read(submitted(form, a="")) == {"a": None}


def test_a_deploy_that_changes_the_options_of_an_open_form_never_changes_the_choice():
    state = submitted(form_of({"enum": ["read", "admin"]}), a="read")
    assert form_of({"enum": ["admin", "read"]}).read(state) == {"a": "read"}
    with pytest.raises(Invalid, match="no longer on offer"):
        form_of({"enum": ["admin"]}).read(state)


def test_a_problem_with_no_field_of_its_own_goes_beside_the_first():
    assert form_of({"type": "string"}).errors(Invalid({"b": "too late"})) == {"a": "b: too late"}


@pytest.mark.parametrize(
    ("value", "kind"), [("2027-01-05", "datepicker"), ("2027-01-05T00:00:00Z", "plain_text_input")]
)
def test_a_date_that_a_picker_cannot_start_with_gets_a_text_field(value, kind):
    [block] = form_of({"type": "string", "format": "date"}, current={"a": value}).blocks()
    assert block["element"]["type"] == kind
