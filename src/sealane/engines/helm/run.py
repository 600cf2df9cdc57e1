"""One run of a release: get it out of any stuck state, then upgrade or uninstall it."""

import contextlib
import hashlib
import os
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from sealane.api.chart_release import ChartReleaseStatus
from sealane.api.deployable import Run, RunProcess
from sealane.api.kinds import KINDS
from sealane.base.errors import SealaneError, TransientError
from sealane.base.files import write_private
from sealane.base.sharing import in_thread
from sealane.delivery.engine import Failed, RunControl, Succeeded
from sealane.delivery.processes import Liveness, Processes
from sealane.engines.helm import flags, rendering
from sealane.engines.helm.cli import Cli
from sealane.engines.helm.decide import Observed, Owner, Step, before_uninstall, before_upgrade
from sealane.engines.helm.records import OWNER_LABEL, RUN_LABEL, Head, Records
from sealane.engines.helm.released import release_inventory, release_status
from sealane.engines.helm.schemas import reaches_outside
from sealane.engines.helm.work import Findings, Subject, Work
from sealane.kube import yaml
from sealane.runtime.subject import explain
from sealane.sources.cache import Cache
from sealane.targets import ownership
from sealane.targets.connections import Target
from sealane.targets.inventory import RESTARTABLE
from sealane.tools.toolbox import Toolbox

# One upgrade may wait several times over: for hooks before, for its objects, and for hooks after.
_WAITS_IN_AN_UPGRADE = 3
_KEPT_PROCESSES = 8


@dataclass(frozen=True)
class Services:
    toolbox: Toolbox
    cache: Cache
    processes: Processes
    env: Mapping[str, str]
    hub_name: str
    trust_authors: bool


