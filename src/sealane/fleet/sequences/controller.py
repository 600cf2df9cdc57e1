"""The controller of RolloutSequence: who is in which stage, and a pass for its rollouts."""

import time
from collections.abc import Iterator

from sealane.api.model import Json
from sealane.api.rollout_sequence import (
    AutoUpgradeConfig,
    OperationalState,
    RolloutSequenceSpec,
    RolloutSequenceStatus,
    StageMembers,
)
from sealane.base.errors import Deferred, TerminalError
from sealane.clusters.connections import Targets
from sealane.fleet.checks.checker import Checker
from sealane.fleet.context import Context
from sealane.fleet.index import RolloutView, upgrades_lane
from sealane.fleet.planner import progress
from sealane.fleet.planner.model import Reach
from sealane.fleet.releases.templating import Stencil
from sealane.fleet.sequences.assignment import Assignment
from sealane.fleet.sequences.rollout_controller import Conductor
from sealane.fleet.upgrades.cluster_versions import types_of
from sealane.kube.cel import compile_test
from sealane.kube.errors import ApiError
from sealane.kube.resources import Key
from sealane.runtime.conditions import Outcome, Phase, Vocabulary
from sealane.runtime.context import FINALIZER, Subject

Sequence = Subject[RolloutSequenceStatus]


class SequenceController:
    def __init__(self, context: Context, targets: Targets, checker: Checker) -> None:
        self._context, self._hub, self._views = context, context.hub, context.views
        self._targets, self._checker = targets, checker
        self._conductors: dict[Key, Conductor] = {}

    def start(self) -> None:
        held = self._conductors.__contains__
        self._hub.control("RolloutSequence", self._reconcile, "rolloutsequence", holds=held)

    @property
    def busy(self) -> bool:
        return any(conductor.busy for conductor in self._conductors.values())

    async def _reconcile(self, key: Key) -> float | None:
        obj = self._hub.get(key)
        if obj is None or not self._hub.selects(obj):
            self._rest(key)
            self._hub.tracker.keep_only(key, set())
            return None
        subject = Subject(self._hub, obj, RolloutSequenceStatus, Vocabulary())
        try:
            await self._pass(subject)
        except Deferred:
            return 0
        subject.reader.finish()
        return subject.reader.next_pass

    async def _pass(self, subject: Sequence) -> None:
        began = time.perf_counter()
        prevented = subject.obj["spec"].get("deletionPolicy") == "PREVENT"
        if subject.deleting and not prevented:
            return await self._let_go(subject)
        if not subject.deleting:
            await subject.set_finalizer(FINALIZER, present=True)
        if subject.status.observed_generation != subject.generation:
            subject.status.update_time = subject.now
        try:
            assignment = self._views.assignment(subject.obj)
            self._views.memo(subject.obj, self._check_checks, by="generation")
        except TerminalError as error:
            return await self._refuse(subject, error)
        warnings = [*assignment.warnings(), *await self._label(subject, assignment.spec)]
        _describe(subject, assignment, warnings)
        if (conductor := self._conductors.get(subject.key)) is None:
            conductor = Conductor(self._context, self._targets, self._checker, subject.key)
            self._conductors[subject.key] = conductor
        upgrades = await conductor.upgrader.prepare(subject, assignment)
        await subject.save()
        return await conductor.step(subject.reader, subject.obj, upgrades, began)

    def _check_checks(self, obj: Json) -> None:
        for index, stage in enumerate(obj["spec"]["stages"]):
            for number, check in enumerate(stage.get("checks", ())):
                at = f"spec.stages[{index}].checks[{number}]"
                Stencil(check, at)
                test = check.get("object", {}).get("expression", "")
                if test and Stencil(test, at).is_constant:
                    compile_test(test, f"{at}.object.expression")

    async def _refuse(self, subject: Sequence, error: TerminalError) -> None:
        self._rest(subject.key)
        _set_state(subject, [("INVALID_SPEC_ERROR", error.message)], failed=True)
        subject.conclude(Outcome.of(error))
        await subject.save()
        for rollout in self._rollouts(subject):
            await self._context.reports.hold(rollout, "Sequence", f"{subject.key}: {error}")

    async def _let_go(self, subject: Sequence) -> None:
        """No child is touched, whatever the policy."""
        self._rest(subject.key)
        reports = self._context.reports
        for rollout in self._rollouts(subject):
            if subject.obj["spec"].get("deletionPolicy") == "ABANDON":
                await reports.hold(rollout, "Sequence", f"{subject.key} is gone; create it again")
            elif progress.is_active(rollout.status):
                why = f"{subject.key} was deleted"
                await reports.end(rollout, "CANCELLED", progress.SEQUENCE_DELETED, why)
        await subject.set_finalizer(FINALIZER, present=False)

    def _rollouts(self, subject: Sequence) -> Iterator[RolloutView]:
        yield from self._views.rollouts(subject.key.namespace, upgrades_lane(subject.key.name))
        for release in self._views.releases(subject.obj):
            yield from self._views.frozen_rollouts(release)

    def _rest(self, key: Key) -> None:
        if conductor := self._conductors.pop(key, None):
            conductor.prober.keep_only([])

    async def _label(self, subject: Sequence, spec: RolloutSequenceSpec) -> list[tuple[str, str]]:
        status, labels = subject.status, subject.obj["metadata"].get("labels") or {}
        changes = {k: None for k in status.managed_labels if k in labels and k not in spec.labels}
        wanted = changes | {k: v for k, v in spec.labels.items() if labels.get(k) != v}
        if wanted:
            informer = self._hub.informers[subject.key.kind]
            version = subject.obj["metadata"]["resourceVersion"]
            patch = {"metadata": {"labels": wanted, "resourceVersion": version}}
            try:
                patched = await self._hub.client.patch(informer.resource, *subject.key[1:], patch)
            except ApiError as error:
                if error.code != 422:
                    raise
                return [("INVALID_LABELS_WARNING", f"spec.labels: {error.message}")]
            informer.remember(patched)
            subject.obj = patched
        status.managed_labels = sorted(spec.labels)
        return []


