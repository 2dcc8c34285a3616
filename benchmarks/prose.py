"""Made-up conversations: varied prose, the same on every run."""

import random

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
