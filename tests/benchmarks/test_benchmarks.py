"""The measures that count rather than time, which also show that the benchmarks still run."""

import json
import subprocess
import sys

from harness import ROOT


def benchmarks(*words):
    command = [sys.executable, "-m", "dev.benchmarks", *words]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)


def test_a_click_asks_the_same_of_redis_however_long_the_history(tmp_path):
    done = benchmarks("history", "--file", tmp_path / "results.json")
    assert done.returncode == 0, done.stderr
    [row] = json.loads((tmp_path / "results.json").read_text())["history"]["rows"]
    assert row["met"], row


def test_results_that_are_missing_are_not_published(tmp_path):
    done = benchmarks("--publish", "--file", tmp_path / "results.json")
    assert done.returncode == 1
    assert "no full result for: whole-cycle sustained" in done.stderr
