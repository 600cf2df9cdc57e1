"""Writes the children that the planner asks for, and reverts manual edits to them."""

import asyncio
import contextlib
import logging
from collections.abc import Iterable, Mapping, Sequence

from sealane.api import requests
from sealane.api.audit import AUDIT
from sealane.api.fleet_release import (
    AUTOMATIC_ROLLBACK_ANNOTATION,
    MINOR_ANNOTATION,
    RELEASE_LABEL,
    ROLLOUT_ANNOTATION,
    UNDOES_ANNOTATION,
    WRITTEN_ANNOTATION,
)
from sealane.api.model import Json
from sealane.api.plan import APPROVE
from sealane.api.view import View
from sealane.base.aio import gather_or_cancel
from sealane.base.clock import timestamp
from sealane.base.errors import SealaneError, TerminalError
from sealane.base.key import key_of
from sealane.base.redaction import shorten
from sealane.fleet.deps import FleetDeps
from sealane.fleet.index import RolloutView, owner_of, queue_of
from sealane.fleet.planner.model import ChildPhase, Write
from sealane.fleet.releases.children import parse_child
from sealane.fleet.upgrades.addon_minor import is_behind, minor_for
from sealane.kube.errors import ApiError
from sealane.kube.resources import Resource
from sealane.registry import ADAPTERS, DEPLOYABLES

RETRY = 30.0
_AT_ONCE = 16
_OWN_ANNOTATIONS = (
    ROLLOUT_ANNOTATION,
    WRITTEN_ANNOTATION,
    UNDOES_ANNOTATION,
    AUTOMATIC_ROLLBACK_ANNOTATION,
    requests.SEALANE_REQUEST,
)
_REJECTED = (400, 403, 409, 413, 422)

log = logging.getLogger(__name__)

TargetOwners = dict[str, dict[str, str]]
"""By kind and target, the name of the object that writes to that target."""


