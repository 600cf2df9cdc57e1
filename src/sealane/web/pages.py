"""What each view shows, as JSON, from the objects alone."""

import contextlib

from sealane.api import references
from sealane.api.model import Json
from sealane.api.plan import DRIFTED
from sealane.api.rollout_sequence import Stage
from sealane.api.view import View, is_current, is_deleting
from sealane.base.duration import parse_duration
from sealane.base.errors import TerminalError
from sealane.base.key import Key, key_of
from sealane.fleet.child_status import rollout_number
from sealane.fleet.index import RolloutView, owner_of, upgrades_lane
from sealane.fleet.planner.progress import is_active
from sealane.fleet.sequences.assignment import Assignment, Placed
from sealane.registry import DEPLOYABLES
from sealane.service import rollouts as steering
from sealane.service.actions import SUSPENDABLE, SYNCABLE
from sealane.service.diagnose import explain, needs
from sealane.web.store import Store, hash_of

_LISTED = 200


def short(revision: str) -> str:
    return hash_of(revision)[:7] or revision[:20]


def row(obj: Json) -> Json:
    summary, status = View(obj), obj.get("status") or {}
    state: str = summary.state
    revision = summary.revision
    if obj["kind"] == "Rollout":
        state = status.get("state", "PENDING").title()
        frozen, upgrade = obj["spec"].get("frozen", {}), obj["spec"].get("versionUpgrade", {})
        revision = frozen.get("revision") or frozen.get("version") or upgrade.get("desiredVersion")
    elif status.get("plan", {}).get("waiting"):
        state = "Approval"
    elif summary.ready and View(obj).is_true(DRIFTED):
        state = "Drifted"
    shown = {"state": state, "message": summary.message, "revision": short(revision or "")}
    return key_of(obj)._asdict() | shown


def objects(store: Store) -> Json:
    return {"objects": [row(obj) for _, obj in sorted(store.objects.items())]}


def fleet(store: Store) -> Json:
    sequences = [obj for key, obj in sorted(store.objects.items()) if key.kind == "RolloutSequence"]
    loose = [
        obj for obj in store.objects.values() if obj["kind"] in DEPLOYABLES and not owner_of(obj)
    ]
    ailing = [
        each for each in map(row, loose) if each["state"] not in ("Ready", "Running", "Pending")
    ]
    return {
        "sequences": [_sequence(store, obj) for obj in sequences],
        "others": len(loose),
        "ailing": sorted(ailing, key=lambda each: each["name"])[:_LISTED],
    }


def _sequence(store: Store, obj: Json) -> Json:
    views, (_, namespace, name) = store.views, key_of(obj)
    head: Json = row(obj) | {
        "title": obj["spec"].get("displayName", ""),
        "stages": [],
        "releases": [],
    }
    head["warnings"] = (obj.get("status") or {}).get("operationalState", {}).get("messages", [])
    if blocked := View(obj).is_true("UpgradesBlocked"):
        head["warnings"] = [*head["warnings"], blocked["message"]]
    lanes = [upgrades_lane(name), *(key_of(each).name for each in views.releases(obj))]
    head["rollouts"] = [
        _brief(store, r) for lane in lanes for r in _current(views.rollouts(namespace, lane))
    ]
    with contextlib.suppress(TerminalError):  # Its status says why.
        assignment = views.assignment(obj)
        head["stages"] = [
            {"name": stage, "soak": spec.soak_duration, "clusters": _clusters(assignment.placed, n)}
            for n, (stage, spec) in enumerate(
                zip(assignment.spec.stage_names, assignment.spec.stages, strict=True)
            )
        ]
        head["releases"] = [_column(store, each, assignment) for each in views.releases(obj)]
    return head


def _clusters(placed: list[Placed], stage: int) -> list[Json]:
    return [
        {
            "name": cluster.name,
            "reach": cluster.reach.value,
            "version": (cluster.obj.get("status") or {}).get("controlPlaneVersion", ""),
        }
        for cluster, index in placed
        if index == stage
    ]


