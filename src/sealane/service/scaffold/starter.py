"""The text of the starter manifests. It is built line by line, so that it can have comments."""

import json

from sealane.reconciler.scaffold import Project, Starter, yaml_string
from sealane.registry import find_kind
from sealane.service.scaffold.repository import Repository

_CANARY = """clusterSelector: {labelSelector: "resource.labels.canary == 'true'"}"""
_CLUSTER = """\
---
apiVersion: v1
kind: Namespace
metadata: {{name: {name}}}
---
apiVersion: sealane.dev/v1
kind: Cluster
metadata: {{name: {name}, labels: {{canary: "{canary}"}}}}
spec:
  fleet: main
  provider: {{namespace: {name}}}
  # kubeconfigRef: {{name: {name}-kubeconfig, key: value}}
"""
_CLUSTERS = "".join(
    _CLUSTER.format(name=name, canary=json.dumps(name == "canary"))
    for name in ("canary", "prod-1", "prod-2")
)
FLEET = f"""\
# Each Cluster is a namespace of the cluster that holds it. To make one real, put its kubeconfig
# in a Secret, name that in kubeconfigRef, and set provider.namespace to a namespace there.
apiVersion: sealane.dev/v1
kind: RolloutSequence
metadata: {{name: main}}
spec:
  onFailure: Rollback
  stages:
    - name: canary
      fleetProjects: [projects/main]
      {_CANARY}
      soakDuration: 10s
    - name: rest
      fleetProjects: [projects/main]
      maxConcurrency: 1
      # requireApproval: true
{_CLUSTERS}"""


def deployment(kind: str, project: Project, starter: Starter, repository: Repository) -> str:
    """Return a GitSource, any missing Namespaces, and the deployable or its FleetRelease."""
    name = project.name
    spec = [
        f"sourceRef: {{kind: GitSource, name: {yaml_string(name)}}}",
        *starter.fields,
        "# approval: Always   # show each plan, and wait for `sealane approve`",
    ]
    if project.fleet:
        kind, spec = "FleetRelease", _release(kind, starter, spec)
    documents = [
        _document("GitSource", name, _source(name, repository)),
        *(_document("Namespace", namespace, []) for namespace in starter.namespaces),
        _document(kind, name, spec),
    ]
    return "---\n".join(documents)


def _source(name: str, repository: Repository) -> list[str]:
    fields = [
        f"url: {yaml_string(repository.url)}",
        f"ref: {{branch: {yaml_string(repository.branch)}}}",
    ]
    if repository.url.startswith("file://"):
        return [*fields, "interval: 2s"]
    keys = "username and password, or identity and known_hosts"
    return [*fields, "interval: 1m", f"# secretRef: {{name: {name}-git}}   # with {keys}"]


def _release(kind: str, starter: Starter, spec: list[str]) -> list[str]:
    comment = "# A cluster can hold only one copy. Remove this once the Clusters are real."
    return [
        "sequenceRef: {name: main}",
        *([comment, _CANARY] if starter.one_per_cluster else []),
        "template:",
        f"  kind: {kind}",
        "  spec:",
        *(f"    {line}" for line in spec),
    ]


def _document(kind: str, name: str, spec: list[str]) -> str:
    ours = find_kind(kind)
    lines = [
        f"apiVersion: {ours.api_version if ours else 'v1'}",
        f"kind: {kind}",
        f"metadata: {{name: {yaml_string(name)}}}",
        *(["spec:"] if spec else []),
        *(f"  {line}" for line in spec),
    ]
    return "\n".join(lines) + "\n"
