"""Resolves the source in a deployable's spec to the files of one revision."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from functools import partial
from types import MappingProxyType

from sealane.api.deployable import SourceRef
from sealane.api.kinds import GIT_SOURCE, PROGRAM
from sealane.api.model import Json
from sealane.api.view import View, is_current
from sealane.base.duration import parse_duration
from sealane.base.errors import TerminalError, Waiting
from sealane.base.key import Key
from sealane.kube.resources import group_of
from sealane.runtime.manager import Manager
from sealane.runtime.reader import Reader
from sealane.sources.artifact import Artifact
from sealane.sources.cache import DiskCache
from sealane.sources.errors import UNAVAILABLE, SourceUnavailable
from sealane.sources.flux.artifact import artifact_of, revision_of
from sealane.sources.flux.ignore import without_ignored
from sealane.sources.flux.kinds import FLUX_GROUP, SourceKinds, qualified, source_group
from sealane.sources.flux.store import ArtifactStore
from sealane.sources.git.remote import Ref, Remote
from sealane.sources.git.store import GitStore
from sealane.sources.git_source import GitSourceController, remote_of
from sealane.sources.github_app import GitHubApps
from sealane.sources.host_keys import StoredHostKeys
from sealane.sources.kept import KeptSources, Sign
from sealane.sources.program import PROJECT_FILE, project_file
from sealane.sources.push_events import PushTracker
from sealane.sources.snapshot import snapshot_of

_PIN = re.compile(r"(?:(?:(?P<label>.+)@)?sha(?:1|256):)?(?P<commit>[0-9a-fA-F]{7,64})")
_CONTENT_FIELDS = ("recurseSubmodules", "ignore", "verify", "include")


class SourceResolver:
    def __init__(
        self,
        mgr: Manager,
        cache: DiskCache,
        *,
        trust_authors: bool,
        env: Mapping[str, str] = MappingProxyType({}),
        http_retries: int = 3,
        sign: Sign | None = None,
    ) -> None:
        """`sign` makes keyed hashes. Without it, no revision is kept in the hub or read from it."""
        self.kept = KeptSources(mgr, cache, sign) if sign else None
        self._mgr, self.cache, self._trust_authors = mgr, cache, trust_authors
        guarded = not trust_authors
        self._git = GitStore(cache, mgr.clock, StoredHostKeys(mgr.client), guarded=guarded)
        self._push_events = PushTracker(mgr.clock)
        self.git_sources = GitSourceController(
            mgr, self._git, self._push_events, allow_local=trust_authors
        )
        self.github_apps = GitHubApps(mgr.clock, guarded=guarded)
        self._kinds = SourceKinds(mgr)
        self._artifacts = ArtifactStore(cache, env, http_retries, guarded=guarded)
        self._heads: dict[Key, str] = {}
        mgr.tracker.on_unused.append(self._forget_head)

    async def fetch_ref(
        self,
        reader: Reader,
        ref: SourceRef,
        pinned: str = "",
        namespace: str = "",
        *,
        require_ready: bool = False,
        require_history: bool = False,
        bypass_cache: bool = False,
    ) -> Artifact:
        """Fetches the source that a `sourceRef` names, at its newest revision or the pinned one.

        A Flux source that is not Ready gives its last good artifact, unless `require_ready`.
        With `require_history`, a source that cannot serve old revisions is refused.
        With `bypass_cache`, a GitSource polls first.
        """
        key = Key(ref.kind, namespace or reader.key.namespace, ref.name)
        ours = ref.kind == GIT_SOURCE.kind and group_of(ref.api_version) in ("", GIT_SOURCE.group)
        group = GIT_SOURCE.group if ours else source_group(ref.api_version)
        if self._mgr.namespaces and key.namespace not in self._mgr.namespaces:
            raise TerminalError(
                f"{key} is in namespace {key.namespace}, which the operator does not watch;"
                " have it watch that one too, or move the source",
                reason=UNAVAILABLE,
                blocked_by=key,
            )
        if ours:
            if bypass_cache and not pinned:
                await self.git_sources.poll_now(key)
            fetch = partial(self._git_source, reader, key, pinned)
        else:
            if require_history:
                await self._check_has_history(reader, group, key)
            fetch = partial(self._flux, reader, group, key, pinned, require_ready)
        if not (pinned and self.kept):
            return await fetch()
        source = reader.get(key) if ours else await self._kinds.get(reader, group, key)
        if source is None:
            raise _missing(key)
        # A commit's id names its content, so a copy outlasts a change of the URL.
        options = [(source.get("spec") or {}).get(name) or "" for name in _CONTENT_FIELDS]
        pin = [group, *key, pinned, options]
        return await self.kept.serve(reader, pin, fetch, bypass_cache=bypass_cache)

    async def repository(
        self, reader: Reader, remote: Remote, ref: Ref, interval: float, *, bypass_cache: bool
    ) -> Artifact:
        """Fetches a repository whose URL is in the spec. The revision is the bare commit id."""
        fetch = partial(self._repository, reader, remote, ref, interval, bypass_cache)
        if not (ref.commit and self.kept):
            return await fetch()
        return await self.kept.serve(reader, ref.commit, fetch, bypass_cache=bypass_cache)

    async def _repository(
        self, reader: Reader, remote: Remote, ref: Ref, interval: float, bypass_cache: bool
    ) -> Artifact:
        head = Key("git", remote.scope, f"{remote.url}#{ref.name or ref.branch}")
        if not ref.commit:
            reader.track(head)
            reader.requeue_after(interval)
        obj = self._mgr.cache.get(reader.key)
        max_age = 0 if bypass_cache else self._push_events.max_age(obj, interval)
        commit = (await self._git.resolve(remote, ref, max_age=max_age)).commit
        if not ref.commit:
            expires_in = self._git.expires_in(remote, interval)
            reader.requeue_after(expires_in or interval)
            # Enqueue every object that follows this branch, but only for a listing just made.
            # Listings are cached for each credential, and two objects with listings of different
            # ages would otherwise enqueue each other forever.
            is_fresh = expires_in > interval - 1
            if self._heads.setdefault(head, commit) != commit and is_fresh:
                self._heads[head] = commit
                self._mgr.tracker.changed(head)
        snapshot = await self._git.snapshot(remote, commit)
        return Artifact(commit, snapshot, "" if ref.commit else head.name)

    def program(self, reader: Reader, name: str) -> Artifact:
        key = Key(PROGRAM.kind, reader.key.namespace, name)
        program = _require(reader, key)
        snapshot = snapshot_of(self.cache, {PROJECT_FILE: project_file(program)})
        return Artifact(f"{name}/{program['metadata']['generation']}", snapshot, str(key))

    async def _git_source(self, reader: Reader, key: Key, pinned: str) -> Artifact:
        source = _require(reader, key)
        if not pinned and not (self.git_sources.has_polled(key) and is_current(source)):
            await self._mgr.queues.wait_idle(key)
            source = _require(reader, key)
        view = View(source)
        if not pinned and not (view.revision and is_current(source)):
            if view.state in ("Failed", "Stalled"):
                raise SourceUnavailable(f"{key}: {view.message}", blocked_by=key)
            raise Waiting(f"{key} has no revision yet: it is {view.state.lower()}", blocked_by=key)
        origin = "" if pinned else "/".join(key)
        return await self._fetch_commit(
            reader, key, source["spec"], pinned or view.revision, origin
        )

    async def _check_has_history(self, reader: Reader, group: str, key: Key) -> None:
        is_git = (group, key.kind) == (FLUX_GROUP, "GitRepository")
        source = (await self._kinds.get(reader, group, key) if is_git else None) or {}
        why, current = _why_no_history(source.get("spec") or {}, is_git), revision_of(source)
        if not why and current and not _PIN.fullmatch(current):
            why = f"is at {current[:100]!r}, which is not written as in main@sha1:<hash>"
        if why:
            raise TerminalError(
                f"sourceRef: {key} {why}, so clusters cannot be held on different revisions;"
                " use a GitSource, or a Flux GitRepository without verify and include",
                blocked_by=key,
            )

    async def _flux(
        self, reader: Reader, group: str, key: Key, pinned: str, require_ready: bool
    ) -> Artifact:
        source = await self._kinds.get(reader, group, key)
        if source is None:
            raise _missing(key)
        is_git = (group, key.kind) == (FLUX_GROUP, "GitRepository")
        current = revision_of(source)
        revision = _as_current(pinned, current, is_git) if pinned else current
        if pinned and not revision and (current or is_git):
            spec = source.get("spec") or {}
            if why := _why_no_history(spec, is_git):
                raise TerminalError(
                    f"spec.pinnedRevision: {key} is at {current or 'no revision'} and {why};"
                    " remove the pin, or pin the source itself",
                    blocked_by=key,
                )
            commit = await self._fetch_commit(reader, key, spec, pinned, "")
            with _caused_by(key, prefix=f"{key}: "):
                files = await without_ignored(commit.snapshot, spec.get("ignore") or "")
            return Artifact(commit.revision, files, "")
        with _caused_by(key):
            artifact = artifact_of(key, source, require_ready=require_ready and not pinned)
        with _caused_by(key, prefix=f"{key}: "):
            snapshot = await self._artifacts.snapshot(artifact)
        return Artifact(revision, snapshot, "" if pinned else "/".join(qualified(key, group)))

    async def _fetch_commit(
        self, reader: Reader, key: Key, spec: Json, revision: str, origin: str
    ) -> Artifact:
        pin = _PIN.fullmatch(revision)
        if not pin:
            raise TerminalError(
                "spec.pinnedRevision: write a commit's hash, or a revision as in main@sha1:<hash>"
            )
        timeout = parse_duration(spec.get("timeout", "5m"))
        submodules = spec.get("recurseSubmodules", False)
        with _caused_by(key):
            remote = await remote_of(reader, key.namespace, spec, allow_local=self._trust_authors)
            found = await self._git.resolve(remote, Ref(commit=pin["commit"].lower()), max_age=60)
            snapshot = await self._git.snapshot(
                remote, found.commit, submodules=submodules, timeout=timeout
            )
        return Artifact(f"{pin['label']}@{found}" if pin["label"] else str(found), snapshot, origin)

    def _forget_head(self, key: Key) -> None:
        self._heads.pop(key, None)


def _require(reader: Reader, key: Key) -> Json:
    if source := reader.get(key):
        return source
    raise _missing(key)


def _missing(key: Key) -> TerminalError:
    """The error is terminal because the source is watched: creating it triggers a reconcile."""
    message = f"there is no {key} in namespace {key.namespace}; create it"
    return TerminalError(message, reason=UNAVAILABLE, blocked_by=key)


@contextlib.contextmanager
def _caused_by(source: Key, prefix: str = "") -> Iterator[None]:
    """Sets `blocked_by` on errors. It raises a copy, because concurrent readers share one error."""
    try:
        yield
    except (TerminalError, SourceUnavailable, Waiting) as error:
        kind = TerminalError if isinstance(error, TerminalError) else type(error)
        blocked_by = error.blocked_by or source
        raise kind(prefix + error.message, reason=error.reason, blocked_by=blocked_by) from None


def _as_current(pinned: str, current: str, is_git: bool) -> str:
    """Returns the pinned revision if it is the current one, or else an empty string.

    It is spelled as in `_fetch_commit`, so that it stays the same when the source moves on.
    """
    digest = current.rpartition("@")[2]
    if pinned in (current, digest):
        return pinned
    pin = _PIN.fullmatch(pinned)
    if is_git and pin and digest.rpartition(":")[2].startswith(pin["commit"].lower()):
        return f"{pin['label']}@{digest}" if pin["label"] else digest
    return ""


def _why_no_history(spec: Json, is_git: bool) -> str:
    if not is_git:
        return "keeps no old revisions"
    if spec.get("verify"):
        return "has spec.verify, and only Flux can check a commit's signature"
    if spec.get("include"):
        return "has spec.include, so a commit alone does not give its files"
    return ""
