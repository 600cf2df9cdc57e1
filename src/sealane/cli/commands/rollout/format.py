"""Formats the status of rollouts, and forecasts."""

from datetime import UTC, datetime

from sealane.api.model import Json
from sealane.api.rollout import RolloutStatus, StageProgress
from sealane.base.clock import timestamp
from sealane.base.duration import format_duration, parse_duration
from sealane.base.text import some
from sealane.cli.audit import audit_lines
from sealane.cli.text import columns, short_revision
from sealane.service.display import headline
from sealane.service.rollouts.objects import is_upgrade, name_of, ref_of, revision_of, status_of
from sealane.service.rollouts.select import Selection
from sealane.service.rollouts.simulate import Forecast

_CLUSTERS_SHOWN, _FREEZES_SHOWN = 8, 3
_ASSUMPTIONS = (
    "At the earliest: if each cluster is healthy at once, and each approval is given at once."
)
_FLAGS = {
    "supersede": "supersedes others",
    "skipSoak": "skips soaks",
    "ignoreMaintenance": "ignores maintenance",
}


def status_lines(selection: Selection, rollouts: list[Json], now: datetime) -> list[str]:
    """Describe the sequences, then each release with its rollouts, then the other rollouts."""
    blocks: list[list[str]] = []
    if selection.kind != "Rollout":
        blocks += map(_sequence, selection.sequences)
        for release in selection.releases:
            own = [each for each in rollouts if ref_of(each, "releaseRef") == name_of(release)]
            blocks += [_release(release), *(_rollout(selection, each, now) for each in own)]
            rollouts = [each for each in rollouts if each not in own]
    blocks += [_rollout(selection, each, now) for each in rollouts]
    lines = [line for block in blocks for line in ("", *block)][1:]
    return lines or [f"There are no rollouts in {selection}."]


def _local_time(time: datetime, now: datetime) -> str:
    left = (time - now).total_seconds()
    clock = time.astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")
    return f"{clock} (in {format_duration(left)})" if left >= 1 else clock


def _sequence(sequence: Json) -> list[str]:
    status = sequence.get("status") or {}
    stages = status.get("stages", [])
    order = " > ".join(f"{each['name']} ({len(each.get('clusters', []))})" for each in stages)
    lines = [headline(sequence), *([f"  Stages: {order}"] if order else [])]
    for label, component in (("Control planes", "ControlPlane"), ("Nodes", "Node")):
        if target := status.get(f"target{component}Version"):
            qualified = status.get(f"lastQualified{component}Version") or "none"
            lines.append(f"  {label}: target {target}, last qualified {qualified}")
    return lines + [f"  {line}" for line in audit_lines(sequence, _FREEZES_SHOWN)]


def _release(release: Json) -> list[str]:
    lines = [headline(release)]
    if departed := (release.get("status") or {}).get("departed"):
        names = ", ".join(each["cluster"] for each in departed)
        lines.append(f"  Departed: {names}; see `sealane rollout prune {name_of(release)}`")
    return lines


def _rollout(selection: Selection, rollout: Json, now: datetime) -> list[str]:
    spec, status = rollout["spec"], status_of(rollout)
    options = [text for flag, text in _FLAGS.items() if spec.get(flag)]
    facts = [
        ("State", f"{status.state} ({status.state_reason})" if status.state_reason else ""),
        ("Upgrade" if is_upgrade(rollout) else "Revision", short_revision(revision_of(rollout))),
        ("Reason", spec.get("reason", "")),
        ("Only for", ", ".join(spec.get("clusters", []))),
        ("Waived for", ", ".join(spec.get("waivedClusters", []))),
        ("Ahead of", ", ".join(spec.get("waivedDependencies", []))),
        ("Options", ", ".join(options)),
        *_wait(status, now),
    ]
    soaks = _soaks(selection, rollout)
    rows = [
        [f"{n} {stage.name}", stage.state, _counts(stage), _soak(stage, soaks, now), stage.message]
        for n, stage in enumerate(status.stages, 1)
    ]
    table = columns([["STAGE", "STATE", "DONE", "SOAK", "NOTE"], *rows]) if rows else []
    lines = [f"{label}: {text}" for label, text in facts if text] + table
    for stage in status.stages:
        lines += [f"Failed on {each.cluster}: {each.message}" for each in stage.failures]
        if (more := stage.failed - len(stage.failures)) > 0:
            lines.append(f"Failed on {more} more in stage {stage.name}")
    lines += [f"Held back on {each.cluster}: {each.message}" for each in status.held_back]
    lines += audit_lines(rollout)
    return [headline(rollout), *(f"  {line}" for line in lines)]


