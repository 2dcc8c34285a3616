"""What is known of particular programs. One that is in no table may run any command that its arguments spell out."""

import re
from typing import NamedTuple


def _set(names: str) -> frozenset[str]:
    return frozenset(names.split())


def name_of(program: str) -> str:
    """A program's name without its folder, and without an image's tag or a package's version.

    It is in lower case, since macOS finds a program whatever its case.
    """
    name = re.sub(r"(?<=.)[:@].*", "", program.rpartition("/")[2].lower())
    return name.removesuffix(".exe").removeprefix("microk8s.")


# The arguments of these programs are taken as data. Rare ways to run one, such as `rg --pre`, are not seen.
INERT = _set("""
    : [ ack ag apropos basename cat cd chmod chown cmp cp cut diff dirname du echo egrep false fgrep file grep head help
    info jq less ln ls man mkdir more mv printf pgrep readlink realpath rg rm rmdir sed shellcheck sort stat tail tee
    test tldr touch tr tree true type uniq wc whatis whereis which yq
""")

SHELLS = _set("ash bash csh dash fish ksh mksh sh tcsh zsh")

# Code that is given to these interpreters is not parsed. It fits a pattern if it holds its words in order.
INTERPRETER = re.compile(r"(python|pypy|node|nodejs|deno|bun|ruby|perl|php|lua|pwsh|powershell|osascript)[\d.]*")
CODE_OPTION = re.compile(r"-[a-zA-Z]{0,3}[ceEpr]|--eval|--print|-[cC]ommand|eval")
AWKS = _set("awk gawk mawk nawk")

# Any argument of these may be a script.
TAKE_SCRIPTS = _set("concurrently entr expect hyperfine nodemon parallel screen tmux trap watchexec")
# With any program, the value of one of these may be a script.
SCRIPT_OPTIONS = _set("-c -x --call --cmd --command --exec --run foreach")

# Options that commonly stand before a subcommand: those that take a value, and those that do not.
VALUED = _set("""
    -C -H -R -c -f -n -p --cluster --context --file --git-dir --host --kube-context --kubeconfig --namespace --prefix
    --profile --project --region --repo --user --work-tree
""")
SWITCHES = _set("--debug --no-cli-pager --no-optional-locks --no-pager --quiet --verbose")


class Wrapper(NamedTuple):
    """A program that runs the command which follows its own arguments."""

    # Its options that take a value.
    valued: frozenset[str] = frozenset()
    # How many arguments of its own follow the options.
    operands: int = 0
    # Whether it joins the command's words and gives them to a shell.
    joins: bool = False
    # The options with which it runs no command.
    idle: frozenset[str] = frozenset()


_CONTAINER_EXEC = Wrapper(_set("-e -u -w --env --env-file --user --workdir"), operands=1)

WRAPPERS = {
    **dict.fromkeys(_set("! { builtin busybox caffeinate coproc do else if noglob nohup setsid then while"), Wrapper()),
    "chroot": Wrapper(operands=1),
    "command": Wrapper(idle=_set("-v -V")),
    "doas": Wrapper(_set("-u -C")),
    "docker exec": _CONTAINER_EXEC,
    "env": Wrapper(_set("-C -S -u --chdir --split-string --unset")),
    "eval": Wrapper(joins=True),
    "exec": Wrapper(_set("-a")),
    "flock": Wrapper(_set("-w -E --timeout"), operands=1),
    "gtimeout": Wrapper(_set("-k -s"), operands=1),
    "ionice": Wrapper(_set("-c -n -p")),
    "nice": Wrapper(_set("-n --adjustment")),
    "podman exec": _CONTAINER_EXEC,
    "poetry run": Wrapper(),
    "ssh": Wrapper(
        _set("-B -D -E -F -I -J -L -R -S -b -c -e -i -l -m -o -p -w"), 1, joins=True, idle=_set("-G -N -O -Q -V -W")
    ),
    "stdbuf": Wrapper(_set("-e -i -o")),
    "sudo": Wrapper(_set("-C -D -R -T -U -g -h -p -r -t -u --chdir --group --user"), idle=_set("-l --list")),
    "time": Wrapper(_set("-f -o --format --output")),
    "timeout": Wrapper(_set("-k -s --kill-after --signal"), operands=1),
    "uv run": Wrapper(_set("-p --directory --extra --group --package --project --python --with")),
    "watch": Wrapper(_set("-n --interval"), joins=True),
    "xargs": Wrapper(_set("-E -I -J -L -P -a -d -n -s --arg-file --delimiter --max-args --max-procs")),
}
