"""Keeps in the hub what a FleetRelease's children read of a revision, and serves them from it.

A revision is one head, which names the parts of two archives: the list of all its files, and the
content of those that are read. With the whole list, a kept revision has the fingerprints that git
gives, and a file that was not kept is fetched from git, never taken to be absent.

All are immutable Secrets, since a repository may hold secrets. Their names and each head's
signature are keyed hashes. Snapshots share caches across namespaces, so what an author could have
written must never pass for one.
"""

import base64
import contextlib
import json
import logging
import zlib
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any

from cachetools import LRUCache, TTLCache

from sealane.api.fleet_release import RELEASE_LABEL
from sealane.api.model import Json
from sealane.base.aio import SingleFlight, in_thread
from sealane.base.cache import sized_cache
from sealane.base.errors import TerminalError
from sealane.base.key import Key, key_of
from sealane.kube.errors import Conflict, NotFound
from sealane.kube.resources import SECRETS
from sealane.runtime.manager import Manager
from sealane.runtime.reader import Reader
from sealane.sources.artifact import Artifact
from sealane.sources.cache import DiskCache, cache_error
from sealane.sources.errors import SourceUnavailable
from sealane.sources.snapshot import Snapshot, write_file
from sealane.sources.snapshot_index import FileIndex

MAX_KEPT_BYTES = 8 * 2**20
"""For one revision, compressed."""
MAX_READ_BYTES = 64 * 2**20
KEPT_FOR_LABEL = "sealane.dev/kept-for"
_HEAD_LABEL = "sealane.dev/kept-source"
_REVISION_ANNOTATION = "sealane.dev/revision"
_PARTS_ANNOTATION = "sealane.dev/parts"
_TYPE = "sealane.dev/kept-source.v1"
_PART_BYTES = 768 * 1024
_CACHE_BYTES, _BYTES_PER_FILE = 64 * 2**20, 400
_RECHECK_SECONDS = 30.0

log = logging.getLogger(__name__)

Sign = Callable[[str, Any], str]
Fetch = Callable[[], Awaitable[Artifact]]


class TooLarge(TerminalError):
    default_reason = "TooLarge"


@dataclass(frozen=True)
class _Head:
    revision: str
    snapshot: str
    index: list[str]
    content: list[str]


class _KeptSnapshot(Snapshot):
    def __init__(self, head: _Head, index: bytes, content: bytes, cache: DiskCache) -> None:
        listed = FileIndex(*json.loads(zlib.decompress(index)))
        super().__init__(head.snapshot, listed, cache, self._write)
        self.revision, self._content = head.revision, content
        self.size = len(content) + _BYTES_PER_FILE * len(listed.paths)
        self._executable: dict[str, bool] = json.loads(self._split()[0])
        """For each file that is kept, in the order of the content."""
        self.fetch: Fetch | None = None

    def _with_prefetch(self, wanted: list[str]) -> list[str]:
        """Unpack all that is kept at once, and ask git for nothing that is not wanted."""
        return sorted({*wanted, *self._executable})

    def _split(self) -> tuple[bytes, bytes]:
        header, _, data = zlib.decompress(self._content).partition(b"\n")
        return header, data

    async def _write(self, paths: Sequence[str], destination: Path) -> None:
        await in_thread(self._write_kept, set(paths), destination)
        if others := [path for path in paths if path not in self._executable]:
            assert self.fetch
            await (await self.fetch()).snapshot.unpack(others, destination)

    def _write_kept(self, paths: set[str], destination: Path) -> None:
        data, start = memoryview(self._split()[1]), 0
        for path, executable in self._executable.items():
            end = start + self.index.sizes[path]
            if path in paths:
                write_file(destination / path, data[start:end], executable=executable)
            start = end


