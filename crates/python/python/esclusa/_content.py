"""The defences that need no server. Each lets other threads run while it works."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from . import _native


@dataclass(frozen=True)
class Removed:
    kind: Literal["image", "link", "html", "diagram", "markup"]
    what: str
    """The address, tag or language. It is the model's text, and may hold what it tried to leak."""


@dataclass(frozen=True)
class Sanitized:
    text: str
    removed: list[Removed]
    """The first 10,000."""


@dataclass(frozen=True)
class Hidden:
    text: str
    how: str


@dataclass(frozen=True)
class Revealed:
    visible: str
    hidden: list[Hidden]


@dataclass(frozen=True)
class Finding:
    start: int
    end: int
    """The passage is `text[start:end]`."""
    line: int
    score: float
    why: str
    excerpt: str


@dataclass(frozen=True)
class Scanned:
    flagged: bool
    score: float
    """From 0 to 1. From 0.5 up, the text is flagged."""
    findings: list[Finding]


def sanitize_report(text: str, allow: Iterable[str] | None = None) -> Sanitized:
    """As `sanitize_markdown`, with what it removed."""
    clean, removed = _native.sanitize_report(text, allow)
    return Sanitized(clean, [Removed(*one) for one in removed])


class SanitizeStream:
    """Sanitises text as it arrives. All that it has given out can be rendered at any moment."""

    def __init__(self, allow: Iterable[str] | None = None) -> None:
        self._stream = _native.Stream(allow)

    def push(self, piece: str) -> str:
        """What can be shown now, which may be nothing."""
        return self._stream.push(piece)

    def finish(self) -> Sanitized:
        """The rest of the text, and all that was removed."""
        rest, removed = self._stream.finish()
        return Sanitized(rest, [Removed(*one) for one in removed])


def reveal(document: bytes | str, media_type: str | None = None) -> Revealed:
    """Splits a document into what a person sees and what only a model would read.

    It parses in this process, with no limit on memory or time but the parsers' own.
    """
    visible, hidden = _native.reveal(document, media_type)
    return Revealed(visible, [Hidden(*one) for one in hidden])


def scan(text: str) -> Scanned:
    """Looks for injected instructions. A text that passes is not thereby safe."""
    flagged, score, findings = _native.scan(text)
    return Scanned(flagged, score, [Finding(*one) for one in findings])
