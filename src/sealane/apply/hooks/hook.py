"""A hook, as a kind describes it to the runner."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

from sealane.api.model import Json
from sealane.clusters.inventory import ObjectId, id_of

BEFORE_CREATION, SUCCEEDED, FAILED = "before-hook-creation", "hook-succeeded", "hook-failed"
JOB, POD, WORKFLOW = ("batch", "Job"), ("", "Pod"), ("argoproj.io", "Workflow")

# A Job's name must fit in a label value, which has 63 characters.
_LONGEST_PREFIX, _SUFFIX = 55, 8


@dataclass(frozen=True, repr=False)
class Hook:
    obj: Json
    """Normalized, with its namespace. It may have `generateName` and no name."""
    events: frozenset[str]
    weight: int = 0
    delete_policies: frozenset[str] = frozenset()
    """In Helm's words. None at all means `before-hook-creation`."""
    origin: str = ""
    """For messages: its file, and the commit or the chart."""
    name: str = ""
    """Orders the hooks of one weight."""
    awaited: bool = False
    """Wait for an object of any kind, as Argo CD does. Helm waits only for Jobs and Pods."""

    def has_policy(self, policy: str) -> bool:
        return policy in (self.delete_policies or {BEFORE_CREATION})

    @property
    def is_generated(self) -> bool:
        return not self.obj["metadata"].get("name")

    @property
    def runs_to_an_end(self) -> bool:
        return self.id[:2] in ((JOB, POD, WORKFLOW) if self.awaited else (JOB, POD))

    @property
    def shown(self) -> Json:
        """The object for a plan, where a generated name ends in an asterisk."""
        prefix = self.obj["metadata"].get("generateName")
        return self._with_name(f"{prefix}*") if self.is_generated else self.obj

    @property
    def id(self) -> ObjectId:
        return id_of(self.shown)

    def named(self, seed: str) -> Json:
        """Return the object with a name. The same seed gives the same generated name."""
        if not self.is_generated:
            return self.obj
        suffix = hashlib.sha256(seed.encode()).hexdigest()[:_SUFFIX]
        return self._with_name(self.obj["metadata"]["generateName"][:_LONGEST_PREFIX] + suffix)

    def _with_name(self, name: str) -> Json:
        return self.obj | {"metadata": self.obj["metadata"] | {"name": name}}


def in_order(event: str, hooks: Iterable[Hook]) -> list[Hook]:
    """Return an event's hooks by weight and name. Equal ones keep their order, as in Helm."""
    return sorted(
        (hook for hook in hooks if event in hook.events), key=lambda h: (h.weight, h.name)
    )
