"""A GitHub App's key is checked before any request is sent."""

import base64

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import (
    BestAvailableEncryption,
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

from sealane.base.clock import Clock
from sealane.base.errors import TransientError
from sealane.sources.github_app import AppInstallation, GitHubApps


def private_pem(key, encryption):
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, encryption).decode()


def pem_of_unknown_algorithm():
    """A PKCS #8 key whose algorithm is the unassigned 1.2.3.4."""
    der = bytes.fromhex("300e 020100 3005 06032a0304 0402 0000")
    label = "PRIVATE KEY-----\n"
    return f"-----BEGIN {label}{base64.b64encode(der).decode()}\n-----END {label}"


async def test_a_key_that_cannot_sign_is_refused_without_being_quoted():
    key = rsa.generate_private_key(65537, 2048)
    for pem in (
        "",
        "hunter22\udcff",
        pem_of_unknown_algorithm(),
        private_pem(key, NoEncryption())[:200],
        private_pem(key, BestAvailableEncryption(b"hunter22")),
        private_pem(ec.generate_private_key(ec.SECP256R1()), NoEncryption()),
        key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode(),
    ):
        with pytest.raises(TransientError, match=r"^[\w.]+privateKey: must be the RSA .* in PEM$"):
            await GitHubApps(Clock()).token(AppInstallation("http://127.0.0.1:1", "7", "42", pem))
