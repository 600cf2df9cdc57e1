"""Builds the TLS contexts of Sealane's clients, so that they trust what kubectl and Helm trust.

Go takes any certificate in a bundle as a trust anchor, and skips whatever else the bundle holds.
`ssl.create_default_context` wants a self-signed root before Python 3.13. From 3.13 it refuses
certificates that lack optional extensions, as those of many older clusters do.
"""

import contextlib
import functools
import os
import re
import ssl
import tempfile

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[\sA-Za-z0-9+/=]+-----END CERTIFICATE-----")


def client_context(
    ca: bytes = b"", certificate: bytes = b"", key: bytes = b"", *, system_cas: bool | str = False
) -> ssl.SSLContext:
    """Returns a new context that trusts the PEM bundle `ca`, and presents `certificate`.

    With `system_cas` it also trusts the system's bundle, or the file that it names.
    Raises ssl.SSLError or ValueError if a certificate or the key is unusable.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if ca:
        _trust(context, ca)
    if isinstance(system_cas, str):
        context.load_verify_locations(system_cas)
    elif system_cas:
        context.load_default_certs()
    if certificate:
        # The ssl module takes a client certificate only by path, so use an unlinked file.
        with tempfile.TemporaryFile() as file:
            file.write(certificate + b"\n" + key)
            file.seek(0)
            context.load_cert_chain(f"/dev/fd/{file.fileno()}", password=lambda: "")
    return context


def system_context() -> ssl.SSLContext:
    """Returns a shared context that trusts the system's bundle, which takes 1 MB to load."""
    return _system_context(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@functools.lru_cache(1)
def _system_context(*_variables: str | None) -> ssl.SSLContext:
    """OpenSSL reads the variables itself. They are only the cache's key."""
    return client_context(system_cas=True)


def _trust(context: ssl.SSLContext, bundle: bytes) -> None:
    for block in _CERTIFICATE.findall(bundle):
        with contextlib.suppress(ssl.SSLError, ValueError):
            context.load_verify_locations(cadata=ssl.PEM_cert_to_DER_cert(block.decode()))
    if not context.cert_store_stats()["x509"]:
        raise ValueError("the CA bundle holds no certificate in PEM")
