"""The connection, target and output format that every rollout command has."""

import functools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

import click

from sealane.api.model import Json
from sealane.cli.cluster import ClusterChoice, with_cluster
from sealane.cli.output import serialize_objects
from sealane.cli.text import one_line
from sealane.kube.client import KubeClient
from sealane.service.rollouts.select import Selection, find_namespace, read_selection


@dataclass(frozen=True)
class RolloutSession:
    client: KubeClient
    namespace: str
    target: str | None
    output: str | None

    async def select(self) -> Selection:
        return await read_selection(self.client, self.namespace, self.target)

    def show(self, lines: list[str], objects: list[Json], *, single: bool = False) -> None:
        """Print the lines, or the objects if `-o` asks for them."""
        if self.output:
            click.echo(serialize_objects(objects, self.output, single=single))
        else:
            for line in lines:
                indent = line[: len(line) - len(line.lstrip(" "))]
                click.echo(indent + one_line(line))


def with_session(command: Callable[..., Awaitable[None]]) -> Callable[..., None]:
    """Add kubectl's options, connect, and pass the command a session in place of `target`."""

    @click.option("-o", "--output", type=click.Choice(["json", "yaml"]))
    @with_cluster
    @functools.wraps(command)
    def run(cluster: ClusterChoice, target: str | None, output: str | None, **options: Any) -> None:
        async def connected(client: KubeClient) -> None:
            default = client.connection.namespace
            namespace = cluster.namespace or await find_namespace(client, target, default)
            await command(RolloutSession(client, namespace, target, output), **options)

        cluster.run(connected)

    return run
