"""Computes a release's plan and its drift. Neither writes anything."""

import json
from dataclasses import replace
from functools import partial
from typing import Any

from sealane.api.deployable import Action
from sealane.api.model import Json
from sealane.api.plan import ChangeAction
from sealane.apply.annotations import annotation
from sealane.apply.object_diff import compare, creation, estimate, file_changes, overlap
from sealane.base.aio import in_thread
from sealane.clusters import render_directory
from sealane.clusters.connections import Target
from sealane.clusters.inventory import NAMESPACE, RESTARTABLE, ObjectId
from sealane.clusters.ownership import owner_of
from sealane.kinds.helm.cli import helm_cli
from sealane.kinds.helm.inputs import Context, RunSpec
from sealane.kinds.helm.release import decide, render_mode
from sealane.kinds.helm.release.decide import ReleaseStep
from sealane.kinds.helm.release.drift import LiveRelease
from sealane.kinds.helm.release.dry_run import DryRun, render_stable
from sealane.kinds.helm.release.ownership import ReleaseObserver
from sealane.kinds.helm.release.stored_release import (
    Objects,
    hook_events,
    release_hooks,
    release_objects,
)
from sealane.kinds.helm.run import RESTARTED_BY
from sealane.kube.errors import ApiError
from sealane.reconciler.changes import ABSENT, UNKNOWN, Change, FieldChange, differences
from sealane.reconciler.engine import RunControl
from sealane.reconciler.engine_deps import EngineDeps

_RESTART = FieldChange(f'spec.template.metadata.annotations["{RESTARTED_BY}"]', after=UNKNOWN)


class ReleasePlan:
    def __init__(self, ctx: Context, spec: RunSpec, deps: EngineDeps, control: RunControl) -> None:
        self._ctx, self._run_spec, self._deps, self._control = ctx, spec, deps, control
        self._observer = ReleaseObserver(ctx, spec, deps.processes)
        self._name = f"Release {spec.record.namespace}/{spec.record.release}"

    async def plan(self, action: Action) -> list[Change]:
        if (target := self._run_spec.target) is None:
            return await self._file_changes()
        return await (self._upgrade if action == "Apply" else self._uninstall)(target)

    async def drift(self) -> list[Change]:
        """Compare with the revision that we made, so that a manual rollback is drift too."""
        if (target := self._run_spec.target) is None:
            return _without_unknowns(await self._file_changes())
        storage, ours = self._run_spec.storage, self._ctx.status.revision
        revisions = await storage.all()
        if not revisions or revisions[0].status == "uninstalled":
            return [Change("Create", self._name)]
        latest = revisions[0]
        moved = [Change("Update", self._name, [FieldChange("revision", latest.revision, ours)])]
        if (applied := next((each for each in revisions if each.revision == ours), None)) is None:
            return moved
        release = await storage.read(applied)
        newest = release if applied is latest else await storage.read(latest)
        changes = await LiveRelease(target, self._control).drift(release)
        return changes + (moved if newest.get("manifest") != release.get("manifest") else [])

    async def _upgrade(self, target: Target) -> list[Change]:
        run_spec, live = self._run_spec, LiveRelease(target, self._control)
        latest, observed = await self._observer.observe()
        step = decide.before_upgrade(observed)
        if latest and step in (ReleaseStep.WAIT, ReleaseStep.REFUSE):
            raise self._observer.error(step, latest)
        stored = await run_spec.storage.current()
        old = await release_objects(stored, target) if stored else {}
        assert run_spec.chart
        async with (
            helm_cli(run_spec, self._deps, self._control) as cli,
            run_spec.chart.open() as chart,
        ):
            schema_flags, stuck = await cli.schema_flags(chart), step is not ReleaseStep.PROCEED
            dry = DryRun(cli, target, chart, schema_flags, stored, stuck)
            new = await render_stable(dry.render, lambda one: one.objects == old and not one.hooks)
            crds = await dry.crds()
        reinstalls = step is ReleaseStep.FINISH_UNINSTALL
        found = [
            await self._object_change(live, stored, id, old.get(id), obj, reinstalls=reinstalls)
            for id, obj in (crds | new.objects).items()
        ]
        changes = [change for change in found if change]
        removed = {id: obj for id, obj in old.items() if id not in new.objects}
        changes += await _deletions(live, removed, from_live=not reinstalls)
        own = self._release_fields(stored, observed, new.release, only_change=not changes)
        changes += [Change("Update", self._name, own)] if own else []
        if not (stored or changes):
            changes.append(Change("Create", self._name))
        if not stored and run_spec.release.create_namespace:
            changes += await self._namespace(live)
        return [_with_sources(change, new.release) for change in changes + _hooks(new.hooks)]

    async def _object_change(
        self,
        live: LiveRelease,
        stored: Json | None,
        id: ObjectId,
        old: Json | None,
        new: Json,
        *,
        reinstalls: bool,
    ) -> Change | None:
        """Return the change to one object, including the drift that an upgrade reverts."""
        release = self._run_spec.release
        if (found := await live.find(id, new["apiVersion"])) is None:
            return creation(id, new)
        if stored and old:
            fields = compare(old, new)
            drifted = {f.path: f for f in await live.drifted(stored, old, *found)}
            fields = [replace(drifted.get(f.path, f), after=f.after) for f in fields]
            fields += [
                f for f in drifted.values() if not any(overlap(f.path, e.path) for e in fields)
            ]
        else:
            fields = estimate(found[1], new)
            holder = annotation(found[1], "meta.helm.sh/release-name")
            name = self._run_spec.record.release
            if holder != name and id.kind != "CustomResourceDefinition":
                fields.append(FieldChange("release", holder or ABSENT, name))
        reinstalled = reinstalls and old and not _survives_uninstall(old)
        replaced = reinstalled or (fields and release.force_update)
        action: ChangeAction = "Replace" if replaced else "Update"
        if stored and release.recreate_pods and id[:2] in RESTARTABLE:
            fields.append(_RESTART)
        return Change(action, str(id), fields) if fields or replaced else None

    def _release_fields(
        self, stored: Json | None, observed: decide.ObservedRelease, new: Json, *, only_change: bool
    ) -> list[FieldChange]:
        """Return changes to the release itself. Values count only if no object changes."""
        if stored is None:
            return []
        charts = [stored["chart"], new["chart"]]
        before, after = ({k: c["metadata"].get(k) for k in ("name", "version")} for c in charts)
        fields = differences(before, after, "chart")
        fields += differences(observed.status, "deployed", "status")
        if observed.ownership is not decide.Ownership.OURS:
            fields.append(FieldChange("owner", after=str(self._ctx.key)))
        if self._run_spec.release.force_update:
            fields.append(FieldChange("forceUpdate", after=True))
        if only_change:
            before, after = (each.get("config") or {} for each in (stored, new))
            fields += differences(before, after, "values", secret=True)
            if not fields and _chart_content(charts[0]) != _chart_content(charts[1]):
                fields.append(FieldChange("chart.files", after=UNKNOWN))
        return fields

    async def _namespace(self, live: LiveRelease) -> list[Change]:
        id = ObjectId(*NAMESPACE, "", self._run_spec.record.namespace)
        try:
            return [] if await live.find(id, "v1") else [Change("Create", str(id))]
        except ApiError as error:
            if error.code != 403:
                raise
            return []

    async def _uninstall(self, target: Target) -> list[Change]:
        latest, observed = await self._observer.observe()
        step = decide.before_uninstall(observed)
        if latest is None or step is ReleaseStep.DONE:
            return []
        if step is ReleaseStep.WAIT:
            raise self._observer.error(step, latest)
        release = await self._run_spec.storage.read(latest)
        objects = await release_objects(release, target)
        changes = await _deletions(LiveRelease(target, self._control), objects, from_live=False)
        events = set() if self._run_spec.release.disable_webhooks else {"pre-delete", "post-delete"}
        hooks = _hooks(await release_hooks(release, target, events))
        return (changes or [Change("Delete", self._name)]) + hooks

    async def _file_changes(self) -> list[Change]:
        run_spec, wanted = self._run_spec, Objects()
        if not run_spec.record.directory:
            return []
        files = await in_thread(render_directory.read, run_spec.record.directory)
        ours = {id: obj for id, obj in files.items() if owner_of(obj) == run_spec.owner}
        if run_spec.chart:
            async with helm_cli(run_spec, self._deps, self._control) as cli:
                render = partial(render_mode.render, self._ctx, cli)
                wanted = (await render_stable(render, lambda first: first.objects == ours)).objects
        gone = [Change("Delete", str(id)) for id in ours if id not in wanted]
        return file_changes(files, wanted) + gone


