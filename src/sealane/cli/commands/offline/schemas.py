"""`sealane schemas`."""

import json
from pathlib import Path

import click

from sealane.api.json_schema import ALL_KINDS, bundle, schema_files
from sealane.base.text import count
from sealane.cli.text import note
from sealane.registry import KINDS


@click.command()
@click.option(
    "--output-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help=f"Write a file for each kind there, and {ALL_KINDS} for all of them.",
)
def schemas(output_dir: Path | None) -> None:
    """Print a JSON Schema of every kind, so that editors can complete and check manifests."""
    if output_dir is None:
        click.echo(json.dumps(bundle(KINDS), indent=2))
        return
    output_dir.mkdir(parents=True, exist_ok=True)
    files = schema_files(KINDS)
    for name, schema in files.items():
        (output_dir / name).write_text(json.dumps(schema, indent=2) + "\n")
    note(f"Wrote {count(len(files), 'schema')}. Start a manifest with this line to use them:")
    note(f"# yaml-language-server: $schema={(output_dir / ALL_KINDS).absolute()}")