def _current(rollouts: list[RolloutView]) -> list[RolloutView]:
    """Those under way, and the last if it did not end well."""
    ended_badly = [r for r in rollouts[-1:] if r.status.state == "FAILED" or r.status.rollback]
    return [r for r in rollouts if is_active(r.status) or r in ended_badly]


def _brief(store: Store, rollout: RolloutView) -> Json:
    status = rollout.status
    return row(rollout.obj) | {
        "subject": store.subject(rollout.label),
        "stages": [[stage.name, stage.state] for stage in status.stages],
        "waitingFor": status.waiting_for and status.waiting_for.dump(),
    }


def _column(store: Store, release: Json, assignment: Assignment) -> Json:
    """A cell is its child's state, the revision that it runs, and whether a newer one is wanted."""
    views, key = store.views, key_of(release)
    rollouts = [r for r in views.rollouts(key.namespace, key.name) if r.spec.frozen]
    labels = {r.spec.number: short(r.label) or f"#{r.spec.number}" for r in rollouts}
    wanted = [
        r.spec.number for r in rollouts if is_active(r.status) or r.status.state == "COMPLETED"
    ]
    newest = max(wanted, default=0)
    cells: Json = {}
    with contextlib.suppress(TerminalError):
        chosen = assignment.narrowed(views.release(release).cluster_selector)
        cells = {cluster.name: ["None", "", False] for cluster, _ in chosen}
    for cluster, child in views.children(release).items():
        state, revision, number = views.memo(child, _cell)
        cells[cluster] = [state, labels.get(number) or short(revision), number < newest]
    return row(release) | {"childKind": release["spec"]["template"]["kind"], "cells": cells}


def _cell(child: Json) -> tuple[str, str, int]:
    """There are thousands, and nearly all are plainly Ready, which is quick to see."""
    status = child.get("status") or {}
    conditions = [(each["type"], each["status"]) for each in status.get("conditions", ())]
    plain = conditions == [("Ready", "True")] and is_current(child) and not is_deleting(child)
    state = "Ready" if plain and not child["spec"].get("suspend") else row(child)["state"]
    return state, status.get("lastAppliedRevision", ""), rollout_number(child)


def detail(store: Store, key: Key, now: float) -> Json | None:
    if (obj := store.objects.get(key)) is None:
        return None
    status, spec = obj.get("status") or {}, obj.get("spec") or {}
    why = explain(store.objects, key)
    revision = store.views.rollout(obj).label if key.kind == "Rollout" else View(obj).revision
    page = row(obj) | {
        "uid": obj["metadata"]["uid"],
        "fullRevision": revision,
        "subject": store.subject(revision),
        "why": [{"key": step.key._asdict(), "text": step.text} for step in why.steps],
        "cure": why.cure,
        "conditions": status.get("conditions", []),
        "history": [_with_commit(store, run) for run in status.get("history", ())],
        "plan": status.get("plan") and _with_commit(store, status["plan"]),
        **{name: status.get(name) for name in ("run", "outputs", "drift")},
        "deployable": key.kind in DEPLOYABLES,
        "suspended": bool(spec.get("suspend")),
        "suspendable": key.kind in SUSPENDABLE,
        "syncable": key.kind in SYNCABLE,
        "related": _related(store, obj),
    }
    return page | ({"rollout": _timeline(store, obj, now)} if key.kind == "Rollout" else {})


def _with_commit(store: Store, record: Json) -> Json:
    revision = record.get("revision", "")
    return record | {"revision": short(revision), "subject": store.subject(revision)}


