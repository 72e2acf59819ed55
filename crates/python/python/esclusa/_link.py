"""One request to the server, sent once, and its answer or its refusal."""

import json
import os
import ssl
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from ipaddress import ip_address
from typing import Any
from urllib.parse import quote

import httpx

from ._errors import ConnectionFailed, Refused
from .types import Json

CONNECT_SECONDS = 30
# Well past the time for which the server holds a request, since a tool may be slow.
READ_SECONDS = 600
# Calls that wait for cards must not use up the connections that would answer them.
LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20)


@dataclass(frozen=True)
class Server:
    url: httpx.URL
    trust: ssl.SSLContext
    trust_env: bool

    @staticmethod
    def at(url: str, ca_file: str | os.PathLike[str] | None, trust_env: bool) -> "Server":
        trust = _system_trust() if ca_file is None else _trust_in(ca_file)
        return Server(_checked_url(url), trust, trust_env)


class Link:
    def __init__(self, server: Server, *, is_async: bool) -> None:
        self.server = server
        self._http = (httpx.AsyncClient if is_async else httpx.Client)(
            base_url=server.url,
            verify=server.trust,
            trust_env=server.trust_env,
            timeout=httpx.Timeout(READ_SECONDS, connect=CONNECT_SECONDS),
            limits=LIMITS,
        )

    @property
    def is_closed(self) -> bool:
        return self._http.is_closed

    async def close(self) -> None:
        if isinstance(self._http, httpx.AsyncClient):
            await self._http.aclose()
        else:
            self._http.close()

    async def send(
        self, token: str, method: str, path: str, body: bytes | None = None, **query: Any
    ) -> tuple[int, Any]:
        headers = {"authorization": f"Bearer {token}"}
        if body is not None:
            headers["content-type"] = "application/json"
        request = self._http.build_request(
            method, path, content=body, headers=headers, params=given(**query)
        )
        try:
            if isinstance(self._http, httpx.AsyncClient):
                response = await self._http.send(request)
            else:
                response = self._http.send(request)
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            why = f"cannot reach {self.server.url}, so nothing was sent: {error!r}"
            raise ConnectionFailed(why) from error
        except httpx.RequestError as error:
            raise self._unanswered(repr(error)) from error
        return response.status_code, self._read(response)

    def _read(self, response: httpx.Response) -> Any:
        status = response.status_code
        if status == 204:
            return None
        with suppress(ValueError):
            answer: Any = response.json()
            if isinstance(answer, dict) and response.is_success:
                return answer
            if isinstance(answer, dict) and {"code", "reason"} <= answer.keys():
                action, next_step = answer.get("action"), answer.get("next")
                raise Refused(status, answer["code"], answer["reason"], action, next_step)
        raise self._unanswered(f"status {status}, in words that are not esclusa's")

    def _unanswered(self, why: str) -> ConnectionFailed:
        return ConnectionFailed(
            f"no answer from {self.server.url} ({why}); it may have acted, "
            "so look at the activity before trying again"
        )


def given(**fields: Any) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def encoded(body: Json) -> bytes:
    return json.dumps(body, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()


def segment(name: str) -> str:
    """An id often comes from a page, and must not lead to another route."""
    if name in ("", ".", ".."):
        raise ValueError(f"{name!r} is not an id or a name")
    return quote(name, safe="")


def checked_token(token: str) -> str:
    """The HTTP library's own complaint would quote it."""
    if not isinstance(token, str):
        raise TypeError(f"a token is a str, not {type(token).__name__}")
    token = token.removeprefix("\ufeff").strip()
    if not token or not all("!" <= letter <= "~" for letter in token):
        raise ValueError("the token is empty, or holds a space or a letter that no token has")
    return token


def _checked_url(text: str) -> httpx.URL:
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo or url.query:
        raise ValueError("give the server's URL as https://HOST[:PORT], with no user or query")
    if url.scheme == "http" and not _is_loopback(url.host):
        raise ValueError(f"a token would cross the network in the clear; use https for {url.host}")
    return url


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@cache
def _system_trust() -> ssl.SSLContext:
    """It is slow to load, and an application makes a client for each user."""
    return ssl.create_default_context()


def _trust_in(file: str | os.PathLike[str]) -> ssl.SSLContext:
    trust = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        with open(file, encoding="utf-8-sig") as pem:
            trust.load_verify_locations(cadata=pem.read().encode("ascii", "ignore").decode())
    except (ssl.SSLError, ValueError) as error:
        raise ValueError(f"{file} holds no certificate; give the authority's, as PEM") from error
    return trust
