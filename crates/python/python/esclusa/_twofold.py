"""Methods that are written once, as coroutines, and offered both plain and async.

A plain object's link blocks where an async one's would suspend, so its coroutines end in one step
and need no event loop.
"""

from collections.abc import Callable, Coroutine
from functools import wraps
from types import MethodType
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, cast, overload

P = ParamSpec("P")
R = TypeVar("R")


class Plain:
    """Its methods block."""


class Async:
    """Its methods are awaited."""


def at_once(steps: Coroutine[Any, Any, R]) -> R:
    try:
        steps.send(None)
    except StopIteration as done:
        return cast(R, done.value)
    steps.close()
    raise RuntimeError("a plain client cannot await; use AsyncClient or AsyncSession")


class twofold(Generic[P, R]):
    def __init__(self, method: Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]) -> None:
        @wraps(method)
        def plain(owner: Any, /, *args: P.args, **kwargs: P.kwargs) -> R:
            return at_once(method(owner, *args, **kwargs))

        self._plain, self._async = plain, method

    @overload
    def __get__(self, owner: Plain, kind: type) -> Callable[P, R]: ...
    @overload
    def __get__(self, owner: Async, kind: type) -> Callable[P, Coroutine[Any, Any, R]]: ...
    def __get__(self, owner: Plain | Async | None, kind: type) -> Any:
        method = self._plain if issubclass(kind, Plain) else self._async
        return method if owner is None else MethodType(method, owner)
