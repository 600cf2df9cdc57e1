"""Carries out the planner's writes, and puts back what someone has changed in a child."""

import asyncio
import contextlib
import logging
from collections.abc import Mapping, Sequence
from typing import Any

from sealane.api import requests
from sealane.api.fleet_release import (
    RELEASE_LABEL,
    ROLLOUT_ANNOTATION,
    UNDOES_ANNOTATION,
    WRITTEN_ANNOTATION,
)
from sealane.api.model import Json
from sealane.base.aio import gather_or_cancel
from sealane.base.clock import timestamp
from sealane.base.errors import SealaneError, TerminalError
from sealane.base.key import key_of
from sealane.base.redaction import shorten
from sealane.fleet.context import FleetDeps
from sealane.fleet.index import RolloutView, owner_of, queue_of
from sealane.fleet.planner.model import ChildPhase, Write
from sealane.fleet.releases.children import spec_model
from sealane.kube.errors import ApiError
from sealane.kube.resources import Resource
from sealane.registry import DEPLOYABLES
from sealane.runtime.context import parse_spec

RETRY = 30.0
_AT_ONCE = 16
_OWN_ANNOTATIONS = (ROLLOUT_ANNOTATION, WRITTEN_ANNOTATION, UNDOES_ANNOTATION, requests.SEALANE)
_REFUSALS = (400, 403, 409, 413, 422)
_A_PERSONS = ("suspend", "deletionPolicy", "destroyOnFinalize")
"""What a person may add to a child. None of it changes what is deployed."""

log = logging.getLogger(__name__)


