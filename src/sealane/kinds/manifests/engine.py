"""The Engine of ManifestSet."""

import contextlib
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from sealane.api.deployable import Action, Run
from sealane.api.targeted import ClusterTarget
from sealane.api.view import is_current
from sealane.apply import order
from sealane.apply.ignored import parse_rules
from sealane.apply.ownership import Neighbours
from sealane.base.errors import SealaneError, TerminalError, TransientError
from sealane.clusters import normalize
from sealane.clusters.drift_watch import DriftWatches
from sealane.clusters.health import HealthWatches
from sealane.clusters.inventory import pack, same_place, unpack
from sealane.clusters.options import Options
from sealane.clusters.ownership import Owner, marked
from sealane.kinds.manifests.inputs import Context, RunResult, RunSpec
from sealane.kinds.manifests.model import ManifestSetSpec, ManifestSetStatus
from sealane.kinds.manifests.pinner import ManifestPinner
from sealane.kinds.manifests.plan import SetPlan
from sealane.kinds.manifests.prune_index import Siblings
from sealane.kinds.manifests.render.renderer import Renderer, resolve_recipe
from sealane.kinds.manifests.run import Deps, SetRun
from sealane.kinds.manifests.status import check_fit, ever_written, note_wanted, record_wanted
from sealane.kube.documents import Document
from sealane.kube.readiness import check_annotations
from sealane.reconciler.changes import Change
from sealane.reconciler.cluster_engine import connect, health_of, must_destroy
from sealane.reconciler.deps import ReconcilerDeps
from sealane.reconciler.engine import (
    Engine,
    Health,
    Inputs,
    Lost,
    Outdated,
    Output,
    Result,
    RunControl,
    Running,
)
from sealane.sources.resolver import Sources

_WARNINGS_SHOWN = 5


