"""Rollouts, as lines for people."""

from datetime import datetime

from sealane.api.model import Json
from sealane.api.rollout import RolloutStatus, StageProgress
from sealane.base.duration import format_duration, parse_duration
from sealane.base.key import key_of
from sealane.cli.states import revision_of, shown
from sealane.cli.text import columns, short_revision
from sealane.service.rollouts import Scope, is_active, is_upgrade, name_of, ref_of, status_of

_FLAGS = {
    "supersede": "supersedes others",
    "skipSoak": "skips soaks",
    "ignoreMaintenance": "ignores maintenance",
}


def current(scope: Scope) -> list[Json]:
    """The newest of each release, and those before it that are not over."""
    newest = set(map(name_of, scope.newest()))
    return [
        each
        for each in scope.rollouts
        if name_of(each) in newest or is_active(each) or shown(each).state == "RollingBack"
    ]


def describe(scope: Scope, rollouts: list[Json], now: datetime) -> list[str]:
    blocks = [_sequence(each) for each in scope.sequences if scope.kind != "Rollout"]
    rest = {name_of(each): each for each in rollouts}
    for release in scope.releases if scope.kind != "Rollout" else []:
        blocks.append(_release(release))
        own = [
            name for name, each in rest.items() if ref_of(each, "releaseRef") == name_of(release)
        ]
        blocks += [_rollout(scope, rest.pop(name), now) for name in own]
    blocks += [_rollout(scope, each, now) for each in rest.values()]
    lines = [line for block in blocks for line in ("", *block)][1:]
    return lines or [f"There are no rollouts in {scope}."]


def moment(time: datetime, now: datetime) -> str:
    """In the reader's time zone."""
    left = (time - now).total_seconds()
    clock = time.astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")
    return f"{clock} (in {format_duration(left)})" if left >= 1 else clock


def headline(obj: Json) -> str:
    state = shown(obj)
    return f"{key_of(obj)} {state.state}: {state.message}".removesuffix(": ")


def _sequence(sequence: Json) -> list[str]:
    status = sequence.get("status") or {}
    stages = status.get("stages", [])
    order = " > ".join(f"{each['name']} ({len(each.get('clusters', []))})" for each in stages)
    lines = [headline(sequence), *([f"  Stages: {order}"] if order else [])]
    for label, part in (("Control planes", "ControlPlane"), ("Nodes", "Node")):
        if target := status.get(f"target{part}Version"):
            qualified = status.get(f"lastQualified{part}Version") or "none"
            lines.append(f"  {label}: target {target}, last qualified {qualified}")
    return lines


def _release(release: Json) -> list[str]:
    lines = [headline(release)]
    if departed := (release.get("status") or {}).get("departed"):
        names = ", ".join(each["cluster"] for each in departed)
        lines.append(f"  Departed: {names}; see `sealane rollout prune {name_of(release)}`")
    return lines


def _rollout(scope: Scope, rollout: Json, now: datetime) -> list[str]:
    spec, status = rollout["spec"], status_of(rollout)
    options = [words for flag, words in _FLAGS.items() if spec.get(flag)]
    facts = [
        ("State", f"{status.state} ({status.state_reason})" if status.state_reason else ""),
        ("Upgrade" if is_upgrade(rollout) else "Revision", short_revision(revision_of(rollout))),
        ("Reason", spec.get("reason", "")),
        ("Only for", ", ".join(spec.get("clusters", []))),
        ("Waived for", ", ".join(spec.get("waivedClusters", []))),
        ("Options", ", ".join(options)),
        *_wait(status, now),
    ]
    soaks = _soaks(scope, rollout)
    rows = [
        [f"{n} {stage.name}", stage.state, _tally(stage), _soak(stage, soaks, now), stage.message]
        for n, stage in enumerate(status.stages, 1)
    ]
    table = columns([["STAGE", "STATE", "DONE", "SOAK", "NOTE"], *rows]) if rows else []
    lines = [f"{label}: {text}" for label, text in facts if text] + table
    for stage in status.stages:
        lines += [f"Failed on {each.cluster}: {each.message}" for each in stage.failures]
        if (more := stage.failed - len(stage.failures)) > 0:
            lines.append(f"Failed on {more} more in stage {stage.name}")
    lines += [f"Held back on {each.cluster}: {each.message}" for each in status.held_back]
    return [headline(rollout), *(f"  {line}" for line in lines)]


def _wait(status: RolloutStatus, now: datetime) -> list[tuple[str, str]]:
    if not (wait := status.waiting_for):
        return []
    who = ", which needs a person" if wait.needs_person else ""
    detail = "" if wait.message in status.message else f": {wait.message}"
    until = moment(datetime.fromisoformat(wait.until), now) if wait.until else ""
    return [("Waiting for", f"{wait.reason}{who}{detail}"), ("Until", until)]


def _tally(stage: StageProgress) -> str:
    if not stage.arrival_time:
        return "-"
    others = ((stage.running, "running"), (stage.failed, "failed"))
    return ", ".join([f"{stage.done}/{stage.clusters}", *(f"{n} {w}" for n, w in others if n)])


def _soaks(scope: Scope, rollout: Json) -> dict[str, float]:
    return {
        stage.get("name") or f"stage-{number}": parse_duration(stage.get("soakDuration", "0s"))
        for sequence in scope.sequences
        if name_of(sequence) == ref_of(rollout, "sequenceRef")
        if not rollout["spec"].get("skipSoak")
        for number, stage in enumerate(sequence["spec"]["stages"], 1)
    }


def _soak(stage: StageProgress, soaks: dict[str, float], now: datetime) -> str:
    if not (length := soaks.get(stage.name)):
        return "-"
    text = format_duration(length)
    if stage.state == "SOAKING" and stage.soak_start_time:
        soaked = (now - datetime.fromisoformat(stage.soak_start_time)).total_seconds()
        text = f"{format_duration(length - soaked)} left of {text}"
    return f"{text}, broken {stage.soak_breaks}x" if stage.soak_breaks else text
