"""The value of a button or a form. Its format must stay readable, since cards already posted carry it."""

from typing import NamedTuple, Self


class Ref(NamedTuple):
    """What a button or a form is about. Nothing else is trusted from either."""

    run: str
    wait: int = 0
    revision: int = 0
    # For a batch: what its waits had in common, and those of them that are meant. `wait` is the first of those.
    like: str = ""
    items: tuple[int, ...] = ()

    def __str__(self) -> str:
        batch = f":{self.like}:{'.'.join(map(str, self.items))}" if self.items else ""
        return f"{self.run}:{self.wait}:{self.revision}{batch}"

    @classmethod
    def parse(cls, value: str) -> Self:
        run, wait, revision, *batch = value.split(":")
        like, items = batch or ("", "")
        return cls(run, int(wait), int(revision), like, tuple(int(item) for item in items.split(".") if item))
