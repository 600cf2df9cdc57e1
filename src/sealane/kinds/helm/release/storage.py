"""Reads Helm's release records through the API, so that no process has to be started."""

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
class StoredRevision:
    """One revision of a release, as the metadata of its record describes it."""

    name: str
    revision: int
    status: str
    labels: Json
    uid: str = ""
    created: str = ""


class ReleaseStorage:
    def __init__(self, client: KubeClient, target: ReleaseTarget) -> None:
        self._client, self._target, self._resource = client, target, DRIVERS[target.driver]

    async def latest(self) -> StoredRevision | None:
        """Return the latest revision. None only if the server confirms that there is no release."""
        return next(iter(await self.all()), None)

    async def current(self) -> Json | None:
        """Return the release that an upgrade starts from, or None if Helm would install."""
        revisions = await self.all()
        if not revisions or revisions[0].status == "uninstalled":
            return None
        return await self.read(next((h for h in revisions if h.status == "deployed"), revisions[0]))

    async def all(self) -> list[StoredRevision]:
        """Return every revision, newest first."""
        selector = {"labelSelector": f"owner=helm,name={self._target.release}"}
        pages = self._client.pages(
            self._resource, self._target.namespace, params=selector, metadata_only=True
        )
        revisions = [_revision_of(record) async for page in pages for record in page["items"]]
        revisions.sort(key=lambda revision: revision.revision, reverse=True)
        # A rollback copies the labels of its target, which may date from before an adoption.
        for earlier in revisions[1:]:
            if earlier.status == "superseded" and OWNER_LABEL in earlier.labels:
                revisions[0].labels.setdefault(OWNER_LABEL, earlier.labels[OWNER_LABEL])
        return revisions

    async def read(self, revision: StoredRevision) -> Json:
        """Return the decoded release. Its values and manifest may contain secrets."""
        record = await self._client.get(self._resource, self._target.namespace, revision.name)
        return self._decode(record)

    async def mark_failed(self, revision: StoredRevision, description: str) -> None:
        """Mark a pending revision failed so that it can be upgraded. No Helm command does this."""
        record = await self._client.get(self._resource, self._target.namespace, revision.name)
        release = self._decode(record)
        if (release["info"]["status"], record["metadata"]["uid"]) != (
            revision.status,
            revision.uid,
        ):
            return
        release["info"] |= {"status": "failed", "description": description}
        text = base64.b64encode(gzip.compress(json.dumps(release).encode()))
        text = base64.b64encode(text) if self._resource is SECRETS else text
        record["data"]["release"] = text.decode()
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


def _revision_of(record: Json) -> StoredRevision:
    metadata, labels = record["metadata"], record["metadata"]["labels"]
    revision, status = int(labels.get("version", 0)), labels.get("status", "")
    identity = metadata["uid"], metadata["creationTimestamp"]
    return StoredRevision(metadata["name"], revision, status, labels, *identity)
