"""Writes a private kubeconfig, so that a child process reaches a cluster as our client does.

The child gets the token or certificate that our client got, and never an `exec` entry: the plugin
would need the operator's home and cloud variables, which children do not inherit.
"""

import asyncio
import base64
import contextlib
import json
import tempfile
from collections.abc import AsyncIterator
from pathlib import Path

from sealane.api.model import Json
from sealane.base.errors import SealaneError
from sealane.base.files import write_private
from sealane.base.guard_proxy import guard_proxy
from sealane.clusters.kubeconfig_policy import inlined
from sealane.kube.auth import Auth, ExecAuth, RenewingAuth
from sealane.kube.config import AS_FIELDS, Connection

_REFRESH_SECONDS = 10.0
_CLUSTER = ("certificate-authority-data", "insecure-skip-tls-verify", "tls-server-name")
_CERTIFICATE = ("client-certificate-data", "client-key-data")


@contextlib.asynccontextmanager
async def child_kubeconfig(
    connection: Connection, act_as: str, namespace: str, directory: Path
) -> AsyncIterator[Path]:
    selection, auth = connection.selection, connection.auth
    assert selection
    cluster = _only(inlined(selection.cluster), *_CLUSTER) | {"server": connection.server}
    if connection.proxy:
        cluster["proxy-url"] = connection.proxy
    if cluster.get("insecure-skip-tls-verify"):
        cluster.pop("certificate-authority-data", None)  # Go's client refuses the two together.
    user = _only(inlined(selection.user), *_CERTIFICATE)
    user |= {"as": act_as} if act_as else _only(selection.user, *AS_FIELDS)
    async with contextlib.AsyncExitStack() as stack:
        home = stack.enter_context(tempfile.TemporaryDirectory(prefix="kube-", dir=directory))
        token, path = Path(home, "token").absolute(), Path(home, "config").absolute()
        if connection.guarded:
            # The child resolves the server's name again, and follows its redirects.
            guard = guard_proxy(
                lambda _: connection.proxy, trust_upstream=not connection.names_proxy
            )
            cluster["proxy-url"] = (await stack.enter_async_context(guard)).url
        header = await auth.header()
        if isinstance(auth, ExecAuth) and auth.certificate:
            user["client-certificate-data"] = base64.b64encode(auth.certificate).decode()
            user["client-key-data"] = base64.b64encode(auth.key).decode()
        if header and isinstance(auth, RenewingAuth):
            await _write_token(auth, token)
            stack.callback(asyncio.create_task(_keep_fresh(auth, token)).cancel)
            user["tokenFile"] = str(token)
        elif header.startswith("Bearer "):
            user["token"] = header.removeprefix("Bearer ")
        else:
            user |= _only(selection.user, "username", "password")
        context = {"cluster": "target", "user": "target", "namespace": namespace}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "target",
            "clusters": [{"name": "target", "cluster": cluster}],
            "users": [{"name": "target", "user": user}],
            "contexts": [{"name": "target", "context": context}],
        }
        write_private(path, json.dumps(config))
        yield path


def _only(entry: Json, *names: str) -> Json:
    return {name: entry[name] for name in names if entry.get(name)}


async def _write_token(auth: Auth, path: Path) -> None:
    write_private(path, (await auth.header()).removeprefix("Bearer "))


async def _keep_fresh(auth: Auth, path: Path) -> None:
    while True:
        await asyncio.sleep(_REFRESH_SECONDS)
        # The token in the file is still valid, and the next try may succeed.
        with contextlib.suppress(SealaneError, OSError):
            await _write_token(auth, path)
