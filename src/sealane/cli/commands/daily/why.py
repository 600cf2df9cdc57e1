"""`sealane why`."""

import asyncio
import os
import re
from collections.abc import Iterator, Mapping

import click

from sealane.api.model import Json
from sealane.base.key import Key, key_of
from sealane.cli.output import serialize
from sealane.cli.selection import Selection, selecting
from sealane.cli.text import note, one_line
from sealane.kube.client import KubeClient
from sealane.kube.errors import ApiError
from sealane.kube.resources import Resource
from sealane.registry import KINDS
from sealane.service.diagnose import Explanation, explain

_RESOURCES = {kind.kind: Resource.of(kind) for kind in KINDS}
_NAME = re.compile(r"[a-z0-9][-a-z0-9.]*")
_PAUSE = 1.0


@click.command()
@click.option("-w", "--watch", is_flag=True, help="Say it again whenever the answer changes.")
@selecting
def why(selection: Selection, watch: bool) -> None:
    """Follow what an object waits for down to the root cause, and give the cure."""
    asyncio.run(_why(selection, watch))


async def _why(selection: Selection, watch: bool) -> None:
    async with selection.cluster.connect() as client:
        said = None
        while True:
            asked = await selection.fetch(client)
            objects = _OnDemand(client, asked)
            answers = [await objects.explain(key_of(obj)) for obj in asked]
            if said != (text := _format(selection, answers)):
                gap = "" if said is None else "---\n" if selection.output == "yaml" else "\n"
                click.echo(gap + text)
                said = text
                for denial in sorted(objects.denials):
                    note(f"warning: the cause may lie deeper: {denial}")
            if not watch:
                return
            await asyncio.sleep(_PAUSE)


class _OnDemand(Mapping[Key, Json]):
    """Reads only what an explanation looks at, so the size of the fleet costs nothing."""

    def __init__(self, client: KubeClient, objects: list[Json]) -> None:
        self._client, self._known = client, {key_of(obj): obj for obj in objects}
        self._missed: set[Key] = set()
        self._tried: set[Key] = set()
        self._namespace = ""
        self.denials: set[str] = set()

    def __getitem__(self, key: Key) -> Json:
        if key not in self._known and key.kind in _RESOURCES and _NAME.fullmatch(key.name):
            self._missed.add(key)
        return self._known[key]

    def __iter__(self) -> Iterator[Key]:
        """Only the search for who writes an output does this. No name stands for a whole kind."""
        self._missed |= {Key(kind.kind, self._namespace, "") for kind in KINDS if kind.deployable}
        return iter(self._known)

    def __len__(self) -> int:
        return len(self._known)

    async def explain(self, key: Key) -> Explanation:
        self._namespace = key.namespace
        while True:
            answer = explain(self, key)
            if not (wanted := self._missed - self._tried):
                return answer
            self._tried |= wanted
            await asyncio.gather(*map(self._read, wanted))

    async def _read(self, key: Key) -> None:
        resource = _RESOURCES[key.kind]
        try:
            if key.name:
                found = [await self._client.get(resource, key.namespace, key.name)]
            else:
                found = await self._client.list(resource, key.namespace)
        except ApiError as error:
            self.denials |= set() if error.code == 404 else {error.message}
        else:
            self._known |= {key_of(obj): obj for obj in found}


def _format(selection: Selection, answers: list[Explanation]) -> str:
    if not selection.output:
        return "\n\n".join("\n".join(_lines(each, selection.all_namespaces)) for each in answers)
    items = [
        {"steps": [s.key._asdict() | {"text": s.text} for s in each.steps], "cure": each.cure}
        for each in answers
    ]
    return serialize(items[0] if selection.is_single else {"items": items}, selection.output)


def _lines(answer: Explanation, namespaces: bool) -> Iterator[str]:
    home = None if namespaces else answer.steps[0].key.namespace
    for depth, step in enumerate(answer.steps):
        name = str(step.key) + ("" if step.key.namespace == home else f" in {step.key.namespace}")
        lead = "  " * depth + ("<- " if depth else "")
        # The messages above the root mostly quote it.
        limit = None if step is answer.steps[-1] else 160
        yield f"{lead}{_bold(one_line(name))} {one_line(step.text, limit)}"
    if answer.cure:
        yield f"{_bold('Cure:')} {one_line(answer.cure)}"


def _bold(text: str) -> str:
    return text if os.environ.get("NO_COLOR") else click.style(text, bold=True)
