"""The `--wait` and `--timeout` options."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator, Callable, Iterable
from typing import Any

import click
from click.core import ParameterSource

from sealane.base.duration import format_duration, parse_duration
from sealane.cli.exits import Exit, Failure

_Command = Callable[..., Any]


def seconds(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    """Parse a timeout. As for kubectl, zero means no limit."""
    if text is None:
        return None
    try:
        return parse_duration(f"{text}s" if text.isdecimal() else text) or None
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def waiting(help: str) -> Callable[[_Command], _Command]:
    """Give the command `wait` and `limit`. Any `--timeout` implies `--wait`, even one of zero."""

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


@contextlib.asynccontextmanager
async def time_limit(
    limit: float | None, consequence: str = "", details: Iterable[str] = ()
) -> AsyncIterator[None]:
    """End the command with the timeout's exit code if the block takes longer than `limit`."""
    try:
        async with asyncio.timeout(limit):
            yield
    except TimeoutError:
        message = f"timed out after {format_duration(limit or 0)}; {consequence}"
        raise Failure(message.removesuffix("; "), Exit.TIMED_OUT, details) from None
