"""What a measure finds, and the file that keeps the latest result of each."""

import os
import platform
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter


@dataclass
class Row:
    measure: str
    figure: str
    target: str = ""
    # None where there is no target.
    met: bool | None = None
    # The numbers behind the figure.
    data: dict[str, Any] = field(default_factory=dict[str, Any])

    @property
    def verdict(self) -> str:
        return {True: "met", False: "missed", None: ""}[self.met]


class Result(BaseModel):
    rows: list[Row]
    quick: bool
    machine: str
    # The load average when it began.
    load: float


_RESULTS = TypeAdapter(dict[str, Result])


def load(file: Path) -> dict[str, Result]:
    return _RESULTS.validate_json(file.read_bytes()) if file.exists() else {}


def save(file: Path, name: str, result: Result) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(_RESULTS.dump_json(load(file) | {name: result}, indent=1))


def machine(redis_version: str) -> str:
    system = f"{platform.system()} {platform.machine()}"
    return f"{system} with {os.cpu_count()} cores, Python {platform.python_version()} and Redis {redis_version}"
