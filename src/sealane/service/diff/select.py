"""Selects the objects to compare, from the hub and from a working copy's YAML files."""

import re
import uuid
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from sealane.api.fleet_release import Template
from sealane.api.kinds import FLEET_RELEASE, PROGRAM, Kind
from sealane.api.model import Json
from sealane.base.errors import TerminalError
from sealane.base.key import Key, key_of
from sealane.base.redaction import Redactor
from sealane.kube.documents import Document, scan_documents
from sealane.kube.manifest_files import describe, manifest_files, read_file
from sealane.kube.resources import group_of
from sealane.reconciler.changes import Change, FieldChange, differences, to_status
from sealane.reconciler.offline import data_in_file
from sealane.registry import ADAPTERS, KINDS, source_of
from sealane.runtime.secret_cache import Data
from sealane.service import plans
from sealane.service.diff import Report
from sealane.service.diff.read_only import ReadOnlyManager
from sealane.service.errors import Refused
from sealane.service.manifests import check_object, duplicates, invalid_manifests, read_manifests
from sealane.service.objects import release_of
from sealane.service.plans import is_child
from sealane.service.source_names import is_named, unique_names

_KINDS = {(kind.group, kind.kind): kind for kind in KINDS}
_GROUPS = {kind.group for kind in KINDS}
_MENTIONS_OUR_GROUP = re.compile(
    rb"""apiVersion["']?\s*:\s*["']?(%b)/""" % "|".join(map(re.escape, _GROUPS)).encode()
)
_COMPARED = (*ADAPTERS, FLEET_RELEASE.kind)
_MAY_BE_SECRET = re.compile("secret|literal|kubeconfig|password|token", re.IGNORECASE)


@dataclass(repr=False)
class LocalObjects:
    objects: dict[Key, Json] = field(default_factory=dict)
    """The objects of Sealane's kinds."""
    values: dict[Key, Data] = field(default_factory=dict)
    """The data of ConfigMaps and Secrets."""


def read_local_objects(
    directory: Path, files: Sequence[str], namespace: str, ignored: Collection[Path]
) -> LocalObjects:
    documents = read_manifests(files) if files else _search(directory, ignored)
    keyed = [(_key(document.body, namespace), document.body) for document in documents]
    counts, local = Counter(key for key, _ in keyed), LocalObjects()
    for key, body in keyed:
        if kind := _KINDS.get((group_of(body["apiVersion"]), key.kind)):
            model = kind.model.model_validate(body | {"status": None})
            local.objects[key] = model.model_dump(by_alias=True, exclude_unset=True)
        elif counts[key] == 1 and (data := _data(body)) is not None:
            local.values[key] = data
    return local


def _as_if_applied(key: Key, body: Json, live: Json | None) -> Json:
    """Give a manifest the live object's UID and status, which determine what it owns."""
    new: Json = {"uid": str(uuid.uuid4()), "generation": 0, "resourceVersion": "0"}
    metadata: Json = (live["metadata"] if live else new) | {"namespace": key.namespace}
    metadata["name"] = key.name
    for part in ("labels", "annotations"):
        metadata[part] = (metadata.get(part) or {}) | (body["metadata"].get(part) or {})
    if not live or live.get("spec") != body.get("spec"):
        metadata["generation"] += 1
    return body | {"metadata": metadata, "status": (live or {}).get("status") or {}}


def _search(directory: Path, ignored: Collection[Path]) -> list[Document]:
    """Read every manifest. An unparsable file is an error only if it mentions our API groups."""
    documents, problems = list[Document](), list[str]()
    for file in manifest_files([str(directory)], None, problems):
        path = Path(file).parent.resolve() / Path(file).name
        if not path.is_file() or any(
            p in ignored or _is_chart_templates(p) for p in (path, *path.parents)
        ):
            continue
        found, errors = scan_documents(text := read_file(file), file)
        documents += found
        problems += errors if _MENTIONS_OUR_GROUP.search(text) else []
    ours = [each for each in documents if group_of(each.body["apiVersion"]) in _GROUPS]
    problems += [line for each in ours for line in describe(each, check_object(each.body))]
    if problems := problems + duplicates(ours):
        raise invalid_manifests(problems, "correct them, or name the manifests with -f")
    return documents


def _is_chart_templates(path: Path) -> bool:
    return path.name == "templates" and (path.parent / "Chart.yaml").is_file()


def _key(body: Json, namespace: str) -> Key:
    return Key(
        body["kind"], body["metadata"].get("namespace") or namespace, body["metadata"]["name"]
    )


def _data(body: Json) -> Data | None:
    """Return a ConfigMap's or Secret's data. None means that the live data is used instead."""
    if body["apiVersion"] != "v1" or body["kind"] not in ("ConfigMap", "Secret"):
        return None
    try:
        return data_in_file(body)
    except TerminalError:  # For example, sops encrypted it.
        return None


