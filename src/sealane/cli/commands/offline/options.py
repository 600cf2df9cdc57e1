"""The options that `render` and `validate` share."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from sealane.cli.text import note
from sealane.service.offline import RenderOptions


def render_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that `parse_options` takes as keywords."""
    for option in (
        click.option(
            "--age-key-file",
            type=click.Path(exists=True, dir_okay=False, path_type=Path),
            envvar="SOPS_AGE_KEY_FILE",
            show_envvar=True,
            help="Age keys for the files that sops encrypted.",
        ),
        click.option(
            "--set",
            "assignments",
            metavar="NAME=VALUE",
            multiple=True,
            help="A value for ${NAME}, which overrides the manifests. May be repeated.",
        ),
        click.option(
            "--source",
            metavar="NAME",
            help="Render only what uses this source: NAME, KIND/NAME or NAMESPACE/KIND/NAME.",
        ),
        click.option(
            "--source-dir",
            type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
            help="The source's files. By default, the git checkout that contains PATH.",
        ),
    ):
        command = option(command)
    return command


def parse_options(
    source_dir: Path | None,
    source: str | None,
    assignments: Sequence[str],
    age_key_file: Path | None,
    show_secrets: bool = False,
) -> RenderOptions:
    split = [each.partition("=") for each in assignments]
    if not all(equals and name.isascii() and name.isidentifier() for name, equals, _ in split):
        fix = "write NAME=VALUE, with letters, digits and _ in the name"
        raise click.BadParameter(fix, param_hint="--set")
    variables = {name: value for name, _, value in split}
    keys = [os.environ.get("SOPS_AGE_KEY", ""), _read_keys(age_key_file) if age_key_file else ""]
    return RenderOptions(note, source_dir, source, variables, keys, show_secrets)


def _read_keys(file: Path) -> str:
    try:
        text = file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise click.BadParameter("save it as UTF-8", param_hint="--age-key-file") from None
    if not any(line.strip().startswith("AGE-SECRET-KEY-") for line in text.splitlines()):
        raise click.BadParameter("it has no AGE-SECRET-KEY line", param_hint="--age-key-file")
    return text
