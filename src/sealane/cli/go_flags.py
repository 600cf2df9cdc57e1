"""Parses flags as Go programs do, so that a Go controller's `args` work unchanged."""

import logging
import os
from typing import Any

import click

from sealane.registry import KINDS, find_kind

log = logging.getLogger(__name__)

_IGNORED = "sealane.ignored"


class Switch(click.Option):
    """A boolean: `--name`, `--name=true` or `--name=false`. It never takes the next word."""

    def __init__(self, names: list[str], **options: Any) -> None:
        super().__init__(names, type=click.BOOL, **options)

    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        record = super().get_help_record(ctx)
        return record and (record[0].replace(" BOOLEAN", "[=false]"), record[1])


def comma_list(text: str | tuple[str, ...]) -> tuple[str, ...]:
    parts = text.split(",") if isinstance(text, str) else text
    return tuple(dict.fromkeys(filter(None, map(str.strip, parts))))


def kind_list(text: str) -> tuple[str, ...]:
    found = []
    for word in comma_list(text):
        if (kind := find_kind(word)) is None:
            raise ValueError(f"{word} is not one of {', '.join(each.kind for each in KINDS)}")
        found.append(kind.kind)
    return tuple(found)


def ignored(name: str, why: str, *, switch: bool = False) -> click.Option:
    """Return a hidden flag that is accepted and has no effect. `log_ignored` warns of it."""

    def record(ctx: click.Context, _: click.Parameter, value: object) -> None:
        if value is not None:
            ctx.meta.setdefault(_IGNORED, {})[name] = why

    kind = Switch if switch else click.Option
    return kind([name], default=None, hidden=True, expose_value=False, callback=record)


def log_ignored(ctx: click.Context, variables: dict[str, str]) -> None:
    """Warn of each ignored flag that was given, and each of `variables` that is set."""
    given = {name: why for name, why in variables.items() if os.environ.get(name)}
    for name, why in (ctx.meta.get(_IGNORED, {}) | given).items():
        log.warning("%s has no effect: %s", name, why)


class GoCommand(click.Command):
    """A command that accepts `-name` for `--name`, and a bare Switch as true."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = {name: option for option in self.params for name in option.opts}
        # Some manifests start `args` with the program's path, for an init process to run.
        words, normalized = iter(args[1:] if args[:1] == ["/manager"] else args), []
        for word in words:
            word = f"-{word}" if f"-{word}".partition("=")[0] in options else word
            option = options.get(word)
            if isinstance(option, Switch):
                word += "=true"
            elif option and (value := next(words, None)) is not None:
                word += f"={value}"
            normalized.append(word)
        return super().parse_args(ctx, normalized)
