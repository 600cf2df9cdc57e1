"""What the rollout commands share: where they look, and how they print objects."""

import asyncio
import functools
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from sealane.api.model import Json
from sealane.cli.cluster import ClusterChoice, cluster_options
from sealane.cli.output import serialize_objects
from sealane.cli.text import one_line
from sealane.kube.client import KubeClient
from sealane.service.rollouts import Scope, find_namespace, read_scope


@dataclass(frozen=True)
class Session:
    client: KubeClient
    namespace: str
    target: str | None
    output: str | None

    async def scope(self) -> Scope:
        return await read_scope(self.client, self.namespace, self.target)

    def show(self, lines: list[str], objects: list[Json], *, single: bool = False) -> None:
        """The lines for people, or the objects if `-o` asks for them."""
        if self.output:
            click.echo(serialize_objects(objects, self.output, single=single))
        else:
            for line in lines:
                indent = line[: len(line) - len(line.lstrip(" "))]
                click.echo(indent + one_line(line))


def in_session(command: Callable[..., Coroutine[Any, Any, None]]) -> Callable[..., None]:
    """Turns the command's `target` argument and kubectl's options into its first parameter."""

    @click.option("-n", "--namespace", help="The namespace. Default: the context's.")
    @click.option("-o", "--output", type=click.Choice(["json", "yaml"]))
    @cluster_options
    @functools.wraps(command)
    def run(
        target: str | None,
        namespace: str | None,
        output: str | None,
        kubeconfig: Path | None,
        context: str | None,
        data_dir: Path | None,
        **options: Any,
    ) -> None:
        async def connected() -> None:
            async with ClusterChoice(kubeconfig, context, data_dir).connect() as client:
                usual = client.connection.namespace
                place = namespace or await find_namespace(client, target, usual)
                await command(Session(client, place, target, output), **options)

        asyncio.run(connected())

    return run
