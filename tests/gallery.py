"""One of everything that Signoff shows in Slack, made from whichever words a test supplies."""

import copy
from dataclasses import replace

from harness import ADA, BEN, GENERAL
from signoff.agent.core.oversight.freezes import Freeze, Frozen
from signoff.agent.core.values import as_text
from signoff.bot.commands.doctor.sample_cards import MENTIONS, forms
from signoff.cards.admin import freezes, waits
from signoff.cards.admin import overview as admin
from signoff.cards.help import form_offer, help_message
from signoff.cards.inbox import home, overview, receipts, reminders
from signoff.cards.run import notices
from signoff.cards.run.entries import Entry
from signoff.cards.run.status import status_message

URL = "https://example.slack.com/archives/CGENERAL/p1800000000000100?thread_ts=1800000000.000001&cid=CGENERAL"


def statuses(told):
    return {name: status_message(story.shown, dict.fromkeys(story.run.waits, URL)) for name, story in told.items()}


def _overview(waiting, mine, total=None):
    return overview.Overview(
        waits=[Entry([story.shown_wait], URL) for story in waiting],
        total=total or len(waiting),
        next=total and len(waiting),
        runs=[(story.shown, URL, dict.fromkeys(story.run.waits, URL)) for story in mine],
    )


def _runs(told):
    return [told[name] for name in ("approval", "question", "running", "result", "failed", "done", "withdrawn")]


def _oversight(words, told, many):
    """`many` freezes, and as many tools of each sort for each of them."""
    names = ["refund", "*", *(f"{number}{words.title}"[:100] for number in range(many))][:many]
    people = [(f"admin:{ADA}", "Ada"), ("operator:sam", words.why)]
    frozen = [Freeze.made(name, *people[number % 2], words.reason) for number, name in enumerate(names)]
    tools = [f"{number}{words.tool}" for number in range(many * many)]
    cards = [[told[name].shown_wait] for name in ("approval", "second stage", "doubt", "edited", "escalated")]
    return admin.Oversight(frozen, names[2:], cards, 1000, admin.Tools(tools, tools, [words.error] * many))


def _for_admins(words, told):
    seen, wait = _oversight(words, told, 20), told["approval"].shown_wait
    freeze, names = seen.freezes[-1], seen.unknown
    record = {"at": freeze.at, "event": "frozen", "by": freeze.by, "who": freeze.who, "frozen": freeze.name}
    return {
        "admin": admin.message(seen, "/signoff"),
        "admin of nothing": admin.message(admin.Oversight([], [], [], 0, None), "/signoff"),
        "frozen": freezes.frozen(freeze, freezes.Effect(names, names[:3], [(wait.run, wait.call)] * 50, 7), ""),
        "frozen in vain": freezes.frozen(freeze, freezes.Effect([], names[:3], []), f"{freeze.name} {freeze.reason}"),
        "not frozen": freezes.not_frozen(freeze.name, seen.freezes),
        "thawed": freezes.thawed(freeze.name, seen.freezes),
        "news": freezes.news(record | {"reason": freeze.reason}, fits_nothing=True, in_force=seen.freezes),
    }


