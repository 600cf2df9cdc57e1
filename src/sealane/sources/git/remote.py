"""Remotes, credentials and refs. Each is validated on creation, before git can see it."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from sealane.base.errors import TerminalError
from sealane.base.semver import VersionRange
from sealane.sources.git.address import Address, invalid, parse_address

FULL_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_COMMIT = re.compile(r"[0-9a-f]{4,40}|[0-9a-f]{64}")
_BAD_REF = re.compile(
    r"^[-/.]|[\x00-\x20\x7f~^:?*\[\\\ud800-\udfff]|\.\.|@\{|//|/\.|\.lock(/|$)|[/.]$|^@$"
)


@dataclass(frozen=True, repr=False)
class Credentials:
    username: str = ""
    password: str = ""
    bearer_token: str = ""
    ssh_key: str = ""
    ssh_passphrase: str = ""
    known_hosts: str = ""
    ca: str = ""
    tls_cert: str = ""
    tls_key: str = ""

    @classmethod
    def from_flux_secret(cls, data: Mapping[str, str]) -> "Credentials":
        identity, password = data.get("identity", ""), data.get("password", "")
        return cls(
            username=data.get("username", ""),
            password="" if identity else password,
            bearer_token=data.get("bearerToken", ""),
            ssh_key=identity,
            ssh_passphrase=password if identity else "",
            known_hosts=data.get("known_hosts", ""),
            ca=data.get("ca.crt") or data.get("caFile", ""),
            tls_cert=data.get("tls.crt", ""),
            tls_key=data.get("tls.key", ""),
        )

    def __repr__(self) -> str:
        return "Credentials(...)"


@dataclass(frozen=True)
class Remote:
    """A repository with its credentials. `scope` is the namespace that stores SSH host keys.

    `url` is normalized and safe to show: a user and password in it move to `credentials`.
    """

    url: str
    credentials: Credentials = field(default_factory=Credentials)
    allow_local: bool = False
    scope: str = ""
    named_by: str = field(default="spec.url", compare=False)
    """The field that gave the URL, for messages."""

    def __post_init__(self) -> None:
        address = parse_address(self.url)
        if address.scheme == "file" and not self.allow_local:
            raise invalid(
                "is a path on the operator's disk, which needs --trust-authors;"
                " or use an https:// or ssh:// URL"
            )
        object.__setattr__(self, "url", address.url)
        object.__setattr__(self, "credentials", _merge_credentials(self.credentials, address))

    @cached_property
    def address(self) -> Address:
        return parse_address(self.url)

    @cached_property
    def pins_host_key(self) -> bool:
        return self.address.scheme == "ssh" and not self.credentials.known_hosts.strip()

    @cached_property
    def identity(self) -> bytes:
        """A cache key: a hash of the URL, the credentials and the host keys in use."""
        scope = self.scope if self.pins_host_key else ""
        return hashlib.sha256(ascii((self.url, vars(self.credentials), scope)).encode()).digest()

    def submodule(self, url: str) -> "Remote":
        """Returns the remote for a URL in `.gitmodules`. Only the same server gets credentials."""
        if url.startswith(("./", "../")):
            url = _relative_to(self.url, url)
        ours, theirs = self.address, parse_address(url)
        same_server = ours.host == theirs.host and (
            (ours.scheme, ours.port) == (theirs.scheme, theirs.port)
            or {ours.scheme, theirs.scheme} == {"https", "ssh"}
        )
        public = Credentials(known_hosts=self.credentials.known_hosts, ca=self.credentials.ca)
        credentials = self.credentials if same_server else public
        return Remote(url, credentials, self.allow_local, self.scope, ".gitmodules")


@dataclass(frozen=True)
class Ref:
    """What to fetch. Precedence is commit, name, semver, tag, branch, and then HEAD."""

    branch: str = ""
    tag: str = ""
    semver: str = ""
    name: str = ""
    commit: str = ""

    def __post_init__(self) -> None:
        for kind, value in (("branch", self.branch), ("tag", self.tag), ("name", self.name)):
            if len(value) > 1024 or _BAD_REF.search(value):
                raise TerminalError(
                    f"{kind}: {value[:80]!r} is not a valid git ref; it cannot start with '-',"
                    " or hold spaces, '..' or any of ~^:?*[\\"
                )
        if self.name and self.name != "HEAD" and not self.name.startswith("refs/"):
            raise TerminalError(f"name: {self.name!r} is not a full ref, such as refs/heads/main")
        if self.semver:
            VersionRange(self.semver)
        if self.commit and not _COMMIT.fullmatch(self.commit.lower()):
            raise TerminalError(
                f"commit: {self.commit[:80]!r} is not a commit id; give 4 to 40 hexadecimal digits"
            )
        object.__setattr__(self, "commit", self.commit.lower())


@dataclass(frozen=True)
class Revision:
    commit: str
    label: str = ""

    def __str__(self) -> str:
        digest = f"{'sha256' if len(self.commit) == 64 else 'sha1'}:{self.commit}"
        return f"{self.label}@{digest}" if self.label else digest


def _merge_credentials(credentials: Credentials, address: Address) -> Credentials:
    fields = {
        "username": credentials.username or address.username,
        "password": credentials.password or address.password,
        "bearer_token": credentials.bearer_token,
        "ssh_passphrase": credentials.ssh_passphrase,
    }
    for name, value in fields.items():
        # A Secret made from a file, or by `echo`, ends with an unintended line break.
        fields[name] = value.rstrip("\r\n")
        if re.search(r"[\0\r\n]", fields[name]):
            raise TerminalError(f"the git {name.replace('_', ' ')} must be a single line of text")
    return replace(credentials, **fields)


def _relative_to(base: str, url: str) -> str:
    match = re.fullmatch(r"(\w+://[^/]*/|[^/]*:/?|/)(.*)", base)
    assert match
    names = [name for name in match[2].split("/") if name]
    for name in url.split("/"):
        if name == "..":
            if not names:
                raise invalid("climbs above the root of its server; correct .gitmodules")
            names.pop()
        elif name not in ("", "."):
            names.append(name)
    return match[1] + "/".join(names)
