"""The data for each page of the web UI, from a cache of every object that the caller may read."""

import asyncio
import contextlib
import re
from collections.abc import Iterator, Sequence
from functools import partial

from cachetools import LRUCache

from sealane.api.model import Json
from sealane.api.references import outputs_of
from sealane.api.rollout_sequence import Stage
from sealane.api.view import View
from sealane.base.duration import parse_duration
from sealane.base.errors import SealaneError, TerminalError
from sealane.base.key import Key, key_of
from sealane.fleet.child_status import rollout_number
from sealane.fleet.index import FleetIndex, RolloutView, owner_of, upgrades_queue
from sealane.fleet.sequences.assignment import Assignment, ClusterView
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError, NotFound
from sealane.kube.resources import Resource
from sealane.registry import DEPLOYABLES, KINDS
from sealane.runtime.informer import Informer, WatchEvent
from sealane.service.actions import SUSPENDABLE, SYNCABLE
from sealane.service.display import audit_of, people_of, summarize, warnings_of
from sealane.service.errors import NO_CRDS, ObjectNotFound, Refused, ServiceError
from sealane.service.objects import release_of
from sealane.service.queries.diagnose import explain, inputs_of
from sealane.service.rollouts import actions
from sealane.service.rollouts.objects import is_active, is_upgrade, ref_of, upgrade_of
from sealane.service.rollouts.select import resolve

_PROBE_EVERY, _PROBE_TIMEOUT = 3.0, 5.0
_SUBJECTS_KEPT = 2000
_HASH = re.compile(r"(?:.*[@:])?([0-9a-f]{40,64})")
_LISTED = 200
_NOT_IN_A_TIMELINE = {"joined", "conditions", "audit", "audit_state"}


def _commit_of(revision: str) -> str:
    """Return the bare hash, because kinds write the same commit with or without its branch."""
    found = _HASH.fullmatch(revision)
    return found[1] if found else ""


class ObjectStore:
    def __init__(self, client: KubeClient, namespaces: Sequence[str]) -> None:
        self.client, self.namespaces = client, namespaces
        self.index = FleetIndex()
        self.objects: dict[Key, Json] = {}
        self.version = 0
        self.outage = ""
        """Why the API server does not answer, while it does not."""
        self._informers = [Informer(client, Resource.of(kind), namespaces) for kind in KINDS]
        self._changed = asyncio.Event()
        self._subjects: LRUCache[str, str] = LRUCache(_SUBJECTS_KEPT)
        for informer in self._informers:
            informer.listeners.append(self.handle)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for informer in self._informers:
                tasks.create_task(informer.run())
            tasks.create_task(self._probe())

    async def started(self) -> None:
        """Wait until each kind has been listed or refused. Raise if none can be read."""
        watches = [watch for informer in self._informers for watch in informer.watches]
        results = await asyncio.gather(*(w.started() for w in watches), return_exceptions=True)
        if all(results) and (error := results[0]):
            if isinstance(error, NotFound):
                raise ObjectNotFound(NO_CRDS)
            if isinstance(error, ApiError) and error.code == 403:
                raise Refused(f"{error}; ask for the viewer role, or choose a namespace with -n")
            raise error

    @property
    def hidden(self) -> list[str]:
        """The kinds that the caller may not list."""
        return [
            informer.resource.kind
            for informer in self._informers
            if any(isinstance(w.error, ApiError) and w.error.code == 403 for w in informer.watches)
        ]

    async def changed(self, since: int) -> None:
        while self.version == since:
            await self._changed.wait()

    def subject(self, revision: str) -> str:
        """Return a commit's subject, if a source has been at it since the store started."""
        return self._subjects.get(_commit_of(revision)) or ""

    def handle(self, event: WatchEvent) -> None:
        self.index.replace(event.old, event.new)
        self.objects.pop(event.key, None)
        if event.new:
            self.objects[event.key] = event.new
            artifact = (event.new.get("status") or {}).get("artifact") or {}
            if artifact.get("message") and (commit := _commit_of(artifact.get("revision", ""))):
                self._subjects[commit] = artifact["message"]
        self._notify()

    def _notify(self) -> None:
        self.version += 1
        self._changed.set()
        self._changed = asyncio.Event()

    async def _probe(self) -> None:
        """Detect an outage by polling, because a broken watch looks like an idle one."""
        prober = self.client.view(timeout=_PROBE_TIMEOUT, dedicated_queue=True)
        while True:
            try:
                await prober.request("GET", "/version")
                outage = ""
            except SealaneError as error:
                outage = error.message
            if outage != self.outage:
                self.outage = outage
                self._notify()
            await asyncio.sleep(_PROBE_EVERY)


def _short(revision: str) -> str:
    return _commit_of(revision)[:7] or revision[:20]


def _row(obj: Json) -> Json:
    summary, key = summarize(obj), key_of(obj)
    state = "Approval" if View(obj).waiting_plan else summary.state
    revision = upgrade_of(obj)[1] if key.kind == "Rollout" and is_upgrade(obj) else summary.revision
    shown = {"state": state, "message": summary.message, "revision": _short(revision)}
    return key._asdict() | shown


