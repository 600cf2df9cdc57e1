"""The Engine of ChartRelease, and of the kinds that wrap one chart."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sealane.api.deployable import Action, Run
from sealane.api.view import is_current
from sealane.apply import earlier_targets, hooks
from sealane.apply.context import Desired, Marks
from sealane.apply.moves import MovingEngine
from sealane.base.errors import SealaneError, TerminalError
from sealane.clusters.connections import Target
from sealane.clusters.inventory import same_target
from sealane.clusters.options import ProviderOptions
from sealane.kinds.helm import checks
from sealane.kinds.helm.charts.resolver import Charts
from sealane.kinds.helm.handover import ReleaseHandover, heir_of
from sealane.kinds.helm.inputs import Context, RunSpec, Variant, helm_marks
from sealane.kinds.helm.model import Release, ReleaseTarget
from sealane.kinds.helm.pinner import HelmPinner, files_content, source_of
from sealane.kinds.helm.plan import ReleasePlan
from sealane.kinds.helm.release.history import History
from sealane.kinds.helm.revision import RevisionSource
from sealane.kinds.helm.run import ReleaseRun
from sealane.kinds.helm.steps import Uninstall
from sealane.kinds.helm.values import ValueSources
from sealane.reconciler.changes import Change
from sealane.reconciler.cluster_helpers import connect, must_destroy
from sealane.reconciler.engine import Health, Inputs, LaterUpdate, Newest, Output, RunControl
from sealane.reconciler.engine_deps import EngineDeps


class HelmEngine(MovingEngine[RunSpec]):
    def __init__(self, variant: Variant, deps: EngineDeps, workers: int) -> None:
        super().__init__(deps, workers)
        self._variant, self._engine_deps = variant, deps
        self._charts, self._values = deps.shared(_shared_charts), ValueSources()
        self.pinner = HelmPinner(variant, deps, self._charts, self._values)

    async def inputs(self, ctx: Context) -> Inputs[RunSpec]:
        spec, reader, spec_path, deps = ctx.spec, ctx.reader, self._variant.field, self._engine_deps
        # A suspended one only checks for drift, and must not look as if it had never rendered.
        if not (is_current(ctx.obj) or spec.suspend):
            # The spec changed, so mark the inventory as outdated for other owners.
            ctx.status.rendered_revision = ""
        release = self._variant.release(spec)
        reader.redactor.add(release.repository_opts.password)
        if release.postrender and not deps.settings.trust_authors:
            raise TerminalError(
                f"{spec_path}.postrender: runs a command, so it needs --trust-authors"
            )
        checks.validate(release, spec_path)
        options, target = await connect(ctx, self.deps.connector)
        record = checks.release_target(ctx, release, options, target, spec_path)
        artifact = await source_of(reader, spec, deps.sources)
        snapshot = artifact.snapshot if artifact else None
        values, referenced = await self._values.gather(reader, release, snapshot, spec_path)
        final = await self._variant.finish(ctx, release, values)
        chart = await self._charts.resolve(
            reader, release, snapshot, options, spec_path, bypass_cache=ctx.requested
        )
        notices = [*checks.without_effect(release, spec_path), *final.notices, *chart.notices]
        ctx.set_condition("Unsupported", "FieldsNotInForce", "; ".join(notices))
        run_spec = self._run_spec(ctx, release, options, record, target)
        revision = artifact.revision if artifact else ""
        run_spec = replace(run_spec, chart=chart, values=final.values, revision=revision)
        # These keys and words are part of stored fingerprints, so they cannot be renamed.
        flags = {
            "--no-hooks": release.disable_webhooks,
            "--skip-crds": release.crd_policy == "Skip",
        }
        flags |= {"--create-crds": release.crd_policy == "Create", "--test": release.test}
        content = {
            "target": record.dump(),
            **files_content(release, chart, snapshot, spec.watch_paths),
            "values": final.values,
            "reuseValues": release.reuses_values,
            "flags": [flag for flag, is_set in flags.items() if is_set],
            "postrender": release.postrender,
            "skipAwait": not run_spec.awaits,
            "account": spec.service_account_name,
        }
        plan_inputs = content | {"values": [referenced, list(final.referenced)], "watched": ""}
        plan_inputs["chart"] = "" if chart.in_source else chart.digest
        content = {name: value for name, value in content.items() if value}
        return Inputs(run_spec, content, artifact, _lock_key(record), plan_inputs=plan_inputs)

    async def destroy_inputs(self, ctx: Context) -> Inputs[RunSpec] | None:
        record = ctx.status.target
        if not must_destroy(ctx) or record is None:
            return None
        connector = self.deps.connector
        if checks.may_exist(ctx.status):
            return self.destroy_on(ctx, await connector.reconnect(ctx.reader, record, ctx.spec))
        with contextlib.suppress(SealaneError):  # A sibling may have handed the release over.
            if target := await connector.reconnect(ctx.reader, record, ctx.spec):
                inputs = self.destroy_on(ctx, target)
                if (await History.load(ctx, inputs.run_spec)).is_ours:
                    return inputs
        return None

    def destroy_on(self, ctx: Context, target: Target | None) -> Inputs[RunSpec]:
        record = ctx.status.target
        assert record
        options = target.options if target else ProviderOptions()
        run_spec = self._run_spec(ctx, self._variant.release(ctx.spec), options, record, target)
        content = record.dump()
        return Inputs(run_spec, content, lock_key=_lock_key(record), plan_inputs=content)

    def _run_spec(
        self,
        ctx: Context,
        release: Release,
        options: ProviderOptions,
        record: ReleaseTarget,
        target: Target | None,
    ) -> RunSpec:
        return RunSpec(
            owner=self.deps.connector.owner(ctx.key),
            options=options,
            record=record,
            target=target,
            awaits=not (ctx.spec.skip_await or release.skip_await),
            marks=Marks() if record.directory else helm_marks(record),
            release=release,
        )

    async def takes_over(self, ctx: Context, inputs: Inputs[RunSpec]) -> bool:
        """Read nothing before an ordinary run, which stops if it finds someone else's release."""
        status, run_spec = ctx.status, inputs.run_spec
        installed = (
            status.revision and status.target and same_target(status.target, run_spec.record)
        )
        adopts_objects = run_spec.options.upsert_existing_objects and not installed
        retries = status.last_run and status.last_run.result != "Succeeded"
        if not (run_spec.target and (adopts_objects or retries)):
            return False
        history = await History.load(ctx, run_spec)
        return await history.is_taken_over() or (adopts_objects and not history.latest)

    async def prepare(self, ctx: Context, inputs: Inputs[RunSpec]) -> Inputs[RunSpec]:
        """Render nothing yet. A template can take long, and only a run or a plan can be stopped."""
        run_spec, restore = inputs.run_spec, inputs.restore
        if run_spec.chart is None:
            return replace(inputs, run_spec=self._for_destroy(self.context_of(ctx, inputs), inputs))
        moves = checks.may_exist(ctx.status) and await earlier_targets.is_move(
            ctx, self.deps.connector, run_spec.record
        )
        gated = bool(inputs.guard) or ctx.approval != "Never"
        run_spec = replace(run_spec, moves=moves, gated=gated)
        if restore and run_spec.target:  # A release that is gone is installed again.
            restore = (await History.load(ctx, run_spec)).last_applied is not None
        hashed = self._hash(inputs)
        run_spec = replace(run_spec, restore=restore, repair=inputs.repair, inputs_hash=hashed)
        return replace(inputs, run_spec=run_spec, restore=restore)

    def _for_destroy(self, ctx: Context, inputs: Inputs[RunSpec]) -> RunSpec:
        run_spec = inputs.run_spec
        if heir := heir_of(ctx, run_spec, self.deps):
            return replace(run_spec, heir=heir)
        if self.is_replaced(ctx, inputs):
            no_hooks = run_spec.release.model_copy(update={"disable_webhooks": True})
            return replace(run_spec, release=no_hooks)
        return run_spec

    def rendered_revision(self, inputs: Inputs[RunSpec]) -> str:
        return inputs.revision or self._hash(inputs)

    def _hash(self, inputs: Inputs[RunSpec]) -> str:
        return self.deps.fingerprints.of(
            inputs.run_spec.owner.annotation, inputs.fingerprint_inputs
        )

    async def wanted(self, ctx: Context, inputs: Inputs[RunSpec]) -> Desired:
        source = RevisionSource(ctx, inputs.run_spec, self._engine_deps, RunControl())
        await source.read_history()
        return await source.desired(source.stored or await source.render())

    async def plan(
        self, ctx: Context, inputs: Inputs[RunSpec], action: Action, control: RunControl
    ) -> Sequence[Change]:
        plan = ReleasePlan(
            self.context_of(ctx, inputs), inputs.run_spec, self._engine_deps, control
        )
        return await (plan.apply() if action == "Apply" else plan.uninstall())

    async def drift(
        self, ctx: Context, inputs: Inputs[RunSpec], control: RunControl
    ) -> Sequence[Change]:
        plan = ReleasePlan(ctx, inputs.run_spec, self._engine_deps, control)
        return await plan.drift_of_release(changed_only=inputs.changed_only)

    async def later_update(
        self,
        ctx: Context,
        inputs: Inputs[RunSpec],
        control: RunControl,
        drift: Sequence[Change] | None,
        newest: Newest | None,
    ) -> LaterUpdate | None:
        run_spec, record = inputs.run_spec, ctx.status.target
        unmoved = run_spec.target and record and same_target(record, run_spec.record)
        if not unmoved or not (drift is None or drift or newest):
            return None
        if not (later := await (await History.load(ctx, run_spec)).unrecorded_revision()):
            return None
        release = f"release {run_spec.record.release}"
        return LaterUpdate(release, f"it made revision {later.number} of the {release}", ours=True)

    def outputs(self, ctx: Context) -> Mapping[str, Output]:
        status = ctx.status
        values = {
            "name": status.name or (status.target.release if status.target else ""),
            "namespace": status.namespace or (status.target.namespace if status.target else ""),
            "chart": status.chart,
            "version": status.version,
            "appVersion": status.app_version,
            **self._variant.outputs(ctx),
        }
        return {name: Output(value) for name, value in values.items()}

    def record_target(self, ctx: Context, inputs: Inputs[RunSpec], run: Run) -> None:
        """Record the release. The run records its inventory, once it has rendered the chart."""
        status, run_spec = ctx.status, inputs.run_spec
        if run.left_behind:
            return
        hooks.begin(status, run)
        if status.target and run_spec.moves:
            earlier_targets.leave(ctx, status.target, status.inventory)
        if status.target and not same_target(status.target, run_spec.record):
            status.inventory, status.revision = [], 0
        status.inventory = [*earlier_targets.resume(status, run_spec.record), *status.inventory]
        status.target = run_spec.record
        if run_spec.chart and not run_spec.restore:
            status.chart_digest, status.rendered_revision = run_spec.chart.digest, ""

    async def start(self, ctx: Context, inputs: Inputs[RunSpec], run: Run) -> None:
        checked = inputs.guard == "TakeOver" or bool(inputs.plan and inputs.plan.approved)
        run_spec = replace(inputs.run_spec, plan=inputs.plan, may_adopt=checked)
        destroy = ReleaseHandover if run_spec.heir else Uninstall
        kind = ReleaseRun if run.action == "Apply" else destroy
        work = kind(self.context_of(ctx, inputs, run), run, run_spec, self._engine_deps)
        self.local_runs.start(ctx, run.id, work)

    async def health(self, ctx: Context, inputs: Inputs[RunSpec]) -> Health:
        await self._variant.observe(ctx, inputs.run_spec)
        return await super().health(ctx, inputs)


def _shared_charts(deps: EngineDeps) -> Charts:
    env, trusts = deps.settings.env, deps.settings.trust_authors
    return Charts(deps.toolbox, deps.sources.cache, deps.mgr.clock, env, trust_authors=trusts)


def _lock_key(record: ReleaseTarget) -> str:
    return "\n".join((record.identity, record.directory, record.namespace, record.release))
