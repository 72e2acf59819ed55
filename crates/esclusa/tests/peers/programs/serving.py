"""What the servers share: plain HTTP on a free port of loopback, one request at a time."""

import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def as_json(status, value):
    return status, {"Content-Type": "application/json"}, json.dumps(value)


def serve(answer, state):
    """Prints the port. A POST to /state merges its JSON into `state`, and returns all of it."""
    turn = threading.Lock()

    class Handler(BaseHTTPRequestHandler):
        def handle_any(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with turn:
                if self.path == "/state":
                    state.update(json.loads(self.body))
                    status, headers, body = as_json(200, state)
                else:
                    status, headers, body = answer(self)
            body = body.encode() if isinstance(body, str) else body or b""
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        def log_request(self, *_):
            pass

        do_DELETE = do_GET = do_HEAD = do_POST = do_PUT = handle_any

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever).start()
    print(server.server_port, flush=True)
    # Ends with the test, however that ends.
    sys.stdin.read()
    os._exit(0)
