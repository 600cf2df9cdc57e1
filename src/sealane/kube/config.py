"""Loads an API server's address and credentials from a kubeconfig, or from a pod's account.

lightkube 1.0.2 cannot replace this: it merges no KUBECONFIG files, drops `proxy-url`,
`tls-server-name` and `as`, and refuses v1 exec plugins. It also takes 0.33 s of CPU to import,
where this module takes 0.04 s.
"""

import base64
import binascii
import contextlib
import hashlib
import os
import ssl
import sys
import time
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import partial
from pathlib import Path
from urllib.parse import quote

from yarl import URL

from sealane.api.model import Json
from sealane.base.errors import TerminalError
from sealane.base.http import parse_http_url, proxy_for
from sealane.base.tls import client_context
from sealane.kube import yaml
from sealane.kube.auth import Auth, ExecAuth, StaticAuth, TokenFileAuth, is_token

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
PATH_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
AS_FIELDS = ("as", "as-uid", "as-groups", "as-user-extra")
_SECTIONS = {"clusters": "cluster", "users": "user", "contexts": "context"}
_TYPES: dict[str, type] = {
    **dict.fromkeys((*PATH_FIELDS, "server", "proxy-url", "tls-server-name", "as", "as-uid"), str),
    "insecure-skip-tls-verify": bool,
    "as-groups": list,
    "as-user-extra": dict,
    "exec": dict,
}
_TYPE_NAMES = {str: "a string", bool: "true or false", list: "a list", dict: "a mapping"}
_tls_in_use: weakref.WeakValueDictionary[bytes, ssl.SSLContext] = weakref.WeakValueDictionary()


class KubeconfigError(TerminalError):
    default_reason = "KubeconfigInvalid"


@dataclass
class ServerClock:
    """How far an API server's clock, which stamps its objects, is ahead of ours."""

    ahead: float = 0.0

    def observe(self, date: str) -> None:
        """Takes the Date header of a response, which is rounded down to a second."""
        with contextlib.suppress(ValueError):
            self.ahead = parsedate_to_datetime(date).timestamp() - time.time()


@dataclass(frozen=True)
class Connection:
    server: str
    tls: ssl.SSLContext
    auth: Auth
    namespace: str = "default"
    server_name: str | None = None
    proxy: str | None = field(default=None, repr=False)
    act_as: tuple[tuple[str, str], ...] = ()
    """The Impersonate-* headers."""
    selection: "SelectedContext | None" = field(default=None, repr=False, compare=False)
    """The kubeconfig entries that it was built from."""
    clock: ServerClock = field(default_factory=ServerClock, repr=False, compare=False)
    guarded: bool = False
    """Whether an author chose the server, so that link-local and metadata addresses are refused."""

    @property
    def names_proxy(self) -> bool:
        """Whether the proxy comes from the kubeconfig, and not from the environment."""
        return bool(self.selection and self.selection.cluster.get("proxy-url"))


@dataclass(frozen=True, repr=False)
class SelectedContext:
    """The entries of a kubeconfig that one context names."""

    cluster: Json
    user: Json
    namespace: str = ""


def load_connection(
    path: str | Path | None = None,
    context: str | None = None,
    env: Mapping[str, str] = os.environ,
) -> Connection:
    """Tries `path`, KUBECONFIG, `~/.kube/config` and then the pod's account, as kubectl does."""
    if files := kubeconfig_files(path, env):
        connection = connect(select([read_kubeconfig(file) for file in files], context), env)
        if isinstance(connection.auth, ExecAuth) and sys.stderr.isatty():
            connection.auth.terminal = sys.stderr
        return connection
    if pod := in_pod(env):
        namespace = _read(SERVICE_ACCOUNT / "namespace").decode().strip()
        return connect(SelectedContext(pod.cluster, pod.user, namespace), env)
    raise KubeconfigError(
        "no cluster is configured: set KUBECONFIG, or start one with `sealane up`"
    )


def in_pod(env: Mapping[str, str]) -> SelectedContext | None:
    """Returns the cluster and user of the pod's service account, or None outside a pod."""
    if not (host := env.get("KUBERNETES_SERVICE_HOST")):
        return None
    address = f"[{host}]" if ":" in host else host
    cluster = {
        "server": f"https://{address}:{env.get('KUBERNETES_SERVICE_PORT', '443')}",
        "certificate-authority": str(SERVICE_ACCOUNT / "ca.crt"),
    }
    return SelectedContext(cluster, {"tokenFile": str(SERVICE_ACCOUNT / "token")})


