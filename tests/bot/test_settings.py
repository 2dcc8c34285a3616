"""Settings and `.env` files, as people really write them."""

import os
from pathlib import Path

import pytest
from signoff.agent.core import redaction
from signoff.bot.setup.errors import SetupError
from signoff.bot.setup.settings import load_settings

CLEAN = "SLACK_BOT_TOKEN=xoxb-1-abc\nSIGNOFF_OPS_CHANNEL=ops\nOPENAI_API_KEY=key\n"


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        "\ufeff# Settings\r\n\r\n" + CLEAN,
        "".join(f"export {line}\n" for line in CLEAN.splitlines()),
        CLEAN.replace("=", '="').replace("\n", '"\n'),
        CLEAN.replace("=", "='").replace("\n", "' # a note\n"),
        CLEAN.replace("=", "=“").replace("\n", "”\n"),
        CLEAN.replace("=", " = ").replace("\n", "  \n  "),
        CLEAN.replace("ops", "#ops"),
        CLEAN.replace("ops", " #Ops  # for failures\r"),
        "PREFIX=xoxb-1\n" + CLEAN.replace("xoxb-1", "${PREFIX}"),
        CLEAN + "REDIS_URL=\nSLACK_APP_TOKEN=''\nSIGNOFF_APPROVALS_CHANNEL= # none yet\n",
    ],
)
def test_an_env_file_works_however_it_was_saved(saved):
    Path(".env").write_bytes(saved.encode())
    settings = load_settings()
    assert (settings.slack_bot_token, settings.signoff_ops_channel) == ("xoxb-1-abc", "#ops")
    assert (settings.redis_url, settings.slack_app_token, settings.signoff_approvals_channel) == (None, None, None)
    assert os.environ["OPENAI_API_KEY"] == "key"


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (CLEAN.encode("utf-16"), "Save it as UTF-8"),
        (CLEAN.encode("utf-16-le"), "Save it as UTF-8"),
        (("# café\n" + CLEAN).encode("cp1252"), "Save it as UTF-8"),
        (f'{CLEAN}\n\nSLACK_APP_TOKEN="xapp-1-secret\n'.encode(), "line 6"),
        (f"{CLEAN}SLACK_APP_TOKEN: xapp-1-secret\n".encode(), "line 4"),
        (f"{CLEAN}xapp-1-secret\n".encode(), "line 4"),
    ],
)
def test_an_env_file_that_cannot_be_read_is_refused_by_cause(saved, cause):
    Path(".env").write_bytes(saved)
    with pytest.raises(SetupError, match=cause) as refusal:
        load_settings()
    assert "secret" not in str(refusal.value)


def test_the_environment_wins_over_the_file():
    Path(".env").write_text(CLEAN)
    os.environ["SLACK_BOT_TOKEN"] = "xoxb-from-the-environment"
    assert load_settings().slack_bot_token == "xoxb-from-the-environment"


@pytest.mark.parametrize("given", ["C0123ABC", "<#C0123ABC|ops>", "https://example.slack.com/archives/C0123ABC/p17"])
def test_a_channel_may_be_pasted_in_any_form(given):
    os.environ["SIGNOFF_OPS_CHANNEL"] = given
    assert load_settings().signoff_ops_channel == "C0123ABC"


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("SLACK_BOT_TOKEN", "xapp-1-hunter2", "begins with xoxb-"),
        ("SLACK_APP_TOKEN", "xoxb-1-hunter2", "begins with xapp-"),
        ("REDIS_URL", "user:hunter2@localhost:6379", "begins with redis://"),
        ("SIGNOFF_LEASE_SECONDS", "hunter2", "valid number"),
        ("SIGNOFF_RETENTION_DAYS", "0", "greater than 0"),
        ("SIGNOFF_NAMESPACE", "{hunter2}", "only letters"),
        ("SIGNOFF_COMMAND", "/two words", "a slash and"),
        ("SIGNOFF_LOG_LEVEL", "loud", "'debug', 'info'"),
    ],
)
def test_a_wrong_setting_is_named_and_its_value_is_not(name, value, cause):
    os.environ[name] = value
    with pytest.raises(SetupError, match=f"{name} is wrong: .*{cause}") as refusal:
        load_settings()
    assert "hunter2" not in str(refusal.value)


def test_a_folder_named_env_is_passed_over_and_a_file_that_cannot_be_opened_is_not():
    Path(".env").mkdir()
    assert load_settings().slack_bot_token is None
    Path(".env").rmdir()
    Path(".env").symlink_to(".env")
    with pytest.raises(SetupError, match=r"\.env cannot be read: Too many levels"):
        load_settings()


def test_a_data_folder_may_begin_with_a_home_that_exists(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("SIGNOFF_DATA_DIR", "~/runs")
    assert load_settings().signoff_data_dir == tmp_path / "runs"
    monkeypatch.setenv("SIGNOFF_DATA_DIR", "~no-such-user/runs")
    with pytest.raises(SetupError, match="SIGNOFF_DATA_DIR is wrong: its ~ stands for no home folder"):
        load_settings()


def test_the_credentials_in_the_file_are_masked_like_our_own(monkeypatch):
    monkeypatch.setattr(redaction, "_known", set())
    secrets = "DB_PASSWORD=hunter2\nSTRIPE_KEY=rk_live_51abc\nDATABASE_URL=postgres://app:tr0ub4dor@db/shop\n"
    rest = "USE_AUTH=true\nREGION=eu-central-1\nAUTH_URL=https://login.example\n"
    Path(".env").write_text(secrets + rest)
    load_settings()
    masked = redaction.redact(secrets + rest, guess=False)
    assert masked.endswith(rest) and not any(word in masked for word in ("hunter2", "rk_live", "tr0ub4dor"))
