"""`sealane get`."""

import asyncio
import contextlib
import json
import math
from datetime import UTC, datetime
from pathlib import Path

import click

from sealane.api.kinds import ROLLOUT
from sealane.api.model import Json
from sealane.base.duration import format_duration
from sealane.base.key import Key, key_of
from sealane.cli.cluster import ClusterChoice, cluster_options
from sealane.cli.exits import NO_CRDS, Failure
from sealane.cli.output import serialize_objects
from sealane.cli.selection import Selection
from sealane.cli.states import shown
from sealane.cli.targets import Target, parse_targets
from sealane.cli.text import note, one_line, short_revision
from sealane.kube.client import KubeClient
from sealane.kube.errors import Gone, NotFound
from sealane.kube.resources import Resource, group_of
from sealane.service.find import absence

_HEADER = ["NAMESPACE", "NAME", "STATE", "REVISION", "AGE", "MESSAGE", "OUTPUTS"]


@click.command()
@click.argument("words", nargs=-1, metavar="[KIND | KIND/NAME | KIND NAME]...")
@click.option("-n", "--namespace", help="The namespace. Default: the context's.")
@click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace.")
@click.option("-l", "--selector", default="", help="A label selector, such as team=web.")
@click.option("-o", "--output", type=click.Choice(["json", "yaml", "wide", "name"]))
@click.option("-w", "--watch", is_flag=True, help="Then print each change, until Ctrl-C.")
@cluster_options
def get(
    words: tuple[str, ...],
    namespace: str | None,
    all_namespaces: bool,
    selector: str,
    output: str | None,
    watch: bool,
    kubeconfig: Path | None,
    context: str | None,
    data_dir: Path | None,
) -> None:
    """Show objects and their state. Without a KIND, those of all Sealane's kinds."""
    targets = parse_targets(words)
    if any(target.name for target in targets) and (all_namespaces or selector):
        raise click.UsageError("a name cannot go with --all-namespaces or --selector")

    cluster = ClusterChoice(kubeconfig, context, data_dir)
    selection = Selection(cluster, targets, namespace, all_namespaces, selector, output)
    asyncio.run(_get(selection, watch))


async def _get(selection: Selection, watch: bool) -> None:
    targets, output = selection.targets, selection.output
    async with selection.cluster.connect() as client:
        scope = selection.scope(client)
        answers = await asyncio.gather(
            *(_fetch(client, t, scope, selection.selector) for t in targets)
        )
        objects = list({key_of(obj): obj for answer in answers for obj in answer or []}.values())
        absent = [target for target, answer in zip(targets, answers, strict=True) if answer is None]
        is_data, table = output in ("json", "yaml"), _Table(selection)
        if watch and is_data:
            for obj in objects:
                table.change(obj)
        elif objects or (is_data and not absent):
            click.echo(table.whole(objects))
        if missing := [await absence(client, t.kind, scope, t.name) for t in absent if t.name]:
            raise Failure(missing[-1], details=missing[:-1])
        if len(absent) == len(targets):
            raise Failure(NO_CRDS)
        if not objects and not is_data:
            note(f"No objects found in {f'namespace {scope}' if scope else 'any namespace'}.")
        if watch:
            async with asyncio.TaskGroup() as group:
                for target, answer in zip(targets, answers, strict=True):
                    if answer is not None:
                        group.create_task(_watch(client, selection, target, answer, table))


async def _watch(
    client: KubeClient, selection: Selection, target: Target, listed: list[Json], table: "_Table"
) -> None:
    """Lists again whenever the server ends the stream, so that no deletion is missed."""
    resource, scope = Resource.of(target.kind), selection.scope(client)
    fields = f"metadata.name={target.name}" if target.name else ""
    params = {"labelSelector": selection.selector, "fieldSelector": fields}
    known = {key_of(obj): obj for obj in listed}
    while True:
        with contextlib.suppress(Gone):
            pages = [page async for page in client.pages(resource, scope, params=params)]
            before, known = known, {key_of(obj): obj for page in pages for obj in page["items"]}
            for key, obj in (before | known).items():
                table.change(obj, deleted=key not in known)
            version = pages[0]["metadata"]["resourceVersion"]
            async for event, obj in client.watch(resource, scope, version, params=params):
                if event != "BOOKMARK":
                    known[key_of(obj)] = obj
                    table.change(obj, deleted=event == "DELETED")
                if event == "DELETED":
                    del known[key_of(obj)]
        await asyncio.sleep(1)


