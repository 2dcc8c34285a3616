"""The command: `python -m dev.interop.coding_agents [PROGRAM or CASE]...`, from the repository's root."""

import sys

from . import main

raise SystemExit(main(sys.argv[1:]))
