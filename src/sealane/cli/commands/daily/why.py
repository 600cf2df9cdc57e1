"""`sealane why`."""

import asyncio
import os
from collections.abc import Iterator

import click

from sealane.cli.output import serialize
from sealane.cli.selection import ObjectArgs, with_objects
from sealane.cli.text import note, one_line
from sealane.kube.client import KubeClient
from sealane.service.queries.diagnose import Explanation, diagnose


@click.command()
@click.option("-w", "--watch", is_flag=True, help="Print the answer again whenever it changes.")
@with_objects
async def why(client: KubeClient, args: ObjectArgs, watch: bool) -> None:
    """Follow what an object waits for down to the root cause, and suggest a fix."""
    printed = None
    while True:
        explanations, read_errors = await diagnose(client, await args.fetch(client))
        if printed != (text := _format(args, explanations)):
            separator = "" if printed is None else "---\n" if args.output == "yaml" else "\n"
            click.echo(separator + text)
            printed = text
            for error in read_errors:
                note(f"warning: the cause may lie deeper: {error}")
        if not watch:
            return
        await asyncio.sleep(1)


def _format(args: ObjectArgs, explanations: list[Explanation]) -> str:
    if not args.output:
        return "\n\n".join("\n".join(_lines(each, args.all_namespaces)) for each in explanations)
    items = [
        {"steps": [s.key._asdict() | {"text": s.text} for s in each.steps], "cure": each.hint}
        for each in explanations
    ]
    return serialize(items[0] if args.is_single else {"items": items}, args.output)


def _lines(explanation: Explanation, all_namespaces: bool) -> Iterator[str]:
    implied = None if all_namespaces else explanation.steps[0].key.namespace
    for depth, step in enumerate(explanation.steps):
        key, indent = step.key, "  " * depth + ("<- " if depth else "")
        name = str(key) if key.namespace == implied else f"{key} in {key.namespace}"
        # The messages above the root cause mostly quote it, so they are cut short.
        limit = None if step is explanation.steps[-1] else 160
        yield f"{indent}{_bold(one_line(name))} {one_line(step.text, limit)}"
    if explanation.hint:
        yield f"{_bold('Fix:')} {one_line(explanation.hint)}"


def _bold(text: str) -> str:
    return text if os.environ.get("NO_COLOR") else click.style(text, bold=True)
