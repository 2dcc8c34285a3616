"""The agents file of a replica that also takes calls from outside."""

import runpy
from pathlib import Path

_served = runpy.run_path(str(Path(__file__).with_name("agents.py")))
agents, exposed = _served["agents"], [_served["refund"]]
