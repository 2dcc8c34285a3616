"""Links go where the model meant, and marks that it meant as formatting are not shown, in any language."""

import pytest
from signoff.cards.kit.blocks import plain
from signoff.cards.kit.markdown import render as markdown
from signoff.sandbox.blockkit import checked_blocks
from signoff.sandbox.markup import walk

A = "https://example.com/a"


def rendered(text, render=markdown.messages):
    [block] = render(text)
    checked_blocks([block])
    return plain(block), [node["url"] for node in walk(block) if node.get("type") == "link"]


@pytest.mark.parametrize("render", [markdown.messages, markdown.literal])
@pytest.mark.parametrize(
    ("before", "address", "after"),
    [
        ("See ", "https://example.com/Mercury_(planet)", "."),
        ("(see ", "https://example.com/Mercury_(planet)", ")"),
        ("(", A, "), then"),
        ('"', A, '"'),
        ("", A, ": it is down"),
        ("Is it ", f"{A}?b=1&copy=2#c", "?"),
        ("", "https://example.com/pkg/__init__.py", ""),
        ("", "https://example.com/a*b*c", ""),
        ("", "http://localhost:8080/a", "!"),
        ("", "HTTPS://example.com/A", ""),
        ("详见", A, "。然后重试"),
        ("（", A, "）を見て"),
        ("詳細は", A, "を参照"),
        ("", "https://example.com", "에서 확인"),
        ("ดูที่", A, "ครับ"),
        ("«", A, "»"),
        ("„", A, "“"),
        ("‘", A, "’"),
        ("انظر ", A, "، ثم"),
        ("देखें ", A, "।"),
    ],
)
def test_a_bare_address_ends_where_the_sentence_goes_on(render, before, address, after):
    assert rendered(before + address + after, render) == (before + address + after, [address])


@pytest.mark.parametrize(
    ("text", "shown", "links"),
    [
        (f"<{A}|Runbook>", "Runbook", [A]),
        (f"<{A}\\|The run book>.", "The run book.", [A]),
        (f"<{A}?b=1&amp;c=2|手順書>を見て", "手順書を見て", [f"{A}?b=1&c=2"]),
        ("<mailto:ada@example.com|Ada>", "Ada", ["mailto:ada@example.com"]),
        (f"<{A}>", A, [A]),
        (f"See **<{A}**> or *<{A}*>", f"See {A} or {A}", [A, A]),
        (f"**{A}**, _{A}_, ~~{A}~~", f"{A}, {A}, {A}", [A] * 3),
        (f"**{A}**を見て", f"{A}を見て", [A]),
        (f"[{A}/b]({A})", f"{A}/b", [A]),
        (f"`<{A}|x> :tada: <br>`", f"<{A}|x> :tada: <br>", []),
        ("https://example.com/wiki/JR東", "https://example.com/wiki/JR東", ["https://example.com/wiki/JR%E6%9D%B1"]),
        ("<javascript:alert(1)|Click> <!channel|all>", "<javascript:alert(1)|Click> <!channel|all>", []),
        (f"{A}/{'x' * 2000}", f"{A}/{'x' * 2000}", []),
        ("main.py and README.md", "main.py and README.md", []),
        ("Done :tada: :+1::white_check_mark: 完了:tada:", "Done 🎉 👍✅ 完了🎉", []),
        ("10:100:20 a:b:c std::x::y :no_such_emoji:", "10:100:20 a:b:c std::x::y :no_such_emoji:", []),
        ("a<br>b<BR/>c<br />\nd", "a\nb\nc\nd", []),
        ("**注意：**这是「**重要**」的", "注意：这是「重要」的", []),
        ("k|v\n-|-\na<br>bb|:tada:\nc|d", "k   v\n──  ──\na   🎉\nbb\nc   d", []),
        (f"k|v\n-|-\n<{A}|Book>|[b]({A}/b)", "k     v\n────  ─\nBook  b", [A, f"{A}/b"]),
        ("名前|v\n-|-\na|b", "名前  v\n────  ─\na     b", []),
    ],
    ids=range(21),
)
def test_marks_become_what_they_stand_for(text, shown, links):
    assert rendered(text) == (shown, links)