def kubeconfig_files(path: str | Path | None, env: Mapping[str, str]) -> list[Path]:
    named = [str(path)] if path else [p for p in env.get("KUBECONFIG", "").split(os.pathsep) if p]
    files = [file for p in named or ["~/.kube/config"] if (file := Path(p).expanduser()).exists()]
    if named and not files:
        raise KubeconfigError(f"there is no kubeconfig at {', '.join(named)}")
    return files


def read_kubeconfig(file: Path) -> Json:
    """Reads a kubeconfig, and resolves the relative paths in it against its directory."""
    file = file.absolute()
    config = parse_kubeconfig(_read(file), str(file))
    for section in ("clusters", "users"):
        for body in _entries([config], section).values():
            for name in PATH_FIELDS:
                if body.get(name):
                    body[name] = str(file.parent / str(body[name]))
            plugin = body.get("exec")
            if isinstance(plugin, dict) and "/" in str(plugin.get("command")):
                plugin["command"] = str(file.parent / str(plugin["command"]))
    return config


def parse_kubeconfig(text: str | bytes, origin: str) -> Json:
    try:
        config = yaml.load(text) or {}
    except yaml.YamlError as error:
        raise KubeconfigError(f"{origin} is not a kubeconfig: {error}") from None
    if not isinstance(config, dict):
        raise KubeconfigError(f"{origin} is not a kubeconfig: it must be a YAML mapping")
    return config


def select(configs: list[Json], context: str | None = None, cluster: str = "") -> SelectedContext:
    """Picks a context. The first file to define a name wins. `cluster` overrides its cluster."""
    current = context or next(
        (c["current-context"] for c in configs if c.get("current-context")), ""
    )
    if not current:
        raise KubeconfigError("the kubeconfig has no current-context: set one, or name a context")
    chosen = _entry(configs, "contexts", current)
    return SelectedContext(
        _entry(configs, "clusters", cluster or chosen.get("cluster")),
        _entry(configs, "users", chosen["user"]) if chosen.get("user") else {},
        str(chosen.get("namespace") or ""),
    )


def connect(
    selection: SelectedContext,
    env: Mapping[str, str],
    auth: Auth | None = None,
    *,
    guarded: bool = False,
) -> Connection:
    cluster, user = selection.cluster, selection.user
    _check_types(cluster | user)
    if not (server := cluster.get("server")):
        raise KubeconfigError("the kubeconfig's cluster has no server")
    address = server if "://" in server else f"https://{server}"
    server = _url(address, "the kubeconfig's server").with_user(None)
    return Connection(
        str(server).rstrip("/"),
        _shared_tls(cluster, user),
        auth or _auth(selection),
        selection.namespace or "default",
        cluster.get("tls-server-name") or None,
        _proxy(cluster, server, env),
        _impersonation(user),
        selection,
        guarded=guarded,
    )


def _proxy(cluster: Json, server: URL, env: Mapping[str, str]) -> str | None:
    if own := cluster.get("proxy-url"):
        return str(_url(own, "the kubeconfig's proxy-url"))
    proxy = proxy_for(str(server), env)
    return proxy and str(_url(proxy, f"the variable {server.scheme.upper()}_PROXY"))


def _impersonation(user: Json) -> tuple[tuple[str, str], ...]:
    fields = [("User", user.get("as")), ("Uid", user.get("as-uid"))]
    fields += [("Group", group) for group in user.get("as-groups") or ()]
    for key, values in (user.get("as-user-extra") or {}).items():
        listed = values if isinstance(values, list) else [values]
        fields += [(f"Extra-{quote(str(key), safe='')}", value) for value in listed]
    return tuple((f"Impersonate-{name}", str(value)) for name, value in fields if value)


def _check_types(entry: Json) -> None:
    for name, type in _TYPES.items():
        if entry.get(name) is not None and not isinstance(entry[name], type):
            raise KubeconfigError(f"the kubeconfig's {name} must be {_TYPE_NAMES[type]}")


def _url(text: str, name: str) -> URL:
    if url := parse_http_url(text):
        return url
    # The URL may hold a password, so it is not quoted.
    raise KubeconfigError(f"{name} must be an http:// or https:// URL")


