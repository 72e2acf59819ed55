"""A call's arguments, as a copy that means the same in Python and on a card."""

import inspect
import math
from typing import Any

DEEPEST = 100
# The server would round a larger one, and the card would show another number.
INTEGERS = range(-(2**63), 2**64)


def bind(signature: inspect.Signature, args: Any, kwargs: Any) -> inspect.BoundArguments:
    """Nobody else holds the copy, so nothing can change it while a card waits."""
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    for name, value in bound.arguments.items():
        bound.arguments[name] = _copy(value, name, 0)
    return bound


def _copy(value: Any, name: str, depth: int) -> Any:
    # Exact types only: a subclass can be one thing as JSON and another to the function.
    kind = type(value)
    if depth > DEEPEST:
        raise TypeError(f"the argument {name} nests more than {DEEPEST} deep, or holds itself")
    if kind is list or kind is tuple:
        return kind(_copy(item, name, depth + 1) for item in value)
    if kind is dict:
        return {_key(key, name): _copy(item, name, depth + 1) for key, item in value.items()}
    if (kind is int and value not in INTEGERS) or (kind is float and not math.isfinite(value)):
        raise TypeError(f"the argument {name} holds a number that JSON cannot; pass it as text")
    if value is None or kind in (bool, int, float, str):
        return value
    raise TypeError(f"the argument {name} is not JSON: a card cannot show a {kind.__name__}")


def _key(key: object, name: str) -> str:
    if type(key) is not str:
        raise TypeError(f"the argument {name} is not JSON: it has a key that is not a str")
    return key
