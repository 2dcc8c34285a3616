"""Each outside program is a script whose header pins its packages, and uv gives it an environment of its own."""

import shutil
import subprocess
import sys
from pathlib import Path

from dev.benchmarks.rig.processes import ROOT

UV = shutil.which("uv") or ROOT / ".tools/uv/bin/uv"


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


def python_for(script: Path) -> str:
    output_of(UV, "sync", "--quiet", "--python", sys.executable, "--script", script)
    return output_of(UV, "python", "find", "--script", script)
