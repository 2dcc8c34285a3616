"""The optional packages load only when used, and their absence is explained."""

import subprocess
import sys

import pytest
from signoff.bot.setup.agents_file import read_agents_file
from signoff.bot.setup.errors import SetupError


def test_the_bot_imports_neither_package():
    program = (
        "import sys, signoff.bot.cli, signoff.bot.replica.service; print({'mcp', 'pydantic_ai'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize(("package", "extra"), [("mcp", "mcp"), ("pydantic_ai", "pydantic-ai")])
def test_a_missing_package_gives_one_line_that_names_its_extra(package, extra, monkeypatch, tmp_path):
    for name in list(sys.modules):
        if name.startswith(f"signoff.agent.{package}"):
            monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.setattr(sys, "path", list(sys.path))
    file = tmp_path / f"needs_{package}.py"
    file.write_text(f"import signoff.agent.{package}\n")
    with pytest.raises(SetupError) as raised:
        read_agents_file(file)
    [line] = str(raised.value).splitlines()
    assert f"pip install 'signoff[{extra}]'" in line
