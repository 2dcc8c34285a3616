"""What stands in for a model when the demo has none: a small script for each example agent."""

import json
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, get_args

from ...examples import rooms
from ...sandbox import Call, Turn
from ...sandbox.model import Reply
from .task import Task
from .tour import REQUESTS

# The patterns below would be slow on much more, such as an attached file.
LONGEST_READ = 2_000
FOR_A_MODEL = "For a real model, set `OPENAI_API_KEY` and start the demo again."


def _data(output: str) -> Any:
    """A result as JSON, or None if it is an error or a refusal."""
    try:
        return json.loads(output)
    except ValueError:
        return None


def _report(output: str, verb: str) -> str:
    """What came of a call whose tool answers with a sentence that begins with `verb`."""
    note, _, result = output.rpartition("\nResult: ")
    if result.startswith(verb):
        return f"{'A reviewer changed it first. ' if note else ''}I {result[0].lower()}{result[1:]}"
    return f"That did not go through. {result.removeprefix('Error: ').removeprefix('Not run. ')}"


def _report_all(task: Task, tool: str, subject: str, verb: str) -> str:
    """The same for every call of one tool, each named by its argument `subject`. An edited call gets a line."""
    outputs = {result.arguments[subject]: result.output for result in task.results if result.name == tool}
    done = [name for name, output in outputs.items() if output.startswith(verb)]
    others = [f"- {name}: {_report(output, verb)}" for name, output in outputs.items() if name not in done]
    summary = f"I {verb.lower()} {', '.join(done)}." if done else "Here is what came of each:"
    return "\n".join([summary, *others])


_MONEY = r"(\d[\d,]*(?:\.\d+)?)"
_NO_REFUND = r"\b(don['’]?t|not|never|how|was|has|did)\b.*\brefund"
_NAME = r"([^\W\d][\w'’. -]*?)"


def _support(task: Task) -> Reply | None:
    if "list_my_runs" in task.turn.tools and task.find(r"\b(how(?:['’]s| is| are)|what happened|any news|status)\b"):
        return _my_runs(task)
    numbers = re.findall(r"(?<![\w$])[a-z]-?\d+\b|(?<=order )#?\d+", task.request, re.IGNORECASE)
    numbers = numbers or re.findall(r"(?<![\w$])\d{4}\b", task.request)
    wants_refund = task.find(r"\b(refund|money back)") and not task.find(_NO_REFUND)
    if wants_refund and task.find(r"\b(every|each|all) orders?\b") and (each := task.find(rf"\$ ?{_MONEY}")):
        return _refund_all(task, each.replace(",", ""))
    if not (numbers or wants_refund or task.find(r"\b(orders)\b")):
        return None
    number = numbers[0] if numbers else wants_refund and task.find(r"\b([a-z]-?\d+)\b", ever=True)
    if not number:
        return _offer_orders(task, "Which order do you mean?" if wants_refund else "")
    order = f"{number[0].upper() if number[0].isalpha() else 'A'}-{re.sub(r'[^0-9]', '', number)}"
    if (found := task.output("find_order")) is None:
        return Call("find_order", order=order)
    if (details := _data(found)) is None:
        return _offer_orders(task, found.removeprefix("Error: "))
    bought = f"{details['customer']} paid ${details['paid']} for the {details['item'].lower()}"
    if not wants_refund:
        return f"Order {order}: {bought}, and ${details['refunded']} has been refunded."
    if (outcome := task.output("refund")) is not None:
        return _report(outcome, "Refunded") + (" I left the other orders alone." if len(numbers) > 1 else "")
    left = Decimal(details["paid"]) - Decimal(details["refunded"])
    if not left:
        return _offer_orders(task, f"Order {order} has been refunded in full already.")
    rest = task.request.replace(number, "")
    given = re.search(rf"\$ ?{_MONEY}", rest) or re.search(rf"(?<![\w.-]){_MONEY}(?: dollars| on| of| from|$)", rest)
    amount = Decimal(given[1].replace(",", "")) if given else left
    if amount > left:
        return f"Order {order} has only ${left} left to refund, so I did nothing."
    share = "all" if amount == Decimal(details["paid"]) else "part"
    return [f"This is {share} of the price.", Call("refund", order=order, amount=str(amount))]


