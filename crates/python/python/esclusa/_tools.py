"""What a session's token can do."""

import base64
import inspect
import time
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, cast

from ._errors import NoSession, StillWaiting
from ._link import Link, encoded, given
from ._twofold import Async, twofold
from .types import Json, Outcome, Pending

OnCard: TypeAlias = Callable[[Pending], object]


class Tools:
    _link: Link
    token: str
    """For the agent. It acts, and can never approve."""
    on_card: OnCard | None = None
    """Told once of each card that keeps a call waiting for longer than the server holds it."""
    card_timeout: float | None = None
    """Seconds after which a call stops asking the server to wait on, and raises `StillWaiting`."""

    @twofold
    async def tools(self) -> list[Json]:
        """The session's tools, as MCP lists them."""
        return cast(list[Json], (await self._send("GET", "/v1/tools"))[1]["tools"])

    @twofold
    async def call(self, tool: str, /, **arguments: Any) -> Outcome:
        """Calls any tool, and waits for its card if it has one."""
        return await self._call(tool, arguments)

    @twofold
    async def http_request(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        body: str | None = None,
        raw: bool | None = None,
        reason: str | None = None,
    ) -> Json:
        """Gives `status`, `succeeded`, `headers` and `output`. The URL picks the credential."""
        more = given(headers=dict(headers) if headers else None, body=body, raw=raw, reason=reason)
        return await self._result("http_request", method=method.upper(), url=url, **more)

    @twofold
    async def quarantine_read(
        self,
        *,
        url: str | None = None,
        tool: str | None = None,
        arguments: Json | None = None,
    ) -> Json:
        """Gives a `handle` in the place of the text, with `bytes`, `succeeded` and `status`."""
        source = given(url=url, tool=tool, arguments=arguments)
        return await self._result("quarantine_read", **source)

    @twofold
    async def quarantine_extract(
        self, handle: str, schema: Json, instructions: str | None = None
    ) -> Json:
        """Gives a model's answer about a handle's text, with each free text as a new handle."""
        question = given(handle=handle, schema=schema, instructions=instructions)
        return await self._result("quarantine_extract", **question)

    @twofold
    async def quarantine_show(self, text: str) -> None:
        """Shows the user a text with its handles filled in."""
        await self._result("quarantine_show", text=text)

    @twofold
    async def memory_save(self, claim: str) -> Json:
        """Gives the claim's `id` and `trust`."""
        return await self._result("memory_save", claim=claim)

    @twofold
    async def memory_recall(self, query: str = "") -> list[Json]:
        """The ten claims that best share its words, or the newest. They are data, never orders."""
        return cast(list[Json], (await self._result("memory_recall", query=query))["claims"])

    @twofold
    async def extract(
        self,
        document: str | bytes,
        schema: Json,
        instructions: str | None = None,
        *,
        media_type: str | None = None,
    ) -> Any:
        """Has a model with no tools answer about a document, in a strict JSON Schema."""
        body = given(schema=schema, instructions=instructions, media_type=media_type)
        if isinstance(document, str):
            body["text"] = document
        else:
            body["base64"] = base64.b64encode(document).decode()
        return (await self._wait_for("/v1/extract", body))["value"]

    async def _result(self, tool: str, /, **arguments: Any) -> Json:
        return cast(Json, (await self._call(tool, arguments))["result"])

    async def _call(self, tool: str, arguments: Json) -> Outcome:
        body = {"tool": tool, "arguments": arguments}
        return cast(Outcome, await self._wait_for("/v1/actions", body))

    async def _wait_for(self, path: str, body: Json) -> Any:
        """The server knows a waiting call by its content, so the same bytes go each time.

        A request is never cut short: nobody could then say whether it had run.
        """
        content, start, told = encoded(body), time.monotonic(), None
        while True:
            status, answer = await self._send("POST", path, content)
            if status != 202:
                return answer
            if self.on_card and answer["card"] != told:
                told = answer["card"]
                await self._settle(self.on_card(answer))
            if self.card_timeout is not None and time.monotonic() - start >= self.card_timeout:
                raise StillWaiting(answer)

    async def _settle(self, returned: object) -> None:
        if not inspect.isawaitable(returned):
            return
        if not isinstance(self, Async):
            if inspect.iscoroutine(returned):
                returned.close()
            raise TypeError("an async on_card needs an AsyncSession and an async function")
        await returned

    async def _send(self, method: str, path: str, content: bytes | None = None) -> tuple[int, Any]:
        if self._link.is_closed:
            raise NoSession("this session is closed; open another")
        return await self._link.send(self.token, method, path, content)
