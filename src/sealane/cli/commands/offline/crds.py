"""`sealane crds`."""

import click

from sealane.api.crds import crd
from sealane.kube import yaml
from sealane.registry import CRD_KINDS


@click.command()
def crds() -> None:
    """Print the CustomResourceDefinitions, for `kubectl apply --server-side -f -`."""
    click.echo(yaml.dump_all(crd(kind) for kind in CRD_KINDS), nl=False)
