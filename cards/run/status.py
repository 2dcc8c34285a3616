"""A run's status message, and its state in a line."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ...agent.core import clock
from ...agent.core.limits import SUMMARY_CHARS
from ...agent.core.oversight.freezes import Frozen
from ...agent.core.people import is_admin, is_owner, is_service
from ...agent.core.views import MaskedRun, MaskedWait
from ..batch import card
from ..batch import items as batch_items
from ..kit import text as t
from ..kit.arguments import Listing
from ..kit.blocks import Block, Message, actions, aside, button, context, quote, section
from ..kit.refs import Ref
from ..wait.card import cleanup_button, planned, resume_buttons
from ..wait.naming import named
from ..wait.progress import IN_A_MESSAGE
from ..wait.unusual import frozen_lines
from ..wait.verdict import on_hold
from . import tally
from .entries import subjects, yet_to_vote

MOST_LINES = 6
MOST_NAMED = 3
MOST_SPELLED = 2
DETAIL_CHARS = 200
# In a waiting run, a first line that begins with this word is joined to the headline, which ends with it.
WAITING = "Waiting"

# For each wait that has one, a link to its card.
CardLinks = Mapping[int, str]


def state(run: MaskedRun) -> str:
    match run.status:
        case "done":
            return f"{tally.mark(run)} {'Stopped' if run.stopped_by in ('rejection', 'expiry') else 'Done'}"
        case "failed":
            return "❌ Failed"
        case "cancelled":
            return "✖️ Cancelled"
        case _ if run.paused:
            return "⏸️ Paused"
        case "running":
            return "⚙️ Working"
        case "waiting":
            return "⏳ Waiting"


def headline(run: MaskedRun, most: int, *, naming: bool = True) -> str:
    """Its state and, once it has ended, up to `most` lines of what came of its gated calls."""
    if run.paused_by and naming and not run.ending:
        return f"*{state(run)}* by {t.user(run.paused_by)}"
    happened = "\n".join(t.at_most(tally.happened(run, naming=naming), most)) if run.ending else ""
    return f"*{state(run)}* · {happened}" if happened else f"*{state(run)}*"


def so_far(run: MaskedRun, most: int, *, naming: bool = True) -> list[str]:
    """What came of the gated calls of a run that goes on, as one text or none."""
    happened = [] if run.ending else t.at_most(tally.happened(run, naming=naming), most)
    return ["So far: " + "\n".join(happened)] if happened else []


class _Line(NamedTuple):
    """Our own mrkdwn, and any words of a model's or a tool's that go with it."""

    ours: str
    theirs: str = ""
    # The waits on the card that it is about, if they are voted on.
    waits: Sequence[MaskedWait] = ()


def awaited(wait: MaskedWait, naming: bool = True) -> str:
    asked = yet_to_vote(wait)
    if not naming or not asked:
        return "someone"
    names = [t.people([entry], {}) for entry in asked[:MOST_NAMED]]
    *most, last = names + ([t.count(len(asked) - MOST_NAMED, "other")] if len(asked) > MOST_NAMED else [])
    needed = wait.stage.quorum - len(wait.stage_voters)
    listed = f"{', '.join(most)} {'or' if needed == 1 else 'and'} {last}" if most else last
    return listed if needed == 1 else f"{needed} of {listed}"


def _waiting(waits: Sequence[MaskedWait], links: CardLinks, naming: bool) -> Iterator[_Line]:
    # Of a batch, the one that the most people can still decide.
    wait = min(waits, key=lambda wait: len(wait.voters))
    call, about, url = wait.call, subjects(waits, 80), links.get(wait.id)
    who, until = awaited(wait, naming), t.when(wait.until or wait.opened)
    match wait.kind:
        case "approval" if call.kind == "approve":
            yield _Line(f"Waiting for {who} to {t.link(url, 'approve')}", wait.prompt, waits)
        case "approval":
            yield _Line(f"Waiting for {who} to {t.link(url, 'approve')} {about}", "", waits)
        case "review":
            yield _Line(f"Waiting for {who} to {t.link(url, 'review')} {about}", "", waits)
        case "question":
            yield _Line(f"Waiting for {who} to {t.link(url, 'answer')}", wait.prompt)
        case "doubt":
            yield _Line(f"Waiting for {who} to {t.link(url, 'check')} whether {about} ran", "", waits)
        case "result":
            due = f", {'overdue since' if wait.overdue else 'expected'} {until}" if wait.until else ""
            yield _Line(f"Waiting for the result of {about}{due}", call.progress)
        case "retry":
            yield _Line(f"Trying again {until}", wait.prompt)
        case "hold":
            yield _Line(f"Waiting for {about}, which is {on_hold(wait)}", wait.prompt)
        case "claim":
            yield _Line(f"Waiting for its caller to run {about}, which is allowed until {until}")
        case "report":
            yield _Line(f"Waiting for the report on {about}, which is being run by its caller")
        case "timer":
            yield _Line(planned(wait) if call.role == "cleanup" else f"Sleeping until {until}")
        case "pause":
            pass


def _lines(run: MaskedRun, links: CardLinks, most: int, naming: bool) -> list[_Line]:
    lines = [_Line("Progress", said) for said in run.progress]
    for action, call in run.pending:
        if action == "turn":
            lines.append(_Line(f"{t.inert(call.tool, 64)} is thinking"))
        elif action == "recover":
            lines.append(_Line(f"Running {named(call, 80)}", call.progress))
    lines += [line for waits in card.groups(run.open_waits) for line in _waiting(waits, links, naming)]
    return lines[:most] + ([_Line(f"…and {len(lines) - most} more")] if len(lines) > most else [])


def in_brief(run: MaskedRun, links: CardLinks, most: int) -> str:
    """For a list: its state, up to `most` outcomes, and what it is doing, what it waits for or why it failed."""
    lines = [_Line("It could not go on", run.error)] if run.error else _lines(run, links, 1, naming=True)
    said = [f"{line.ours}: {t.inert(line.theirs, 80)}" if line.theirs else line.ours for line in lines]
    top = headline(run, most)
    if said and run.status == "waiting" and not run.paused and said[0].startswith(WAITING):
        top += said.pop(0).removeprefix(WAITING)
    return "\n".join([top, *said, *_open_question(run, links), *so_far(run, 1)])


def _pause_button(run: MaskedRun) -> Block | None:
    """Pause is beside the heading, where no other button ever is, so that a second tap cannot land on Resume."""
    is_with_caller = any(wait.kind == "report" for wait in run.open_waits)
    return None if run.ending or run.paused or is_with_caller else button("Pause", "pause", Ref(run.id))


def controls(run: MaskedRun) -> list[Block]:
    """The row of buttons. Cancel keeps the first place, so that it never moves under a tap on Resume or Retry."""
    ref = Ref(run.id)
    # A program cannot click, so its run gets only the buttons that reviewers may use.
    has_person = not is_service(run.requester) or bool(run.owners)
    buttons = [button("Cancel", "cancel", ref)] if has_person and (run.retryable or not run.ending) else []
    if run.retryable and has_person:
        buttons.append(button("Retry", "retry", ref, "primary"))
    elif run.paused and not run.ending:
        buttons += resume_buttons(run)[: None if has_person else 1]
    return buttons + [cleanup_button(ref)] * bool(run.cleanups)


def status_message(
    run: MaskedRun, links: CardLinks, *, moved: bool = False, naming: bool = True, frozen: Frozen = IN_A_MESSAGE.frozen
) -> Message:
    """`moved` says that it could not go where the request was made. Without `naming`, it mentions no reviewer.

    Like a card, it has where things stand first, and who asked for what in the small print.
    """
    top, lines, blocks = headline(run, MOST_LINES, naming=naming), _lines(run, links, MOST_LINES, naming), list[Block]()
    # No card is posted in the requester's DM, unless it is for them. A message has room for only a few calls in full.
    in_dm = moved or bool(run.origin and run.origin.direct)
    room = MOST_SPELLED if in_dm else 0
    if lines and run.status == "waiting" and not run.paused and lines[0].ours.startswith(WAITING):
        lines[0] = lines[0]._replace(ours=top + lines[0].ours.removeprefix(WAITING))
    else:
        blocks.append(section(top))
    for ours, theirs, waits in lines:
        progress = _votes(waits) if waits and naming else []
        progress += frozen_lines(waits[0], frozen) if waits else []
        blocks += [section("\n".join([ours, *progress])), *quote(theirs, DETAIL_CHARS)]
        if room > 0 and waits and waits[0].kind != "review" and waits[0].reviewers != [run.requester]:
            blocks += _put_up(waits)
            room -= len(waits)
    blocks[0] = section(blocks[0]["text"]["text"], _pause_button(run))
    blocks += map(section, [*(_open_question(run, links) if naming else ()), *so_far(run, MOST_LINES, naming=naming)])
    blocks += [*_allowed(run, links, naming), *map(context, _remarks(run, moved)), *_request(run)]
    if in_dm and naming and (approvers := [person for person in run.approvers if person != run.requester]):
        blocks.append(context(f"Approvals came from {t.people(approvers, {})}."))
    done = [f"{t.count(run.steps, 'step')} done"] * bool(run.steps) + [t.count(run.tokens, "token")] * bool(run.tokens)
    calls = [f"call {wait.call.name}" for wait in run.open_waits if wait.kind == "result"][:MOST_LINES]
    blocks.append(context(t.when(run.ended) if run.ended else "", *done, *(calls or [f"run {run.id}"])))
    outcome = tally.happened(run, naming=False)[:1] if run.ending else []
    summary = f"{' · '.join([state(run), *outcome])}: {t.escaped_line(run.request, 100)}"
    return Message(summary, blocks + actions(controls(run)))


def _request(run: MaskedRun) -> list[Block]:
    whom = f"the trigger {t.inert(run.trigger, 64)}" if run.trigger else t.user(run.requester)
    about = f"*{t.escape(run.agent)}* for {whom}"
    blocks = aside(f"{about}:", run.request if run.has_request else "", SUMMARY_CHARS) or [context(about)]
    # Show a webhook's body, which is seen nowhere else. A Slack message that started the run is right above this one.
    if run.outside and not (run.origin and run.origin.thread):
        blocks += aside("It was sent this outside text:", run.outside, DETAIL_CHARS)
    if run.token:
        asked = f"Asked with the token {t.inert(run.token, 40)}."
        blocks += aside(f"{asked} Its reason, unchecked:", run.reason, DETAIL_CHARS) or [context(asked)]
    return blocks + aside("Last added:", run.added, DETAIL_CHARS)


def _put_up(waits: Sequence[MaskedWait]) -> list[Block]:
    if not waits[1:]:
        return Listing(waits[0].call.arguments, waits[0].before, meanings=waits[0].call.meanings).blocks
    items = [batch_items.Item(wait, f"{number}. ") for number, wait in enumerate(waits, 1)]
    return batch_items.whole(items) or batch_items.names(items)


def _votes(waits: Sequence[MaskedWait]) -> list[str]:
    """For one wait, or for those of a batch, which are alike in all but their votes."""
    wait = waits[0]

    def voters(stage: int) -> str:
        cast = (vote for wait in waits for vote in wait.votes if vote.stage == stage)
        votes = Counter(" for ".join(map(t.user, vote.people)) for vote in cast)
        named = [by + (f" ({n} of {len(waits)})" if n < len(waits) else "") for by, n in votes.items()]
        return ", ".join(t.at_most(named, t.MOST_MENTIONS))

    passed = [f"✅ Stage {stage + 1}: approved by {voters(stage)}" for stage in range(wait.passed)]
    parts = [f"Stage {wait.passed + 1} of {len(wait.stages)}"] if len(wait.stages) > 1 else []
    parts += [f"Edited by {t.user(wait.editor)}"] if wait.editor else []
    parts += [f"Approved so far by {so_far}"] if (so_far := voters(wait.passed)) else []
    return t.at_most(passed, MOST_NAMED) + (["  ·  ".join(parts)] if parts else [])


def _open_question(run: MaskedRun, links: CardLinks) -> list[str]:
    """A line for the first reviewer's question that the requester has not replied to."""
    asked = ((wait.queries[number], links.get(wait.id)) for wait, number in run.unreplied[:1])
    return [f"💬 {t.user(query.by)} {t.link(url, 'asks')}: {t.inert(query.text, 80)}" for query, url in asked]


