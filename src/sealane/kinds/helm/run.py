"""One run of a release: get it out of any stuck state, then upgrade or uninstall it."""

import contextlib
from pathlib import Path

from sealane.api.deployable import Run, RunProcess
from sealane.base.errors import SealaneError
from sealane.base.files import write_private
from sealane.clusters import ownership
from sealane.clusters.connections import Target
from sealane.clusters.inventory import RESTARTABLE
from sealane.kinds.helm import flags
from sealane.kinds.helm.cli import Cli
from sealane.kinds.helm.inputs import Context, RunResult, RunSpec
from sealane.kinds.helm.model import ChartReleaseStatus
from sealane.kinds.helm.release import render_mode
from sealane.kinds.helm.release.decide import Owner, Step, before_uninstall, before_upgrade
from sealane.kinds.helm.release.drift import Cluster, is_server_side
from sealane.kinds.helm.release.ownership import Standing, label, run_mark
from sealane.kinds.helm.release.storage import OWNER_LABEL, RUN_LABEL, LatestRevision, Records
from sealane.kinds.helm.release.stored_release import release_inventory, release_status
from sealane.kinds.helm.session import Deps, helm
from sealane.kube import yaml
from sealane.reconciler.cancel_unlock import obstruction
from sealane.reconciler.context import UNLOCKED
from sealane.reconciler.engine import Failed, RunControl, Succeeded
from sealane.runtime.context import classify_error

RESTARTED_BY = "sealane.dev/restarted-by"
_KEPT_PROCESSES = 8


