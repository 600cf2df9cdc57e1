"""Git URLs, parsed strictly and written out again, so that git cannot read them another way."""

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
    rf"(?:(?P<login>[^/]*)@)?{_HOST}(?::(?P<port>\d{{1,5}}))?(?P<path>/.*)?", re.ASCII
)
_SCP = re.compile(rf"(?:(?P<login>[^/:]*)@)?{_HOST}:(?P<path>[^@/]+(?:/.*)?|/.*)", re.ASCII)
_SSH_USER = re.compile(r"\w[\w.+@-]*", re.ASCII)
_CONTROL = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
_SECOND_HOST = re.compile(r"@[\w-]+\.[\w.-]+[:/]")
_FORMS = "write https://host/path, ssh://user@host/path or user@host:path"


@dataclass(frozen=True)
class Address:
    scheme: str
    url: str
    """What git is given. It holds no secret."""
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
        raise invalid(f"is empty, too long or holds a control character; {_FORMS}")
    if url.startswith("-"):
        raise invalid(f"starts with '-'; {_FORMS}")
    if re.match(r"[\w+.-]*::", url):
        raise invalid(f"names a remote helper, and those are not allowed; {_FORMS}")
    scheme, separator, rest = url.partition("://")
    if separator:
        return _with_scheme(_ALIASES.get(scheme.lower(), scheme.lower()), rest)
    if re.match(r"(?i)(https?|ssh|git)(:|//)", url):
        raise invalid(f"lacks the '://' after its scheme; {_FORMS}")
    if ":" not in url.partition("/")[0]:
        return Address("file", str(Path(url).absolute()))
    match = _SCP.fullmatch(url)
    if not match or match["path"].startswith("-") or "@[" in match["path"]:
        raise invalid(f"has no valid host and path; {_FORMS}")
    _refuse_split_password(match)
    host = match["host"].lower()
    return Address("ssh", f"{_ssh_user(match['login'])}@{host}:{match['path']}", host, 22)


def invalid(why: str) -> TerminalError:
    # A URL that does not parse may hold a password anywhere, so it is never quoted.
    return TerminalError(f"the git URL {why}")


def _with_scheme(scheme: str, rest: str) -> Address:
    if scheme == "file":
        if not (path := rest.removeprefix("localhost")).startswith("/"):
            raise invalid("has no absolute path; write file:///path")
        return Address("file", f"file://{path}")
    if scheme not in _PORTS:
        raise invalid(f"has a scheme other than https, http, ssh, git and file; {_FORMS}")
    match = _URL.fullmatch(rest)
    if not match or not 0 < (port := int(match["port"] or _PORTS[scheme])) < 65536:
        raise invalid(f"has no valid host and port; {_FORMS}")
    if match["port"]:
        _refuse_split_password(match)
    host, path = match["host"].lower(), match["path"] or "/"
    place = host if port == _PORTS[scheme] else f"{host}:{port}"
    username, _, password = map(unquote, (match["login"] or "").partition(":"))
    if scheme in ("ssh", "git"):
        # git decodes these before it looks for a bracketed host, wherever that may stand.
        if "@[" in unquote(path) or _CONTROL.search(unquote(path)):
            raise invalid(f"has no valid path; {_FORMS}")
        user = f"{_ssh_user(username)}@" if scheme == "ssh" else ""
        return Address(scheme, f"{scheme}://{user}{place}{path}", host, port, password=password)
    if "?" in path or "#" in path:
        raise invalid("has a query or a fragment; give the ref and the credentials apart from it")
    path = path.replace(" ", "%20")
    return Address(scheme, f"{scheme}://{place}{path}", host, port, username, password)


def _refuse_split_password(match: re.Match[str]) -> None:
    """In `me:12/34@example.com/a`, the user would pass for a host, and the password be shown."""
    if not match["login"] and _SECOND_HOST.search(match["path"] or ""):
        raise invalid("seems to have a password with a '/' in it; give the password in a Secret")


def _ssh_user(name: str | None) -> str:
    if name and not _SSH_USER.fullmatch(name):
        raise invalid(f"has no valid user name; {_FORMS}")
    return name or "git"
