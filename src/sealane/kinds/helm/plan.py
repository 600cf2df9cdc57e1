"""A release's plan and its drift. Neither writes anything."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from sealane.api.deployable import Action
from sealane.api.model import Json
from sealane.api.plan import ChangeAction
from sealane.apply.object_diff import compare, creation, estimate, file_changes, overlap
from sealane.base.aio import in_thread
from sealane.clusters import render_directory
from sealane.clusters.connections import Target
from sealane.clusters.inventory import NAMESPACE, RESTARTABLE, ObjectId
from sealane.clusters.ownership import Owner, marked, owner_of
from sealane.kinds.helm.inputs import Context, RunSpec
from sealane.kinds.helm.release import decide, render_mode
from sealane.kinds.helm.release.decide import Step
from sealane.kinds.helm.release.drift import Cluster
from sealane.kinds.helm.release.dry_run import DryRun, Rendered, steadily
from sealane.kinds.helm.release.ownership import Standing
from sealane.kinds.helm.release.storage import Records
from sealane.kinds.helm.release.stored_release import (
    Objects,
    hook_events,
    release_hooks,
    release_objects,
)
from sealane.kinds.helm.run import RESTARTED_BY
from sealane.kinds.helm.session import Deps, helm
from sealane.kube.errors import ApiError
from sealane.reconciler.changes import ABSENT, UNKNOWN, Change, FieldChange, differences
from sealane.reconciler.engine import RunControl

_RESTART = FieldChange(f'spec.template.metadata.annotations["{RESTARTED_BY}"]', after=UNKNOWN)


class ReleasePlan:
    def __init__(self, ctx: Context, work: RunSpec, services: Deps, control: RunControl) -> None:
        self._ctx, self._work, self._services, self._control = ctx, work, services, control
        self._standing = Standing(ctx, work, services)
        self._name = f"Release {work.record.namespace}/{work.record.release}"

    async def plan(self, action: Action) -> list[Change]:
        if (target := self._work.target) is None:
            return await self._files()
        return await (self._upgrade if action == "Apply" else self._uninstall)(target)

    async def drift(self) -> list[Change]:
        """Against the revision that we made, so that a rollback by hand counts too."""
        if (target := self._work.target) is None:
            return _without_unknowns(await self._files())
        records, ours = Records(target.client, self._work.record), self._ctx.status.revision
        heads = await records.all()
        if not heads or heads[0].status == "uninstalled":
            return [Change("Create", self._name)]
        moved = [Change("Update", self._name, [FieldChange("revision", heads[0].revision, ours)])]
        if (head := next((each for each in heads if each.revision == ours), None)) is None:
            return moved
        release = await records.read(head)
        newest = release if head is heads[0] else await records.read(heads[0])
        changes = await Cluster(target, self._control).drift(release)
        return changes + (moved if newest.get("manifest") != release.get("manifest") else [])

    async def _upgrade(self, target: Target) -> list[Change]:
        work, records = self._work, Records(target.client, self._work.record)
        head, cluster = await records.head(), Cluster(target, self._control)
        seen = await self._standing.observe(records, head)
        step = decide.before_upgrade(seen)
        if head and step in (Step.WAIT, Step.REFUSE):
            raise self._standing.obstacle(step, head)
        stored = await records.current()
        old = await release_objects(stored, target) if stored else {}
        new, crds = await self._render(target, stored, old, stuck=step is not Step.GO)
        reinstalls = step is Step.FINISH_UNINSTALL
        found = [
            await self._object(cluster, stored, id, old.get(id), obj, reinstalls=reinstalls)
            for id, obj in (crds | new.objects).items()
        ]
        changes = [change for change in found if change]
        leaving = {id: obj for id, obj in old.items() if id not in new.objects}
        changes += await _deletions(cluster, leaving, asks_live=not reinstalls)
        own = self._own_fields(stored, seen, new.release, alone=not changes)
        changes += [Change("Update", self._name, own)] if own else []
        if not (stored or changes):
            changes.append(Change("Create", self._name))
        if not stored and work.release.create_namespace:
            changes += await self._namespace(cluster)
        return [_covered(change, new.release) for change in changes + _hooks(new.hooks)]

    async def _render(
        self, target: Target, stored: Json | None, old: Objects, *, stuck: bool
    ) -> tuple[Rendered, Objects]:
        work, services = self._work, self._services
        assert work.chart
        async with (
            helm(self._ctx, work, services, self._control) as cli,
            work.chart.open() as chart,
        ):
            dry = DryRun(
                cli, work, target, chart, await services.schema_flags(chart), stored, stuck
            )
            new = await steadily(dry.render, lambda first: first.objects == old and not first.hooks)
            return new, await dry.crds()

    async def _object(
        self,
        cluster: Cluster,
        stored: Json | None,
        id: ObjectId,
        old: Json | None,
        new: Json,
        *,
        reinstalls: bool,
    ) -> Change | None:
        """An upgrade also puts back what has strayed from the stored manifest."""
        release = self._work.release
        if (found := await cluster.find(id, new["apiVersion"])) is None:
            return creation(id, new)
        if stored and old:
            fields = compare(old, new)
            strayed = {f.path: f for f in await cluster.strayed(stored, old, *found)}
            fields = [replace(strayed.get(f.path, f), after=f.after) for f in fields]
            fields += [
                f for at, f in strayed.items() if not any(overlap(at, e.path) for e in fields)
            ]
        else:
            fields = estimate(found[1], new)
            notes = found[1]["metadata"].get("annotations") or {}
            holder, name = notes.get("meta.helm.sh/release-name"), self._work.record.release
            if holder != name and id.kind != "CustomResourceDefinition":
                fields.append(FieldChange("release", holder or ABSENT, name))
        replaced = (fields and release.force_update) or (
            reinstalls and old and not _outlasts_uninstall(old)
        )
        action: ChangeAction = "Replace" if replaced else "Update"
        if stored and release.recreate_pods and id[:2] in RESTARTABLE:
            fields.append(_RESTART)
        return Change(action, str(id), fields) if fields or replaced else None

    def _own_fields(
        self, stored: Json | None, seen: decide.Observed, new: Json, *, alone: bool
    ) -> list[FieldChange]:
        """Of the release itself. `alone`: no object changes, so nothing else would show the run."""
        if stored is None:
            return []
        charts = [stored["chart"], new["chart"]]
        names = ({k: chart["metadata"].get(k) for k in ("name", "version")} for chart in charts)
        fields = differences(next(names), next(names), "chart")
        fields += differences(seen.status, "deployed", "status")
        if seen.owner is not decide.Owner.US:
            fields.append(FieldChange("owner", after=str(self._ctx.key)))
        if self._work.release.force_update:
            fields.append(FieldChange("forceUpdate", after=True))
        if alone:
            values = (each.get("config") or {} for each in (stored, new))
            fields += differences(next(values), next(values), "values", secret=True)
            if not fields and _files_of(charts[0]) != _files_of(charts[1]):
                fields.append(FieldChange("chart.files", after=UNKNOWN))
        return fields

    async def _namespace(self, cluster: Cluster) -> list[Change]:
        id = ObjectId(*NAMESPACE, "", self._work.record.namespace)
        try:
            return [] if await cluster.find(id, "v1") else [Change("Create", str(id))]
        except ApiError as error:
            if error.code != 403:
                raise
            return []

    async def _uninstall(self, target: Target) -> list[Change]:
        records = Records(target.client, self._work.record)
        head = await records.head()
        step = decide.before_uninstall(await self._standing.observe(records, head))
        if head is None or step is Step.DONE:
            return []
        if step is Step.WAIT:
            raise self._standing.obstacle(step, head)
        release = await records.read(head)
        objects = await release_objects(release, target)
        changes = await _deletions(Cluster(target, self._control), objects, asks_live=False)
        events = set() if self._work.release.disable_webhooks else {"pre-delete", "post-delete"}
        hooks = _hooks(await release_hooks(release, target, events))
        return (changes or [Change("Delete", self._name)]) + hooks

    async def _files(self) -> list[Change]:
        ctx, work, services = self._ctx, self._work, self._services
        if not work.record.directory:
            return []
        owner, wanted = Owner(services.hub_name, ctx.key), Objects()
        files = await in_thread(render_directory.read, Path(work.record.directory))
        ours = {id: obj for id, obj in files.items() if owner_of(obj) == owner}
        if work.chart:
            async with helm(ctx, work, services, self._control) as cli:

                async def render() -> Rendered:
                    objects = await render_mode.objects_of(ctx, cli, work)
                    return Rendered({id: marked(obj, owner) for id, obj in objects.items()}, {}, {})

                wanted = (await steadily(render, lambda first: first.objects == ours)).objects
        gone = [Change("Delete", str(id)) for id in ours if id not in wanted]
        return file_changes(files, wanted) + gone


async def _deletions(cluster: Cluster, objects: Objects, *, asks_live: bool) -> list[Change]:
    """Helm reads the keep policy from the live object, but from the manifest to uninstall."""
    changes = []
    for id, obj in objects.items():
        found = await cluster.find(id, obj["apiVersion"])
        if found and not (_policy(found[1]) == "keep" if asks_live else _outlasts_uninstall(obj)):
            changes.append(Change("Delete", str(id)))
    return changes


def _policy(obj: Json) -> object:
    return (obj["metadata"].get("annotations") or {}).get("helm.sh/resource-policy")


def _outlasts_uninstall(obj: Json) -> bool:
    """An uninstall deletes no object that has a policy, whatever that says."""
    return _policy(obj) is not None


def _hooks(hooks: Objects) -> list[Change]:
    """Helm deletes and creates them each time, which is their nature, and so not destructive."""
    return [
        Change(
            "Update",
            str(id),
            [FieldChange("hook", after=",".join(sorted(hook_events(obj))))],
            unshown=creation(id, obj).as_json(),
        )
        for id, obj in hooks.items()
    ]


def _files_of(chart: Json) -> list[Any]:
    """Without the times of its files, which Helm records too."""
    files = [*(chart.get("templates") or ()), *(chart.get("files") or ())]
    named = sorted((each["name"], each.get("data") or "") for each in files)
    return [chart["metadata"], chart.get("values") or {}, named]


def _covered(change: Change, release: Json) -> Change:
    """An approval of what cannot be known covers what it is made from."""
    if UNKNOWN.value not in json.dumps(change.as_json()):
        return change
    # Not the chart's other files, among which an approval may be committed.
    sources = [_files_of(release["chart"] | {"files": ()}), release.get("config") or {}]
    return replace(change, unshown=[change.unshown, sources])


def _without_unknowns(changes: list[Change]) -> list[Change]:
    """A file cannot be told to have strayed where each rendering differs."""
    random = {c.resource.split()[0] for c in changes if UNKNOWN.value in c.resource}
    known = []
    for change in changes:
        fields = [
            f for f in change.fields if UNKNOWN.value not in json.dumps(f.after, default=_said)
        ]
        if fields if change.action == "Update" else change.resource.split()[0] not in random:
            known.append(replace(change, fields=fields))
    return known


def _said(missing: Any) -> Any:
    return missing.value
