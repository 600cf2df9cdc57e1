"""Turns what git prints into a short message that names the fix."""

import re

from sealane.base.redaction import Redactor, shorten
from sealane.sources.errors import SourceUnavailable
from sealane.sources.git.remote import Remote

AUTHENTICATION_FAILED = "GitAuthenticationFailed"


class GitAddressDenied(SourceUnavailable):
    """The URL, or a redirect, leads to an address that authors may not name."""

    cause = ""
    """The message without the field, which differs among the objects that share a call."""


class GitAccessDenied(SourceUnavailable):
    """The server denied access. Many servers report that as "not found"."""


class GitFailed(SourceUnavailable):
    """git failed for an unrecognized reason. The cached repository may be damaged."""


_NOISE = re.compile(
    r"Warning: Permanently added|Please make sure you have|and the repository exists|hint:"
    r"|warning: redirecting|fatal: Could not read from remote|no such identity"
)
_HOST_KEY = r"Host key verification failed"
_BAD_KEY = r"Load key .*: |incorrect passphrase"
_AUTH_FAILED = (
    r"Authentication failed|could not read (Username|Password)|returned error: 40[13]"
    r"|Permission denied \(|Permission to .* denied|Access denied|certificate.required"
)
_NOT_FOUND = (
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


def explain(remote: Remote, stderr: str) -> SourceUnavailable:
    def matches(pattern: str) -> bool:
        return re.search(pattern, stderr, re.IGNORECASE) is not None

    url, detail = remote.url, summarize(remote, stderr)
    if matches(_HOST_KEY):
        return wrong_host_key(remote)
    if matches(_AUTH_FAILED):
        hint = _credentials_hint(remote, bad_key=matches(_BAD_KEY))
        return GitAccessDenied(f"cannot log in to {url}: {hint}", reason=AUTHENTICATION_FAILED)
    if matches(_NOT_FOUND):
        return GitAccessDenied(
            f"repository {url} was not found: check the URL, and that the credentials may read it"
        )
    if matches(_UNTRUSTED):
        return SourceUnavailable(
            f"the TLS certificate of {url} is not trusted: check the host name,"
            f" or put its CA in the Secret as ca.crt ({detail})"
        )
    if matches(_REDIRECT):
        return SourceUnavailable(
            f"{url} redirects, which is not followed with a bearer token, a client certificate"
            " or a SOCKS proxy: use the URL that it redirects to"
        )
    if matches(_NETWORK) and not matches(_NO_SUCH_OBJECT):
        return unreachable(remote, detail)
    return GitFailed(f"cannot read {url}: {detail}")


def denied(remote: Remote, cause: str) -> GitAddressDenied:
    error = GitAddressDenied(f"{remote.named_by}: cannot read {remote.url}: {cause}")
    error.cause = cause
    return error


def unreachable(remote: Remote, detail: str) -> SourceUnavailable:
    return SourceUnavailable(f"cannot reach {remote.url}: check the URL and the network ({detail})")


def wrong_host_key(remote: Remote) -> GitAccessDenied:
    host = remote.address.known_host
    if remote.pins_host_key:
        problem = "is not the one pinned on first use: if the change is genuine, remove the pin or"
    else:
        problem = "is not in known_hosts: if the host is genuine,"
    return GitAccessDenied(
        f"the SSH host key of {host} {problem} put its key in the Secret's known_hosts",
        reason=AUTHENTICATION_FAILED,
    )


def summarize(remote: Remote, stderr: str) -> str:
    """Returns the end of git's stderr, on one line and with secrets masked."""
    creds = remote.credentials
    redactor = Redactor()
    redactor.add(
        creds.password, creds.bearer_token, creds.ssh_key, creds.ssh_passphrase, creds.tls_key
    )
    if creds.username or creds.password:
        # A user name with no password is a token.
        redactor.add(
            f"{creds.username or 'git'}:{creds.password}", creds.password or creds.username
        )
    lines = [line.strip() for line in redactor.redact(stderr).splitlines()]
    kept = [line.removeprefix("fatal: ") for line in lines if line and not _NOISE.match(line)]
    text = "; ".join(kept[-3:]).replace(f"unable to access '{remote.url}/': ", "")
    return shorten(text, 300) or "git gave no reason"


def _credentials_hint(remote: Remote, *, bad_key: bool) -> str:
    creds = remote.credentials
    if remote.address.scheme != "ssh":
        if creds.username or creds.password or creds.bearer_token or creds.tls_cert:
            return "the server refused the credentials; check that they are current and may read it"
        return "it needs credentials; give a Secret with username and password, or bearerToken"
    if not creds.ssh_key:
        return "it needs an SSH key; give a Secret with the private key as identity"
    if bad_key:
        return "the SSH key cannot be read; check that it is a private key, and its passphrase"
    return "the server refused the SSH key; check the user name, the key and its passphrase"
