"""Arguments are validated first, and policy, wait and tool all get the same values."""

import enum
import json
import uuid
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Annotated, Any, Literal

import pytest
from harness import play
from in_memory import approved, only, results
from pydantic import AfterValidator, BaseModel, Field, SecretStr
from signoff.agent import Agent, Approval, tool
from signoff.agent.core.errors import Invalid
from signoff.agent.core.views import MaskedWait
from signoff.sandbox import Call, Raw


class Colour(enum.Enum):
    RED = "red"


@dataclass
class Line:
    sku: str
    count: int = 1


class Mail(BaseModel):
    sender: str = Field(alias="from")
    urgent: bool = False


class Login(BaseModel):
    password: SecretStr


class Hidden(BaseModel):
    role: str = Field("user", exclude=True)


Cents = Annotated[int, AfterValidator(lambda amount: amount * 100)]


def taking(kind, ran, **options):
    def act(value):
        ran.append(value)

    act.__annotations__["value"] = kind
    return Agent("shop", tools=[tool(**options)(act)])


@pytest.mark.parametrize(
    ("kind", "sent", "shown", "given"),
    [
        (int, "100", 100, 100),
        (Decimal, "19.90", "19.90", Decimal("19.90")),
        (Decimal, 0.1, "0.1", Decimal("0.1")),
        (int, 10**30, 10**30, 10**30),
        (bool, False, False, False),
        (str, "naïve 🙂\x00", "naïve 🙂\x00", "naïve 🙂\x00"),
        (date, "2030-01-02", "2030-01-02", date(2030, 1, 2)),
        (datetime, "2030-01-02T03:04:00Z", "2030-01-02T03:04:00Z", datetime(2030, 1, 2, 3, 4, tzinfo=UTC)),
        (timedelta, 7200, "PT2H", timedelta(hours=2)),
        (Colour, "red", "red", Colour.RED),
        (set[int], [2, 1, 2], [1, 2], {1, 2}),
        (dict[int, str], {"1": "a"}, {"1": "a"}, {1: "a"}),
        (list[Line], [{"sku": "a"}], [{"sku": "a", "count": 1}], [Line("a")]),
        (Mail, {"from": "a"}, {"from": "a", "urgent": False}, Mail.model_validate({"from": "a"})),
        (SecretStr, "hunter22", "hunter22", SecretStr("hunter22")),
        (Login, {"password": "hunter22"}, {"password": "hunter22"}, Login(password=SecretStr("hunter22"))),
    ],
)
async def test_policy_wait_and_tool_get_the_same_values_across_a_restart(model, ran, kind, sent, shown, given):
    judged = []
    agent = taking(kind, ran, approval=Approval(when=lambda value: judged.append(value) or True))
    model.script = play(Call("act", value=sent))
    run = await agent.run("Go")
    assert only(run).arguments == {"value": shown}
    await approved(agent, run)
    assert ran == judged[:1] == [given]


async def test_defaults_are_filled_in_once(model, ran):
    @tool(approval=True)
    def pay(key: Annotated[uuid.UUID, Field(default_factory=uuid.uuid4)], currency: str = "EUR"):
        ran.append({"key": str(key), "currency": currency})

    agent = Agent("shop", tools=[pay])
    model.script = play(Call("pay"))
    run = await agent.run("Pay")
    await approved(agent, run)
    assert ran == [only(run).arguments]


@pytest.mark.parametrize(("kind", "sent"), [(Cents, 5), (Hidden, {"role": "admin"})])
async def test_arguments_that_do_not_load_back_equal_fail_before_any_wait(model, ran, kind, sent):
    model.script = play(Call("act", value=sent))
    run = await taking(kind, ran, approval=True).run("Go")
    assert (run.waits, ran) == ([], [])
    assert "its arguments change when they are stored" in results(model)[0]


async def test_an_ungated_call_is_validated_only_once(model, ran):
    model.script = play(Call("act", value=5))
    await taking(Cents, ran).run("Go")
    assert ran == [500]


