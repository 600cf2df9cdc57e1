"""Stands in for Flux's source controller: a server of artifacts, and the least of its CRDs.

async with flux_sources(world) as flux:
    await flux.install()                        # Not under Flux's own CRDs.
    await world.apply(flux_source("infra"))
    revision = await flux.publish("infra", {"Pulumi.yaml": "..."})
"""

import contextlib
import gzip
import hashlib
import io
import tarfile
from datetime import UTC, datetime

from aiohttp import web
from blake3 import blake3

from sealane.base.clock import timestamp
from sealane.kube.discovery import Discovery
from sealane.kube.resources import CRDS
from tests.support.api_proxy import serving
from tests.support.waiting import until

GROUP = "source.toolkit.fluxcd.io"
_SPECS = {
    "GitRepository": {"interval": "1m", "url": "https://127.0.0.1:1/unused"},
    "OCIRepository": {"interval": "1m", "url": "oci://127.0.0.1:1/unused"},
    "Bucket": {"interval": "1m", "endpoint": "127.0.0.1:1", "bucketName": "unused"},
}


def source_crd(kind="GitRepository", group=GROUP, versions=("v1",), unserved=()):
    """The first of `versions` is the stored one."""
    plural = kind.lower().removesuffix("y") + ("ies" if kind.endswith("y") else "s")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    each = {"schema": schema, "subresources": {"status": {}}}
    return {
        "apiVersion": CRDS.api_version,
        "kind": CRDS.kind,
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [
                each | {"name": name, "served": name in versions, "storage": name == versions[0]}
                for name in (*versions, *unserved)
            ],
        },
    }


def flux_source(name="source", kind="GitRepository", api_version=f"{GROUP}/v1", **spec):
    head = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}
    return head | {"spec": _SPECS.get(kind, {}) | spec}


def flux_ref(name="source", kind="GitRepository", api_version=f"{GROUP}/v1"):
    return {"apiVersion": api_version, "kind": kind, "name": name}


def entry(name, data=b"", **attributes):
    """One entry of an archive, with any attributes of a `TarInfo`."""
    info, data = tarfile.TarInfo(name), data.encode() if isinstance(data, str) else data
    for attribute, value in ({"size": len(data)} | attributes).items():
        setattr(info, attribute, value)
    return info.tobuf() + data + bytes(-len(data) % tarfile.BLOCKSIZE)


def archive(*entries):
    packed = io.BytesIO()
    with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=1, mtime=0) as file:
        file.write(b"".join(entries) + bytes(2 * tarfile.BLOCKSIZE))
    return packed.getvalue()


def digest_of(data, algorithm="sha256"):
    digest = blake3(data) if algorithm == "blake3" else hashlib.new(algorithm, data)
    return f"{algorithm}:{digest.hexdigest()}"


class ArtifactServer:
    def __init__(self):
        self.url, self.files = "", {}
        self.requests = []
        """The path of each."""
        self.failures = []
        """Status codes for the next requests."""

    def add(self, content, directory="artifacts", *, revision="", algorithm="sha256"):
        """Serves a mapping of files, or an archive's bytes, and returns a `status.artifact`."""
        if not isinstance(content, bytes):
            content = archive(*(entry(name, data) for name, data in content.items()))
        commit = hashlib.sha1(content).hexdigest()
        path = f"{directory}/{commit}.tar.gz"
        self.files[f"/{path}"] = content
        return {
            "url": f"{self.url}/{path}",
            "path": path,
            "revision": revision or f"main@sha1:{commit}",
            "digest": digest_of(content, algorithm),
            "size": len(content),
            "lastUpdateTime": timestamp(datetime.now(UTC)),
        }

    async def handle(self, request):
        self.requests.append(request.path)
        if self.failures:
            return web.Response(status=self.failures.pop(0))
        body = self.files.get(request.path)
        return web.Response(status=404 if body is None else 200, body=body)


@contextlib.asynccontextmanager
async def artifact_server():
    server = ArtifactServer()
    async with serving(server.handle) as server.url:
        yield server


class Flux:
    def __init__(self, client, namespace, server):
        self.client, self.namespace, self.server = client, namespace, server

    async def install(self, kind="GitRepository", group=GROUP, versions=("v1",), unserved=()):
        await self.client.apply(CRDS, source_crd(kind, group, versions, unserved), force=True)
        await until(lambda: Discovery(self.client).resource(f"{group}/{versions[0]}", kind))

    async def publish(
        self, name, content, *, kind="GitRepository", group=GROUP, namespace="", **options
    ):
        """Makes an existing source Ready with these files, and returns its revision.

        `options` are `revision` and `algorithm`.
        """
        directory = f"{kind.lower()}/{namespace or self.namespace}/{name}"
        artifact = self.server.add(content, directory, **options)
        await self.report(name, artifact=artifact, kind=kind, group=group, namespace=namespace)
        return artifact["revision"]

    async def report(
        self,
        name,
        ready="True",
        message="stored artifact",
        *,
        kind="GitRepository",
        group=GROUP,
        namespace="",
        **status,
    ):
        """Sets the Ready condition, and merges any other fields into the status."""
        resource = await Discovery(self.client).preferred(group, kind)
        where = (resource, namespace or self.namespace, name)
        condition = {
            "type": "Ready",
            "status": ready,
            "reason": {"True": "Succeeded", "False": "Failed"}.get(ready, "Progressing"),
            "message": message,
            "lastTransitionTime": timestamp(datetime.now(UTC)),
            "observedGeneration": (await self.client.get(*where))["metadata"]["generation"],
        }
        status = {"conditions": [condition], **status}
        if kind != "ExternalArtifact":
            status["observedGeneration"] = condition["observedGeneration"]
        await self.client.patch(*where, {"status": status}, subresource="status")


@contextlib.asynccontextmanager
async def flux_sources(world):
    async with artifact_server() as server:
        yield Flux(world.client, world.namespace, server)
