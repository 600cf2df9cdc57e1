"""The starter's text. It is not dumped from objects, since its comments are half its use."""

import json
import posixpath
import re

from sealane.cli.commands.offline.init.project import Project
from sealane.cli.commands.offline.init.repository import Repository
from sealane.kube import yaml
from sealane.registry import find_kind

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


def deployment(name: str, project: Project, repository: Repository, *, fleet: bool) -> str:
    """The GitSource, and the deployable or a FleetRelease of it."""
    spec = [
        f"sourceRef: {{kind: GitSource, name: {_text(name)}}}",
        *_own_fields(name, project, repository.path, fleet=fleet),
        "# approval: Always   # show each plan, and wait for `sealane approve`",
    ]
    documents = [
        _document("GitSource", name, _source(name, repository)),
        *(_document("Namespace", namespace, []) for namespace in project.namespaces),
        _release(name, project, spec) if fleet else _document(project.kind, name, spec),
    ]
    return "---\n".join(documents)


def _source(name: str, repository: Repository) -> list[str]:
    fields = [f"url: {_text(repository.url)}", f"ref: {{branch: {_text(repository.branch)}}}"]
    if repository.is_local:
        return [*fields, "interval: 2s"]
    login = "username and password, or identity and known_hosts"
    return [*fields, "interval: 1m", f"# secretRef: {{name: {name}-git}}   # with {login}"]


def _own_fields(name: str, project: Project, path: str, *, fleet: bool) -> list[str]:
    if project.kind == "Stack":
        return [
            f"repoDir: {_text(path)}",
            f"stack: {_text('${cluster.name}' if fleet else project.stack)}",
            "backend: file://./state   # in the data directory; or that of a stack that exists",
            "envRefs:",
            "  PULUMI_CONFIG_PASSPHRASE: {type: Env, env: {name: PULUMI_CONFIG_PASSPHRASE}}",
        ]
    if project.kind == "CloudFormationStack":
        parameters = [f'  - {{key: {_text(key)}, value: ""}}' for key in project.parameters]
        return [
            f"templatePath: {_text(posixpath.normpath(f'{path}/{project.template}'))}",
            f"stackName: {_text(name + ('-${cluster.name}' if fleet else ''))}",
            "interval: 10m",
            *(["stackParameters:", *parameters] if parameters else []),
            "# region: us-east-1   # by default, AWS_REGION",
        ]
    where = [f"path: {_text(path)}"]
    if project.kind == "ChartRelease":
        where = [f"name: {_text(name)}", f"chart: {_text(path)}", "values: {}"]
    return [*where, "skipAwait: true   # `sealane up` runs no pods; remove this for real clusters"]


def _release(name: str, project: Project, spec: list[str]) -> str:
    only = ["# A cluster has room for one copy. Remove this once the Clusters are real.", _CANARY]
    fields = [
        "sequenceRef: {name: main}",
        *(only if project.one_per_cluster else []),
        "template:",
        f"  kind: {project.kind}",
        "  spec:",
        *(f"    {line}" for line in spec),
    ]
    return _document("FleetRelease", name, fields)


def _document(kind: str, name: str, spec: list[str]) -> str:
    ours = find_kind(kind)
    lines = [
        f"apiVersion: {ours.api_version if ours else 'v1'}",
        f"kind: {kind}",
        f"metadata: {{name: {_text(name)}}}",
        *(["spec:"] if spec else []),
        *(f"  {line}" for line in spec),
    ]
    return "\n".join(lines) + "\n"


def _text(value: str) -> str:
    """Quoted unless YAML would read it back as it is: a branch may be called `1.10` or `no`."""
    plain = re.fullmatch(r"[a-zA-Z][-\w./]*", value, re.ASCII) and yaml.load(value) == value
    return value if plain else json.dumps(value, ensure_ascii=False)
