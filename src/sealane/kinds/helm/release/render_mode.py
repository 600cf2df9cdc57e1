"""A release in render mode: `helm template`, written to a directory."""

import re
from pathlib import Path

from sealane.base.aio import in_thread
from sealane.base.files import write_private
from sealane.clusters import render_directory
from sealane.clusters.inventory import Item
from sealane.clusters.normalize import place
from sealane.clusters.ownership import Owner, marked
from sealane.kinds.helm import flags
from sealane.kinds.helm.cli import Cli
from sealane.kinds.helm.inputs import Context, RunResult, RunSpec
from sealane.kinds.helm.release.stored_release import Objects
from sealane.kube import yaml
from sealane.kube.documents import Document, read_documents

_SOURCE = re.compile(rb"^---\n# Source: (.*)\n", re.M)


async def carry_out(
    ctx: Context, cli: Cli, work: RunSpec, owner: Owner, findings: RunResult
) -> str:
    """With no chart it is a destroy, and with no directory, of a cluster that is out of reach."""
    if not work.record.directory:
        return "the release is left on a cluster that is out of reach"
    directory = Path(work.record.directory)
    objects = await objects_of(ctx, cli, work) if work.chart else {}
    wanted = [marked(obj, owner) for obj in objects.values()]
    written = await in_thread(
        render_directory.write, directory, wanted, owner, work.options.always_render
    )
    removed = await in_thread(render_directory.remove_others, directory, objects.keys(), owner)
    findings.inventory = {id: Item(obj["apiVersion"]) for id, obj in objects.items()}
    return f"{written} files written, {removed} removed"


async def objects_of(ctx: Context, cli: Cli, work: RunSpec) -> Objects:
    async def is_namespaced(document: Document) -> bool:
        found = await ctx.mgr.discovery.resource(document.body["apiVersion"], document.body["kind"])
        return found.namespaced if found else bool(document.body["metadata"].get("namespace"))

    return await place(await _template(cli, work), work.record.namespace, is_namespaced, None)


async def _template(cli: Cli, work: RunSpec) -> list[Document]:
    """Not by way of files: those that a wiped cache lost would pass for objects to remove."""
    assert work.chart
    write_private(values := cli.scratch / "values.yaml", yaml.dump(work.values))
    async with work.chart.open() as chart:
        if work.release.lint:
            await cli.lint(chart, values)
        manifest = await cli.read(
            *("template", f"--values={values}", "--skip-tests"),
            *([] if work.release.skip_crds else ["--include-crds"]),
            *flags.rendering(work.release),
            *cli.post_renderer(work.release.postrender),
            *("--", work.record.release, chart),
            doing="helm template",
        )
    parts = [b"helm template", *_SOURCE.split(manifest)]
    return [
        each
        for file, text in zip(parts[::2], parts[1::2], strict=True)
        for each in read_documents(text, file.decode(errors="replace"))
    ]
