import pytest
from signoff.cards.kit.arguments import MOST_LINES, Listing, spelled
from signoff.cards.kit.blocks import plain


def listed(arguments, before=None):
    return plain(Listing(arguments, before).blocks[0]).splitlines()


def test_nested_values_read_as_rows_and_not_as_json():
    arguments = {"to": ["a", "b"], "lines": [{"sku": "X", "count": 2}], "note": "", "coupon": None, "gift": False}
    assert listed(arguments) == [
        "to  a, b",
        "lines[1]  sku X, count 2",
        "note  empty",
        "coupon  none",
        "gift  false",
    ]
    assert not Listing(arguments).cut


@pytest.mark.parametrize(
    "filler", ["x" * 50_000, "\n" * 500 + "x", list(range(500)), {str(n): "y" * 900 for n in range(99)}], ids=type
)
@pytest.mark.parametrize("nested", [False, True])
def test_one_large_value_cannot_push_another_off_the_card(filler, nested):
    arguments = {"memo": filler, "amount": 9000}
    listing = Listing({"payment": arguments} if nested else arguments)
    assert "amount  9000" in plain(listing.blocks[0])


def test_an_edit_far_down_a_long_list_is_shown():
    rows = listed({"ids": [*range(99), 1000]}, {"ids": list(range(100))})
    assert "ids[100]  99 → 1000" in rows and rows[-1] == "✂ Cut: 80 more values"


@pytest.mark.parametrize(
    ("before", "after", "row"),
    [
        ({"a": 1}, {"a": True}, "a  1 → true"),
        ({}, {"a": "x"}, "a  nothing → x"),
        ({"a": "x"}, {}, "a  x → removed"),
        ({"a": None}, {"a": ""}, "a  none → empty"),
        ({"a": ["x", "y"]}, {"a": ["x"]}, "a  x, y → x"),
    ],
)
def test_an_edit_shows_before_and_after(before, after, row):
    assert listed(after, before) == [row]


@pytest.mark.parametrize(
    ("arguments", "before"),
    [
        ({"a": "x" * 1001}, None),
        ({"a": "x\n" * MOST_LINES + "end"}, None),
        ({"k" * 81: 1}, None),
        ({"a": "short"}, {"a": "x" * 81}),
        ({str(n): n for n in range(21)}, None),
    ],
)
def test_whatever_is_left_out_counts_as_cut(arguments, before):
    assert Listing(arguments, before).cut


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        (" admin\t", "␣admin⇥"),
        ("  ", "␣␣"),
        ("ok\n", "ok⏎"),
        ("a\u00a0b", "a⟨U+00A0⟩b"),
        ("a\rb\x1b[2K", "a⟨U+000D⟩b⟨U+001B⟩[2K"),
        ("\u2066x\u2069\U000e0041", "⟨U+2066⟩x⟨U+2069⟩⟨U+E0041⟩"),
        ("pay\u3164\ufe0f", "pay⟨U+3164⟩⟨U+FE0F⟩"),
        ("Zoë 東京 שלום", "Zoë 東京 שלום"),
    ],
)
def test_what_would_go_unseen_is_spelled_out(value, shown):
    assert listed({"a": value}) == [f"a  {shown}"]
    assert spelled({"a": value}) == f"a: {shown}"


def test_a_key_or_a_value_cannot_pose_as_another_row():
    arguments = {"a": {"b": 1}, "a.b": 2, "c\namount": 3, "d": "x\namount: 4"}
    assert spelled(arguments).splitlines() == ["a.b: 1", '"a.b": 2', '"c\\namount": 3', "d: x", "    amount: 4"]
