"""`sealane rollout plan`."""

from datetime import UTC, datetime
from typing import Any

import click

from sealane.api.model import Json
from sealane.api.rollout import RolloutStatus
from sealane.cli.commands.rollout.session import Session, in_session
from sealane.cli.commands.rollout.start import draft, start_options
from sealane.cli.commands.rollout.view import moment
from sealane.cli.output import serialize
from sealane.cli.text import columns
from sealane.fleet.planner.progress import stamp
from sealane.service import rollouts as steering
from sealane.service.rollouts.simulate import Forecast, Step, forecast_scope

_CLUSTERS_SHOWN = 8
_ASSUMED = (
    "At the earliest: if each cluster is healthy at once, and each approval is given at once."
)


@click.command()
@click.argument("target")
@start_options
@in_session
async def plan(session: Session, **flags: Any) -> None:
    """Show who gets a change when. Nothing is changed.

    It is about the rollouts under way. If there are none, or with an option of `start`, it adds
    the one that `start` would make. For a sequence, it adds the upgrades that would start by
    themselves.
    """
    scope, start = await session.scope(), steering.Start(**flags)
    drafts = []
    if start != steering.Start():
        drafts = [draft(scope, start)]
    elif not any(steering.is_active(r) or steering.is_moving(r) for r in scope.rollouts):
        whole = scope.kind == steering.SEQUENCES.kind
        releases = scope.releases if whole else [steering.only_release(scope)]
        drafts = [draft(scope, start, release) for release in releases]
    now = datetime.now(UTC)
    result = await forecast_scope(session.client, scope, drafts, now.timestamp())
    if session.output:
        click.echo(serialize(_as_data(result), session.output))
    else:
        session.show(_as_lines(result, now), [])


def _as_data(result: Forecast) -> Json:
    steps = [
        {
            "time": stamp(step.time),
            "rollout": step.rollout,
            "stage": step.stage,
            "clusters": step.clusters,
            "needsApproval": (step.rollout, step.stage) in result.approvals,
            "rollback": step.undoes,
        }
        for step in result.steps
    ]
    kept = ("state", "stateReason", "message", "completeTime", "waitingFor")
    rollouts = [
        {"name": name} | {key: value for key, value in status.dump().items() if key in kept}
        for name, status in result.ends.items()
    ]
    return {"steps": steps, "rollouts": rollouts}


def _as_lines(result: Forecast, now: datetime) -> list[str]:
    rows = [_row(result, step, now) for step in result.steps]
    table = columns([["WHEN", "ROLLOUT", "STAGE", "CLUSTERS", "NOTE"], *rows])
    ends = [f"{name} {_end(status, now)}" for name, status in result.ends.items()]
    return [*(table if rows else ["No more clusters would be changed."]), "", *ends, _ASSUMED]


def _row(result: Forecast, step: Step, now: datetime) -> list[str]:
    more = len(step.clusters) - _CLUSTERS_SHOWN
    names = ", ".join(step.clusters[:_CLUSTERS_SHOWN]) + (f" and {more} more" if more > 0 else "")
    approval = "needs approval" if (step.rollout, step.stage) in result.approvals else ""
    when = _when(datetime.fromtimestamp(step.time, UTC), now)
    return [when, step.rollout, step.stage, names, "rolling back" if step.undoes else approval]


def _when(time: datetime, now: datetime) -> str:
    return "now" if (time - now).total_seconds() <= 1 else moment(time, now)


def _end(status: RolloutStatus, now: datetime) -> str:
    if status.state == "COMPLETED" and status.complete_time:
        return f"completes {_when(datetime.fromisoformat(status.complete_time), now)}"
    if status.state in ("RUNNING", "PAUSED"):
        return f"stops at stage {status.current_stage}: {status.message}"
    back = f"; {status.rollback.message}" if status.rollback else ""
    return f"ends {status.state}: {status.message}{back}"
