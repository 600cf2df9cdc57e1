"""Writes deploy/chart and deploy/base, for `make generate`."""

import asyncio
import json
import shutil
import sys
from pathlib import Path

from sealane.api.schema import describe
from sealane.kube import yaml
from sealane.operator.install.chart import Installation, chart_files, protected_crd, write_files
from sealane.operator.install.values import Values
from sealane.registry import CRD_KINDS
from sealane.tools.toolbox import Toolbox

_HEADER = "Written by `make generate` from sealane.operator.install. Do not edit."
_KUSTOMIZATION = {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"}


async def files() -> dict[str, str]:
    """Return the generated files, by their paths under deploy/."""
    installation = Installation()
    objects = [installation.namespace_object(), *await installation.render(Toolbox())]
    crds = {f"{kind.crd_name}.yaml": yaml.dump(protected_crd(kind)) for kind in CRD_KINDS}
    # This lets an overlay's `images` also set SEALANE_JOB_IMAGE.
    variable = {"kind": "Deployment", "path": "spec/template/spec/containers[]/env[]/value"}
    base = {
        "resources": ["../chart/definitions", "sealane.yaml"],
        "configurations": ["images.yaml"],
    }
    with_header = {
        **{f"chart/{path}": text for path, text in chart_files().items()},
        "chart/values.yaml": _default_values(),
        "chart/definitions/kustomization.yaml": yaml.dump(_KUSTOMIZATION | {"resources": [*crds]}),
        "base/kustomization.yaml": yaml.dump(_KUSTOMIZATION | base),
        "base/images.yaml": yaml.dump({"images": [variable]}),
        "base/sealane.yaml": yaml.dump_all(objects),
    }
    return {
        **{path: _header(path) + text for path, text in with_header.items()},
        **{f"chart/definitions/{name}": text for name, text in crds.items()},
        "chart/values.schema.json": _values_schema(),
    }


def _header(path: str) -> str:
    return "{{/* " + _HEADER + " */}}\n" if "/templates/" in path else f"# {_HEADER}\n"


def _default_values() -> str:
    defaults = Values().model_dump(by_alias=True)
    return "".join(
        f"\n# {describe(Values, name)}\n{yaml.dump({field.alias: defaults[str(field.alias)]})}"
        for name, field in Values.model_fields.items()
    )


def _values_schema() -> str:
    schema = Values.model_json_schema(by_alias=True)
    schema["properties"]["global"] = {"type": "object"}  # Helm passes it to every subchart.
    schema["properties"]["shards"]["additionalProperties"] = False
    return json.dumps(schema, indent=2) + "\n"


if __name__ == "__main__":
    deploy, generated = Path(sys.argv[1]), asyncio.run(files())
    for folder in ("chart", "base"):
        shutil.rmtree(deploy / folder, ignore_errors=True)
    write_files(deploy, generated)
