"""The Engine of ManifestSet."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sealane.api.deployable import Action, Run
from sealane.api.targeted import ClusterTarget
from sealane.api.view import is_current
from sealane.apply import annotations, earlier_targets, later_runs, object_diff
from sealane.apply.context import Desired
from sealane.apply.hooks import begin
from sealane.apply.ignored import parse_rules
from sealane.apply.moves import MovingEngine
from sealane.base.errors import SealaneError, TerminalError
from sealane.clusters.connections import Target
from sealane.clusters.inventory import ObjectId, same_target, written
from sealane.clusters.options import ProviderOptions
from sealane.clusters.ownership import owner_of
from sealane.kinds.manifests import hooks
from sealane.kinds.manifests.delete_hooks import SKIP_ANNOTATION, DeleteHooks
from sealane.kinds.manifests.inputs import Context, RunSpec
from sealane.kinds.manifests.pinner import ManifestPinner
from sealane.kinds.manifests.plan import ManifestSetPlan
from sealane.kinds.manifests.render.renderer import Renderer, resolve_build_inputs
from sealane.kinds.manifests.renderings import Renderings
from sealane.kinds.manifests.run import ManifestSetRun
from sealane.reconciler.changes import Change
from sealane.reconciler.cluster_helpers import connect, must_destroy
from sealane.reconciler.engine import (
    Inputs,
    LaterUpdate,
    Newest,
    Output,
    Result,
    RunControl,
    Succeeded,
)
from sealane.reconciler.engine_deps import EngineDeps

_RECREATED_UNFORCED = (("", "ConfigMap"), ("", "Secret"), ("batch", "Job"))


class ManifestEngine(MovingEngine[RunSpec]):
    def __init__(self, deps: EngineDeps, workers: int) -> None:
        super().__init__(deps, workers)
        self._sources, self._fingerprints = deps.sources, deps.reconciler.fingerprints
        self._renderer = Renderer(deps.toolbox, deps.sources.cache, deps.settings.env)
        self._renderings = Renderings(deps, self._renderer)
        self.pinner = ManifestPinner(deps.sources, self._renderer)

    async def inputs(self, ctx: Context) -> Inputs[RunSpec]:
        spec, reader = ctx.spec, ctx.reader
        # A suspended one only checks for drift, and must not look as if it had never rendered.
        if not (is_current(ctx.obj) or spec.suspend):
            # The spec changed, so mark the inventory as outdated for other ManifestSets.
            ctx.status.rendered_revision = ""
        desired = Desired(ignore=parse_rules(spec.ignore), force=spec.force)
        options, target = await connect(ctx, self.deps.connector)
        record = target.record if target else ClusterTarget(directory=options.render_directory)
        artifact = await self._sources.fetch_ref(reader, spec.source_ref, spec.pinned_revision)
        build = await resolve_build_inputs(reader, spec, artifact.snapshot)
        # These keys are part of stored fingerprints, so they cannot be renamed.
        content = {
            "recipe": await self._renderer.fingerprint_inputs(build, spec.watch_paths),
            "target": record.dump(),
            "namespace": target.namespace if target else options.namespace,
            "account": spec.service_account_name,
            "options": _options_that_change_objects(options),
            "ignore": spec.ignore,
            "skipAwait": spec.skip_await,
        }
        run_spec = RunSpec(
            owner=self.deps.connector.owner(ctx.key),
            options=options,
            record=record,
            target=target,
            awaits=not spec.skip_await,
            prunes=spec.prune,
            desired=desired,
            spec=spec,
            build=build,
        )
        content = {name: value for name, value in content.items() if value}
        plan_inputs = content | {"recipe": build.variables}
        return Inputs(run_spec, content, artifact, plan_inputs=plan_inputs)

    async def takes_over(self, ctx: Context, inputs: Inputs[RunSpec]) -> bool:
        """Return whether the run adopts an object that it might have to recreate."""
        target = inputs.run_spec.target
        if not (target and target.options.upsert_existing_objects):
            return False
        desired, found = await self.wanted(ctx, inputs), list[ObjectId]()
        apply_ctx = inputs.run_spec.context(self.deps, target, RunControl())

        async def check(id: ObjectId) -> None:
            obj = desired.objects[id]
            forced = desired.force or annotations.forces_recreation(obj)
            if not found and (forced or id[:2] in _RECREATED_UNFORCED):
                _, live = await object_diff.find(target, id, obj["apiVersion"])
                if live and not apply_ctx.others.cached(owner_of(live)):
                    found.append(id)

        # After a lost run, the inventory also lists objects that were never written.
        lost = ctx.status.last_run and ctx.status.last_run.result == "Lost"
        await apply_ctx.for_each(sorted(desired.objects if lost else desired.new), check)
        return bool(found)

    async def prepare(self, ctx: Context, inputs: Inputs[RunSpec]) -> Inputs[RunSpec]:
        run_spec, owner, status = inputs.run_spec, inputs.run_spec.owner, ctx.status
        if run_spec.build is None:
            replaced = self.is_replaced(self.context_of(ctx, inputs), inputs)
            return (
                replace(inputs, run_spec=replace(run_spec, delete_hooks={})) if replaced else inputs
            )
        target, record = run_spec.target, run_spec.record
        (objects, places), source = await self._renderings.get(ctx, inputs)
        if not (objects or ctx.spec.allow_empty or inputs.restore):
            raise TerminalError(
                f"spec.path: {ctx.spec.path or 'the source'} has no objects at {inputs.revision}; "
                "set spec.allowEmpty if everything is meant to be pruned",
                reason="BuildFailed",
            )
        origins = {id: f"{place} at {source.revision}" for id, place in places.items()}
        if target:  # In render mode, hooks are files like any other.
            objects, found = hooks.split(objects, origins)
            stored = DeleteHooks(self._fingerprints, owner).encrypt(found.hooks)
            run_spec = replace(run_spec, hooks=found, stored_delete_hooks=stored)
        returned_to = [each for each in status.retired if same_target(each.target, record)]
        previous = [entry for each in returned_to for entry in each.inventory]
        previous += earlier_targets.inventory_on(status, record)
        moves = await earlier_targets.is_move(ctx, self.deps.connector, record)
        new = objects.keys() - written(previous if moves else [*status.inventory, *previous])
        # The whole inventory is known to be ours only after a success on this same cluster.
        all_ours = status.applied and status.target and same_target(status.target, record)
        known_owned = objects.keys() - new if inputs.repair and all_ours else set()
        desired = replace(
            run_spec.desired,
            objects=objects,
            new=new,
            repair=inputs.repair,
            known_owned=known_owned,
            origins=origins,
        )
        run_spec = replace(
            run_spec, desired=desired, restore=inputs.restore, source=source, moves=moves
        )
        # Try it on a copy, to fail now if the inventory would not fit in status.
        run_spec.record_inventory(status.model_copy())
        return replace(inputs, run_spec=run_spec)

    async def plan(
        self, ctx: Context, inputs: Inputs[RunSpec], action: Action, control: RunControl
    ) -> Sequence[Change]:
        ctx = self.context_of(ctx, inputs)
        return await ManifestSetPlan(ctx, inputs.run_spec, self.deps, control).plan(action)

    async def drift(
        self, ctx: Context, inputs: Inputs[RunSpec], control: RunControl
    ) -> Sequence[Change]:
        applied = await self.wanted(ctx, replace(inputs, restore=True))
        plan = ManifestSetPlan(ctx, inputs.run_spec, self.deps, control)
        return await plan.drift(applied, changed_only=inputs.changed_only)

    async def later_update(
        self,
        ctx: Context,
        inputs: Inputs[RunSpec],
        control: RunControl,
        drift: Sequence[Change] | None,
        newest: Newest | None,
    ) -> LaterUpdate | None:
        run_spec, objects = inputs.run_spec, None
        target, record = run_spec.target, ctx.status.target
        if not (target and record and same_target(record, run_spec.record)):
            return None
        if drift is None:
            await self.drift_signal(ctx, inputs)
        if newest:
            with contextlib.suppress(SealaneError):  # What does not render was not deployed.
                objects = (await self.wanted(newest.ctx, newest.inputs)).objects
        apply_ctx = run_spec.context(self.deps, target, control)
        found = await later_runs.evidence(ctx, apply_ctx, drift, objects)
        return LaterUpdate("its objects", found, ours=True) if found else None

    def outputs(self, ctx: Context) -> Mapping[str, Output]:
        status = ctx.status
        cluster = status.target.cluster if status.target else ""
        return {"revision": Output(status.last_applied_revision), "cluster": Output(cluster)}

    async def destroy_inputs(self, ctx: Context) -> Inputs[RunSpec] | None:
        spec, status, connector = ctx.spec, ctx.status, self.deps.connector
        left = status.inventory or status.retired or status.hook_objects or status.generated_hooks
        if not must_destroy(ctx) or not status.target or not (left or status.delete_hooks):
            return None
        return self.destroy_on(ctx, await connector.reconnect(ctx.reader, status.target, spec))

    def destroy_on(self, ctx: Context, target: Target | None) -> Inputs[RunSpec]:
        spec, status, connector = ctx.spec, ctx.status, self.deps.connector
        record = status.target
        assert record
        options = target.options if target else ProviderOptions()
        owner, skips = connector.owner(ctx.key), ctx.annotation(SKIP_ANNOTATION) == "true"
        stored = status.delete_hooks if target and not skips else {}
        run_spec = RunSpec(
            delete_hooks=DeleteHooks(self._fingerprints, owner).decrypt(stored),
            owner=owner,
            options=options,
            record=record,
            target=target,
            awaits=not spec.skip_await,
            spec=spec,
        )
        return Inputs(run_spec, record.dump(), plan_inputs=record.dump())

    def record_target(self, ctx: Context, inputs: Inputs[RunSpec], run: Run) -> None:
        if run.left_behind:
            return
        begin(ctx.status, run)
        if run.action == "Apply":
            inputs.run_spec.record_inventory(ctx.status)
            ctx.status.rendered_revision = run.revision
            ctx.status.rendered_from = inputs.run_spec.source if ctx.spec.watch_paths else None

    async def start(self, ctx: Context, inputs: Inputs[RunSpec], run: Run) -> None:
        async def outdated() -> bool:
            return bool((await self.inputs(ctx)).fingerprint_inputs != inputs.fingerprint_inputs)

        run_spec = replace(inputs.run_spec, plan=inputs.plan)
        work = ManifestSetRun(self.context_of(ctx, inputs, run), run, run_spec, self.deps, outdated)
        self.local_runs.start(ctx, run.id, work)

    def record_result(self, ctx: Context, run: Run, result: Result) -> None:
        super().record_result(ctx, run, result)
        if isinstance(result, Succeeded) and not run.left_behind:
            # The run has deleted all that it may from the earlier targets.
            for each in ctx.status.retired:
                if written(each.inventory):
                    earlier_targets.leave(ctx, each.target, each.inventory)
            ctx.status.retired = []


def _options_that_change_objects(options: ProviderOptions) -> list[str]:
    changed = {
        "clientSideApply": not options.server_side_apply,
        "fixedConfigMaps": not options.config_map_mutable,
        "fixedSecrets": not options.secret_mutable,
    }
    return [name for name, is_set in changed.items() if is_set]