@pytest.mark.parametrize(
    ("kind", "arguments", "problem"),
    [
        (int, "{}", "value: Field required"),
        (int, '{"value": "many"}', "value: Input should be a valid integer"),
        (int, '{"value": 1, "approved": true}', "approved: Extra inputs"),
        (int, '{"value": 1', "not valid JSON"),
        (int, "[1]", "must be a JSON object"),
        (Literal["a"], '{"value": "b"}', "value: Input should be 'a'"),
        (float, '{"value": NaN}', "not valid JSON"),
        (float, '{"value": "nan"}', "finite"),
        (Decimal, '{"value": "Infinity"}', "finite"),
        (dict[str, list[float]], '{"value": {"a": ["-inf"]}}', "finite"),
        (Any, '{"value": [1e999]}', "finite"),
        (Any, '{"value": %s}' % ("[" * 198 + "]" * 198), "nested more than 64 deep"),
        (str, json.dumps({"value": "x" * 100_000}), "over 100,000"),
        (Annotated[int, AfterValidator(lambda value: 1 / 0)], '{"value": 1}', "a validator failed"),
    ],
    ids=lambda value: str(value)[:24],
)
async def test_invalid_arguments_go_back_to_the_model(model, ran, kind, arguments, problem):
    call = {"id": "a", "type": "function", "function": {"name": "act", "arguments": arguments}}
    model.script = play(Raw({"choices": [{"message": {"tool_calls": [call]}}]}))
    run = await taking(kind, ran, approval=True).run("Go")
    assert (run.status, ran) == ("done", [])
    assert problem in results(model)[0]


async def test_secrets_are_masked_where_people_look(model, ran):
    model.script = play(Call("act", value={"password": "hunter22"}))
    head = (await taking(Login, ran, approval=True).run("Go")).head
    assert "hunter22" not in MaskedWait(head, head.open_waits[0]).listed().model_dump_json()


async def test_a_callback_cannot_change_what_the_tool_gets(model, ran):
    model.script = play(Call("act", value=[1]))
    await taking(list[int], ran, approval=Approval(when=lambda value: bool(value.append(2)))).run("Go")
    assert ran == [[1]]


async def test_the_schema_comes_from_annotations_and_the_docstring(model, ran):
    @tool
    def search(schema: str, copy: Annotated[int, Field(gt=0, description="How many")] = 5, _since: date | None = None):
        """Find orders.

        Args:
            schema: Where to look.
        """
        ran.append((schema, copy, _since))

    model.script = play(Call("search", schema="shop"))
    await Agent("shop", tools=[search]).run("Go")
    function = model.requests[0].body["tools"][0]["function"]
    fields = function["parameters"]["properties"]
    assert (function["description"], function["parameters"]["required"]) == ("Find orders.", ["schema"])
    descriptions = [field.get("description") for field in fields.values()]
    assert descriptions == ["Where to look.", "How many (exclusiveMinimum: 0)", None]
    assert ran == [("shop", 5, None)]


async def test_an_optional_parameter_keeps_its_field_settings(model, ran):
    @tool
    def send(sender: Annotated[str | None, Field(alias="from", description="Who")] = None):
        ran.append(sender)

    model.script = play(Call("send", **{"from": "a"}), Call("send"))
    await Agent("shop", tools=[send]).run("Go")
    assert (ran, send.parameters.schema["properties"]["from"]["description"]) == (["a", None], "Who")


def test_a_refused_value_comes_with_plain_advice_unless_the_words_are_the_developers():
    def even(number):
        raise ValueError("must be even")

    @tool
    def book(day: date, seats: list[int], rooms: Annotated[int, AfterValidator(even)]): ...

    with pytest.raises(Invalid) as raised:
        book.parameters.check('{"day": "soon", "seats": [1, "x"], "rooms": 3}')
    assert raised.value.advice == {
        "day": "Enter a date as year-month-day, such as 2031-05-04.",
        "seats": "1: Enter a whole number, such as 12.",
        "rooms": "must be even",
    }
    assert "valid date" in raised.value.problems["day"]
