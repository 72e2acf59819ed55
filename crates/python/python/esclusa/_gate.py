"""An application's own tool functions, behind the gate."""

import inspect
import json
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import update_wrapper
from typing import Any, ParamSpec, overload

from ._arguments import bind
from ._errors import EsclusaError, ResultWithheld, ToolFailed
from ._link import encoded, segment
from ._session import AsyncSession, BaseSession, Session, current_session
from ._twofold import Async, Plain, at_once

P = ParamSpec("P")

LONGEST_RESULT = 8 << 20


@dataclass(frozen=True)
class gated:
    """Runs a function only when the gate allows that call, in the current session.

    `server` is the policy's `[mcp.SERVER]`, and `tool` is by default the function's name. The
    function then returns text: what the server lets a model see of its result.
    """

    server: str
    tool: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.server, str):
            raise TypeError('name the policy\'s server, as in @esclusa.gated("mail")')

    @overload
    def __call__(  # type: ignore[overload-overlap]
        self, function: Callable[P, Coroutine[Any, Any, object]]
    ) -> Callable[P, Coroutine[Any, Any, str]]: ...
    @overload
    def __call__(self, function: Callable[P, object]) -> Callable[P, str]: ...
    def __call__(self, function: Callable[..., Any]) -> Callable[..., Any]:
        tool, signature = self.tool or function.__name__, _signature_of(function)

        def plain(*args: Any, **kwargs: Any) -> str:
            call = _Call(self.server, tool, bind(signature, args, kwargs))
            session = current_session()
            via = session if isinstance(session, Plain) else session._twin(Session)
            try:
                at_once(call.ask(via))
                with call.running():
                    call.returned(function(*call.bound.args, **call.bound.kwargs))
                return at_once(call.report(via))
            finally:
                if via is not session:
                    at_once(via._close())

        async def awaited(*args: Any, **kwargs: Any) -> str:
            call = _Call(self.server, tool, bind(signature, args, kwargs))
            session = current_session()
            via = session if isinstance(session, Async) else session._twin(AsyncSession)
            try:
                await call.ask(via)
                with call.running():
                    call.returned(await function(*call.bound.args, **call.bound.kwargs))
                return await call.report(via)
            finally:
                if via is not session:
                    await via._close()

        wrapper = awaited if inspect.iscoroutinefunction(function) else plain
        update_wrapper(wrapper, function)
        # Agent frameworks read a tool's schema from these.
        wrapper.__annotations__ = {**getattr(function, "__annotations__", {}), "return": str}
        vars(wrapper)["__signature__"] = signature.replace(return_annotation=str)
        return wrapper


@dataclass
class _Call:
    server: str
    tool: str
    bound: inspect.BoundArguments
    action: str = ""
    text: str = ""
    error: Exception | None = None

    async def ask(self, session: BaseSession) -> None:
        body = {"server": self.server, "tool": self.tool, "arguments": self.bound.arguments}
        self.action = (await session._wait_for("/v1/permits", body))["action"]

    @contextmanager
    def running(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # noqa: BLE001 (`report` raises it)
            self.text, self.error = f"{type(error).__name__}: {error}", error

    def returned(self, result: object) -> None:
        if inspect.iscoroutine(result):
            result.close()
            raise TypeError("it returned a coroutine, which was not run; gate an `async def`")
        # Unescaped, so that the server can match it against secrets and later arguments.
        try:
            is_text = isinstance(result, str)
            self.text = (
                str(result) if is_text else json.dumps(result, ensure_ascii=False, default=str)
            )
        except (TypeError, ValueError):
            # It has run, and must not seem to have failed.
            self.text = str(result)

    async def report(self, session: BaseSession) -> str:
        text = self.text.encode(errors="replace")
        too_long = "its result is over 8 MiB" if len(text) > LONGEST_RESULT else None
        body = encoded({"result": too_long or text.decode(), "failed": self.error is not None})
        try:
            _, passed = await session._send("POST", f"/v1/permits/{segment(self.action)}", body)
        except EsclusaError as why:
            raise ResultWithheld(f"{self.tool} has run, but its result is withheld: {why}") from why
        if too_long:
            raise ResultWithheld(f"{self.tool} has run, but {too_long}; have it return less")
        if self.error is None:
            return str(passed["result"])
        # Not as its cause: a traceback is often shown to the model, and would quote it unmasked.
        failure = ToolFailed(passed["result"])
        failure.error = self.error
        raise failure


def _signature_of(function: Callable[..., Any]) -> inspect.Signature:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError("a generator would run after its report; return the whole result")
    signature = inspect.signature(function)
    for parameter in signature.parameters.values():
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise TypeError(f"the policy knows arguments by name; spell out {parameter}")
    return signature