def _refund_all(task: Task, amount: str) -> Reply:
    if (listed := task.output("refundable_orders")) is None:
        return Call("refundable_orders")
    if not (orders := _data(listed)):
        return "No order is left to refund."
    if task.output("refund") is None:
        calls = [Call("refund", order=order, amount=f"{Decimal(amount):.2f}") for order in orders]
        return [f"Each of {len(orders)} orders gets ${amount} back.", *calls]
    return _report_all(task, "refund", "order", "Refunded")


def _offer_orders(task: Task, opening: str) -> Reply:
    if (listed := task.output("refundable_orders")) is None:
        return Call("refundable_orders")
    if not (orders := _data(listed)):
        return f"{opening} No order is left to refund.".strip()
    return f"{opening} These can be refunded: {', '.join(orders)}. Try `/signoff refund order {orders[0]}`.".strip()


def _my_runs(task: Task) -> Reply:
    if (listed := task.output("list_my_runs")) is None:
        return Call("list_my_runs")
    lines = [f"- {run['request']}: **{run['status']}**. {run['outcome']}".strip() for run in _data(listed) or ()]
    return "\n".join(["Your latest requests:", *lines]) if lines else "You have not asked for anything else yet."


def _incident(task: Task) -> Reply | None:
    if not task.find(r"\b(roll ?back|revert|undo)\b"):
        return None
    thread = "\n".join(message.text for message in task.turn.thread)
    blamed = "".join(re.findall(r"Errors on (\w+)", thread)[-1:])
    if not (service := (task.find(r"\b(checkout|search)\b") or blamed).lower()):
        return "I see no sign of an outage here. Ask me in the thread in #incidents, or name a service."
    if (listed := task.output("releases")) is None:
        return Call("releases", service=service)
    if (outcome := task.output("roll_back")) is None:
        released = "".join(re.findall(rf"{service} (v\d+)", thread)[-1:])
        version = (task.find(r"\b(v\d+)\b") or released or list(_data(listed) or [""])[-1]).lower()
        call = Call("roll_back", service=service, version=version)
        why = f"The thread says that the errors began with {service} {version}."
        return [why, call] if (service, version) == (blamed, released) else call
    if not outcome.startswith("Rolled"):
        return _report(outcome, "Rolled")
    if (filed := task.output("file_report")) is None:
        return Call("file_report", summary=outcome)
    return f"{_report(outcome, 'Rolled')} {_report(filed, 'Filed')}"


def _watch(task: Task) -> Reply | None:
    if (logs := task.output("read_logs")) is None:
        return Call("read_logs")
    if not (attacker := re.search(r"([\d.]+) failed", logs)):
        return "The logs show no attack, so I did nothing."
    if (outcome := task.output("block")) is None:
        return [f"The failed sign-ins all come from {attacker[1]}.", Call("block", address=attacker[1])]
    return _report(outcome, "Blocked")


def _servers(task: Task) -> Reply | None:
    spans = re.findall(r"\b(web|db)-?(\d\d?)\b(?: ?(?:to|through|–) ?(?:\1-?)?(\d\d?)\b)?", task.request.lower())
    names = [f"{pool}-{n:02}" for pool, first, last in spans for n in range(int(first), int(last or first) + 1)]
    if not (names and task.find(r"\b(restart|reboot)")) or task.find(r"\b(not|never|except|but|don['’]?t)\b"):
        return None
    asked = {result.arguments["server"]: result.output for result in task.results}
    left = [Call("restart", server=name, pool=name.split("-")[0]) for name in dict.fromkeys(names) if name not in asked]
    if left and all(output.rpartition("\nResult: ")[2].startswith("Restarted") for output in asked.values()):
        return left[0] if task.find(r"\b(one at a time|one by one|rolling)\b") else left
    return _report_all(task, "restart", "server", "Restarted") + "\n\nI left the rest alone." * bool(left)


