"""A release's revisions: who owns them, which one counts, and whether a Helm is at work on them."""

import hashlib
from collections.abc import Iterable
from itertools import takewhile

from sealane.api.model import Json
from sealane.apply import annotations, object_diff
from sealane.apply.ownership import OtherOwners
from sealane.base.errors import TransientError
from sealane.clusters.inventory import ObjectId
from sealane.clusters.ownership import Owner, OwnershipConflict
from sealane.kinds.helm.inputs import Context, RunSpec
from sealane.kinds.helm.release.manifest import Parser
from sealane.kinds.helm.release.storage import ReleaseStorage, StoredRevision
from sealane.reconciler.engine import TAKE_OVER_FOUND

OWNER_LABEL = "sealane.dev/release-owner"
RUN_LABEL = "sealane.dev/run"
INPUTS_LABEL = "sealane.dev/inputs"
CREATED_ANNOTATION = "sealane.dev/created"
"""On a revision that may have to be undone: a hash of each object that did not exist before it."""
UNINSTALL = "/uninstall"
"""Follows the run's id in the label of a revision that we are uninstalling."""
_HELMS_LABELS = ("name", "owner", "status", "version", "createdAt", "modifiedAt")
_ENDED = ("uninstalling", "uninstalled")
# The timeout applies separately to an upgrade's pre-hooks, its objects and its post-hooks.
_WAITS_IN_AN_UPGRADE = 3


