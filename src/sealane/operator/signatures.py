"""Signatures of HTTP bodies, written as GitHub writes them."""

import hmac


def sign(key: str, body: bytes) -> str:
    return f"sha256={hmac.digest(_raw(key), body, 'sha256').hex()}"


def same(given: str, expected: str) -> bool:
    """In constant time. Digests are compared, so that not even the length shows."""
    one, other = (hmac.digest(b"", _raw(text), "sha256") for text in (given, expected))
    return hmac.compare_digest(one, other)


def _raw(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
