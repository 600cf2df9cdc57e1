"""Works out the revision that a run or a plan applies: a new rendering, or a stored one."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from sealane.api.model import Json
from sealane.api.view import is_deleting
from sealane.apply import annotations, object_diff, order
from sealane.apply.annotations import WritePolicy
from sealane.apply.context import Desired
from sealane.apply.earlier_targets import inventory_on
from sealane.apply.hooks import Hook
from sealane.base.aio import in_thread
from sealane.base.errors import TerminalError
from sealane.clusters import normalize
from sealane.clusters.inventory import (
    CRD,
    NAMESPACE,
    RESTARTABLE,
    InventoryItem,
    ObjectId,
    same_target,
    written,
)
from sealane.clusters.ownership import with_metadata, with_owner
from sealane.kinds.helm.crds import crds_to_write
from sealane.kinds.helm.inputs import Context, RunSpec, is_irreplaceable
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
_VERBS = ("install", "upgrade")
# A Namespace is created before the first hook. A volume outlasts an uninstall, as kept objects do.
_NO_SIGN_OF_A_START = (NAMESPACE, ("", "PersistentVolumeClaim"), ("", "PersistentVolume"))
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
    verb = "install"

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
        if self._run_spec.restore:
            if history.last_applied is None:
                raise ReleaseError("the release was uninstalled, so it will be installed again")
            self.stored = await history.read(history.last_applied)
            return
        latest, attempt = history.latest, self._ctx.status.attempt
        tried = next((v for v in _VERBS if history.latest_has(INPUTS_LABEL, [self.inputs(v)])), "")
        if latest and tried and attempt and history.latest_has(RUN_LABEL, [attempt.id]):
            history.reused, self.stored, self.verb = latest, await history.read(latest), tried
            return
        if history.current or await self._has_started(history):
            self.verb = "upgrade"
        # A retry keeps its number, or failures would push all else out of the history. But a
        # failed Job is run again only if it gets a new name, often from that number.
        retries = latest and latest.status == "failed" and tried == self.verb
        if retries and not self._run_spec.release.wait_for_jobs:
            history.reused = latest

    def inputs(self, verb: str) -> str:
        """Return what identifies a revision of this verb with the run's inputs."""
        return f"{self._run_spec.inputs_hash}/{verb}"

    async def _has_started(self, history: History) -> bool:
        """Return whether the release is live, though its install failed or its records are gone.

        Installing it again would replace the passwords and volumes that an install makes once.
        """
        target, marks = self._run_spec.target, self._run_spec.marks
        if not target or (history.latest and not history.installed):
            return False
        started = lacks_secret = False
        for id, item in self.earlier(await self.recorded()).items():
            _, live = await object_diff.find(target, id, item.api_version)
            if not live or is_deleting(live) or not marks.are_on(live):
                lacks_secret |= id[:2] == ("", "Secret")
            elif id[:2] not in _NO_SIGN_OF_A_START and not annotations.is_kept(
                live, with_owner=True
            ):
                if id[:2] in RESTARTABLE:
                    return True
                started = True
        # Many charts refuse an upgrade if they cannot look up their Secret.
        return started and not lacks_secret

    def events(self, release: Json) -> tuple[str, str]:
        """Return the events of the hooks that run before and after the objects are applied."""
        history, hooks = self.history, release.get("hooks") or ()
        # Helm would never run the post-install hooks of an install that has failed.
        unfinished = history and history.installed and not history.current
        due = unfinished and any("post-install" in (hook.get("events") or ()) for hook in hooks)
        return f"pre-{self.verb}", "post-install" if due else f"post-{self.verb}"

    def all_events(self, release: Json) -> list[str]:
        return [*self.events(release), *(["test"] if self._run_spec.release.test else [])]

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
            current: Json | None = None
            if self.verb == "upgrade":
                base = history.current or history.latest
                current = await history.read(base) if base else {}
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
            left = [id for id in earlier if id not in tracked and is_irreplaceable(id)]
            earlier = {id: item for id, item in earlier.items() if id not in left}
        if self.history:
            crds = await self._crds_if_needed(release, parser, earlier)
            if not run_spec.restore:
                hooks = await self.hooks(release, self.all_events(release), parser)
        for obj in objects.values():
            check_annotations(obj)
        order.check(objects)
        # An object that has moved to crds/, or has become a hook, must not be pruned.
        as_hooks = set() if run_spec.release.disable_webhooks else _applied_as_hooks(release)
        moved = {id for id in earlier if id in crds or (id.kind, id.name) in as_hooks}
        earlier = {id: item for id, item in earlier.items() if id in objects or id not in moved}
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
        crds = {id: obj for id, obj in crds.items() if id not in objects}
        return Revision(release, desired, listed, hooks, await crds_to_write(crds, run_spec), left)

    async def desired(self, release: Json, parser: Parser | None = None) -> Desired:
        """Return a record's objects as they are applied."""
        run_spec, marks, parser = self._run_spec, self._run_spec.marks, parser or self._parser()
        objects = await parser.objects(await in_thread(documents_of, release.get("manifest") or ""))
        normalize.mask_secrets(objects, self._ctx.reader.redactor)
        labels, notes, origin = dict(marks.labels), dict(marks.annotations), self._origin(release)
        # Helm 3 and client-side apply let unknown fields pass, and such charts must keep working.
        strict = release.get("apply_method") == "ssa"
        return Desired(
            {
                id: with_owner(with_metadata(obj, labels, notes), run_spec.owner)
                for id, obj in objects.items()
            },
            repair=run_spec.repair,
            origins={id: f"{parser.origins[id]} {origin}" for id in objects},
            strict=strict and not run_spec.release.disable_openapi_validation,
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

    async def deployed(self) -> Objects:
        """Return the objects of the last revision that succeeded."""
        if not (self.history and self.history.current):
            return {}
        return await self._parser().recorded(await self.history.read(self.history.current))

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
        listed = status.inventory if unmoved else inventory_on(status, self._run_spec.record)
        return found | dict(written(listed))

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

    def _parser(self) -> Parser:
        target = self._run_spec.target
        discovery = target.discovery if target else self._ctx.mgr.discovery
        return Parser(discovery, self._run_spec.record.namespace, assume_namespaced=bool(target))

    def _origin(self, release: Json) -> str:
        chart, revision = self._run_spec.chart, self._run_spec.revision
        version = (release.get("chart") or {}).get("metadata", {}).get("version")
        version = version or (chart and chart.version)
        return f"in version {version} of the chart" + (f" at {revision}" if revision else "")


def _applied_as_hooks(release: Json) -> set[tuple[str, str]]:
    """Return the kind and name of each hook that an install or an upgrade writes."""
    events = {f"{when}-{verb}" for when in ("pre", "post") for verb in _VERBS}
    hooks = release.get("hooks") or ()
    return {(h.get("kind"), h.get("name")) for h in hooks if events & set(h.get("events") or ())}