class ChildWriter:
    """For one sequence."""

    def __init__(self, deps: FleetDeps, namespace: str) -> None:
        self._deps, self._mgr, self._index = deps, deps.mgr, deps.index
        self._namespace, self._semaphore = namespace, asyncio.Semaphore(_AT_ONCE)
        self._write_errors: dict[tuple[str, str], tuple[str, float]] = {}
        """By rollout and cluster: the error, and when to retry."""
        self._late_secrets: dict[str, list[dict[str, str]]] = {}
        """By release, the `status.joined.secrets` of its Rollouts when they were last seen."""
        self._revert_errors: dict[tuple[str, int], tuple[str, float]] = {}
        """The same, by the child's UID and generation."""
        self._unedited: dict[tuple[str, str], tuple[str, int]] = {}
        """By kind and name, the last UID and generation that matched the template."""

    def write_errors(self) -> dict[str, dict[str, str]]:
        """Return the errors of writes that are not yet due for a retry, by rollout and cluster."""
        now = self._mgr.clock.monotonic()
        self._write_errors = {key: e for key, e in self._write_errors.items() if e[1] > now}
        found: dict[str, dict[str, str]] = {}
        for (rollout, cluster), (why, _) in self._write_errors.items():
            found.setdefault(rollout, {})[cluster] = why
        return found

    async def write(self, writes: Sequence[Write], rollouts: Mapping[str, RolloutView]) -> None:
        """Return once the cache shows the writes, so that the next decision counts them."""
        numbered = {(queue_of(each.obj), each.spec.number): each for each in rollouts.values()}
        owners: TargetOwners = {}

        async def write(each: Write) -> None:
            undone = numbered.get((each.queue, each.undoes))
            automatic = bool(each.undoes) and not (undone and undone.spec.undo)
            await self._write(numbered[each.queue, each.number], each, owners, automatic=automatic)

        await gather_or_cancel(*map(write, writes))

    async def revert_edits(self, release: Json) -> dict[str, str]:
        """Revert edits, since an edited child would be Ready with a spec that no stage has tested.

        This also gives an add-on's child the values of its cluster's new Kubernetes minor.
        Errors are returned by cluster and not raised, so that they do not stop the sequence.
        """
        numbered = {each.spec.number: each for each in self._index.frozen_rollouts(release)}
        now, errors = self._mgr.clock.monotonic(), {}
        self._revert_errors = {key: e for key, e in self._revert_errors.items() if e[1] > now}
        self._notice_new_copies(release, numbered.values())
        for cluster, live in list(self._index.children(release).items()):
            child = self._index.child(live)
            rollout = numbered.get(child.progress.number)
            behind = is_behind(self._index, release, rollout, cluster)
            unedited = self._unedited.get((live["kind"], live["metadata"]["name"]))
            moved = rollout.status.moved_revision if rollout else ""
            has_revision = moved in ("", live["spec"].get("pinnedRevision"))
            if unedited == _version(live) and has_revision and not behind:
                continue
            if child.progress.suspended or child.deleting:
                continue
            if _version(live) not in self._revert_errors:
                await self._revert(live, rollout, cluster, behind=behind)
            if error := self._revert_errors.get(_version(live)):
                errors[cluster] = error[0]
        return errors

    def _notice_new_copies(self, release: Json, rollouts: Iterable[RolloutView]) -> None:
        """Compare the children again when a Rollout has taken or given up a Secret's copy."""
        late = [found for r in rollouts if r.status.joined and (found := r.status.joined.secrets)]
        if late != self._late_secrets.get(name := key_of(release).name, []):
            self._late_secrets[name] = late
            for live in self._index.children(release).values():
                self._unedited.pop((live["kind"], live["metadata"]["name"]), None)

    async def _revert(
        self, live: Json, rollout: RolloutView | None, cluster: str, *, behind: bool
    ) -> None:
        key, annotations = key_of(live), live["metadata"].get("annotations") or {}
        try:
            if rollout and cluster in rollout.clusters:
                child, _ = self._render(rollout, cluster)
                if (edited := edited_fields(live, child)) or behind:
                    own = {k: v for k, v in annotations.items() if k in _OWN_ANNOTATIONS}
                    if edited and behind:
                        own[WRITTEN_ANNOTATION] = timestamp(self._mgr.clock.now())
                    await self._apply(child, live, own)
                    return
        except TerminalError as error:
            log.warning("cannot restore a child: %s", error, extra={"fields": key._asdict()})
        except ApiError as error:
            if error.code not in _REJECTED:
                raise
            what = "cannot take its minor" if behind else "was edited, and cannot be put back"
            why = shorten(f"{key} {what}: {error.message}", 400)
            self._revert_errors[_version(live)] = why, self._mgr.clock.monotonic() + RETRY
            return
        self._unedited[key.kind, key.name] = _version(live)

    async def _write(
        self, rollout: RolloutView, write: Write, owners: TargetOwners, *, automatic: bool
    ) -> None:
        try:
            child, target = self._render(rollout, write.cluster)
            live = self._mgr.cache.get(key_of(child))
            if live and owner_of(live) != (write.queue, write.cluster):
                # Someone created it after the decision was made.
                raise TerminalError(f"{key_of(live)} is not this release's; rename one of them")
            if target and not write.undoes and not (live and self._target(live) == target):
                self._claim_target(child, target, owners)
            annotations = self._annotations(rollout, write, live)
            if automatic:
                identity = f"{write.undoes}@{annotations[WRITTEN_ANNOTATION]}"
                annotations[AUTOMATIC_ROLLBACK_ANNOTATION] = identity
            await self._apply(child, live, annotations)
        except (TerminalError, ApiError) as error:
            if isinstance(error, ApiError) and error.code not in _REJECTED:
                raise
            why = shorten(f"its child was refused: {error.message}", 400)
            retry_at = self._mgr.clock.monotonic() + RETRY
            self._write_errors[rollout.name, write.cluster] = why, retry_at

    def _render(self, rollout: RolloutView, cluster: str) -> tuple[Json, str]:
        releases = self._index.all("FleetRelease", self._namespace)
        kinds = {name: obj["spec"]["template"]["kind"] for name, obj in releases.items()}
        release, template = releases.get(queue_of(rollout.obj)), self._deps.child_template(rollout)
        minor = minor_for(self._index, release, rollout, cluster) if release else ""
        if rollout.frozen.minor_values and not minor:
            raise TerminalError(f"{rollout.name} has no values for the cluster's minor; add them")
        try:
            child, target = template.manifest(rollout, cluster, kinds, minor)
        except KeyError:
            why = "the Rollout's frozen inputs are incomplete; start another"
            raise TerminalError(why) from None
        child["metadata"]["annotations"] |= {MINOR_ANNOTATION: minor} if minor else {}
        child["metadata"]["labels"] |= self._mgr.shard.labels_of(release)
        return child, target

    def _annotations(self, rollout: RolloutView, write: Write, live: Json | None) -> dict[str, str]:
        now = timestamp(self._mgr.clock.now())
        annotations = {ROLLOUT_ANNOTATION: str(write.number), WRITTEN_ANNOTATION: now}
        if write.undoes:
            annotations[UNDOES_ANNOTATION] = str(write.undoes)
        if live and self._index.child(live).progress.phase is ChildPhase.FAILED:
            # Request a run. A restarted rollout would otherwise inherit the old failure.
            annotations[requests.SEALANE_REQUEST] = f"{rollout.name}@{now}"
        return annotations

    def _claim_target(self, child: Json, target: str, owners: TargetOwners) -> None:
        kind, _, name = key_of(child)
        if kind not in owners:
            others = self._index.all(kind, self._namespace)
            owners[kind] = {self._target(obj): other for other, obj in others.items()}
        if (owner := owners[kind].setdefault(target, name)) != name:
            raise TerminalError(f"{kind}/{owner} already writes to {target}; change one of them")

    def _target(self, obj: Json) -> str:
        return self._index.cached(obj, self._read_target, by="generation")

    def _read_target(self, obj: Json) -> str:
        with contextlib.suppress(SealaneError):
            return self._deps.pinners[obj["kind"]].target(parse_child(obj), obj["metadata"]["name"])
        return ""

    async def _apply(self, child: Json, live: Json | None, annotations: dict[str, str]) -> None:
        """Apply a child on the server. `suspend` is never among the fields that we own.

        It gets no ownerReference, since garbage collection would ignore the deletion policy. Only
        our own child is forced, so of two releases that want one name, the second is refused.
        """
        metadata, client = child["metadata"], self._mgr.client
        metadata["annotations"] |= annotations
        # The admission policy does not check our writes, so a template could sign with any name.
        metadata["annotations"].pop(AUDIT, None)
        if live and View(live).status.get("minimumApproval"):
            # Any editor can write the template, and would approve with the operator's rights.
            metadata["annotations"].pop(APPROVE, None)
        metadata |= {"uid": live["metadata"]["uid"]} if live else {}
        resource = Resource.of(DEPLOYABLES[child["kind"]])
        manager = f"sealane-release-{metadata['labels'][RELEASE_LABEL]}"
        async with self._semaphore:
            stored = await client.apply(resource, child, manager=manager, force=bool(live))
            # An apply leaves the fields that others have added, so remove those with a patch.
            if live and (edited := edited_fields(stored, child)):
                added = _removal({name: stored["spec"].get(name) for name in edited}, child["spec"])
                patch = {"metadata": {"uid": metadata["uid"]}, "spec": added}
                stored = await client.patch(resource, *key_of(stored)[1:], patch)
        self._unedited[stored["kind"], metadata["name"]] = _version(stored)
        await self._mgr.cache.wait_for(stored)


def _version(obj: Json) -> tuple[str, int]:
    return obj["metadata"]["uid"], obj["metadata"]["generation"]


def edited_fields(live: Json, child: Json) -> list[str]:
    """Return the spec fields in which `live` differs from `child`, once defaults are filled in.

    Users may add `suspend` and the kind's deletion field, since neither changes what is deployed.
    """
    have, want = live["spec"], child["spec"]
    allowed = ("suspend", ADAPTERS[child["kind"]].deletion_field)
    names = [name for name in have | want if name in want or name not in allowed]
    with contextlib.suppress(TerminalError):
        have, want = (parse_child(obj).model_dump(by_alias=True) for obj in (live, child))
    return [name for name in names if have.get(name) != want.get(name)]


def _removal(have: Json, want: Json) -> Json:
    """Return a merge patch that removes whatever `want` lacks."""
    return {
        name: _removal(value, want[name]) if name in want else None
        for name, value in have.items()
        if name not in want or (isinstance(value, dict) and isinstance(want[name], dict))
    }
