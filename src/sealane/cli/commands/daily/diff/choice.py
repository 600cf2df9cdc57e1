"""Which objects a working copy is compared with."""

import re
from collections.abc import Mapping, Sequence

from sealane.api.fleet_release import RELEASE_LABEL, Template
from sealane.api.kinds import FLEET_RELEASE
from sealane.api.model import Json
from sealane.base.key import Key, key_of
from sealane.base.redaction import Redactor
from sealane.cli.commands.daily.diff.report import Report
from sealane.reconciler.changes import Change, FieldChange, differences, publish
from sealane.registry import DEPLOYABLES
from sealane.runtime.manager import Manager
from sealane.service.errors import Refused
from sealane.service.plans import is_child

_MAY_BE_SECRET = re.compile("secret|literal|kubeconfig|password|token", re.IGNORECASE)


def is_compared(key: Key) -> bool:
    return key.kind in DEPLOYABLES or key.kind == FLEET_RELEASE.kind


def live_in(mgr: Manager, namespace: str) -> list[Json]:
    """A FleetRelease stands for its children."""
    found = [
        obj for kind in (*DEPLOYABLES, FLEET_RELEASE.kind) for obj in mgr.cache.all(kind).values()
    ]
    return [obj for obj in found if key_of(obj).namespace == namespace and not is_child(obj)]


def children_of(mgr: Manager, release: Key) -> list[Json]:
    return [
        obj
        for kind in DEPLOYABLES
        for key, obj in mgr.cache.all(kind).items()
        if key.namespace == release.namespace
        and is_child(obj)
        and obj["metadata"]["labels"][RELEASE_LABEL] == release.name
    ]


def of_one_source(objects: Sequence[Json], source: str | None) -> list[Json]:
    """Files of one repository would make nonsense of what another deploys."""
    names = sorted(set(filter(None, map(_source_of, objects))))
    if source is None and names[1:]:
        raise Refused("the objects use several sources; give --source and one of", names)
    if source is not None and source not in names:
        raise Refused(f"no object follows the source {source}; give --source and one of", names)
    return [obj for obj in objects if source is None or _source_of(obj) == source]


def following_the_copy(obj: Json) -> Json:
    """A rollout would move a child's pin. Files that are already here need no login."""
    dropped = {"pinnedRevision"} if is_child(obj) else set()
    dropped |= {"gitAuth", "gitAuthSecret"} if _source_of(obj) else set()
    return obj | {"spec": {k: v for k, v in (obj.get("spec") or {}).items() if k not in dropped}}


def release_report(release: Json, live: Json | None, children: int) -> Report | None:
    """What its children cannot show: that it is new, or that its template is another."""
    key = key_of(release)
    if live is None:
        return Report(key, new=True, remark="it has no children to plan yet")
    before, after = (Template.model_validate(o["spec"]["template"]).dump() for o in (live, release))
    if fields := differences(before, after, "spec.template"):
        change = Change("Update", str(key), [_discreet(field) for field in fields])
        remark = "its children are planned with the template that they have now"
        return Report(key, publish([change], Redactor()), remark=remark)
    return None if children else Report(key, remark="it has no children to plan yet")


def _discreet(field: FieldChange) -> FieldChange:
    secret = bool(_MAY_BE_SECRET.search(f"{field.path} {field.before} {field.after}"))
    return FieldChange(field.path, field.before, field.after, secret)


def _source_of(obj: Json) -> str:
    """The name of the source whose newest revision it follows, if it does."""
    spec: Mapping[str, Json] = obj.get("spec") or {}
    if obj["kind"] == FLEET_RELEASE.kind:
        spec = spec["template"].get("spec") or {}
    if spec.get("commit") or (spec.get("pinnedRevision") and not is_child(obj)):
        return ""
    if ref := spec.get("sourceRef") or (spec.get("fluxSource") or {}).get("sourceRef"):
        return str(ref.get("name", ""))
    return re.sub(r"(?<=://)[^/]*@", "", str(spec.get("projectRepo") or ""))
