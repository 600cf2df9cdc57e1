"""The Engine of ChartRelease, and of the kinds that wrap one chart."""

import re
import shlex
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sealane.api.deployable import Action, Run
from sealane.base.errors import TerminalError
from sealane.clusters.connections import Target
from sealane.clusters.drift_watches import DriftWatches
from sealane.clusters.inventory import pack, same_target, unpack
from sealane.clusters.options import ProviderOptions
from sealane.kinds.helm import flags
from sealane.kinds.helm.charts.resolver import Charts
from sealane.kinds.helm.cli import HELM
from sealane.kinds.helm.inputs import Context, RunResult, RunSpec, Variant
from sealane.kinds.helm.model import ChartReleaseStatus, Release, ReleaseStatus, ReleaseTarget
from sealane.kinds.helm.pinner import HelmPinner, files_content, source_of
from sealane.kinds.helm.plan import ReleasePlan
from sealane.kinds.helm.release.storage import DRIVERS
from sealane.kinds.helm.release.stored_release import resource_names
from sealane.kinds.helm.run import ReleaseRun
from sealane.kinds.helm.values import ValueSources
from sealane.reconciler.changes import Change
from sealane.reconciler.cluster_helpers import connect, health_of, must_destroy
from sealane.reconciler.engine import (
    Engine,
    Health,
    Inputs,
    Lost,
    Output,
    Result,
    RunControl,
    Running,
)
from sealane.reconciler.engine_deps import EngineDeps
from sealane.reconciler.runs import cancel_unlock
from sealane.reconciler.runs.tool_process import ToolRuns

_MANAGED_BY_HELM = "app.kubernetes.io/managed-by=Helm"
_RELEASE_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,51}[a-z0-9])?")
_NAMESPACE = re.compile(r"([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?")


class HelmEngine(Engine[Any, ChartReleaseStatus, RunSpec]):
    def __init__(self, variant: Variant, deps: EngineDeps, workers: int) -> None:
        self.workers, self._variant, self._deps = workers, variant, deps
        self._connector, self._local_runs = deps.reconciler.connector, deps.reconciler.local_runs
        self._charts, self._values = deps.shared(_shared_charts), ValueSources()
        self._drift_watches = DriftWatches(deps.mgr)
        self._tool_runs = ToolRuns(HELM, self._local_runs, deps.processes)
        self.pinner = HelmPinner(variant, deps, self._charts, self._values)

    async def inputs(self, ctx: Context) -> Inputs[RunSpec]:
        spec, reader, spec_path = ctx.spec, ctx.reader, self._variant.field
        release = self._variant.release(spec)
        reader.redactor.add(release.repository_opts.password)
        if release.postrender and not self._deps.settings.trust_authors:
            raise TerminalError(
                f"{spec_path}.postrender: runs a command, so it needs --trust-authors"
            )
        _validate(release, spec_path)
        options, target = await connect(ctx, self._connector)
        record = self._release_target(ctx, release, options, target)
        artifact = await source_of(reader, spec, self._deps.sources)
        snapshot = artifact.snapshot if artifact else None
        values, referenced = await self._values.gather(reader, release, snapshot, spec_path)
        final = await self._variant.finish(ctx, release, values)
        chart = await self._charts.resolve(
            reader, release, snapshot, options, spec_path, bypass_cache=ctx.requested
        )
        notices = [*flags.without_effect(release, spec_path), *final.notices, *chart.notices]
        ctx.set_condition("Unsupported", "FieldsNotInForce", "; ".join(notices))
        awaits = not (spec.skip_await or release.skip_await)
        # These keys are part of stored fingerprints, so they cannot be renamed.
        content = {
            "target": record.dump(),
            **files_content(release, chart, snapshot, spec.watch_paths),
            "values": final.values,
            "reuseValues": flags.reuses_values(release),
            "flags": flags.rendering(release),
            "postrender": release.postrender,
            "skipAwait": not awaits,
            "account": spec.service_account_name,
        }
        plan_inputs = content | {"values": [referenced, list(final.referenced)], "watched": ""}
        plan_inputs["chart"] = "" if chart.in_source else chart.digest
        owner, first_run = self._connector.owner(ctx.key), ctx.status.target is None
        run_spec = RunSpec(
            owner, release, options, record, target, awaits, chart, final.values, first_run
        )
        content = {name: value for name, value in content.items() if value}
        return Inputs(run_spec, content, artifact, _lock_key(record), plan_inputs=plan_inputs)

    async def destroy_inputs(self, ctx: Context) -> Inputs[RunSpec] | None:
        spec, record = ctx.spec, ctx.status.target
        if not must_destroy(ctx) or record is None:
            return None
        release, owner = self._variant.release(spec), self._connector.owner(ctx.key)
        target = await self._connector.reconnect(ctx.reader, record, spec)
        options = target.options if target else ProviderOptions()
        awaits = not (spec.skip_await or release.skip_await)
        run_spec = RunSpec(owner, release, options, record, target, awaits)
        content = record.dump()
        return Inputs(run_spec, content, lock_key=_lock_key(record), plan_inputs=content)

    async def prepare(self, ctx: Context, inputs: Inputs[RunSpec]) -> Inputs[RunSpec]:
        if not inputs.repair:
            return inputs
        options = replace(inputs.run_spec.options, patch_force=True)
        return replace(inputs, run_spec=replace(inputs.run_spec, options=options, repair=True))

    async def plan(
        self, ctx: Context, inputs: Inputs[RunSpec], action: Action, control: RunControl
    ) -> Sequence[Change]:
        return await ReleasePlan(ctx, inputs.run_spec, self._deps, control).plan(action)

    async def drift(
        self, ctx: Context, inputs: Inputs[RunSpec], control: RunControl
    ) -> Sequence[Change]:
        return await ReleasePlan(ctx, inputs.run_spec, self._deps, control).drift()

    async def drift_signal(self, ctx: Context, inputs: Inputs[RunSpec]) -> Hashable:
        target, inventory = inputs.run_spec.target, unpack(ctx.status.inventory)
        return await self._drift_watches.signal(ctx.reader, target, inventory, _MANAGED_BY_HELM)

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
        ctx.status.target = inputs.run_spec.record
        if inputs.run_spec.chart:
            ctx.status.chart_digest = inputs.run_spec.chart.digest

    async def start(self, ctx: Context, inputs: Inputs[RunSpec], run: Run) -> None:
        self._local_runs.start(ctx, run.id, ReleaseRun(ctx, run, inputs.run_spec, self._deps))

    async def observe(self, ctx: Context, run: Run) -> Running | Result:
        self._deps.health.keep_watches_open(ctx.reader)
        self._drift_watches.keep_watches_open(ctx.reader)
        return await self._tool_runs.observe(run, ctx.status.processes)

    async def cancel(self, ctx: Context, run: Run) -> None:
        self._tool_runs.cancel(ctx, run, ctx.status.processes)

    def record_result(self, ctx: Context, run: Run, result: Result) -> None:
        status = ctx.status
        detail: RunResult | None = None if isinstance(result, Lost) else result.detail
        if detail is None:
            return
        status.processes = detail.processes
        cancel_unlock.set_obstructions(ctx, detail.obstructions)
        if detail.absent:
            status.target, detail.release, detail.inventory = None, ReleaseStatus(), {}
        for name, value in detail.release or ():
            setattr(status, name, value)
        if detail.inventory is not None:
            status.inventory = pack(detail.inventory)
            status.resource_names = resource_names(detail.inventory)

    async def health(self, ctx: Context, inputs: Inputs[RunSpec]) -> Health:
        await self._variant.observe(ctx, inputs.run_spec)
        inventory = unpack(ctx.status.inventory)
        return await health_of(
            ctx, self._deps.health, inputs.run_spec.target, inventory, _MANAGED_BY_HELM
        )

    def _release_target(
        self, ctx: Context, release: Release, options: ProviderOptions, target: Target | None
    ) -> ReleaseTarget:
        spec_path, name = self._variant.field, release.name or ctx.key.name
        if not _RELEASE_NAME.fullmatch(name):
            raise TerminalError(
                f"{spec_path}.name: give at most 53 lower-case letters, digits and hyphens"
            )
        driver = options.helm.driver or "secret"
        if driver not in DRIVERS:
            raise TerminalError(
                f"provider.helmReleaseSettings.driver: {driver} is not supported, since a stuck "
                "release could not be found or recovered there; use secret or configmap"
            )
        wanted = ReleaseTarget(
            **(dict(target.record) if target else {"directory": options.render_directory}),
            release=name,
            namespace=release.namespace or options.namespace or ctx.key.namespace,
            driver=driver,
        )
        if recorded := ctx.status.target:
            _refuse_move(recorded, wanted, spec_path)
        return wanted


