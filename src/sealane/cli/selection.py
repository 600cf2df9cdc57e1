"""The arguments and options with which a command selects several objects, as kubectl does."""

import asyncio
import functools
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import click

from sealane.api.model import Json
from sealane.base.errors import SealaneError
from sealane.base.key import key_of
from sealane.cli.exits import Failure, exit_code, explained
from sealane.cli.options import ClusterChoice, with_cluster
from sealane.cli.output import serialize_objects
from sealane.cli.targets import parse_targets
from sealane.cli.text import note, one_line
from sealane.kube.client import KubeClient
from sealane.service.queries.get import ObjectQuery, Target, require_all


@dataclass(frozen=True)
class ObjectArgs:
    cluster: ClusterChoice
    targets: Sequence[Target]
    all_namespaces: bool
    selector: str
    output: str | None

    @property
    def is_named(self) -> bool:
        return all(target.name for target in self.targets)

    @property
    def is_single(self) -> bool:
        return self.is_named and len(self.targets) == 1

    def query(self, client: KubeClient) -> ObjectQuery:
        namespace = "" if self.all_namespaces else self.cluster.namespace_in(client)
        return ObjectQuery(self.targets, namespace, self.selector)

    async def fetch(self, client: KubeClient, kinds: Collection[str] = ()) -> list[Json]:
        return await require_all(client, self.query(client), kinds)

    def report(self, obj: Json, text: str) -> None:
        """Print a line about the object. With `-o` it goes to stderr, to keep stdout parseable."""
        key = key_of(obj)
        line = f"{key} in {key.namespace}: {text}" if self.all_namespaces else f"{key}: {text}"
        (note if self.output else click.echo)(one_line(line))

    async def for_each(self, objects: list[Json], act: Callable[[Json], Awaitable[Json]]) -> None:
        """Act on the objects concurrently, so one error stops no other. Print them for `-o`."""
        errors: list[SealaneError] = []

        async def act_on(obj: Json) -> Json | None:
            try:
                return await act(obj)
            except SealaneError as error:
                errors.append(error)
                return None

        done = list(filter(None, await asyncio.gather(*map(act_on, objects))))
        if self.output and done:
            click.echo(serialize_objects(done, self.output, single=self.is_single))
        if errors:
            code, details = min(map(exit_code, errors)), list(map(explained, errors))
            if objects[1:]:
                raise Failure(f"{len(errors)} of {len(objects)} failed", code, details)
            raise Failure(details[0], code)


def with_objects(command: Callable[..., Awaitable[None]]) -> Callable[..., None]:
    """Add the arguments and options, connect, and call `command(client, args, **options)`."""

    @click.argument("words", nargs=-1, required=True, metavar="KIND/NAME...")
    @click.option("-l", "--selector", default="", help="The objects of a KIND with these labels.")
    @click.option("--all", "everything", is_flag=True, help="Every object of a KIND.")
    @click.option("-A", "--all-namespaces", is_flag=True, help="With -l or --all: all namespaces.")
    @click.option("-o", "--output", type=click.Choice(["json", "yaml"]))
    @with_cluster
    @functools.wraps(command)
    def run(
        cluster: ClusterChoice,
        words: tuple[str, ...],
        selector: str,
        everything: bool,
        all_namespaces: bool,
        output: str | None,
        **options: Any,
    ) -> None:
        args = ObjectArgs(cluster, parse_targets(words), all_namespaces, selector, output)
        if any(each.name for each in args.targets) and (selector or everything or all_namespaces):
            raise click.UsageError("a name cannot go with --selector, --all or --all-namespaces")
        if not (args.is_named or selector or everything):
            raise click.UsageError("name an object as KIND/NAME, or give -l or --all")
        cluster.run(lambda client: command(client, args, **options))

    return run
