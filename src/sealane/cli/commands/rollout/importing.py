"""`sealane rollout import`."""

import click

from sealane.cli.output import serialize, serialize_objects
from sealane.cli.text import note
from sealane.kube.manifest_files import read_file
from sealane.service.rollouts.gke_import import import_sequences, invalid_input


@click.command("import")
@click.argument("file", metavar="FILE|-")
@click.option("-n", "--namespace", default="", help="The namespace to write in the manifests.")
@click.option("--name", default="", help="The name, for a sequence that has no id.")
@click.option("-o", "--output", type=click.Choice(["json", "yaml"]), default="yaml")
def import_(file: str, namespace: str, name: str, output: str) -> None:
    """Print GKE's JSON for a sequence as a RolloutSequence.

    It takes what the REST API or gcloud prints, for one sequence or a list, and the arguments of
    the resource gcp.gkehub.RolloutSequence. It needs no cluster.
    """
    origin = "<stdin>" if file == "-" else file
    try:
        data = read_file(file)
    except OSError as error:
        raise invalid_input([f"{origin}: {error.strerror}"]) from None
    manifests = import_sequences(data, origin, name, namespace, lambda w: note(f"warning: {w}"))
    if output == "json":
        click.echo(serialize_objects(manifests, output, single=len(manifests) == 1))
    else:
        click.echo("\n---\n".join(serialize(each, output) for each in manifests))
