import os
import subprocess
import sys
from pathlib import Path

import pytest
from signoff.agent import Approval
from signoff.agent.core.errors import DefinitionError
from signoff.agent.shell import runs

risky = runs("kubectl delete", "terraform apply", "git push --force", "rm -rf", "aws s3 rm")


def commands_in(name):
    lines = Path(__file__).with_name(name).read_text().splitlines()
    return [line.replace("⏎", "\n") for line in lines if line and not line.startswith("#")]


def test_a_command_fits_however_it_is_written():
    assert [command for command in commands_in("fitting.txt") if risky(command) is not True] == []


def test_everyday_commands_do_not_fit():
    assert [command for command in ["", " ", *commands_in("harmless.txt")] if risky(command) is not False] == []


@pytest.mark.parametrize(
    "around", ["cd app && ls | sort | uniq\n{}\necho done 2>&1", "(\n{}\n)", "if true; then\n{}\nfi"]
)
def test_the_lines_around_a_command_change_nothing(around):
    assert [command for command in commands_in("fitting.txt") if not risky(around.format(command))] == []
    assert [command for command in commands_in("harmless.txt") if risky(around.format(command))] == []


@pytest.mark.parametrize(
    ("pattern", "fitting", "other"),
    [
        ("sudo", "ls && sudo ls", "echo sudo"),
        ("  /usr/bin/Helm   uninstall ", "helm uninstall web", "helm list"),
        ("terraform apply", "docker run -v $PWD:/w hashicorp/terraform:1.9 apply", "docker run terraform:1.9 plan"),
        ("prisma migrate reset", "npx prisma@latest migrate reset", "npx prisma@latest generate"),
        ("kubectl delete", "microk8s.kubectl delete pod web", "microk8s.kubectl get pods"),
        ("find -delete", "find . -name a -delete", "find . -type l -mindepth 1"),
        ("terraform apply -auto-approve", "terraform apply --auto-approve", "terraform apply"),
        ("kubectl --context=prod", "kubectl get pods --context prod", "kubectl get pods --context test"),
        ("kubectl delete namespace", "kubectl delete -n a namespace b", "kubectl delete pod $POD"),
    ],
)
def test_other_kinds_of_pattern(pattern, fitting, other):
    assert runs(pattern)(fitting) is True
    assert runs(pattern)(other) is False


def test_a_variable_that_is_set_once_to_a_plain_word_is_seen_through():
    assert risky("PY=.venv/bin/python; $PY -m pytest") is False
    assert risky('cd app && PY=.venv/bin/python && "$PY" -V') is False
    assert risky("$PY -V; PY=python") is True
    assert risky("(PY=python); $PY -V") is True


def test_a_list_is_read_as_words_and_any_other_value_fits():
    assert risky(["bash", "-lc", "kubectl delete pod web"]) is True
    assert risky(["echo", "a; kubectl delete pod web"]) is False
    assert risky(None) is True


@pytest.mark.parametrize(
    "command",
    ["ls \0", "eval " * 5_000, "$(" * 5_000, "x " + "sh " * 20_000, "ls " * 200_000, "a|" * 5_000, "a == " * 20_000],
    ids=range(7),
)
def test_what_is_too_deep_or_long_to_read_fits(command):
    assert risky(command) is True


def test_a_long_chain_and_a_long_file_are_still_read():
    assert risky("cat > a.md <<'EOF'\n" + "| größe | ✓ | b | c |\n" * 500 + "EOF") is False
    assert risky(" && ".join(["ls"] * 2_000)) is False
    assert risky("cat > a <<'EOF'\n" + "kubectl delete pod $(web)\n" * 3_500 + "EOF") is False


@pytest.mark.parametrize(
    "patterns", [(), ("",), (["rm"],), ("-rf",), ("curl | sh",), ("rm *",), ("a, b",), ("git push –force",), ("rm 'a",)]
)
def test_a_pattern_that_could_never_fit_is_refused(patterns):
    with pytest.raises(DefinitionError, match="runs"):
        runs(*patterns)


def test_it_is_named_for_its_patterns():
    stage = Approval(reviewers=["@sre"], when=runs("kubectl delete", "rm -rf"))
    assert stage.when.name == 'runs("kubectl delete", "rm -rf")'


def test_its_fingerprint_changes_with_its_patterns_and_not_with_the_process():
    def fingerprint(*patterns):
        return Approval(reviewers=["@sre"], when=runs(*patterns)).fingerprint

    lists = [["rm"], ["rm -r"], ["rm -f"], ["rm a"], ["rm", "a"], ["rm b"]]
    assert len({fingerprint(*patterns) for patterns in lists}) == len(lists)
    code = """
from signoff.agent import Approval
from signoff.agent.shell import runs
print(Approval(reviewers=["@sre"], when=runs("rm -r")).fingerprint)
"""
    elsewhere = subprocess.check_output(
        [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": "7"}, text=True
    )
    assert elsewhere.strip() == fingerprint("rm -r")
