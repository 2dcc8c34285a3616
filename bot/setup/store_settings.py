"""Only the settings that say where the store is, for the emergency stop. No mistake in another setting stops it."""

import io
import os
from pathlib import Path
from typing import Any

from dotenv import dotenv_values
from dotenv.parser import parse_stream
from pydantic import ValidationError

from .errors import SetupError
from .settings import Settings, load_env_file

_WHERE = ("REDIS_URL", "SIGNOFF_NAMESPACE", "SIGNOFF_DATA_DIR")
_NEEDED = (*_WHERE, "SIGNOFF_REDIS_REPLICAS")


def load_store_settings(**overrides: Any) -> Settings:
    """As `load_settings`, with every other setting at its default."""
    try:
        load_env_file()
    except SetupError as error:
        _load_sound_lines(Path(".env"), error)
    others = {name: field for name, field in Settings.model_fields.items() if name.upper() not in _NEEDED}
    given: dict[str, Any] = {name: field.default for name, field in others.items()} | overrides
    try:
        return Settings(**given)
    except ValidationError as error:
        for found in error.errors():
            if (name := str(found["loc"][0]).upper()) in _WHERE:
                raise SetupError(f"{name} is wrong: {found['msg'].removeprefix('Value error, ')}.") from None
    # Only the number of replicas is wrong, so those that Redis lists are asked to confirm.
    given["signoff_redis_replicas"] = None
    return Settings(**given)


def _load_sound_lines(path: Path, problem: SetupError) -> None:
    """Pass over the lines that are not NAME=value. Raises `problem` if one of them may say where the store is."""
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        raise problem from None
    # Each line is parsed by itself, since a quote that is left open would take in the lines after it.
    lines = text.splitlines()
    broken = [line for line in lines if any(binding.error for binding in parse_stream(io.StringIO(line)))]
    values = dotenv_values(stream=io.StringIO("\n".join(line for line in lines if line not in broken)))
    broken += [name for name, value in values.items() if value is None]
    if "\0" in text or any(name in line and not os.environ.get(name) for name in _WHERE for line in broken):
        raise problem
    os.environ.update({name: value for name in _NEEDED if (value := values.get(name)) and not os.environ.get(name)})
