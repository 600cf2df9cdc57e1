"""What a run prints."""

import json
import os
from collections import Counter
from collections.abc import Mapping

from chaos import aftermath
from chaos.author import Author
from chaos.journal import Journal
from chaos.judges import Memory
from chaos.minder import Minder
from chaos.refactorings import Refactorings
from chaos.replicas import Replicas
from chaos.rollbacks import Rollbacks
from chaos.scene import Scene
from chaos.upgrade import NEW, OLD, Upgrade
from chaos.witness import Witness
from sealane.api.view import View
from sealane.base.errors import SealaneError

_SHOWN = 10


def figures(
    journal: Journal,
    author: Author,
    refactorings: Refactorings,
    witness: Witness,
    minder: Minder,
    memory: Memory,
) -> list[str]:
    runs: dict[str, Counter[str]] = {}
    for kind, result in sorted(witness.runs.values()):
        runs.setdefault(kind, Counter())[result] += 1
    return [
        f"Faults: {_counts(journal.struck)}",
        f"Edits: {_counts(author.edits)}",
        f"Refactorings: {_counts(refactorings.done)}",
        *(f"{kind} runs: {_counts(results)}" for kind, results in runs.items()),
        f"Rollouts: {_counts(Counter(witness.rollouts.values()))}",
        f"Searched for secrets: {len(minder.command_lines)} command lines, "
        f"{minder.scrapes} scrapes, the log, and every version of the hub's objects",
        f"Memory: {memory}",
    ]


def fleet_figures(
    replicas: Replicas, minder: Minder, witness: Witness, rollbacks: Rollbacks, upgrade: Upgrade
) -> list[str]:
    good = Counter(each.state for each in witness.endings() if not each.is_bad)
    return [
        f"Leaders: {_counts(Counter(name for _, name in replicas.terms))}, of which "
        f"{minder.step_downs} lost the Lease and exited; {len(replicas.writes())} writes",
        f"Good rollouts that ended, of every release and upgrade: {_counts(good)}",
        f"Rollbacks of every stage: {rollbacks.across_stages}",
        f"Control planes and node pools upgraded from {OLD} to {NEW}: {len(upgrade.passage.ready)}",
    ]


def cost(journal: Journal) -> str:
    """The CPU time leaves out what was orphaned by a kill."""
    return f"It took {journal.elapsed:.0f} s, and {sum(os.times()[:4]):.0f} s of CPU time"


async def explain(scene: Scene, journal: Journal) -> None:
    """Prints the timeline and the findings, and keeps the hub's objects beside the logs."""
    print("Timeline:", *journal.timeline, sep="\n  ")
    try:
        found = await aftermath.objects(scene)
        events = await scene.world.events()
    except SealaneError as error:
        print(f"The hub cannot be read: {error}")
        found, events = {}, []
    (scene.world.dir / "objects.json").write_text(json.dumps(found, indent=1))
    (scene.world.dir / "events.json").write_text(json.dumps(events, indent=1))
    print("Objects:")
    for name, obj in found.items():
        summary = View(obj)
        print(f"  {name}: {summary.state} {summary.revision[:18]} {summary.message[:300]}")
    for check, findings in journal.unmet.items():
        print(f"Unmet: {check} ({len(findings)})", *findings[:_SHOWN], sep="\n  ")


def _counts(counts: Mapping[str, int]) -> str:
    each = ", ".join(f"{name} {count}" for name, count in sorted(counts.items()))
    return f"{sum(counts.values())} ({each})"
