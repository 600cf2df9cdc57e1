"""`sealane validate`."""

import asyncio
from collections.abc import Sequence
from typing import Any

import click

from sealane.base.text import count
from sealane.cli.commands.offline.render import renderer_of
from sealane.cli.exits import Failure
from sealane.cli.manifests import read_manifests, refusal
from sealane.cli.offline import Offline, Rendered, options, session
from sealane.cli.offline.fleet import check_fleet
from sealane.cli.text import note


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@options
def validate(paths: Sequence[str], **settings: Any) -> None:
    """Check manifests, and what their ManifestSets would apply, with no cluster."""
    with session(**settings) as offline:
        try:
            offline.given = read_manifests(paths)
        except Failure as failure:
            if failure.details:
                raise refusal(failure.details, "nothing was rendered") from None
            raise
        results = asyncio.run(_render_all(offline))
    found = [problem for each in results for problem in each.problems]
    if problems := dict.fromkeys([*check_fleet(offline.given), *found]):
        raise refusal(list(map(offline.redactor.redact, problems)), "correct them, and check again")
    rendered = sum(len(each.objects) for each in results)
    more = f", and {rendered} rendered from {len(results)} of them" if results else ""
    click.echo(f"no problems in {count(len(offline.given), 'object')}{more}")


async def _render_all(offline: Offline) -> list[Rendered]:
    results = []
    for document in offline.given:
        if not (kind := renderer_of(document)) or not offline.selects(document):
            continue
        name = f"{document.body['kind']}/{document.body['metadata']['name']}"
        if root := offline.root_for(document.file):
            results.append(await kind(offline, document, offline.working_copy(root)))
            if results[-1].stand_ins:
                note(f"{name}: there is no age key, so encrypted values are not checked")
        else:
            note(f"{name}: not rendered, as it is in no git checkout; give --source-dir")
    if offline.source_name and not any(map(offline.selects, filter(renderer_of, offline.given))):
        note(f"no ManifestSet uses the source {offline.source_name}, so nothing was rendered")
    return results
