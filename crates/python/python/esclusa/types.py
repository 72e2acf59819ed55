"""The server's objects. They are plain dictionaries, so they can go on to a page as JSON."""

from typing import Any, Literal, TypeAlias, TypedDict

Json: TypeAlias = dict[str, Any]
Answer: TypeAlias = Literal["once", "session", "deny", "stop"]


class Field(TypedDict):
    label: str
    lines: list[str]


class Choice(TypedDict):
    answer: Answer
    label: str


Card = TypedDict(
    "Card",
    {
        "id": str,
        "session": str,
        "class": str,
        "targets": list[str],
        "credential": str | None,
        "card": str,
        "fields": list[Field],
        "choices": list[Choice],
        "untrusted": list[str],
        "expires": int,
    },
)


class Pending(TypedDict):
    id: str
    card: str


class Grant(TypedDict):
    target: str
    seconds_left: int


class SessionInfo(TypedDict):
    id: str
    process: str
    task: str | None
    paused: bool
    grants: list[Grant]


class Credential(TypedDict):
    name: str
    connected: bool
    oauth: bool


class Activity(TypedDict):
    rows: list[Json]
    next: int | None


class Claim(TypedDict):
    id: str
    claim: str
    project: str
    source: list[str]
    trust: str
    collected_at: int
    expires_at: int


class Outcome(TypedDict):
    succeeded: bool
    result: Any
