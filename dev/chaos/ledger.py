"""The record of what replicas really did, kept outside the bot, and the traps that stop one at an exact point."""

import os
import signal
import time
from math import inf
from pathlib import Path
from typing import Literal

from pydantic import BaseModel


class Entry(BaseModel):
    kind: Literal["effect", "revoked", "took", "wrote", "trapped", "woke"]
    pid: int = 0
    at: float = 0
    # For an effect: its arguments.
    item: str = ""
    amount: int = 0
    call: str = ""
    # For a lease taken, or a write made under it: the run's version just afterwards.
    run: str = ""
    lease: str = ""
    version: int = 0
    point: str = ""


class Ledger:
    """One file that every process appends whole lines to, so that kill -9 loses none."""

    def __init__(self, folder: Path) -> None:
        self._path, self._traps = folder / "ledger.jsonl", folder / "traps"
        self._traps.mkdir(exist_ok=True)
        self._path.touch()
        self._entries: list[Entry] = []
        self._effects: dict[str, list[Entry]] = {}
        self._read = 0

    def add(self, entry: Entry) -> None:
        entry.pid, entry.at = os.getpid(), time.time()
        with self._path.open("ab", buffering=0) as file:
            file.write(entry.model_dump_json(exclude_defaults=True).encode() + b"\n")

    def entries(self) -> list[Entry]:
        with self._path.open("rb") as file:
            file.seek(self._read)
            *lines, _ = file.read().split(b"\n")
        for line in lines:
            self._read += len(line) + 1
            # A line that straddles two pages can be cut short by a kill. The next one then follows its stump.
            self._entries.append(entry := Entry.model_validate_json(line[line.rindex(b"{") :]))
            if entry.kind == "effect":
                self._effects.setdefault(entry.item, []).append(entry)
        return self._entries

    def effects(self, item: str) -> list[Entry]:
        self.entries()
        return self._effects.get(item, [])

    @property
    def deploys(self) -> int:
        return len(list(self._traps.glob("deploy *")))

    def count_deploy(self) -> None:
        self.arm(f"deploy {self.deploys}")

    @property
    def last_time(self) -> float:
        """The schedule has no time after this one."""
        try:
            return (self._traps / "last time").stat().st_mtime
        except FileNotFoundError:
            return inf

    def end_schedule(self) -> None:
        self.arm("last time")

    def arm(self, point: str) -> None:
        (self._traps / point).touch()

    def disarm(self, point: str) -> bool:
        """True for only one caller, however many reach an armed point at once."""
        try:
            (self._traps / point).unlink()
        except FileNotFoundError:
            return False
        return True

    def springs(self, point: str, run: str = "", call: str = "") -> bool:
        if sprung := self.disarm(point):
            self.add(Entry(kind="trapped", point=point, run=run, call=call))
        return sprung

    def reach(self, point: str, run: str = "", call: str = "") -> None:
        """Stop this process if the point is armed. The suite then kills it, or lets it go on later."""
        if self.springs(point, run, call):
            signal.raise_signal(signal.SIGSTOP)
            self.add(Entry(kind="woke", point=point, run=run, call=call))
