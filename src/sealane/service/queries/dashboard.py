"""The data for each page of the web UI, computed from the cached objects."""

import contextlib
from functools import partial

from sealane.api.model import Json
from sealane.api.references import outputs_of
from sealane.api.rollout_sequence import Stage
from sealane.api.view import View
from sealane.base.duration import parse_duration
from sealane.base.errors import TerminalError
from sealane.base.key import Key, key_of
from sealane.fleet.child_status import rollout_number
from sealane.fleet.index import RolloutView, owner_of, upgrades_lane
from sealane.fleet.sequences.assignment import Assignment, Placed
from sealane.registry import DEPLOYABLES
from sealane.service.actions import SUSPENDABLE, SYNCABLE
from sealane.service.display import summarize, warnings_of
from sealane.service.errors import ServiceError
from sealane.service.queries.diagnose import explain, inputs_of
from sealane.service.queries.store import ObjectStore, commit_of
from sealane.service.rollouts import actions
from sealane.service.rollouts.objects import is_active, is_upgrade, upgrade_of
from sealane.service.rollouts.select import resolve

_LISTED = 200


def _short(revision: str) -> str:
    return commit_of(revision)[:7] or revision[:20]


def _row(obj: Json) -> Json:
    summary = summarize(obj)
    state = "Approval" if View(obj).waiting_plan else summary.state
    upgrade = obj["kind"] == "Rollout" and is_upgrade(obj)
    revision = _short(upgrade_of(obj)[1] if upgrade else summary.revision)
    return key_of(obj)._asdict() | {
        "state": state,
        "message": summary.message,
        "revision": revision,
    }


def objects(store: ObjectStore) -> Json:
    return {"objects": [_row(obj) for _, obj in sorted(store.objects.items())]}


def fleet(store: ObjectStore) -> Json:
    sequences = [obj for key, obj in sorted(store.objects.items()) if key.kind == "RolloutSequence"]
    others = [
        _row(o) for o in store.objects.values() if o["kind"] in DEPLOYABLES and not owner_of(o)
    ]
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
    queues = [upgrades_lane(name), *(key_of(each).name for each in index.releases(obj))]
    page["rollouts"] = [
        _card(store, r) for name in queues for r in _current(index.rollouts(namespace, name))
    ]
    with contextlib.suppress(TerminalError):  # Its status says why.
        assignment = index.assignment(obj)
        page["stages"] = [
            {"name": stage, "soak": spec.soak_duration, "clusters": _clusters(assignment.placed, n)}
            for n, (stage, spec) in enumerate(
                zip(assignment.spec.stage_names, assignment.spec.stages, strict=True)
            )
        ]
        page["releases"] = [_column(store, each, assignment) for each in index.releases(obj)]
    return page


def _clusters(placed: list[Placed], stage: int) -> list[Json]:
    return [
        {
            "name": cluster.name,
            "connectivity": cluster.connectivity.value,
            "version": (cluster.obj.get("status") or {}).get("controlPlaneVersion", ""),
        }
        for cluster, number in placed
        if number == stage
    ]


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
        state, revision, number = index.memo(child, _cell)
        cells[cluster] = [state, labels.get(number) or _short(revision), number < newest]
    return _row(release) | {"childKind": release["spec"]["template"]["kind"], "cells": cells}


def _cell(child: Json) -> tuple[str, str, int]:
    view = View(child)
    return (
        "Approval" if view.waiting_plan else summarize(child).state,
        view.revision,
        rollout_number(child),
    )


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
        "history": [_with_commit(store, run) for run in status.get("history", ())],
        "plan": status.get("plan") and _with_commit(store, status["plan"]),
        **{name: status.get(name) for name in ("run", "outputs", "drift")},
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
        queue = name if kind == "FleetRelease" else upgrades_lane(name)
        found["Rollouts"] = [each.obj for each in reversed(index.rollouts(namespace, queue))]
    if kind == "FleetRelease":
        found["Children"] = sorted(index.children(obj).values(), key=lambda o: View(o).ready)
    elif kind == "RolloutSequence":
        found["Releases"] = index.releases(obj)
    elif kind == "Cluster":
        found["Deployed here"] = list(index.deployed_on(namespace, name))
    elif owner := owner_of(obj):
        found["Release"] = [
            o for o in [store.objects.get(Key("FleetRelease", namespace, owner[0]))] if o
        ]
    return {
        title: {"rows": list(map(_row, listed[:_LISTED])), "count": len(listed)}
        for title, listed in found.items()
        if listed
    }


