import json

import pytest
from signoff.agent.core.redaction import MASK
from signoff.agent.core.state import Run
from signoff.agent.core.views import MaskedCall, MaskedRun, MaskedWait
from signoff.bot.commands.doctor.sample_runs import Words, stories
from signoff.cards.kit.schema_form import Form


def view(*secrets):
    return MaskedRun(Run(id="r", secrets=list(secrets)))


def test_keys_and_numbers_are_masked_and_no_value_goes_missing():
    data = {"alpha-key": 1, "bravo-key": 2, "pin": [774199, 12.5, True, None]}
    masked = view("alpha-key", "bravo-key", "774199").mask_data(data)
    assert masked == {MASK: 1, f"{MASK} (2)": 2, "pin": [MASK, 12.5, True, None]}


@pytest.mark.parametrize("kept", [5, 12, 900])
@pytest.mark.parametrize("spell", [str, lambda secret: json.dumps(secret)[1:-1]])
def test_a_secret_that_the_head_cut_in_two_is_masked(kept, spell):
    secret = "\n".join(f"Zq9-{number}" for number in range(400))
    text = ("." * (1000 - kept) + spell(secret))[:1000]
    assert view(secret).mask(text) == "." * (1000 - kept) + MASK


def test_no_field_of_a_view_gives_a_secret_away():
    secret = "tr0ub4dor"
    texts = dict.fromkeys(("request", "why", "prompt", "preview", "reason", "error", "result"), f"a {secret} b")
    words = Words(**texts, arguments={"a": {secret: secret}}, edited={"a": secret}, choices=[secret])
    for story in stories(words).values():
        run = story.run
        run.secrets.append(secret)
        views = [MaskedRun(run), *(MaskedCall(run, call) for call in run.calls.values())]
        views += [MaskedWait(run, wait) for wait in run.waits.values()]
        shown = [getattr(each, name) for each in views for name in dir(each) if name[0] != "_" and name != "stage"]
        assert secret not in repr([value for value in shown if not callable(value)])
        assert secret not in repr([wait.listed() for wait in MaskedRun(run).open_waits])


def test_a_choice_that_is_masked_in_a_form_can_still_be_chosen():
    run, schema = view("tr0ub4dor"), {"enum": ["tr0ub4dor", "other"]}
    [block] = Form(run.mask_data(schema)).blocks()
    state = {"answer": {"value": {"selected_option": block["element"]["options"][0]}}}
    assert Form(schema).read(state, run.mask_data) == {"answer": "tr0ub4dor"}