class ChildWriter:
    """Of one sequence."""

    def __init__(self, deps: FleetDeps, namespace: str) -> None:
        self._deps, self._mgr, self._index = deps, deps.mgr, deps.index
        self._namespace, self._semaphore = namespace, asyncio.Semaphore(_AT_ONCE)
        self._refused: dict[tuple[str, str], tuple[str, float]] = {}
        self._intact: dict[tuple[str, str], tuple[str, int]] = {}
        self._stuck: dict[tuple[str, int], tuple[str, float]] = {}
        """By version, the edited children that could not be put back: why, and the next try."""

    def refusals(self) -> dict[str, dict[str, str]]:
        """Why writes have lately failed, by rollout and cluster. Each is tried again in time."""
        now = self._mgr.clock.monotonic()
        self._refused = {key: each for key, each in self._refused.items() if each[1] > now}
        found: dict[str, dict[str, str]] = {}
        for (rollout, cluster), (why, _) in self._refused.items():
            found.setdefault(rollout, {})[cluster] = why
        return found

    async def write(self, writes: Sequence[Write], rollouts: Mapping[str, RolloutView]) -> None:
        """Returns once the cache shows them, so that the next decision counts them."""
        numbered = {(queue_of(each.obj), each.spec.number): each for each in rollouts.values()}
        claims: dict[str, dict[str, str]] = {}
        await gather_or_cancel(
            *(self._give(numbered[w.queue, w.number], w, claims) for w in writes)
        )

    async def restore(self, release: Json, rollouts: Sequence[RolloutView]) -> dict[str, str]:
        """An edited child would be Ready with something that no stage has tried.

        Returns, by cluster, why one still is. That must not stop the whole sequence.
        """
        numbered, index = {each.spec.number: each for each in rollouts}, self._index
        now, stuck = self._mgr.clock.monotonic(), {}
        self._stuck = {version: each for version, each in self._stuck.items() if each[1] > now}
        for cluster, live in list(index.children(release).items()):
            if self._intact.get((live["kind"], live["metadata"]["name"])) == _version(live):
                continue
            seen = index.child(live)
            if seen.progress.suspended or seen.deleting:
                continue
            if _version(live) not in self._stuck:
                await self._put_back(live, numbered.get(seen.progress.number), cluster)
            if refusal := self._stuck.get(_version(live)):
                stuck[cluster] = refusal[0]
        return stuck

    async def _put_back(self, live: Json, rollout: RolloutView | None, cluster: str) -> None:
        key = key_of(live)
        try:
            if rollout and cluster in rollout.clusters:
                child, _ = self._child(rollout, cluster)
                if _edited(live, child):
                    await self._apply(child, live, _own_annotations(live))
                    return
        except TerminalError as error:
            log.warning("cannot restore a child: %s", error, extra={"fields": key._asdict()})
        except ApiError as error:
            if error.code not in _REFUSALS:
                raise
            why = shorten(f"{key} was edited, and cannot be put back: {error.message}", 400)
            self._stuck[_version(live)] = why, self._mgr.clock.monotonic() + RETRY
            return
        self._intact[key.kind, key.name] = _version(live)

    async def _give(
        self, rollout: RolloutView, write: Write, claims: dict[str, dict[str, str]]
    ) -> None:
        try:
            child, target = self._child(rollout, write.cluster)
            live = self._mgr.cache.get(key_of(child))
            if live and owner_of(live) != (write.queue, write.cluster):
                # It came after the decision was made.
                raise TerminalError(f"{key_of(live)} is not this release's; rename one of them")
            if target and not write.undoes and not (live and self._target(live) == target):
                self._claim(child, target, claims)
            await self._apply(child, live, self._annotations(rollout, write, live))
        except (TerminalError, ApiError) as error:
            if isinstance(error, ApiError) and error.code not in _REFUSALS:
                raise
            refusal = shorten(f"its child was refused: {error.message}", 400)
            self._refused[rollout.name, write.cluster] = (
                refusal,
                self._mgr.clock.monotonic() + RETRY,
            )

    def _child(self, rollout: RolloutView, cluster: str) -> tuple[Json, str]:
        releases = self._index.all("FleetRelease", self._namespace)
        kinds = {name: obj["spec"]["template"]["kind"] for name, obj in releases.items()}
        try:
            child, target = self._deps.child_template(rollout).child(rollout, cluster, kinds)
        except KeyError:
            raise TerminalError(
                "the Rollout's frozen inputs are incomplete; start another"
            ) from None
        child["metadata"]["labels"] |= self._mgr.shard.labels_of(
            releases.get(queue_of(rollout.obj))
        )
        return child, target

    def _annotations(self, rollout: RolloutView, write: Write, live: Json | None) -> dict[str, str]:
        annotations = {
            ROLLOUT_ANNOTATION: str(write.number),
            WRITTEN_ANNOTATION: timestamp(self._mgr.clock.now()),
        }
        if write.undoes:
            annotations[UNDOES_ANNOTATION] = str(write.undoes)
        if live and self._index.child(live).progress.phase is ChildPhase.FAILED:
            # Or a rollout that is started again would take the old failure for its own.
            annotations[requests.SEALANE] = f"{rollout.name}@{annotations[WRITTEN_ANNOTATION]}"
        return annotations

    def _claim(self, child: Json, target: str, claims: dict[str, dict[str, str]]) -> None:
        kind, _, name = key_of(child)
        if kind not in claims:
            others = self._index.all(kind, self._namespace)
            claims[kind] = {self._target(obj): other for other, obj in others.items()}
        if (owner := claims[kind].setdefault(target, name)) != name:
            raise TerminalError(f"{kind}/{owner} already writes to {target}; change one of them")

    def _target(self, obj: Json) -> str:
        return self._index.memo(obj, self._read_target, by="generation")

    def _read_target(self, obj: Json) -> str:
        with contextlib.suppress(SealaneError):
            spec: Any = parse_spec(spec_model(obj["kind"]), obj)
            return self._deps.pinners[obj["kind"]].target(spec, obj["metadata"]["name"])
        return ""

    async def _apply(self, child: Json, live: Json | None, annotations: dict[str, str]) -> None:
        """No ownerReference, or garbage collection could destroy what a policy says to keep.

        It never owns `suspend`. It forces only over a child of its own, so of two releases that
        want one name, the second is refused.
        """
        metadata = child["metadata"]
        metadata["annotations"] |= annotations
        metadata |= {"uid": live["metadata"]["uid"]} if live else {}
        resource = Resource.of(DEPLOYABLES[child["kind"]])
        manager = f"sealane-release-{metadata['labels'][RELEASE_LABEL]}"
        async with self._semaphore:
            stored = await self._mgr.client.apply(
                resource, child, manager=manager, force=bool(live)
            )
            # Applying leaves the fields that others have added.
            if live and (edited := _edited(stored, child)):
                added = _removal({name: stored["spec"].get(name) for name in edited}, child["spec"])
                patch = {"metadata": {"uid": metadata["uid"]}, "spec": added}
                stored = await self._mgr.client.patch(resource, *key_of(stored)[1:], patch)
        self._intact[stored["kind"], metadata["name"]] = _version(stored)
        await self._mgr.cache.wait_for(stored)


def _version(obj: Json) -> tuple[str, int]:
    return obj["metadata"]["uid"], obj["metadata"]["generation"]


def _edited(live: Json, child: Json) -> list[str]:
    """The fields of the spec that mean something else than they should, defaults and all."""
    have, want = live["spec"], child["spec"]
    names = [name for name in have | want if name in want or name not in _A_PERSONS]
    with contextlib.suppress(TerminalError):
        model = spec_model(child["kind"])
        have, want = (parse_spec(model, obj).model_dump(by_alias=True) for obj in (live, child))
    return [name for name in names if have.get(name) != want.get(name)]


def _removal(have: Json, want: Json) -> Json:
    """A merge patch that takes away whatever is not wanted."""
    return {
        name: _removal(value, want[name]) if name in want else None
        for name, value in have.items()
        if name not in want or (isinstance(value, dict) and isinstance(want[name], dict))
    }


def _own_annotations(live: Json) -> dict[str, str]:
    annotations = live["metadata"].get("annotations") or {}
    return {name: annotations[name] for name in _OWN_ANNOTATIONS if name in annotations}
