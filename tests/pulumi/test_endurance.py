"""Many kills, and many runs. `make endurance` runs the long form of each."""

import asyncio
import itertools
import os
import random
from collections import Counter

import pytest

from sealane.api.view import View, is_current
from tests.support.operator_process import OperatorProcess
from tests.support.pulumi import files_project, yaml_project
from tests.support.waiting import until
from tests.support.world import check_status

KILLS, RUNS, WARM_UP = (50, 200, 20) if os.environ.get("ENDURANCE") else (4, 10, 4)
SEED = int(os.environ.get("ENDURANCE_SEED", "1"))

pytestmark = pytest.mark.timeout(60 * KILLS)

# As in a cloud, each creation makes a new resource, so one that is forgotten stays to be found.
PROGRAM = """
import os, time
import pulumi
from pulumi.dynamic import *

def step(path, text):
    with open(os.path.dirname(path) + "/journal", "a") as journal:
        journal.write("step\\n")
    time.sleep(0.1)
    if text:
        with open(path, "w") as file:
            file.write(text)
    elif os.path.exists(path):
        os.remove(path)
    time.sleep(0.3)

class Files(ResourceProvider):
    def create(self, props):
        id = props["path"] + "." + os.urandom(4).hex()
        step(id, props["text"])
        return CreateResult(id, props)

    def diff(self, id, old, new):
        return DiffResult(changes=old["text"] != new["text"])

    def update(self, id, old, new):
        step(id, new["text"])
        return UpdateResult(new)

    def delete(self, id, props):
        step(id, None)

class File(Resource):
    pass

config = pulumi.Config()
for name, text in config.require_object("files").items():
    path = f"{config.require('folder')}/{pulumi.get_stack()}.{name}"
    File(Files(), name, {"path": path, "text": text})
"""
FILES = {"create": {"a": "1", "b": "1"}, "update": {"a": "2", "b": None, "c": "2"}}


@pytest.fixture
async def operator(world):
    async with OperatorProcess(world) as operator:
        yield operator


class Ordeal:
    """Takes one Stack after another through its life, and kills the operator in each phase."""

    def __init__(self, world, stacks, operator):
        self.world, self.stacks, self.operator = world, stacks, operator
        self.random, self.tally = random.Random(SEED), Counter()
        self.shown = set()
        """The URNs that a status has shown as pending."""

    async def phase(self, name, phase):
        world, ref = self.world, f"stack/{name}"
        if phase == "create":
            await world.apply(self.stacks.files_stack(FILES[phase], name, destroyOnFinalize=True))
        elif phase == "update":
            await world.edit(ref, config={"files": FILES[phase]})
        else:
            await world.delete(ref)
        await self._kill(ref, phase)
        while self.tally["kills"] < KILLS and self.random.random() < 0.25:
            await self._kill(ref, "recovery")
        await until(lambda: self._done(ref), timeout=120)
        assert not self.stacks.locks()

    async def _kill(self, ref, phase):
        """Soon after a landmark, so that the points are spread alike on a slow machine."""
        stacks, steps, locks = self.stacks, self.stacks.journal(), set(self.stacks.locks())
        stacks.take_lines()
        landmarks = {
            "call": stacks.take_lines,
            "lock": lambda: set(stacks.locks()) - locks,
            "step": lambda: stacks.journal() != steps,
        }
        landmark = self.random.choice(["call", "lock", "step", "step"])
        delay, children = self.random.uniform(0, 0.5), self.random.random() < 0.5

        async def reached():
            return landmarks[landmark]() or await self._done(ref)

        await until(reached, timeout=120)
        await asyncio.sleep(delay)
        await self.operator.kill(children=children)
        status = (await self.world.get(ref) or {}).get("status", {})
        self.tally.update(["kills", f"in {phase}", "with children" if children else "alone"])
        self.tally.update({"during a run": "run" in status, "under a lock": bool(stacks.locks())})
        self.operator.start()

    async def _done(self, ref):
        self.operator.check_running()
        stack = await self.world.get(ref)
        if stack is None:
            return True
        check_status(stack)
        self.shown |= {each["urn"] for each in stack.get("status", {}).get("pendingOperations", [])}
        deleting = "deletionTimestamp" in stack["metadata"]
        return not deleting and is_current(stack) and View(stack).ready

    async def check_resources(self, name):
        """Each is in the state, or has a pending creation of its own that was reported."""
        stacks, state = self.stacks, self.stacks.checkpoint(name) or {}
        tracked = {
            r["id"]: r["outputs"]["text"]
            for r in state.get("resources", [])
            if "text" in r.get("outputs", {})
        }
        real = {str(file): file.read_text() for file in stacks.folder.glob(f"{name}.*")}
        assert tracked.items() <= real.items()
        if await self.world.get(f"stack/{name}") is None:
            assert not tracked
        pending = Counter(each["resource"]["urn"] for each in state.get("pending_operations", []))
        prefix = f"urn:pulumi:{name}::app::pulumi-python:dynamic:Resource::"
        strays = Counter(prefix + file.split(".")[-2] for file in real.keys() - tracked.keys())
        assert strays <= pending
        said = " ".join(event["message"] for event in await self.world.events(name))
        assert all(urn in self.shown or urn in said for urn in pending)
        return strays.total()


@pytest.mark.long
async def test_random_kills_leave_no_lock_and_no_resource_unreported(world, stacks, operator):
    stacks.repo.commit(files_project() | {"__main__.py": PROGRAM})
    operator.start()
    ordeal, strays = Ordeal(world, stacks, operator), {}
    lives = ((f"s{n}", p) for n in itertools.count() for p in ("create", "update", "destroy"))
    while ordeal.tally["kills"] < KILLS:
        name, phase = next(lives)
        await ordeal.phase(name, phase)
        strays[name] = await ordeal.check_resources(name)
    await until(lambda: not operator.offspring())
    events = await world.events()
    cleared = sum(e.get("count", 1) for e in events if e["reason"] == "StaleLockCleared")
    print(f"\nseed {SEED}: {dict(ordeal.tally)}, {len(strays)} Stacks, {cleared} locks cleared")
    print(f"{sum(strays.values())} resources outside the state, all reported")
    assert ordeal.tally["during a run"] >= KILLS / 2


@pytest.mark.long
async def test_forced_runs_leave_memory_descriptors_processes_and_disk_flat(
    world, stacks, operator
):
    stacks.repo.commit({"Pulumi.yaml": yaml_project({"n": 1})})
    await world.apply(stacks.stack())
    operator.start()
    await world.ready("stack/app")
    usage = {}
    for run in range(1, RUNS + 1):
        await world.request("stack/app")
        await world.wait(
            "stack/app", lambda s, n=run: s["status"]["runCount"] == n + 1 and View(s).ready
        )
        if run in (WARM_UP, RUNS // 2, RUNS):
            await until(lambda: not operator.usage()["processes"])
            usage[run] = operator.usage()
            print(f"\nafter {run} runs: {usage[run]}", end="")
    # Connections and threads are pooled, so their numbers move by a few.
    slack = {"memory": 2 * 1024**2, "descriptors": 3, "threads": 3, "disk": 1024}
    for name, first in usage[WARM_UP].items():
        assert usage[RUNS][name] <= first + slack.get(name, 0), usage
