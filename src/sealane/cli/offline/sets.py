"""Renders and checks a ManifestSet as its engine does, with a table in place of discovery."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

from sealane.api import references
from sealane.api.kinds import CLUSTER
from sealane.api.model import Json, Problem
from sealane.apply import order
from sealane.apply.ignored import parse_rules
from sealane.base.errors import TerminalError
from sealane.cli.manifests import describe
from sealane.cli.offline import Offline, Rendered, neighbours, written_data
from sealane.cli.text import note
from sealane.cli.working_copy import WorkingCopy
from sealane.clusters import normalize
from sealane.clusters.inventory import CRD, ObjectId
from sealane.fleet.upgrades.model import COMPONENTS
from sealane.fleet.upgrades.record import record_name
from sealane.fleet.upgrades.versions import read_version
from sealane.kinds.manifests.model import ManifestSetSpec
from sealane.kinds.manifests.render.decryption import age_keys_of
from sealane.kinds.manifests.render.renderer import BuildInputs, Renderer, variables_of
from sealane.kube.documents import Document, DocumentError
from sealane.kube.readiness import check_annotations
from sealane.kube.resources import CONFIG_MAPS, SECRETS, group_of
from sealane.registry import KINDS
from sealane.sources.snapshot import clean_path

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


class _WithStandIns(dict[str, str]):
    """Any variable may be an output, which only a run can tell."""

    def get(self, name: str, default: Any = None) -> str:
        # Fit for a name, a label and base64.
        return super().get(name, "unknown0")


async def render_set(offline: Offline, document: Document, source: WorkingCopy) -> Rendered:
    spec = ManifestSetSpec.model_validate(document.body["spec"])
    try:
        parse_rules(spec.ignore)
        recipe = _recipe(offline, document, spec, source)
    except TerminalError as error:
        return Rendered(problems=describe(document, [Problem((), error.message)]))
    cluster = offline.find(CLUSTER, spec.cluster_name, document) or {}
    provider = ((cluster.get("spec") or {}).get("provider") or {}) | spec.provider.dump()
    if not spec.cluster_ref and not provider.get("kubeconfig") and not provider.get("namespace"):
        provider["namespace"] = document.body["metadata"].get("namespace")
    rendered = await render_recipe(offline, recipe, provider)
    if not (rendered.objects or rendered.problems or spec.allow_empty):
        cause = f"has no objects in {source.root}; correct it, or set spec.allowEmpty"
        rendered.problems = describe(document, [Problem(("spec", "path"), cause)])
    return rendered


async def render_recipe(offline: Offline, recipe: BuildInputs, provider: Json) -> Rendered:
    renderer = Renderer(offline.toolbox, offline.cache, os.environ)
    try:
        documents = await renderer.render(recipe, offline.redactor)
    except DocumentError as error:
        return Rendered(problems=error.problems)
    objects, problems = await _place(documents, provider)
    try:
        ids = [id for wave in order.waves(objects) for id in wave] if not problems else []
    except TerminalError as error:
        ids, problems = [], [f"{recipe.path or '.'}: {error.message}"]
    return Rendered([objects[id] for id in ids], problems, recipe.stand_ins)


def _recipe(
    offline: Offline, document: Document, spec: ManifestSetSpec, source: WorkingCopy
) -> BuildInputs:
    found, reads_outputs = [], False
    for each in spec.substitute_from:
        data = _data(offline, each.kind, each.name, document)
        place = normalize.where(document)
        if data is None and (writer := _writer_of(offline, each.kind, each.name, document)):
            reads_outputs = True
            note(f"{place}: {writer} writes {each.kind} {each.name}, so its values are stand-ins")
        elif data is None and not each.optional:
            note(f"{place}: {each.kind} {each.name} is not in the files; add it, or use --set")
        found.append(data or {})
    if (variables := variables_of(spec, found)) is not None:
        variables |= offline.variables
        variables = _WithStandIns(variables) if reads_outputs else variables
    keys: tuple[str, ...] = ()
    if spec.decryption:
        name = spec.decryption.secret_ref.name
        secret = _data(offline, "Secret", name, document)
        keys = offline.age_keys or (age_keys_of(secret, name) if secret else ())
    path = clean_path(spec.path, "spec.path")
    return BuildInputs(source, path, variables, keys, stand_ins=bool(spec.decryption and not keys))


def _writer_of(offline: Offline, kind: str, name: str, beside: Document) -> str:
    deployables = {(each.api_version, each.kind) for each in KINDS if each.deployable}
    for body in neighbours(offline.given, beside.body):
        is_ours = (body["apiVersion"], body["kind"]) in deployables
        if is_ours and any(
            (each.kind, each.name) == (kind, name) for each in references.outputs_of(body)
        ):
            return f"{body['kind']}/{body['metadata']['name']}"
    return ""


def _first_versions(offline: Offline, name: str, beside: Document) -> Mapping[str, str] | None:
    """The operator makes `<cluster>-versions`, so it is in nobody's files."""
    cluster = name.removesuffix(record_name(""))
    body = offline.find(CLUSTER, cluster, beside) if cluster != name else None
    version = read_version(((body or {}).get("spec") or {}).get("initialVersion"))
    return dict.fromkeys(COMPONENTS, version.text) if version else None


