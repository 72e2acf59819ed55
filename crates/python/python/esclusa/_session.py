"""A session's life, and which one is current."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

from ._errors import NoSession, Refused
from ._link import Link, Server, checked_token, segment
from ._tools import OnCard, Tools
from ._twofold import Async, Plain, at_once, twofold
from .types import Json

if TYPE_CHECKING:
    from typing_extensions import Self

S = TypeVar("S", bound="BaseSession")

_current: ContextVar["BaseSession"] = ContextVar("esclusa session")


class BaseSession(Tools):
    # The server tells these only to the user who opens a session.
    id: str = ""
    expires_at: int | None = None
    """Milliseconds since 1970."""
    proxy: str | None = None
    """A value for HTTPS_PROXY. It holds the token."""
    ca_pem: str | None = None
    """What a client of the proxy must trust."""
    env: dict[str, str]
    """Each credential's variable, with a placeholder."""
    _entered: ExitStack | None = None
    _users_token: str | None = None
    """Only to revoke, which the session's own token cannot do."""

    def __init__(
        self,
        url: str,
        token: str,
        *,
        ca_file: str | os.PathLike[str] | None = None,
        trust_env: bool = False,
        on_card: OnCard | None = None,
        card_timeout: float | None = None,
    ) -> None:
        """Joins a session that was opened elsewhere. Closing this object leaves it open."""
        self._join(Server.at(url, ca_file, trust_env), checked_token(token))
        self.on_card, self.card_timeout = on_card, card_timeout

    def _join(self, server: Server, token: str) -> None:
        self.token, self.env = token, {}
        self._link = Link(server, is_async=isinstance(self, Async))

    @classmethod
    def _opened(cls, server: Server, opened: Json, users_token: str) -> "Self":
        self = cls.__new__(cls)
        self._join(server, opened["token"])
        self.id, self.expires_at, self.env = opened["id"], opened["expires_at"], opened["env"]
        self.proxy, self.ca_pem, self._users_token = opened["proxy"], opened["ca_pem"], users_token
        return self

    def _twin(self, kind: type[S]) -> S:
        """The same session with a link of the other kind, which its taker must close."""
        twin = kind.__new__(kind)
        twin._join(self._link.server, self.token)
        twin.on_card, twin.card_timeout = self.on_card, self.card_timeout
        return twin

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id or '(joined)'} at {self._link.server.url}>"

    @contextmanager
    def as_current(self) -> Iterator["Self"]:
        """Gated functions act in this session meanwhile, and it stays open afterwards."""
        before = _current.set(self)
        try:
            yield self
        finally:
            _current.reset(before)

    @twofold
    async def close(self) -> None:
        """Revokes the session, if a client of this process opened it."""
        await self._close()

    async def _close(self) -> None:
        if self._link.is_closed:
            return
        try:
            if self._users_token:
                path = f"/v1/sessions/{segment(self.id)}"
                await self._link.send(self._users_token, "DELETE", path)
        except Refused as refusal:
            # It has expired, or its user has ended it.
            if refusal.status != 404:
                raise
        finally:
            await self._link.close()

    def _enter(self) -> "Self":
        if self._entered:
            raise RuntimeError("`with` closes a session, so it can be used once; see as_current()")
        self._entered = ExitStack()
        return self._entered.enter_context(self.as_current())

    async def _leave(self) -> None:
        try:
            if self._entered:
                self._entered.close()
        finally:
            await self._close()


class Session(BaseSession, Plain):
    """What an agent acts through. It is the current one inside `with`, and is closed after."""

    def __enter__(self) -> "Self":
        return self._enter()

    def __exit__(self, *_: object) -> None:
        at_once(self._leave())


class AsyncSession(BaseSession, Async):
    """As `Session`, with each method awaited."""

    async def __aenter__(self) -> "Self":
        return self._enter()

    async def __aexit__(self, *_: object) -> None:
        await self._leave()


def current_session() -> BaseSession:
    """The session of this thread or task, by which a tool can tell whose call it serves."""
    session = _current.get(None)
    if session is None or session._link.is_closed:
        raise NoSession("no session is current; call this inside `with session:`")
    return session
