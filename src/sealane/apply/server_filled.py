"""Finds the fields that the server filled in for an earlier manifest, and that must go with it.

Nobody owns such a field, so an apply leaves it: `serviceAccount` would bring a removed
`serviceAccountName` back, and `rollingUpdate` would make the strategy `Recreate` invalid. Dry runs
show which fields these are, so no list of the server's defaults is needed.
"""

import re
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass

from sealane.api.model import Json
from sealane.apply import field_sets
from sealane.apply.field_managers import Takeover
from sealane.apply.field_sets import Names, at, edited, entries_of, has, path_of, union
from sealane.apply.object_diff import estimate
from sealane.clusters.inventory import CRD, id_of
from sealane.kube.errors import ApiError
from sealane.reconciler.changes import ABSENT, FieldChange

# The server releases these itself when a Service stops needing them.
_ALLOCATED = {
    *("clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"),
    *("nodePort", "healthCheckNodePort"),
}
_SERVICE = ("", "Service")
_TAGGED = re.compile(r"[^@]+:(?!latest(@|$))[-.\w]+(@.+)?")
_INDEX = re.compile(r"\[[^]]*\]")


@dataclass
class ServerFilled:
    dry_run: Callable[[Json], Awaitable[Json]]
    """Returns what the server would store if the live object had this spec."""
    wanted: Json
    live: Json
    takeover: Takeover

    async def outdated(self) -> list[Names]:
        """Return the unowned fields that follow from the live spec, and not from the new one."""
        if not self._may_change_defaults():
            return []
        if not (fields := list(self._beside_the_manifest(union(self.takeover.others)))):
            return []
        if fresh := await self._stored(self.wanted):
            fields = [names for names in fields if at(fresh, names) != at(self.live, names)]
        bare = edited(self.live, {path_of(self.live, names): ABSENT for names in fields})
        # A field that does not come back was set once, at creation, and has to stay.
        refilled = await self._stored(bare) if fields else None
        return [
            names
            for names in fields
            if at(refilled, names) == at(self.live, names) or self._mirrors_the_account(names)
        ]

    async def blocking(self, error: ApiError) -> list[Names]:
        """Return the fields that make the update invalid, where the manifest alone is valid."""
        refused = {_INDEX.sub("", cause.get("field", "")) for cause in error.causes}
        places = refused | {field.rpartition(".")[0] for field in refused}
        applied = union(each for each in self.takeover.others if each["operation"] == "Apply")

        def near_the_refusal(found: Iterator[Names]) -> list[Names]:
            return [names for names in found if _dotted(names[:-1]) in places]

        fields = near_the_refusal(self._beside_the_manifest(applied))
        # An edit of an item's key, such as a port's number, makes it a second item with our name.
        fields = fields or near_the_refusal(self._extra_items(applied))
        fresh = await self._stored(self.wanted) if error.code == 422 and fields else None
        return [names for names in fields if fresh and at(fresh, names) is ABSENT]

    def _beside_the_manifest(self, held: Json) -> Iterator[Names]:
        """Yield the live spec's fields that the manifest lacks, unless they are ours or `held`."""
        skipped = _ALLOCATED if id_of(self.live)[:2] == _SERVICE else ()
        for pair in _spec_pairs(self.wanted, self.live):
            for key in pair.live:
                names = (*pair.names, f"f:{key}")
                lacked = pair.wanted.get(key) is None and key not in skipped
                if lacked and not has(self.takeover.ours, names) and not has(held, names):
                    yield names

    def _extra_items(self, held: Json) -> Iterator[Names]:
        """Yield the items that others added to the manifest's lists, unless they are `held`."""
        theirs = union(self.takeover.others)
        for pair in _spec_pairs(self.wanted, self.live):
            for key, items in pair.live.items():
                place = (*pair.names, f"f:{key}")
                if isinstance(items, list) and key in pair.wanted:
                    tree = field_sets.subtree(theirs, place)
                    for name in filter(None, (field_sets.item_name(i, tree) for i in items)):
                        names = (*place, name)
                        if at(self.wanted, names) is ABSENT and not has(held, names):
                            yield names

    def _mirrors_the_account(self, names: Names) -> bool:
        """No dry run shows this for a Pod or a Job, because their specs are immutable."""
        account = at(self.live, (*names[:-1], "f:serviceAccountName"))
        return names[-1] == "f:serviceAccount" and account == at(self.live, names)

    def _may_change_defaults(self) -> bool:
        if "spec" not in self.wanted:
            return False
        changes = (f for f in estimate(self.live, self.wanted) if f.path.startswith("spec"))
        if not all(map(_is_a_new_tag, changes)):
            return True
        return any(path[0] == "spec" for path in self.takeover.unwanted(self.live, self.wanted))

    async def _stored(self, obj: Json) -> Json | None:
        try:
            return await self.dry_run(obj["spec"])
        except ApiError as error:
            if error.code >= 500:
                raise
            return None


def pull_policies(wanted: Json, live: Json, last: Json) -> Iterator[Names]:
    """Yield each `imagePullPolicy` that the server filled in for a client-side tool's manifest.

    That tool owns it, and kept it when the image changed. Deriving it again would restart the pods.
    """
    updates = [each.get("fieldsV1") or {} for each in entries_of(live) if _is_update(each)]
    for pair in _spec_pairs(wanted, live) if updates else ():
        names, container = (*pair.names, "f:imagePullPolicy"), (*pair.names, ".")
        by_its_creator = any(has(each, names) and has(each, container) for each in updates)
        if by_its_creator and at(wanted, names) is ABSENT and at(last, names) is ABSENT:
            yield names


def with_ip_family_policy(wanted: Json, live: Json) -> Json:
    """Let a headless Service gain a selector on a cluster that has one IP family.

    With no selector the server gives it both families, and keeps them unless told otherwise.
    """
    policy, selector = ("f:spec", "f:ipFamilyPolicy"), ("f:spec", "f:selector")
    if id_of(live)[:2] != _SERVICE or has(union(entries_of(live)), policy):
        return wanted
    gains_selector = at(live, selector) is ABSENT and at(wanted, selector) not in (ABSENT, {})
    if gains_selector and at(live, policy) == "RequireDualStack" and at(wanted, policy) is ABSENT:
        return edited(wanted, {("spec", "ipFamilyPolicy"): "SingleStack"})
    return wanted


def _is_a_new_tag(change: FieldChange) -> bool:
    """Spare the most common change its dry runs. Only `latest`, or no tag, affects a default."""
    images = change.before, change.after
    return change.path.endswith("].image") and all(
        isinstance(image, str) and _TAGGED.fullmatch(image) for image in images
    )


def _is_update(entry: Json) -> bool:
    return entry.get("operation") == "Update" and not entry.get("subresource")


def _spec_pairs(wanted: Json, live: Json) -> Iterator[field_sets.Pair]:
    # A CRD is large, and none of its defaults has a cause.
    if id_of(live)[:2] != CRD and (every := union(entries_of(live))):
        specs = wanted.get("spec"), live.get("spec"), every.get("f:spec", {})
        yield from field_sets.pairs(*specs, names=("f:spec",))


def _dotted(names: Names) -> str:
    return ".".join(name[2:] for name in names if name.startswith("f:"))
