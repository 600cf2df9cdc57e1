"""Computes a release's plan. It writes nothing to the target cluster."""

import json
from dataclasses import replace
from typing import Any

from sealane.api.model import Json
from sealane.api.plan import PLAN_REQUEST
from sealane.apply import earlier_targets
from sealane.apply.context import Desired
from sealane.apply.inputs import ApplyDeps
from sealane.apply.plan import ApplyPlan
from sealane.clusters.inventory import NAMESPACE, RESTARTABLE, ObjectId, written
from sealane.kinds.helm.inputs import Context, RunSpec
from sealane.kinds.helm.release.history import History
from sealane.kinds.helm.render.planned import Planned, differs_only_by_chance, render_twice
from sealane.kinds.helm.revision import DELETE_EVENTS, Revision, RevisionSource
from sealane.kinds.helm.run import RESTARTED_BY
from sealane.kinds.helm.values import merge
from sealane.kube.errors import ApiError
from sealane.kube.resources import NAMESPACES
from sealane.reconciler.changes import UNKNOWN, Change, FieldChange, differences
from sealane.reconciler.engine import RunControl
from sealane.reconciler.engine_deps import EngineDeps

_RESTART = FieldChange(f'spec.template.metadata.annotations["{RESTARTED_BY}"]', after=UNKNOWN)


