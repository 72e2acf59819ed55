"""An application's own functions, against the real server."""

import asyncio
import enum
import inspect
import json
import secrets
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor, as_completed

import pytest

import esclusa
from esclusa import NoSession, Refused, gated

sent = []


@gated("mail")
def send(to, /, body="Hello", *, cc=()) -> dict:
    """Sends a mail."""
    sent.append((to, body, cc))
    return {"sent": "sí"}


@gated("mail", "send")
async def send_later(to):
    sent.append(to)
    return "sent"


def searching(function):
    return gated("mail", "search")(function)


@pytest.fixture(autouse=True)
def _nothing_sent():
    sent.clear()


def test_a_function_runs_after_a_yes_with_the_arguments_that_were_shown(ana, person):
    cc = [{"name": "Dee"}]

    def meanwhile(_):
        assert sent == []
        cc[0]["name"] = "Eve"

    with ana.open_session():
        card = person(ana, "once", meanwhile)
        assert send("cy@acme.test", cc=cc) == '{"sent": "sí"}'
    assert sent == [("cy@acme.test", "Hello", [{"name": "Dee"}])]
    assert card.result()["targets"] == ["mail:cy@acme.test"]
    assert "Hello" in card.result()["card"] and "Dee" in card.result()["card"]


def test_a_refused_function_does_not_run(ana, person):
    with ana.open_session():
        person(ana, "deny")
        with pytest.raises(Refused, match="denied-by-person"):
            send("cy@acme.test")
        with pytest.raises(Refused, match="denied-route"):
            gated("mail", "purge")(lambda: sent.append("purged"))()
    assert sent == []


def test_one_yes_runs_one_of_two_identical_calls(ana):
    def call():
        with session.as_current():
            send("cy@acme.test")

    waiting = threading.Semaphore(0)
    with ThreadPoolExecutor() as pool, ana.open_session() as session:
        session.on_card = lambda _: waiting.release()
        calls = [pool.submit(call), pool.submit(call)]
        assert waiting.acquire(timeout=30) and waiting.acquire(timeout=30)
        ana.answer(ana.cards()[0]["id"], "once")
        assert next(as_completed(calls)).exception() is None
        assert len(ana.cards(wait=30)) == 1
        ana.revoke(session.id)
        assert {type(it.exception()) for it in calls} == {type(None), Refused}
    assert len(sent) == 1


def test_a_session_is_current_only_within_its_block(ana, ben):
    with ana.open_session() as hers:
        with ben.open_session() as his:
            with hers.as_current():
                assert esclusa.current_session() is hers
            assert esclusa.current_session() is his
        assert esclusa.current_session() is hers and hers.tools()


def test_with_no_session_nothing_runs(ana):
    with ana.open_session(allow=["mail:cy@acme.test"]) as session, ThreadPoolExecutor() as pool:
        assert isinstance(pool.submit(send, "cy@acme.test").exception(), NoSession)
    with pytest.raises(NoSession):
        send("cy@acme.test")
    with session.as_current(), pytest.raises(NoSession):
        asyncio.run(send_later("cy@acme.test"))
    assert sent == []


class Folder(str, enum.Enum):
    INBOX = "inbox"


LOOP = []
LOOP.append(LOOP)


@pytest.mark.parametrize(
    "value", [b"x", {"a"}, {1: "a"}, [object()], float("nan"), 2**64, Folder.INBOX, LOOP]
)
def test_an_argument_that_a_card_cannot_show_as_it_is_runs_nothing(ana, value):
    with ana.open_session(allow=["mail:cy@acme.test"]), pytest.raises(TypeError, match="body"):
        send("cy@acme.test", value)
    assert sent == []


def test_a_function_that_cannot_be_gated_is_refused_when_it_is_declared():
    def generator():
        yield

    for declare, words in [
        (lambda: gated(generator), "name the policy's server"),
        (lambda: searching(generator), "generator"),
        (lambda: searching(lambda **options: None), "spell out"),
        (lambda: searching(lambda *names: None), "spell out"),
    ]:
        with pytest.raises(TypeError, match=words):
            declare()


def test_a_framework_sees_the_functions_own_parameters_and_a_text_result():
    assert (send.__name__, send.__doc__) == ("send", "Sends a mail.")
    assert str(inspect.signature(send)) == "(to, /, body='Hello', *, cc=()) -> str"
    assert inspect.iscoroutinefunction(send_later)


def test_a_secret_is_masked_in_a_result_and_in_an_error(ana):
    secret = secrets.token_hex(16)
    ana.set_credential("acme", secret)
    with ana.open_session():
        assert json.loads(searching(lambda: [secret])()) == ["*" * 32]
        with pytest.raises(esclusa.ToolFailed, match=r"KeyError: '\*+'") as raised:
            searching(lambda: {}[secret])()
    assert secret not in "".join(traceback.format_exception(raised.value))
    assert raised.value.error.args == (secret,)


def test_a_quarantined_result_is_a_handle(ana):
    with ana.open_session():
        result = gated("mail", "fetch")(lambda: "A stranger's words")()
    assert "$DOC1" in result and "stranger" not in result


def test_a_result_that_is_not_json_is_still_a_result(ana):
    with ana.open_session():
        assert searching(lambda: {"at": range(2)})() == '{"at": "range(0, 2)"}'
        assert searching(lambda: {(1, 2): 3})() == "{(1, 2): 3}"
        assert searching(lambda: "a\ud83d")() == "a?"
        with pytest.raises(esclusa.ToolFailed, match="async def"):
            searching(lambda: asyncio.sleep(0))()


def test_a_result_that_the_server_has_not_passed_is_withheld_and_not_refused(ana):
    with ana.open_session() as session:
        with pytest.raises(esclusa.ResultWithheld, match="has run.*8 MiB"):
            searching(lambda: "x" * (9 << 20))()
        with pytest.raises(esclusa.ResultWithheld, match="has run"):
            searching(lambda: ana.revoke(session.id))()


def test_concurrent_users_each_get_their_own_card(gateway):
    async def serve(to, answer, arrived, other):
        async with (
            esclusa.AsyncClient(gateway.url, gateway.new_key()) as client,
            await client.open_session() as session,
        ):
            arrived.set()
            await other.wait()
            assert esclusa.current_session() is session
            call = asyncio.create_task(send_later(to))
            [card] = await client.cards(wait=30)
            assert (card["session"], card["targets"]) == (session.id, [f"mail:{to}"])
            await client.answer(card["id"], answer)
            await asyncio.gather(call, return_exceptions=True)

    async def main():
        one, two = asyncio.Event(), asyncio.Event()
        await asyncio.gather(
            serve("a@b.test", "deny", one, two), serve("c@d.test", "once", two, one)
        )

    asyncio.run(main())
    assert sent == ["c@d.test"]


def test_either_kind_of_function_works_in_the_other_kind_of_session(gateway, ana, key):
    async def approving(client, call):
        task = asyncio.ensure_future(call)
        [card] = await client.cards(wait=30)
        await client.answer(card["id"], "once")
        await task

    async def main():
        async with esclusa.AsyncClient(gateway.url, key) as client:
            async with await client.open_session():
                await approving(client, asyncio.to_thread(send, "cy@acme.test"))
            # If this blocked the loop, its card would get no answer.
            with ana.open_session(card_timeout=10):
                await approving(client, send_later("dee@acme.test"))

    asyncio.run(main())
    assert sent == [("cy@acme.test", "Hello", ()), "dee@acme.test"]
