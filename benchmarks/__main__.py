"""Runs the benchmarks, each in a process of its own. Exits 1 if any misses a target."""

import subprocess
import sys
from collections.abc import Sequence

import click

NAMES = (
    *("stacks", "releases", "manifests", "cloudformation"),
    *("growth", "idle", "bystanders", "fleet", "repository"),
    *("rollouts", "pushes", "commands", "page"),
)
_PROGRAM, _FOLDER = (
    click.Path(exists=True, dir_okay=False),
    click.Path(exists=True, file_okay=False),
)


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(NAMES))
@click.option("--kustomize-controller", type=_PROGRAM, help="The binary of Flux's.")
@click.option("--kustomize-crds", type=_FOLDER, multiple=True, help="Its, and source-controller's.")
@click.option("--cloudformation-controller", type=_PROGRAM, help="The binary of AWS's.")
@click.option("--cloudformation-crds", type=_FOLDER, help="Those of source-controller v1.2.")
def main(
    names: Sequence[str],
    kustomize_controller: str | None,
    kustomize_crds: Sequence[str],
    cloudformation_controller: str | None,
    cloudformation_crds: str | None,
) -> None:
    options = {
        "manifests": [("peer", kustomize_controller), *(("peer-crds", c) for c in kustomize_crds)],
        "cloudformation": [("peer", cloudformation_controller), ("flux-crds", cloudformation_crds)],
    }
    missed = []
    for name in names or NAMES:
        print(f"\n== {name}", flush=True)
        flags = [f"--{flag}={value}" for flag, value in options.get(name, ()) if value]
        if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *flags]).returncode:
            missed.append(name)
    sys.exit(f"Missed or failed: {', '.join(missed)}" if missed else 0)


main()