async def _deletions(live: LiveRelease, objects: Objects, *, from_live: bool) -> list[Change]:
    """An upgrade reads the keep policy from the live object, an uninstall from the manifest."""
    changes = []
    for id, obj in objects.items():
        found = await live.find(id, obj["apiVersion"])
        if found and not (_policy(found[1]) == "keep" if from_live else _survives_uninstall(obj)):
            changes.append(Change("Delete", str(id)))
    return changes


def _policy(obj: Json) -> object:
    return (obj["metadata"].get("annotations") or {}).get("helm.sh/resource-policy")


def _survives_uninstall(obj: Json) -> bool:
    """An uninstall keeps every object that has a resource policy, whatever its value."""
    return _policy(obj) is not None


def _hooks(hooks: Objects) -> list[Change]:
    """Show hooks as updates. Helm recreates them on every run, which is not destructive."""
    changes = []
    for id, obj in hooks.items():
        events = FieldChange("hook", after=",".join(sorted(hook_events(obj))))
        changes.append(Change("Update", str(id), [events], unshown=creation(id, obj).as_json()))
    return changes


def _chart_content(chart: Json) -> list[Any]:
    """Return a stored chart's content, without the file times that Helm also records."""
    files = [*(chart.get("templates") or ()), *(chart.get("files") or ())]
    named = sorted((each["name"], each.get("data") or "") for each in files)
    return [chart["metadata"], chart.get("values") or {}, named]


def _with_sources(change: Change, release: Json) -> Change:
    """Add the chart and values to a change with unknown fields, so that approval covers them."""
    if UNKNOWN.value not in json.dumps(change.as_json()):
        return change
    # Leave out the chart's other files, because the approval may be committed among them.
    sources = [_chart_content(release["chart"] | {"files": ()}), release.get("config") or {}]
    return replace(change, unshown=[change.unshown, sources])


def _without_unknowns(changes: list[Change]) -> list[Change]:
    """Drop what differs on every rendering, because drift cannot be detected there."""
    random = {c.resource.split()[0] for c in changes if UNKNOWN.value in c.resource}
    known, dump = [], partial(json.dumps, default=lambda placeholder: placeholder.value)
    for change in changes:
        fields = [f for f in change.fields if UNKNOWN.value not in dump(f.after)]
        if fields if change.action == "Update" else change.resource.split()[0] not in random:
            known.append(replace(change, fields=fields))
    return known
