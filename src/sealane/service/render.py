"""Renders the objects that manifests would apply, or what one cluster gets from a FleetRelease."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sealane.api.fleet_release import (
    CLUSTER_ANNOTATION,
    RELEASE_LABEL,
    FleetReleaseSpec,
    child_name,
)
from sealane.api.kinds import CLUSTER, FLEET_RELEASE, ROLLOUT_SEQUENCE
from sealane.api.model import Json
from sealane.api.rollout import ClusterValues, Frozen
from sealane.base.errors import TerminalError
from sealane.base.redaction import MASK, Redactor
from sealane.base.text import suggest
from sealane.fleet.releases.children import ChildTemplate
from sealane.fleet.releases.templating import Variables
from sealane.kube.client import KubeClient
from sealane.kube.documents import Document, scan_documents
from sealane.kube.manifest_files import find_object, in_same_namespace, is_a, name_of, read_file
from sealane.kube.resources import CONFIG_MAPS, SECRETS
from sealane.reconciler.offline import RenderResult
from sealane.registry import ADAPTERS, references_of
from sealane.service.errors import InvalidInput, Refused
from sealane.service.manifests import read_manifests
from sealane.service.objects import require
from sealane.service.offline import (
    OfflineSession,
    RenderOptions,
    assumed_minor,
    cluster_variables,
    minor_values,
    offline_session,
)
from sealane.sources.snapshot import snapshot_of


async def render_files(
    paths: Sequence[str], name: str | None, options: RenderOptions
) -> list[Json]:
    """Return what the objects in the files would apply. `name` selects one of them.

    A single directory, or a single file with no object that can be rendered, is rendered itself.
    """
    with offline_session(options) as session:
        if len(paths) == 1 and not name and (result := await _render_path(session, Path(paths[0]))):
            if not (result.objects or result.problems):
                raise InvalidInput(f"there are no objects in {paths[0]}")
            return _objects(session, [result])
        documents = read_manifests(paths)
        session.load([each.body for each in documents])
        selected = [each for each in documents if session.is_selected(each.body)]
        results = []
        for document in (d for d in selected if name in (None, d.body["metadata"]["name"])):
            if (root := session.source_root(document.file)) is None:
                fix = "name the source in --source-dir"
                raise InvalidInput(f"{document.file} is not in a git checkout; {fix}")
            results.append(await session.render(document, root))
        if not results:
            kinds = " or ".join(session.renderers)
            hint = suggest(name or "", (each.body["metadata"]["name"] for each in selected))
            raise InvalidInput(f"no {kinds} in {', '.join(paths)} matches{hint}")
        return _objects(session, results)


async def render_children(
    paths: Sequence[str], name: str | None, cluster: str, options: RenderOptions
) -> list[Json]:
    """Return the cluster's child of each FleetRelease in the files, followed by its objects."""
    documents, files = read_manifests(paths), ", ".join(paths)
    for kind, wanted in ((CLUSTER, cluster), (FLEET_RELEASE, name)):
        names = [each.body["metadata"]["name"] for each in documents if is_a(each.body, kind)]
        if not names or (wanted and wanted not in names):
            what = f"{kind.kind}/{wanted}" if wanted else kind.kind
            raise InvalidInput(f"{files} has no {what}{suggest(wanted or '', names)}")
    objects = [each.body for each in documents]
    children = [
        Document(child, each.file, each.line)
        for each in documents
        if is_a(each.body, FLEET_RELEASE) and name in (None, each.body["metadata"]["name"])
        if (child := _child(each.body, cluster, objects, options))
    ]
    if not children:
        raise InvalidInput(f"no FleetRelease in {files} is for Cluster/{cluster}")
    with offline_session(options) as session:
        session.load(objects)
        results = [await _render_child(session, c, session.source_root(c.file)) for c in children]
        return _objects(session, results)


async def render_live_child(
    client: KubeClient, namespace: str, name: str, cluster: str, options: RenderOptions
) -> list[Json]:
    """Return the cluster's child of a FleetRelease on the hub, followed by its objects."""

    async def fetch(inputs: list[tuple[str, str]]) -> list[Json]:
        resources = {each.kind: each for each in (CONFIG_MAPS, SECRETS)}
        found = [await client.find(resources[kind], namespace, each) for kind, each in inputs]
        return list(filter(None, found))

    release = await require(client, FLEET_RELEASE, namespace, name)
    objects = [
        await require(client, ROLLOUT_SEQUENCE, namespace, release["spec"]["sequenceRef"]["name"]),
        await require(client, CLUSTER, namespace, cluster),
    ]
    keys = [each.key for each in references_of(objects[1])]
    objects += await fetch([(key.kind, key.name) for key in keys if key.kind == CONFIG_MAPS.kind])
    if (child := _child(release, cluster, objects, options)) is None:
        raise Refused(f"{name_of(release)} is not for Cluster/{cluster}")
    with offline_session(options) as session:
        if renderer := session.renderer_of(child):
            objects += await fetch(renderer.inputs(child))
        session.load(objects)
        result = await _render_child(session, Document(child, "<live>", 0), options.source_dir)
        return _objects(session, [result])