def _related(store: Store, obj: Json) -> Json:
    views, (kind, namespace, name) = store.views, key_of(obj)
    found = {"Needs": [o for key in needs(obj) if (o := store.objects.get(key))]}
    if kind in ("FleetRelease", "RolloutSequence"):
        lane = name if kind == "FleetRelease" else upgrades_lane(name)
        found["Rollouts"] = [each.obj for each in reversed(views.rollouts(namespace, lane))]
    if kind == "FleetRelease":
        found["Children"] = sorted(views.children(obj).values(), key=lambda o: View(o).ready)
    elif kind == "RolloutSequence":
        found["Releases"] = views.releases(obj)
    elif kind == "Cluster":
        found["Deployed here"] = list(views.deployed_on(namespace, name))
    elif owner := owner_of(obj):
        found["Release"] = [
            o for o in [store.objects.get(Key("FleetRelease", namespace, owner[0]))] if o
        ]
    return {
        title: {"rows": list(map(row, listed[:_LISTED])), "count": len(listed)}
        for title, listed in found.items()
        if listed
    }


def _timeline(store: Store, obj: Json, now: float) -> Json:
    views, namespace, rollout = store.views, key_of(obj).namespace, store.views.rollout(obj)
    ref, spec = rollout.spec.sequence_ref, rollout.spec
    sequence = views.all("RolloutSequence", namespace).get(ref.name if ref else "")
    rules: dict[str, Json] = {}
    with contextlib.suppress(TerminalError):
        if sequence:
            found = views.assignment(sequence)
            for n, (name, stage) in enumerate(
                zip(found.spec.stage_names, found.spec.stages, strict=True)
            ):
                rules[name] = _rules(stage, [each for each in found.placed if each[1] == n], now)
                rules[name]["soak"] *= not spec.skip_soak
    return rollout.status.model_dump(by_alias=True, exclude={"joined", "conditions"}) | {
        "reason": spec.reason,
        "startTime": obj["metadata"]["creationTimestamp"],
        "approved": spec.approved_stages,
        "rules": rules,
        "orders": _orders(store, obj),
    }


def _rules(stage: Stage, placed: list[Placed], now: float) -> Json:
    shut = [(c.name, closure) for c, _ in placed if (closure := c.calendar.closure(now))]
    shut.sort(key=lambda each: each[1].until or float("inf"))
    return {
        "soak": parse_duration(stage.soak_duration),
        "maxConcurrency": stage.max_concurrency,
        "maxFailures": stage.max_failures,
        "requireApproval": stage.require_approval,
        "checks": [check.name for check in stage.checks],
        "shut": [{"cluster": name, "why": c.why, "until": c.until} for name, c in shut[:5]],
        "shutCount": len(shut),
    }


def _orders(store: Store, obj: Json) -> list[str]:
    """Those that would do something now."""
    _, namespace, name = key_of(obj)
    kinds = ("RolloutSequence", "FleetRelease", "Rollout")
    around = [each for kind in kinds for each in store.views.all(kind, namespace).values()]
    possible = []
    for verb in ("approve", "pause", "resume", "undo"):
        with contextlib.suppress(steering.Refused):
            edits = getattr(steering, verb)(steering.resolve(around, namespace, f"Rollout/{name}"))
            possible += [verb] if any(edit.needed for edit in edits) else []
    return possible


def graph(store: Store) -> Json:
    """A release stands for its children, and a sequence for its clusters."""
    shown = {k: o for k, o in store.objects.items() if k.kind != "Rollout" and not owner_of(o)}
    writers = {
        Key(kind, key.namespace, name): key
        for key, obj in shown.items()
        for kind, _, name in references.outputs_of(obj)
    }
    edges = {
        (source, key, "outputs" if need in writers else "")
        for key, obj in shown.items()
        for need in needs(obj)
        if (source := writers.get(need, need)) in shown and source != key
    }
    linked = {key for edge in edges for key in edge[:2]}
    keys = sorted(key for key in shown if key in linked or key.kind != "Cluster")
    place = {key: index for index, key in enumerate(keys)}
    return {
        "nodes": [row(shown[key]) for key in keys],
        "edges": sorted([place[a], place[b], label] for a, b, label in edges),
    }