def _allowed(run: MaskedRun, links: CardLinks, naming: bool) -> list[Block]:
    """The standing votes that hold. Their cards may be out of the requester's reach, so they can be stopped here."""
    lines: list[str] = []
    for given in [] if run.ending else [given for given in run.standing if given.holds(clock.now())][:MOST_NAMED]:
        allows = f"{t.user(given.by) if naming else 'A reviewer'} {t.link(links.get(given.wait), 'allows')} up to"
        more = f"{t.count(given.terms.times - given.used, 'more call')} of {t.inert(given.tool, 64)}"
        lines.append(f"⏩ {allows} {more} like the one approved, until {t.when(given.until)}.")
    return [section("\n".join(lines), button("Stop allowing", "stop_allowing", Ref(run.id)))] if lines else []


def _remarks(run: MaskedRun, moved: bool) -> Iterator[str]:
    if run.paused:
        yield "Nothing new starts until it is resumed. Whatever is approved meanwhile waits until then."
    if run.ending == "cancelled" and is_admin(by := run.ended_by or ""):
        yield f"{t.user(by)} cancelled it, as an admin."
    elif run.ending == "cancelled" and is_owner(by := run.ended_by or ""):
        yield f"{t.user(by)} cancelled it, as one of its owners."
    elif run.ending == "cancelled" and run.ended_by != run.requester:
        yield "Its caller cancelled it." if is_service(run.ended_by or "") else "An operator cancelled it."
    if run.error:
        # The cause is left to the failure notice in the thread, since that is what notifies the requester.
        yield "The thread says what went wrong."
    if moved and run.origin:
        yield f"This is here because I cannot post in {t.channel(run.origin.channel)}."
