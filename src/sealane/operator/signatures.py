"""HMAC signatures of HTTP bodies, in GitHub's format."""

import hmac


def sign(key: str, body: bytes) -> str:
    return f"sha256={hmac.digest(_raw(key), body, 'sha256').hex()}"


def constant_time_equal(given: str, expected: str) -> bool:
    """Compare digests of the two, so that the timing does not reveal even the length."""
    one, other = (hmac.digest(b"", _raw(text), "sha256") for text in (given, expected))
    return hmac.compare_digest(one, other)


def _raw(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
