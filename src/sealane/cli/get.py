"""`sealane get`."""

import asyncio
import json
from datetime import UTC, datetime
from pathlib import Path

import click

from sealane.api.kinds import ROLLOUT
from sealane.api.model import Json
from sealane.base.duration import format_duration
from sealane.cli.cluster import ClusterChoice, cluster_options
from sealane.cli.exits import Failure
from sealane.cli.output import serialize_objects
from sealane.cli.states import shown
from sealane.cli.targets import Target, parse_targets
from sealane.cli.text import columns, note, one_line, short_revision
from sealane.fleet.steering import place_of
from sealane.kube.client import KubeClient
from sealane.kube.errors import NotFound
from sealane.kube.resources import Resource, group_of, key_of


@click.command()
@click.argument("words", nargs=-1, metavar="[KIND | KIND/NAME | KIND NAME]...")
@click.option("-n", "--namespace", help="The namespace. Default: the context's.")
@click.option("-A", "--all-namespaces", is_flag=True, help="Look in every namespace.")
@click.option("-l", "--selector", default="", help="A label selector, such as team=web.")
@click.option("-o", "--output", type=click.Choice(["json", "yaml", "wide", "name"]))
@cluster_options
def get(
    words: tuple[str, ...],
    namespace: str | None,
    all_namespaces: bool,
    selector: str,
    output: str | None,
    kubeconfig: Path | None,
    context: str | None,
    data_dir: Path | None,
) -> None:
    """Show objects and their state. Without a KIND, those of all Sealane's kinds."""
    targets = parse_targets(words)
    if any(target.name for target in targets) and (all_namespaces or selector):
        raise click.UsageError("a name cannot go with --all-namespaces or --selector")

    async def fetch() -> tuple[str, list[list[Json] | None]]:
        async with ClusterChoice(kubeconfig, context, data_dir).connect() as client:
            scope = "" if all_namespaces else namespace or client.connection.namespace
            return scope, [await _fetch(client, target, scope, selector) for target in targets]

    scope, answers = asyncio.run(fetch())
    objects = list({key_of(obj): obj for answer in answers for obj in answer or []}.values())
    absent = [target for target, answer in zip(targets, answers, strict=True) if answer is None]
    where = f"namespace {scope}" if scope else "any namespace"
    if objects or (output in ("json", "yaml") and not absent):
        single = len(targets) == 1 and targets[0].name is not None
        click.echo(_format(objects, output, single=single, namespaces=all_namespaces))
    if missing := [f"{target.kind.kind}/{target.name}" for target in absent if target.name]:
        raise Failure(f"there is no {', '.join(missing)} in {where}")
    if len(absent) == len(targets):
        raise Failure("the cluster lacks Sealane's CRDs: apply what `sealane crds` prints")
    if not objects and output not in ("json", "yaml"):
        note(f"No objects found in {where}.")


async def _fetch(
    client: KubeClient, target: Target, namespace: str, selector: str
) -> list[Json] | None:
    resource = Resource.of(target.kind)
    try:
        if target.name:
            return [await client.get(resource, namespace, target.name)]
        objects = await client.list(resource, namespace, selector=selector)
        return sorted(objects, key=place_of) if target.kind is ROLLOUT else objects
    except NotFound:
        return None


def _format(objects: list[Json], output: str | None, *, single: bool, namespaces: bool) -> str:
    if output in ("json", "yaml"):
        return serialize_objects(objects, output, single=single)
    if output == "name":
        return "\n".join(map(_full_name, objects))
    header = ["NAMESPACE", "NAME", "STATE", "REVISION", "AGE", "MESSAGE", "OUTPUTS"]
    kept = slice(0 if namespaces else 1, None if output == "wide" else -1)
    rows = [header, *(_row(obj, wide=output == "wide") for obj in objects)]
    return "\n".join(columns([row[kept] for row in rows]))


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
