"""A web server that keeps what it is sent, and answers as it is told."""

import json
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


def certificate(folder):
    ca, ca_key, leaf, key = (folder / f"{name}.pem" for name in ("ca", "ca-key", "leaf", "key"))

    def make(name, out, key, extensions, *more):
        command = ["openssl", "req", "-x509", "-config", "/dev/null", "-nodes", "-newkey", "ec"]
        command += ["-pkeyopt", "ec_paramgen_curve:P-256", "-subj", f"/CN={name}"]
        command += ["-out", out, "-keyout", key, *more, *(f"-addext={it}" for it in extensions)]
        subprocess.run(command, capture_output=True, check=True)

    make("tests", ca, ca_key, ["basicConstraints=critical,CA:true", "keyUsage=keyCertSign"])
    names = "subjectAltName=DNS:*.acme.test,IP:127.0.0.1"
    make("site", leaf, key, [names], "-CA", ca, "-CAkey", ca_key)
    return SimpleNamespace(ca=ca, leaf=leaf, key=key)


class Site(ThreadingHTTPServer):
    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.port = self.server_address[1]
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.answers({})
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls.leaf, tls.key)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def answers(self, body, status=200, **headers):
        """From now on, and with nothing seen yet. A status of None hangs up."""
        self.reply, self.seen = (status, headers, body), []

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        self.server.seen.append(SimpleNamespace(path=self.path, headers=self.headers, body=sent))
        status, headers, body = self.server.reply
        if status is None:
            return
        kind = "text/html" if isinstance(body, str) else "application/json"
        content = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        for name, value in {
            "content-type": kind,
            "content-length": len(content),
            **headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_DELETE = do_GET

    def log_message(self, *_):
        pass
