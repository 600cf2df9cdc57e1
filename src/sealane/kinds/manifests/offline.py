"""Renders and checks a ManifestSet as its engine does, with no cluster to ask."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from sealane.api.kinds import CLUSTER
from sealane.api.model import Json, Problem
from sealane.api.references import outputs_of
from sealane.apply import order
from sealane.apply.ignored import parse_rules
from sealane.base.errors import TerminalError
from sealane.clusters import normalize
from sealane.clusters.inventory import CRD, ObjectId
from sealane.kinds.manifests import generated_names, hooks, waves
from sealane.kinds.manifests.model import ManifestSetSpec
from sealane.kinds.manifests.render.decryption import PLACEHOLDER, age_keys_in, age_keys_of
from sealane.kinds.manifests.render.kustomization import NAMES
from sealane.kinds.manifests.render.renderer import BuildInputs, Renderer, variables_of
from sealane.kinds.manifests.render.schemas import SchemaSources
from sealane.kinds.manifests.render.substitution import WithPlaceholders
from sealane.kube.documents import Document, DocumentError
from sealane.kube.manifest_files import describe, find_object, in_same_namespace, name_of
from sealane.kube.readiness import check_annotations
from sealane.kube.resources import CONFIG_MAPS, SECRETS, group_of
from sealane.reconciler.offline import OfflineContext, RenderResult, data_in_file
from sealane.sources.snapshot import Snapshot, clean_path
from sealane.sources.working_copy import WorkingCopy

# The built-in kinds that have no namespace. This table takes the place of API discovery.
_CLUSTER_SCOPED = {
    *("Namespace", "Node", "PersistentVolume", "CustomResourceDefinition", "APIService"),
    *("ClusterRole", "ClusterRoleBinding", "CertificateSigningRequest", "ClusterTrustBundle"),
    *("StorageClass", "VolumeAttributesClass", "VolumeAttachment", "CSIDriver", "CSINode"),
    *("IngressClass", "PriorityClass", "RuntimeClass", "DeviceClass", "ResourceSlice"),
    *("FlowSchema", "PriorityLevelConfiguration", "IPAddress", "ServiceCIDR"),
    *("MutatingWebhookConfiguration", "MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding"),
    *("ValidatingWebhookConfiguration", "ValidatingAdmissionPolicy"),
    "ValidatingAdmissionPolicyBinding",
}


class ManifestRenderer:
    directory_files = NAMES

    def inputs(self, body: Json) -> list[tuple[str, str]]:
        spec = ManifestSetSpec.model_validate(body["spec"])
        return [(each.kind, each.name) for each in spec.substitute_from]

    async def render(
        self, ctx: OfflineContext, document: Document, source: WorkingCopy
    ) -> RenderResult:
        spec = ManifestSetSpec.model_validate(document.body["spec"])
        nearby = in_same_namespace(ctx.objects, document.body)
        try:
            parse_rules(spec.ignore)
            variables = _variables(ctx, spec, nearby, normalize.where(document))
            keys, path = _age_keys(ctx, spec, nearby), clean_path(spec.path, "spec.path")
        except TerminalError as error:
            return RenderResult(problems=describe(document, [Problem((), error.message)]))
        cluster = find_object(nearby, CLUSTER, spec.cluster_name) or {}
        provider = ((cluster.get("spec") or {}).get("provider") or {}) | spec.provider.dump()
        if not (spec.cluster_ref or provider.get("kubeconfig") or provider.get("namespace")):
            provider["namespace"] = document.body["metadata"].get("namespace")
        no_key = bool(spec.decryption and not keys)
        result = await _build(ctx, BuildInputs(source, path, variables, keys, no_key), provider)
        if not (result.objects or result.problems or spec.allow_empty):
            cause = f"has no objects in {source.root}; correct it, or set spec.allowEmpty"
            result.problems = describe(document, [Problem(("spec", "path"), cause)])
        return result

    async def render_path(self, ctx: OfflineContext, source: Snapshot, path: str) -> RenderResult:
        inputs = BuildInputs(source, path, ctx.variables or None, age_keys_in(ctx.age_keys))
        return await _build(ctx, inputs, {})


async def _build(ctx: OfflineContext, inputs: BuildInputs, provider: Json) -> RenderResult:
    renderer = Renderer(ctx.toolbox, ctx.cache, os.environ)
    schemas = SchemaSources(ctx.kinds, objects=ctx.objects)
    try:
        documents = await renderer.render(inputs, ctx.redactor, schemas)
    except DocumentError as error:
        return RenderResult(problems=error.problems)
    objects, problems = await _normalize(ctx, hooks.with_names(documents), provider)
    unnamed = generated_names.generated(objects, documents)
    objects = generated_names.renamed(objects, generated_names.by_position(unnamed))
    try:
        if not problems:
            waves.check(objects)
        ids = [] if problems else [id for wave in order.waves(objects) for id in wave]
    except TerminalError as error:
        ids, problems = [], [f"{inputs.path or '.'}: {error.message}"]
    placeholder = PLACEHOLDER if inputs.placeholders else ""
    return RenderResult([objects[id] for id in ids], problems, placeholder)


def _variables(
    ctx: OfflineContext, spec: ManifestSetSpec, nearby: list[Json], where: str
) -> Mapping[str, str] | None:
    """Return the values for substitution. `nearby` holds the objects of the set's namespace."""
    ours = {(kind.group, kind.kind) for kind in ctx.kinds if kind.deployable}
    producers = {
        (output.kind, output.name): name_of(body)
        for body in nearby
        if (group_of(body["apiVersion"]), body["kind"]) in ours
        for output in outputs_of(body)
    }
    found, reads_outputs = [], False
    for each in spec.substitute_from:
        data, name = _read_data(ctx, nearby, each.kind, each.name), f"{each.kind} {each.name}"
        if data is None and (producer := producers.get((each.kind, each.name))):
            reads_outputs = True
            ctx.warn(f"{where}: {producer} writes {name}, so its values are placeholders")
        elif data is None and not each.optional:
            ctx.warn(f"{where}: {name} is not in the files; add it, or use --set")
        found.append(data or {})
    if (variables := variables_of(spec, found)) is None:
        return None
    variables |= ctx.variables
    return WithPlaceholders(variables) if reads_outputs else variables


