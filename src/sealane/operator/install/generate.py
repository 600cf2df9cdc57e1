"""Writes the Helm chart and the kustomize base: `make generate`."""

import json
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from sealane import __version__
from sealane.kube import yaml
from sealane.operator.install.common import TAKING_OVER, serves
from sealane.operator.install.objects import PARTS, SHARDED_TAKE_OVER, Installation, kept_crd
from sealane.operator.install.template import for_helm
from sealane.operator.install.values import Values
from sealane.registry import KINDS

_NOTE = "Written by `make generate` from sealane.operator.install. Do not edit."
_KUSTOMIZATION = {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"}


def files() -> dict[str, str]:
    """By their paths under deploy/."""
    found = {f"chart/{path}": text for path, text in chart().items()}
    return found | {f"base/{path}": text for path, text in base(Installation()).items()}


def chart() -> dict[str, str]:
    about = {
        "apiVersion": "v2",
        "name": "sealane",
        "description": "Keeps infrastructure in step with git, and moves changes across a fleet.",
        "version": __version__,
        "appVersion": __version__,
    }
    # Helm never upgrades what is in crds/, and cannot choose among it.
    definitions = {f"{kind.crd_name}.yaml": yaml.dump(kept_crd(kind)) for kind in KINDS}
    templates = {f"{name}.yaml": for_helm(template) for name, template in PARTS.items()}
    templates |= {"crds.yaml": _crd_template(), "checks.yaml": _checks()}
    return {
        "Chart.yaml": f"# {_NOTE}\n{yaml.dump(about)}",
        "values.yaml": f"# {_NOTE}\n{_defaults()}",
        "values.schema.json": _schema(),
        "definitions/kustomization.yaml": _kustomization(definitions),
        **{f"definitions/{name}": text for name, text in definitions.items()},
        **{f"templates/{name}": f"{{{{/* {_NOTE} */}}}}\n{t}" for name, t in templates.items()},
    }


def base(installation: Installation) -> dict[str, str]:
    objects = [installation.home(), *installation.removable()]
    # With this, an overlay's `images` also reaches SEALANE_JOB_IMAGE.
    variable = {"kind": "Deployment", "path": "spec/template/spec/containers[]/env[]/value"}
    resources = ["../chart/definitions", "sealane.yaml"]
    return {
        "kustomization.yaml": _kustomization(resources, configurations=["images.yaml"]),
        "images.yaml": f"# {_NOTE}\n{yaml.dump({'images': [variable]})}",
        "sealane.yaml": f"# {_NOTE}\n{yaml.dump_all(objects)}",
    }


def _kustomization(resources: Iterable[str], **more: list[str]) -> str:
    return f"# {_NOTE}\n{yaml.dump(_KUSTOMIZATION | {'resources': list(resources)} | more)}"


def _crd_template() -> str:
    return "".join(
        f"{{{{- if and $.Values.crds {serves(kind).helm} }}}}\n---\n"
        f'{{{{ $.Files.Get "definitions/{kind.crd_name}.yaml" }}}}\n{{{{- end }}}}\n'
        for kind in KINDS
    )


def _checks() -> str:
    test = f"and $.Values.shards {TAKING_OVER.helm}"
    return f'{{{{- if {test} }}}}{{{{ fail "{SHARDED_TAKE_OVER}" }}}}{{{{ end }}}}\n'


def _defaults() -> str:
    defaults = Values().model_dump(by_alias=True)
    return "".join(
        f"\n# {field.description}\n{yaml.dump({field.alias: defaults[str(field.alias)]})}"
        for field in Values.model_fields.values()
    )


def _schema() -> str:
    schema = Values.model_json_schema(by_alias=True)
    schema["properties"]["global"] = {"type": "object"}  # Helm gives it to every subchart.
    schema["properties"]["shards"]["additionalProperties"] = False
    return json.dumps(schema, indent=2) + "\n"


def write(directory: Path) -> None:
    made = files()
    for name in ("chart", "base"):
        shutil.rmtree(directory / name, ignore_errors=True)
    for path, text in made.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_text(text)


if __name__ == "__main__":
    write(Path(sys.argv[1]))