def objects(store: ObjectStore) -> Json:
    return {"objects": [_row(obj) for _, obj in sorted(store.objects.items())]}


def fleet(store: ObjectStore) -> Json:
    sequences = [obj for key, obj in sorted(store.objects.items()) if key.kind == "RolloutSequence"]
    deployables = (obj for key, obj in store.objects.items() if key.kind in DEPLOYABLES)
    others = [_row(obj) for obj in deployables if not owner_of(obj)]
    unhealthy = [row for row in others if row["state"] not in ("Ready", "Running", "Pending")]
    return {
        "sequences": [_sequence(store, obj) for obj in sequences],
        "others": len(others),
        "unhealthy": sorted(unhealthy, key=lambda row: row["name"])[:_LISTED],
    }


def _sequence(store: ObjectStore, obj: Json) -> Json:
    index, (_, namespace, name) = store.index, key_of(obj)
    page = _row(obj) | {"title": obj["spec"].get("displayName", ""), "warnings": warnings_of(obj)}
    page |= {"stages": [], "releases": []}
    queues = [upgrades_queue(name), *(key_of(each).name for each in index.releases(obj))]
    page["rollouts"] = [
        _card(store, r) for name in queues for r in _current(index.rollouts(namespace, name))
    ]
    with contextlib.suppress(TerminalError):  # Its status says why.
        assignment = index.assignment(obj)
        page["stages"] = [
            {"name": name, "soak": stage.soak_duration, "clusters": list(map(_cluster, clusters))}
            for name, stage, clusters in _stages(assignment)
        ]
        page["releases"] = [_column(store, each, assignment) for each in index.releases(obj)]
    return page


def _stages(assignment: Assignment) -> Iterator[tuple[str, Stage, list[ClusterView]]]:
    """Yield each stage's name, spec and clusters."""
    for number, name in enumerate(assignment.spec.stage_names):
        clusters = [cluster for cluster, stage in assignment.placed if stage == number]
        yield name, assignment.spec.stages[number], clusters


def _cluster(cluster: ClusterView) -> Json:
    version = View(cluster.obj).status.get("controlPlaneVersion", "")
    return {"name": cluster.name, "connectivity": cluster.connectivity.value, "version": version}


def _current(rollouts: list[RolloutView]) -> list[RolloutView]:
    """Return the active rollouts, and the last one if it failed or was rolled back."""
    ended_badly = [r for r in rollouts[-1:] if r.status.state == "FAILED" or r.status.rollback]
    return [r for r in rollouts if is_active(r.obj) or r in ended_badly]


def _card(store: ObjectStore, rollout: RolloutView) -> Json:
    status = rollout.status
    return _row(rollout.obj) | {
        "subject": store.subject(rollout.label),
        "stages": [[stage.name, stage.state] for stage in status.stages],
        "waitingFor": status.waiting_for and status.waiting_for.dump(),
    }


def _column(store: ObjectStore, release: Json, assignment: Assignment) -> Json:
    """Return a release's column. A cell has a child's state and revision, and if it is behind."""
    index, key = store.index, key_of(release)
    rollouts = [r for r in index.rollouts(key.namespace, key.name) if r.spec.frozen]
    labels = {r.spec.number: _short(r.label) or f"#{r.spec.number}" for r in rollouts}
    wanted = [r.spec.number for r in rollouts if is_active(r.obj) or r.status.state == "COMPLETED"]
    newest = max(wanted, default=0)
    cells: Json = {}
    with contextlib.suppress(TerminalError):
        chosen = assignment.narrowed(index.release(release).cluster_selector)
        cells = {cluster.name: ["None", "", False] for cluster, _ in chosen}
    for cluster, child in index.children(release).items():
        state, revision, number = index.cached(child, _cell)
        cells[cluster] = [state, labels.get(number) or _short(revision), number < newest]
    return _row(release) | {"childKind": release["spec"]["template"]["kind"], "cells": cells}


def _cell(child: Json) -> tuple[str, str, int]:
    """A fleet has thousands of children. Nearly all have only the Ready condition: skip `_row`."""
    view = View(child)
    only_ready = len(view.status.get("conditions", ())) == 1 and view.ready
    return "Ready" if only_ready else _row(child)["state"], view.revision, rollout_number(child)


def detail(store: ObjectStore, key: Key, now: float) -> Json | None:
    if (obj := store.objects.get(key)) is None:
        return None
    status, why = View(obj).status, explain(store.objects, key)
    revision = store.index.rollout(obj).label if key.kind == "Rollout" else View(obj).revision
    page = _row(obj) | {
        "uid": obj["metadata"]["uid"],
        "fullRevision": revision,
        "subject": store.subject(revision),
        "why": [{"key": step.key._asdict(), "text": step.text} for step in why.steps],
        "hint": why.hint,
        "conditions": status.get("conditions", []),
        "history": [
            _with_commit(store, run) | {"people": people_of(run)}
            for run in status.get("history", ())
        ],
        "audit": [
            {"time": each.time, "who": each.who, "what": each.what}
            for each in reversed(audit_of(status))
        ],
        "plan": status.get("plan") and _with_commit(store, status["plan"]),
        **{name: status.get(name) for name in ("run", "outputs", "drift", "leftBehind")},
        "deployable": key.kind in DEPLOYABLES,
        "suspended": View(obj).suspended,
        "suspendable": key.kind in SUSPENDABLE,
        "syncable": key.kind in SYNCABLE,
        "related": _related(store, obj),
    }
    return page | ({"rollout": _timeline(store, obj, now)} if key.kind == "Rollout" else {})