class History:
    revisions: list[StoredRevision]
    """Newest first."""
    reused: StoredRevision | None = None
    """The latest revision, if the run writes that one again in place of adding one."""

    def __init__(self, ctx: Context, run_spec: RunSpec) -> None:
        assert run_spec.target, "render mode has no release records"
        self._ctx, self._run_spec, self._target = ctx, run_spec, run_spec.target
        self.storage = ReleaseStorage(run_spec.target.client, run_spec.record)
        self._abandoned_after = _WAITS_IN_AN_UPGRADE * run_spec.release.wait_seconds
        self._read: dict[tuple[str, str], Json] = {}

    @classmethod
    async def load(cls, ctx: Context, run_spec: RunSpec) -> "History":
        history = cls(ctx, run_spec)
        history.revisions = await history.storage.all()
        return history

    async def read(self, revision: StoredRevision) -> Json:
        key = revision.metadata["name"], revision.metadata["resourceVersion"]
        if key not in self._read:
            self._read[key] = await self.storage.read(revision)
        return self._read[key]

    @property
    def latest(self) -> StoredRevision | None:
        return next(iter(self.revisions), None)

    @property
    def installed(self) -> list[StoredRevision]:
        """The revisions since the release was last uninstalled."""
        found = takewhile(lambda each: each.status not in _ENDED, self.revisions)
        return [each for each in found if each is not self.reused]

    @property
    def next_number(self) -> int:
        if not self.latest or self.latest.status == "uninstalling":
            return 1
        return self.latest.number + (self.latest is not self.reused)

    @property
    def current(self) -> StoredRevision | None:
        """The last revision that succeeded."""
        succeeded = (
            r for status in ("deployed", "superseded") for r in self.installed if r.status == status
        )
        return next(succeeded, None)

    @property
    def possibly_live(self) -> list[StoredRevision]:
        """The revisions whose objects may exist: the current one, and all that came after it."""
        # An uninstall leaves no current one, but what was pruned before it is still not ours.
        after = next((r.number + 1 for r in self.revisions if r.status == "superseded"), 0)
        since = self.current.number if self.current else after
        found = takewhile(lambda each: each.status != "uninstalled", self.revisions)
        return [each for each in found if each.number >= since]

    @property
    def last_applied(self) -> StoredRevision | None:
        """The revision that our last run left deployed, if it is still there."""
        number = self._ctx.status.revision
        ours = self.installed if self.is_ours else ()
        return next((each for each in ours if each.number == number), None)

    async def unrecorded_revision(self) -> StoredRevision | None:
        """Return a revision with other content, from a run of ours that status does not record.

        Helm copies labels to the revisions of a manual upgrade or rollback, so only the first
        revision that has a run's label is that run's.
        """
        status = self._ctx.status
        later = [each for each in self.revisions if each.number > status.revision > 0]
        if not (later and self.is_ours):
            return None
        runs = [each.id for each in (*status.history, status.attempt) if each]
        numbers = {status.revision, *(each.number for each in later)}
        known = {"", *(_label(f"{id}/{number}") for id in runs for number in numbers)}
        applied = await self.read(self.last_applied) if self.last_applied else {}
        for each in reversed(self.revisions):
            if (label := each.labels.get(RUN_LABEL, "")) not in known and each in later:
                ours = each.labels.get(OWNER_LABEL) == self._owner_label
                if ours and (await self.read(each)).get("manifest") != applied.get("manifest"):
                    return each
            known.add(label)
        return None

    @property
    def is_ours(self) -> bool:
        return self._owner_label == _label(self._run_spec.owner.annotation)

    @property
    def _owner_label(self) -> str:
        # A rollback copies the labels of its target, which may date from before an adoption.
        counted = self.revisions[:1] + [r for r in self.revisions if r.status == "superseded"]
        return next((r.labels[OWNER_LABEL] for r in counted if OWNER_LABEL in r.labels), "")

    def labels(self, number: int, run_id: str, inputs: str = "") -> dict[str, str]:
        """Return the labels for a revision of ours. As in Helm, other people's carry over."""
        earlier = self.latest.labels if self.latest else {}
        labels = {k: v for k, v in earlier.items() if k not in (*_HELMS_LABELS, INPUTS_LABEL)}
        labels[OWNER_LABEL] = _label(self._run_spec.owner.annotation)
        labels[RUN_LABEL] = _label(f"{run_id}/{number}")
        return labels | ({INPUTS_LABEL: _label(f"{inputs}/{number}")} if inputs else {})

    def latest_has(self, label: str, values: Iterable[str]) -> bool:
        """Return whether we gave the latest revision this label, with one of these values.

        A value includes its revision's number, because Helm copies labels to later revisions.
        """
        if (latest := self.latest) is None:
            return False
        return latest.labels.get(label) in {_label(f"{each}/{latest.number}") for each in values}

    def was_created(self, ids: Iterable[ObjectId]) -> set[ObjectId]:
        """Return those that the latest revision has created, if that was to be undone."""
        found = self.latest.metadata.get("annotations") if self.latest else None
        hashes = set((found or {}).get(CREATED_ANNOTATION, "").split())
        return {id for id in ids if _short_hash(id) in hashes}

    async def differs_from(self, applied: Json) -> bool:
        """Return whether the latest revision is neither `applied` nor a deployed copy of it."""
        if not self.latest or self.latest.status != "deployed":
            return True
        return (await self.read(self.latest)).get("manifest") != applied.get("manifest")

    async def purge(self) -> None:
        """Delete every record. The latest goes last, since it says whose they are."""
        while self.revisions:
            await self.storage.delete(self.revisions[-1])
            self.revisions.pop()

    async def hand_over(self, heir: Owner) -> None:
        """Label our records as the heir's. The latest goes last, since it says whose they are."""
        for each in reversed(self.revisions):
            if each.labels.get(OWNER_LABEL) == _label(self._run_spec.owner.annotation):
                await self.storage.set_label(each, OWNER_LABEL, _label(heir.annotation))

    @property
    def is_foreign(self) -> bool:
        """There is a release, and it is neither ours nor that of a sibling that we replace."""
        if not self.latest or self.latest.status == "uninstalled" or self.is_ours:
            return False
        others = OtherOwners(self._ctx.mgr, self._run_spec.owner, self._run_spec.record.identity)
        return not ((holder := self._holder()) and others.is_leaving(holder))

    async def is_taken_over(self) -> bool:
        """Return whether a run would adopt the release. Otherwise it is ours, or the run fails."""
        if not self.is_foreign or self._holder():
            return False
        return self._ctx.asks_to_unlock or not await self.in_use()

    async def check_owner(self) -> None:
        """Raise unless the release is ours, or may become ours."""
        latest, run_spec = self.latest, self._run_spec
        if not (latest and self.is_foreign):
            return
        release = f"the release {run_spec.record.release}"
        if holder := self._holder():
            message = f"{release} belongs to {holder}; use another name"
            raise OwnershipConflict(message, blocked_by=holder.key)
        assert run_spec.chart
        record = await self.read(latest)
        if (namespace := record.get("namespace")) not in (None, run_spec.record.namespace):
            raise OwnershipConflict(
                f"{release} is installed in the namespace {namespace}; use another name, or set "
                "namespace to that one and storageNamespace to that of its records"
            )
        same_chart = record["chart"]["metadata"]["name"] == run_spec.chart.name
        if run_spec.options.upsert_existing_objects or (same_chart and not self._owner_label):
            if not run_spec.may_adopt and await self.is_taken_over():
                message = f"{release} exists already, so its adoption is planned first"
                raise TransientError(message, reason=TAKE_OVER_FOUND)
            return
        cause = "is of another chart"
        if self._owner_label:
            cause = "belongs to another hub, or to a deleted object"
        raise OwnershipConflict(
            f"{release} {cause}; use another name, or adopt it with provider.upsertExistingObjects"
        )

    async def in_use(self) -> TransientError | None:
        """Return the error to wait with, if another Helm may be at work on the release.

        The status is Helm's only lock, so it is broken only for a run of ours or by age.
        """
        latest, status = self.latest, self._ctx.status
        if not latest or not (
            latest.status.startswith("pending-") or latest.status == "uninstalling"
        ):
            return None
        runs = [each.id for each in (*status.history, status.attempt) if each]
        # An uninstall adds no revision, so the label of the run that made this one proves nothing.
        suffix = UNINSTALL if latest.status == "uninstalling" else ""
        if self.latest_has(RUN_LABEL, [id + suffix for id in runs]):
            return None
        release = await self.read(latest)
        began = release["info"].get("deleted") or release["info"].get("last_deployed")
        if not began or self._ctx.seconds_since(began) > self._abandoned_after:
            return None
        if latest.status == "uninstalling" and not await self._has_more_to_uninstall(release):
            return None
        return TransientError(
            f"the release {self._run_spec.record.release} is {latest.status}, and another Helm may "
            f"be at work on it; it counts as abandoned {self._abandoned_after}s after it began",
            reason="ReleasePending",
        )

    async def _has_more_to_uninstall(self, release: Json) -> bool:
        if any("post-delete" in hook.get("events", ()) for hook in release.get("hooks") or ()):
            return True
        parser = Parser(self._target.discovery, self._run_spec.record.namespace)
        for id, obj in (await parser.recorded(release)).items():
            kept = annotations.annotation(obj, "helm.sh/resource-policy")
            if not kept and (await object_diff.find(self._target, id, obj["apiVersion"]))[1]:
                return True
        return False

    def _holder(self) -> Owner | None:
        """Return the deployable on this hub that the owner label names."""
        deployables = self._ctx.mgr.cache.all_deployables() if self._owner_label else ()
        owners = (Owner(self._run_spec.owner.hub, key) for key, _ in deployables)
        return next((each for each in owners if _label(each.annotation) == self._owner_label), None)


def created_annotation(ids: Iterable[ObjectId]) -> dict[str, str]:
    hashes = " ".join(sorted(map(_short_hash, ids)))
    return {CREATED_ANNOTATION: hashes} if hashes else {}


def _short_hash(id: ObjectId) -> str:
    return _label("/".join(id))[:12]


def _label(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
