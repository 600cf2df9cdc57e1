"""`sealane rollout`."""

import click

from sealane.base.text import suggest
from sealane.cli.commands.rollout import actions, importing, start, status


class _Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands and not ctx.resilient_parsing:
            ctx.fail(f"No such command {cmd_name!r}{suggest(cmd_name, self.commands) or '.'}")
        return self.commands.get(cmd_name)


@click.group(
    cls=_Group,
    commands=[
        status.status,
        start.plan,
        start.start,
        actions.pause,
        actions.resume,
        actions.approve,
        actions.cancel,
        actions.complete_stage,
        actions.undo,
        actions.prune,
        importing.import_,
    ],
)
def rollout() -> None:
    """Watch and control the rollout of changes across the fleet.

    A TARGET is the name of a FleetRelease or of a Rollout, KIND/NAME, or a sequence's id: ID,
    PROJECT/ID or projects/PROJECT/locations/global/rolloutSequences/ID.
    """
