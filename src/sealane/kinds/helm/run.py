"""One run of a release: recover it if it is stuck, then upgrade or uninstall it."""

import contextlib

from sealane.api.deployable import Run, RunProcess
from sealane.base.errors import SealaneError
from sealane.clusters.connections import Target
from sealane.clusters.inventory import RESTARTABLE
from sealane.kinds.helm import flags
from sealane.kinds.helm.cli import HelmCli, HelmError, helm_cli
from sealane.kinds.helm.inputs import Context, RunResult, RunSpec
from sealane.kinds.helm.model import ChartReleaseStatus
from sealane.kinds.helm.release import render_mode
from sealane.kinds.helm.release.decide import (
    Ownership,
    ReleaseStep,
    before_uninstall,
    before_upgrade,
)
from sealane.kinds.helm.release.drift import LiveRelease, is_server_side
from sealane.kinds.helm.release.ownership import ReleaseObserver, owner_label, run_label
from sealane.kinds.helm.release.storage import OWNER_LABEL, RUN_LABEL, StoredRevision
from sealane.kinds.helm.release.stored_release import release_inventory, release_status
from sealane.reconciler.context import UNLOCKED
from sealane.reconciler.engine import Failed, RunControl, Succeeded
from sealane.reconciler.engine_deps import EngineDeps
from sealane.reconciler.runs.cancel_unlock import obstruction
from sealane.runtime.context import classify_error

RESTARTED_BY = "sealane.dev/restarted-by"
_KEPT_PROCESSES = 8
_SCHEMA_NOT_CHECKED = (
    "the values are not checked against the chart's schema, since that refers to a file or a URL, "
    "which needs --trust-authors"
)


