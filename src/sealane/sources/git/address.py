"""Parses git URLs strictly and rebuilds them, so that git cannot interpret them differently."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from sealane.base.errors import TerminalError

MAX_LENGTH = 4096
_PORTS = {"https": 443, "http": 80, "ssh": 22, "git": 9418}
_ALIASES = {"git+ssh": "ssh", "ssh+git": "ssh"}
_HOST = r"(?P<host>\w[\w.-]*|\[[0-9A-Fa-f:.]+\])"
_URL = re.compile(
    rf"(?:(?P<userinfo>[^/]*)@)?{_HOST}(?::(?P<port>\d{{1,5}}))?(?P<path>/.*)?", re.ASCII
)
_SCP = re.compile(rf"(?:(?P<userinfo>[^/:]*)@)?{_HOST}:(?P<path>[^@/]+(?:/.*)?|/.*)", re.ASCII)
_SSH_USER = re.compile(r"\w[\w.+@-]*", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
_SECOND_HOST = re.compile(r"@[\w-]+\.[\w.-]+[:/]")
_HINT = "write https://host/path, ssh://user@host/path or user@host:path"


@dataclass(frozen=True)
class Address:
    scheme: str
    url: str
    """The URL that is passed to git. It holds no secret."""
    host: str = ""
    port: int = 0
    username: str = field(default="", repr=False)
    password: str = field(default="", repr=False)

    @property
    def known_host(self) -> str:
        """The host as a known_hosts file spells it."""
        host = self.host.strip("[]")
        return host if self.port == _PORTS["ssh"] else f"[{host}]:{self.port}"


def parse_address(url: str) -> Address:
    if not url or len(url) > MAX_LENGTH or _CONTROL.search(url):
        raise invalid(f"is empty, too long or holds a control character; {_HINT}")
    if url.startswith("-"):
        raise invalid(f"starts with '-'; {_HINT}")
    if re.match(r"[\w+.-]*::", url):
        raise invalid(f"names a remote helper, and those are not allowed; {_HINT}")
    scheme, separator, rest = url.partition("://")
    if separator:
        return _with_scheme(_ALIASES.get(scheme.lower(), scheme.lower()), rest)
    if re.match(r"(?i)(https?|ssh|git)(:|//)", url):
        raise invalid(f"lacks the '://' after its scheme; {_HINT}")
    if ":" not in url.partition("/")[0]:
        return Address("file", str(Path(url).absolute()))
    match = _SCP.fullmatch(url)
    if not match or match["path"].startswith("-") or "@[" in match["path"]:
        raise invalid(f"has no valid host and path; {_HINT}")
    _refuse_split_password(match)
    host = match["host"].lower()
    return Address("ssh", f"{_ssh_user(match['userinfo'])}@{host}:{match['path']}", host, 22)


def invalid(why: str) -> TerminalError:
    # A URL that does not parse may hold a password anywhere, so it is never quoted.
    return TerminalError(f"the git URL {why}")


def _with_scheme(scheme: str, rest: str) -> Address:
    if scheme == "file":
        if not (path := rest.removeprefix("localhost")).startswith("/"):
            raise invalid("has no absolute path; write file:///path")
        return Address("file", f"file://{path}")
    if scheme not in _PORTS:
        raise invalid(f"has a scheme other than https, http, ssh, git and file; {_HINT}")
    match = _URL.fullmatch(rest)
    if not match or not 0 < (port := int(match["port"] or _PORTS[scheme])) < 65536:
        raise invalid(f"has no valid host and port; {_HINT}")
    if match["port"]:
        _refuse_split_password(match)
    host, path = match["host"].lower(), match["path"] or "/"
    authority = host if port == _PORTS[scheme] else f"{host}:{port}"
    username, _, password = map(unquote, (match["userinfo"] or "").partition(":"))
    if scheme in ("ssh", "git"):
        # git decodes these before it looks for a bracketed host, anywhere in the URL.
        if "@[" in unquote(path) or _CONTROL.search(unquote(path)):
            raise invalid(f"has no valid path; {_HINT}")
        user = f"{_ssh_user(username)}@" if scheme == "ssh" else ""
        return Address(scheme, f"{scheme}://{user}{authority}{path}", host, port, password=password)
    if "?" in path or "#" in path:
        raise invalid("has a query or a fragment; give the ref and the credentials apart from it")
    path = path.replace(" ", "%20")
    return Address(scheme, f"{scheme}://{authority}{path}", host, port, username, password)


def _refuse_split_password(match: re.Match[str]) -> None:
    """Refuses `me:12/34@example.com/a`, which would parse as host `me` and expose the password."""
    if not match["userinfo"] and _SECOND_HOST.search(match["path"] or ""):
        raise invalid("seems to have a password with a '/' in it; give the password in a Secret")


def _ssh_user(name: str | None) -> str:
    if name and not _SSH_USER.fullmatch(name):
        raise invalid(f"has no valid user name; {_HINT}")
    return name or "git"
