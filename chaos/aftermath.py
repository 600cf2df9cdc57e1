"""With every fault mended: what has yet to converge, and what is left that should not be."""

import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from chaos import judges, survey
from chaos.author import Author
from chaos.scene import Scene
from chaos.victim import command_line
from sealane.api.fleet_release import RELEASE_LABEL
from sealane.api.model import Json
from sealane.api.view import View
from sealane.apply.handover import PENDING
from sealane.base.key import key_of
from sealane.kube.resources import Resource
from sealane.registry import DEPLOYABLES, KINDS

_TEMPORARY = ("scratch-*", ".tmp-*", "workspaces/*/run")


async def objects(scene: Scene) -> dict[str, Json]:
    hub = scene.world
    lists = [await hub.client.list(Resource.of(kind), hub.namespace) for kind in KINDS]
    return {str(key_of(obj)): obj for found in lists for obj in found}


async def unconverged(scene: Scene, author: Author, found: dict[str, Json]) -> list[str]:
    unmet = [f"{app.name} is not deleted yet" for app in author.apps.values() if not app.exists]
    names = [f"{app.kind}/{app.name}" for app in author.apps.values()]
    unmet += [f"{name} is missing" for name in names if name not in found]
    for name, obj in found.items():
        unmet += (f"{name} {why}" for why in _behind(obj, author))
    return unmet or judges.differences(author.wanted(), await survey.everything(scene))


def _behind(obj: Json, author: Author) -> Iterator[str]:
    kind, summary = obj["kind"], View(obj)
    if kind == "Rollout":
        if obj.get("status", {}).get("state", "RUNNING") == "RUNNING":
            yield f"is still running: {summary.message}"
    elif not summary.ready:
        yield f"is {summary.state}: {summary.message}"
    elif kind in DEPLOYABLES and RELEASE_LABEL not in obj["metadata"].get("labels", {}):
        if author.head not in summary.revision:
            yield f"is at {summary.revision}, not {author.head}"
        if pending := summary.true_condition(PENDING):
            yield f"has yet to prune: {pending['message']}"
        app = author.apps.get(obj["metadata"]["name"])
        if app and kind.endswith("Stack") and summary.outputs.get("text") != app.text:
            yield f"has the outputs {summary.outputs}, not {app.text}"


async def leaks(scene: Scene, author: Author) -> list[str]:
    left = survey.change_sets(scene.aws)
    locks = scene.backend.glob(".pulumi/locks/**/*.json*")
    left += [f"lock {path}" for path in locks if path.suffix != ".attrs"]
    left += [
        f"{record['info']['status']} revision {record['version']} of release {record['name']}"
        for record in await survey.helm_records(scene)
        if record["info"]["status"] not in ("deployed", "superseded", "failed")
    ]
    return judges.strays(author.wanted(), [*await survey.everything(scene), *left])


def litter(scene: Scene, author: Author) -> set[str]:
    """Processes and files. Those of a poll of git come and go, so only what lasts is a leak.

    A replica tidies its disk when it takes the lead, so a standby's files are left out.
    """
    replicas = scene.replicas
    processes = {*replicas.children(), *(pid for each in replicas.all for pid in each.offspring())}
    found = {f"process {pid} ({command_line(pid)[:200]})" for pid in processes}
    if not (operator := replicas.leader):
        return found
    cached = (Path(at, name) for at, *lists in os.walk(operator.cache) for name in chain(*lists))
    files = [*operator.tmp.iterdir(), *(p for p in cached if any(map(p.match, _TEMPORARY)))]
    stacks = sum(app.kind == "Stack" for app in author.apps.values())
    for pattern, most in (("sources-*", 1), ("pulumi/workspaces/*", stacks)):
        if len(directories := list(operator.cache.glob(pattern))) > most:
            files += directories
    return found | {*map(str, files)}