def _describe(subject: Sequence, assignment: Assignment, warnings: list[tuple[str, str]]) -> None:
    status, spec, (_, namespace, name) = subject.status, assignment.spec, subject.key
    project, id = spec.project or namespace, spec.rollout_sequence_id or name
    status.name = f"projects/{project}/locations/global/rolloutSequences/{id}"
    status.effective_labels = subject.obj["metadata"].get("labels") or {}
    scope = {"rolloutCreationScope": {"upgradeTypes": types_of(spec)}}
    status.effective_auto_upgrade_config = AutoUpgradeConfig.model_validate(scope)
    status.stages = [StageMembers(name=each) for each in spec.stage_names]
    for cluster, stage in assignment.placed:
        status.stages[stage].clusters.append(cluster.name)
        if cluster.reach is Reach.PROVISIONING:
            status.stages[stage].provisioning.append(cluster.name)
    status.ignored_clusters, status.unmatched_clusters = assignment.ignored, assignment.unmatched
    _set_state(subject, warnings)
    if subject.deleting:
        cure = "spec.deletionPolicy is PREVENT; set it to DELETE or ABANDON to let this object go"
        subject.conclude(Outcome(Phase.STALLED, "DeletionPrevented", cure))
    else:
        size = f"{len(assignment.placed)} clusters in {len(spec.stages)} stages"
        message = "; ".join([size, *(message for _, message in warnings)])
        subject.conclude(Outcome(Phase.READY, "Succeeded", message))


def _set_state(subject: Sequence, found: list[tuple[str, str]], *, failed: bool = False) -> None:
    last = subject.status.operational_state
    now = OperationalState(
        state="ERROR" if failed else "WARNING" if found else "ACTIVE",
        reasons=[reason for reason, _ in found],
        messages=[subject.reader.safe(message) for _, message in found],
        state_change_time=subject.now,
    )
    if last and last.state == now.state:
        now.state_change_time = last.state_change_time
    subject.status.operational_state = now