class ReleaseRun:
    def __init__(self, ctx: Context, run: Run, run_spec: RunSpec, deps: EngineDeps) -> None:
        self._ctx, self._run, self._run_spec, self._deps = ctx, run, run_spec, deps
        self._result = RunResult(list(ctx.status.processes), absent=run_spec.first_run)
        self._observer = ReleaseObserver(ctx, run_spec, deps.processes)

    async def __call__(self, control: RunControl) -> Succeeded | Failed:
        ctx, target = self._ctx, self._run_spec.target
        try:
            async with helm_cli(self._run_spec, self._deps, control, self._record) as cli:
                if target is None:
                    self._result.absent = False
                    message = await render_mode.sync(ctx, cli, self._result)
                elif self._run.action == "Apply":
                    message = await self._upgrade(cli, target)
                else:
                    message = await self._destroy(cli)
        except Exception as error:
            return Failed(classify_error(error, ctx.reader.redactor), self._result)
        return Succeeded(message, self._result)

    async def _upgrade(self, cli: HelmCli, target: Target) -> str:
        run_spec, result, release = self._run_spec, self._result, self._run_spec.release
        assert run_spec.chart
        latest = await self._recover(cli)
        result.absent |= latest is None
        run = run_label(self._run.id, latest.revision + 1 if latest else 1)
        may_undo, awaits = self._may_undo(latest), run_spec.awaits
        async with run_spec.chart.open() as chart:
            if schema_flags := await cli.schema_flags(chart):
                self._ctx.emit_now("SchemaNotChecked", _SCHEMA_NOT_CHECKED, warning=True)
            await cli.lint_if_enabled(chart, *schema_flags)
            result.absent = False
            done = await cli.call(
                *("upgrade", "--install", "--hide-notes", *schema_flags),
                f"--labels={OWNER_LABEL}={owner_label(run_spec.owner)},{RUN_LABEL}={run}",
                *flags.upgrade(release, run_spec.options, awaits=awaits, may_undo=may_undo),
                *cli.release_arguments(chart, run_spec.values),
            )
        # Keep a failed process on record: if it lost its cluster, its revision is still pending.
        result.processes = [done.process] if done.process and done.code else []
        if done.code:
            with contextlib.suppress(SealaneError):
                await self._read_release(target)
            raise HelmError("the upgrade" if latest else "the install", done)
        await self._read_release(target)
        if latest and release.recreate_pods:
            await self._restart_workloads(target)
        stored = await run_spec.storage.current() if run_spec.repair else None
        if stored and not is_server_side(stored):
            await LiveRelease(target, cli.control).restore_custom_resources(stored)
        released = result.release
        assert released
        return f"{released.chart} {released.version} is revision {released.revision}"

    def _may_undo(self, latest: StoredRevision | None) -> bool:
        """Forbid undoing an install that may adopt objects, because Helm would uninstall them."""
        if latest and latest.status != "uninstalled":
            return True
        return not (self._run_spec.options.upsert_existing_objects or self._ctx.status.revision)

    async def _recover(self, cli: HelmCli) -> StoredRevision | None:
        """Bring the release to a state that Helm will upgrade. Return its latest revision."""
        latest, observed = await self._observer.observe()
        if latest and observed.ownership is Ownership.OURS:
            self._result.absent = False
        step = before_upgrade(observed)
        if latest is None or step is ReleaseStep.PROCEED:
            return latest
        if step is ReleaseStep.WAIT and await self._unlock(latest):
            return latest
        if step is ReleaseStep.MARK_FAILED:
            description = f"Helm was interrupted while this revision was {latest.status}"
            await self._run_spec.storage.mark_failed(latest, description)
            message = (
                f"revision {latest.revision} was left {latest.status}, and is now marked failed"
            )
            self._ctx.emit_now("ReleaseRecovered", message, warning=True)
            return latest
        if step is ReleaseStep.FINISH_UNINSTALL:
            await self._uninstall(cli)
            return None
        self._result.absent |= step is ReleaseStep.REFUSE
        raise self._observer.error(step, latest)

    async def _destroy(self, cli: HelmCli) -> str:
        latest, observed = await self._observer.observe()
        step = before_uninstall(observed)
        if latest is None or step is ReleaseStep.DONE:
            return "there is no release of ours to uninstall"
        if step is ReleaseStep.WAIT and not await self._unlock(latest):
            raise self._observer.error(step, latest)
        await self._uninstall(cli)
        return "uninstalled"

    async def _unlock(self, latest: StoredRevision) -> bool:
        """Mark a pending revision failed if the user has unlocked it. Otherwise report it."""
        what = f"revision {latest.revision} of the release {self._run_spec.record.release}"
        description = f"{what}, {latest.status} since {latest.created}"
        found = obstruction("release", (latest.uid, latest.status), description)
        if found.id != self._run.unlock:
            self._result.obstructions = [found]
            return False
        await self._run_spec.storage.mark_failed(latest, f"Unlocked while it was {latest.status}")
        self._ctx.emit_now(UNLOCKED, f"marked as failed, as asked: {found.description}")
        return True

    async def _uninstall(self, cli: HelmCli) -> None:
        options = flags.uninstall(self._run_spec.release, awaits=self._run_spec.awaits)
        done = await cli.call("uninstall", *options, "--", self._run_spec.record.release)
        # Trust the records and not the exit status: Helm treats some read errors as "not found".
        if await self._run_spec.storage.latest():
            raise HelmError("the uninstall", done)

    async def _read_release(self, target: Target) -> None:
        result, latest = self._result, await self._run_spec.storage.latest()
        result.absent = latest is None
        if not (latest and latest.status.startswith("pending-")):
            result.processes = []
        if latest:
            stored = await self._run_spec.storage.read(latest)
            result.release = release_status(stored)
            result.inventory = await release_inventory(stored, target, awaits=self._run_spec.awaits)

    async def _restart_workloads(self, target: Target) -> None:
        patch = {"spec": {"template": {"metadata": {"annotations": {RESTARTED_BY: self._run.id}}}}}
        for id, item in (self._result.inventory or {}).items():
            if id[:2] in RESTARTABLE and (
                resource := await target.discovery.resource(item.api_version, id.kind)
            ):
                await target.client.patch(resource, id.namespace, id.name, patch)

    async def _record(self, pid: int) -> RunProcess:
        process = await self._deps.processes.describe(self._run.id, pid)

        def add_process(status: ChartReleaseStatus) -> None:
            status.processes = [*self._result.processes[-_KEPT_PROCESSES:], process]

        await self._ctx.checkpoint(add_process)
        return process
