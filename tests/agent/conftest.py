import math

import pytest
from signoff.agent import Approval, tool
from signoff.agent.library import in_process


@pytest.fixture
def parked(monkeypatch, clock):
    """Even a short retry hands the continuation back, so that a test moves the clock and never sleeps."""
    monkeypatch.setattr(in_process, "LONGEST_INLINE_RETRY", -math.inf)
    return clock


@pytest.fixture
def ran():
    """Every effect that the test's tools have had."""
    return []


@pytest.fixture
def make(ran):
    """`make("pay", reviewers=[...])` is a tool that takes an amount and notes its calls in `ran`."""

    def build(name, approval=None, **policy):
        def function(amount: int = 1) -> str:
            ran.append(f"{name} {amount}")
            return f"{name} {amount} done"

        function.__name__ = function.__qualname__ = name
        return tool(approval=Approval(**policy) if policy else approval)(function)

    return build
