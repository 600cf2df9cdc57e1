"""`sealane completion`, and the answers that a shell gets. Heavy imports wait for their use."""

import contextlib
import re
from collections.abc import Callable
from pathlib import Path

import click
from click.shell_completion import CompletionItem, get_completion_class

from sealane.base.errors import SealaneError

_SAFE = re.compile(r"[-\w.:/@]+")
_PATIENCE = 2.0
_Completer = Callable[[click.Context, str], list[str]]


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes commands, kinds and live names.

    \b
    bash, in ~/.bashrc:  eval "$(sealane completion bash)"
    zsh, in ~/.zshrc:    eval "$(sealane completion zsh)"
    fish, once:          sealane completion fish > ~/.config/fish/completions/sealane.fish
    """
    script = get_completion_class(shell)
    assert script
    click.echo(script(ctx.find_root().command, {}, "sealane", "_SEALANE_COMPLETE").source())


def equip(command: click.Command) -> None:
    """Completes parameters by their names, so that every command has the same habits."""
    for parameter in command.params:
        if completer := _COMPLETERS.get(parameter.name or ""):
            parameter.shell_complete = _quiet(completer)  # type: ignore[method-assign, assignment]
    for each in getattr(command, "commands", {}).values():
        equip(each)


def _quiet(completer: _Completer) -> Callable[[click.Context, str], list[CompletionItem]]:
    """A prompt is no place for an error, nor for a word that a shell would act on."""

    def complete(ctx: click.Context, begun: str) -> list[CompletionItem]:
        with contextlib.suppress(SealaneError, OSError, click.ClickException):
            words = (word for word in completer(ctx, begun) if word.startswith(begun))
            return [CompletionItem(word) for word in words if _SAFE.fullmatch(word)]
        return []

    return complete


def _words(ctx: click.Context, begun: str) -> list[str]:
    from sealane.registry import KINDS

    word, slash, _ = begun.partition("/")
    if slash:
        return [f"{word}/{name}" for name in _live(ctx, word)]
    before = ctx.params.get("words") or ()
    if before and "/" not in before[0]:
        return _live(ctx, before[0])
    return [kind.kind.lower() for kind in KINDS]


def _targets(ctx: click.Context, begun: str) -> list[str]:
    if "/" in begun:
        return _words(ctx, begun)
    return _live(ctx, "fleetrelease", "rollout", "rolloutsequence")


def _contexts(ctx: click.Context, _begun: str) -> list[str]:
    import os

    from sealane.kube.config import kubeconfig_files, read_kubeconfig

    files = kubeconfig_files(ctx.params.get("kubeconfig"), os.environ)
    entries = [each for file in files for each in read_kubeconfig(file).get("contexts") or ()]
    return [str(each.get("name")) for each in entries if isinstance(each, dict)]


def _live(ctx: click.Context, *kinds: str) -> list[str]:
    """The names of objects of these kinds, or with none, of namespaces."""
    import asyncio

    from sealane.cli.cluster import ClusterChoice
    from sealane.kube.resources import NAMESPACES, Resource
    from sealane.registry import find_kind

    resources = [Resource.of(k) for k in map(find_kind, kinds) if k] if kinds else [NAMESPACES]
    given = {name: value for name, value in ctx.params.items() if isinstance(value, str | Path)}
    cluster = ClusterChoice(*map(given.get, ("kubeconfig", "context", "data_dir")))  # type: ignore[arg-type]

    async def names() -> list[str]:
        async with asyncio.timeout(_PATIENCE), cluster.connect() as client:
            place = str(given.get("namespace") or client.connection.namespace)
            return [
                item["metadata"]["name"]
                for resource in resources
                async for page in client.pages(resource, place, metadata_only=True)
                for item in page["items"]
            ]

    return asyncio.run(names())


_COMPLETERS: dict[str, _Completer] = {
    "words": _words,
    "target": _targets,
    "context": _contexts,
    "namespace": lambda ctx, _: _live(ctx),
    "member": lambda ctx, _: _live(ctx, "cluster"),
}