class ReleaseRun:
    def __init__(self, ctx: Context, run: Run, work: RunSpec, services: Deps) -> None:
        self._ctx, self._run, self._work, self._services = ctx, run, work, services
        self._owner = ownership.Owner(services.hub_name, ctx.key)
        self._findings = RunResult(list(ctx.status.processes), absent=work.untouched)
        self._standing = Standing(ctx, work, services)

    async def __call__(self, control: RunControl) -> Succeeded | Failed:
        work = self._work
        try:
            async with helm(self._ctx, work, self._services, control, self._record) as cli:
                if work.target is None:
                    self._findings.absent = False
                    message = await render_mode.carry_out(
                        self._ctx, cli, work, self._owner, self._findings
                    )
                elif self._run.action == "Apply":
                    message = await self._upgrade(cli, work.target)
                    if work.repair:
                        await self._finish_repair(work.target, control)
                else:
                    message = await self._destroy(cli, work.target)
        except Exception as error:
            return Failed(classify_error(error, self._ctx.reader.redactor), self._findings)
        return Succeeded(message, self._findings)

    async def _upgrade(self, cli: Cli, target: Target) -> str:
        work, records = self._work, Records(target.client, self._work.record)
        assert work.chart
        head = await self._unstick(cli, records)
        self._findings.absent |= head is None
        mark = run_mark(self._run.id, head.revision + 1 if head else 1)
        values = cli.scratch / "values.yaml"
        write_private(values, yaml.dump(work.values))
        async with work.chart.open() as chart:
            guard = await self._schema_flags(chart)
            if work.release.lint:
                await cli.lint(chart, values, *guard)
            self._findings.absent = False
            call = await cli.call(
                *("upgrade", "--install", f"--values={values}", "--hide-notes", *guard),
                f"--labels={OWNER_LABEL}={label(self._owner.mark)},{RUN_LABEL}={mark}",
                *flags.upgrade(
                    work.release, work.options, awaits=work.awaits, may_undo=self._may_undo(head)
                ),
                *cli.post_renderer(work.release.postrender),
                *("--", work.record.release, chart),
            )
        # A Helm that fails may have lost its cluster too, and so have left its revision pending.
        self._findings.processes = [call.process] if call.process and call.code else []
        with contextlib.suppress(*((SealaneError,) if call.code else ())):
            await self._note_release(records, target)
        if call.code:
            raise call.failure("the upgrade" if head else "the install")
        if head and work.release.recreate_pods:
            await self._restart_workloads(target)
        released = self._findings.release
        assert released
        return f"{released.chart} {released.version} is revision {released.revision}"

    async def _schema_flags(self, chart: Path) -> list[str]:
        if not (guard := await self._services.schema_flags(chart)):
            return []
        message = "the values are not checked against the chart's schema, since that refers to a "
        message += "file or a URL, which needs --trust-authors"
        self._ctx.emit_now("SchemaNotChecked", message, warning=True)
        return guard

    async def _finish_repair(self, target: Target, control: RunControl) -> None:
        release = await Records(target.client, self._work.record).current()
        if release and not is_server_side(release):
            await Cluster(target, control).restore_custom_resources(release)

    def _may_undo(self, head: LatestRevision | None) -> bool:
        """Helm undoes an install by uninstalling, also the objects that it found and took over."""
        if head and head.status != "uninstalled":
            return True
        return not (self._work.options.upsert_existing_objects or self._ctx.status.revision)

    async def _unstick(self, cli: Cli, records: Records) -> LatestRevision | None:
        head = await records.head()
        seen = await self._standing.observe(records, head)
        if head and seen.owner is Owner.US:
            self._findings.absent = False
        step = before_upgrade(seen)
        if head is None or step is Step.GO:
            return head
        if step is Step.WAIT and await self._unlock(records, head):
            return head
        if step is Step.MARK_FAILED:
            await records.mark_failed(head, f"Its Helm was cut short while it was {head.status}")
            message = f"revision {head.revision} was left {head.status}, and is now marked failed"
            self._ctx.emit_now("ReleaseRecovered", message, warning=True)
            return head
        if step is Step.FINISH_UNINSTALL:
            await self._uninstall(cli, records)
            return None
        self._findings.absent |= step is Step.REFUSE
        raise self._standing.obstacle(step, head)

    async def _destroy(self, cli: Cli, target: Target) -> str:
        records = Records(target.client, self._work.record)
        head = await records.head()
        step = before_uninstall(await self._standing.observe(records, head))
        if head is None or step is Step.DONE:
            return "there is no release of ours to uninstall"
        if step is Step.WAIT and not await self._unlock(records, head):
            raise self._standing.obstacle(step, head)
        await self._uninstall(cli, records)
        return "uninstalled"

    async def _unlock(self, records: Records, head: LatestRevision) -> bool:
        """Marks a pending revision failed if a person has named it, and otherwise reports it."""
        what = f"revision {head.revision} of the release {self._work.record.release}"
        found = obstruction(
            "release", (head.uid, head.status), f"{what}, {head.status} since {head.created}"
        )
        if found.id != self._run.unlock:
            self._findings.obstructions = [found]
            return False
        await records.mark_failed(head, f"It was unlocked while it was {head.status}")
        self._ctx.emit_now(UNLOCKED, f"marked as failed, as asked: {found.description}")
        return True

    async def _uninstall(self, cli: Cli, records: Records) -> None:
        work = self._work
        call = await cli.call(
            "uninstall",
            *flags.uninstall(work.release, awaits=work.awaits),
            "--",
            work.record.release,
        )
        # The records decide, since Helm takes some failures to read them for absence.
        if await records.head():
            raise call.failure("the uninstall")

    async def _note_release(self, records: Records, target: Target) -> None:
        findings, head = self._findings, await records.head()
        findings.absent = head is None
        if not (head and head.status.startswith("pending-")):
            findings.processes = []
        if head:
            release = await records.read(head)
            findings.release = release_status(release)
            findings.inventory = await release_inventory(release, target, awaits=self._work.awaits)

    async def _restart_workloads(self, target: Target) -> None:
        notes = {"annotations": {RESTARTED_BY: self._run.id}}
        for id, item in (self._findings.inventory or {}).items():
            if id[:2] in RESTARTABLE and (
                resource := await target.discovery.resource(item.api_version, id.kind)
            ):
                await target.client.patch(
                    resource, id.namespace, id.name, {"spec": {"template": {"metadata": notes}}}
                )

    async def _record(self, pid: int) -> RunProcess:
        process = await self._services.processes.describe(self._run.id, pid)

        def note(status: ChartReleaseStatus) -> None:
            status.processes = [*self._findings.processes[-_KEPT_PROCESSES:], process]

        await self._ctx.checkpoint(note)
        return process
