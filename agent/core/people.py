"""A person, lists of people as developers write them, and the directories that resolve those lists."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, Protocol, Self, cast

from pydantic_core import core_schema

from .errors import DefinitionError

# Among reviewers, whoever is in the operators' channel. No Slack group can have this handle.
OPERATORS = "@signoff:operators"

_MARKUP = re.compile(r"<(?:@|mailto:)([^|>]+)(?:\|[^>]*)?>|<!subteam\^[^|>]+\|(@[^>]+)>")


class Person(str):
    """A user id that also carries a name and an e-mail address. It is a `str`, so it fits wherever an id does.

    Args:
        id: A Slack user id, or `service:NAME`.
        name: Their name. By default, the id.
        email: Their address, if it is known.
    """

    name: str
    email: str | None

    def __new__(cls, id: str, name: str = "", email: str | None = None) -> Self:
        person = super().__new__(cls, id)
        person.name = name or str(id)
        person.email = email
        return person

    @property
    def id(self) -> str:
        """The id, as a plain `str`."""
        return str(self)

    @classmethod
    def of(cls, value: object) -> "Person":
        """Make a `Person`, or raise `ValueError`.

        Args:
            value: An id, a dict with `id`, `name` and `email`, or None for nobody in particular.
        """
        if isinstance(value, Person):
            return value
        if value is None or isinstance(value, str):
            return cls(value or "")
        if isinstance(value, dict) and "id" in value:
            fields = cast(dict[str, Any], value)
            return cls(fields["id"], fields.get("name", ""), fields.get("email"))
        raise ValueError(f"a person is a user id or a Person, not {type(cast(object, value)).__name__}")

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: object) -> core_schema.CoreSchema:
        def stored(person: Person) -> str | dict[str, str | None]:
            if person.name == person and not person.email:
                return person.id
            return {"id": person.id, "name": person.name, "email": person.email}

        def loaded(value: Any) -> Person:
            if isinstance(value, dict) and (unknown := cast(dict[str, Any], value).keys() - {"id", "name", "email"}):
                raise ValueError(f"a person has no field {min(unknown)!r}")
            return cls.of(cast(object, value))

        return core_schema.no_info_after_validator_function(
            loaded,
            core_schema.any_schema(),
            serialization=core_schema.plain_serializer_function_ser_schema(stored),
        )


def service(name: str) -> Person:
    """A requester that is a program: a token's holder, a bot or a Slack workflow."""
    return Person(f"service:{name}", name)


def is_service(person: str) -> bool:
    return person.startswith("service:")


def is_operator(person: str) -> bool:
    """Someone at the `signoff` command, or a program that uses `Client`. Both can write to the store anyway."""
    return person.startswith("operator:") or person == "client"


def as_admin(person: str) -> str:
    """The `by` value for someone who acts as an admin. Use it only after checking that they are one."""
    return f"admin:{person}"


def is_admin(by: str) -> bool:
    return by.startswith("admin:")


def as_owner(person: str) -> str:
    """As `as_admin`, for one of the owners of a run that a trigger started."""
    return f"owner:{person}"


def is_owner(by: str) -> bool:
    return by.startswith("owner:")


def person_behind(by: str) -> str:
    """Whoever acted, without the role that they acted in."""
    return by.partition(":")[2] if is_admin(by) or is_owner(by) else by


def acting(by: str | None) -> dict[str, str]:
    """The fields of an audit record that say who acted, and in which role."""
    if not by:
        return {}
    return {"by": by} if (person := person_behind(by)) == by else {"by": person, "role": by.partition(":")[0]}


def is_id(entry: str) -> bool:
    return "@" not in entry


def is_group(entry: str) -> bool:
    return entry.startswith("@")


def tidy(people: object, what: str) -> list[str]:
    """User ids, @groups and e-mail addresses in one spelling, each once."""
    entries = [people] if isinstance(people, str) else people
    if not isinstance(entries, Iterable):
        raise DefinitionError(f"{what} must be a list of user ids, @groups and e-mail addresses: {people!r}")
    found: dict[str, None] = {}
    for entry in cast(Iterable[object], entries):
        if not isinstance(entry, str) or not entry.strip(" @"):
            raise DefinitionError(f"{what} holds {entry!r}, which is no user id, @group or e-mail address")
        text = _MARKUP.sub(lambda match: match[1] or match[2], str(entry).strip())
        found[text if is_id(text) else text.lower()] = None
    return list(found)


def channel_name(text: str) -> str:
    """A channel's id, or its name with a #, from any way of writing it, a pasted link included."""
    found = re.fullmatch(r"(?:<#|https?://\S+/archives/)?([CGD][A-Z0-9_]{2,})(?:\|[^>]*>|>|/\S*)?", text.strip())
    return found[1] if found else "#" + text.strip().lstrip("#").lower()


class Directory(Protocol):
    """Says who is meant by a list of people. Raises `Transient` when it cannot say just now."""

    async def includes(self, people: Sequence[str] | None, person: str) -> bool:
        """Whether the person is among `people`, or a full member where that is None."""
        ...

    async def expand(self, people: Sequence[str]) -> set[str] | None:
        """Everyone who counts, or None where the list is open-ended."""
        ...

    async def is_closed(self, person: str, *, fresh: bool = False) -> bool:
        """Whether the account is known to be closed. With `fresh`, only a recently cached answer is used."""
        ...

    async def unknown_groups(self, people: Sequence[str]) -> list[str]:
        """The groups in the list that do not exist."""
        ...


class Absences(Protocol):
    """Says who is away. A delegate counts only while both people are active full members."""

    async def absences(self, people: Iterable[str]) -> dict[str, str | None]:
        """Those of these people who are away, each with their delegate."""
        ...

    async def stands_in_for(self, person: str) -> list[str]: ...


class NobodyAway:
    async def absences(self, people: Iterable[str]) -> dict[str, str | None]:
        return {}

    async def stands_in_for(self, person: str) -> list[str]:
        return []


def listed_by_id(people: Sequence[str] | None, person: str) -> bool:
    """Without Slack only ids can be checked, so the caller is believed about groups and addresses."""
    return people is None or person in people or not all(map(is_id, people))


def members_by_id(people: Sequence[str]) -> set[str] | None:
    return set(people) if all(map(is_id, people)) else None


class TrustingDirectory:
    """The directory of a run outside Slack."""

    async def includes(self, people: Sequence[str] | None, person: str) -> bool:
        return listed_by_id(people, person)

    async def expand(self, people: Sequence[str]) -> set[str] | None:
        return members_by_id(people)

    async def is_closed(self, person: str, *, fresh: bool = False) -> bool:
        return False

    async def unknown_groups(self, people: Sequence[str]) -> list[str]:
        return []
