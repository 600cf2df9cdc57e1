"""Where an API server is and how to log in to it, from a kubeconfig or from inside a pod."""

import base64
import binascii
import os
import ssl
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sealane.api.model import Json
from sealane.base.errors import TerminalError
from sealane.kube import yaml
from sealane.kube.login import ExecLogin, FileLogin, Login, StaticLogin

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
PATH_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_SECTIONS = {"clusters": "cluster", "users": "user", "contexts": "context"}


class KubeconfigError(TerminalError):
    default_reason = "KubeconfigInvalid"


@dataclass(frozen=True)
class Connection:
    server: str
    tls: ssl.SSLContext
    login: Login
    namespace: str = "default"
    server_name: str | None = None
    proxy: str | None = field(default=None, repr=False)
    act_as: str = ""
    act_as_groups: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False)
class Selection:
    """The entries of a kubeconfig that one context names."""

    cluster: Json
    user: Json
    namespace: str = ""


def load_connection(
    path: str | Path | None = None,
    context: str | None = None,
    env: Mapping[str, str] = os.environ,
) -> Connection:
    return connect(ambient(path, context, env))


def ambient(
    path: str | Path | None = None,
    context: str | None = None,
    env: Mapping[str, str] = os.environ,
) -> Selection:
    """In kubectl's order: `path`, the files in KUBECONFIG, `~/.kube/config`, the pod's account."""
    named = [str(path)] if path else [p for p in env.get("KUBECONFIG", "").split(os.pathsep) if p]
    files = [file for p in named or ["~/.kube/config"] if (file := Path(p).expanduser()).is_file()]
    if files:
        return select([read_kubeconfig(file) for file in files], context)
    if named:
        raise KubeconfigError(f"there is no kubeconfig at {', '.join(named)}")
    if host := env.get("KUBERNETES_SERVICE_HOST"):
        address = f"[{host}]" if ":" in host else host
        cluster = {
            "server": f"https://{address}:{env.get('KUBERNETES_SERVICE_PORT', '443')}",
            "certificate-authority": str(SERVICE_ACCOUNT / "ca.crt"),
        }
        namespace = _read(SERVICE_ACCOUNT / "namespace").decode().strip()
        return Selection(cluster, {"tokenFile": str(SERVICE_ACCOUNT / "token")}, namespace)
    raise KubeconfigError(
        "no cluster is configured: set KUBECONFIG, or start one with `sealane up`"
    )


def read_kubeconfig(file: Path) -> Json:
    """With the paths in it made absolute, since they are relative to the file."""
    config = parse_kubeconfig(_read(file), str(file))
    for section in ("clusters", "users"):
        for body in _entries([config], section).values():
            for name in PATH_FIELDS:
                if body.get(name):
                    body[name] = str(file.parent / str(body[name]))
            plugin = body.get("exec")
            if isinstance(plugin, dict) and "/" in str(plugin.get("command")):
                plugin["command"] = str(file.parent / plugin["command"])
    return config


def parse_kubeconfig(text: str | bytes, origin: str) -> Json:
    try:
        config = yaml.load(text) or {}
    except yaml.YamlError as error:
        raise KubeconfigError(f"{origin} is not a kubeconfig: {error}") from None
    if not isinstance(config, dict):
        raise KubeconfigError(f"{origin} is not a kubeconfig: it must be a YAML mapping")
    return config


def select(configs: list[Json], context: str | None = None, cluster: str = "") -> Selection:
    """Among several files, the first to set a name wins. `cluster` swaps only the cluster entry."""
    current = context or next(
        (c["current-context"] for c in configs if c.get("current-context")), ""
    )
    if not current:
        raise KubeconfigError("the kubeconfig has no current-context: set one, or name a context")
    chosen = _entry(configs, "contexts", current)
    return Selection(
        _entry(configs, "clusters", cluster or chosen.get("cluster")),
        _entry(configs, "users", chosen["user"]) if chosen.get("user") else {},
        str(chosen.get("namespace") or ""),
    )


def connect(selection: Selection, login: Login | None = None) -> Connection:
    cluster, user = selection.cluster, selection.user
    server = str(cluster.get("server") or "").rstrip("/")
    if not server:
        raise KubeconfigError("the kubeconfig's cluster has no server")
    tls = _tls(cluster, user)
    return Connection(
        server if "://" in server else f"https://{server}",
        tls,
        login or _login(selection, tls),
        selection.namespace or "default",
        cluster.get("tls-server-name") or None,
        cluster.get("proxy-url") or None,
        user.get("as") or "",
        tuple(user.get("as-groups") or ()),
    )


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
        raise KubeconfigError(f"the kubeconfig has no {_SECTIONS[section]} {name}; it has: {known}")
    return entries[str(name)]


def _login(selection: Selection, tls: ssl.SSLContext) -> Login:
    user = selection.user
    if user.get("tokenFile"):
        return FileLogin(Path(user["tokenFile"]))
    if user.get("token"):
        return StaticLogin(f"Bearer {str(user['token']).strip()}")
    if user.get("username"):
        pair = f"{user['username']}:{user.get('password', '')}"
        return StaticLogin(f"Basic {base64.b64encode(pair.encode()).decode()}")
    if user.get("exec"):
        return ExecLogin(user["exec"], selection.cluster, lambda c, k: _present(tls, c, k))
    if user.get("auth-provider"):
        raise KubeconfigError(
            "the kubeconfig's auth-provider is not supported: use exec or a token"
        )
    return StaticLogin("")


def _tls(cluster: Json, user: Json) -> ssl.SSLContext:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if cluster.get("insecure-skip-tls-verify"):
            tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        elif authority := material(cluster, "certificate-authority"):
            tls.load_verify_locations(cadata=authority.decode(errors="ignore"))
        else:
            tls.load_default_certs()
        if certificate := material(user, "client-certificate"):
            _present(tls, certificate, material(user, "client-key"))
    except (ssl.SSLError, ValueError, TypeError) as error:
        raise KubeconfigError(
            f"a certificate or key in the kubeconfig is unusable: {error}"
        ) from None
    return tls


def _present(tls: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    # The ssl module takes a client certificate only by path. This file never has a name.
    with tempfile.TemporaryFile() as file:
        file.write(certificate + b"\n" + key)
        file.flush()
        file.seek(0)
        tls.load_cert_chain(f"/dev/fd/{file.fileno()}", password=lambda: "")


def material(entry: Json, name: str) -> bytes:
    """A certificate or key, whether the entry holds it or names its file."""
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