class ReleasePlan(ApplyPlan[RunSpec]):
    def __init__(self, ctx: Context, spec: RunSpec, deps: EngineDeps, control: RunControl) -> None:
        super().__init__(ctx, spec, deps.shared(ApplyDeps), control)
        self._source, self._shared = RevisionSource(ctx, spec, deps, control), deps.reconciler
        self._name = f"Release {spec.record.namespace}/{spec.record.release}"

    async def apply(self) -> list[Change]:
        changes, old = await self._apply(), self.ctx.status.target
        if old and self.run_spec.moves:
            return [*changes, earlier_targets.move(old, self.run_spec.record)]
        return changes

    async def _apply(self) -> list[Change]:
        source = self._source
        await source.read_history()
        await self._require_unused(source.history)
        if source.stored:
            return await self._changes(source.stored)
        if not self.run_spec.gated or self._shared.read_only:
            return await self._changes(await source.render())
        return await self._changes_of_kept_rendering()

    async def _changes_of_kept_rendering(self) -> list[Change]:
        """Plan the last plan's rendering again while that gives the same changes, or a new one."""
        source, store = self._source, self._source.planned(self.ctx.status.run_count)
        inputs = self._hash([self.run_spec.inputs_hash, self.ctx.annotation(PLAN_REQUEST)])
        stored = kept = await store.read()
        if kept and kept.inputs != inputs:
            first, second = await render_twice(source.render)
            updated = replace(kept, inputs=inputs, release=first | _rendered_parts(kept.release))
            kept = updated if differs_only_by_chance(kept.release, first, second) else None
        if (
            kept
            and self._hash_changes(changes := await self._changes(kept.release)) == kept.changes
        ):
            if kept is not stored:
                await store.write(kept)
            return changes
        changes = await self._changes(release := await source.render())
        await store.write(Planned(release, inputs, self._hash_changes(changes)))
        return changes

    async def drift_of_release(self, *, changed_only: bool) -> list[Change]:
        """Compare with the revision that we made, so that a manual rollback is drift too."""
        if self.run_spec.target is None:
            return await self._drift_of_files()
        history = await History.load(self.ctx, self.run_spec)
        if history.last_applied is None:
            return [Change("Create", self._name)]
        applied = await history.read(history.last_applied)
        changes = await self.drift(await self._source.desired(applied), changed_only=changed_only)
        return changes + await self._revision_change(history, applied)

    async def _drift_of_files(self) -> list[Change]:
        """Files have no record, so compare them with what two renderings have in common."""
        source = self._source

        async def compare(rendering: Json) -> dict[str, Change]:
            found = await self.drift(await source.desired(rendering), changed_only=False)
            return {change.resource: change for change in found}

        if not await compare(await source.render()):
            return []
        first, second = [await compare(each) for each in await render_twice(source.render)]
        changes = [
            replace(change, fields=[each for each in change.fields if each in second[name].fields])
            for name, change in first.items()
            if name in second
        ]
        return [change for change in changes if change.fields or change.action == "Create"]

    async def uninstall(self) -> list[Change]:
        source = self._source
        if self.run_spec.target is None:
            return await self.deletions(list(written(self.ctx.status.inventory)))
        if heir := self.run_spec.heir:
            return [Change("Update", self._name, [FieldChange("owner", after=str(heir))])]
        source.history = history = await History.load(self.ctx, self.run_spec)
        if history.latest and not history.is_ours:
            return []
        await self._require_unused(history)
        recorded = await source.recorded()
        self.run_spec = replace(self.run_spec, desired=Desired(recorded))
        changes = await self.deletions(list(source.earlier(recorded)))
        changes = changes or ([Change("Delete", self._name)] if history.latest else [])
        return changes + self.hooks(DELETE_EVENTS, await source.delete_hooks())

    async def _require_unused(self, history: History | None) -> None:
        if history and not self.ctx.asks_to_unlock and (waiting := await history.in_use()):
            raise waiting

    async def _changes(self, release: Json) -> list[Change]:
        source, spec = self._source, self.run_spec.release
        revision = await source.revision(release)
        desired, crds = revision.desired, revision.crds.objects
        self.run_spec = replace(self.run_spec, desired=desired)
        both = replace(
            desired, objects={**crds, **desired.objects}, known_owned={*crds, *desired.known_owned}
        )
        changes = await self.writes(both)
        changes += await self.deletions(list(desired.leaving))
        if (history := source.history) is None:
            return changes
        if self.run_spec.restore:
            undoes = self.run_spec.repair
            return changes + (await self._revision_change(history, release) if undoes else [])
        if history.current is None or self.run_spec.record.storage_namespace:
            changes += await self._namespace(revision)
        reset, fields = await self._reset_values(history, release), list[FieldChange]()
        if history.current:
            fields = await self._release_fields(history, release, only_change=not changes)
        elif not (changes or reset):
            changes = [Change("Create", self._name)]
        if fields or reset:
            fields = list({each.path: each for each in (*reset, *fields)}.values())
            changes.append(Change("Update", self._name, fields, unasked=bool(reset)))
        if source.verb == "upgrade" and spec.recreate_pods:
            changes = _with_restarts(changes, revision)
        return changes + self.hooks(source.all_events(release), revision.hooks)

    async def _revision_change(self, history: History, applied: Json) -> list[Change]:
        """Return the change that undoes a later revision, such as that of a manual rollback."""
        if not (history.latest and await history.differs_from(applied)):
            return []
        revision = FieldChange("revision", history.latest.number, applied["version"])
        return [Change("Update", self._name, [revision])]

    async def _reset_values(self, history: History, new: Json) -> list[FieldChange]:
        """Return the values of someone else's release that the spec leaves out, and so changes."""
        if not (history.is_foreign and history.installed):
            return []
        theirs = (await history.read(history.current or history.installed[0])).get("config") or {}
        defaults, stated = new["chart"].get("values") or {}, new.get("config") or {}
        kept = merge(defaults, merge(theirs, stated))
        return differences(kept, merge(defaults, stated), "values", secret=True)

    async def _release_fields(
        self, history: History, new: Json, *, only_change: bool
    ) -> list[FieldChange]:
        """Return changes to the release itself. Values count only if no object changes."""
        assert history.current
        assert history.latest
        stored = await history.read(history.current)
        charts = [stored["chart"], new["chart"]]
        before, after = ({k: c["metadata"].get(k) for k in ("name", "version")} for c in charts)
        fields = differences(before, after, "chart")
        fields += differences(history.latest.status, "deployed", "status")
        if not history.is_ours:
            fields.append(FieldChange("owner", after=str(self.ctx.key)))
        if self.run_spec.release.force_update:
            fields.append(FieldChange("forceUpdate", after=True))
        if only_change:
            before, after = (each.get("config") or {} for each in (stored, new))
            fields += differences(before, after, "values", secret=True)
            if not fields and _chart_content(charts[0]) != _chart_content(charts[1]):
                fields.append(FieldChange("chart.files", after=UNKNOWN))
        return fields

    async def _namespace(self, revision: Revision) -> list[Change]:
        id, target = ObjectId(*NAMESPACE, "", self.run_spec.record.namespace), self.run_spec.target
        if not (target and self.run_spec.release.create_namespace) or id in revision.inventory:
            return []
        try:
            return (
                []
                if await target.client.find(NAMESPACES, "", id.name)
                else [Change("Create", str(id))]
            )
        except ApiError as error:
            if error.code != 403:
                raise
            return []

    def _hash(self, content: Any) -> str:
        return self._shared.fingerprints.of(self.ctx.uid, content)

    def _hash_changes(self, changes: list[Change]) -> str:
        return self._hash(sorted(json.dumps(each.as_json(), sort_keys=True) for each in changes))


def _with_restarts(changes: list[Change], revision: Revision) -> list[Change]:
    found = {change.resource: change for change in changes}
    for name in (str(id) for id in revision.desired.objects if id[:2] in RESTARTABLE):
        change = found.get(name, Change("Update", name))
        if change.action != "Create":
            found[name] = replace(change, fields=[*change.fields, _RESTART])
    return [*(found.pop(each.resource, each) for each in changes), *found.values()]


def _rendered_parts(release: Json) -> Json:
    return {key: release[key] for key in ("manifest", "hooks", "info") if key in release}


def _chart_content(chart: Json) -> list[Any]:
    """Return a stored chart's content, without the file times that Helm also records."""
    files = [*(chart.get("templates") or ()), *(chart.get("files") or ())]
    named = sorted((each["name"], each.get("data") or "") for each in files)
    return [chart["metadata"], chart.get("values") or {}, named]
