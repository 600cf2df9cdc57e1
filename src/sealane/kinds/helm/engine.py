"""The Engine of ChartRelease, and of the kinds that wrap one chart."""

import re
import shlex
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from sealane.api.deployable import Action, Run
from sealane.base.errors import TerminalError
from sealane.clusters.connections import Target
from sealane.clusters.drift_watch import ContentWatches
from sealane.clusters.health import HealthWatches
from sealane.clusters.inventory import pack, same_place, unpack
from sealane.clusters.options import Options
from sealane.kinds.helm import flags
from sealane.kinds.helm.charts.resolver import Charts
from sealane.kinds.helm.model import ChartReleaseStatus, Release, ReleaseStatus, ReleaseTarget
from sealane.kinds.helm.pinner import HelmFreezer, files_content, source_of
from sealane.kinds.helm.plan import ReleasePlan
from sealane.kinds.helm.release.storage import DRIVERS
from sealane.kinds.helm.release.stored_release import resource_names
from sealane.kinds.helm.run import ReleaseRun
from sealane.kinds.helm.session import Services
from sealane.kinds.helm.values import ValueSources
from sealane.kinds.helm.variants import Flavour
from sealane.kinds.helm.work import Findings, Subject, Work
from sealane.reconciler import cancel_unlock
from sealane.reconciler.changes import Change
from sealane.reconciler.cluster_engine import connect, health_of, must_destroy
from sealane.reconciler.deps import Shared
from sealane.reconciler.engine import (
    Engine,
    Health,
    Inputs,
    Lost,
    Output,
    Profile,
    Result,
    RunControl,
    Running,
)
from sealane.sources.resolver import Sources

_HELMS_OBJECTS = "app.kubernetes.io/managed-by=Helm"
_RELEASE_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,51}[a-z0-9])?")
_NAMESPACE = re.compile(r"([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?")


