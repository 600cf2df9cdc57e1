"""Reads and writes a release's records, in the format of Helm's secret and configmap drivers."""

import base64
import contextlib
import gzip
import io
import json
import time
import zlib
from dataclasses import dataclass

from sealane.api.model import Json
from sealane.base.aio import in_thread
from sealane.base.errors import TransientError
from sealane.kinds.helm.model import ReleaseTarget
from sealane.kube.client import KubeClient
from sealane.kube.errors import Conflict, NotFound
from sealane.kube.resources import CONFIG_MAPS, SECRETS

MAX_RECORD_BYTES = 64 * 1024**2
DRIVERS = {"secret": SECRETS, "configmap": CONFIG_MAPS}


@dataclass
class StoredRevision:
    """One revision of a release, as the metadata of its record describes it."""

    metadata: Json

    @property
    def labels(self) -> dict[str, str]:
        labels: dict[str, str] = self.metadata["labels"]
        return labels

    @property
    def number(self) -> int:
        return int(self.labels.get("version", 0))

    @property
    def status(self) -> str:
        return self.labels.get("status", "")


class ReleaseStorage:
    def __init__(self, client: KubeClient, target: ReleaseTarget) -> None:
        self._client, self._name, self._resource = client, target.release, DRIVERS[target.driver]
        self._namespace = target.storage_namespace or target.namespace

    async def all(self) -> list[StoredRevision]:
        """Return every revision, newest first."""
        selector = {"labelSelector": f"owner=helm,name={self._name}"}
        pages = self._client.pages(
            self._resource, self._namespace, params=selector, metadata_only=True
        )
        found = [StoredRevision(each["metadata"]) async for page in pages for each in page["items"]]
        return sorted(found, key=lambda revision: revision.number, reverse=True)

    async def read(self, revision: StoredRevision) -> Json:
        """Return the decoded release. Its values and manifest may contain secrets."""
        name = revision.metadata["name"]
        record = await self._client.get(self._resource, self._namespace, name)
        try:
            data = base64.b64decode(record["data"]["release"])
            data = base64.b64decode(data) if self._resource is SECRETS else data
            return await in_thread(decode, data)
        except (KeyError, ValueError, EOFError, gzip.BadGzipFile, zlib.error):
            raise TransientError(
                f"Helm's record, the {self._resource.kind} {name}, is damaged, or unpacks to more "
                f"than {MAX_RECORD_BYTES} bytes; restore or delete it",
                reason="ReleaseFailed",
            ) from None

    async def write(
        self,
        release: Json,
        labels: dict[str, str],
        over: StoredRevision | None = None,
        annotations: dict[str, str] | None = None,
    ) -> StoredRevision:
        """Create a record, or replace `over`. Either fails if another client got there first."""
        number, stamp = release["version"], "modifiedAt" if over else "createdAt"
        labels = labels | {"owner": "helm", "name": self._name, "version": str(number)}
        labels |= {"status": release["info"]["status"], stamp: str(int(time.time()))}
        metadata = {
            "name": f"sh.helm.release.v1.{self._name}.v{number}",
            "namespace": self._namespace,
            "labels": labels,
        }
        metadata |= {} if annotations is None else {"annotations": annotations}
        text = base64.b64encode(await in_thread(encode, release))
        record: Json = {"metadata": metadata, "data": {"release": text.decode()}}
        if self._resource is SECRETS:
            record["type"] = "helm.sh/release.v1"
            record["data"]["release"] = base64.b64encode(text).decode()
        try:
            if over:
                record["metadata"] = over.metadata | metadata
                written = await self._client.replace(self._resource, record)
            else:
                written = await self._client.create(self._resource, record)
        except Conflict:
            raise TransientError(
                f"another client has written revision {number} of the release {self._name}",
                reason="ReleasePending",
            ) from None
        return StoredRevision(written["metadata"])

    async def set_info(self, revision: StoredRevision, **info: str) -> None:
        """Change fields of a revision's `info`, such as its status."""
        release = await self.read(revision)
        release["info"] |= info
        revision.metadata = (await self.write(release, revision.labels, revision)).metadata

    async def set_label(self, revision: StoredRevision, label: str, value: str) -> None:
        patch = {"metadata": {"uid": revision.metadata["uid"], "labels": {label: value}}}
        await self._client.patch(self._resource, self._namespace, revision.metadata["name"], patch)

    async def delete(self, revision: StoredRevision) -> None:
        name, uid = revision.metadata["name"], revision.metadata["uid"]
        with contextlib.suppress(NotFound):
            await self._client.delete(self._resource, self._namespace, name, uid=uid)


def encode(release: Json) -> bytes:
    return gzip.compress(json.dumps(release, separators=(",", ":")).encode())


def decode(data: bytes) -> Json:
    if data[:2] == b"\x1f\x8b":  # Early versions of Helm 3 did not compress.
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_RECORD_BYTES + 1)
    release: Json = json.loads(data if len(data) <= MAX_RECORD_BYTES else b"")
    return release
