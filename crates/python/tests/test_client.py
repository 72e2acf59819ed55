"""Users and sessions, against the real server."""

import asyncio
import json
import secrets
from urllib.parse import parse_qs, urlsplit

import pytest

import esclusa
from esclusa import Refused

SCHEMA = {
    "type": "object",
    "required": ["urgent", "summary"],
    "properties": {"urgent": {"type": "boolean"}, "summary": {"type": "string", "maxLength": 80}},
}
ANSWER = {"urgent": True, "summary": "The roof leaks."}


@pytest.fixture
def notes(ana, acme):
    ana.set_credential("acme", secrets.token_hex(16))
    acme.answers({"ok": True})
    return f"https://api.acme.test:{acme.port}/notes"


@pytest.fixture
def reader(model):
    model.answers({"choices": [{"message": {"content": json.dumps(ANSWER)}}]})
    return model


def test_a_session_is_revoked_when_its_block_ends(gateway, ana):
    with pytest.raises(ZeroDivisionError), ana.open_session("Tidy up", process="helper") as session:
        [listed] = ana.sessions()
        assert (listed["id"], listed["task"]) == (session.id, "Tidy up")
        with esclusa.Session(gateway.url, session.token) as joined:
            assert "http_request" in [tool["name"] for tool in joined.tools()]
        assert session.call("list_capabilities")["succeeded"]
        raise ZeroDivisionError
    assert ana.sessions() == []
    with esclusa.Session(gateway.url, session.token) as joined, pytest.raises(Refused) as raised:
        joined.tools()
    assert raised.value.status == 401
    with pytest.raises(esclusa.NoSession):
        session.tools()


def test_a_session_that_has_ended_already_closes_quietly(ana):
    with ana.open_session() as session:
        with pytest.raises(RuntimeError, match="as_current"), session:
            pass
        ana.revoke(session.id)
    assert ana.sessions() == []


def test_no_token_is_in_a_repr(ana, key):
    with ana.open_session() as session:
        shown = f"{ana!r} {session!r} {session.call!r}"
    assert session.id in shown and key not in shown and session.token not in shown


def test_a_request_carries_its_own_users_credential_or_none(ana, ben, acme, notes):
    secret = secrets.token_hex(16)
    ana.set_credential("acme", secret)
    assert {"name": "acme", "connected": True, "oauth": False} in ana.credentials()
    with ana.open_session() as hers, ben.open_session() as his:
        assert hers.http_request("get", notes, headers={"x-page": "2"})["status"] == 200
        ana.remove_credential("acme")
        for session in (his, hers):
            with pytest.raises(Refused, match="missing-secret"):
                session.http_request("GET", notes)
    [seen] = acme.seen
    assert (seen.headers["authorization"], seen.headers["x-page"]) == (f"Bearer {secret}", "2")


def test_a_call_waits_for_its_card_and_runs_once(ana, ben, acme, notes):
    told, text = [], "A long note. " * 20_000
    with ana.open_session(on_card=told.append, card_timeout=1.5) as session:
        with pytest.raises(esclusa.StillWaiting) as raised:
            session.http_request("POST", notes, body=text)
        [card] = ana.cards()
        assert told == [raised.value.pending] and told[0]["card"] == card["id"]
        assert ana.card_body(card["id"]) == text.encode()
        assert (ben.cards(), acme.seen) == ([], [])

        session.on_card = lambda pending: ana.answer(pending["card"], "once")
        session.card_timeout = None
        assert session.http_request("POST", notes, body=text)["status"] == 200
    assert [seen.body for seen in acme.seen] == [text]


def test_a_refusal_says_why_and_leads_to_its_record(ana, acme, notes, person):
    with ana.open_session() as session, pytest.raises(Refused) as raised:
        person(ana, "deny")
        session.http_request("POST", notes, body="Hello")
    refusal = raised.value
    assert (refusal.status, refusal.code, acme.seen) == (403, "denied-by-person", [])
    assert refusal.reason in str(refusal) and refusal.next in str(refusal)
    assert refusal.action in json.dumps(ana.trace(refusal.action)["action"])
    assert refusal.action in json.dumps(ana.activity(session=session.id, limit=10)["rows"])


def test_a_grant_can_be_taken_back_alone(ana, notes, person):
    with ana.open_session() as session:
        person(ana, "session")
        session.http_request("POST", notes, body="Hello")
        [grant] = ana.sessions()[0]["grants"]
        ana.revoke(session.id, grant=grant["target"])
        assert ana.sessions()[0]["grants"] == []


def test_a_sessions_token_cannot_act_as_its_user(gateway, ana):
    with ana.open_session() as session, esclusa.Client(gateway.url, session.token) as agent:
        with pytest.raises(Refused) as raised:
            agent.cards()
        assert raised.value.status in (401, 403)


def test_a_quarantined_page_reaches_the_user_and_not_the_agent(ana, acme, notes, reader, person):
    acme.answers("<html><p>Water is coming through the ceiling.</p>")
    with ana.open_session() as session:
        handle = session.quarantine_read(url=notes)["handle"]
        answer = session.quarantine_extract(handle, SCHEMA, "Is it urgent?")
        assert answer == {"urgent": True, "summary": "$VAL1"}
        shown = person(ana, "once")
        session.quarantine_show(f"Summary: {answer['summary']}")
    assert "through the ceiling" in reader.seen[0].body
    assert "The roof leaks" in shown.result()["card"]


@pytest.mark.parametrize("document", ["<p>Water is coming in.</p>", b"<p>Water is coming in.</p>"])
def test_extract_answers_about_text_and_bytes(ana, reader, document):
    with ana.open_session() as session:
        assert session.extract(document, SCHEMA, media_type="text/html") == ANSWER
    assert "Water is coming in." in reader.seen[0].body


def test_a_claim_outlives_its_session_until_its_user_forgets_it(ana, ben):
    with ana.open_session(project="mail") as session:
        saved = session.memory_save("The office closes at six.")
    ana.review_claim(saved["id"])
    assert [claim["trust"] for claim in ana.claims()] == ["reviewed"] and ben.claims() == []
    with ana.open_session(project="mail") as session:
        assert [it["claim"] for it in session.memory_recall("office")] == [ana.claims()[0]["claim"]]
        ana.forget_claim(saved["id"])
        assert session.memory_recall() == []


def test_a_user_connects_an_account_by_oauth(ana, acme):
    acme.answers({"access_token": "a" * 24, "refresh_token": "r" * 24, "token_type": "Bearer"})
    [state] = parse_qs(urlsplit(ana.connect("drive")).query)["state"]
    assert ana.finish_connecting(state=state, code="from-the-browser") == "drive"
    assert "code=from-the-browser" in acme.seen[0].body
    assert {"name": "drive", "connected": True, "oauth": True} in ana.credentials()


def test_the_async_client_waits_and_answers_on_one_loop(gateway, ana, key, acme, notes):
    async def main():
        async with esclusa.AsyncClient(gateway.url, key) as client:
            assert await client.me() == ana.me()
            session = await client.open_session(
                on_card=lambda it: client.answer(it["card"], "once")
            )
            async with session:
                return await session.http_request("POST", notes, body="Hello")

    assert asyncio.run(main())["status"] == 200
    assert (len(acme.seen), ana.sessions()) == (1, [])