async def select_objects(
    mgr: ReadOnlyManager, local: LocalObjects, named: Sequence[tuple[Kind, str]], namespace: str
) -> list[Json]:
    """Return the named objects, or else those in the files, or else all in the namespace.

    The working copy's other objects replace the live ones in `mgr`.
    """
    applied = {
        key: _as_if_applied(key, body, mgr.cache.get(key)) for key, body in local.objects.items()
    }
    mgr.overlay(applied, local.values)
    selected = [obj for key, obj in applied.items() if key.kind in _COMPARED]
    for kind, name in named:
        obj = await plans.find(mgr.client, kind, namespace, name)
        selected += [obj] if kind is FLEET_RELEASE else await plans.planners(mgr.client, obj)
    if not (selected or named):
        selected = [obj for obj in _live_objects(mgr, namespace) if not is_child(obj)]
    # An object that the user may not list would otherwise be reported as new.
    for key in map(key_of, selected):
        for needed in _COMPARED if key.kind == FLEET_RELEASE.kind else [key.kind]:
            if error := mgr.list_errors.get((needed, key.namespace)):
                raise error
    return selected


def filter_by_source(objects: Sequence[Json], name: str | None) -> list[Json]:
    """Keep the objects of one source, since a working copy holds only one source's files."""
    sources = set(filter(None, map(followed_source, objects)))
    if name is None:
        if len(sources) > 1:
            message = "the objects use several sources; give --source and one of"
            raise Refused(message, unique_names(sources))
        return list(objects)
    matching = {source for source in sources if is_named(source, name)}
    if len(matching) != 1:
        cause = f"{name} matches several sources" if matching else f"no object follows {name}"
        raise Refused(f"{cause}; give --source and one of", unique_names(matching or sources))
    return [obj for obj in objects if followed_source(obj) in matching]


def expand_releases(
    mgr: ReadOnlyManager, objects: Sequence[Json]
) -> tuple[list[Json], list[Report]]:
    """Return the deployables to plan, and reports on the FleetReleases that they replace."""
    deployables, reports = dict[Key, Json](), list[Report]()
    for obj in objects:
        key, parts = key_of(obj), [obj]
        if key.kind == FLEET_RELEASE.kind:
            live = _live_objects(mgr, key.namespace)
            parts = [each for each in live if is_child(each) and release_of(each) == key.name]
            reports += filter(None, [_release_report(obj, mgr.cache.get(key), len(parts))])
        deployables |= {key_of(part): _for_working_copy(part) for part in parts}
    return list(deployables.values()), reports


def _live_objects(mgr: ReadOnlyManager, namespace: str) -> list[Json]:
    everywhere = (pair for kind in _COMPARED for pair in mgr.cache.all(kind).items())
    return [obj for key, obj in everywhere if key.namespace == namespace]


def _for_working_copy(obj: Json) -> Json:
    """Drop a child's pin, which a rollout would move, and credentials for the local source."""
    dropped = ["pinnedRevision"] if is_child(obj) else []
    dropped += ADAPTERS[obj["kind"]].source_credential_fields if followed_source(obj) else ()
    return obj | {"spec": {k: v for k, v in (obj.get("spec") or {}).items() if k not in dropped}}


def _release_report(release: Json, live: Json | None, children: int) -> Report | None:
    """Report what the children's plans cannot show: a new FleetRelease, or a changed template."""
    key = key_of(release)
    if live is None:
        return Report(key, new=True, remark="it has no children to plan yet")
    before, after = (Template.model_validate(o["spec"]["template"]).dump() for o in (live, release))
    if fields := differences(before, after, "spec.template"):
        change = Change("Update", str(key), [_mark_secret(field) for field in fields])
        remark = "its children are planned with the template that they have now"
        return Report(key, to_status([change], Redactor()), remark=remark)
    return None if children else Report(key, remark="it has no children to plan yet")


def _mark_secret(field: FieldChange) -> FieldChange:
    secret = bool(_MAY_BE_SECRET.search(f"{field.path} {field.before} {field.after}"))
    return FieldChange(field.path, field.before, field.after, secret)


def followed_source(obj: Json) -> Key | None:
    """Return the source whose newest revision the object follows. None if it is pinned."""
    deployable = obj["spec"]["template"] if obj["kind"] == FLEET_RELEASE.kind else obj
    adapter, spec = ADAPTERS[deployable["kind"]], deployable.get("spec") or {}
    pins = adapter.pin_fields if is_child(obj) else (*adapter.pin_fields, "pinnedRevision")
    if any(map(spec.get, pins)):
        return None
    # A Program is compared as an object. It has no files in the working copy.
    if (source := source_of(obj)) and source.kind != PROGRAM.kind:
        return source
    url = re.sub(r"(?<=://)[^/]*@", "", adapter.inline_source(spec))
    return Key("", "", url) if url else None
