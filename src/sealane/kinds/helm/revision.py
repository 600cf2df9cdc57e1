"""Works out the revision that a run or a plan applies: a new rendering, or a stored one."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from sealane.api.model import Json
from sealane.apply import annotations, object_diff, order
from sealane.apply.annotations import WritePolicy
from sealane.apply.context import Desired
from sealane.apply.hooks import Hook
from sealane.apply.recreation import HOLD_DATA
from sealane.base.aio import in_thread
from sealane.base.errors import TerminalError
from sealane.clusters import normalize
from sealane.clusters.inventory import CRD, InventoryItem, ObjectId, same_target, written
from sealane.clusters.ownership import owner_of, with_metadata, with_owner
from sealane.kinds.helm.inputs import RELEASE_NAME, Context, RunSpec
from sealane.kinds.helm.release.history import INPUTS_LABEL, RUN_LABEL, History
from sealane.kinds.helm.release.manifest import Objects, Parser, documents_of
from sealane.kinds.helm.render.cli import ReleaseError
from sealane.kinds.helm.render.planned import PlannedRendering
from sealane.kinds.helm.render.renderer import Renderer, renderer
from sealane.kinds.helm.values import merge
from sealane.kube.readiness import check_annotations
from sealane.reconciler.engine import RunControl
from sealane.reconciler.engine_deps import EngineDeps

DELETE_EVENTS = ("pre-delete", "post-delete")
JOB = ("batch", "Job")
_SCHEMA_NOT_CHECKED = (
    "the values are not checked against the chart's schema, since that refers to a file or a URL, "
    "which needs --trust-authors"
)


@dataclass(frozen=True, repr=False)
class Revision:
    release: Json
    """Helm's record. In render mode, it has only the manifest."""
    desired: Desired
    inventory: dict[ObjectId, InventoryItem]
    """Its objects, and as stale ones those that earlier revisions may have left."""
    hooks: list[Hook] = field(default_factory=list)
    crds: Desired = field(default_factory=Desired)
    """What to write from `crds/`. These objects have no owner, and are never deleted."""
    left: list[ObjectId] = field(default_factory=list)
    """The objects of someone else's revision that a repair leaves in place."""


