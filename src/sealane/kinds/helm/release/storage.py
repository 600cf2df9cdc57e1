"""Helm's own records of a release, read through the API so that looking costs no process."""

import base64
import gzip
import io
import json
import zlib
from dataclasses import dataclass

from sealane.api.model import Json
from sealane.base.errors import TransientError
from sealane.kinds.helm.model import ReleaseTarget
from sealane.kube.client import KubeClient
from sealane.kube.resources import CONFIG_MAPS, SECRETS

OWNER_LABEL = "sealane.dev/release-owner"
RUN_LABEL = "sealane.dev/run"
MAX_RECORD_BYTES = 64 * 1024**2
DRIVERS = {"secret": SECRETS, "configmap": CONFIG_MAPS}


@dataclass(frozen=True)
class LatestRevision:
    """A revision, as its labels tell of it."""

    name: str
    revision: int
    status: str
    labels: Json
    uid: str = ""
    created: str = ""


class Records:
    def __init__(self, client: KubeClient, target: ReleaseTarget) -> None:
        self._client, self._target, self._resource = client, target, DRIVERS[target.driver]

    async def head(self) -> LatestRevision | None:
        """None only if the server says that there is no such release."""
        return next(iter(await self.all()), None)

    async def current(self) -> Json | None:
        """The revision that an upgrade starts from. None where Helm would install."""
        heads = await self.all()
        if not heads or heads[0].status == "uninstalled":
            return None
        return await self.read(next((h for h in heads if h.status == "deployed"), heads[0]))

    async def all(self) -> list[LatestRevision]:
        """Newest first."""
        selector = {"labelSelector": f"owner=helm,name={self._target.release}"}
        pages = self._client.pages(
            self._resource, self._target.namespace, params=selector, metadata_only=True
        )
        heads = [_head(each["metadata"]) async for page in pages for each in page["items"]]
        heads.sort(key=lambda head: head.revision, reverse=True)
        # A rollback copies the labels of its target, which may date from before an adoption.
        for earlier in heads[1:]:
            if earlier.status == "superseded" and OWNER_LABEL in earlier.labels:
                heads[0].labels.setdefault(OWNER_LABEL, earlier.labels[OWNER_LABEL])
        return heads

    async def read(self, head: LatestRevision) -> Json:
        """It holds the values and the manifest, secrets included."""
        return self._decode(
            await self._client.get(self._resource, self._target.namespace, head.name)
        )

    async def mark_failed(self, head: LatestRevision, why: str) -> None:
        """No Helm command does this, and without it a pending release refuses every upgrade."""
        record = await self._client.get(self._resource, self._target.namespace, head.name)
        release = self._decode(record)
        if release["info"]["status"] != head.status or record["metadata"]["uid"] != head.uid:
            return
        release["info"] |= {"status": "failed", "description": why}
        text = base64.b64encode(gzip.compress(json.dumps(release).encode()))
        record["data"]["release"] = (
            base64.b64encode(text) if self._resource is SECRETS else text
        ).decode()
        record["metadata"]["labels"]["status"] = "failed"
        await self._client.replace(self._resource, record)

    def _decode(self, record: Json) -> Json:
        try:
            data = base64.b64decode(record["data"]["release"])
            data = base64.b64decode(data) if self._resource is SECRETS else data
            if data[:2] == b"\x1f\x8b":
                data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_RECORD_BYTES + 1)
            release: Json = json.loads(data if len(data) <= MAX_RECORD_BYTES else b"")
        except (KeyError, ValueError, EOFError, gzip.BadGzipFile, zlib.error):
            raise TransientError(
                f"Helm's record, the {self._resource.kind} {record['metadata']['name']}, is "
                f"damaged, or unpacks to more than {MAX_RECORD_BYTES} bytes; restore or delete it",
                reason="ReleaseFailed",
            ) from None
        return release


def _head(metadata: Json) -> LatestRevision:
    labels = metadata["labels"]
    revision, status = int(labels.get("version", 0)), labels.get("status", "")
    identity = metadata["uid"], metadata["creationTimestamp"]
    return LatestRevision(metadata["name"], revision, status, labels, *identity)
