"""The agents file: the real mcp-server-git, whose changes need one of @finance."""

import os
import sys

from signoff.agent import Approval
from signoff.agent.mcp import MCPServer

command = [sys.executable, "-m", "mcp_server_git", "--repository", os.environ["GIT_REPOSITORY"]]
exposed = [MCPServer(command, approval=Approval(reviewers=["@finance"]))]
