import pytest
from signoff.bot.commands.doctor import sample_cards
from signoff.bot.commands.doctor.sample_runs import Story, Words, stories
from signoff.cards.wait import card as waits
from signoff.sandbox.markup import Markup
from signoff.sandbox.records import Surface


def read(message):
    return Surface(blocks=[block | {"block_id": "b"} for block in message.blocks], markup=Markup())


@pytest.fixture(scope="module")
def cards():
    return {name: read(card) for name, card in sample_cards.cards(stories(Words())).items()}


@pytest.mark.parametrize(
    ("state", "buttons"),
    [
        ("approval", ["Approve", "Reject", "Ask"]),
        ("with a preview", ["Approve", "Reject", "Edit", "Ask"]),
        ("cut", ["Approve", "Reject", "Ask", "Show all"]),
        ("review", ["Approve", "Send back", "Reject", "Ask"]),
        ("doubt", ["It ran", "Run again", "Give up", "Ask"]),
        ("choices", ["Home", "Office", "Pick-up point"]),
        ("form", ["Answer"]),
    ],
)
def test_an_open_card_offers_what_can_be_done(cards, state, buttons):
    assert cards[state].buttons == buttons


@pytest.mark.parametrize(
    ("state", "verdict", "fate"),
    [
        ("running", "Approved by", "It is running."),
        ("ran", "Approved by", "It ran."),
        ("call failed", "Approved by", "It failed"),
        ("call failed part of the way", "Approved by", "may have taken effect"),
        ("cancelled while lost", "Withdrawn by", "Nobody knows"),
        ("overtaken", "Approved by", "new message during the review"),
        ("rejected", "Rejected by", "It did not run."),
        ("expired", "Expired", "It did not run."),
        ("withdrawn", "Withdrawn by", "It did not run."),
        ("it ran", "Settled by", "It ran."),
        ("given up", "Given up by", "Nobody knows"),
    ],
)
def test_a_settled_card_opens_with_who_decided_and_what_came_of_it(cards, state, verdict, fate):
    first, second, *_, last = cards[state].shown.splitlines()
    assert verdict in first and fate in second and "Jan 15" in last
    assert cards[state].buttons == []


def test_no_card_holds_json(cards):
    assert [name for name, card in cards.items() if set(card.shown) & set('{}"')] == []


def test_an_agents_words_cannot_push_the_buttons_away_from_the_arguments():
    words = Words(why="Safe." + "\n" * 400 + "amount  1.00\n" * 30)
    card = waits.card(Story(words).gated().shown_wait, {})
    assert len(read(card).shown.splitlines()) < 20
