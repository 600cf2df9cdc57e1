"""`sealane completion`, and the completions that a shell asks for. Slow imports are deferred."""

import contextlib
import os
import re
from collections.abc import Callable
from pathlib import Path

import click
from click.shell_completion import CompletionItem, get_completion_class

from sealane.base.errors import SealaneError

_SAFE = re.compile(r"[-\w.:/@]+")
_TIMEOUT = 2.0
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


def add_completers(command: click.Command) -> None:
    """Attach completers by parameter name, so that all commands complete alike."""
    for parameter in command.params:
        if completer := _COMPLETERS.get(parameter.name or ""):
            parameter.shell_complete = _safe(completer)  # type: ignore[method-assign, assignment]
    for each in getattr(command, "commands", {}).values():
        add_completers(each)


def _safe(completer: _Completer) -> Callable[[click.Context, str], list[CompletionItem]]:
    """Hide the completer's errors, and drop any word that a shell would interpret."""

    def complete(ctx: click.Context, prefix: str) -> list[CompletionItem]:
        with contextlib.suppress(SealaneError, OSError, click.ClickException):
            words = (word for word in completer(ctx, prefix) if word.startswith(prefix))
            return [CompletionItem(word) for word in words if _SAFE.fullmatch(word)]
        return []

    return complete


def _words(ctx: click.Context, prefix: str) -> list[str]:
    from sealane.registry import KINDS

    word, slash, _ = prefix.partition("/")
    if slash:
        return [f"{word}/{name}" for name in _live_names(ctx, word)]
    before = ctx.params.get("words") or ()
    if before and "/" not in before[0]:
        return _live_names(ctx, before[0])
    return [kind.kind.lower() for kind in KINDS]


def _targets(ctx: click.Context, prefix: str) -> list[str]:
    if "/" in prefix:
        return _words(ctx, prefix)
    return _live_names(ctx, "fleetrelease", "rollout", "rolloutsequence")


def _contexts(ctx: click.Context, _prefix: str) -> list[str]:
    from sealane.kube.config import kubeconfig_files, read_kubeconfig

    files = kubeconfig_files(ctx.params.get("kubeconfig"), os.environ)
    entries = [each for file in files for each in read_kubeconfig(file).get("contexts") or ()]
    return [str(each.get("name")) for each in entries if isinstance(each, dict)]


def _live_names(ctx: click.Context, *kinds: str) -> list[str]:
    """Return the names of the objects of these kinds, or of the namespaces if no kind is given."""
    import asyncio

    from sealane.cli.options import ClusterChoice
    from sealane.kube.resources import NAMESPACES, Resource
    from sealane.registry import find_kind
    from sealane.service.objects import list_keys

    resources = [Resource.of(k) for k in map(find_kind, kinds) if k] if kinds else [NAMESPACES]
    given = {name: value for name, value in ctx.params.items() if isinstance(value, str | Path)}
    cluster = ClusterChoice(*map(given.get, ("kubeconfig", "context", "data_dir")))  # type: ignore[arg-type]

    async def names() -> list[str]:
        async with asyncio.timeout(_TIMEOUT), cluster.connect() as client:
            namespace = str(given.get("namespace") or client.connection.namespace)
            return [k.name for each in resources for k in await list_keys(client, each, namespace)]

    return asyncio.run(names())


_COMPLETERS: dict[str, _Completer] = {
    "words": _words,
    "target": _targets,
    "context": _contexts,
    "namespace": lambda ctx, _: _live_names(ctx),
    "cluster": lambda ctx, _: _live_names(ctx, "cluster"),
}
