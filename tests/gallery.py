"""One of everything that Signoff shows in Slack, made from whichever words a test supplies."""

import copy
from dataclasses import replace

from harness import ADA, BEN, GENERAL
from signoff.agent.core.values import as_text
from signoff.bot.commands.doctor.sample_cards import MENTIONS, forms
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

    return forms(words, told) | {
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
