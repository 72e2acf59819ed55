from collections.abc import Iterable
from typing import Literal, TypeAlias, final

__all__ = ["Stream", "reveal", "sanitize_markdown", "sanitize_report", "scan"]

_Report: TypeAlias = tuple[
    str, list[tuple[Literal["image", "link", "html", "diagram", "markup"], str]]
]

def sanitize_markdown(text: str, allow: Iterable[str] | None = None) -> str:
    """Takes out of Markdown whatever would reach a place that is not allowed.

    Each entry of `allow` is `host` or `*.host`, with any `:port` and `/path`.
    """

def sanitize_report(text: str, allow: Iterable[str] | None) -> _Report: ...
def reveal(document: bytes | str, media_type: str | None) -> tuple[str, list[tuple[str, str]]]: ...
def scan(text: str) -> tuple[bool, float, list[tuple[int, int, int, float, str, str]]]: ...

@final
class Stream:
    def __new__(cls, allow: Iterable[str] | None) -> Stream: ...
    def push(self, piece: str) -> str: ...
    def finish(self) -> _Report: ...
