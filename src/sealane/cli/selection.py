"""What the daily commands share: kubectl's ways to choose objects, and to print them."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from sealane.api.model import Json
from sealane.base.duration import format_duration
from sealane.base.errors import SealaneError
from sealane.base.key import key_of
from sealane.cli.cluster import ClusterChoice, cluster_options
from sealane.cli.exits import Exit, Failure, explained
from sealane.cli.output import serialize_objects
from sealane.cli.targets import Target, parse_targets
from sealane.cli.text import note, one_line
from sealane.kube.client import KubeClient
from sealane.kube.errors import NotFound
from sealane.kube.resources import Resource
from sealane.service.find import require


@dataclass(frozen=True)
class Selection:
    cluster: ClusterChoice
    targets: Sequence[Target]
    namespace: str | None
    all_namespaces: bool
    selector: str
    output: str | None

    @property
    def is_named(self) -> bool:
        return all(target.name for target in self.targets)

    @property
    def is_single(self) -> bool:
        return self.is_named and len(self.targets) == 1

    def scope(self, client: KubeClient) -> str:
        return "" if self.all_namespaces else self.namespace or client.connection.namespace

    async def fetch(self, client: KubeClient, kinds: Collection[str] = ()) -> list[Json]:
        """`kinds` narrows a whole category, as in `all -l team=web`, to those that fit."""
        scope = self.scope(client)
        targets = [t for t in self.targets if t.name or t.kind.kind in kinds] or self.targets
        found, absent = list[Json](), list[NotFound]()
        for target in targets:
            if target.name:
                found.append(await require(client, target.kind, scope, target.name))
                continue
            try:
                found += await client.list(Resource.of(target.kind), scope, selector=self.selector)
            except NotFound as error:
                absent.append(error)
        if len(absent) == len(targets):
            raise absent[0]
        if not found:
            raise Failure(
                f"nothing matches in {f'namespace {scope}' if scope else 'any namespace'}"
            )
        return list({key_of(obj): obj for obj in found}.values())

    def say(self, obj: Json, text: str) -> None:
        """With `-o`, stdout is for the objects alone."""
        key = key_of(obj)
        line = f"{key} in {key.namespace}: {text}" if self.all_namespaces else f"{key}: {text}"
        (note if self.output else click.echo)(one_line(line))

    async def each(self, objects: list[Json], act: Callable[[Json], Awaitable[Json]]) -> None:
        """Acts on all at once, so one refusal stops no other, and prints them if `-o` asks."""
        faults, codes = list[str](), set[Exit]()

        async def one(obj: Json) -> Json | None:
            try:
                return await act(obj)
            except SealaneError as error:
                faults.append(explained(error))
                codes.add(error.code if isinstance(error, Failure) else Exit.FAILED)
            return None

        done = list(filter(None, await asyncio.gather(*map(one, objects))))
        if self.output and done:
            click.echo(serialize_objects(done, self.output, single=self.is_single))
        if faults and objects[1:]:
            raise Failure(f"{len(faults)} of {len(objects)} did not go through", min(codes), faults)
        if faults:
            raise Failure(faults[0], min(codes))


def selecting(command: Callable[..., None]) -> Callable[..., None]:
    """Turns the arguments and kubectl's options into the command's first parameter."""

    @click.argument("words", nargs=-1, required=True, metavar="KIND/NAME...")
    @click.option("-n", "--namespace", help="The namespace. Default: the context's.")
    @click.option("-l", "--selector", default="", help="Those of a KIND that have these labels.")
    @click.option("--all", "everything", is_flag=True, help="All of a KIND.")
    @click.option("-A", "--all-namespaces", is_flag=True, help="With -l or --all: everywhere.")
    @click.option("-o", "--output", type=click.Choice(["json", "yaml"]))
    @cluster_options
    @functools.wraps(command)
    def run(
        words: tuple[str, ...],
        namespace: str | None,
        selector: str,
        everything: bool,
        all_namespaces: bool,
        output: str | None,
        kubeconfig: Path | None,
        context: str | None,
        data_dir: Path | None,
        **options: Any,
    ) -> None:
        targets = parse_targets(words)
        if any(target.name for target in targets) and (selector or everything or all_namespaces):
            raise click.UsageError("a name cannot go with --selector, --all or --all-namespaces")
        cluster = ClusterChoice(kubeconfig, context, data_dir)
        selection = Selection(cluster, targets, namespace, all_namespaces, selector, output)
        if not (selection.is_named or selector or everything):
            raise click.UsageError("name an object, as in stack/web, or give -l or --all")
        command(selection, **options)

    return run


@contextlib.asynccontextmanager
async def within(limit: float | None, consequence: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(limit):
            yield
    except TimeoutError:
        message = f"timed out after {format_duration(limit or 0)}; {consequence}"
        raise Failure(message, Exit.TIMED_OUT) from None
