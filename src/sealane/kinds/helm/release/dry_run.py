"""What Helm would release, with all that differs from one rendering to the next made UNKNOWN."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sealane.api.model import Json
from sealane.base.errors import TransientError
from sealane.base.files import write_private
from sealane.clusters.connections import Target
from sealane.clusters.inventory import ObjectId
from sealane.kinds.helm import flags
from sealane.kinds.helm.cli import Cli
from sealane.kinds.helm.inputs import RunSpec
from sealane.kinds.helm.release.stored_release import Objects, hook_events, placed, release_hooks
from sealane.kinds.helm.values import merge
from sealane.kube import yaml
from sealane.reconciler.changes import UNKNOWN

_LACKS_CRDS = "ensure CRDs are installed first"


@dataclass(frozen=True, repr=False)
class Rendered:
    objects: Objects
    hooks: Objects
    """Those that would run."""
    release: Json
    """As Helm would store it, as far as that is known."""


async def steadily(
    render: Callable[[], Awaitable[Rendered]], is_known: Callable[[Rendered], bool]
) -> Rendered:
    """`is_known` spares the second rendering, when the first matches an earlier one."""
    first = await render()
    if is_known(first):
        return first
    await asyncio.sleep(1 - time.time() % 1)  # So that a template's `now` has moved on.
    second = await render()
    objects, hooks = _paired(first.objects, second.objects), _paired(first.hooks, second.hooks)
    return replace(first, objects=objects, hooks=hooks)


@dataclass(frozen=True, repr=False)
class DryRun:
    cli: Cli
    work: RunSpec
    target: Target
    chart: Path
    guard: list[str]
    stored: Json | None
    """The revision that an upgrade starts from. None for an install."""
    stuck: bool
    """Helm refuses to upgrade it until a run has recovered it."""

    async def render(self) -> Rendered:
        if self.stuck:
            return await self._template("--dry-run=server")
        work = self.work
        try:
            output = await self._helm(
                work.values,
                *("upgrade", "--install", "--dry-run=server", "--output=json"),
                *flags.upgrade(work.release, work.options, awaits=False, may_undo=False),
            )
        except TransientError as error:
            if self.stored or _LACKS_CRDS not in error.message or not await self.crds():
                raise
            return await self._template(*await self._capabilities())
        release = json.loads(output)
        objects = await self._placed(release.get("manifest") or "")
        hooks = await release_hooks(release, self.target, self._events)
        return Rendered(objects, hooks, release)

    async def crds(self) -> Objects:
        """Those of `crds/`, which only an install writes."""
        if self.stored or self.work.release.skip_crds:
            return {}
        return await self._placed(await self.cli.read("show", "crds", "--", self.chart))

    @property
    def _events(self) -> set[str]:
        verb = "upgrade" if self.stored else "install"
        return set() if self.work.release.disable_webhooks else {f"pre-{verb}", f"post-{verb}"}

    async def _template(self, *extra: str) -> Rendered:
        work, values = self.work, self.work.values
        assert work.chart
        if self.stored and flags.reuses_values(work.release):
            values = merge(self.stored.get("config") or {}, values)
        # As an upgrade, Helm does not refuse the objects that are already there.
        extra += ("--is-upgrade",) if self.stored else ()
        found = await self._placed(await self._helm(values, "template", *extra))
        objects = {id: obj for id, obj in found.items() if not hook_events(obj)}
        hooks = {id: obj for id, obj in found.items() if hook_events(obj) & self._events}
        metadata = {"name": work.chart.name, "version": work.chart.version}
        return Rendered(objects, hooks, {"chart": {"metadata": metadata}, "config": values})

    async def _capabilities(self) -> list[str]:
        """Tells a Helm that may not ask the server what the server would have said."""
        version = (await self.target.client.request("GET", "/version"))["gitVersion"]
        served = await self.target.discovery.served()
        for crd in (await self.crds()).values():
            spec = crd.get("spec") or {}
            for each in spec.get("versions") or ():
                name = f"{spec['group']}/{each['name']}"
                served |= {name, f"{name}/{spec['names']['kind']}"}
        # Not joined: with thousands of CRDs, one argument would pass Linux's 128 KiB.
        return [f"--kube-version={version}", *(f"--api-versions={api}" for api in sorted(served))]

    async def _helm(self, values: Json, *arguments: str) -> bytes:
        cli, work = self.cli, self.work
        write_private(file := cli.scratch / "values.yaml", yaml.dump(values))
        return await cli.read(
            *(*arguments, f"--values={file}", *self.guard),
            *cli.post_renderer(work.release.postrender),
            *("--", work.record.release, self.chart),
        )

    async def _placed(self, manifest: str | bytes) -> Objects:
        return await placed(manifest, self.work.record.namespace, self.target)


def _paired(first: Objects, second: Mapping[ObjectId, Json]) -> Objects:
    """An object whose very name is random is matched by its place in the manifest."""
    others, steady = iter([obj for id, obj in second.items() if id not in first]), Objects()
    for id, obj in first.items():
        name = id
        if id not in second:
            number = sum(each.name.startswith(UNKNOWN.value) for each in steady)
            name = id._replace(name=UNKNOWN.value + (f"-{number + 1}" if number else ""))
        other = second.get(id) or next(others, obj)
        steady[name] = _steady(obj, other) if other["kind"] == obj["kind"] else obj
    return steady


def _steady(one: Any, other: Any) -> Any:
    if isinstance(one, dict) and isinstance(other, dict):
        both = {key: _steady(one[key], other[key]) for key in one if key in other}
        return both if one.keys() == other.keys() else both | {UNKNOWN.value: UNKNOWN}
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        return list(map(_steady, one, other))
    return one if one == other else UNKNOWN
