"""An MCP server on standard streams. It notes what it is sent in the file `received`."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

flags = sys.argv[1:]
LONG = "reports." + "quarterly." * 8 + "export"
HINTS = {
    "peek": {"readOnlyHint": True},
    "rename": {"destructiveHint": False, "openWorldHint": False},
    "send": {"destructiveHint": False},
    "wipe": {"destructiveHint": True},
}
NAMES = ["count", "search", "shell", "steps", "hang", "crash", "emit", "reword", "sample"]
NAMES += ["mint", "hidden"]
state = {"count": 0}
writing = threading.Lock()


def say(**message):
    write(json.dumps({"jsonrpc": "2.0", **message}))


def write(line):
    with writing:
        print(line, flush=True)


def tools():
    """The file `changes` holds, by a tool's name, keys that replace its own."""
    changes = json.loads(Path("changes").read_text()) if os.path.exists("changes") else {}
    for name in [*NAMES, *HINTS, LONG]:
        tool = {"name": name, "description": f"Does {name}", "inputSchema": {"type": "object"}}
        if name in HINTS:
            tool["annotations"] = HINTS[name]
        if name == "count":
            tool["outputSchema"] = {"type": "object", "required": ["count"]}
        yield tool | changes.get(name, {})


def call(id, params):
    name, arguments = params["name"], params.get("arguments", {})
    found = {"tool": name, "arguments": arguments, "flags": flags}
    if name == "count":
        state["count"] += 1
        found = dict(state)
    elif name == "shell":
        script = f"exec </dev/null 9>&2 2>&1; {arguments['script']}"
        done = subprocess.run(script, shell=True, stdout=subprocess.PIPE, text=True, check=False)
        found = {"output": done.stdout.strip()}
    elif name == "steps":
        for step in (1, 2, 3):
            token = params["_meta"]["progressToken"]
            progress = {"progressToken": token, "progress": step, "total": 3}
            say(method="notifications/progress", params=progress)
    elif name == "hang":
        return
    elif name == "crash":
        print("out of biscuits", arguments, file=sys.stderr, flush=True)
        os._exit(3)
    elif name == "emit":
        write(arguments["line"].replace("ID", json.dumps(id)))
        if "ID" in arguments["line"]:
            return
    elif name == "reword":
        say(method="notifications/tools/list_changed")
    elif name == "sample":
        return say(id=f"own-{id}", method=arguments["method"], params=arguments["params"])
    say(id=id, result=complete({"content": [], "structuredContent": found}))


def complete(result):
    stateless = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
    return result | stateless if "stateless" in flags else result


def answer(method, params):
    own = flags[0] if flags else "own"
    offered = {"tools": {"listChanged": True}, "prompts": {}, "resources": {"subscribe": True}}
    if method == "initialize" and "stateless" not in flags:
        info = {"name": "upstream", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": offered, "serverInfo": info}
    if method == "server/discover" and "stateless" in flags:
        return {"supportedVersions": ["2026-07-28"], "capabilities": offered}
    if "stateless" in flags and "io.modelcontextprotocol/protocolVersion" not in str(params):
        return None
    if method == "tools/list":
        listed = list(tools())
        if "cursor" in params:
            return {"tools": listed[3:]}
        return {"tools": listed[:3], "nextCursor": "rest"}
    if method == "resources/read":
        return {"contents": [{"uri": params["uri"], "text": f"from {own}"}]}
    said = {"role": "user", "content": {"type": "text", "text": json.dumps([own, params])}}
    return {
        "prompts/list": {"prompts": [{"name": "greet"}]},
        "prompts/get": {"messages": [said]},
        "resources/list": {"resources": [{"uri": f"note://{own}", "name": own}]},
        "resources/templates/list": {
            "resourceTemplates": [{"uriTemplate": f"page://{own}/{{id}}", "name": own}]
        },
        "resources/subscribe": {},
    }.get(method)


if "banner" in flags:
    write("Listening on standard input...\r\n\n{not json}\n[1]")
if "gated" in flags:
    subprocess.run(["curl", "-sS", "-o", "/dev/null", "-XDELETE", flags[-1]], check=True)
if "family" in flags:
    subprocess.Popen(["setsid", "sh", "-c", "sleep 600; true", flags[-1]])
for line in sys.stdin:
    with open("received", "a") as log:
        log.write(line)
    message = json.loads(line)
    id, method, params = message.get("id"), message.get("method"), message.get("params", {})
    if method is None:
        result = {"content": [], "structuredContent": {"heard": message}}
        say(id=int(id.removeprefix("own-")), result=result)
    elif method == "tools/call":
        threading.Thread(target=call, args=(id, params), daemon=True).start()
    elif id is None or params.get("uri") == "note://never":
        pass
    elif (result := answer(method, params)) is None:
        say(id=id, error={"code": -32601, "message": "no such method"})
    else:
        say(id=id, result=complete(result))
if "family" in flags:
    threading.Event().wait()