def _entries(configs: Iterable[Json], section: str) -> dict[str, Json]:
    found: dict[str, Json] = {}
    for config in configs:
        entries = config.get(section) or []
        if not isinstance(entries, list) or not all(isinstance(e, dict) for e in entries):
            raise KubeconfigError(f"the kubeconfig's {section} must be a list of mappings")
        for entry in entries:
            body = entry.get(_SECTIONS[section])
            found.setdefault(str(entry.get("name")), body if isinstance(body, dict) else {})
    return found


def _entry(configs: list[Json], section: str, name: object) -> Json:
    entries = _entries(configs, section)
    if str(name) not in entries:
        known = ", ".join(sorted(entries)[:10]) or "none"
        name = name if str(name).isprintable() else repr(name)
        raise KubeconfigError(f"the kubeconfig has no {_SECTIONS[section]} {name}; it has: {known}")
    return entries[str(name)]


def _auth(selection: SelectedContext) -> Auth:
    user = selection.user
    if user.get("tokenFile"):
        return TokenFileAuth(Path(user["tokenFile"]))
    if user.get("token"):
        if not is_token(token := str(user["token"]).strip()):
            raise KubeconfigError("the kubeconfig's token must be one line of ASCII")
        return StaticAuth(f"Bearer {token}")
    if user.get("username"):
        pair = f"{user['username']}:{user.get('password', '')}"
        return StaticAuth(f"Basic {base64.b64encode(pair.encode()).decode()}")
    if user.get("exec"):
        _check_plugin(user["exec"])
        make_tls = partial(_tls, selection.cluster)
        return ExecAuth(user["exec"], _exec_cluster_info(selection.cluster), make_tls)
    if user.get("auth-provider"):
        raise KubeconfigError(
            "the kubeconfig's auth-provider is not supported: use exec or a token"
        )
    return StaticAuth("")


def _check_plugin(plugin: Json) -> None:
    match {"args": [], "env": []} | {k: v for k, v in plugin.items() if v is not None}:
        case {"command": str(), "args": list(), "env": list(env)} if all(
            isinstance(each, dict) and isinstance(each.get("name"), str) and "value" in each
            for each in env
        ):
            return
    raise KubeconfigError(
        "the kubeconfig's exec needs a command; args is a list, and env a list of {name, value}"
    )


def _exec_cluster_info(cluster: Json) -> Json:
    """Returns `spec.cluster` of an ExecCredential."""
    names = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url")
    described = {name: cluster[name] for name in names if cluster.get(name)}
    if authority := read_pem(cluster, "certificate-authority"):
        described["certificate-authority-data"] = base64.b64encode(authority).decode()
    extensions = cluster.get("extensions")
    for each in extensions if isinstance(extensions, list) else []:
        if isinstance(each, dict) and each.get("name") == "client.authentication.k8s.io/exec":
            described["config"] = each.get("extension")
    return described


def _shared_tls(cluster: Json, user: Json) -> ssl.SSLContext:
    """Shares one context among equal TLS settings, because each copy of the system CAs is 1 MB."""
    trusted = cluster.get("insecure-skip-tls-verify") or read_pem(cluster, "certificate-authority")
    certificate = read_pem(user, "client-certificate")
    key = certificate and read_pem(user, "client-key")
    digest = hashlib.sha256(repr([trusted, certificate, key]).encode()).digest()
    try:
        return _tls_in_use.get(digest) or _tls_in_use.setdefault(
            digest, _tls(cluster, certificate, key)
        )
    except (ssl.SSLError, ValueError) as error:
        raise KubeconfigError(
            f"a certificate or key in the kubeconfig is unusable: {error}"
        ) from None


def _tls(cluster: Json, certificate: bytes, key: bytes) -> ssl.SSLContext:
    if cluster.get("insecure-skip-tls-verify"):
        tls = client_context(b"", certificate, key)
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        return tls
    authority = read_pem(cluster, "certificate-authority")
    return client_context(authority, certificate, key, system_cas=not authority)


def read_pem(entry: Json, name: str) -> bytes:
    """Returns a certificate or key from the field `NAME-data`, or from the file in `NAME`."""
    if data := entry.get(f"{name}-data"):
        try:
            return base64.b64decode(str(data))
        except binascii.Error:
            raise KubeconfigError(f"the kubeconfig's {name}-data is not base64") from None
    return _read(Path(entry[name])) if entry.get(name) else b""


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise KubeconfigError(f"cannot read {path}: {error.strerror}") from None