async def _render_path(session: OfflineSession, path: Path) -> RenderResult | None:
    """Render a directory or a plain file. Return None if the path is neither."""
    renderer, ctx = next(iter(session.renderers.values())), session.ctx
    if path.is_dir() or (path.is_file() and path.name in renderer.directory_files):
        directory = (path if path.is_dir() else path.parent).resolve()
        root = session.source_root(str(directory)) or directory
        if not directory.is_relative_to(root):
            raise InvalidInput(f"{path} is not inside --source-dir")
        relative = "/".join(directory.relative_to(root).parts)
        return await renderer.render_path(ctx, session.working_copy(root), relative)
    if not path.is_file():
        return None
    data = read_file(path)
    if any(session.renderer_of(each.body) for each in scan_documents(data, path.name)[0]):
        return None
    return await renderer.render_path(ctx, snapshot_of(ctx.cache, {path.name: data}), path.name)


def _child(release: Json, cluster: str, objects: list[Json], options: RenderOptions) -> Json | None:
    """Return the child as a rollout would write it, without pins. None if there is no child."""
    spec = FleetReleaseSpec.model_validate(release["spec"])
    nearby, sequence = in_same_namespace(objects, release), spec.sequence_ref.name
    if not find_object(nearby, ROLLOUT_SEQUENCE, sequence):
        raise InvalidInput(f"{name_of(release)} needs RolloutSequence/{sequence}; give it too")
    table = minor_values(release["metadata"]["name"], spec, nearby)
    minor = assumed_minor(table, cluster, nearby)
    for variables, complete in cluster_variables(spec, nearby, table.get(minor)):
        if variables.name != cluster:
            continue
        if minor:
            options.warn(f"{name_of(release)}: rendered with its values for Kubernetes {minor}")
        if not complete:
            options.warn(f"Cluster/{cluster}: a ConfigMap in its valuesFrom is missing")
        try:
            child = _fill_template(release["metadata"]["name"], spec, variables)
        except TerminalError as error:
            message = f"{name_of(release)} for Cluster/{cluster}: {error.message}"
            raise InvalidInput(message) from None
        if namespace := release["metadata"].get("namespace"):
            child["metadata"]["namespace"] = namespace
        return child
    return None


def _fill_template(release: str, spec: FleetReleaseSpec, variables: Variables) -> Json:
    adapter, cluster = ADAPTERS[spec.template.kind], variables.name
    template = ChildTemplate(release, spec.template, adapter.inspector())
    values = ClusterValues(names=[], values=dict(variables.values), labels=dict(variables.labels))
    child = template.render(cluster, Frozen(template=spec.template), values)
    metadata = {
        "name": child_name(release, cluster),
        "labels": child.metadata.get("labels", {}) | {RELEASE_LABEL: release},
        "annotations": child.metadata.get("annotations", {}) | {CLUSTER_ANNOTATION: cluster},
    }
    head = {"apiVersion": adapter.kind.api_version, "kind": adapter.kind.kind}
    return head | {"metadata": metadata, "spec": child.body}


async def _render_child(
    session: OfflineSession, child: Document, root: Path | None
) -> RenderResult:
    result = RenderResult()
    if session.is_selected(child.body):
        if root:
            result = await session.render(child, root)
        else:
            fix = "to see its objects too, give its source's files in --source-dir"
            session.ctx.warn(f"{name_of(child.body)}: {fix}")
    result.objects.insert(0, child.body)
    return result


def _objects(session: OfflineSession, results: list[RenderResult]) -> list[Json]:
    """Return the results' objects, masked unless secrets were asked for, or raise the problems."""
    session.raise_problems([p for each in results for p in each.problems], "nothing was rendered")
    show_secrets, redactor = session.options.show_secrets, session.ctx.redactor
    if show_secrets and any(each.placeholder for each in results):
        raise InvalidInput("--show-secrets needs the age key; give --age-key-file")
    return [
        obj if show_secrets else _masked(obj, redactor, each.placeholder)
        for each in results
        for obj in each.objects
    ]


def _masked(obj: Json, redactor: Redactor, placeholder: str) -> Json:
    def redact(value: Any) -> Any:
        if isinstance(value, dict):
            return {redactor.redact(key): redact(item) for key, item in value.items()}
        if isinstance(value, list):
            return [redact(item) for item in value]
        if isinstance(value, str):
            text = redactor.redact(value)
            return text.replace(placeholder, MASK) if placeholder else text
        return MASK if isinstance(value, int | float) and redactor.reveals(value) else value

    if is_a(obj, SECRETS):
        # kubectl keeps a copy of the data in an annotation.
        annotations = obj["metadata"].get("annotations") or {}
        annotations |= {k: MASK for k in annotations if k.endswith("/last-applied-configuration")}
        obj = obj | {"data": dict.fromkeys(obj["data"], MASK)} if obj.get("data") else obj
    if not (placeholder or redactor.reveals(obj)):
        return obj
    return {key: redact(value) for key, value in obj.items()}
