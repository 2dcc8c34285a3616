"""One turn of an agent: what its model is given, and what becomes of the reply."""

import asyncio
from collections.abc import Container, Sequence
from datetime import timedelta
from typing import cast

from ..core import clock, decisions, limits, outcomes
from ..core import events as ev
from ..core.errors import Stuck, Transient
from ..core.next_steps import Step, if_wanted
from ..core.redaction import describe
from ..core.state import Call, Decision, Run
from ..core.values import as_text, plain
from ..define.agents import BaseAgent, Usage
from ..define.callbacks import Callback
from ..models.asking import Asking
from ..models.metering import Meter
from ..models.model import Offered, Reply
from ..models.remedies import Final
from ..models.shortening import size_of
from ..models.transcript import Conversation, transcript
from .bound_run import BoundRun
from .calls.starting import hold_on_turn
from .conditions import spend


async def take(bound: BoundRun, frame: Call) -> Decision:
    agent = cast(BaseAgent, await bound.resolve(frame))
    if held := await hold_on_turn(bound, frame):
        return held
    if why := await _reason_to_pause(bound, frame):
        return if_wanted(Step("turn", frame.id), lambda run, now: decisions.pause(run, why, ask=True))
    if frame.turns >= agent.max_turns:
        raise Stuck(f"The agent {agent.name} used its {agent.max_turns} turns without finishing.")
    toolbox = await bound.toolbox(frame)
    tools = [tool for tool in toolbox.values() if await bound.enabled(tool, frame, None)]
    read = transcript(await bound.journal.events(), frame.id)
    if agent.briefing:
        stored = read.instructions
        agent = agent.briefed(await _brief(bound, frame, agent.briefing) if stored is None else stored)
    try:
        meter, caps = Meter(), await spend.caps_over(bound, frame)
    except spend.Unmeasurable as error:
        raise Transient(str(error)) from None

    async def think(conversation: Conversation, with_tools: bool) -> Reply:
        offered = tools if with_tools else []
        meter.request_chars = lambda: _request_chars(agent, conversation, offered)
        try:
            return await agent.think(bound.host.model, conversation, offered, meter)
        except Exception:
            meter.is_waiting = False
            raise

    async def lost() -> list[ev.Event]:
        return [ev.TurnLost(call=frame.id, use=await _use(frame, meter, caps))] if meter.input_tokens else []

    asking = Asking(read.conversation, read.shape, [tool.name for tool in tools], think, bound.journal)
    try:
        reply = await asking.reply()
        use = await _use(frame, meter, caps)
    except asyncio.CancelledError:
        # The driver has dropped the turn. It still stores a decision that is returned, so the cost is recorded.
        meter.abandon()
        if not (paid := await lost()):
            raise
        return lambda run, now: paid
    except Final as error:
        return _after(await lost(), frame, [outcomes.refused(frame, str(error))])
    except Exception as error:
        # A summary has been paid for, so it is stored for the retry to use.
        paid, changes = await lost(), asking.changes(frame.id) if isinstance(error, Transient) else []
        if paid or changes:
            await bound.journal.commit(_after(paid, frame, changes))
        raise
    return _taken(agent, frame, toolbox, reply, asking, read.heard, use)


def _after(paid: list[ev.Event], frame: Call, events: list[ev.Event]) -> Decision:
    """What was paid is stored in any case, and `events` only if the turn is still wanted."""
    rest = if_wanted(Step("turn", frame.id), lambda run, now: events)
    return lambda run, now: [*paid, *rest(run, now)]


def _request_chars(agent: BaseAgent, conversation: Conversation, tools: Sequence[Offered]) -> int:
    described = sum(len(tool.name) + len(tool.description) + len(as_text(tool.schema)) for tool in tools)
    return len(agent.instructions) + size_of(conversation) + described


async def _use(frame: Call, meter: Meter, caps: Sequence[spend.Cap]) -> ev.Use:
    model, read, written = meter.model, meter.input_tokens, meter.output_tokens
    use = ev.Use(agent=frame.tool, model=model, input_tokens=read, output_tokens=written, estimated=meter.estimated)
    if caps:
        use.charges = await spend.charges(caps, model, read, written)
    return use


