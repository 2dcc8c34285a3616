"""The part of a card that says who asked for what, and what may have swayed the agent."""

from ...agent.core.views import MaskedWait
from ..kit import text as t
from ..kit.blocks import Block, context, quoted


def background(wait: MaskedWait) -> list[Block]:
    run, call = wait.run, wait.call
    names = [*call.path, call.tool] if wait.kind == "review" and call.role != "top" else call.path
    who, path = t.user(run.requester), " › ".join(f"*{t.escape(name)}*" for name in names)
    if run.token:
        blocks = [context(f"{who} called {path} with the token {t.inert(run.token, 64)}")]
        blocks += _introduced("The caller’s reason, unchecked:", run.reason)
    elif run.has_request:
        blocks = [context(f"{who} asked {path}:"), *quoted(run.request)]
    else:
        blocks = [context(f"{who} started {path}")]
    blocks += _introduced("and last added:", wait.added)
    if run.thread_read and wait.kind != "pause":
        read = t.count(run.thread_read, "message")
        blocks.append(context(f"🧵 The agent also read {read} of the thread, which anyone there could have written."))
    return blocks + _introduced("The agent’s own words, unchecked:", call.why if wait.kind == "approval" else "")


def _introduced(intro: str, text: str) -> list[Block]:
    return [context(intro), *quoted(text)] if text.strip() else []
