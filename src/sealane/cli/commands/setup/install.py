"""`sealane install`."""

import asyncio
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from pydantic import ValidationError
from pydantic.alias_generators import to_camel

from sealane.api.kinds import problems
from sealane.api.model import Json
from sealane.cli.exits import Exit, Failure
from sealane.cli.go_flags import comma_list, kind_list
from sealane.cli.text import note
from sealane.kube import yaml
from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.operator.install import apply
from sealane.operator.install.chart import Installation
from sealane.operator.install.values import (
    DEFAULT_NAME,
    DEFAULT_NAMESPACE,
    DNS_LABEL,
    LOCAL_IMAGE,
    Values,
    take_over_key,
)
from sealane.registry import UPSTREAMS
from sealane.runtime.selectors import Selector
from sealane.service.job_check import FIX, job_warnings
from sealane.tools.toolbox import Toolbox


def _name(text: str) -> str:
    if not re.fullmatch(DNS_LABEL, text):
        raise ValueError("use 1 to 63 lower-case letters and digits, with - between them")
    return text


def _pair(text: str) -> tuple[str, str]:
    name, equals, rest = text.partition("=")
    if not (name and equals):
        raise ValueError("write a name, then =, then its value")
    return name, rest


def _upstream(text: str) -> tuple[str, str]:
    name, _, namespace = text.partition("=")
    if name not in UPSTREAMS or not namespace:
        raise ValueError(f"write CONTROLLER=NAMESPACE, with one of {', '.join(UPSTREAMS)}")
    return take_over_key(name), namespace


def _repeatable(*names: str, help: str, metavar: str, type: Any = str) -> Callable[..., Any]:
    return click.option(
        *names, help=f"{help} Repeatable.", metavar=metavar, type=type, multiple=True
    )


@click.command()
@click.option("--print", "only_print", is_flag=True, help="Print the objects, and apply nothing.")
@click.option("--uninstall", is_flag=True, help="Remove all but the CRDs and the namespace.")
@click.option("--image", help="The image that you built from the Dockerfile.")
@click.option("-n", "--namespace", type=_name, metavar="NAME", default=DEFAULT_NAMESPACE)
@click.option("--name", type=_name, metavar="NAME", default=DEFAULT_NAME, help="Names its objects.")
@click.option(
    "--watch-namespace",
    "watch_namespaces",
    type=comma_list,
    metavar="LIST",
    help="Watch only these, with rights in no other.",
)
@click.option("--kinds", type=kind_list, metavar="LIST", help="Only these, and what they need.")
@click.option("--replicas", type=click.IntRange(min=0), help="By default 2, for each shard.")
@click.option(
    "--runner",
    type=click.Choice(["process", "job"]),
    help="By default `job`. With `process`, programs have all the operator's rights.",
)
@click.option("--isolate-tenants", is_flag=True, default=None, help="As for `sealane operator`.")
@click.option("--webhook-secret", metavar="NAME", help="Receive pushes signed with this Secret.")
@click.option("--notify-secret", metavar="NAME", help="The Secret with the URLs to notify.")
@click.option("--service-account", metavar="NAME", help="Run as an account that exists already.")
@click.option("--crds/--no-crds", default=None, help="By default, the CRDs are installed.")
@_repeatable("--shard", type=_pair, metavar="NAME=SELECTOR", help="A Deployment for these objects.")
@_repeatable(
    "--take-over",
    type=_upstream,
    metavar="CONTROLLER=NAMESPACE",
    help=f"Share the Lease of {', '.join(UPSTREAMS)}.",
)
@_repeatable("--arg", metavar="FLAG", help="A flag for `sealane operator`.")
@_repeatable("--env", type=_pair, metavar="NAME=VALUE", help="A variable for the operator.")
@click.option(
    "-f",
    "--values",
    "file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="The chart's values, in YAML. Flags win.",
)
@click.option("--kubeconfig", type=click.Path(path_type=Path), help="The kubeconfig to use.")
@click.option("--context", help="The kubeconfig's context to use.")
def install(
    only_print: bool,
    uninstall: bool,
    name: str,
    namespace: str,
    file: Path | None,
    kubeconfig: Path | None,
    context: str | None,
    **flags: Any,
) -> None:
    """Install or upgrade the operator in a cluster, or print its manifests.

    Pass every option each time: objects that the options no longer need are removed.
    CRDs and namespaces are never removed, nor is anything that Sealane deployed.
    """
    installation = Installation(_values(_read(file) if file else {}, flags), name, namespace)
    if not uninstall and installation.values.image == LOCAL_IMAGE:
        note(f"No image is published: the pods need {LOCAL_IMAGE} on their nodes, or --image")
    needs_objects = only_print or not uninstall
    objects = asyncio.run(installation.render(Toolbox(progress=note))) if needs_objects else []
    if only_print:
        kept = [] if uninstall else [installation.namespace_object(), *installation.crds()]
        click.echo(yaml.dump_all([*kept, *objects]), nl=False)
        return

    async def run() -> None:
        async with KubeClient(load_connection(kubeconfig, context)) as client:
            if uninstall:
                lines = apply.remove(client, installation)
            else:
                lines = apply.install(client, installation, objects)
            line = ""
            async for line in lines:
                click.echo(line)
            if not uninstall and installation.values.runner == "job":
                await _warn_of_jobs(client, installation.values)
        if not line:
            note(f"No installation named {name} is in namespace {namespace}")

    asyncio.run(run())


