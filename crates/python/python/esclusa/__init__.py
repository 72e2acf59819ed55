"""Makes prompt injection harmless.

`sanitize_markdown`, `reveal` and `scan` run in this process. `Client`, `Session` and `gated` talk
to `esclusa serve`.
"""

from ._client import AsyncClient, Client
from ._content import (
    Finding,
    Hidden,
    Removed,
    Revealed,
    Sanitized,
    SanitizeStream,
    Scanned,
    reveal,
    sanitize_report,
    scan,
)
from ._errors import (
    ConnectionFailed,
    ContentError,
    EsclusaError,
    NoSession,
    Refused,
    ResultWithheld,
    StillWaiting,
    ToolFailed,
)
from ._gate import gated
from ._native import sanitize_markdown
from ._session import AsyncSession, Session, current_session

__all__ = [
    "AsyncClient",
    "AsyncSession",
    "Client",
    "ConnectionFailed",
    "ContentError",
    "EsclusaError",
    "Finding",
    "Hidden",
    "NoSession",
    "Refused",
    "Removed",
    "ResultWithheld",
    "Revealed",
    "SanitizeStream",
    "Sanitized",
    "Scanned",
    "Session",
    "StillWaiting",
    "ToolFailed",
    "current_session",
    "gated",
    "reveal",
    "sanitize_markdown",
    "sanitize_report",
    "scan",
]