class RevisionSource:
    """Reads the release once, and then gives the revision to apply."""

    history: History | None = None
    """None in render mode."""
    stored: Json | None = None
    """The record to apply with no rendering: the last applied, or that of an interrupted run."""

    def __init__(
        self, ctx: Context, run_spec: RunSpec, deps: EngineDeps, control: RunControl
    ) -> None:
        self._ctx, self._run_spec, self._deps, self._control = ctx, run_spec, deps, control
        self._crds: Objects | None = None

    async def read_history(self) -> None:
        if self._run_spec.target is None:
            return
        self.history = history = await History.load(self._ctx, self._run_spec)
        await history.check_owner()
        latest, attempt = history.latest, self._ctx.status.attempt
        if self._run_spec.restore:
            if history.last_applied is None:
                raise ReleaseError("the release was uninstalled, so it will be installed again")
            self.stored = await history.read(history.last_applied)
        elif latest and history.latest_has(INPUTS_LABEL, [self._run_spec.inputs_hash]):
            if attempt and history.latest_has(RUN_LABEL, [attempt.id]):
                history.reused, self.stored = latest, await history.read(latest)
            elif latest.status == "failed" and not self._run_spec.release.wait_for_jobs:
                # A retry keeps its number, or failures would push all else out of the history.
                # A failed Job is run again only if it gets a new name, often from that number.
                history.reused = latest

    @property
    def verb(self) -> str:
        return "upgrade" if self.history and self.history.current else "install"

    @property
    def events(self) -> list[str]:
        """The events whose hooks run, unless `disableWebhooks` is set."""
        tests = ["test"] if self._run_spec.release.test else []
        return [f"pre-{self.verb}", f"post-{self.verb}", *tests]

    def planned(self, run_count: int) -> PlannedRendering:
        """Return the store for the rendering of a plan that was made after this many runs."""
        state = [run_count, self.verb, self.history and self.history.next_number]
        return PlannedRendering(self._ctx, self._deps.reconciler.fingerprints, state)

    async def render(self, *, warn: bool = False) -> Json:
        async with renderer(self._run_spec, self._deps, self._control) as helm:
            if warn and not helm.checks_schema:
                self._ctx.emit_now("SchemaNotChecked", _SCHEMA_NOT_CHECKED, warning=True)
            await helm.lint_if_enabled()
            if (history := self.history) is None:
                return {"manifest": await helm.template()}
            current = await history.read(history.current) if history.current else None
            values, release = self._run_spec.values, self._run_spec.release
            if current and release.reuses_values:
                values = merge(current.get("config") or {}, values)
            crds = await self._read_crds(helm, values) if release.crd_policy != "Skip" else {}
            defined = [obj for id, obj in crds.items() if id[:2] == CRD]
            return await helm.revision(history.next_number, current, defined)

    async def revision(self, release: Json) -> Revision:
        """Parse and check a rendering, and add what the run must know of earlier revisions."""
        try:
            return await self._revision(release)
        except TerminalError as error:
            # The rendering depends on the cluster too, so a retry may succeed.
            raise ReleaseError(f"{error.message} (rendered {self._origin(release)})") from None

    async def _revision(self, release: Json) -> Revision:
        run_spec, parser = self._run_spec, self._parser()
        desired, crds = await self.desired(release, parser), Objects()
        hooks, left = list[Hook](), list[ObjectId]()
        # A run that only finishes a postponed pruning undoes no manual upgrade.
        only_prunes = run_spec.restore and not run_spec.repair
        objects, previous = desired.objects, Objects() if only_prunes else await self.recorded()
        earlier = self.earlier(previous)
        if run_spec.restore:
            # Nobody has asked to delete the data of what a manual upgrade has added.
            tracked = {*objects, *self.earlier({})}
            left = [id for id in earlier if id not in tracked and id.kind in HOLD_DATA]
            earlier = {id: item for id, item in earlier.items() if id not in left}
        if self.history:
            crds = await self._crds_if_needed(release, parser, earlier)
            if not self._run_spec.restore:
                hooks = await self.hooks(release, self.events, parser)
        for obj in objects.values():
            check_annotations(obj)
        order.check(objects)
        # A CRD that has moved from templates/ to crds/ must not be pruned.
        earlier = {id: item for id, item in earlier.items() if id in objects or id not in crds}
        listed = replace(run_spec, desired=desired).inventory(earlier)
        # A Job is waited for only in the run, and only if asked: it may be deleted later.
        listed |= {id: replace(item, awaited=False) for id, item in listed.items() if id[:2] == JOB}
        desired = replace(
            desired,
            new=objects.keys() - earlier.keys(),
            leaving=earlier.keys() - objects.keys(),
            known_owned=objects.keys() & previous.keys(),
            previous=previous,
        )
        crds = await self._crds_to_write({id: o for id, o in crds.items() if id not in objects})
        wanted_crds = Desired(
            crds, known_owned=crds.keys(), repair=True, strict=False, has_options=False
        )
        return Revision(release, desired, listed, hooks, wanted_crds, left)

    async def desired(self, release: Json, parser: Parser | None = None) -> Desired:
        """Return a record's objects as they are applied."""
        run_spec, marks, parser = self._run_spec, self._run_spec.marks, parser or self._parser()
        objects = await parser.objects(await in_thread(documents_of, release.get("manifest") or ""))
        normalize.mask_secrets(objects, self._ctx.reader.redactor)
        labels, notes, origin = dict(marks.labels), dict(marks.annotations), self._origin(release)
        return Desired(
            {
                id: with_owner(with_metadata(obj, labels, notes), run_spec.owner)
                for id, obj in objects.items()
            },
            repair=run_spec.repair,
            origins={id: f"{parser.origins[id]} {origin}" for id in objects},
            strict=not run_spec.release.disable_openapi_validation,
            replace=run_spec.release.force_update and not self._run_spec.restore,
            has_options=False,
        )

    async def hooks(
        self, release: Json, events: Iterable[str], parser: Parser | None = None
    ) -> list[Hook]:
        if self._run_spec.release.disable_webhooks:
            return []
        hooks = await (parser or self._parser()).hooks(release, events, self._origin(release))
        for hook in hooks:
            normalize.mask_secrets({hook.id: hook.obj}, self._ctx.reader.redactor)
        return hooks

    async def delete_hooks(self) -> list[Hook]:
        """Return the hooks of an uninstall, which are those of the latest revision."""
        history = self.history
        if not (history and history.latest) or history.latest.status == "uninstalled":
            return []
        return await self.hooks(await history.read(history.latest), DELETE_EVENTS)

    async def recorded(self) -> Objects:
        """Return the objects of the revisions that may be live, whichever client made those."""
        objects = Objects()
        if history := self.history:
            for each in reversed(history.possibly_live):
                objects |= await self._parser().recorded(await history.read(each))
        return objects

    def earlier(self, recorded: Objects) -> dict[ObjectId, InventoryItem]:
        """Return every object that may exist because of the release."""
        status = self._ctx.status
        unmoved = status.target and same_target(status.target, self._run_spec.record)
        found = {
            id: InventoryItem(obj["apiVersion"])
            for id, obj in recorded.items()
            if annotations.write_policy(obj) is not WritePolicy.IGNORE
        }
        return found | dict(written(status.inventory) if unmoved else {})

    async def _crds_if_needed(
        self, release: Json, parser: Parser, earlier: Iterable[ObjectId]
    ) -> Objects:
        """Return what `crds/` holds. Raise if a kind in use is defined nowhere."""
        skips = self._run_spec.release.crd_policy == "Skip"
        needed = (not skips and not self._run_spec.restore) or any(id[:2] == CRD for id in earlier)
        if self._crds is None and (needed or parser.unserved):
            async with renderer(self._run_spec, self._deps, self._control) as helm:
                await self._read_crds(helm, release.get("config") or {})
        crds = self._crds or {}
        parser.define({} if skips else crds)
        parser.require_served()
        return crds

    async def _read_crds(self, helm: Renderer, values: Json) -> Objects:
        if self._crds is None:
            self._crds = await self._parser().objects(await helm.crds(values))
        return self._crds

    async def _crds_to_write(self, crds: Objects) -> Objects:
        """Leave out what exists, unless it may be upgraded and nobody else manages it."""
        policy, target, wanted = self._run_spec.release.crd_policy, self._run_spec.target, Objects()
        for id, obj in crds.items() if policy != "Skip" else ():
            assert target
            if (live := (await object_diff.find(target, id, obj["apiVersion"]))[1]) is None:
                wanted[id] = obj
            elif policy == "Upgrade" and not self._run_spec.restore:
                owned = owner_of(live) not in (None, self._run_spec.owner)
                in_a_release = annotations.annotation(live, RELEASE_NAME)
                if not owned and (not in_a_release or self._run_spec.marks.are_on(live)):
                    wanted[id] = obj
        return wanted

    def _parser(self) -> Parser:
        target = self._run_spec.target
        discovery = target.discovery if target else self._ctx.mgr.discovery
        return Parser(discovery, self._run_spec.record.namespace, assume_namespaced=bool(target))

    def _origin(self, release: Json) -> str:
        chart, revision = self._run_spec.chart, self._run_spec.revision
        version = (release.get("chart") or {}).get("metadata", {}).get("version")
        version = version or (chart and chart.version)
        return f"in version {version} of the chart" + (f" at {revision}" if revision else "")
