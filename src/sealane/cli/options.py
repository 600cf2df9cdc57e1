"""Values that several commands take."""

import click

from sealane.base.duration import parse_duration


def seconds(_context: click.Context, _option: click.Parameter, text: str | None) -> float | None:
    """A timeout. As for kubectl, zero is none."""
    if text is None:
        return None
    try:
        return parse_duration(f"{text}s" if text.isdecimal() else text) or None
    except ValueError as error:
        raise click.BadParameter(str(error)) from None
