"""The page of commands and flags."""

import inspect
from collections.abc import Iterator
from typing import Any

import click

from manual.markdown import anchor, blocks, code, codes, prose, table
from sealane.cli import main
from sealane.cli.go_flags import Switch

_HEADER = ("Flag", "Value", "Variable", "Default", "Effect")


def contexts(parent: click.Context | None = None) -> Iterator[click.Context]:
    """Yield a click context for `sealane`, and one for each command that is not hidden."""
    here = parent or click.Context(main.sealane, info_name="sealane")
    yield here
    if isinstance(group := here.command, click.Group):
        for name in group.list_commands(here):
            if (command := group.get_command(here, name)) and not command.hidden:
                yield from contexts(click.Context(command, here, name))


def name_of(context: click.Context) -> str:
    above = f"{name_of(context.parent)} " if context.parent else ""
    return f"{above}{context.info_name}"


def default_of(parameter: click.Parameter) -> str:
    """Return the default as text, or "" if it is unset, false or depends on the machine."""
    default = parameter.to_info_dict()["default"]
    if callable(default) or default is False or default in (None, "", ()):
        return ""
    return "true" if default is True else str(default)


def variables_of(parameter: click.Parameter) -> list[str]:
    return [parameter.envvar] if isinstance(parameter.envvar, str) else [*(parameter.envvar or ())]


def commands_page() -> str:
    every = list(contexts())
    index = (
        (f"[{code(name)}](#{anchor(name)})", _paragraphs(each.command)[0])
        for each in every[1:]
        if (name := name_of(each))
    )
    return blocks(
        "# Commands and flags",
        "[The `sealane` command](../guides/cli.md) and "
        "[Running the operator](../operating/operator.md) have examples and exit codes. "
        "Every command takes `-h` and `--help`. A flag overrides its environment variable.",
        table(("Command", "Purpose"), index),
        *map(_section, every),
    )


def _section(context: click.Context) -> str:
    command, name = context.command, name_of(context)
    options = [each for each in command.params if isinstance(each, click.Option)]
    return blocks(
        f"## {code(name)}",
        f"```\n{' '.join([name, *command.collect_usage_pieces(context)])}\n```",
        *_paragraphs(command),
        table(_HEADER, (_row(each) for each in options if not each.hidden)),
    )


def _paragraphs(command: click.Command) -> list[str]:
    """Click keeps the lines of a paragraph that starts with a backspace."""
    text = "\n\n".join(inspect.cleandoc(part or "") for part in (command.help, command.epilog))
    return [
        f"```{part[1:]}\n```" if part.startswith("\b") else prose(part)
        for part in text.strip("\n").split("\n\n")
    ]


def _row(option: click.Option) -> tuple[str, ...]:
    default = default_of(option)
    return (
        codes([*option.opts, *option.secondary_opts]),
        _value(option),
        codes(variables_of(option)),
        "required" if option.required else default and code(default),
        prose(option.help or ""),
    )


def _value(option: click.Option) -> str:
    kind: Any = option.type
    if option.is_flag:
        return ""
    if isinstance(option, Switch):
        return code("[=false]")
    if isinstance(kind, click.Choice):
        return codes(kind.choices)
    limits = (("from", getattr(kind, "min", None)), ("to", getattr(kind, "max", None)))
    bounds = "".join(f" {word} {limit}" for word, limit in limits if limit is not None)
    return code(option.metavar or kind.name.removesuffix(" range").upper()) + bounds