def _age_keys(ctx: OfflineContext, spec: ManifestSetSpec, nearby: list[Json]) -> tuple[str, ...]:
    if not spec.decryption:
        return ()
    name = spec.decryption.secret_ref.name
    secret = _read_data(ctx, nearby, SECRETS.kind, name)
    return age_keys_in(ctx.age_keys) or (age_keys_of(secret, name) if secret else ())


def _read_data(
    ctx: OfflineContext, nearby: list[Json], kind: str, name: str
) -> Mapping[str, str] | None:
    body = find_object(nearby, SECRETS if kind == SECRETS.kind else CONFIG_MAPS, name)
    data = data_in_file(body) if body else None
    if data and kind == SECRETS.kind:
        ctx.redactor.add(*data.values())
    return data


def _check_kind(id: ObjectId) -> None:
    """Reject a kind that no cluster could serve. Any other kind might come from a CRD."""
    form = "[A-Za-z][-A-Za-z0-9]*" if "." in id.group else "[A-Z]+[a-z][A-Za-z0-9]*"
    if not re.fullmatch(form, id.kind):
        raise TerminalError(f"kind: there is no kind {id.kind[:100]!a}; correct its spelling")


async def _normalize(
    ctx: OfflineContext, documents: Sequence[Document], provider: Json
) -> tuple[dict[ObjectId, Json], list[str]]:
    """Give each document its namespace and check it alone, so that every problem is found."""
    custom_cluster_scoped = {
        (spec.get("group"), spec["names"].get("kind"))
        for each in documents
        if each.body["kind"] == CRD[1] and isinstance(spec := each.body.get("spec"), dict)
        if spec.get("scope") == "Cluster" and isinstance(spec.get("names"), dict)
    }

    async def is_namespaced(document: Document) -> bool:
        group, kind = group_of(document.body["apiVersion"]), document.body["kind"]
        built_in = "." not in group or group.endswith(".k8s.io")
        cluster_scoped = built_in and kind in _CLUSTER_SCOPED
        return not (cluster_scoped or (group, kind) in custom_cluster_scoped)

    salt = "" if provider.get("enableServerSideApply") is False else None
    namespace = provider.get("namespace") or ""
    objects: dict[ObjectId, Json] = {}
    seen: dict[ObjectId, Document] = {}
    problems = []
    for document in documents:
        where = normalize.where(document)
        try:
            placed = await normalize.assign_namespaces([document], namespace, is_namespaced, salt)
            [(id, obj)] = placed.items()
            check_annotations(obj)
            hooks.check_annotations(obj)
            _check_kind(id)
        except TerminalError as error:
            problems.append(f"{where}: {error.message.removeprefix(f'{where}: ')}")
            continue
        first = seen.setdefault(id._replace(namespace=id.namespace or "default"), document)
        if first is not document:
            problems.append(f"{where}: {id} is also at {normalize.where(first)}; remove one")
        objects[id] = obj
        for kind in ctx.kinds:
            if (kind.group, kind.kind) == id[:2]:
                problems += describe(replace(document, body=obj), kind.validate(obj))
    return objects, problems