def _wait(status: RolloutStatus, now: datetime) -> list[tuple[str, str]]:
    if not (wait := status.waiting_for):
        return []
    user = ", which needs a user" if wait.needs_person else ""
    detail = "" if wait.message in status.message else f": {wait.message}"
    until = _local_time(datetime.fromisoformat(wait.until), now) if wait.until else ""
    return [("Waiting for", f"{wait.reason}{user}{detail}"), ("Until", until)]


def _counts(stage: StageProgress) -> str:
    if not stage.arrival_time:
        return "-"
    others = ((stage.running, "running"), (stage.failed, "failed"))
    return ", ".join([f"{stage.done}/{stage.clusters}", *(f"{n} {w}" for n, w in others if n)])


def _soaks(selection: Selection, rollout: Json) -> dict[str, float]:
    return {
        stage.get("name") or f"stage-{number}": parse_duration(stage.get("soakDuration", "0s"))
        for sequence in selection.sequences
        if name_of(sequence) == ref_of(rollout, "sequenceRef")
        if not rollout["spec"].get("skipSoak")
        for number, stage in enumerate(sequence["spec"]["stages"], 1)
    }


def _soak(stage: StageProgress, soaks: dict[str, float], now: datetime) -> str:
    if not (length := soaks.get(stage.name)):
        return "-"
    text = format_duration(length)
    if stage.state == "SOAKING" and stage.soak_start_time:
        held = stage.soak_held_time
        counted_until = datetime.fromisoformat(held) if held else now
        passed = (counted_until - datetime.fromisoformat(stage.soak_start_time)).total_seconds()
        left = min(length - passed + stage.uncounted_seconds, length)
        text = f"{format_duration(max(left, 0))} left of {text}{', held' if held else ''}"
    return f"{text}, broken {stage.soak_breaks}x" if stage.soak_breaks else text


def forecast_data(forecast: Forecast) -> Json:
    steps = [
        {
            "time": timestamp(datetime.fromtimestamp(step.time, UTC)),
            "rollout": step.rollout,
            "stage": step.stage,
            "clusters": step.clusters,
            "needsApproval": (step.rollout, step.stage) in forecast.approvals,
            "rollback": step.undoes,
            "addons": step.addons,
        }
        for step in forecast.steps
    ]
    fields = ("state", "stateReason", "message", "completeTime", "waitingFor")
    rollouts = [
        {"name": name} | {key: value for key, value in status.dump().items() if key in fields}
        for name, status in forecast.ends.items()
    ]
    return {"steps": steps, "rollouts": rollouts, "freezes": forecast.freezes}


def forecast_lines(forecast: Forecast, now: datetime) -> list[str]:
    rows = [["WHEN", "ROLLOUT", "STAGE", "CLUSTERS", "NOTE"]]
    for step in forecast.steps:
        approval = "needs approval" if (step.rollout, step.stage) in forecast.approvals else ""
        when, remark = _when(step.time, now), "rolling back" if step.undoes else approval
        then = f"then add-ons {some(step.addons)}" if step.addons else ""
        remark = "; ".join(filter(None, (remark, then)))
        rows.append([when, step.rollout, step.stage, some(step.clusters, _CLUSTERS_SHOWN), remark])
    table = columns(rows) if forecast.steps else ["No more clusters would be changed."]
    ends = [f"{name} {_end(status, now)}" for name, status in forecast.ends.items()]
    return [*table, "", *ends, *forecast.freezes, _ASSUMPTIONS]


def _when(time: float, now: datetime) -> str:
    soon = time - now.timestamp() <= 1
    return "now" if soon else _local_time(datetime.fromtimestamp(time, UTC), now)


def _end(status: RolloutStatus, now: datetime) -> str:
    if status.state == "COMPLETED" and status.complete_time:
        return f"completes {_when(datetime.fromisoformat(status.complete_time).timestamp(), now)}"
    if status.state in ("RUNNING", "PAUSED"):
        return f"stops at stage {status.current_stage}: {status.message}"
    rollback = f"; {status.rollback.message}" if status.rollback else ""
    return f"ends {status.state}: {status.message}{rollback}"