def _timeline(store: ObjectStore, obj: Json, now: float) -> Json:
    index, namespace, rollout = store.index, key_of(obj).namespace, store.index.rollout(obj)
    ref, spec = rollout.spec.sequence_ref, rollout.spec
    sequence = index.all("RolloutSequence", namespace).get(ref.name if ref else "")
    rules: dict[str, Json] = {}
    with contextlib.suppress(TerminalError):
        if sequence:
            found = index.assignment(sequence)
            for n, (name, stage) in enumerate(
                zip(found.spec.stage_names, found.spec.stages, strict=True)
            ):
                rules[name] = _stage_rules(
                    stage, [each for each in found.placed if each[1] == n], now
                )
                rules[name]["soak"] *= not spec.skip_soak
    return rollout.status.model_dump(by_alias=True, exclude={"joined", "conditions"}) | {
        "reason": spec.reason,
        "startTime": obj["metadata"]["creationTimestamp"],
        "approved": spec.approved_stages,
        "rules": rules,
        "actions": _available_actions(store, obj),
    }


def _stage_rules(stage: Stage, placed: list[Placed], now: float) -> Json:
    closed = [(c.name, closure) for c, _ in placed if (closure := c.calendar.closure(now))]
    closed.sort(key=lambda each: each[1].until or float("inf"))
    return {
        "soak": parse_duration(stage.soak_duration),
        "maxConcurrency": stage.max_concurrency,
        "maxFailures": stage.max_failures,
        "requireApproval": stage.require_approval,
        "checks": [check.name for check in stage.checks],
        "closed": [{"cluster": name, "why": c.why, "until": c.until} for name, c in closed[:5]],
        "closedCount": len(closed),
    }


def rollout_actions(stage: str | None = None) -> dict[str, actions.RolloutAction]:
    """Return the actions that the web UI has for a Rollout, by their verbs."""
    approve = partial(actions.approve, stage=stage)
    return {
        "approve": approve,
        "pause": actions.pause,
        "resume": actions.resume,
        "undo": actions.undo,
    }


def _available_actions(store: ObjectStore, obj: Json) -> list[str]:
    """Return the verbs of the actions that would change something now."""
    key, kinds = key_of(obj), ("RolloutSequence", "FleetRelease", "Rollout")
    nearby = [each for kind in kinds for each in store.index.all(kind, key.namespace).values()]
    available = []
    for verb, action in rollout_actions().items():
        with contextlib.suppress(ServiceError):
            if any(edit.needed for edit in action(resolve(nearby, key.namespace, str(key)))):
                available.append(verb)
    return available


def graph(store: ObjectStore) -> Json:
    """Return the dependency graph. A release represents its children, a sequence its clusters."""
    shown = {k: o for k, o in store.objects.items() if k.kind != "Rollout" and not owner_of(o)}
    writers = {output: key for key, obj in shown.items() for output in outputs_of(obj)}
    edges = {
        (source, key, "outputs" if need in writers else "")
        for key, obj in shown.items()
        for need in inputs_of(obj)
        if (source := writers.get(need, need)) in shown and source != key
    }
    linked = {key for edge in edges for key in edge[:2]}
    keys = sorted(key for key in shown if key in linked or key.kind != "Cluster")
    position = {key: n for n, key in enumerate(keys)}
    return {
        "nodes": [_row(shown[key]) for key in keys],
        "edges": sorted([position[a], position[b], label] for a, b, label in edges),
    }
