"""A release in render mode: `helm template`, written to a directory."""

import re

from sealane.base.aio import in_thread
from sealane.clusters import render_directory
from sealane.clusters.inventory import InventoryItem
from sealane.clusters.normalize import assign_namespaces
from sealane.clusters.ownership import with_owner
from sealane.kinds.helm import flags
from sealane.kinds.helm.cli import HelmCli
from sealane.kinds.helm.inputs import Context, RunResult
from sealane.kinds.helm.release.dry_run import Rendered
from sealane.kube.documents import Document, read_documents

_SOURCE = re.compile(rb"^---\n# Source: (.*)\n", re.M)


async def sync(ctx: Context, cli: HelmCli, result: RunResult) -> str:
    """Write the release's files. A destroy has no chart, so it removes them all."""
    run_spec, owner, directory = cli.run_spec, cli.run_spec.owner, cli.run_spec.record.directory
    if not directory:
        return "the release is left on a cluster that is out of reach"
    objects = (await render(ctx, cli)).objects if run_spec.chart else {}
    always = run_spec.options.always_render
    written = await in_thread(render_directory.write, directory, objects.values(), owner, always)
    removed = await in_thread(
        render_directory.remove, directory, owner, lambda id: id not in objects
    )
    result.inventory = {id: InventoryItem(obj["apiVersion"]) for id, obj in objects.items()}
    return f"{written} files written, {removed} removed"


async def render(ctx: Context, cli: HelmCli) -> Rendered:
    async def is_namespaced(document: Document) -> bool:
        found = await ctx.mgr.discovery.resource(document.body["apiVersion"], document.body["kind"])
        return found.namespaced if found else bool(document.body["metadata"].get("namespace"))

    objects = await assign_namespaces(
        await _template(cli), cli.run_spec.record.namespace, is_namespaced, None
    )
    owned = {id: with_owner(obj, cli.run_spec.owner) for id, obj in objects.items()}
    return Rendered(owned, hooks={}, release={})


async def _template(cli: HelmCli) -> list[Document]:
    """Read Helm's stdout. With output files, one lost to a cache wipe would be pruned."""
    run_spec = cli.run_spec
    assert run_spec.chart
    async with run_spec.chart.open() as chart:
        await cli.lint_if_enabled(chart)
        manifest = await cli.read(
            *("template", "--skip-tests", *flags.rendering(run_spec.release)),
            *([] if run_spec.release.skip_crds else ["--include-crds"]),
            *cli.release_arguments(chart, run_spec.values),
            operation="helm template",
        )
    parts = [b"helm template", *_SOURCE.split(manifest)]
    return [
        each
        for file, text in zip(parts[::2], parts[1::2], strict=True)
        for each in read_documents(text, file.decode(errors="replace"))
    ]
