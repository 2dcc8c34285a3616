"""A permit for coding agents: `signoff hook` asks for it before each shell command. See docs/coding-agents.md."""

from signoff.agent import Approval, permit
from signoff.agent.shell import runs

forced_pushes = ("git push --force", "git push -f", "git push --force-with-lease")
risky = runs("kubectl delete", "terraform apply", "terraform destroy", *forced_pushes)


@permit(approval=Approval(reviewers=["@oncall"], when=risky))
def shell(command: str, cwd: str = "") -> None:
    """Run a shell command."""


exposed = [shell]
