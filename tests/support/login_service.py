"""A slow stand-in for the service that renews Claude Code's login.

Its address cannot be set, so this plays a proxy on loopback, and answers by itself.
"""

import json
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_HOST = "platform.claude.com"


class LoginService(ThreadingHTTPServer):
    def __init__(self, folder, seconds):
        """The certificate goes in `folder`, which Claude Code must be able to read."""
        super().__init__(("127.0.0.1", 0), _Handler)
        self.seconds = seconds
        self.spent = []  # the refresh tokens that it was given
        certificate, key = folder / "login.pem", folder / "login.key"
        request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN={_HOST} -addext subjectAltName=DNS:"
        command = ["openssl", *(request + _HOST).split(), "-out", certificate, "-keyout", key]
        subprocess.run(command, check=True, capture_output=True)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, key)
        self.environment = {
            "HTTPS_PROXY": f"http://127.0.0.1:{self.server_port}",
            "NO_PROXY": "127.0.0.1",
            "NODE_EXTRA_CA_CERTS": str(certificate),
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A client that has gone shows in the login that it did not save."""


class _Handler(BaseHTTPRequestHandler):
    def do_CONNECT(self):
        if self.path != f"{_HOST}:443":
            self.send_error(403)
            return
        self.send_response(200)
        self.end_headers()
        with self.server.tls.wrap_socket(self.connection, server_side=True) as tunnel:
            _Handler(tunnel, self.client_address, self.server)

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.spent.append(asked["refresh_token"])
        time.sleep(self.server.seconds)
        tokens = {"access_token": "new-access", "refresh_token": "new-refresh"}
        body = json.dumps(tokens | {"expires_in": 28800, "scope": "user:inference"}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