def _data(offline: Offline, kind: str, name: str, beside: Document) -> Mapping[str, str] | None:
    if (body := offline.find(SECRETS if kind == "Secret" else CONFIG_MAPS, name, beside)) is None:
        return _first_versions(offline, name, beside) if kind == "ConfigMap" else None
    data = written_data(body)
    if kind == "Secret":
        offline.redactor.add(*data.values())
    return data


def _check_kind(id: ObjectId) -> None:
    """Without discovery, only a name that no cluster could have is known to be wrong."""
    form = "[A-Za-z][-A-Za-z0-9]*" if "." in id.group else "[A-Z]+[a-z][A-Za-z0-9]*"
    if not re.fullmatch(form, id.kind):
        raise TerminalError(f"kind: there is no kind {id.kind[:100]!a}; correct its spelling")


async def _place(
    documents: Sequence[Document], provider: Json
) -> tuple[dict[ObjectId, Json], list[str]]:
    """One document at a time, so that the first fault does not hide the others."""
    unscoped = {
        (spec.get("group"), spec["names"].get("kind"))
        for each in documents
        if each.body["kind"] == CRD[1] and isinstance(spec := each.body.get("spec"), dict)
        if spec.get("scope") == "Cluster" and isinstance(spec.get("names"), dict)
    }

    async def is_namespaced(document: Document) -> bool:
        group, kind = group_of(document.body["apiVersion"]), document.body["kind"]
        built_in = "." not in group or group.endswith(".k8s.io")
        return not (built_in and kind in _CLUSTER_SCOPED) and (group, kind) not in unscoped

    salt = "" if provider.get("enableServerSideApply") is False else None
    namespace = provider.get("namespace") or ""
    objects: dict[ObjectId, Json] = {}
    seen: dict[ObjectId, Document] = {}
    problems = []
    for document in documents:
        where = normalize.where(document)
        try:
            [(id, obj)] = (
                await normalize.place([document], namespace, is_namespaced, salt)
            ).items()
            check_annotations(obj)
            _check_kind(id)
        except TerminalError as error:
            problems.append(f"{where}: {error.message.removeprefix(f'{where}: ')}")
            continue
        first = seen.setdefault(id._replace(namespace=id.namespace or "default"), document)
        if first is not document:
            problems.append(f"{where}: {id} is also at {normalize.where(first)}; remove one")
        objects[id] = obj
        for kind in KINDS:
            if (kind.group, kind.kind) == id[:2]:
                placed = Document(obj, document.file, document.line, document.locate)
                problems += describe(placed, kind.validate(obj))
    return objects, problems