def other_messages(words, told):
    def at(name):
        return told[name].shown_wait

    run, data, heaviest = told["approval"].shown, told["done with data"].shown, [told["form"]] * overview.MOST_WAITS
    served = [("support", words.prompt, "request"), (words.tool, words.why, "form")]
    failed = notices.CallEnd(words.tool, "partial", True, words.error)
    several = {
        "answer": notices.answer(told["done"].shown, words.result),
        "answer of data": notices.answer(data, as_text(data.output)),
        "no answer": notices.answer(run, ""),
        "told": notices.told(run, words.why),
        "told in private": notices.told_in_private(run, words.reason),
    }
    return {f"{name} {n}": message for name, parts in several.items() for n, message in enumerate(parts, 1)} | {
        **_for_admins(words, told),
        "help": help_message("/signoff", served),
        "form offer": form_offer(words.tool, "{}"),
        "status list": overview.status_list(_overview([told["approval"], told["doubt"]], _runs(told))),
        "long status list": overview.status_list(_overview(heaviest, [told["result"]] * overview.MOST_RUNS, 1000)),
        "empty status list": overview.status_list(_overview([], [])),
        "reminder": reminders.reminder(ADA, [Entry([at("approval")], URL), Entry([at("question")], URL, BEN)], 2),
        "long reminder": reminders.reminder(ADA, [Entry([at("form")], URL)] * reminders.MOST_REMINDED, 1000),
        "still waiting": reminders.call_up(at("approval"), MENTIONS, URL, stale=True),
        **{
            f"call-up, {name}": reminders.call_up(at(name), MENTIONS, URL)
            for name in ("second stage", "edited", "escalated", "reassigned")
        },
        "noted": notices.noted(run),
        "not steerable": notices.not_steerable(run),
        "card stands": notices.card_stands("approval", URL),
        "failure": notices.failure(told["failed"].shown, words.error, URL),
        "rejected": notices.denied([at("rejected")]),
        "all rejected": notices.denied([at("rejected")] * 64),
        "expired": notices.denied([at("expired")]),
        "overdue": notices.overdue(at("result")),
        "unreachable": notices.unreachable(at("approval"), GENERAL, "not_in_channel"),
        "file": notices.file_intro(run),
        "file refused": notices.refused(run, "file_uploads_disabled", words.request),
        "refused": notices.refused_for_operators(run, "app_access_restricted", URL),
        "unsendable": notices.unsendable(run, "msg_too_long"),
        "no DM": notices.no_dm(run),
        "not reminded": notices.not_reminded(ADA, "messages_tab_disabled"),
        "trouble": notices.trouble(run, 1, notices.why_trouble("call", failed), URL, words.error),
        "no card": notices.no_card(at("approval"), GENERAL, "not_in_channel", URL),
        "too few reviewers": notices.too_few_reviewers(at("approval"), URL),
        "left unknown": notices.left_unknown(run, words.tool),
        "cleaned up": notices.cleaned_up(run, failed._replace(outcome="ok", error=""), {}, early=False, by=None),
        "not cleaned up": notices.cleaned_up(run, failed, words.arguments, early=True, by=ADA),
        "set aside": notices.set_aside(words.error),
    }


def views(words, told):
    """The modals, and the states of the Home tab."""

    def tab(waiting, mine, total=None, **options):
        return home.home(_overview(waiting, mine, total), MENTIONS, "/signoff", **options)

    def clicked(before, after):
        page, waits = home.Page.of(tab([told[before]], [])), [told[after].shown_wait]
        [slot] = page.cards
        page.settle(slot, receipts.receipt(waits, ADA, revised=waits[0].revision != slot.revisions))
        return page.view

    def many(name):
        """Copies of one story, as if each were a run of its own."""
        stories = [copy.deepcopy(told[name]) for _ in range(home.HOME_CARDS)]
        for number, story in enumerate(stories):
            story.run.id = f"{number:016x}"
        return stories

    seen = _oversight(words, told, 20)
    in_force = {"oversight": seen, "frozen": Frozen(1, seen.freezes)}
    return forms(words, told) | {
        "freeze": freezes.form(),
        "thaw": freezes.confirm_thaw(seen.freezes[-1], seen.freezes[:-1], 1200, 3, 5000),
        "manage": waits.manage(seen.cards[0]),
        "cancel as an admin": waits.confirm_cancel(told["approval"].shown),
        "admin's full home": tab(many("edited"), [told["result"]] * overview.MOST_RUNS, 1000, start=7, **in_force),
        "home without groups": home.home(replace(_overview([], []), partial=True), {}, "/signoff"),
        "empty home": tab([], []),
        "home": tab([told["with a preview"], *many("choices")[:1], *many("doubt")[1:2]], _runs(told)),
        **{
            f"home after a click, {after}": clicked("approval", after)
            for after in ("running", "call failed", "one of two", "preview moved", "rejected", "expired")
        },
        "full home": tab(many("edited"), [told["result"]] * overview.MOST_RUNS, 1000, start=7),
        "unavailable home": home.unavailable(""),
    }
