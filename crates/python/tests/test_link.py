"""How the client treats its token and its connection, against servers that misbehave."""

import asyncio

import pytest
from mock_site import Site

import esclusa
from esclusa import AsyncSession, Client, ConnectionFailed, Session

TOKEN = "only-a-test-token"


@pytest.fixture
def site():
    with Site() as site:
        yield site


def test_a_request_that_got_no_answer_is_not_sent_again(site):
    async def call():
        async with AsyncSession(site.url, TOKEN) as session:
            await session.call("pay")

    site.answers("", status=None)
    with Session(site.url, TOKEN) as session, pytest.raises(ConnectionFailed, match="may have"):
        session.call("pay")
    assert len(site.seen) == 1
    with pytest.raises(ConnectionFailed, match="may have acted"):
        asyncio.run(call())
    assert len(site.seen) == 2


@pytest.mark.parametrize("status", [200, 307, 502])
def test_another_servers_page_is_neither_a_permit_nor_a_refusal_nor_followed(site, status):
    ran = []
    site.answers("<h1>Sorry</h1>", status, location="/elsewhere")
    with Session(site.url, TOKEN), pytest.raises(ConnectionFailed, match=f"status {status}"):
        esclusa.gated("mail", "send")(lambda: ran.append(1))()
    assert (len(site.seen), ran) == (1, [])


def test_proxy_variables_count_only_when_asked_for(site, monkeypatch):
    with Site() as proxy:
        site.answers({"user": "direct"})
        proxy.answers({"user": "proxied"})
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        with Client(site.url, TOKEN) as client, Client(site.url, TOKEN, trust_env=True) as asked:
            assert (client.me(), asked.me()) == ("direct", "proxied")


def test_a_private_authority_is_trusted_only_when_given(tls, tmp_path):
    saved_on_windows = tmp_path / "ca.pem"
    saved_on_windows.write_text("\ufeff" + tls.ca.read_text(), "utf-8", newline="\r\n")
    with Site(tls) as site:
        site.answers({"user": "ana"})
        with Client(site.url, TOKEN) as client, pytest.raises(ConnectionFailed, match="CERTIF"):
            client.me()
        assert site.seen == []
        for file in (tls.ca, saved_on_windows):
            with Client(site.url, TOKEN, ca_file=file) as client:
                assert client.me() == "ana"
        with pytest.raises(ValueError, match="no certificate"):
            Client(site.url, TOKEN, ca_file=tls.key)


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("http://gateway.test", "in the clear"),
        ("http://127.0.0.1.gateway.test", "in the clear"),
        ("gateway.test:8443", "https://HOST"),
        (f"https://ana:{TOKEN}@gateway.test", "no user"),
    ],
)
def test_a_url_that_is_no_place_for_a_token_is_refused(url, words):
    with pytest.raises(ValueError, match=words) as raised:
        Client(url, TOKEN)
    assert TOKEN not in str(raised.value)


def test_a_token_as_read_from_a_file_works_and_a_broken_one_is_not_quoted(site):
    site.answers({"user": "ana"})
    with Client(f"{site.url}/under/ \n", f"\ufeff{TOKEN}\r\n") as client:
        client.me()
    [seen] = site.seen
    assert (seen.path, seen.headers["authorization"]) == ("/under/v1/me", f"Bearer {TOKEN}")
    with pytest.raises(ValueError, match="token") as raised:
        Client(site.url, f"{TOKEN}\nmore")
    assert TOKEN not in str(raised.value)


def test_an_id_cannot_lead_to_another_route(site):
    with Client(site.url, TOKEN) as client:
        client.revoke("../credentials/acme?x")
        with pytest.raises(ValueError, match="not an id"):
            client.answer("..", "once")
    assert [seen.path for seen in site.seen] == ["/v1/sessions/..%2Fcredentials%2Facme%3Fx"]


def test_a_plain_session_refuses_a_callback_that_it_could_not_await(site):
    site.answers({"id": "1", "card": "1"}, 202)
    session = Session(site.url, TOKEN, on_card=lambda _: asyncio.sleep(0), card_timeout=0)
    with session, pytest.raises(TypeError, match="AsyncSession"):
        session.call("pay")