class ReleaseRun:
    def __init__(self, subject: Subject, run: Run, work: Work, services: Services) -> None:
        self._subject, self._run, self._work, self._services = subject, run, work, services
        self._owner = ownership.Owner(services.hub_name, subject.key)
        self._findings = Findings(list(subject.status.processes), absent=work.untouched)

    async def __call__(self, control: RunControl) -> Succeeded | Failed:
        work = self._work
        try:
            async with self._helm(control) as cli:
                if work.target is None:
                    self._findings.absent = False
                    message = await rendering.carry_out(
                        self._subject, cli, work, self._owner, self._findings
                    )
                elif self._run.action == "Apply":
                    message = await self._upgrade(cli, work.target)
                else:
                    message = await self._destroy(cli, work.target)
        except Exception as error:
            return Failed(explain(error, self._subject.reader.redactor), self._findings)
        return Succeeded(message, self._findings)

    async def _upgrade(self, cli: Cli, target: Target) -> str:
        work, records = self._work, Records(target.client, self._work.record)
        assert work.chart
        head = await self._unstick(cli, records)
        self._findings.absent |= head is None
        run_mark = _run_mark(self._run.id, head.revision + 1 if head else 1)
        values = cli.scratch / "values.yaml"
        write_private(values, yaml.dump(work.values))
        async with work.chart.open() as chart:
            guard = await self._schema_flags(chart)
            if work.release.lint:
                await cli.lint(chart, values, *guard)
            self._findings.absent = False
            call = await cli.call(
                *("upgrade", "--install", f"--values={values}", "--hide-notes", *guard),
                f"--labels={OWNER_LABEL}={_label(self._owner.mark)},{RUN_LABEL}={run_mark}",
                *flags.upgrade(
                    work.release, work.options, awaits=work.awaits, may_undo=self._may_undo(head)
                ),
                *cli.post_renderer(work.release.postrender),
                *("--", work.record.release, chart),
            )
        self._findings.processes = [call.process] if call.code < 0 else []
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
        if self._services.trust_authors or not await in_thread(reaches_outside, chart):
            return []
        message = "the values are not checked against the chart's schema, since that refers to a "
        message += "file or a URL, which needs --trust-authors"
        self._subject.announce("SchemaNotChecked", message, warning=True)
        return ["--skip-schema-validation"]

    def _may_undo(self, head: Head | None) -> bool:
        """Helm undoes an install by uninstalling, also the objects that it found and took over."""
        if head and head.status != "uninstalled":
            return True
        return not (self._work.options.upsert_existing_objects or self._subject.status.revision)

    async def _unstick(self, cli: Cli, records: Records) -> Head | None:
        head = await records.head()
        seen = await self._observe(records, head)
        if head and seen.owner is Owner.US:
            self._findings.absent = False
        step = before_upgrade(seen)
        if head is None or step is Step.GO:
            return head
        if step is Step.MARK_FAILED:
            await records.mark_failed(head, f"Its Helm was cut short while it was {head.status}")
            message = f"revision {head.revision} was left {head.status}, and is now marked failed"
            self._subject.announce("ReleaseRecovered", message, warning=True)
            return head
        if step is Step.FINISH_UNINSTALL:
            await self._uninstall(cli, records)
            return None
        self._findings.absent |= step is Step.REFUSE
        raise self._obstacle(step, head)

    async def _destroy(self, cli: Cli, target: Target) -> str:
        records = Records(target.client, self._work.record)
        head = await records.head()
        step = before_uninstall(await self._observe(records, head))
        if head is None or step is Step.DONE:
            return "there is no release of ours to uninstall"
        if step is Step.WAIT:
            raise self._obstacle(step, head)
        await self._uninstall(cli, records)
        return "uninstalled"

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

    async def _observe(self, records: Records, head: Head | None) -> Observed:
        if head is None:
            return Observed("")
        work, mark = self._work, head.labels.get(OWNER_LABEL)
        owner = (
            Owner.US
            if mark == _label(self._owner.mark)
            else Owner.ANOTHER
            if mark
            else Owner.NOBODY
        )
        if (
            owner is Owner.ANOTHER
            and work.options.upsert_existing_objects
            and not self._rival(head)
        ):
            owner = Owner.NOBODY
        may_adopt = abandoned = False
        if owner is Owner.NOBODY and work.chart:
            same_chart = release_status(await records.read(head)).chart == work.chart.name
            may_adopt = same_chart or work.options.upsert_existing_objects
        if head.status.startswith("pending-"):
            abandoned = await self._is_abandoned(records, head)
        return Observed(head.status, owner, may_adopt, abandoned)

    async def _is_abandoned(self, records: Records, head: Head) -> bool:
        """The pending state is Helm's only lock, so it is broken only on evidence, or by age."""
        mark = head.labels.get(RUN_LABEL)
        ours = [p for p in self._findings.processes if _run_mark(p.run, head.revision) == mark]
        states = {await self._services.processes.liveness(process) for process in ours}
        if states and Liveness.UNKNOWN not in states:
            return states == {Liveness.GONE}
        began = (await records.read(head))["info"].get("last_deployed")
        return not began or self._subject.seconds_since(began) > self._patience

    @property
    def _patience(self) -> int:
        return _WAITS_IN_AN_UPGRADE * flags.timeout(self._work.release)

    def _rival(self, head: Head) -> str:
        """The object of this hub whose mark the release bears."""
        hub, mark = self._subject.hub, head.labels.get(OWNER_LABEL)
        keys = (key for kind in KINDS if kind.deployable for key in hub.all(kind.kind))
        owners = (ownership.Owner(self._services.hub_name, key) for key in keys)
        return next((str(owner) for owner in owners if _label(owner.mark) == mark), "")

    def _obstacle(self, step: Step, head: Head) -> TransientError:
        name = self._work.record.release
        if step is Step.WAIT:
            return TransientError(
                f"the release {name} is {head.status}, and another Helm may be at work on it; it "
                f"is taken for abandoned {self._patience}s after that began",
                reason="ReleasePending",
            )
        if rival := self._rival(head):
            why = f"belongs to {rival}; use another name"
        else:
            whose = (
                "another hub's, or a deleted object's"
                if OWNER_LABEL in head.labels
                else "of another chart"
            )
            why = f"is {whose}; use another name, or adopt it with provider.upsertExistingObjects"
        return TransientError(f"the release {name} {why}", reason="OwnershipConflict")

    async def _note_release(self, records: Records, target: Target) -> None:
        findings, head = self._findings, await records.head()
        findings.absent = head is None
        if head:
            release = await records.read(head)
            findings.release = release_status(release)
            findings.inventory = await release_inventory(release, target, awaits=self._work.awaits)

    async def _restart_workloads(self, target: Target) -> None:
        notes = {"annotations": {"sealane.dev/restarted-by": self._run.id}}
        for id, item in (self._findings.inventory or {}).items():
            if id[:2] in RESTARTABLE and (
                resource := await target.discovery.resource(item.api_version, id.kind)
            ):
                await target.client.patch(
                    resource, id.namespace, id.name, {"spec": {"template": {"metadata": notes}}}
                )

    @contextlib.asynccontextmanager
    async def _helm(self, control: RunControl) -> AsyncIterator[Cli]:
        work, services = self._work, self._services
        async with contextlib.AsyncExitStack() as stack:
            scratch = await stack.enter_async_context(services.cache.scratch())
            # What the server says of its API is worth keeping from one run to the next.
            known = await stack.enter_async_context(
                services.cache.hold(f"kube {self._subject.key.namespace} {work.record.identity}")
            )
            kubeconfig = Path(os.devnull)
            if work.target:
                kubeconfig = await stack.enter_async_context(work.target.kubeconfig_file(scratch))
            env = {
                **{
                    name: services.env[name]
                    for name in ("PATH", "SSL_CERT_FILE", "SSL_CERT_DIR")
                    if name in services.env
                },
                "HOME": str(scratch),
                "KUBECONFIG": str(kubeconfig),
                "KUBECACHEDIR": str(known.path),
                # Helm lives for a moment, and by default spends much of it collecting garbage.
                "GOGC": "300",
                "HELM_NAMESPACE": work.record.namespace,
                "HELM_DRIVER": work.record.driver,
                **flags.client_variables(work.options),
            }
            yield Cli(await services.toolbox.path("helm"), env, scratch, control, self._record)

    async def _record(self, pid: int) -> RunProcess:
        process = await self._services.processes.describe(self._run.id, pid)

        def note(status: ChartReleaseStatus) -> None:
            status.processes = [*self._findings.processes[-_KEPT_PROCESSES:], process]

        await self._subject.checkpoint(note)
        return process


def _run_mark(run_id: str, revision: int) -> str:
    """Helm copies labels to later revisions, whoever makes them, so it fits one revision only."""
    return _label(f"{run_id}/{revision}")


def _label(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
