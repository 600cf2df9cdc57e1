"""Options that several commands take."""

import functools
from collections.abc import Callable
from typing import Any

import click
from click.core import ParameterSource

from sealane.base.duration import parse_duration

_Command = Callable[..., Any]


def seconds(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    """A timeout. As for kubectl, zero is none."""
    if text is None:
        return None
    try:
        return parse_duration(f"{text}s" if text.isdecimal() else text) or None
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def waiting(help: str) -> Callable[[_Command], _Command]:
    """Gives the command `wait` and `limit`. Any `--timeout` implies `--wait`, also one of zero."""

    def decorate(command: _Command) -> _Command:
        @click.option("-w", "--wait", is_flag=True, help=help)
        @click.option(
            "--timeout", "limit", metavar="T", callback=seconds, help="Wait, for at most T."
        )
        @functools.wraps(command)
        def run(wait: bool, **options: Any) -> None:
            source = click.get_current_context().get_parameter_source("limit")
            command(wait=wait or source is ParameterSource.COMMANDLINE, **options)

        return run

    return decorate
