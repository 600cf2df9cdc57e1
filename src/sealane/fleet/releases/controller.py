"""The controller of FleetRelease: it makes Rollouts, reports on them, and clears up."""

import contextlib
import time

from sealane.api.fleet_release import FleetReleaseSpec, FleetReleaseStatus
from sealane.api.kinds import DEPLOYABLES, ROLLOUT
from sealane.api.model import Json
from sealane.api.view import is_deleting, summarize
from sealane.base.backoff import backoff
from sealane.base.errors import Deferred, SealaneError, TerminalError, Waiting
from sealane.base.text import name_first
from sealane.fleet.context import Context, rest_after
from sealane.fleet.releases import retention, status
from sealane.fleet.releases.children import spec_model
from sealane.fleet.releases.rollout_factory import Memo, Release, Starts, end_unstarted
from sealane.fleet.sequences.assignment import Assignment
from sealane.kube.resources import Key, Resource
from sealane.runtime.conditions import Outcome, Phase, Vocabulary
from sealane.runtime.context import FINALIZER, Subject, explain, parse_spec

_LONGEST_NAME = 63
# The Rollout has its own events for these.
_TOLD = {"RolloutFailed", "RolloutCancelled", "Waiting"}
_WORDS = Vocabulary(event_reasons=lambda reason, _: () if reason in _TOLD else (reason,))


