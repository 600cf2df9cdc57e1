"""Real git servers on loopback: `git http-backend` behind TLS, and OpenSSH."""

import base64
import contextlib
import ipaddress
import os
import pwd
import shutil
import socket
import socketserver
import ssl
import subprocess
import tempfile
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support import prepare
from tests.support.git import ENVIRONMENT


@dataclass
class HttpsServer:
    """Serves every repository under `root`. A test may change any of this while it runs."""

    root: Path
    ca: str
    client_cert: str
    client_key: str
    address: str = ""
    users: dict = field(default_factory=lambda: {"alice": "alice-password"})
    tokens: set = field(default_factory=lambda: {"bearer-token"})
    public: bool = False
    old_protocol: bool = False
    """Speaks protocol 0, in which only the tips of refs can be asked for by id."""
    redirects: dict = field(default_factory=dict)
    """From the name of a repository to the URL it has moved to."""
    outage: str = ""
    """If set, every request fails with this text."""
    requests: list = field(default_factory=list)
    """The path and the Authorization header of each."""

    def url(self, name):
        return f"https://{self.address}/{name}"

    def admits(self, authorization):
        logins = (f"{user}:{password}".encode() for user, password in self.users.items())
        valid = [f"Basic {base64.b64encode(login).decode()}" for login in logins]
        return self.public or authorization in [*valid, *(f"Bearer {t}" for t in self.tokens)]


@contextlib.contextmanager
def https_server(root, *, host="127.0.0.1", require_client_cert=False):
    (cert, key), client = _certificate(host), _certificate(host)
    state = HttpsServer(Path(root), cert, *client)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile("w") as pem:
        print(cert, key, sep="", file=pem, flush=True)
        context.load_cert_chain(pem.name)
    if require_client_cert:
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(cadata=state.client_cert)
    server = ThreadingHTTPServer((host, 0), _GitHandler)
    server.socket = context.wrap_socket(server.socket, True, do_handshake_on_connect=False)
    server.state, state.address = state, f"{host}:{server.server_port}"
    with _serving(server):
        yield state


class _GitHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError):  # A client that distrusts us, or was killed.
            super().handle()

    def serve(self):
        state = self.server.state
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        state.requests.append((self.path, self.headers.get("Authorization")))
        name, _, rest = self.path[1:].partition("/")
        if state.outage:
            self.answer(503, {"Content-Type": "text/plain"}, state.outage.encode())
        elif name in state.redirects:
            self.answer(301, {"Location": f"{state.redirects[name]}/{rest}"})
        elif not state.admits(self.headers.get("Authorization")):
            self.answer(401, {"WWW-Authenticate": 'Basic realm="git"'})
        else:
            self.answer(*self.run_backend(state, body))

    do_GET = do_POST = serve  # noqa: N815

    def run_backend(self, state, body):
        path, _, query = self.path.partition("?")
        env = ENVIRONMENT | {
            "GIT_PROJECT_ROOT": str(state.root),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": "" if state.old_protocol else self.headers.get("Git-Protocol", ""),
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", ""),
        }
        done = subprocess.run(["git", "http-backend"], env=env, input=body, capture_output=True)
        head, _, content = done.stdout.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(headers.pop("Status", "200")[:3]), headers, content

    def answer(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class SshServer:
    """Lets the current user in with `key`, or with `locked_key` and its `passphrase`."""

    passphrase = "open sesame 'please'"

    def __init__(self, directory):
        self.directory = directory
        self.port = 0
        self.key, public = ssh_key()
        self.locked_key, locked_public = ssh_key(self.passphrase)
        (directory / "authorized_keys").write_text(public + locked_public)
        self.change_host_key()

    def url(self, path):
        return f"ssh://{pwd.getpwuid(os.getuid()).pw_name}@127.0.0.1:{self.port}{path}"

    @property
    def known_hosts(self):
        return f"[127.0.0.1]:{self.port} {self._host_public_key}"

    def change_host_key(self):
        private, self._host_public_key = ssh_key()
        (self.directory / "host_key").touch(mode=0o600)
        (self.directory / "host_key").write_text(private)


@contextlib.contextmanager
def ssh_server():
    """Each connection gets an `sshd -i` of its own, so there is no port to guess or wait for."""
    with tempfile.TemporaryDirectory() as directory:
        state = SshServer(Path(directory))
        settings = {
            "HostKey": state.directory / "host_key",
            "AuthorizedKeysFile": state.directory / "authorized_keys",
            "AuthenticationMethods": "publickey",
            "StrictModes": "no",
            "PermitUserRC": "no",
            "KexAlgorithms": "curve25519-sha256",
            "AcceptEnv": "GIT_PROTOCOL",
            "SetEnv": f"HOME={directory} PATH={Path(shutil.which('git')).parent}:/usr/bin:/bin",
        }
        command = [*_with_accounts(state.directory), prepare.sshd(), "-f", os.devnull]
        command += [f"-o{name}={value}" for name, value in settings.items()]
        command = [*_provided_for(command), "-i", "-E", state.directory / "log"]

        class Handler(socketserver.BaseRequestHandler):
            def handle(self):
                subprocess.run(command, stdin=self.request, stdout=self.request, timeout=120)

        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
        state.port = server.server_address[1]
        with _serving(server):
            yield state


def _with_accounts(directory):
    """sshd runs git through the user's shell, which a service account lacks.

    Run by root, it also wants an account to drop its privileges to. It alone is shown both.
    """
    name, group = pwd.getpwuid(os.getuid()).pw_name, os.getgid()
    (directory / "passwd").write_text(
        f"{name}:*:{os.getuid()}:{group}::{directory}:/bin/sh\nsshd:*:65533:65533::/:/bin/false\n"
    )
    (directory / "group").write_text(f"{name}:*:{group}:\n")
    files = (f"NSS_WRAPPER_{kind.upper()}={directory / kind}" for kind in ("passwd", "group"))
    return ["env", f"LD_PRELOAD={prepare.nss_wrapper()}", *files]


def _provided_for(sshd):
    """Run by root, sshd needs an empty directory. A mount namespace of its own supplies it."""
    check = subprocess.run([*sshd, "-t"], capture_output=True, text=True)
    if check.returncode == 0:
        return sshd
    assert "separation directory:" in check.stderr, f"sshd cannot run here: {check.stderr}"
    empty = Path(check.stderr.split()[-1])
    script = f'mount -t tmpfs none {empty.parent} && mkdir -m 755 {empty} && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, "sh", *sshd]


@contextlib.contextmanager
def silent_server():
    """The `host:port` of a server that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0), backlog=128) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"


def ssh_key(passphrase=""):
    """A new private key, and its public half."""
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "key")
        options = ["-q", "-t", "ed25519", "-a", "1", "-C", "", "-N", passphrase, "-f", file]
        subprocess.run(["ssh-keygen", *options], check=True)
        return file.read_text(), file.with_suffix(".pub").read_text()


@contextlib.contextmanager
def _serving(server):
    thread = threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()


def _certificate(host):
    """A self-signed certificate and its key, in PEM."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, os.urandom(8).hex())])
    now, day = datetime.now(UTC), timedelta(days=1)
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(host))])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(names, critical=False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    return certificate.public_bytes(pem).decode(), private.decode()
