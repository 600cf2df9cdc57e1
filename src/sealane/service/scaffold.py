"""Writes starter manifests for a project in a git repository, for `sealane init`.

Their text is built line by line, so that it can have comments.
"""

import json
import os
import re
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from sealane.base import process
from sealane.kube.documents import scan_documents
from sealane.reconciler.scaffold import Project, Scaffold, Starter, manifest_contents, yaml_string
from sealane.registry import ADAPTERS, find_kind
from sealane.service.errors import InvalidInput, ServiceError
from sealane.sources.working_copy import checkout_of

# The userinfo is greedy, since a password may contain an unescaped `@` or `/`.
_URL = re.compile(r"(?P<scheme>[a-zA-Z][-+.\w]*)://(?:(?P<userinfo>.*)@)?(?P<rest>.*)", re.DOTALL)
_SCP = re.compile(r"(?:(?P<userinfo>.*)@)?(?P<rest>[^/:@]+:(?!:).*)", re.DOTALL)
# Rendering skips hidden directories, so a project at the root never applies its own starter.
_DIRECTORY = ".sealane"
_FLEET_NAME = "fleet"
_NAME = re.compile(r"[a-z]([-a-z0-9]{0,38}[a-z0-9])?")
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


@dataclass(frozen=True)
class Repository:
    root: Path
    url: str
    branch: str
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Scaffolded:
    name: str
    kind: str
    repository: Repository
    starter: Starter
    file: Path
    fleet_file: Path
    """The Clusters and their RolloutSequence, which all fleet starters share."""
    wrote_fleet_file: bool
    notes: list[str]


async def _find_repository(directory: Path, *, local: bool) -> Repository:
    if not shutil.which("git"):
        raise ServiceError("git is not on PATH; install it")
    if (root := checkout_of(directory)) is None:
        fix = "run `git init`, and commit the files"
        raise InvalidInput(f"{directory} is in no git repository; {fix}")

    async def git(*arguments: str) -> str:
        done = await process.run(["git", *arguments], env=os.environ, timeout=60, cwd=directory)
        return "" if done.code else os.fsdecode(done.stdout).strip()

    if not (branch := (await git("symbolic-ref", "-q", "HEAD")).removeprefix("refs/heads/")):
        fix = "run `git switch BRANCH`, or `git status` to see what is wrong"
        raise InvalidInput(f"{root} is on no branch; {fix}")
    notes = []
    if await git("status", "--porcelain", "--", ".", ":(top,exclude).sealane"):
        notes.append("only commits are deployed; commit the changes that you want")
    remotes = [] if local else (await git("remote")).split()
    choices = (await git("config", f"branch.{branch}.remote"), "origin", *remotes)
    url = f"file://{root}"
    if remote := next((each for each in choices if each in remotes), None):
        url = public_url(await git("config", f"remote.{remote}.url"), root)
        if choices[0] == remote and (merge := await git("config", f"branch.{branch}.merge")):
            branch = merge.removeprefix("refs/heads/")
        if await git("rev-parse", f"refs/remotes/{remote}/{branch}") != await git("rev-parse", "@"):
            notes.append(f"{branch} on {remote} differs from this checkout; push or pull it")
        if not url.startswith("file://"):
            notes.append(
                "if the remote needs credentials, give the GitSource a secretRef; "
                "with --local it follows this checkout, and needs none"
            )
    return Repository(root, url, branch, tuple(notes))


def public_url(url: str, root: Path) -> str:
    """Return the URL without credentials. An SSH user name is kept, since git needs it."""
    if url.startswith("file://"):
        return url
    if url and ":" not in url.partition("/")[0]:
        return f"file://{(root / url).resolve()}"
    # Remove the query first, in case a token in it contains an `@`.
    found = _URL.fullmatch(re.sub(r"(://[^/]*/[^?#@]*)[?#].*", r"\1", url)) or _SCP.fullmatch(url)
    if found is None or "::" in url.partition("/")[0].partition("[")[0]:
        raise ServiceError("the remote's URL is not one that Sealane can follow; give --local")
    scheme = found.groupdict().get("scheme") or ""
    user = (found["userinfo"] or "").partition(":")[0] if not scheme or "ssh" in scheme else ""
    rest = re.split(r"[?#]", found["rest"])[0]
    return f"{f'{scheme}://' if scheme else ''}{f'{user}@' if user else ''}{rest}"


def scaffolds() -> dict[str, Scaffold]:
    """Return each kind's scaffold, in the order in which detection tries them."""
    found = [(name, each) for name, adapter in ADAPTERS.items() if (each := adapter.scaffold())]
    return dict(sorted(found, key=lambda pair: pair[1].fallback))


async def write_starter(
    directory: Path, kind: str | None, name: str | None, *, fleet: bool, local: bool
) -> Scaffolded:
    """Write the starter under the repository's root. No file is ever overwritten."""
    directory = directory.resolve()
    name = name or _default_name(directory)
    if not _NAME.fullmatch(name) or name == _FLEET_NAME:
        raise InvalidInput(
            "--name: give up to 40 lower-case letters, digits and hyphens, with a letter first, "
            f"and not {_FLEET_NAME!r}"
        )
    kind = kind or _detect_kind(directory)
    repository = await _find_repository(directory, local=local)
    project = Project(directory, directory.relative_to(repository.root).as_posix(), name, fleet)
    starter = scaffolds()[kind].starter(project)
    output = Path(os.path.relpath(repository.root / _DIRECTORY))
    file, fleet_file = output / f"{name}.yaml", output / f"{_FLEET_NAME}.yaml"
    output.mkdir(exist_ok=True)
    # `up` refuses an object that is defined twice, so skip the other starters' Namespaces.
    defined = _namespaces_in(output, FLEET if fleet and not fleet_file.exists() else "")
    starter = replace(starter, namespaces=[n for n in starter.namespaces if n not in defined])
    if not _create(file, _deployment(kind, project, starter, repository)):
        raise InvalidInput(f"{file} exists; edit it, remove it, or give another --name")
    notes = [*repository.notes, *starter.notes]
    if fleet and starter.one_per_cluster:
        notes.append(
            "these objects have a fixed namespace or none, so a cluster can hold only one copy; "
            "only the canary gets it until you give the Clusters kubeconfigs"
        )
    wrote_fleet_file = fleet and _create(fleet_file, FLEET)
    return Scaffolded(name, kind, repository, starter, file, fleet_file, wrote_fleet_file, notes)


def _detect_kind(directory: Path) -> str:
    known = scaffolds()
    project_files = [file for each in known.values() for file in each.project_files]
    for kind, scaffold in known.items():
        if scaffold.detect(directory, project_files):
            return kind
    *first, last = (each.looks_for for each in known.values())
    fix = "name the project's directory, or give --kind"
    raise InvalidInput(f"{directory} has no {', '.join(first)} or {last}; {fix}")


def _default_name(directory: Path) -> str:
    name = re.sub(r"[^a-z0-9]+", "-", directory.name.lower()).lstrip("-0123456789")[:40].strip("-")
    return "app" if name in ("", _FLEET_NAME) else name


def _namespaces_in(directory: Path, extra: str) -> set[str]:
    contents = [*manifest_contents(directory), extra.encode()]
    objects = (each.body for data in contents for each in scan_documents(data, "")[0])
    return {each["metadata"]["name"] for each in objects if each["kind"] == "Namespace"}


def _create(path: Path, text: str) -> bool:
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        return False
    return True


def _deployment(kind: str, project: Project, starter: Starter, repository: Repository) -> str:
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
