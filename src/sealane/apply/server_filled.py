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
from sealane.reconciler.changes import ABSENT

# The server releases these itself when a Service stops needing them.
_ALLOCATED = {
    *("clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy"),
    *("nodePort", "healthCheckNodePort"),
}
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
        fields = list(self._beside_the_manifest(union(self.takeover.others)))
        if not fields or not self._spec_changes():
            return []
        if fresh := await self._stored(self.wanted):
            fields = [names for names in fields if at(fresh, names) != at(self.live, names)]
        bare = edited(self.live, {path_of(self.live, names): ABSENT for names in fields})
        # A field that does not come back was set once, at creation, and has to stay.
        refilled = await self._stored(bare) if fields else None
        return [names for names in fields if at(refilled, names) == at(self.live, names)]

    async def blocking(self, error: ApiError) -> list[Names]:
        """Return the fields that make the update invalid, where the manifest alone is valid."""
        refused = {_INDEX.sub("", cause.get("field", "")) for cause in error.causes}
        places = refused | {field.rpartition(".")[0] for field in refused}
        applied = union(each for each in self.takeover.others if each["operation"] == "Apply")
        fields = [
            names
            for names in self._beside_the_manifest(applied)
            if ".".join(name[2:] for name in names[:-1] if name.startswith("f:")) in places
        ]
        fresh = await self._stored(self.wanted) if error.code == 422 and fields else None
        return [names for names in fields if fresh and at(fresh, names) is ABSENT]

    def _beside_the_manifest(self, held: Json) -> Iterator[Names]:
        """Yield the live spec's fields that the manifest lacks, unless they are ours or `held`."""
        type, every = id_of(self.live)[:2], union(entries_of(self.live))
        if type == CRD or not every:  # A CRD is large, and none of its defaults has a cause.
            return
        skipped = _ALLOCATED if type == ("", "Service") else ()
        specs = self.wanted.get("spec"), self.live.get("spec"), every.get("f:spec", {})
        for pair in field_sets.pairs(*specs, names=("f:spec",)):
            for key in pair.live:
                names = (*pair.names, f"f:{key}")
                lacked = pair.wanted.get(key) is None and key not in skipped
                if lacked and not has(self.takeover.ours, names) and not has(held, names):
                    yield names

    def _spec_changes(self) -> bool:
        removed = self.takeover.unwanted(self.live, self.wanted)
        return any(path[0] == "spec" for path in removed) or any(
            field.path.startswith("spec") for field in estimate(self.live, self.wanted)
        )

    async def _stored(self, obj: Json) -> Json | None:
        try:
            return await self.dry_run(obj["spec"])
        except ApiError as error:
            if error.code >= 500:
                raise
            return None