async def _warn_of_jobs(client: KubeClient, values: Values) -> None:
    warnings = await job_warnings(client, values.watch_namespaces or [""], values.kinds)
    for warning in warnings:
        note(warning)
    if warnings:
        note(f"Programs run in Jobs: {FIX}")


def _bad_input(message: str, *causes: str) -> Failure:
    return Failure(message, Exit.BAD_INPUT, causes)


def _read(file: Path) -> Json:
    try:
        found = yaml.load(file.read_bytes()) or {}
    except yaml.YamlError as error:
        raise _bad_input(f"{file}: {error.message}") from None
    if not isinstance(found, dict):
        raise _bad_input(f"{file} must hold a mapping, as the chart's values.yaml does")
    return found


def _values(given: Json, flags: Json) -> Values:
    take_over: dict[str, list[str]] = {}
    for upstream, namespace in flags.pop("take_over"):
        take_over.setdefault(upstream, []).append(namespace)
    lists = {
        "takeOver": take_over,
        "shards": dict(flags.pop("shard")),
        "args": list(flags.pop("arg")),
        "env": [{"name": name, "value": text} for name, text in dict(flags.pop("env")).items()],
        "kinds": list(dict.fromkeys(flags.pop("kinds") or ())),
        "watchNamespaces": list(flags.pop("watch_namespaces") or ()),
    }
    chosen = {to_camel(key): v for key, v in flags.items() if v is not None}
    chosen |= {key: v for key, v in lists.items() if v}
    merged = _merged(_merged(Values().model_dump(by_alias=True), given), chosen)
    try:
        values = Values.model_validate(merged)
    except ValidationError as error:
        causes = [f"{'.'.join(map(str, p.path))}: {p.message}" for p in problems(Values, error)]
        raise _bad_input("these values cannot be installed", *causes) from None
    for name, selector in values.shards.items():
        try:
            Selector.parse(selector)
        except ValueError as error:
            raise _bad_input(f"shards.{name}: {error}") from None
    if values.shards and any(values.take_over.model_dump().values()):
        raise _bad_input(
            "takeOver cannot be combined with shards, since only one shard could hold the Lease;"
            " take over first, then shard"
        )
    return values


def _merged(under: Any, over: Any) -> Any:
    """Merge values as Helm does: mappings are merged, and null removes a key."""
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    both = under | {key: _merged(under.get(key), inner) for key, inner in over.items()}
    return {key: inner for key, inner in both.items() if inner is not None}
