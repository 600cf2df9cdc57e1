"""Writes kube/built_in_types.yaml from a real API server's OpenAPI documents.

Run `python -m tests.support.built_in_types` after a change of the API server's version.
"""

import asyncio
import tempfile
from pathlib import Path

import yaml

from sealane.kube.built_in_types import FILE
from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.kube.openapi import KINDS
from tests.support.plane import running_plane

HEADER = "# The field types of Kubernetes. Written by `python -m tests.support.built_in_types`.\n"
BUILT_IN = ("io.k8s.api.", "io.k8s.apiextensions-apiserver.", "io.k8s.kube-aggregator.")
SCALARS = {"IntOrString": "int-or-string", "Quantity": "string"}


async def table_text(client):
    """Return each kind under `apiVersion/Kind`, and each type that they use under its name."""
    definitions, kinds, types = {}, {}, {}
    for path in sorted((await client.request("GET", "/openapi/v3"))["paths"]):
        group = path.removeprefix("apis/").partition("/")[0]
        if path.rpartition("/")[2][1:].isdigit() and ("." not in group or group.endswith("k8s.io")):
            document = await client.request("GET", f"/openapi/v3/{path}")
            definitions |= document.get("components", {}).get("schemas", {})

    def type_of(node):
        if reference := node.get("allOf", [node])[0].get("$ref"):
            return named(reference.rpartition("/")[2])
        if "items" in node:
            return [type_of(node["items"])]
        if "additionalProperties" in node:
            return {"*": type_of(node["additionalProperties"])}
        return node.get("type", "object")

    def named(name):
        short, node = ".".join(name.split(".")[-3:]), definitions[name]
        if "properties" not in node:
            return SCALARS.get(name.rpartition(".")[2]) or type_of(node)
        if short not in types:
            types[short] = fields = {}  # A type may refer to itself.
            skipped = ("apiVersion", "kind", "status") if KINDS in node else ()
            fields |= {k: type_of(v) for k, v in node["properties"].items() if k not in skipped}
        return short

    for name, node in definitions.items():
        is_object = "ObjectMeta" in str(node.get("properties", {}).get("metadata"))
        if is_object and name.startswith(BUILT_IN):
            for each in node.get(KINDS, ()):
                kinds["{group}/{version}/{kind}".format(**each).lstrip("/")] = named(name)
    lines = [HEADER]
    for section, entries in (("kinds", kinds), ("types", types)):
        lines.append(f"{section}:\n")
        for key, value in sorted(entries.items()):
            text = yaml.safe_dump([value], default_flow_style=True, width=2**30)
            lines.append(f"  {key}: {text[1:-2]}\n")
    return "".join(lines)


async def write(plane):
    async with KubeClient(load_connection(plane.kubeconfig)) as client:
        FILE.write_text(await table_text(client))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, running_plane(Path(folder), crds=False) as plane:
        asyncio.run(write(plane))
