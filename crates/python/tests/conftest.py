"""A real `esclusa serve` for the whole run, with new users for each test."""

import itertools
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from mock_site import Site, certificate

import esclusa

POLICY = """
[timers]
mcp_wait = "1s"
card = "40s"   # so that a test that goes wrong ends

[mcp.mail]
application = true
[mcp.mail.tools]
search = {{ class = "private-read" }}
fetch = {{ class = "private-read" }}
send = {{ class = "disclose", target = ["to"] }}
purge = {{ class = "deny" }}

[quarantine]
sources = ["mail:fetch"]

[credential.acme]
kind = "bearer"
env = "ACME_TOKEN"

[credential.drive]
kind = "oauth2"
grant = "browser"
client_id = "tests"
authorize_url = "https://login.acme.test:{acme}/authorize"
token_url = "https://login.acme.test:{acme}/token"

[service.acme]
hosts = ["api.acme.test:{acme}"]
credential = "acme"
routes = [
  {{ match = "GET /**", class = "private-read" }},
  {{ match = "POST /notes", class = "disclose", target = "notes" }},
]

[service.local]
pack = "openai"
hosts = ["127.0.0.1:{model}"]

[model.quarantine]
api = "openai"
name = "local"
url = "http://127.0.0.1:{model}/v1"

[network]
ca_files = ["{ca}"]
resolve = {{ "api.acme.test" = "127.0.0.1", "login.acme.test" = "127.0.0.1" }}
"""


class Gateway:
    def __init__(self, home: Path, policy: Path):
        (home / "passphrase").write_text("four plain test words")
        self.env = {
            "HOME": str(home),
            "ESCLUSA_HOME": str(home / "state"),
            "ESCLUSA_PASSPHRASE_FILE": str(home / "passphrase"),
        }
        self.binary, self.numbers = os.environ["ESCLUSA_BIN"], itertools.count()
        self.run("init")
        self.run("policy", "apply", policy)

    def run(self, *words):
        command = [self.binary, *words]
        return subprocess.run(command, env=self.env, stdout=subprocess.PIPE, check=True).stdout

    def new_key(self, name=None):
        name = name or f"user{next(self.numbers)}"
        return json.loads(self.run("user", "add", name, "--json"))["key"]

    def __enter__(self):
        command = [self.binary, "serve", "--listen", "127.0.0.1:0", "--json"]
        self.process = subprocess.Popen(command, env=self.env, stdout=subprocess.PIPE)
        self.url = json.loads(self.process.stdout.readline())["url"]
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate()


@pytest.fixture(scope="session")
def tls(tmp_path_factory):
    return certificate(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="session")
def acme(tls):
    with Site(tls) as site:
        yield site


@pytest.fixture(scope="session")
def model():
    with Site() as site:
        yield site


@pytest.fixture(scope="session")
def gateway(tmp_path_factory, tls, acme, model):
    home = tmp_path_factory.mktemp("home")
    policy = home / "policy.toml"
    policy.write_text(POLICY.format(acme=acme.port, model=model.port, ca=tls.ca))
    with Gateway(home, policy) as gateway:
        yield gateway


@pytest.fixture
def key(gateway):
    return gateway.new_key()


@pytest.fixture
def ana(gateway, key):
    with esclusa.Client(gateway.url, key) as client:
        yield client


@pytest.fixture
def ben(gateway):
    with esclusa.Client(gateway.url, gateway.new_key()) as client:
        yield client


@pytest.fixture
def person():
    """Answers a user's next card from another thread, and gives the card as a future."""

    def answer(client, choice, first):
        [card] = client.cards(wait=30)
        first(card)
        client.answer(card["id"], choice)
        return card

    with ThreadPoolExecutor() as pool:
        yield lambda client, choice, first=id: pool.submit(answer, client, choice, first)