def _shared_charts(deps: EngineDeps) -> Charts:
    env, trusts = deps.settings.env, deps.settings.trust_authors
    return Charts(deps.toolbox, deps.sources.cache, deps.mgr.clock, env, trust_authors=trusts)


def _validate(release: Release, spec_path: str) -> None:
    if not _NAMESPACE.fullmatch(release.namespace):
        raise TerminalError(
            f"{spec_path}.namespace: give at most 63 lower-case letters, digits and hyphens"
        )
    if "\0" in release.description:
        raise TerminalError(f"{spec_path}.description: remove the NUL character")
    try:
        if release.postrender and not shlex.split(release.postrender):
            raise TerminalError(f"{spec_path}.postrender: is blank; give a command, or remove it")
    except ValueError:
        raise TerminalError(f"{spec_path}.postrender: a quote or an escape is left open") from None


def _refuse_move(recorded: ReleaseTarget, wanted: ReleaseTarget, spec_path: str) -> None:
    """Refuse to move a release. Helm cannot, and uninstalling it would delete its data."""
    changes = {
        f"{spec_path}.name": recorded.release != wanted.release,
        f"{spec_path}.namespace": recorded.namespace != wanted.namespace,
        "provider.helmReleaseSettings.driver": recorded.driver != wanted.driver,
        "provider.renderYamlToDirectory": recorded.directory != wanted.directory,
        # A Cluster of the same name with a new identity was rebuilt, and gets a fresh install.
        "spec.clusterRef": not same_target(recorded, wanted) and recorded.cluster != wanted.cluster,
    }
    if field := next((name for name, changed in changes.items() if changed), None):
        raise TerminalError(
            f"{field}: the release {recorded.namespace}/{recorded.release} cannot move; put the "
            "old value back, or create another object and delete this one"
        )


def _lock_key(record: ReleaseTarget) -> str:
    return "\n".join((record.identity, record.directory, record.namespace, record.release))
