"""What the package raises, besides `TypeError` and `ValueError` for a wrong argument."""

from .types import Pending


class EsclusaError(Exception):
    """The base of the others."""


class ContentError(EsclusaError, ValueError):
    """A document or text cannot be read, or is past a limit."""


class Refused(EsclusaError):
    """The server said no. `action` is the id of its record, and `next` says what to do."""

    def __init__(
        self, status: int, code: str, reason: str, action: str | None, next: str | None
    ) -> None:
        super().__init__(status, code, reason, action, next)
        self.status, self.code, self.reason = status, code, reason
        self.action, self.next = action, next

    def __str__(self) -> str:
        return f"{self.code}: {self.reason}" + (f". {self.next}" if self.next else "")


class ConnectionFailed(EsclusaError):
    """No answer came from esclusa. The request may have acted, so it was not sent again."""


class StillWaiting(EsclusaError):
    """Nobody answered the card within `card_timeout`. The same call again goes on waiting."""

    def __init__(self, pending: Pending) -> None:
        super().__init__(pending)
        self.pending = pending

    def __str__(self) -> str:
        return f"card {self.pending['card']} has no answer yet; make the same call again to wait on"


class NoSession(EsclusaError):
    """There is no open session to act in, so nothing ran."""


class ToolFailed(EsclusaError):
    """A gated function raised. The message is fit for the model; `error`, the original, is not."""

    error: Exception


class ResultWithheld(EsclusaError):
    """A gated function has run, but the server has not passed its result."""
