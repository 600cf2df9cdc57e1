"""Assembles the Helm chart from templates/ and the registry, and renders it with Helm."""

import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sealane import __version__
from sealane.api.crds import crd
from sealane.api.kinds import Kind
from sealane.api.model import Json
from sealane.base import process
from sealane.base.errors import TerminalError
from sealane.kube import yaml
from sealane.operator.install.values import DEFAULT_NAME, DEFAULT_NAMESPACE, Values, take_over_key
from sealane.registry import ADAPTERS, GATED, KINDS, crd_kinds, enabled_kinds
from sealane.tools.toolbox import Toolbox

_TEMPLATES = Path(__file__).with_name("templates")
# The policy is applied before the approver's role, which it limits.
_APPLY_ORDER = ("rbac.yaml", "policy.yaml", "roles.yaml", "operator.yaml")
# Deleting a CRD deletes its objects, and some of those destroy what they deployed.
_NEVER_PRUNE = {
    "helm.sh/resource-policy": "keep",
    "kustomize.toolkit.fluxcd.io/prune": "disabled",
    "argocd.argoproj.io/sync-options": "Prune=false,Delete=false",
    "sealane.dev/prune": "disabled",
}


@dataclass(frozen=True)
class Installation:
    values: Values = field(default_factory=Values)
    name: str = DEFAULT_NAME
    namespace: str = DEFAULT_NAMESPACE

    def namespace_object(self) -> Json:
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        metadata = {"name": self.namespace, "labels": labels, "annotations": _NEVER_PRUNE}
        return {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}

    def crds(self) -> list[Json]:
        kinds = crd_kinds(self.values.kinds) if self.values.crds else []
        return [protected_crd(kind) for kind in kinds]

    async def render(self, toolbox: Toolbox) -> list[Json]:
        """Return every object but the namespace and the CRDs, in the order to apply them."""
        # These replace values.yaml. Passed with -f, a default that the user removed would return.
        values = self.values.model_dump(by_alias=True) | {"crds": False}
        files = chart_files() | {"values.yaml": yaml.dump(values), "name.txt": self.name}
        helm = await toolbox.path("helm")
        with tempfile.TemporaryDirectory() as scratch:
            write_files(Path(scratch, "chart"), files)
            done = await process.run(
                [helm, "template", "./chart", f"--namespace={self.namespace}", "--output-dir=out"],
                env={"PATH": os.environ.get("PATH", ""), "HOME": scratch},
                cwd=Path(scratch),
                timeout=60,
            )
            if done.code:
                raise TerminalError(f"Helm could not render the chart: {done.stderr.strip()}")
            paths = (Path(scratch, "out/sealane/templates", name) for name in _APPLY_ORDER)
            texts = [path.read_bytes() for path in paths if path.exists()]
        return [obj for text in texts for obj in yaml.load_all(text) if obj]

    def selector(self) -> str:
        """Return a label selector for all that `render` can return, whatever the values."""
        return (
            f"app.kubernetes.io/name=sealane,app.kubernetes.io/instance={self.name},"
            f"sealane.dev/installed-in={self.namespace}"
        )


def protected_crd(kind: Kind) -> Json:
    """Return the kind's CRD, annotated so that no deployment tool deletes it."""
    definition = crd(kind)
    metadata = definition["metadata"]
    annotations = metadata.get("annotations", {}) | _NEVER_PRUNE
    return definition | {"metadata": metadata | {"annotations": annotations}}


def chart_files() -> dict[str, str]:
    """Return the chart's files by path, without its values and its CRDs."""
    about = {
        "apiVersion": "v2",
        "name": "sealane",
        "description": "Keeps infrastructure in step with git, and moves changes across a fleet.",
        "version": __version__,
        "appVersion": __version__,
    }
    return {
        "Chart.yaml": yaml.dump(about),
        "kinds.yaml": yaml.dump({"kinds": [_kind_entry(kind) for kind in KINDS]}),
        **{f"templates/{p.name}": p.read_text(encoding="utf-8") for p in _TEMPLATES.iterdir()},
    }


def write_files(directory: Path, files: Mapping[str, str]) -> None:
    for path, text in files.items():
        (directory / path).parent.mkdir(parents=True, exist_ok=True)
        (directory / path).write_text(text, encoding="utf-8")


def _kind_entry(kind: Kind) -> Json:
    """Return what the templates know about a kind, so that a new kind needs no edit of them."""
    entry: Json = {
        "name": kind.kind,
        "group": kind.group,
        "versions": list(kind.versions),
        "plural": kind.plural,
        "enabledBy": [each.kind for each in KINDS if kind in enabled_kinds([each.kind])],
        "gated": kind in GATED,
        "deployable": kind.deployable,
    }
    if adapter := ADAPTERS.get(kind.kind):
        entry["needsCluster"] = adapter.needs_cluster
        entry["rules"] = [
            {"apiGroups": [rule.group], "resources": [*rule.resources], "verbs": [*rule.verbs]}
            for rule in adapter.rules
        ]
        entry["upstreams"] = [
            {
                "key": take_over_key(each.name),
                "lease": each.lease,
                "perNamespace": each.per_namespace,
            }
            for each in adapter.upstreams
        ]
    return entry
