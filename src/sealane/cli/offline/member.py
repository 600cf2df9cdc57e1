"""`sealane render --cluster`: what one member would get from a FleetRelease."""

from collections.abc import Sequence
from pathlib import Path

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
from sealane.base.key import key_of
from sealane.base.text import suggest
from sealane.cli.cluster import ClusterChoice
from sealane.cli.exits import Exit, Failure
from sealane.cli.manifests import home_of, is_a, read_manifests
from sealane.cli.offline import Offline, Rendered, neighbours
from sealane.cli.offline.fleet import members
from sealane.cli.offline.moulds import mould_of
from sealane.cli.offline.sets import render_set
from sealane.cli.targets import parse_named
from sealane.cli.text import note
from sealane.fleet.releases.templating import Variables
from sealane.kinds.manifests.adapter import MANIFEST_SET
from sealane.kube.client import KubeClient
from sealane.kube.documents import Document
from sealane.kube.resources import CONFIG_MAPS, SECRETS
from sealane.registry import DEPLOYABLES, find_kind, references_of
from sealane.service.objects import require

_LIVE = "<live>"


def is_live(words: Sequence[str]) -> bool:
    """A file of that name wins."""
    return not Path(words[0]).exists() and find_kind(words[0].partition("/")[0]) is not None


async def from_files(
    offline: Offline, paths: Sequence[str], member: str, name: str | None
) -> list[Rendered]:
    offline.given = read_manifests(paths)
    bodies, where = [each.body for each in offline.given], ", ".join(paths)
    for kind, wanted in ((CLUSTER, member), (FLEET_RELEASE, name)):
        names = [body["metadata"]["name"] for body in bodies if is_a(body, kind)]
        if not names or (wanted and wanted not in names):
            what = f"{kind.kind}/{wanted}" if wanted else kind.kind
            raise Failure(f"{where} has no {what}{suggest(wanted or '', names)}", Exit.BAD_INPUT)
    releases = [
        each
        for each in offline.given
        if is_a(each.body, FLEET_RELEASE) and name in (None, each.body["metadata"]["name"])
    ]
    children = [child for each in releases if (child := _child(offline, each, member))]
    if not children:
        raise Failure(f"no FleetRelease in {where} is for Cluster/{member}", Exit.BAD_INPUT)
    return [await _with_objects(offline, child) for child in children]


async def from_hub(
    offline: Offline,
    words: Sequence[str],
    member: str,
    cluster: ClusterChoice,
    namespace: str | None,
) -> list[Rendered]:
    (kind, name), *more = parse_named(words)
    if more or kind is not FLEET_RELEASE:
        raise Failure("--cluster takes files, or one fleetrelease/NAME", Exit.BAD_INPUT)
    async with cluster.connect() as client:
        place = namespace or client.connection.namespace
        release = await require(client, kind, place, name)
        sequence = release["spec"]["sequenceRef"]["name"]
        found = [
            await require(client, ROLLOUT_SEQUENCE, place, sequence),
            await require(client, CLUSTER, place, member),
        ]
        maps = [
            ("ConfigMap", each.key.name)
            for each in references_of(found[1])
            if each.key.kind == "ConfigMap"
        ]
        found += await _read(client, place, maps)
        offline.given = [Document(body, _LIVE, 0) for body in found]
        if (child := _child(offline, Document(release, _LIVE, 0), member)) is None:
            raise Failure(f"{key_of(release)} is not for Cluster/{member}")
        sources = child.body["spec"].get("substituteFrom", ())
        values = [(each.get("kind", "ConfigMap"), each["name"]) for each in sources]
        found += await _read(client, place, values)
    offline.given = [Document(body, _LIVE, 0) for body in found]
    return [await _with_objects(offline, child)]


async def _read(client: KubeClient, namespace: str, named: list[tuple[str, str]]) -> list[Json]:
    resources = {"ConfigMap": CONFIG_MAPS, "Secret": SECRETS}
    found = [await client.find(resources[kind], namespace, name) for kind, name in named]
    return list(filter(None, found))


def _child(offline: Offline, release: Document, member: str) -> Document | None:
    """As a rollout would write it, less the pins that it adds."""
    metadata, spec = release.body["metadata"], FleetReleaseSpec.model_validate(release.body["spec"])
    name, home = metadata["name"], home_of(release.body)
    if not offline.find(ROLLOUT_SEQUENCE, spec.sequence_ref.name, release):
        message = f"FleetRelease/{name} needs RolloutSequence/{spec.sequence_ref.name}; give it too"
        raise Failure(message, Exit.BAD_INPUT)
    for variables, is_whole in members(spec, neighbours(offline.given, release.body)):
        if variables.name == member:
            if not is_whole:
                note(f"Cluster/{member}: a ConfigMap in its valuesFrom is missing")
            try:
                body = _filled(name, spec, variables)
            except TerminalError as error:
                message = f"FleetRelease/{name} for Cluster/{member}: {error.message}"
                raise Failure(message, Exit.BAD_INPUT) from None
            body["metadata"] |= {"namespace": home} if metadata.get("namespace") else {}
            return Document(body, release.file, release.line)
    return None


def _filled(release: str, spec: FleetReleaseSpec, variables: Variables) -> Json:
    kind = DEPLOYABLES[spec.template.kind]
    mould = mould_of(release, spec.template)
    own = ClusterValues(names=[], values=dict(variables.values), labels=dict(variables.labels))
    draft = mould.draft(variables.name, Frozen(template=spec.template), own)
    metadata = {
        "name": child_name(release, variables.name),
        "labels": draft.metadata.get("labels", {}) | {RELEASE_LABEL: release},
        "annotations": draft.metadata.get("annotations", {}) | {CLUSTER_ANNOTATION: variables.name},
    }
    head = {"apiVersion": kind.api_version, "kind": kind.kind}
    return head | {"metadata": metadata, "spec": draft.body}


async def _with_objects(offline: Offline, child: Document) -> Rendered:
    if child.body["kind"] != MANIFEST_SET.kind or not offline.selects(child):
        return Rendered([child.body])
    name = f"{MANIFEST_SET.kind}/{child.body['metadata']['name']}"
    root = offline.source_dir if child.file == _LIVE else offline.root_for(child.file)
    if root is None:
        note(f"{name}: to see its objects too, give its source's files in --source-dir")
        return Rendered([child.body])
    rendered = await render_set(offline, child, offline.working_copy(root))
    rendered.objects.insert(0, child.body)
    return rendered
