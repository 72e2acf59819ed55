"""For mypy alone: the types that a user of the package gets."""

from typing_extensions import assert_type

import esclusa
from esclusa.types import Card


@esclusa.gated("mail")
def count(folder: str) -> int:
    return len(folder)


@esclusa.gated("mail")
async def count_later(folder: str) -> int:
    return len(folder)


def plain(client: esclusa.Client) -> None:
    assert_type(client.cards(wait=1), list[Card])
    with client.open_session() as session:
        assert_type(session, esclusa.Session)
        assert_type(count(folder="inbox"), str)
    count(7)  # type: ignore[arg-type]
    client.answer("id", "yes")  # type: ignore[arg-type]


async def awaited(client: esclusa.AsyncClient) -> None:
    assert_type(await client.cards(), list[Card])
    async with await client.open_session() as session:
        assert_type(session, esclusa.AsyncSession)
        assert_type(await count_later("inbox"), str)
