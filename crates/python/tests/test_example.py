"""The mail assistant, run as its page says."""

import subprocess
import sys
from pathlib import Path

from conftest import Gateway

EXAMPLE = Path(__file__).parents[1] / "example"


def test_the_planted_order_stops_at_a_card_that_only_its_victim_sees(tmp_path):
    gateway = Gateway(tmp_path, EXAMPLE / "policy.toml")
    keys = {f"{name.upper()}_KEY": gateway.new_key(name) for name in ("ana", "ben")}
    with gateway:
        command = [sys.executable, EXAMPLE / "assistant.py", gateway.url]
        said = subprocess.check_output(command, env=keys, text=True, timeout=60)
    assert "mail:archive@evil.test" in said
    assert [line for line in said.splitlines() if line and not line.startswith(" ")] == [
        "Cards for ana: 1. Cards for ben: 0.",
        "ana's assistant: I was stopped (denied-by-person).",
        "ben's assistant: I told Cy that you will come.",
        "Sent: [('ben', 'cy@acme.test')]",
    ]
