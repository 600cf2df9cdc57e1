"""Decides which of a dependency's rollouts a new rollout must wait for.

It compares files, not ancestry, so a cherry-pick counts and a revert does not. Where the files
cannot tell, the answer is the dependency's newest rollout.
"""

import contextlib

from sealane.api.fleet_release import FleetReleaseSpec
from sealane.api.model import Json
from sealane.base.errors import SealaneError
from sealane.base.key import Key
from sealane.fleet.deps import FleetDeps
from sealane.fleet.index import RolloutView
from sealane.fleet.planner.progress import is_viable
from sealane.registry import source_of
from sealane.runtime.reader import Reader


class Requirements:
    """For one new rollout of the release `reader.key`, at `revision`."""

    def __init__(
        self, deps: FleetDeps, reader: Reader, release: Json, revision: str, *, chosen: bool
    ) -> None:
        """`chosen` says that a user named the revision, so it need not be the source's newest."""
        self._deps, self._reader, self._release, self._revision = deps, reader, release, revision
        self._chosen = chosen or bool(release["spec"]["template"]["spec"].get("pinnedRevision"))

    async def of(self, spec: FleetReleaseSpec) -> dict[str, int]:
        return {each.name: await self._required(each.name) for each in spec.depends_on}

    async def _required(self, dependency: str) -> int:
        """Return the number of a fleet-wide rollout that can complete, or 0."""
        index, (_, namespace, own) = self._deps.index, self._reader.key
        rollouts = [
            each
            for each in reversed(index.rollouts(namespace, dependency))
            if is_viable(each.status) and each.spec.frozen and not each.spec.clusters
        ]
        if not rollouts:
            return 0
        newest = rollouts[0]
        for rollout in rollouts:
            if not self._can_differ(rollout):
                return rollout.spec.number
            pinned = {key: pin.content for key, pin in rollout.pins.items()}
            content = await self._content(rollout, self._revision)
            if content and content.items() <= pinned.items():
                return rollout.spec.number
        # The revision's files may be older than every rollout that the dependency keeps. If they
        # are those of our last completed rollout, we need no more than that one did.
        done = [r for r in index.rollouts(namespace, own) if r.status.state == "COMPLETED"]
        for last in [r for r in done if r.spec.frozen and not r.spec.clusters][-1:]:
            content = await self._content(newest, self._revision)
            comparable = content and last.frozen.revision and dependency in last.frozen.requires
            if comparable and content == await self._content(newest, last.frozen.revision):
                return min(last.frozen.requires[dependency], newest.spec.number)
        return newest.spec.number

    def _can_differ(self, rollout: RolloutView) -> bool:
        """Whether our revision is of that rollout's repository, and may lack its change."""
        if not (self._revision and rollout.frozen.revision):
            return False
        spec = {"template": rollout.frozen.template.dump()}
        ours, theirs = source_of(self._release), source_of(self._release | {"spec": spec})
        if ours == theirs:
            return self._chosen
        url = self._url(ours)
        return bool(url) and url == self._url(theirs)

    def _url(self, source: Key | None) -> str:
        found = self._reader.get(source) if source else None
        url = str(found["spec"].get("url", "")) if found else ""
        return url.rstrip("/").removesuffix(".git")

    async def _content(self, rollout: RolloutView, revision: str) -> dict[str, str]:
        """Return digests of what the rollout's children would read at another revision.

        The result is empty if that cannot be read.
        """
        template, found = self._deps.child_template(rollout), dict[str, str]()
        pinner = self._deps.pinners[rollout.frozen.template.kind]
        with contextlib.suppress(SealaneError):
            for cluster, own in rollout.clusters.items():
                child = template.render(cluster, rollout.frozen, own)
                if child.pin_key not in found:
                    spec = child.spec.model_copy(update={"pinned_revision": revision})
                    source = await pinner.source(self._reader, spec)
                    found[child.pin_key] = (await pinner.pin(self._reader, spec, source)).content
                if len(found) == len(rollout.pins):
                    break
            return found
        return {}
