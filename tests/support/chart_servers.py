"""A chart repository and a real OCI registry, on loopback."""

import base64
import contextlib
import hashlib
import ipaddress
import json
import socket
import ssl
import subprocess
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from sealane.kube import yaml
from tests.support.charts import package
from tests.support.endpoints import free_addresses
from tests.support.prepare import docker_registry

REGISTRY_LOGIN = ("reader", "open-sesame")
_BCRYPTED = "$2b$04$sealanesealanesealane.Q.RtxglF7kEUNN/zaLx64YRgcruZASy"


def basic(login):
    return "Basic " + base64.b64encode(":".join(login).encode()).decode()


class ChartRepository:
    def __init__(self, url, logins):
        self.url = url
        self.logins = logins
        """The pairs of user and password that are let in. With none, everyone is."""
        self.files, self.entries = {}, {}
        self.headers = {}
        """The headers that go with a file."""
        self.answers = {}
        """A status and headers to answer a path with, in place of its file."""
        self.down = False
        self.requests = []
        """Such as `GET /index.yaml`."""
        self.authorizations = set()
        self._write_index()

    def publish(self, files, *, archive=None, signature=None, **entry):
        """Adds what `chart_files` made, and returns its URL. `entry` overrides the index's."""
        metadata, archive = yaml.load(files["Chart.yaml"]), archive or package(files)
        name, version = metadata["name"], metadata["version"]
        file = f"{name}-{version}.tgz"
        self.files[f"/{file}"] = archive
        if signature:
            self.files[f"/{file}.prov"] = signature
        listed = {"urls": [file], "digest": hashlib.sha256(archive).hexdigest()}
        others = [each for each in self.entries.get(name, []) if each["version"] != version]
        self.entries[name] = [metadata | listed | entry, *others]
        self._write_index()
        return f"{self.url}/{file}"

    def answer(self, path, authorization):
        if self.down:
            return 503, {}, b""
        if path in self.answers:
            return *self.answers[path], b""
        if self.logins and authorization not in map(basic, self.logins):
            return 401, {"WWW-Authenticate": 'Basic realm="charts"'}, b""
        if path not in self.files:
            return 404, {}, b""
        return 200, self.headers.get(path, {}), self.files[path]

    def _write_index(self):
        self.files["/index.yaml"] = yaml.dump(
            {"apiVersion": "v1", "entries": self.entries}
        ).encode()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        repository, path = self.server.repository, self.path.partition("?")[0]
        repository.requests.append(f"{self.command} {path}")
        if authorization := self.headers.get("Authorization"):
            repository.authorizations.add(authorization)
        status, headers, body = repository.answer(path, authorization)
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def chart_repository(*logins, tls=None):
    """`logins` are pairs of user and password, and `tls` is a server's SSLContext."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        server.repository = ChartRepository(url, list(logins))
        thread = threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True)
        thread.start()
        try:
            yield server.repository
        finally:
            server.shutdown()
            thread.join()


def tls_under_an_intermediate(directory):
    """A server's SSLContext, and the file of the intermediate CA that signed its certificate."""
    now, day, issuer = datetime.now(UTC), timedelta(days=1), None
    address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    for role in ("root", "intermediate", "server"):
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, role)])
        issuer_name, issuer_key = issuer or (name, key)
        certificate = (
            x509.CertificateBuilder(issuer_name, name, key.public_key(), 1, now - day, now + day)
            .add_extension(address, critical=False)
            .add_extension(x509.BasicConstraints(role != "server", None), critical=True)
            .sign(issuer_key, hashes.SHA256())
        )
        (directory / role).write_bytes(certificate.public_bytes(Encoding.PEM))
        issuer = name, key
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    (directory / "key").write_bytes(private)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(directory / "server", directory / "key")
    return tls, directory / "intermediate"


def publish_in_registry(server, files, tag=None, header="Docker-Content-Digest"):
    """Makes a ChartRepository serve a chart as a registry does, and returns its `oci://` URL.

    `header` is the one that identifies the manifest, if any.
    """
    metadata = yaml.load(files["Chart.yaml"])
    root, tag = f"/v2/{metadata['name']}", (tag or metadata["version"]).replace("+", "_")

    def blob(kind, data):
        digest = f"sha256:{hashlib.sha256(data).hexdigest()}"
        server.files[f"{root}/blobs/{digest}"] = data
        return {
            "mediaType": f"application/vnd.cncf.helm.{kind}",
            "digest": digest,
            "size": len(data),
        }

    manifest = {
        "schemaVersion": 2,
        "config": blob("config.v1+json", json.dumps(metadata).encode()),
        "layers": [blob("chart.content.v1.tar+gzip", package(files))],
    }
    body = json.dumps(manifest).encode()
    digest = f"sha256:{hashlib.sha256(body).hexdigest()}"
    headers = {"Content-Type": "application/vnd.oci.image.manifest.v1+json"}
    for path in (f"{root}/manifests/{tag}", f"{root}/manifests/{digest}"):
        server.files[path] = body
        server.headers[path] = headers | ({header: digest} if header else {})
    tags = json.loads(server.files.get(f"{root}/tags/list", '{"tags": []}'))["tags"]
    server.files[f"{root}/tags/list"] = json.dumps({"tags": sorted({*tags, tag})}).encode()
    return f"oci://{server.url.partition('://')[2]}/{metadata['name']}"


class Registry:
    """It has no TLS, and lets in only `REGISTRY_LOGIN`."""

    def __init__(self, directory, address):
        self.dir, self.address, self.url = directory, address, f"oci://{address}/charts"

    def push(self, helm, files, *, archive=None, signature=None):
        """Pushes with the real Helm, and returns the manifest's digest."""
        metadata = yaml.load(files["Chart.yaml"])
        file = self.dir / f"{metadata['name']}-{metadata['version']}.tgz"
        file.write_bytes(archive or package(files))
        if signature:
            file.with_suffix(".tgz.prov").write_bytes(signature)
        command = [helm, "push", file, self.url, "--plain-http", f"--registry-config={self.logins}"]
        done = subprocess.run(command, env={"HOME": str(self.dir)}, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return (done.stdout + done.stderr).partition("Digest: ")[2].split()[0]

    @property
    def logins(self):
        """A file such as `helm registry login` writes."""
        path, auth = self.dir / "logins.json", basic(REGISTRY_LOGIN).split()[1]
        path.write_text(json.dumps({"auths": {self.address: {"auth": auth}}}))
        return path


@contextlib.contextmanager
def oci_registry(directory):
    program, [address] = docker_registry(), free_addresses(1)
    (directory / "htpasswd").write_text(f"{REGISTRY_LOGIN[0]}:{_BCRYPTED}\n")
    config = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(directory / "storage")}},
        "http": {"addr": address},
        "auth": {"htpasswd": {"realm": "charts", "path": str(directory / "htpasswd")}},
    }
    (directory / "config.yaml").write_text(yaml.dump(config))
    command, log = [program, "serve", directory / "config.yaml"], directory / "log"
    with (
        log.open("w") as output,
        subprocess.Popen(command, env={}, stdout=output, stderr=output) as process,
    ):
        try:
            while not _listens(address):
                assert process.poll() is None, log.read_text()
                time.sleep(0.02)
            yield Registry(directory, address)
        finally:
            process.kill()


def _listens(address):
    host, _, port = address.partition(":")
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == 0
