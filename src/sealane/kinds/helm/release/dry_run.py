"""Predicts what Helm would release. Values that differ between two renderings become UNKNOWN."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sealane.api.model import Json
from sealane.clusters.connections import Target
from sealane.clusters.inventory import ObjectId
from sealane.kinds.helm import flags
from sealane.kinds.helm.cli import HelmCli, HelmError
from sealane.kinds.helm.release.stored_release import (
    Objects,
    hook_events,
    parse_manifest,
    release_hooks,
)
from sealane.kinds.helm.values import merge
from sealane.reconciler.changes import UNKNOWN


@dataclass(frozen=True, repr=False)
class Rendered:
    objects: Objects
    hooks: Objects
    """The hooks that would run."""
    release: Json
    """The known part of the record that Helm would store."""


async def render_stable(
    render: Callable[[], Awaitable[Rendered]], is_unchanged: Callable[[Rendered], bool]
) -> Rendered:
    """Render twice to find random values, unless the first result matches an earlier one."""
    first = await render()
    if is_unchanged(first):
        return first
    await asyncio.sleep(1 - time.time() % 1)  # Let a template's `now` change.
    second = await render()
    objects = _stable_objects(first.objects, second.objects)
    return Rendered(objects, _stable_objects(first.hooks, second.hooks), first.release)


@dataclass(frozen=True, repr=False)
class DryRun:
    cli: HelmCli
    target: Target
    chart: Path
    schema_flags: list[str]
    stored: Json | None
    """The revision that an upgrade starts from. None for an install."""
    stuck: bool
    """Whether Helm refuses to upgrade the release until a run has recovered it."""

    async def render(self) -> Rendered:
        if self.stuck:
            return await self._template("--dry-run=server")
        run_spec = self.cli.run_spec
        try:
            output = await self._helm(
                run_spec.values,
                *("upgrade", "--install", "--dry-run=server", "--output=json"),
                *flags.upgrade(run_spec.release, run_spec.options, awaits=False, may_undo=False),
            )
        except HelmError as error:
            if self.stored or not error.lacks_crds or not await self.crds():
                raise
            return await self._template(*await self._capabilities())
        release = json.loads(output)
        objects = await self._parse(release.get("manifest") or "")
        hooks = await release_hooks(release, self.target, self._events)
        return Rendered(objects, hooks, release)

    async def crds(self) -> Objects:
        """Return the CRDs in `crds/`, which only an install writes."""
        if self.stored or self.cli.run_spec.release.skip_crds:
            return {}
        return await self._parse(await self.cli.read("show", "crds", "--", self.chart))

    @property
    def _events(self) -> set[str]:
        release, verb = self.cli.run_spec.release, "upgrade" if self.stored else "install"
        return set() if release.disable_webhooks else {f"pre-{verb}", f"post-{verb}"}

    async def _template(self, *extra: str) -> Rendered:
        run_spec, values = self.cli.run_spec, self.cli.run_spec.values
        assert run_spec.chart
        if self.stored and flags.reuses_values(run_spec.release):
            values = merge(self.stored.get("config") or {}, values)
        # With --is-upgrade, Helm accepts objects that already exist.
        extra += ("--is-upgrade",) if self.stored else ()
        found = await self._parse(await self._helm(values, "template", *extra))
        objects = {id: obj for id, obj in found.items() if not hook_events(obj)}
        hooks = {id: obj for id, obj in found.items() if hook_events(obj) & self._events}
        metadata = {"name": run_spec.chart.name, "version": run_spec.chart.version}
        return Rendered(objects, hooks, {"chart": {"metadata": metadata}, "config": values})

    async def _capabilities(self) -> list[str]:
        """Return flags that tell `helm template` the cluster's APIs, and the chart's CRDs."""
        version = (await self.target.client.request("GET", "/version"))["gitVersion"]
        served = await self.target.discovery.served()
        for crd in (await self.crds()).values():
            spec = crd.get("spec") or {}
            for each in spec.get("versions") or ():
                name = f"{spec['group']}/{each['name']}"
                served |= {name, f"{name}/{spec['names']['kind']}"}
        # One flag each: with thousands of CRDs, a joined list would exceed Linux's 128 KiB limit.
        return [f"--kube-version={version}", *(f"--api-versions={api}" for api in sorted(served))]

    async def _helm(self, values: Json, *arguments: str) -> bytes:
        last = self.cli.release_arguments(self.chart, values)
        return await self.cli.read(*arguments, *self.schema_flags, *last)

    async def _parse(self, manifest: str | bytes) -> Objects:
        return await parse_manifest(manifest, self.cli.run_spec.record.namespace, self.target)


def _stable_objects(first: Objects, second: Mapping[ObjectId, Json]) -> Objects:
    """Merge two renderings. An object with a random name is matched by its position."""
    others, stable = iter([obj for id, obj in second.items() if id not in first]), Objects()
    for id, obj in first.items():
        name = id
        if id not in second:
            number = sum(each.name.startswith(UNKNOWN.value) for each in stable)
            name = id._replace(name=UNKNOWN.value + (f"-{number + 1}" if number else ""))
        other = second.get(id) or next(others, obj)
        stable[name] = _stable(obj, other) if other["kind"] == obj["kind"] else obj
    return stable


def _stable(one: Any, other: Any) -> Any:
    if isinstance(one, dict) and isinstance(other, dict):
        both = {key: _stable(one[key], other[key]) for key in one if key in other}
        return both if one.keys() == other.keys() else both | {UNKNOWN.value: UNKNOWN}
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        return list(map(_stable, one, other))
    return one if one == other else UNKNOWN
