"""The control plane's keys, certificates and kubeconfig files."""

import base64
import ipaddress
import json
import secrets
from datetime import UTC, datetime, timedelta
from pathlib import Path

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from sealane.base.errors import TerminalError
from sealane.base.files import private_dir, write_private

_Key = ec.EllipticCurvePrivateKey
_PEM = serialization.Encoding.PEM
_LOOPBACK = [x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]


class Pki:
    """Creates the long-lived keys once, and issues new certificates at each start."""

    def __init__(self, directory: Path, *, has_data: bool) -> None:
        private_dir(directory)
        self.authority = directory / "ca.crt"
        self.server = directory / "apiserver.pem"
        self.admin = directory / "admin.pem"
        self.token_key = directory / "service-accounts.key"
        self.encryption = directory / "encryption.json"
        self._ensure_encryption(has_data)
        _load_or_create_key(self.token_key)
        self._key = _load_or_create_key(directory / "ca.key")
        # The CA keeps its name and key, so that old copies of it still verify new certificates.
        self._name = _name("sealane-local-ca")
        self._authority = self._sign(self._name, self._key, None)
        write_private(self.authority, self._authority)
        write_private(self.server, b"".join(self._issue(_name("kube-apiserver"), server=True)))
        self._admin = self._issue(_name("sealane-admin", "system:masters"), server=False)
        write_private(self.admin, b"".join(self._admin))

    def kubeconfig(self, port: int) -> str:
        certificate, key = self._admin
        name = "sealane"
        cluster = {
            "server": f"https://127.0.0.1:{port}",
            "certificate-authority-data": _base64(self._authority),
        }
        user = {"client-certificate-data": _base64(certificate), "client-key-data": _base64(key)}
        context = {"cluster": name, "user": name, "namespace": "default"}
        document = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": user}],
            "contexts": [{"name": name, "context": context}],
        }
        return yaml.safe_dump(document, sort_keys=False)

    def _ensure_encryption(self, has_data: bool) -> None:
        if self.encryption.exists():
            return
        if has_data:
            raise TerminalError(
                f"{self.encryption} is missing, and the stored Secrets cannot be read without it: "
                "restore it from a backup, or choose another --data-dir",
                reason="DataDirUnusable",
            )
        keys = [{"name": "key1", "secret": _base64(secrets.token_bytes(32))}]
        document = {
            "apiVersion": "apiserver.config.k8s.io/v1",
            "kind": "EncryptionConfiguration",
            "resources": [{"resources": ["secrets"], "providers": [{"secretbox": {"keys": keys}}]}],
        }
        write_private(self.encryption, json.dumps(document), durable=True)

    def _issue(self, subject: x509.Name, *, server: bool) -> tuple[bytes, bytes]:
        key = ec.generate_private_key(ec.SECP256R1())
        use = ExtendedKeyUsageOID.SERVER_AUTH if server else ExtendedKeyUsageOID.CLIENT_AUTH
        return self._sign(subject, key, use), _key_pem(key)

    def _sign(self, subject: x509.Name, key: _Key, use: x509.ObjectIdentifier | None) -> bytes:
        """Signs a certificate, with all that strict verifiers require. With no `use`, a CA."""
        now, authority = datetime.now(UTC), use is None
        builder = (
            x509.CertificateBuilder()
            .subject_name(subject)
            .issuer_name(self._name)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - timedelta(days=1))
            .not_valid_after(now + timedelta(days=3650))
            .add_extension(x509.BasicConstraints(ca=authority, path_length=None), critical=True)
            .add_extension(_key_usage(authority), critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
            .add_extension(
                x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), False
            )
        )
        if use:
            builder = builder.add_extension(x509.ExtendedKeyUsage([use]), critical=False)
        if use == ExtendedKeyUsageOID.SERVER_AUTH:
            builder = builder.add_extension(x509.SubjectAlternativeName(_LOOPBACK), critical=False)
        return builder.sign(self._key, hashes.SHA256()).public_bytes(_PEM)


def _load_or_create_key(path: Path) -> _Key:
    if not path.exists():
        write_private(path, _key_pem(ec.generate_private_key(ec.SECP256R1())), durable=True)
    try:
        key = serialization.load_pem_private_key(path.read_bytes(), password=None)
    except (TypeError, ValueError):
        key = None
    if not isinstance(key, _Key):
        raise TerminalError(
            f"{path} is damaged: delete it to have a new one made, which voids the credentials "
            "issued so far but loses no data",
            reason="DataDirUnusable",
        )
    return key


def _key_pem(key: _Key) -> bytes:
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return key.private_bytes(_PEM, form, serialization.NoEncryption())


def _key_usage(authority: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=authority,
        crl_sign=authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )


def _name(common: str, *groups: str) -> x509.Name:
    organisations = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
    return x509.Name([*organisations, x509.NameAttribute(NameOID.COMMON_NAME, common)])


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
