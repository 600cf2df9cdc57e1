"""Every client trusts the CA bundles that Go's clients trust."""

import asyncio
import base64
import ipaddress
import os
import ssl
from datetime import UTC, datetime, timedelta

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from sealane.base import process
from sealane.base.http import blocking_request, client_session
from sealane.base.tls import client_context
from sealane.kube.client import KubeClient
from sealane.kube.config import SelectedContext, connect

PEM = serialization.Encoding.PEM
TIMEOUT = aiohttp.ClientTimeout(total=30)


class Issued:
    """A certificate with no key identifiers or key usage, which strict X.509 checks refuse."""

    def __init__(self, name, issuer=None, ca=True):
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.name, issuer = x509.Name.from_rfc4514_string(f"CN={name}"), issuer or self
        now, day = datetime.now(UTC), timedelta(days=1)
        address = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
        public, serial = self.key.public_key(), x509.random_serial_number()
        self.pem = (
            x509.CertificateBuilder(issuer.name, self.name, public, serial, now - day, now + day)
            .add_extension(x509.BasicConstraints(ca=ca, path_length=None), critical=False)
            .add_extension(address, critical=False)
            .sign(issuer.key, hashes.SHA256())
            .public_bytes(PEM)
        )
        self.key_pem = self.key.private_bytes(
            PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )


ROOT = Issued("root")
INTERMEDIATE, SIBLING = Issued("intermediate", ROOT), Issued("sibling", ROOT)
SERVER = Issued("server", INTERMEDIATE, ca=False)
DAMAGED = b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
BUNDLES = {
    "root": ROOT.pem,
    "intermediate": INTERMEDIATE.pem,
    "the server's own": SERVER.pem,
    "comments": "\ufeff# Főtanúsítvány\n".encode() + INTERMEDIATE.pem + b"\xff the end",
    "CRLF": INTERMEDIATE.pem.replace(b"\n", b"\r\n"),
    "other blocks": SIBLING.key_pem + DAMAGED + INTERMEDIATE.pem + DAMAGED,
}


@pytest.fixture
async def url(tmp_path):
    async def answer(_):
        return web.json_response({"ok": True})

    (tmp_path / "server.pem").write_bytes(SERVER.pem + INTERMEDIATE.pem + SERVER.key_pem)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "server.pem")
    server = RawTestServer(answer, host="127.0.0.1")
    await server.start_server(ssl=context)
    yield f"https://127.0.0.1:{server.port}"
    await server.close()


async def status_of(url, tls=True):
    async with client_session(timeout=TIMEOUT, tls=tls) as session, session.get(url) as response:
        return response.status


@pytest.mark.parametrize("bundle", BUNDLES.values(), ids=BUNDLES)
async def test_a_kubeconfigs_bundle_is_trusted(url, bundle):
    cluster = {"server": url, "certificate-authority-data": base64.b64encode(bundle).decode()}
    async with KubeClient(connect(SelectedContext(cluster, {}), {})) as client:
        assert await client.request("GET", "/") == {"ok": True}


async def test_an_intermediate_in_ssl_cert_file_is_trusted(url, tmp_path, monkeypatch):
    (tmp_path / "ca.crt").write_bytes(INTERMEDIATE.pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.crt"))
    assert await status_of(url) == 200
    reply = await asyncio.to_thread(blocking_request, "GET", url, proxy_env=None, timeout=30)
    assert reply.status == 200


async def test_git_trusts_an_intermediate(url, tmp_path):
    (tmp_path / "ca.crt").write_bytes("# Főtanúsítvány\n".encode() + INTERMEDIATE.pem)
    env = {"PATH": os.environ["PATH"], "GIT_SSL_CAINFO": str(tmp_path / "ca.crt")}
    done = await process.run(["git", "ls-remote", url], env=env, cwd=tmp_path, timeout=30)
    assert done.code == 0, done.stderr


async def test_another_intermediate_of_the_same_root_is_not_trusted(url):
    with pytest.raises(aiohttp.ClientConnectorCertificateError):
        await status_of(url, client_context(SIBLING.pem))


@pytest.mark.parametrize("bundle", [b"text", DAMAGED])
def test_a_bundle_with_no_certificate_is_refused(bundle):
    with pytest.raises(ValueError, match="no certificate"):
        client_context(bundle, system_cas=True)
