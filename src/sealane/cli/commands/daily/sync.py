"""`sealane sync`."""

import asyncio

import click

from sealane.api.model import Json
from sealane.api.view import View
from sealane.base.key import Key, key_of
from sealane.cli.exits import Failure
from sealane.cli.options import waiting
from sealane.cli.selection import Selection, selecting, within
from sealane.cli.text import ProgressPrinter, note
from sealane.kube.client import KubeClient
from sealane.service import actions
from sealane.service.diagnose import source_of


@click.command()
@click.option("--now", is_flag=True, help="Wait for no free worker.")
@waiting("Follow the run. 0 means Ready.")
@selecting
def sync(selection: Selection, now: bool, wait: bool, limit: float | None) -> None:
    """Read the source afresh, and run, even if nothing has changed."""

    async def run() -> None:
        async with selection.cluster.connect() as client:
            objects = await selection.fetch(client, actions.SYNCABLE)
            syncing = _Syncing(client, selection, now=now, wait=wait)
            async with within(limit, "any sync reported as requested stands"):
                await selection.each(objects, syncing.sync)

    asyncio.run(run())


class _Syncing:
    def __init__(self, client: KubeClient, selection: Selection, *, now: bool, wait: bool) -> None:
        self._client, self._selection, self._now, self._wait = client, selection, now, wait
        self._polls: dict[Key | None, asyncio.Task[str]] = {}
        self._narrator = ProgressPrinter()

    async def sync(self, obj: Json) -> Json:
        actions.check_syncable(obj)
        if (source := source_of(obj)) not in self._polls:
            patience = None if self._wait else actions.PATIENCE
            self._polls[source] = asyncio.create_task(
                actions.poll_source(self._client, obj, patience)
            )
        if doubt := await self._polls[source]:
            note(f"warning: {key_of(obj)} may not get the newest revision: {doubt}")
        obj = await actions.request(self._client, obj, urgent=self._now)
        self._selection.say(obj, "sync requested")
        if self._wait:
            obj = await actions.follow_request(self._client, obj, self._tell)
            self._selection.say(obj, f"Ready: {View(obj).message}")
            if doubt:
                raise Failure(f"{key_of(obj)} is Ready, but perhaps at an old revision: {doubt}")
        return obj

    def _tell(self, obj: Json) -> None:
        key, summary = key_of(obj), View(obj)
        self._narrator.tell(key, f"{key} {summary.state}: {summary.message}")