async def _fetch(
    client: KubeClient, target: Target, namespace: str, selector: str
) -> list[Json] | None:
    resource = Resource.of(target.kind)
    try:
        if target.name:
            return [await client.get(resource, namespace, target.name)]
        objects = await client.list(resource, namespace, selector=selector)
        return sorted(objects, key=_place) if target.kind is ROLLOUT else objects
    except NotFound:
        return None


def _place(rollout: Json) -> tuple[object, ...]:
    """Sorts `web-9` before `web-10`, and one that has no number yet last."""
    spec, metadata = rollout["spec"], rollout["metadata"]
    lane = spec.get("releaseRef") or spec["sequenceRef"]
    part = spec.get("versionUpgrade", {}).get("type", "")
    number = spec.get("number") or math.inf
    return metadata["namespace"], lane["name"], part, number, metadata["creationTimestamp"]


class _Table:
    """Prints the objects, and then each change that would show."""

    def __init__(self, selection: Selection) -> None:
        self._selection, self._output = selection, selection.output
        wide = self._output == "wide"
        self._kept = slice(0 if selection.all_namespaces else 1, None if wide else -1)
        self._widths: list[int] = []
        self._said: dict[Key, object] = {}

    def whole(self, objects: list[Json]) -> str:
        self._said = {key_of(obj): self._mark(obj) for obj in objects}
        if self._output in ("json", "yaml"):
            return serialize_objects(objects, self._output, single=self._selection.is_single)
        if self._output == "name":
            return "\n".join(map(_full_name, objects))
        return self._lines([_row(obj, wide=self._output == "wide") for obj in objects])

    def change(self, obj: Json, *, deleted: bool = False) -> None:
        key, mark = key_of(obj), self._mark(obj)
        if self._said.pop(key, None) != mark or deleted:
            click.echo(self._one(obj, deleted))
        if not deleted:
            self._said[key] = mark

    def _mark(self, obj: Json) -> object:
        return (
            obj["metadata"]["resourceVersion"] if self._output in ("json", "yaml") else shown(obj)
        )

    def _one(self, obj: Json, deleted: bool) -> str:
        if self._output in ("json", "yaml"):
            text = serialize_objects([obj], self._output, single=True)
            return f"---\n{text}" if self._output == "yaml" else text
        if self._output == "name":
            return _full_name(obj)
        row = _row(obj, wide=self._output == "wide")
        return self._lines([[*row[:2], "Deleted", *row[3:5], "", ""] if deleted else row])

    def _lines(self, rows: list[list[str]]) -> str:
        """Columns only ever widen, so that later rows stay under the first."""
        rows = rows if self._widths else [_HEADER, *rows]
        cells = [[one_line(cell) for cell in row[self._kept]] for row in rows]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        self._widths = list(map(max, widths, self._widths or widths))
        return "\n".join("   ".join(map(str.ljust, row, self._widths)).rstrip() for row in cells)


def _full_name(obj: Json) -> str:
    return f"{obj['kind'].lower()}.{group_of(obj['apiVersion'])}/{obj['metadata']['name']}"


def _row(obj: Json, *, wide: bool) -> list[str]:
    key, summary = key_of(obj), shown(obj)
    age = datetime.now(UTC) - datetime.fromisoformat(obj["metadata"]["creationTimestamp"])
    return [
        key.namespace,
        str(key),
        summary.state,
        (summary.revision if wide else short_revision(summary.revision)) or "-",
        format_duration(age.total_seconds()),
        one_line(summary.message, None if wide else 100),
        json.dumps(summary.outputs, ensure_ascii=False) if summary.outputs else "",
    ]