async def instructions(bound: BoundRun, frame: Call, briefing: Callback) -> str:
    """What `briefing`, the `instructions` callback of the agent `frame`, gives now. Raises `Stuck` if it fails."""
    try:
        text = await briefing({}, bound.context(frame))
    except Exception as error:
        raise Stuck(f"The `instructions` of {frame.tool} raised {describe(error, bound.run.secrets)}") from None
    if not isinstance(text, str):
        raise Stuck(f"The `instructions` of {frame.tool} must give text, not {type(text).__name__}.")
    return as_text(plain(text))


async def _brief(bound: BoundRun, frame: Call, briefing: Callback) -> str:
    """Ask an agent's `instructions` callback, and store its text so that no later turn or retry asks again."""
    briefed = ev.Briefed(call=frame.id, instructions=await instructions(bound, frame, briefing))
    await bound.journal.commit(if_wanted(Step("turn", frame.id), lambda run, now: [briefed]))
    return briefed.instructions


def _taken(
    agent: BaseAgent, frame: Call, toolbox: Container[str], reply: Reply, asking: Asking, heard: int, use: ev.Use
) -> Decision:
    if asking.cut_off and not reply.calls:
        reply.text += f"\n\n[The answer was cut off: {asking.cut_off}.]"

    def refusal(tool: str) -> str | None:
        if asking.cut_off:
            return f"Not run: your reply was cut off ({asking.cut_off}). Ask again, for less at a time."
        if len(reply.calls) > limits.CALLS_PER_TURN:
            return f"Not run: one turn may have {limits.CALLS_PER_TURN} calls, and this had {len(reply.calls)}."
        return None if tool in toolbox else f"There is no tool named {tool!r}."

    def decide(run: Run, now: float) -> list[ev.Event]:
        # A reply that was paid for is kept even if the run was paused, or failed elsewhere, meanwhile.
        if run.over or frame.id not in run.calls or run.calls[frame.id].finished:
            return [ev.TurnLost(call=frame.id, use=use)]
        requests = [
            ev.Request(call=run.next_call + n, tool=c.tool, arguments=c.arguments, ref=c.ref, refusal=refusal(c.tool))
            for n, c in enumerate(reply.calls)
        ]
        replied = ev.ModelReplied(
            call=frame.id,
            api=reply.api,
            items=reply.items,
            provider=reply.provider,
            text=reply.text,
            requests=requests,
            tokens=use.input_tokens + use.output_tokens,
            use=use,
            heard=heard,
            review=bool(agent.review),
        )
        # New instructions arrived while the model wrote this answer, so it is not the last. The requester is sent it
        # all the same, because the model's next turn will assume that they have read it.
        overtaken = frame.role == "top" and not requests and heard < run.calls[frame.id].steers
        told = [ev.Told(text=reply.text)] if overtaken and not agent.review else []
        return [*asking.changes(frame.id), replied, *told]

    return decide


async def _reason_to_pause(bound: BoundRun, frame: Call) -> str | None:
    """Ask the `pause_when` of this agent and of those above it."""
    run = bound.run
    turns, tokens, since = run.baseline or (0, 0, run.started)
    usage = Usage(run.turns - turns, run.tokens - tokens, timedelta(seconds=clock.now() - since))
    for level in run.lineage(frame) if usage.turns else ():
        agent = await bound.resolve(level)
        if isinstance(agent, BaseAgent) and (check := agent.pause_when):
            offered = dict.fromkeys({*check.needs, "usage"} - {"ctx"}, usage) | vars(usage)
            try:
                if await check(offered, bound.context(level)):
                    return f"{agent.name} has used {usage.turns} turns and {usage.tokens:,} tokens."
            except Exception as error:
                return f"The `pause_when` of {agent.name} raised {describe(error, bound.run.secrets)}."
    return None