class ReleaseController:
    def __init__(self, context: Context) -> None:
        self._context, self._hub, self._views = context, context.hub, context.views
        self._memos: dict[Key, Memo] = {}

    def start(self) -> None:
        self._hub.control("FleetRelease", self._reconcile, "fleetrelease")

    async def _reconcile(self, key: Key) -> float | None:
        obj = self._hub.get(key)
        if obj is None:
            self._memos.pop(key, None)
            self._hub.tracker.keep_only(key, set())
            return None
        began, memo = time.perf_counter(), self._memos.setdefault(key, Memo())
        subject = Subject(self._hub, obj, FleetReleaseStatus, _WORDS)
        try:
            if outcome := await self._outcome(subject, memo):
                subject.conclude(outcome)
                await subject.save()
        except Deferred:
            return 0.05
        subject.reader.finish()
        await rest_after(time.perf_counter() - began, subject.status.clusters)
        return subject.reader.next_pass

    async def _outcome(self, subject: Release, memo: Memo) -> Outcome | None:
        try:
            spec = self._views.release(subject.obj)
            if subject.deleting:
                return await self._let_go(subject, spec)
            await subject.set_finalizer(FINALIZER, present=True)
            outcome = await self._advance(subject, spec, memo)
            memo.errors = 0
        except Deferred:
            raise
        except Exception as error:
            outcome = Outcome.of(explain(error, subject.reader.redactor))
            if outcome.phase is Phase.RETRYING:
                memo.errors += 1
                subject.reader.again(backoff(memo.errors))
        return outcome

    async def _advance(self, subject: Release, spec: FleetReleaseSpec, memo: Memo) -> Outcome:
        views, name = self._views, subject.key.name
        try:
            starts = Starts(self._context, subject, spec, self._assignment(subject, spec))
        except SealaneError as error:
            await self._hold(subject, spec, error)
            raise
        held_back: dict[str, str] = {}
        try:
            await starts.admit_joiners()
            held_back = await starts.follow_inputs(memo)
        finally:
            # Whatever is wrong with the newest inputs, a person's way out must stay open.
            await starts.freeze_requested()
            now, children = self._hub.clock.now().timestamp(), views.children(subject.obj)
            slots = {cluster: views.child(obj).at(now) for cluster, obj in children.items()}
            rollouts = views.frozen_rollouts(subject.obj)
            left = status.fill(subject.status, name, rollouts, starts.placed, slots)
            subject.flag("Departed", "AwaitingPrune", left)
            subject.flag("HeldBack", "NoValidChild", name_first(held_back))
        await self._forget_old(subject, spec, {slot.number for slot in slots.values()})
        return status.judge(rollouts, starts.placed, slots)

    def _assignment(self, subject: Release, spec: FleetReleaseSpec) -> Assignment:
        """Raises if the release can start nothing, whatever its inputs are."""
        if len(subject.key.name) > _LONGEST_NAME:
            raise TerminalError(f"metadata.name: give at most {_LONGEST_NAME} characters")
        if spec.template.kind not in self._hub.informers:
            subject.reader.again(10)
            raise Waiting(
                f"spec.template.kind: the CRD of {spec.template.kind} is not Sealane's; install it"
            )
        self._check_dependencies(subject.key)
        sequence = self._sequence(subject, spec)
        if sequence is None or _is_leaving(sequence):
            missing = f"there is no RolloutSequence {spec.sequence_ref.name}; create it"
            raise Waiting(f"spec.sequenceRef: {missing}", reason="DependencyNotReady")
        try:
            return self._views.assignment(sequence)
        except TerminalError as error:
            why = f"RolloutSequence {spec.sequence_ref.name}: {error}"
            raise TerminalError(why, reason="SequenceInvalid") from None

    def _sequence(self, subject: Release, spec: FleetReleaseSpec) -> Json | None:
        return self._views.all("RolloutSequence", subject.key.namespace).get(spec.sequence_ref.name)

    async def _hold(self, subject: Release, spec: FleetReleaseSpec, error: SealaneError) -> None:
        """Says why on the Rollouts that no sequence will speak for."""
        missing = self._sequence(subject, spec) is None
        for rollout in self._views.rollouts(*subject.key[1:]):
            if not rollout.spec.frozen and (rollout.spec.cancelled or rollout.spec.undo):
                await end_unstarted(self._context, rollout, "Cancelled", "cancelled by a person")
            elif missing or not rollout.spec.frozen:
                reason = "Sequence" if missing else "Release"
                await self._context.reports.hold(rollout, reason, f"{subject.key}: {error}")

    def _check_dependencies(self, key: Key) -> None:
        releases = self._views.all("FleetRelease", key.namespace)
        paths, seen = [[key.name]], set[str]()
        while paths:
            path = paths.pop()
            for other in releases.get(path[-1], {}).get("spec", {}).get("dependsOn", ()):
                if other["name"] == key.name:
                    cycle = " -> ".join([*path, key.name])
                    raise TerminalError(
                        f"spec.dependsOn: the releases form a cycle: {cycle}; remove one of them",
                        reason="DependencyCycle",
                    )
                if other["name"] not in seen:
                    seen.add(other["name"])
                    paths.append([*path, other["name"]])

    async def _forget_old(self, subject: Release, spec: FleetReleaseSpec, pinned: set[int]) -> None:
        rollouts = self._views.rollouts(*subject.key[1:])
        needed = {*pinned, subject.status.baseline, subject.status.rollout_count}
        if not (going := retention.surplus(rollouts, spec.history_limit, needed)):
            return
        names = {rollout.name for rollout in going}
        if any(rollout.config_maps for rollout in going):
            in_use = {c for r in rollouts if r.name not in names for c in r.config_maps.values()}
            for child in self._views.children(subject.obj).values():
                in_use.update(self._config_maps(child))
            await retention.delete_copies(self._hub, subject.key, in_use)
        for rollout in going:
            await retention.delete(self._hub, Resource.of(ROLLOUT), rollout.obj)

    def _config_maps(self, child: Json) -> list[str]:
        with contextlib.suppress(SealaneError):
            spec = parse_spec(spec_model(child["kind"]), child)
            return [use.name for use in self._context.freezers[child["kind"]].config_maps(spec)]
        return []

    async def _let_go(self, subject: Release, spec: FleetReleaseSpec) -> Outcome | None:
        if FINALIZER not in subject.obj["metadata"].get("finalizers", ()):
            return None
        if spec.deletion_policy == "PREVENT":
            raise TerminalError(
                "spec.deletionPolicy is PREVENT; set it to DELETE or ABANDON to let this object go",
                reason="DeletionPrevented",
            )
        # A pass of the sequence that began before the deletion may still be writing children.
        await self._hub.quiet(
            subject.key._replace(kind="RolloutSequence", name=spec.sequence_ref.name)
        )
        if spec.deletion_policy == "DELETE":
            children = dict(self._views.children(subject.obj))
            for child in children.values():
                if not is_deleting(child):
                    await retention.delete(
                        self._hub, Resource.of(DEPLOYABLES[child["kind"]]), child
                    )
            if children:
                if stuck := {n: why for n, child in children.items() if (why := _lingers(child))}:
                    return Outcome(Phase.WAITING, "DependentsRemain", name_first(stuck))
                return Outcome(
                    Phase.PROGRESSING, "Progressing", f"deleting {len(children)} children"
                )
            if len(subject.key.name) <= _LONGEST_NAME:
                await retention.delete_copies(self._hub, subject.key, ())
        for rollout in self._views.rollouts(*subject.key[1:]):
            await retention.delete(self._hub, Resource.of(ROLLOUT), rollout.obj)
        await subject.set_finalizer(FINALIZER, present=False)
        return None


def _is_leaving(sequence: Json) -> bool:
    """Others' finalizers may keep it a while, and it would cancel each Rollout that we made."""
    return is_deleting(sequence) and sequence["spec"].get("deletionPolicy") != "PREVENT"


def _lingers(child: Json) -> str:
    """Why a child that has been deleted is not on its way."""
    summary = summarize(child)
    if not is_deleting(child) or summary.state == "Deleting":
        return ""
    return "its child is suspended; resume it" if summary.state == "Suspended" else summary.message
