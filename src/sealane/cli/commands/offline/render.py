"""`sealane render`."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click

from sealane.api.model import Json
from sealane.base.redaction import MASK, Redactor
from sealane.base.text import suggest
from sealane.cli.cluster import ClusterChoice, cluster_options
from sealane.cli.exits import Exit, Failure
from sealane.cli.manifests import is_secret, read_file, read_manifests, refusal
from sealane.cli.offline import Offline, Rendered, RenderKind, options, session
from sealane.cli.offline.member import from_files, from_hub, is_live
from sealane.cli.offline.sets import render_recipe, render_set
from sealane.cli.output import serialize_objects
from sealane.kinds.manifests.adapter import MANIFEST_SET
from sealane.kinds.manifests.render.kustomization import NAMES
from sealane.kinds.manifests.render.renderer import BuildInputs
from sealane.kinds.manifests.render.sops_files import STAND_IN
from sealane.kube import yaml
from sealane.kube.documents import Document, scan_documents
from sealane.sources.snapshot import Snapshot, snapshot_of

# By apiVersion and kind. A row here is all that `render` and `validate` need for another kind.
RENDERERS: Mapping[tuple[str, str], RenderKind] = {
    (MANIFEST_SET.api_version, MANIFEST_SET.kind): render_set,
}


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--name", help="Render only the object of this name.")
@click.option(
    "--cluster", "member", metavar="NAME", help="What this Cluster would get from a FleetRelease."
)
@options
@click.option("--show-secrets", is_flag=True, help="Print Secrets and decrypted values unmasked.")
@click.option("-o", "--output", type=click.Choice(["yaml", "json"]), default="yaml")
@click.option("-n", "--namespace", help="Of a live FleetRelease. Default: the context's.")
@cluster_options
def render(
    paths: Sequence[str],
    name: str | None,
    member: str | None,
    show_secrets: bool,
    output: str,
    namespace: str | None,
    kubeconfig: Path | None,
    context: str | None,
    data_dir: Path | None,
    **settings: Any,
) -> None:
    """Print what the ManifestSets in some files would apply, with no cluster.

    A lone directory, or a lone file with no ManifestSet, is rendered as a set's path would be.

    With --cluster, it prints each FleetRelease's child for that member, and a ManifestSet's objects
    after it. In place of files, fleetrelease/NAME reads the live hub.
    """
    live = member is not None and is_live(paths)
    if not live and (namespace or kubeconfig or context or data_dir):
        raise click.UsageError("only `fleetrelease/NAME --cluster NAME` asks a cluster")
    if live and name:
        raise click.UsageError("--name chooses among files; give it or fleetrelease/NAME, not both")
    with session(**settings) as offline:
        if member is None:
            results = asyncio.run(_render(offline, paths, name))
        elif live:
            hub = ClusterChoice(kubeconfig, context, data_dir)
            results = asyncio.run(from_hub(offline, paths, member, hub, namespace))
        else:
            results = asyncio.run(from_files(offline, paths, member, name))
    if problems := [problem for each in results for problem in each.problems]:
        raise refusal(list(map(offline.redactor.redact, problems)), "nothing was rendered")
    objects = [obj for each in results for obj in each.objects]
    if not show_secrets:
        objects = [_masked(obj, offline.redactor) for obj in objects]
    elif any(each.stand_ins for each in results):
        raise Failure("--show-secrets needs the age key; give --age-key-file", Exit.BAD_INPUT)
    if output == "json":
        click.echo(serialize_objects(objects, output, single=False))
    else:
        click.echo(yaml.dump_all(objects), nl=False)


def renderer_of(document: Document) -> RenderKind | None:
    return RENDERERS.get((document.body["apiVersion"], document.body["kind"]))


async def _render(offline: Offline, paths: Sequence[str], name: str | None) -> list[Rendered]:
    if len(paths) == 1 and not name and (recipe := _plain(offline, Path(paths[0]))):
        rendered = await render_recipe(offline, recipe, {})
        if not rendered.objects and not rendered.problems:
            raise Failure(f"there are no objects in {paths[0]}", Exit.BAD_INPUT)
        return [rendered]
    offline.given = read_manifests(paths)
    known = [each for each in offline.given if renderer_of(each) and offline.selects(each)]
    chosen = [each for each in known if name in (None, each.body["metadata"]["name"])]
    if not chosen:
        kinds = " or ".join(kind for _, kind in RENDERERS)
        cure = suggest(name or "", (each.body["metadata"]["name"] for each in known))
        raise Failure(f"no {kinds} in {', '.join(paths)} matches{cure}", Exit.BAD_INPUT)
    results = []
    for document in chosen:
        root, kind = offline.root_for(document.file), renderer_of(document)
        if root is None or kind is None:
            message = f"{document.file} is not in a git checkout; name the source in --source-dir"
            raise Failure(message, Exit.BAD_INPUT)
        results.append(await kind(offline, document, offline.working_copy(root)))
    return results


def _plain(offline: Offline, path: Path) -> BuildInputs | None:
    """For what is itself the thing to render."""
    source: Snapshot
    if path.is_dir() or (path.is_file() and path.name in NAMES):
        directory = (path if path.is_dir() else path.parent).resolve()
        root = offline.root_for(str(directory)) or directory
        if not directory.is_relative_to(root):
            raise Failure(f"{path} is not inside --source-dir", Exit.BAD_INPUT)
        source, inside = offline.working_copy(root), "/".join(directory.relative_to(root).parts)
    elif path.is_file():
        data = read_file(str(path))
        if any(map(renderer_of, scan_documents(data, path.name)[0])):
            return None
        source, inside = snapshot_of(offline.cache, {path.name: data}), path.name
    else:
        return None
    return BuildInputs(source, inside, offline.variables or None, offline.age_keys)


def _masked(obj: Json, redactor: Redactor) -> Json:
    if is_secret(obj):
        # kubectl keeps a copy of the data in an annotation of what it applied.
        notes = obj["metadata"].get("annotations") or {}
        notes |= {key: MASK for key in notes if key.endswith("/last-applied-configuration")}
        obj = obj | {"data": dict.fromkeys(obj["data"], MASK)} if obj.get("data") else obj
    if not redactor.reveals(obj) and STAND_IN not in str(obj):
        return obj
    return {key: _redacted(value, redactor) for key, value in obj.items()}


def _redacted(value: Any, redactor: Redactor) -> Any:
    if isinstance(value, dict):
        return {redactor.redact(key): _redacted(item, redactor) for key, item in value.items()}
    if isinstance(value, list):
        return [_redacted(item, redactor) for item in value]
    if isinstance(value, str):
        return redactor.redact(value).replace(STAND_IN, MASK)
    return MASK if isinstance(value, int | float) and redactor.reveals(value) else value