class ManifestEngine(Engine[ManifestSetSpec, ManifestSetStatus, RunSpec]):
    def __init__(
        self,
        shared: ReconcilerDeps,
        sources: Sources,
        health: HealthWatches,
        renderer: Renderer,
        workers: int,
    ) -> None:
        self.workers = workers
        self.pinner = ManifestPinner(sources, renderer)
        self._shared, self._sources, self._renderer = shared, sources, renderer
        self._services = Deps(shared.targets, health, Siblings(shared.mgr))
        self._contents = DriftWatches(shared.mgr)

    async def inputs(self, ctx: Context) -> Inputs[RunSpec]:
        spec, reader = ctx.spec, ctx.reader
        if not is_current(ctx.obj):
            # Siblings must not take what an earlier spec rendered for what this one wants.
            ctx.status.rendered_revision = ""
        rules = parse_rules(spec.ignore)
        options, target = await connect(ctx, self._services.targets)
        record = target.record if target else ClusterTarget(directory=options.render_directory)
        artifact = await self._sources.referenced(reader, spec.source_ref, spec.pinned_revision)
        recipe = await resolve_recipe(reader, spec, artifact.snapshot)
        content = {
            "recipe": await self._renderer.content(recipe, spec.watch_paths),
            "target": record.dump(),
            "namespace": target.namespace if target else options.namespace,
            "account": spec.service_account_name,
            "options": _options_that_change_objects(options),
            "ignore": spec.ignore,
            "skipAwait": spec.skip_await,
        }
        work = RunSpec(spec, options, record, target, recipe, rules)
        content = {name: value for name, value in content.items() if value}
        return Inputs(work, content, artifact, plan_inputs=content | {"recipe": recipe.variables})

    async def prepare(self, ctx: Context, inputs: Inputs[RunSpec]) -> Inputs[RunSpec]:
        """Every document is read and checked here, so a bad revision changes nothing at all."""
        work, owner = inputs.work, self._owner(ctx)
        if work.recipe is None:
            return inputs
        documents = await self._renderer.render(work.recipe, ctx.reader.redactor)
        if not documents and not work.spec.allow_empty:
            raise TerminalError(
                f"spec.path: {work.spec.path or 'the source'} has no objects at {inputs.revision}; "
                "set spec.allowEmpty if everything is meant to be pruned",
                reason="BuildFailed",
            )
        namespace = work.target.namespace if work.target else work.options.namespace
        generates = work.target and not work.options.server_side_apply
        objects = await normalize.place(
            documents,
            namespace,
            partial(self._is_namespaced, ctx, work),
            owner.mark if generates else None,
        )
        for obj in objects.values():
            check_annotations(obj)
        order.waves(objects)
        normalize.mask_secrets(objects, ctx.reader.redactor)
        mutable = {
            "ConfigMap": work.options.config_map_mutable,
            "Secret": work.options.secret_mutable,
        }
        if fixed := {kind for kind, can_change in mutable.items() if not can_change}:
            normalize.tie_workloads(
                objects, fixed, partial(self._shared.fingerprints.of, owner.mark)
            )
        objects = {id: marked(obj, owner) for id, obj in objects.items()}
        check_fit(ctx.status, work.record, objects)
        new = objects.keys() - ever_written(ctx.status)
        # Only after a success on this very cluster is all of the inventory known to be ours.
        status = ctx.status
        sure = status.applied and status.target and same_place(status.target, work.record)
        reclaimed = objects.keys() - new if inputs.repair and sure else set()
        work = replace(work, objects=objects, new=new, repair=inputs.repair, reclaimed=reclaimed)
        return replace(inputs, work=work)

    async def plan(
        self, ctx: Context, inputs: Inputs[RunSpec], action: Action, control: RunControl
    ) -> Sequence[Change]:
        owner = self._owner(ctx)
        return await SetPlan(ctx, inputs.work, owner, self._services, control).plan(action)

    async def drift(
        self, ctx: Context, inputs: Inputs[RunSpec], control: RunControl
    ) -> Sequence[Change]:
        work = (await self.prepare(ctx, inputs)).work
        return await SetPlan(ctx, work, self._owner(ctx), self._services, control).drift()

    async def drift_signal(self, ctx: Context, inputs: Inputs[RunSpec]) -> Hashable:
        inventory, selector = unpack(ctx.status.inventory), self._owner(ctx).selector
        return await self._contents.signal(ctx.reader, inputs.work.target, inventory, selector)

    def outputs(self, ctx: Context) -> Mapping[str, Output]:
        status = ctx.status
        cluster = status.target.cluster if status.target else ""
        return {"revision": Output(status.last_applied_revision), "cluster": Output(cluster)}

    async def while_waiting(self, ctx: Context, inputs: Inputs[RunSpec]) -> None:
        """The dependency may need an object that this set gives up, and would wait for ever."""
        status = ctx.status
        stays = status.target and same_place(status.target, inputs.work.record)
        if stays and status.rendered_revision != inputs.revision:
            with contextlib.suppress(SealaneError):  # The run itself will report it.
                note_wanted(status, (await self.prepare(ctx, inputs)).work.objects)
                status.rendered_revision = inputs.revision

    async def destroy_inputs(self, ctx: Context) -> Inputs[RunSpec] | None:
        spec, status, targets = ctx.spec, ctx.status, self._services.targets
        if not must_destroy(ctx) or not status.target or not (status.inventory or status.retired):
            return None
        record = status.target
        target = None if record.directory else await targets.reconnect(ctx.reader, record, spec)
        work = RunSpec(spec, target.options if target else Options(), record, target)
        return Inputs(work, record.dump(), plan_inputs=record.dump())

    def record_target(self, ctx: Context, inputs: Inputs[RunSpec], run: Run) -> None:
        work = inputs.work
        if run.action == "Apply":
            awaits = work.target is not None and not work.spec.skip_await
            record_wanted(ctx.status, work.record, work.objects, awaits=awaits)
            ctx.status.rendered_revision = run.revision

    async def start(self, ctx: Context, inputs: Inputs[RunSpec], run: Run) -> None:
        work = SetRun(ctx, run, inputs.work, self._owner(ctx), self._services)
        self._shared.local_runs.start(ctx, run.id, work)

    async def observe(self, ctx: Context, run: Run) -> Running | Result:
        self._services.health.keep(ctx.reader)
        self._contents.keep(ctx.reader)
        return self._shared.local_runs.observe(run.id) or Lost()

    async def cancel(self, ctx: Context, run: Run) -> None:
        self._shared.local_runs.cancel(run.id)

    def record_result(self, ctx: Context, run: Run, result: Result) -> None:
        findings: RunResult | None = None if isinstance(result, Lost) else result.detail
        if findings:
            ctx.status.inventory, ctx.status.retired = (
                pack(findings.inventory),
                findings.retired,
            )
            warnings = list(dict.fromkeys(findings.warnings))[:_WARNINGS_SHOWN]
            ctx.set_condition("Warnings", "LastRun", "; ".join(warnings))
            for warning in warnings:
                ctx.event("Warning", warning, warning=True)

    async def health(self, ctx: Context, inputs: Inputs[RunSpec]) -> Health:
        target, owner = inputs.work.target, self._owner(ctx)
        ctx.status.rendered_revision = inputs.revision
        inventory = unpack(ctx.status.inventory)
        stale, waits = [id for id, item in inventory.items() if item.stale], ""
        if stale and target:
            neighbours = Neighbours(ctx.mgr, ctx.obj, owner, target.record.identity)
            blocker = neighbours.prune_blocker(self._services.siblings, inputs.revision, stale)
            if blocker is None or not ctx.spec.prune:
                return Outdated("pruning what had to wait", routine=True)
            ctx.reader.track(blocker)
            waits = (
                f"{stale[0]}{f' and {len(stale) - 1} more' if stale[1:] else ''} may have moved to "
                f"{blocker}, so pruning waits until that has applied {inputs.revision}"
            )
        ctx.set_condition("PrunePending", "WaitingForSibling", waits)
        return await health_of(ctx, self._services.health, target, inventory, owner.selector)

    def _owner(self, ctx: Context) -> Owner:
        return Owner(self._services.targets.hub_name, ctx.key)

    async def _is_namespaced(self, ctx: Context, work: RunSpec, document: Document) -> bool:
        body = document.body
        discovery = work.target.discovery if work.target else ctx.mgr.discovery
        if resource := await discovery.resource(body["apiVersion"], body["kind"]):
            return resource.namespaced
        if work.target is None:
            message = f"the scope of {body['kind']} is unknown, so it is given no namespace"
            ctx.event("Warning", message, warning=True)
            return bool(body["metadata"].get("namespace"))
        raise TransientError(
            f"{normalize.where(document)}: the cluster has no kind {body['kind']} in "
            f"{body['apiVersion']}; install its CRD, or correct the manifest",
            reason="UnknownKind",
        )


def _options_that_change_objects(options: Options) -> list[str]:
    changed = {
        "clientSideApply": not options.server_side_apply,
        "fixedConfigMaps": not options.config_map_mutable,
        "fixedSecrets": not options.secret_mutable,
    }
    return [name for name, is_set in changed.items() if is_set]
