"""GitHub's API and Git host. PyJWT checks the app's signature, and `git http-backend` serves Git."""

import base64
import json
import os
import secrets
import subprocess
import sys
import time
from datetime import UTC, datetime
from pathlib import Path

import jwt
from serving import as_json, serve

public_key, served = Path(sys.argv[1]).read_text(), sys.argv[2]

# `tokens` maps each to its repositories, or to null for all. `minted` lists what the app asked for.
state = {"tokens": {}, "minted": [], "lifetime": 3600}


def mint(request):
    scheme, _, signed = request.headers.get("Authorization", "").partition(" ")
    try:
        options = {"require": ["iat", "exp", "iss"]}
        claims = jwt.decode(signed, public_key, algorithms=["RS256"], options=options)
    except jwt.InvalidTokenError as error:
        return as_json(401, {"message": f"The JWT was refused: {error}"})
    if scheme != "Bearer" or str(claims["iss"]) != "1234" or claims["exp"] > time.time() + 600:
        return as_json(401, {"message": "The JWT's claims were refused"})
    asked = json.loads(request.body or "{}")
    token, ends = "ghs_" + secrets.token_hex(18), int(time.time()) + state["lifetime"]
    state["tokens"][token] = asked.get("repositories")
    state["minted"].append({"token": token, "jwt": signed, "asked": asked, "ends": ends})
    expiry = datetime.fromtimestamp(ends, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return as_json(201, {"token": token, "expires_at": expiry})


def token_in(request):
    """The API takes a token bare. Git takes it only as the password of a basic login."""
    scheme, _, value = request.headers.get("Authorization", "").partition(" ")
    if request.headers["Host"] == "api.github.com":
        return value if scheme.lower() in ("bearer", "token") else None
    if scheme != "Basic":
        return None
    user, _, password = base64.b64decode(value).decode().partition(":")
    return password if user == "x-access-token" or not password.startswith("ghs_") else None


def git(request):
    path, _, query = request.path.partition("?")
    owner, name, rest = path[1:].split("/", 2)
    variables = {
        "PATH": os.environ["PATH"],
        "GIT_PROJECT_ROOT": served,
        "GIT_HTTP_EXPORT_ALL": "1",
        "REMOTE_USER": "bot",
        "REQUEST_METHOD": request.command,
        "PATH_INFO": f"/{owner}/{name.removesuffix('.git')}.git/{rest}",
        "QUERY_STRING": query,
        "CONTENT_TYPE": request.headers.get("Content-Type", ""),
        "HTTP_CONTENT_ENCODING": request.headers.get("Content-Encoding", ""),
        "HTTP_GIT_PROTOCOL": request.headers.get("Git-Protocol", ""),
    }
    output = subprocess.check_output(["git", "http-backend"], input=request.body, env=variables)
    head, _, body = output.partition(b"\r\n\r\n")
    headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
    return int(headers.pop("Status", "200")[:3]), headers, body


def graphql(request):
    issue = {"number": 7, "title": "It leaks"}
    repository = {"name": "widget", "owner": {"login": "acme"}}
    repository |= {"hasIssuesEnabled": True, "issues": {"nodes": [issue]}}
    mine = "viewer {" in json.loads(request.body)["query"]
    data = {"viewer": {"login": "ana"}} if mine else {"repository": repository}
    return as_json(200, {"data": data})


def answer(request):
    # GitHub turns away a client that does not name itself.
    if not request.headers.get("User-Agent"):
        return as_json(403, {"message": "A User-Agent is required"})
    if (request.command, request.path) == ("POST", "/app/installations/5678/access_tokens"):
        return mint(request)
    token = token_in(request)
    if token not in state["tokens"]:
        return as_json(401, {"message": "Bad credentials"})
    if request.path == "/graphql":
        return graphql(request)
    parts = request.path.removeprefix("/repos").split("/")
    name = parts[2].removesuffix(".git") if len(parts) > 2 else None
    if name and name not in (state["tokens"][token] or [name]):
        return as_json(404, {"message": "Not Found"})
    if request.headers["Host"] == "github.com":
        return git(request)
    # A careless reply, which shows the caller its own token.
    return as_json(200, {"name": name, "description": f"seen with {token}"})


serve(answer, state)