class HelmEngine(Engine[Any, ChartReleaseStatus, Work]):
    def __init__(
        self,
        flavour: Flavour,
        shared: Shared,
        sources: Sources,
        charts: Charts,
        health: HealthWatches,
        services: Services,
        workers: int,
    ) -> None:
        kind = flavour.kind
        self.profile: Profile[Any, Any] = Profile(
            kind, flavour.spec, flavour.status, kind.kind.lower(), workers
        )
        self._flavour, self._shared, self._sources, self._charts = flavour, shared, sources, charts
        self._health, self._services = health, services
        self._values, self._contents = ValueSources(), ContentWatches(shared.hub)
        self.freezer = HelmFreezer(flavour, sources, charts, self._values, shared.targets)

    async def inputs(self, subject: Subject) -> Inputs[Work]:
        spec, reader, at = subject.spec, subject.reader, self._flavour.field
        release = self._flavour.release(spec)
        reader.redactor.add(release.repository_opts.password)
        if release.postrender and not self._services.trust_authors:
            raise TerminalError(f"{at}.postrender: runs a command, so it needs --trust-authors")
        _check_texts(release, at)
        options, target = await connect(subject, self._shared.targets)
        record = self._where(subject, release, options, target)
        artifact = await source_of(reader, spec, self._sources)
        snapshot = artifact.snapshot if artifact else None
        gathered, referenced = await self._values.gather(reader, release, snapshot, at)
        finished = await self._flavour.finish(subject, release, gathered)
        chart = await self._charts.resolve(
            reader, release, snapshot, options, at, afresh=subject.requested
        )
        notices = [*flags.without_effect(release, at), *finished.notices, *chart.notices]
        subject.flag("Unsupported", "FieldsNotInForce", "; ".join(notices))
        awaits = not (spec.skip_await or release.skip_await)
        content = {
            "target": record.dump(),
            **files_content(release, chart, snapshot, spec.watch_paths),
            "values": finished.values,
            "reuseValues": flags.reuses_values(release),
            "flags": flags.rendering(release),
            "postrender": release.postrender,
            "skipAwait": not awaits,
            "account": spec.service_account_name,
        }
        given = content | {"values": [referenced, list(finished.referenced)], "watched": ""}
        given["chart"] = "" if chart.in_source else chart.digest
        untouched = subject.status.target is None
        return Inputs(
            Work(release, options, record, target, awaits, chart, finished.values, untouched),
            {name: value for name, value in content.items() if value},
            artifact,
            _exclusive(record),
            given=given,
        )

    async def removal(self, subject: Subject) -> Inputs[Work] | None:
        spec, record = subject.spec, subject.status.target
        if not must_destroy(subject) or record is None:
            return None
        release, targets = self._flavour.release(spec), self._shared.targets
        target = None if record.directory else await targets.reconnect(subject.reader, record, spec)
        awaits = not (spec.skip_await or release.skip_await)
        work = Work(release, target.options if target else Options(), record, target, awaits)
        return Inputs(work, record.dump(), exclusive=_exclusive(record), given=record.dump())

    async def prepare(self, subject: Subject, inputs: Inputs[Work]) -> Inputs[Work]:
        if not inputs.repair:
            return inputs
        options = replace(inputs.work.options, patch_force=True)
        return replace(inputs, work=replace(inputs.work, options=options, repair=True))

    async def plan(
        self, subject: Subject, inputs: Inputs[Work], action: Action, control: RunControl
    ) -> Sequence[Change]:
        return await ReleasePlan(subject, inputs.work, self._services, control).plan(action)

    async def drift(
        self, subject: Subject, inputs: Inputs[Work], control: RunControl
    ) -> Sequence[Change]:
        return await ReleasePlan(subject, inputs.work, self._services, control).drift()

    async def drift_signal(self, subject: Subject, inputs: Inputs[Work]) -> Hashable:
        target, inventory = inputs.work.target, unpack(subject.status.inventory)
        return await self._contents.signal(subject.reader, target, inventory, _HELMS_OBJECTS)

    def outputs(self, subject: Subject) -> Mapping[str, Output]:
        status = subject.status
        values = {
            "name": status.name or (status.target.release if status.target else ""),
            "namespace": status.namespace or (status.target.namespace if status.target else ""),
            "chart": status.chart,
            "version": status.version,
            "appVersion": status.app_version,
            **self._flavour.outputs(subject),
        }
        return {name: Output(value) for name, value in values.items()}

    def record(self, subject: Subject, inputs: Inputs[Work], run: Run) -> None:
        subject.status.target = inputs.work.record
        if inputs.work.chart:
            subject.status.chart_digest = inputs.work.chart.digest

    async def start(self, subject: Subject, inputs: Inputs[Work], run: Run) -> None:
        self._shared.local_runs.start(
            subject, run.id, ReleaseRun(subject, run, inputs.work, self._services)
        )

    async def observe(self, subject: Subject, run: Run) -> Running | Result:
        self._health.keep(subject.reader)
        self._contents.keep(subject.reader)
        if state := self._shared.local_runs.observe(run.id):
            return state
        return await self._services.processes.follow(subject.status.processes, run, "helm")

    async def cancel(self, subject: Subject, run: Run) -> None:
        local = self._shared.local_runs
        local.cancel(run.id)
        if not local.observe(run.id):
            cancel_unlock.give_up_on_orphans(subject, run, subject.status.processes, local.grace)

    def report(self, subject: Subject, run: Run, result: Result) -> None:
        status = subject.status
        findings: Findings | None = None if isinstance(result, Lost) else result.detail
        if findings is None:
            return
        status.processes = findings.processes
        cancel_unlock.publish(subject, findings.obstructions)
        if findings.absent:
            status.target, findings.release, findings.inventory = None, ReleaseStatus(), {}
        for name, value in findings.release or ():
            setattr(status, name, value)
        if findings.inventory is not None:
            status.inventory = pack(findings.inventory)
            status.resource_names = resource_names(findings.inventory)

    async def health(self, subject: Subject, inputs: Inputs[Work]) -> Health:
        await self._flavour.observe(subject, inputs.work)
        inventory = unpack(subject.status.inventory)
        return await health_of(subject, self._health, inputs.work.target, inventory, _HELMS_OBJECTS)

    def _where(
        self, subject: Subject, release: Release, options: Options, target: Target | None
    ) -> ReleaseTarget:
        at, name = self._flavour.field, release.name or subject.key.name
        if not _RELEASE_NAME.fullmatch(name):
            raise TerminalError(
                f"{at}.name: give at most 53 lower-case letters, digits and hyphens"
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
            namespace=release.namespace or options.namespace or subject.key.namespace,
            driver=driver,
        )
        if recorded := subject.status.target:
            _refuse_a_move(recorded, wanted, at)
        return wanted


def _check_texts(release: Release, at: str) -> None:
    if not _NAMESPACE.fullmatch(release.namespace):
        raise TerminalError(
            f"{at}.namespace: give at most 63 lower-case letters, digits and hyphens"
        )
    if "\0" in release.description:
        raise TerminalError(f"{at}.description: remove the NUL character")
    try:
        if release.postrender and not shlex.split(release.postrender):
            raise TerminalError(f"{at}.postrender: is blank; give a command, or remove it")
    except ValueError:
        raise TerminalError(f"{at}.postrender: a quote or an escape is left open") from None


def _refuse_a_move(recorded: ReleaseTarget, wanted: ReleaseTarget, at: str) -> None:
    """Helm cannot move a release, and uninstalling the old one would take its data along."""
    changes = {
        f"{at}.name": recorded.release != wanted.release,
        f"{at}.namespace": recorded.namespace != wanted.namespace,
        "provider.helmReleaseSettings.driver": recorded.driver != wanted.driver,
        "provider.renderYamlToDirectory": recorded.directory != wanted.directory,
        # The same Cluster with a new identity was rebuilt, and simply gets the release again.
        "spec.clusterRef": not same_place(recorded, wanted) and recorded.cluster != wanted.cluster,
    }
    if field := next((name for name, changed in changes.items() if changed), None):
        raise TerminalError(
            f"{field}: the release {recorded.namespace}/{recorded.release} cannot move; put the "
            "old value back, or create another object and delete this one"
        )


def _exclusive(record: ReleaseTarget) -> str:
    return "\n".join((record.identity, record.directory, record.namespace, record.release))
