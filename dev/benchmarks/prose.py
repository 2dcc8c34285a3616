"""Conversations, the same on every run.

Made-up prose has few words, and so compresses far better than what people write. Measures of size use real prose: that
of the language reference, which comes with Python.
"""

import functools
import random
from pydoc_data.topics import topics

MESSAGE_CHARS = 400
_WORDS = """
the parcel order refund customer depot courier invoice address payment card bank week Monday Friday morning
arrived left waited charged returned replaced promised checked called wrote asked paid cancelled shipped opened
damaged late wrong missing second blue large cheap careful sorry happy unclear urgent original separate
and but because although after before while until since if when so with without from to for about under over
I we you they she he it my our your their this that these another every some no any twice again already never
kettle jacket lamp charger boots desk blanket camera label receipt warehouse driver neighbour voucher warranty
was were is has had will would could should must may not yet still only really perhaps today yesterday café
"""
_VOCABULARY: list[str] = list(_WORDS.split())


def paragraph(seed: object) -> str:
    chance, text = random.Random(str(seed)), ""
    while len(text) < MESSAGE_CHARS:
        words = chance.choices(_VOCABULARY, k=chance.randint(5, 16))
        words.insert(chance.randrange(1, len(words)), f"A-{chance.randrange(10_000)}")
        text += " ".join(words).capitalize() + chance.choice([". ", ". ", "? ", ".\n"])
    return text[: MESSAGE_CHARS - 1] + "."


def history(messages: int, seed: object = "") -> list[dict[str, str]]:
    return [{"role": ("user", "assistant")[n % 2], "content": paragraph((seed, n))} for n in range(messages)]


@functools.cache
def _reference() -> list[str]:
    """Its paragraphs, once each, without the code and tables."""
    paragraphs = (" ".join(one.split()) for topic in topics.values() for one in topic.split("\n\n"))
    return [
        one for one in dict.fromkeys(paragraphs) if one.endswith(".") and sum(map(str.isalpha, one)) > 0.7 * len(one)
    ]


def excerpt(seed: int, chars: int) -> str:
    """Real paragraphs, in an order of its own."""
    return "\n".join(random.Random(seed).sample(_reference(), len(_reference())))[:chars]


def real_history(messages: int) -> list[dict[str, str]]:
    """One text, cut into messages, so that no passage is repeated."""
    text = excerpt(0, messages * MESSAGE_CHARS)
    assert len(text) == messages * MESSAGE_CHARS, "There is not that much prose"
    return [
        {"role": ("user", "assistant")[n % 2], "content": text[n * MESSAGE_CHARS : (n + 1) * MESSAGE_CHARS]}
        for n in range(messages)
    ]
