"""A slow stand-in for the service that renews Claude Code's login.

Its address cannot be set, so this plays a proxy on loopback, and answers by itself.
"""

import json
import ssl
import subprocess
import time

from tests.support.loopback import Handler, LoopbackServer

_HOST = "platform.claude.com"


class LoginService(LoopbackServer):
    def __init__(self, folder, seconds):
        """The certificate goes in `folder`, which Claude Code must be able to read."""
        super().__init__(_Handler)
        self.seconds = seconds
        self.spent = []  # the refresh tokens that it was given
        certificate, key = folder / "login.pem", folder / "login.key"
        request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN={_HOST} -addext subjectAltName=DNS:"
        command = ["openssl", *(request + _HOST).split(), "-out", certificate, "-keyout", key]
        subprocess.run(command, check=True, capture_output=True)
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate, key)
        self.environment = {
            "HTTPS_PROXY": self.url,
            "NO_PROXY": "127.0.0.1",
            "NODE_EXTRA_CA_CERTS": str(certificate),
        }


class _Handler(Handler):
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
        self.answer(json.dumps(tokens | {"expires_in": 28800, "scope": "user:inference"}).encode())
