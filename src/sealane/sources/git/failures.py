"""Turns what git prints into a short message that names the cure."""

import re

from sealane.base.errors import TransientError
from sealane.base.redaction import Redactor, shorten
from sealane.sources.git.remote import Remote

UNAVAILABLE = "SourceUnavailable"
AUTHENTICATION_FAILED = "GitAuthenticationFailed"


class Unavailable(TransientError):
    default_reason = UNAVAILABLE


class Refused(Unavailable):
    """The server does not let this caller read. Many say "not found" when they mean that."""


class Unexplained(Unavailable):
    """git failed for a reason of its own, which may lie in our copy of the repository."""


_NOISE = re.compile(
    r"Warning: Permanently added|Please make sure you have|and the repository exists|hint:"
    r"|warning: redirecting|fatal: Could not read from remote|no such identity"
)
_HOST_KEY = r"Host key verification failed"
_BAD_KEY = r"Load key .*: |incorrect passphrase"
_LOGIN = (
    r"Authentication failed|could not read (Username|Password)|returned error: 40[13]"
    r"|Permission denied \(|Permission to .* denied|Access denied|certificate.required"
)
_ABSENT = (
    r"repository.* not found|does not appear to be a git repository|returned error: 404"
    r"|not exported|could not be found"
)
_UNTRUSTED = r"certificate verif|SSL certificate problem|certificate subject name"
_REDIRECT = r"returned error: 30\d"
_NO_SUCH_OBJECT = r"not our ref|unadvertised object|not support (--)?shallow"
_NETWORK = (
    r"unable to (access|connect|look up)|Could not read from remote|Connection reset"
    r"|RPC failed; (curl (18|28|56|92)|HTTP 5)"
)


def explain(remote: Remote, stderr: str) -> TransientError:
    def says(pattern: str) -> bool:
        return re.search(pattern, stderr, re.IGNORECASE) is not None

    url, said = remote.display, quote(remote, stderr)
    if says(_HOST_KEY):
        return wrong_host_key(remote)
    if says(_LOGIN):
        cure = _cure_for_login(remote, bad_key=says(_BAD_KEY))
        return Refused(f"cannot log in to {url}: {cure}", reason=AUTHENTICATION_FAILED)
    if says(_ABSENT):
        return Refused(
            f"repository {url} was not found: check the URL, and that the credentials may read it"
        )
    if says(_UNTRUSTED):
        return Unavailable(
            f"the TLS certificate of {url} is not trusted: check the host name,"
            f" or put its CA in the Secret as ca.crt ({said})"
        )
    if says(_REDIRECT):
        return Unavailable(
            f"{url} redirects, and a bearer token or client certificate is never sent on:"
            " use the URL that it redirects to"
        )
    if says(_NETWORK) and not says(_NO_SUCH_OBJECT):
        return Unavailable(f"cannot reach {url}: check the URL and the network ({said})")
    return Unexplained(f"cannot read {url}: {said}")


def wrong_host_key(remote: Remote) -> Refused:
    host = remote.address.known_host
    if remote.pins_host_key:
        fault = "is not the one pinned on first use: if the change is genuine, remove the pin or"
    else:
        fault = "is not in known_hosts: if the host is genuine,"
    return Refused(
        f"the SSH host key of {host} {fault} put its key in the Secret's known_hosts",
        reason=AUTHENTICATION_FAILED,
    )


def quote(remote: Remote, stderr: str) -> str:
    """The end of git's complaint, on one line and without secrets."""
    own = remote.credentials
    redactor = Redactor()
    redactor.add(own.password, own.bearer_token, own.ssh_key, own.ssh_passphrase, own.tls_key)
    if own.username or own.password:
        # A user name with no password is a token.
        redactor.add(f"{own.username or 'git'}:{own.password}", own.password or own.username)
    lines = [line.strip() for line in redactor.redact(stderr).splitlines()]
    kept = [line.removeprefix("fatal: ") for line in lines if line and not _NOISE.match(line)]
    text = "; ".join(kept[-3:]).replace(f"unable to access '{remote.url}/': ", "")
    return shorten(text, 300) or "git gave no reason"


def _cure_for_login(remote: Remote, *, bad_key: bool) -> str:
    own = remote.credentials
    if remote.address.scheme != "ssh":
        if own.username or own.password or own.bearer_token or own.tls_cert:
            return "the server refused the credentials; check that they are current and may read it"
        return "it needs credentials; give a Secret with username and password, or bearerToken"
    if not own.ssh_key:
        return "it needs an SSH key; give a Secret with the private key as identity"
    if bad_key:
        return "the SSH key cannot be read; check that it is a private key, and its passphrase"
    return "the server refused the SSH key; check the user name, the key and its passphrase"
