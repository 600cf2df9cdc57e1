"""`sealane get`."""

import json
from datetime import UTC, datetime

import click

from sealane.api.model import Json
from sealane.base.duration import format_duration
from sealane.base.key import Key, key_of
from sealane.cli.audit import audit_lines
from sealane.cli.options import ClusterChoice, with_cluster
from sealane.cli.output import serialize_objects
from sealane.cli.selection import ObjectArgs
from sealane.cli.targets import parse_targets
from sealane.cli.text import note, one_line, short_revision
from sealane.kube.client import KubeClient
from sealane.kube.resources import group_of
from sealane.service.display import summarize
from sealane.service.queries.get import fetch, watch

_HEADER = ["NAMESPACE", "NAME", "STATE", "REVISION", "AGE", "MESSAGE", "OUTPUTS"]


@click.command()
@click.argument("words", nargs=-1, metavar="[KIND | KIND/NAME | KIND NAME]...")
@click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace.")
@click.option("-l", "--selector", default="", help="A label selector, such as team=web.")
@click.option("-o", "--output", type=click.Choice(["json", "yaml", "wide", "name"]))
@click.option("-w", "--watch", is_flag=True, help="Then print each change, until Ctrl-C.")
@with_cluster
def get(
    cluster: ClusterChoice,
    words: tuple[str, ...],
    all_namespaces: bool,
    selector: str,
    output: str | None,
    watch: bool,
) -> None:
    """Show objects and their state. Without a KIND, show those of all Sealane's kinds."""
    args = ObjectArgs(cluster, parse_targets(words), all_namespaces, selector, output)
    if any(target.name for target in args.targets) and (all_namespaces or selector):
        raise click.UsageError("a name cannot go with --all-namespaces or --selector")
    cluster.run(lambda client: _get(client, args, watch))


async def _get(client: KubeClient, args: ObjectArgs, watching: bool) -> None:
    query, printer = args.query(client), _Printer(args)
    result = await fetch(client, query)
    objects = result.objects
    if watching and printer.serialized:
        for obj in objects:
            printer.print_change(obj, False)
    elif objects or (printer.serialized and not result.error):
        printer.print_all(objects)
    if args.is_single and args.output == "wide" and objects:
        for line in audit_lines(objects[0]):
            click.echo(line)
    if result.error:
        raise result.error
    if not objects and not printer.serialized:
        note(f"No objects found in {query.location}.")
    if watching:
        await watch(client, query, result, printer.print_change)


class _Printer:
    """Prints the objects, and then each change that makes a visible difference."""

    def __init__(self, args: ObjectArgs) -> None:
        self._args, self._output = args, args.output or ""
        self.serialized = self._output in ("json", "yaml")
        self._wide = self._output == "wide"
        self._columns = slice(0 if args.all_namespaces else 1, None if self._wide else -1)
        self._widths: list[int] = []
        self._printed: dict[Key, object] = {}

    def print_all(self, objects: list[Json]) -> None:
        self._printed = {key_of(obj): self._version(obj) for obj in objects}
        click.echo(self._format(objects, single=self._args.is_single))

    def print_change(self, obj: Json, deleted: bool) -> None:
        key, version = key_of(obj), self._version(obj)
        if self._printed.pop(key, None) != version or deleted:
            separator = "---\n" if self._output == "yaml" else ""
            click.echo(separator + self._format([obj], single=True, deleted=deleted))
        if not deleted:
            self._printed[key] = version

    def _version(self, obj: Json) -> object:
        return obj["metadata"]["resourceVersion"] if self.serialized else summarize(obj)

    def _format(self, objects: list[Json], *, single: bool, deleted: bool = False) -> str:
        if self.serialized:
            return serialize_objects(objects, self._output, single=single)
        if self._output == "name":
            return "\n".join(map(_full_name, objects))
        rows = [_row(obj, wide=self._wide, deleted=deleted) for obj in objects]
        rows = rows if self._widths else [_HEADER, *rows]
        cells = [[one_line(cell) for cell in row[self._columns]] for row in rows]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        # Columns never shrink, so that later rows line up with the first.
        self._widths = list(map(max, widths, self._widths or widths))
        return "\n".join("   ".join(map(str.ljust, row, self._widths)).rstrip() for row in cells)


def _full_name(obj: Json) -> str:
    return f"{obj['kind'].lower()}.{group_of(obj['apiVersion'])}/{obj['metadata']['name']}"


def _row(obj: Json, *, wide: bool, deleted: bool) -> list[str]:
    key, summary = key_of(obj), summarize(obj)
    age = datetime.now(UTC) - datetime.fromisoformat(obj["metadata"]["creationTimestamp"])
    return [
        key.namespace,
        str(key),
        "Deleted" if deleted else summary.state,
        (summary.revision if wide else short_revision(summary.revision)) or "-",
        format_duration(age.total_seconds()),
        "" if deleted else one_line(summary.message, None if wide else 100),
        json.dumps(summary.outputs, ensure_ascii=False) if summary.outputs and not deleted else "",
    ]