def _with_commit(store: ObjectStore, record: Json) -> Json:
    revision = record.get("revision", "")
    return record | {"revision": _short(revision), "subject": store.subject(revision)}


def _related(store: ObjectStore, obj: Json) -> Json:
    index, (kind, namespace, name) = store.index, key_of(obj)
    found = {"Needs": [o for key in inputs_of(obj) if (o := store.objects.get(key))]}
    if kind in ("FleetRelease", "RolloutSequence"):
        queue = name if kind == "FleetRelease" else upgrades_queue(name)
        found["Rollouts"] = [each.obj for each in reversed(index.rollouts(namespace, queue))]
    if kind == "FleetRelease":
        found["Children"] = sorted(index.children(obj).values(), key=lambda o: View(o).ready)
    elif kind == "RolloutSequence":
        found["Releases"] = index.releases(obj)
    elif kind == "Cluster":
        found["Deployed here"] = list(index.deployed_on(namespace, name))
    elif release := index.all("FleetRelease", namespace).get(release_of(obj)):
        found["Release"] = [release]
    return {
        title: {"rows": list(map(_row, listed[:_LISTED])), "count": len(listed)}
        for title, listed in found.items()
        if listed
    }


def _timeline(store: ObjectStore, obj: Json, now: float) -> Json:
    rollout, rules = store.index.rollout(obj), dict[str, Json]()
    spec, sequences = rollout.spec, store.index.all("RolloutSequence", key_of(obj).namespace)
    if sequence := sequences.get(ref_of(obj, "sequenceRef")):
        with contextlib.suppress(TerminalError):
            for name, stage, clusters in _stages(store.index.assignment(sequence)):
                soak = 0 if spec.skip_soak else parse_duration(stage.soak_duration)
                rules[name] = _stage_rules(stage, clusters, now) | {"soak": soak}
    return rollout.status.model_dump(by_alias=True, exclude=_NOT_IN_A_TIMELINE) | {
        "reason": spec.reason,
        "startTime": obj["metadata"]["creationTimestamp"],
        "approved": spec.approved_stages,
        "rules": rules,
        "actions": _available_actions(store, obj),
    }


def _stage_rules(stage: Stage, clusters: list[ClusterView], now: float) -> Json:
    closed = [(c.name, closure) for c in clusters if (closure := c.calendar.closure(now))]
    closed.sort(key=lambda each: each[1].until or float("inf"))
    return {
        "maxConcurrency": stage.max_concurrency,
        "maxFailures": stage.max_failures,
        "requireApproval": stage.require_approval,
        "checks": [check.name for check in stage.checks],
        "closed": [{"cluster": name, "why": c.why, "until": c.until} for name, c in closed[:5]],
        "closedCount": len(closed),
    }


def rollout_actions(stage: str | None = None) -> dict[str, actions.RolloutAction]:
    """Return the actions that the web UI has for a Rollout, by their verbs."""
    simple = {"pause": actions.pause, "resume": actions.resume, "undo": actions.undo}
    return {"approve": partial(actions.approve, stage=stage), **simple}


def _available_actions(store: ObjectStore, obj: Json) -> list[str]:
    """Return the verbs of the actions that would change something now."""
    key, kinds = key_of(obj), ("RolloutSequence", "FleetRelease", "Rollout")
    nearby = [each for kind in kinds for each in store.index.all(kind, key.namespace).values()]
    selection, available = resolve(nearby, key.namespace, str(key)), []
    for verb, action in rollout_actions().items():
        with contextlib.suppress(ServiceError):
            if any(edit.needed for edit in action(selection)):
                available.append(verb)
    return available


def graph(store: ObjectStore) -> Json:
    """Return the dependency graph. A release represents its children, a sequence its clusters."""
    shown = {k: o for k, o in store.objects.items() if k.kind != "Rollout" and not owner_of(o)}
    writers = {output: key for key, obj in shown.items() for output in outputs_of(obj)}
    edges = {
        (source, key, "outputs" if used in writers else "")
        for key, obj in shown.items()
        for used in inputs_of(obj)
        if (source := writers.get(used, used)) in shown and source != key
    }
    linked = {key for edge in edges for key in edge[:2]}
    keys = sorted(key for key in shown if key in linked or key.kind != "Cluster")
    position = {key: n for n, key in enumerate(keys)}
    return {
        "nodes": [_row(shown[key]) for key in keys],
        "edges": sorted([position[a], position[b], label] for a, b, label in edges),
    }
