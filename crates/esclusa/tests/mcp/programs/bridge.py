"""Serves `esclusa mcp` over HTTP on loopback while a command runs, and gives that command `--url`.

Messages pass as they are, but for their ids and the server's prefix on the names of tools and prompts.
"""

import itertools
import json
import queue
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PREFIX = "fixture__"
VERSION = "io.modelcontextprotocol/protocolVersion"
SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"
numbers = itertools.count(1_000_000)
sessions = {}


class Gateway:
    def __init__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(["esclusa", "mcp"], text=True, bufsize=1, **pipes)
        self.waiting, self.writing = {}, threading.Lock()
        threading.Thread(target=self.listen, daemon=True).start()

    def listen(self):
        """A notice goes to the stream that it names, or else to the newest."""
        for line in self.process.stdout:
            message = json.loads(line.replace(PREFIX, ""))
            id = message.get("id", message.get("params", {}).get("_meta", {}).get(SUBSCRIPTION))
            if stream := self.waiting.get(id or max(self.waiting, default=None)):
                stream.put(message)

    def send(self, message):
        params = message.get("params", {})
        for named in (params, params.get("ref", {})):
            if "name" in named:
                named["name"] = PREFIX + named["name"]
        with self.writing:
            self.process.stdin.write(json.dumps(message) + "\n")

    def ask(self, request):
        id = next(numbers)
        stream = self.waiting[id] = queue.Queue()
        self.send(request | {"id": id})
        try:
            while "id" not in (message := stream.get()):
                if SUBSCRIPTION in (meta := message.get("params", {}).get("_meta", {})):
                    meta[SUBSCRIPTION] = request["id"]
                yield message
            yield message | {"id": request["id"]}
        finally:
            del self.waiting[id]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def begin(self, status, headers=()):
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()

    def refuse(self, message):
        status = 404 if message["error"]["code"] == -32601 else 400
        self.begin(status, [("Content-Type", "application/json")])
        self.wfile.write(json.dumps(message).encode())

    def do_GET(self):
        self.begin(405)

    def do_DELETE(self):
        sessions.pop(self.headers["Mcp-Session-Id"]).process.stdin.close()
        self.begin(200)

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        session, headers = self.headers["Mcp-Session-Id"], [("Content-Type", "text/event-stream")]
        said = request.get("params", {}).get("_meta", {}).get(VERSION)
        if said and said != self.headers["MCP-Protocol-Version"]:
            error = {"code": -32020, "message": "the header and the body disagree"}
            return self.refuse({"jsonrpc": "2.0", "id": request["id"], "error": error})
        if request.get("method") == "initialize" and not said:
            session = str(next(numbers))
            headers.append(("Mcp-Session-Id", session))
        if session not in sessions:
            sessions[session] = Gateway()
        if "id" not in request:
            sessions[session].send(request)
            return self.begin(202)
        messages = sessions[session].ask(request)
        first = next(messages)
        if session is None and "error" in first:
            messages.close()
            return self.refuse(first)
        self.begin(200, headers)
        for message in itertools.chain([first], messages):
            self.wfile.write(f"event: message\ndata: {json.dumps(message)}\n\n".encode())


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
threading.Thread(target=server.serve_forever, daemon=True).start()
sys.exit(subprocess.call([*sys.argv[1:], "--url", f"http://127.0.0.1:{server.server_port}/mcp"]))