class KeptSources:
    def __init__(self, mgr: Manager, cache: DiskCache, sign: Sign) -> None:
        self._mgr, self._cache, self._sign = mgr, cache, sign
        self._found: LRUCache[str, _KeptSnapshot] = sized_cache(_CACHE_BYTES, lambda s: s.size)
        self._absent = TTLCache[str, bool](4096, _RECHECK_SECONDS, mgr.clock.monotonic)
        self._loading: SingleFlight[str, _KeptSnapshot | None] = SingleFlight()

    async def serve(
        self, reader: Reader, pin: object, fetch: Fetch, *, bypass_cache: bool
    ) -> Artifact:
        """Return a pinned revision from the hub if it is kept for the reader, or else by `fetch`.

        `pin` is JSON, with all that decides the files. Only a release itself can bypass the hub.
        """
        if (release := self._release_of(reader.key)) is None:
            return await fetch()
        identity = self._hash(release, "source", pin)
        if not (bypass_cache and reader.key == release) and identity not in self._absent:
            load = partial(self._load, release, identity)
            if kept := self._found.get(identity) or await self._loading.join(identity, load):
                kept.fetch = fetch
                return Artifact(kept.revision, kept, "", identity)
        return replace(await fetch(), kept_as=identity)

    async def stored(self, release: Key) -> dict[str, Json]:
        """Return the metadata of the release's Secrets, by name."""
        params = {"labelSelector": f"{KEPT_FOR_LABEL}={release.name}"}
        pages = self._mgr.client.pages(
            SECRETS, release.namespace, params=params, metadata_only=True
        )
        return {e["metadata"]["name"]: e["metadata"] async for page in pages for e in page["items"]}

    async def keep(
        self, owner: Json, artifact: Artifact, paths: Collection[str], stored: dict[str, Json]
    ) -> str:
        """Store these files and directories, add them to `stored`, and return the head's name."""
        release, snapshot, identity = key_of(owner), artifact.snapshot, artifact.kept_as
        selected, _ = await in_thread(snapshot.index.select, paths)
        files = sorted(selected - snapshot.index.links.keys())
        name = self._name(release, "head", [identity, snapshot.id, files])
        if name in stored and stored.keys() >= _parts_of(stored[name]):
            return name
        if snapshot.size_of(files) > MAX_READ_BYTES:
            raise TooLarge(f"its children read more than {MAX_READ_BYTES >> 20} MiB of it")
        async with snapshot.open(*files) if files else self._cache.scratch() as root:
            archives = await in_thread(_pack, snapshot.index, root, files)
        if sum(map(len, archives)) > MAX_KEPT_BYTES:
            raise TooLarge(f"it is over the limit of {MAX_KEPT_BYTES >> 20} MiB, compressed")
        index, content = [await self._store_parts(owner, each, stored) for each in archives]
        head = vars(_Head(artifact.revision, snapshot.id, index, content))
        signed = json.dumps({"head": head, "signature": self._hash(release, identity, head)})
        metadata = {
            "name": name,
            "labels": {_HEAD_LABEL: identity},
            "annotations": {
                _REVISION_ANNOTATION: artifact.revision,
                _PARTS_ANNOTATION: ",".join([*index, *content]),
            },
        }
        await self._create(owner, metadata, signed.encode(), stored)
        self._found.pop(identity, None)
        self._absent.pop(identity, None)
        return name

    async def collect(
        self, release: Key, stored: dict[str, Json], heads: set[str], revisions: set[str]
    ) -> None:
        """Delete all but these heads, every head of these revisions, and their parts."""
        of = {n: (m.get("annotations") or {}).get(_REVISION_ANNOTATION) for n, m in stored.items()}
        heads = heads | {name for name, revision in of.items() if revision in revisions}
        needed = heads.union(*(_parts_of(stored[name]) for name in heads))
        # Heads go first, so that none is left without its parts.
        for name in sorted(stored.keys() - needed, key=lambda each: of[each] is None):
            with contextlib.suppress(NotFound, Conflict):
                uid = stored[name].get("uid", "")
                await self._mgr.client.delete(SECRETS, release.namespace, name, uid=uid)

    def _release_of(self, key: Key) -> Key | None:
        if key.kind == "FleetRelease":
            return key
        labels = (self._mgr.cache.get(key) or {}).get("metadata", {}).get("labels") or {}
        name = labels.get(RELEASE_LABEL)
        return Key("FleetRelease", key.namespace, name) if name else None

    def _hash(self, release: Key, purpose: str, content: object) -> str:
        return self._sign("/".join((*release, "kept", purpose)), content).rpartition(":")[2]

    def _name(self, release: Key, purpose: str, content: object) -> str:
        return f"sealane-source-{self._hash(release, purpose, content)}"

    async def _store_parts(self, owner: Json, data: bytes, stored: dict[str, Json]) -> list[str]:
        names = []
        for start in range(0, len(data), _PART_BYTES):
            part = data[start : start + _PART_BYTES]
            names.append(self._name(key_of(owner), "part", sha256(part).hexdigest()))
            await self._create(owner, {"name": names[-1]}, part, stored)
        return names

    async def _create(
        self, owner: Json, metadata: Json, data: bytes, stored: dict[str, Json]
    ) -> None:
        if metadata["name"] in stored:
            return
        release = key_of(owner)
        reference = {"apiVersion": owner["apiVersion"], "kind": release.kind, "name": release.name}
        metadata |= {
            "namespace": release.namespace,
            "labels": metadata.get("labels", {}) | {KEPT_FOR_LABEL: release.name},
            "ownerReferences": [reference | {"uid": owner["metadata"]["uid"]}],
        }
        body = {"type": _TYPE, "immutable": True, "data": {"data": base64.b64encode(data).decode()}}
        with contextlib.suppress(Conflict):
            await self._mgr.client.create(SECRETS, body | {"metadata": metadata})
        stored[metadata["name"]] = metadata

    async def _load(self, release: Key, identity: str) -> _KeptSnapshot | None:
        """Return the newest copy that is whole. Anything else is left to the source."""
        selector = f"{_HEAD_LABEL}={identity}"
        heads = await self._mgr.client.list(SECRETS, release.namespace, selector=selector)
        for secret in sorted(heads, key=lambda s: s["metadata"]["creationTimestamp"], reverse=True):
            try:
                signed = json.loads(_data_of(secret))
                if signed["signature"] != self._hash(release, identity, signed["head"]):
                    raise ValueError
                head = _Head(**signed["head"])
                archives = [await self._read(release, each) for each in (head.index, head.content)]
            except (ValueError, KeyError, TypeError, RecursionError, NotFound):
                log.warning("a kept revision is damaged", extra={"fields": release._asdict()})
                continue
            kept = await in_thread(_KeptSnapshot, head, *archives, self._cache)
            self._found[identity] = kept
            return kept
        self._absent[identity] = True
        return None

    async def _read(self, release: Key, names: list[str]) -> bytes:
        parts = []
        for name in names:
            parts.append(_data_of(await self._mgr.client.get(SECRETS, release.namespace, name)))
            if name != self._name(release, "part", sha256(parts[-1]).hexdigest()):
                raise ValueError
        return b"".join(parts)


def _data_of(secret: Json) -> bytes:
    return base64.b64decode(secret["data"]["data"])


def _parts_of(head: Json) -> set[str]:
    return set(filter(None, (head.get("annotations") or {}).get(_PARTS_ANNOTATION, "").split(",")))


def _pack(index: FileIndex, root: Path, files: list[str]) -> tuple[bytes, bytes]:
    try:
        executable = {path: bool((root / path).stat().st_mode & 0o100) for path in files}
        contents = [(root / path).read_bytes() for path in files]
    except OSError as error:
        raise cache_error(error) from None
    if [len(data) for data in contents] != [index.sizes[path] for path in files]:
        raise SourceUnavailable("the source cache changed while it was read")
    listed = json.dumps([dict(index.files), dict(index.sizes), dict(index.links)], sort_keys=True)
    header = json.dumps(executable).encode() + b"\n"
    return zlib.compress(listed.encode()), zlib.compress(b"".join([header, *contents]))