def _payments(task: Task) -> Reply | None:
    amount = task.find(rf"\$ ?{_MONEY}") or task.find(rf"\bpay {_MONEY}")
    vendor = task.find(r"\bto (.+?)(?: for .*)?[.!]?$") or task.find(r"\bpay ([^$\d]+?) \$")
    if not (amount and vendor):
        return None
    if (outcome := task.output("pay_vendor")) is None:
        return Call("pay_vendor", vendor=vendor, amount=amount.replace(",", "") + ".00" * ("." not in amount))
    return _report(outcome, "Paid")


_NEWCOMER = rf"\b(?:onboard|account for) {_NAME}(?: as .*|,.*|[.!])?$"
_ROLE = r"\bas (?:an? )?(developer|admin|viewer)"


def _hr(task: Task) -> Reply | None:
    if not (name := task.find(_NEWCOMER)):
        return None
    if (account := task.output("accounts")) is None:
        return Call("accounts", request=f"Set up an account for {name} as {task.find(_ROLE) or 'viewer'}.")
    address = re.search(r"\S+@example\.com", account)
    if not address or "I gave" not in account:
        return f"{account}\n\nI have held the welcome e-mail back."
    if (sent := task.output("send_email")) is None:
        body = f"Welcome, {name}! Your account is ready: sign in as {address[0]}."
        return Call("send_email", to=address[0], subject="Welcome aboard", body=body)
    return f"{account} {_report(sent, 'Put')}"


def _accounts(task: Task) -> Reply | None:
    if not (name := task.find(_NEWCOMER)):
        return None
    if (email := task.output("create_account")) is None:
        return Call("create_account", name=name)
    if (outcome := task.output("authorize_account")) is None:
        role = (task.find(_ROLE) or "viewer").lower()
        return [f"{name} is joining and needs the {role} role.", Call("authorize_account", email=email, role=role)]
    return f"{name} has an account. {_report(outcome, 'Gave')}"


def _choice(task: Task, options: Sequence[str]) -> str | None:
    """The option in the latest words that name any. None if they name several, or may be turning it down."""
    answers = [result.output for result in task.results if result.name == "ask_human"]
    for words in reversed([task.request, *answers]):
        if named := [option for option in options if option.lower() in words.lower()]:
            doubtful = re.search(r"\b(not?|never|but|except|instead|than)\b|n['’]t\b", words, re.IGNORECASE)
            return named[0] if len(named) == 1 and not doubtful else None
    return None


def _rooms(task: Task) -> Reply | None:
    if not task.find(r"\b(book|room)"):
        return None
    days = list(get_args(rooms.Day))
    if not (day := _choice(task, days)):
        return Call("ask_human", question="For which day?", choices=days)
    if (listed := task.output("free_rooms")) is None:
        return Call("free_rooms", day=day)
    if not (free := _data(listed)):
        return f"Every room is taken on {day}. Try another day."
    if (room := _choice(task, get_args(rooms.Room))) not in free:
        return Call("ask_human", question=f"Which room would you like on {day}?", choices=free)
    if (outcome := task.output("book_room")) is None:
        return Call("book_room", room=room, day=day)
    return _report(outcome, "Booked")


def _laptops(task: Task) -> Reply | None:
    if not (person := task.find(rf"\bfor {_NAME}[.!]?$")):
        return None
    if (report := task.output("order_laptop")) is None:
        return Call("order_laptop", person=person)
    return f"The supplier has reported back on the laptop for {person}:\n> {report}"


def _shelves(text: str) -> set[int]:
    spans = re.findall(r"\b(\d{1,3})\b(?: ?(?:to|through|-|–) ?(\d{1,3})\b)?", text)
    return {shelf for first, last in spans for shelf in range(int(first), int(last or first) + 1)}


