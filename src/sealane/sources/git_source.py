"""The GitSource controller, which polls a repository and publishes its revision in status."""

import contextlib
from dataclasses import replace
from functools import lru_cache

from sealane.api.git_source import GitArtifact, GitSourceSpec, GitSourceStatus
from sealane.api.model import Json
from sealane.api.requests import is_requested, requests_of
from sealane.api.view import Phase
from sealane.base.backoff import backoff
from sealane.base.duration import parse_duration
from sealane.base.errors import Deferred, SealaneError, TerminalError
from sealane.base.key import Key
from sealane.kube.resources import SECRETS
from sealane.runtime.conditions import Outcome, ReasonMapping
from sealane.runtime.context import ObjectContext, classify_error, parse_spec
from sealane.runtime.manager import Manager
from sealane.runtime.reader import Reader
from sealane.sources.git.failures import AUTHENTICATION_FAILED
from sealane.sources.git.remote import Credentials, Ref, Remote
from sealane.sources.git.store import GitStore
from sealane.sources.push_events import PushTracker

SHORTEST_INTERVAL = 1.0
_LISTING_TIMEOUT = 60.0
_MESSAGE_CHARACTERS = 200
_NO_CREDENTIALS = Credentials()
# Creating a Remote validates it, and every reconcile of every deployable needs one.
_cached_remote = lru_cache(maxsize=64)(Remote)


async def remote_of(reader: Reader, namespace: str, spec: Json, *, allow_local: bool) -> Remote:
    """Returns the remote of a GitSource or a Flux GitRepository, which share these fields."""
    url = spec.get("url", "")
    if not (secret := _secret_of(namespace, spec)):
        return _cached_remote(url, _NO_CREDENTIALS, allow_local, namespace)
    data = await reader.read_all(SECRETS, secret.name, "spec.secretRef", namespace=namespace)
    try:
        return _cached_remote(url, Credentials.from_flux_secret(data), allow_local, namespace)
    except TerminalError as error:
        Remote(url, allow_local=allow_local)  # Raises if the URL is at fault, and not the Secret.
        raise TerminalError(error.message, blocked_by=secret) from None


def _secret_of(namespace: str, spec: Json) -> Key | None:
    name = (spec.get("secretRef") or {}).get("name")
    return Key(SECRETS.kind, namespace, name) if name else None


class GitSourceController:
    def __init__(
        self, mgr: Manager, git: GitStore, pushes: PushTracker, *, allow_local: bool
    ) -> None:
        self._mgr, self._git, self._allow_local = mgr, git, allow_local
        self._push_events = pushes
        self._failures: dict[Key, int] = {}
        self._polled: set[Key] = set()
        self._poll_requested: set[Key] = set()

    def has_polled(self, key: Key) -> bool:
        """Whether this process has polled the source. Until then, its status may be stale."""
        return key in self._polled

    async def poll_now(self, key: Key) -> None:
        self._poll_requested.add(key)
        self._mgr.queues.enqueue(key)
        await self._mgr.queues.wait_idle(key)
        self._poll_requested.discard(key)

    async def reconcile(self, key: Key) -> float | None:
        obj = self._mgr.cache.get(key)
        if obj is None:
            self._failures.pop(key, None)
            self._polled.discard(key)
            self._mgr.tracker.keep_only(key, set())
            return None
        ctx = ObjectContext(self._mgr, obj, GitSourceStatus, ReasonMapping())
        try:
            await self._poll(ctx)
        except Exception as error:
            self._record_failure(ctx, classify_error(error, ctx.reader.redactor))
        ctx.reader.finish()
        with contextlib.suppress(Deferred):
            await ctx.save()
            self._polled.add(key)
        return ctx.reader.requeue_delay

    async def _poll(self, ctx: ObjectContext[GitSourceStatus]) -> None:
        spec, status = parse_spec(GitSourceSpec, ctx.obj), ctx.status
        if spec.suspend:
            self._while_suspended(ctx, spec)
            return
        interval = max(parse_duration(spec.interval), SHORTEST_INTERVAL)
        timeout = parse_duration(spec.timeout)
        edited = status.observed_generation != ctx.generation
        requested = is_requested(ctx.obj, status.handled_requests)
        bypass_cache = (
            edited or requested or ctx.key in self._failures or ctx.key in self._poll_requested
        )
        status.handled_requests = requests_of(ctx.obj)
        ctx.reader.requeue_after(interval)
        remote = await remote_of(
            ctx.reader, ctx.key.namespace, spec.dump(), allow_local=self._allow_local
        )
        resolved = await self._git.resolve(
            remote,
            Ref(**spec.ref.dump()),
            max_age=0 if bypass_cache else self._push_events.max_age(ctx.obj, interval),
            # Only a shortened commit needs a fetch here.
            timeout=timeout if spec.ref.commit else min(timeout, _LISTING_TIMEOUT),
        )
        revision = str(resolved)
        if edited or not status.artifact or status.artifact.revision != revision:
            await self._git.snapshot(
                remote, resolved.commit, submodules=spec.recurse_submodules, timeout=timeout
            )
        published = status.artifact and (status.artifact.url, status.artifact.revision)
        if published != (remote.url, revision):
            status.artifact = GitArtifact(
                revision=revision,
                url=remote.url,
                last_update_time=ctx.now,
                message=await self._commit_subject(ctx.reader, remote, resolved.commit, timeout),
            )
            ctx.event("NewRevision", f"now at {revision}", revision=revision)
        self._failures.pop(ctx.key, None)
        ctx.reader.requeue_after(self._git.expires_in(remote, interval) or interval)
        ctx.set_outcome(Outcome(Phase.READY, "Succeeded", f"at {revision}"))

    async def _commit_subject(
        self, reader: Reader, remote: Remote, commit: str, timeout: float
    ) -> str:
        """Returns the commit's subject. It is only displayed, so a failure is ignored."""
        with contextlib.suppress(SealaneError):
            line = reader.redact(await self._git.subject(remote, commit, timeout=timeout))
            return "".join(filter(str.isprintable, " ".join(line.split())))[:_MESSAGE_CHARACTERS]
        return ""

    def _while_suspended(self, ctx: ObjectContext[GitSourceStatus], spec: GitSourceSpec) -> None:
        """Keeps the published revision, unless the URL now names another repository."""
        artifact = ctx.status.artifact
        if artifact and artifact.url == Remote(spec.url, allow_local=self._allow_local).url:
            ctx.set_outcome(Outcome(Phase.READY, "Succeeded", f"at {artifact.revision}"))
        else:
            ctx.status.artifact = None
            ctx.set_outcome(Outcome(Phase.WAITING, "Waiting", "suspended before its first poll"))

    def _record_failure(self, ctx: ObjectContext[GitSourceStatus], error: SealaneError) -> None:
        if ctx.status.observed_generation != ctx.generation:
            # The revision came from another spec, and perhaps from another repository.
            ctx.status.artifact = None
            self._failures.pop(ctx.key, None)  # An edit resets the back-off.
        failures = self._failures[ctx.key] = self._failures.get(ctx.key, 0) + 1
        outcome = Outcome.of(error)
        if error.reason == AUTHENTICATION_FAILED:
            outcome = replace(outcome, blocked_by=_secret_of(ctx.key.namespace, ctx.obj["spec"]))
        if ctx.set_outcome(outcome).phase is Phase.FAILED:
            ctx.reader.requeue_after(backoff(failures))
