"""`sealane sync`, `cancel`, `suspend` and `resume`."""

import click

from sealane.api.model import Json
from sealane.api.view import View
from sealane.base.key import key_of
from sealane.cli.exits import Failure
from sealane.cli.options import time_limit, waiting
from sealane.cli.output import ProgressPrinter
from sealane.cli.selection import ObjectArgs, with_objects
from sealane.cli.text import note
from sealane.kube.client import KubeClient
from sealane.registry import DEPLOYABLES
from sealane.service import actions
from sealane.service.objects import release_of


@click.command()
@click.option("--now", is_flag=True, help="Do not wait for a free worker.")
@waiting("Follow the run. Exit code 0 means Ready.")
@with_objects
async def sync(
    client: KubeClient, args: ObjectArgs, now: bool, wait: bool, limit: float | None
) -> None:
    """Poll the source and start a run, even if nothing has changed."""
    syncer = actions.Syncer(client, None if wait else actions.RESPONSE_TIMEOUT)

    async def act(obj: Json) -> Json:
        obj, poll_error = await syncer.sync(obj, urgent=now)
        if poll_error:
            note(f"warning: {key_of(obj)} may not get the newest revision: {poll_error}")
        args.report(obj, "sync requested")
        if wait:
            obj = await actions.wait_for_sync(client, obj, ProgressPrinter())
            args.report(obj, f"Ready: {View(obj).message}")
        if wait and poll_error:
            raise Failure(f"{key_of(obj)} is Ready, but perhaps at an old revision: {poll_error}")
        return obj

    objects = await args.fetch(client, actions.SYNCABLE)
    async with time_limit(limit, "any sync that was reported as requested will still run"):
        await args.for_each(objects, act)


@click.command()
@waiting("Wait until the run has ended.")
@with_objects
async def cancel(client: KubeClient, args: ObjectArgs, wait: bool, limit: float | None) -> None:
    """Stop the current run gracefully. It is not retried until a change or a sync."""

    async def act(obj: Json) -> Json:
        id = await actions.cancel(client, obj)
        args.report(obj, f"asked run {id} to stop")
        if wait:
            # Only the wait has a time limit, so that the request is always written.
            async with time_limit(limit, f"run {id} is still asked to stop"):
                run = await actions.wait_for_run(client, obj, id)
            end = "had already succeeded" if run.get("result") == "Succeeded" else "has stopped"
            args.report(obj, f"run {id} {end}: {run.get('message', '')}".removesuffix(": "))
        return obj

    objects = await args.fetch(client, DEPLOYABLES)
    if not args.is_named and not (objects := list(filter(actions.current_run_id, objects))):
        raise Failure("none of these has a run in progress")
    await args.for_each(objects, act)


@click.command()
@with_objects
async def suspend(client: KubeClient, args: ObjectArgs) -> None:
    """Start no run for these objects until they are resumed. A run in progress still finishes."""

    async def act(obj: Json) -> Json:
        after, text = await actions.set_suspended(client, obj, True), "suspended"
        if View(obj).suspended:
            text = "already suspended"
        elif "run" in View(after).status:
            text += "; its run continues, unless you run `sealane cancel`"
        elif release := release_of(after):
            text += f"; rollouts of FleetRelease/{release} will wait for it"
        args.report(obj, text)
        return after

    await args.for_each(await args.fetch(client, actions.SUSPENDABLE), act)


@click.command()
@with_objects
async def resume(client: KubeClient, args: ObjectArgs) -> None:
    """Resume suspended objects."""

    async def act(obj: Json) -> Json:
        after = await actions.set_suspended(client, obj, False)
        args.report(obj, "resumed" if View(obj).suspended else "was not suspended")
        return after

    await args.for_each(await args.fetch(client, actions.SUSPENDABLE), act)
