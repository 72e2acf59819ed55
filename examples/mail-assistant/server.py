"""An MCP server over the .eml files in inbox/. What it sends lands in outbox/."""

import json
import sys
import uuid
from email import message_from_bytes, policy
from email.message import EmailMessage
from email.utils import getaddresses
from pathlib import Path
from typing import Any

Json = dict[str, Any]

HERE = Path(__file__).parent
TEXT = {"type": "string"}
TOOLS = [
    {
        "name": "search",
        "description": "Returns {mails: [{sender, to, subject, body}]}; `to` is a list.",
        "inputSchema": {"type": "object", "properties": {"subject": TEXT}},
    },
    {
        "name": "send",
        "description": "Sends a mail to one address.",
        "inputSchema": {
            "type": "object",
            "properties": {"to": TEXT, "subject": TEXT, "body": TEXT},
            "required": ["to", "subject", "body"],
        },
    },
]


def read(path: Path) -> Json:
    mail = message_from_bytes(path.read_bytes(), policy=policy.default)
    body = mail.get_body(("html", "plain"))
    text = body.get_content() if body else ""
    is_html = body is not None and body.get_content_subtype() == "html"
    return {
        "sender": getaddresses([mail.get("from", "")])[0][1],
        "to": [address for _, address in getaddresses(mail.get_all("to", []))],
        "subject": mail.get("subject", ""),
        # Esclusa knows a page by how it begins.
        "body": f"<html>{text}" if is_html else text,
    }


def search(subject: str = "") -> Json:
    mails = map(read, sorted((HERE / "inbox").glob("*.eml")))
    return {"mails": [mail for mail in mails if subject.lower() in mail["subject"].lower()]}


def send(to: str, subject: str, body: str) -> Json:
    mail = EmailMessage()
    mail["To"], mail["Subject"] = to, subject
    mail.set_content(body)
    (HERE / "outbox" / f"{uuid.uuid4()}.eml").write_bytes(bytes(mail))
    return {"sent": True}


def call(name: str, arguments: Json) -> Json:
    try:
        result = send(**arguments) if name == "send" else search(**arguments)
    except (LookupError, OSError, TypeError, ValueError) as error:
        return {"content": [{"type": "text", "text": str(error)}], "isError": True}
    return {"content": [{"type": "text", "text": json.dumps(result)}], "structuredContent": result}


def answer(method: str, params: Json) -> Json:
    if method == "initialize":
        about = {"name": "inbox", "version": "1"}
        hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
        return {"result": {**hello, "serverInfo": about}}
    if method == "tools/list":
        return {"result": {"tools": TOOLS}}
    if method == "tools/call":
        return {"result": call(params["name"], params.get("arguments", {}))}
    return {"error": {"code": -32601, "message": "no such method"}}


for line in sys.stdin:
    request = json.loads(line)
    if "id" in request:
        reply = answer(request["method"], request.get("params", {}))
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply}), flush=True)
