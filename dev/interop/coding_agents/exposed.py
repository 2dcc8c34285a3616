"""The agents file of the bot that the coding agents ask."""

from signoff.agent import Approval, permit
from signoff.agent.shell import runs


@permit(approval=Approval(reviewers=["@finance"], when=runs("kubectl delete")))
def shell(command: str, cwd: str = "") -> None:
    """Run a shell command."""


exposed = [shell]
