"""Settings, from the environment or from `.env` in the working folder."""

import io
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import platformdirs
from dotenv import dotenv_values
from dotenv.parser import parse_stream
from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from ...agent.core.people import channel_name, is_id, tidy
from ...agent.core.redaction import remember
from ...agent.define.credentials import in_environment
from ...cards.kit.text import is_user
from .errors import SetupError

_SHAPES = {
    "slack_bot_token": (r"xox[be][\w.-]+", "begins with xoxb-, and is under OAuth & Permissions in the app's settings"),
    "slack_app_token": (r"xapp-[\w-]+", "begins with xapp-, and is under Basic Information in the app's settings"),
    "slack_api_url": (r"https?://\S+", "begins with https:// or http://"),
    "signoff_public_url": (r"https?://\S+", "begins with https:// or http://"),
    "redis_url": (r"(rediss?(\+sentinel|\+cluster)?|unix)://\S+", "begins with redis://, rediss:// or unix://"),
    "signoff_namespace": (r"[\w.:-]{1,64}", "has only letters, digits and _ . : -"),
    "signoff_command": (r"/[a-z0-9_-]{1,31}", "is a slash and up to 31 letters, digits, _ and -"),
}


def as_meant(setting: str, text: str) -> str:
    """A value without the spaces and quotes that came along with it, or `ValueError` if its shape is wrong."""
    value = text.strip().strip("\"'“”‘’")
    if setting == "signoff_command":
        value = "/" + value.lstrip("/").lower()
    pattern, shape = _SHAPES.get(setting, (".+", "is one line, and not empty"))
    if not re.fullmatch(pattern, value):
        raise ValueError(f"a right one {shape}")
    return value


def _expanded(folder: Path) -> Path:
    try:
        return folder.expanduser()
    except RuntimeError:
        raise ValueError("its ~ stands for no home folder") from None


def _people(given: str | list[str]) -> list[str]:
    """User ids, @groups and e-mail addresses, with commas, semicolons or spaces between them."""
    typed = re.findall(r"<[^>]*>|[^\s,;\[\]\"'“”‘’]+", given) if isinstance(given, str) else given
    entries = [entry.upper() if is_id(entry) else entry for entry in tidy(typed, "it")]
    if wrong := [entry for entry in entries if is_id(entry) and not is_user(entry)]:
        raise ValueError(f"{wrong[0].lower()!r} is no user id (U012AB3CD), @group or e-mail address")
    return entries


People = Annotated[list[str], NoDecode, BeforeValidator(_people)]
Channel = Annotated[str, AfterValidator(channel_name)]
Folder = Annotated[Path, AfterValidator(_expanded)]
_lower = BeforeValidator(lambda text: str(text).lower())


class Settings(BaseSettings):
    """The model's settings are not here: the engine reads them, so that it works by itself."""

    model_config = SettingsConfigDict(env_ignore_empty=True, allow_inf_nan=False)

    slack_bot_token: str | None = Field(None, repr=False)
    slack_app_token: str | None = Field(None, repr=False)
    slack_signing_secret: str | None = Field(None, repr=False)
    slack_api_url: str = "https://slack.com/api/"
    redis_url: str | None = Field(None, repr=False)
    signoff_redis_replicas: int | None = Field(None, ge=0, le=100)
    signoff_namespace: str = "signoff"
    signoff_approvals_channel: Channel | None = None
    signoff_ops_channel: Channel | None = None
    signoff_admins: People = []
    signoff_token_users: People = []
    signoff_audit: Annotated[Literal["gated", "all"], _lower] = "gated"
    signoff_command: str = "/signoff"
    signoff_public_url: str | None = None
    signoff_lease_seconds: float = Field(30, ge=0.5, le=3600)
    signoff_shutdown_seconds: float = Field(25, ge=0)
    signoff_retention_days: float = Field(30, gt=0)
    signoff_requests_per_minute: int = Field(120, ge=1)
    signoff_slack_pacing: bool = True
    signoff_data_dir: Folder = Field(default_factory=lambda: platformdirs.user_data_path("signoff"))
    signoff_log_level: Annotated[Literal["debug", "info", "warning", "error"], _lower] = "info"
    signoff_log_format: Annotated[Literal["auto", "json", "text"], _lower] = "auto"

    @field_validator("*", mode="before")
    @classmethod
    def _as_meant(cls, value: Any, info: ValidationInfo) -> Any:
        return as_meant(info.field_name or "", value) if isinstance(value, str) else value


def load_env_file(path: Path = Path(".env")) -> None:
    """Add the file's settings to the environment, where the agents file sees them too. The environment wins."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        if "\0" in text:
            raise UnicodeError
    except (FileNotFoundError, IsADirectoryError):
        return  # A folder of that name is usually a virtual environment.
    except UnicodeError:
        raise SetupError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise SetupError(f"{path} cannot be read: {error.strerror}.") from None
    for binding in parse_stream(io.StringIO(text)):
        if binding.error or (binding.key and binding.value is None):
            source = binding.original.string
            number = binding.original.line + source[: len(source) - len(source.lstrip())].count("\n")
            raise SetupError(f"{path}, line {number}, is not NAME=value. Check its quotes and its = sign.")
    # A parser would take the channel in NAME=#channel for a comment, and cards would silently go elsewhere.
    text = re.sub(r"(?m)(?<=_CHANNEL)([ \t]*=[ \t]*)(#[\w.-]+)(?=[ \t]*$|[ \t]+#)", r'\1"\2"', text)
    given = dotenv_values(stream=io.StringIO(text)).items()
    values = {name: re.sub(r"^[“‘](.*)[”’]$", r"\1", value) for name, value in given if value}
    # A tool that reads files can read this one.
    remember(*in_environment(values))
    for name, value in values.items():
        try:
            if not os.environ.get(name):
                os.environ[name] = value
        except UnicodeEncodeError:
            raise SetupError(f"{name} in {path} has a character that this locale lacks. Set PYTHONUTF8=1.") from None


def overlooked_env_file(agents_file: Path) -> str | None:
    """What to say if the only `.env` is beside the agents file, where it is not read."""
    beside = agents_file.parent / ".env"
    if os.path.isfile(beside) and not os.path.isfile(".env"):
        return f"{beside} is not read, since it is not in the working folder."
    return None


def load_settings(**overrides: Any) -> Settings:
    load_env_file()
    try:
        settings = Settings(**overrides)
    except ValidationError as error:
        # The value is left out, since it may be a secret in the wrong place.
        found = error.errors()[0]
        problem = found["msg"].removeprefix("Value error, ")
        raise SetupError(f"{str(found['loc'][0]).upper()} is wrong: {problem[0].lower()}{problem[1:]}.") from None
    secrets = (settings.slack_bot_token, settings.slack_app_token, settings.slack_signing_secret)
    remember(*(secret for secret in secrets if secret and len(secret) > 12))
    return settings
