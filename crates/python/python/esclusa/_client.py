"""What a user can do. This token approves cards, so it is never given to an agent."""

import base64
import itertools
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar, cast

from ._link import Link, Server, checked_token, encoded, given, segment
from ._session import AsyncSession, Session
from ._tools import OnCard
from ._twofold import Async, Plain, twofold
from .types import Activity, Answer, Card, Claim, Credential, Json, SessionInfo

if TYPE_CHECKING:
    from typing_extensions import Self

S = TypeVar("S", Session, AsyncSession)


class BaseClient(Generic[S]):
    _opens: ClassVar[type[Session | AsyncSession]]

    def __init__(
        self,
        url: str,
        token: str,
        *,
        ca_file: str | os.PathLike[str] | None = None,
        trust_env: bool = False,
    ) -> None:
        """`token` is an issued key or an OpenID Connect token.

        `ca_file` takes the place of the system's roots. Proxy variables count only with
        `trust_env`.
        """
        self._token = checked_token(token)
        self._link = Link(Server.at(url, ca_file, trust_env), is_async=isinstance(self, Async))

    def __repr__(self) -> str:
        return f"<{type(self).__name__} at {self._link.server.url}>"

    @twofold
    async def me(self) -> str:
        """Whose token this is."""
        return cast(str, (await self._send("GET", "/v1/me"))["user"])

    @twofold
    async def open_session(
        self,
        task: str | None = None,
        *,
        allow: Sequence[str] | None = None,
        unattended: bool | None = None,
        process: str | None = None,
        project: str | None = None,
        ttl_seconds: int | None = None,
        on_card: OnCard | None = None,
        card_timeout: float | None = None,
    ) -> S:
        """`task` is the user's own words, and `allow` the targets in scope, as SERVICE:TARGET."""
        body = given(
            task=task,
            allow=allow,
            unattended=unattended,
            process=process,
            project=project,
            ttl_seconds=ttl_seconds,
        )
        opened = await self._send("POST", "/v1/sessions", body)
        session = self._opens._opened(self._link.server, opened, self._token)
        session.on_card, session.card_timeout = on_card, card_timeout
        return cast(S, session)

    @twofold
    async def sessions(self) -> list[SessionInfo]:
        return cast(list[SessionInfo], (await self._send("GET", "/v1/sessions"))["sessions"])

    @twofold
    async def revoke(self, session: str, *, grant: str | None = None) -> None:
        """Ends a session, or takes back only its grant for that target."""
        await self._send("DELETE", f"/v1/sessions/{segment(session)}", grant=grant)

    @twofold
    async def cards(self, *, wait: int | None = None) -> list[Card]:
        """The cards that wait. While there is none, it waits `wait` seconds, up to 30."""
        return cast(list[Card], (await self._send("GET", "/v1/cards", wait=wait))["cards"])

    @twofold
    async def card_body(self, card: str) -> bytes:
        """The whole body of a waiting action, of which a card may show only the start."""
        body, path = bytearray(), f"/v1/cards/{segment(card)}/body"
        for number in itertools.count():
            piece = (await self._send("GET", path, piece=number))["base64"]
            if not piece:
                break
            body += base64.b64decode(piece)
        return bytes(body)

    @twofold
    async def answer(self, card: str, answer: Answer) -> None:
        await self._send("POST", f"/v1/cards/{segment(card)}/answer", {"answer": answer})

    @twofold
    async def credentials(self) -> list[Credential]:
        """The policy's credentials, and which of them this user has given."""
        return cast(list[Credential], (await self._send("GET", "/v1/credentials"))["credentials"])

    @twofold
    async def set_credential(self, name: str, value: str) -> None:
        await self._send("PUT", f"/v1/credentials/{segment(name)}", {"value": value})

    @twofold
    async def remove_credential(self, name: str) -> None:
        await self._send("DELETE", f"/v1/credentials/{segment(name)}")

    @twofold
    async def connect(self, name: str) -> str:
        """Begins an OAuth login, and returns the URL for the user's browser."""
        begun = await self._send("POST", f"/v1/credentials/{segment(name)}/connect")
        return cast(str, begun["url"])

    @twofold
    async def finish_connecting(self, *, state: str, code: str, iss: str | None = None) -> str:
        """Takes the query that the browser came back with, and returns the credential's name."""
        done = await self._send("POST", "/v1/connections", given(state=state, code=code, iss=iss))
        return cast(str, done["name"])

    @twofold
    async def activity(
        self,
        *,
        limit: int | None = None,
        before: int | None = None,
        session: str | None = None,
        search: str | None = None,
    ) -> Activity:
        """A page of actions, the newest first. Its `next` is the `before` of the following one."""
        query = given(limit=limit, before=before, session=session, search=search)
        return cast(Activity, await self._send("GET", "/v1/activity", **query))

    @twofold
    async def trace(self, action: str) -> Json:
        """One action's sources, card, decision and session."""
        return cast(Json, await self._send("GET", f"/v1/activity/{segment(action)}"))

    @twofold
    async def claims(self) -> list[Claim]:
        """What this user's agents have remembered."""
        return cast(list[Claim], (await self._send("GET", "/v1/memory"))["claims"])

    @twofold
    async def review_claim(self, claim: str) -> None:
        await self._send("POST", f"/v1/memory/{segment(claim)}", {"change": "review"})

    @twofold
    async def forget_claim(self, claim: str) -> None:
        await self._send("POST", f"/v1/memory/{segment(claim)}", {"change": "forget"})

    @twofold
    async def close(self) -> None:
        """Closes this client's connections. The sessions that it opened go on."""
        await self._link.close()

    async def _send(self, method: str, path: str, body: Json | None = None, **query: Any) -> Any:
        content = None if body is None else encoded(body)
        return (await self._link.send(self._token, method, path, content, **query))[1]


class Client(BaseClient[Session], Plain):
    """One user's sessions, cards, credentials, activity and memory."""

    _opens = Session

    def __enter__(self) -> "Self":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(BaseClient[AsyncSession], Async):
    """As `Client`, with each method awaited."""

    _opens = AsyncSession

    async def __aenter__(self) -> "Self":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
