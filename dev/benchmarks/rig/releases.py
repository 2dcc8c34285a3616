"""Another commit of Signoff, to measure this one against."""

import subprocess
from pathlib import Path

from .processes import ROOT

LAST_RELEASE = "c7faa13"


def checkout(commit: str) -> Path:
    """A folder to put on PYTHONPATH, in which `signoff` is that commit. It runs on this environment's packages."""
    folder = ROOT / ".tools/releases" / commit
    if not folder.exists():
        files = subprocess.run(["git", "archive", commit], cwd=ROOT, check=True, capture_output=True).stdout
        (package := folder / "signoff").mkdir(parents=True)
        subprocess.run(["tar", "-x"], cwd=package, input=files, check=True)
        # Without this it is a namespace package, which the editable install of this checkout would join.
        (package / "__init__.py").touch()
    return folder