def _stock(task: Task) -> Reply | None:
    if not task.find(r"\b(check|count|shel)"):
        return None
    everything = set(range(1, 13))
    wanted = _shelves(task.request) or everything
    for aside in list(task.asides):
        named, words = _shelves(aside), aside.lower()
        if re.search(r"\b(skip|not|don['’]?t|except|leave)\b", words) and named:
            wanted = wanted - named
        elif re.search(r"\b(stop|enough|finish|wrap)\b", words):
            wanted = {shelf for shelf in wanted if shelf <= max(named, default=0)}
        elif named:
            wanted = named if "only" in words else wanted | named
        else:
            continue
        task.asides.remove(aside)
    done = {result.arguments["shelf"]: _data(result.output) for result in task.results}
    if left := (wanted & everything) - done.keys():
        return Call("check_shelf", shelf=min(left))
    if not (read := {shelf: found for shelf, found in done.items() if found}):
        return "I checked no shelf. They are numbered 1 to 12."
    low = [f"- Shelf {shelf}: {found['stock']} {found['item']}" for shelf, found in read.items() if found["low"]]
    opening = f"Shelves checked: {', '.join(map(str, read))}."
    return "\n".join([f"{opening} Running low:", *low]) if low else f"{opening} Nothing is running low."


def _writer(task: Task) -> Reply | None:
    first, *feedback = task.said
    if not (news := re.search(r"\bannounce(?:ment)?:? (?:that )?(.+)", first, re.IGNORECASE | re.DOTALL)):
        return None
    facts, short, unmet = [news[1]], False, False
    for words in (text.split("feedback: ", 1)[-1] for text in feedback):
        more = re.search(r"\b(?:mention|add|say):? (?:that )?(.+)", words, re.IGNORECASE)
        shorter = re.search(r"\b(short|brief|too long)", words, re.IGNORECASE)
        facts += [more[1]] if more else []
        short, unmet = short or bool(shorter), not (more or shorter)
    task.asides.clear()
    body = " ".join(f"{fact[0].upper()}{fact[1:].rstrip('.! ')}." for fact in facts)
    draft = body if short else f"Hello everyone,\n\n{body} If you have questions, just ask in #general.\n\nThank you!"
    limits = "\n\n(I am a script, and follow only feedback such as “shorter” or “mention that …”.)"
    return draft + limits * unmet


# Each example is known by a phrase of its instructions.
_SCRIPTS: dict[str, Callable[[Task], Reply | None]] = {
    "You help a shop's support team.": _support,
    "with an outage. Work out its cause": _incident,
    "You look into alerts about sign-ins": _watch,
    "You restart servers: web-01": _servers,
    "You pay vendors for the accounts team.": _payments,
    "You onboard new colleagues.": _hr,
    "You manage accounts. Create": _accounts,
    "You book meeting rooms.": _rooms,
    "You order laptops, and": _laptops,
    "You check the stock on shelves 1 to 12": _stock,
    "You write short, friendly announcements": _writer,
}


def as_example(turn: Turn) -> Reply | None:
    """The next reply, if the agent is one of the examples and its script knows the request."""
    task = Task.of(turn)
    script = next((script for phrase, script in _SCRIPTS.items() if phrase in turn.instructions), None)
    reply = script(task) if script and max(map(len, task.said)) <= LONGEST_READ else None
    if isinstance(reply, str) and task.asides:
        return f"{reply}\n\nI am a script, and could not follow this: “{task.asides[-1]}”"
    return reply


def play(turn: Turn) -> Reply:
    return as_example(turn) or (
        "I am a script that stands in for a model, and I do not know that request, so I did nothing. "
        f"I know those that the page offers, such as `{REQUESTS[0].text}`, with other names and numbers too.\n\n"
        + FOR_A_MODEL
    )
