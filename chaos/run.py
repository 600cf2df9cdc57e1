"""One run: set the scene, play the plan, wait for the dust to settle, and judge."""

import asyncio
import signal
import time
import traceback
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path

from chaos import aftermath, fleet_judges, judges, report
from chaos.apps import MEMBERS, SERVERS, STAGES
from chaos.author import Author
from chaos.data_watch import DataWatch
from chaos.faults import Faults
from chaos.journal import Journal
from chaos.minder import Minder
from chaos.plan import APPS, FLEET, Fault, Plan, Refactoring
from chaos.refactorings import Refactorings
from chaos.rollbacks import Rollbacks
from chaos.scene import Scene, set_scene
from chaos.upgrade import Upgrade
from chaos.witness import Witness
from sealane.base.backoff import MAX_DELAY
from sealane.base.errors import SealaneError

PATIENCE = MAX_DELAY + 180
"""Nothing hurries a retry, so the longest wait for one must fit, with its run."""
_LAST_FAULTS, _TIDYING = 300, 30


async def run(plan: Plan, directory: Path) -> bool:
    journal, task = Journal(directory / "timeline.log"), asyncio.current_task()
    assert task
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)  # To leave no child.
    async with set_scene(directory, plan) as scene:
        ordeal = Ordeal(plan, scene, journal)
        try:
            await ordeal.play()
        except Exception as error:
            journal.fail("the run itself", "".join(traceback.format_exception(error)))
        if journal.unmet:
            await report.explain(scene, journal)
    print(*ordeal.figures, report.cost(journal), sep="\n")
    print(
        f"seed {plan.seed}:", f"FAILED ({', '.join(journal.unmet)})" if journal.unmet else "passed"
    )
    return not journal.unmet


class Ordeal:
    def __init__(self, plan: Plan, scene: Scene, journal: Journal) -> None:
        self._plan, self._scene, self._journal = plan, scene, journal
        self._author = Author(scene, journal)
        self._witness = Witness(scene, self._author, journal)
        self._minder = Minder(scene, self._witness, journal)
        self._data = DataWatch(scene, journal)
        self._refactorings = Refactorings(scene, self._author, self._data)
        self._rollbacks = Rollbacks(scene, self._author, self._witness, journal)
        self._upgrade = Upgrade(scene, journal, plan.upgrade_step)
        self._refactoring_tasks: list[asyncio.Task[None]] = []
        self.figures: list[str] = []

    async def play(self) -> None:
        await self._author.begin()
        await self._upgrade.begin(self._plan.soak)
        for replica in self._scene.replicas.all:
            replica.start()
        async with asyncio.TaskGroup() as group:
            watches = [*self._witness.watches(), *self._minder.watches(), self._data.watch()]
            tasks = [*map(group.create_task, [*watches, *self._upgrade.watches()])]
            for cluster in (*MEMBERS, *SERVERS):
                await self._scene.world.ready(f"cluster/{cluster}")
            await self._refactorings.begin()
            await self._rollbacks.begin()
            tasks += await self._storm(group)
            await self._converge()
            await self._look_for_leaks()
            await self._data.look()
            memory = await self._leaders_memory()
            for task in (*tasks, *self._refactoring_tasks):
                task.cancel()
        self._judge(memory)

    async def _storm(self, group: asyncio.TaskGroup) -> list[asyncio.Task[None]]:
        """Returns once every fault is mended. An object may still be waiting to be made again."""
        plan, began = self._plan, time.monotonic()
        faults = Faults(self._scene, self._author, self._journal)

        def schedule(at: float, act: Callable[[], Awaitable[None]]) -> asyncio.Task[None]:
            async def later() -> None:
                await asyncio.sleep(began + at - time.monotonic())
                await act()

            return group.create_task(later())

        async def repeat(
            what: str, times: Sequence[float], act: Callable[[], Awaitable[None]]
        ) -> None:
            for index, at in enumerate(times):
                delay = began + at - time.monotonic()
                if delay > 0 or index == 0:
                    await asyncio.sleep(delay)
                    await act()
                    self._journal.note(f"over: {what}")

        repeated = [
            repeat(each, plan.refactorings[each], partial(self._refactorings.play, each))
            for each in Refactoring
        ]
        repeated.append(repeat("roll back every stage", plan.rollbacks, self._rollbacks.play))
        self._refactoring_tasks = [*map(group.create_task, repeated)]
        strikes = [schedule(each.at, partial(faults.strike, each)) for each in plan.strikes]
        pushes = [schedule(p.at, partial(self._author.push, p.app, p.edit)) for p in plan.pushes]
        pushes.append(schedule(plan.upgrade_at, self._upgrade.offer))
        await asyncio.sleep(plan.seconds)
        await self._author.fix_all()
        async with asyncio.timeout(_LAST_FAULTS):
            await asyncio.wait(strikes)
        replicas = self._scene.replicas
        self._journal.note(f"step the clock by {-replicas.offset:+}s, to the true time")
        replicas.step_clock(-replicas.offset)
        return pushes

    async def _converge(self) -> None:
        scene, author, began = self._scene, self._author, time.monotonic()
        self._journal.note("every fault is mended")
        await author.fix_all()
        while True:
            refactored = all(task.done() for task in self._refactoring_tasks)
            found = await aftermath.objects(scene)
            try:
                unmet = await self._upgrade.unfinished(found)
                unmet += await aftermath.unconverged(scene, author, found)
            except SealaneError as error:  # The upgrade may still restart a member.
                unmet = [f"a member cannot be read: {error}"]
            if not refactored:
                unmet.append(f"a refactoring waits for {sorted(self._refactorings.waiting)}")
                unmet.append(f"the rollbacks last waited for {self._rollbacks.waiting}")
            # After a loss, a refactoring may wait for an object that is gone.
            if not unmet or "data" in self._journal.unmet or time.monotonic() > began + PATIENCE:
                break
            await asyncio.sleep(1)
        self._journal.fail("convergence", *unmet)
        how = "not converged after" if unmet else "converged in"
        self.figures.append(self._note(f"{how} {time.monotonic() - began:.0f} s"))

    def _note(self, text: str) -> str:
        self._journal.note(text)
        return f"With the faults removed: {text}"

    async def _look_for_leaks(self) -> None:
        scene, author = self._scene, self._author
        lasting, deadline = aftermath.litter(scene, author), time.monotonic() + _TIDYING
        while (left := await aftermath.leaks(scene, author)) or lasting:
            if time.monotonic() > deadline:
                break
            await asyncio.sleep(1)
            lasting &= aftermath.litter(scene, author)
        self._journal.fail("leaks", *left, *judges.strays((), sorted(lasting)))

    async def _leaders_memory(self) -> judges.Memory:
        async with asyncio.timeout(PATIENCE):
            while not (samples := (await self._scene.replicas.await_leader()).memory):
                await asyncio.sleep(1)
        lines = (f"{at - samples[0][0]:.0f} {size}\n" for at, size in samples)
        (self._scene.world.dir / "memory.log").write_text("".join(lines))
        return judges.Memory.of(samples)

    def _judge(self, memory: judges.Memory) -> None:
        journal, witness, replicas = self._journal, self._witness, self._scene.replicas
        log = "".join(each.log.read_text(errors="replace") for each in replicas.all)
        witness.search("the operator's log", log)
        traces = (line for line in log.splitlines() if "Traceback (most recent call last)" in line)
        journal.fail("crashes", *(f"its log has a stack trace: {line[-700:]}" for line in traces))
        soak, steps, upgraded = self._plan.soak, replicas.steps, self._upgrade.passage
        journal.fail("stages", *judges.skipped_stages(witness.passage, STAGES, soak, steps))
        journal.fail("election", *fleet_judges.second_actors(replicas.writes()))
        journal.fail("rollouts", *fleet_judges.wrong_endings(witness.endings()))
        journal.fail("upgrade", *fleet_judges.disordered_upgrade(upgraded, SERVERS, soak, steps))
        journal.fail("memory", *memory.growth())
        journal.fail("coverage", *self._unexercised())
        self.figures[:0] = report.figures(
            journal, self._author, self._refactorings, witness, self._minder, memory
        ) + report.fleet_figures(replicas, self._minder, witness, self._rollbacks, self._upgrade)

    def _unexercised(self) -> list[str]:
        """A check that had nothing to look at has shown nothing."""
        witness, minder = self._witness, self._minder
        happened = {f"the fault `{fault}`": self._journal.struck[fault] for fault in Fault}
        happened |= {f"the end of `{each}`": self._refactorings.done[each] for each in Refactoring}
        for kind in {*APPS.values()} - {APPS[FLEET]}:
            happened[f"a good run of a {kind}"] = (kind, "Succeeded") in witness.runs.values()
        happened["a completed rollout"] = "COMPLETED" in witness.rollouts.values()
        happened["every stage"] = {cluster for cluster, _ in witness.passage.ready} == {*MEMBERS}
        happened["a rollback of every stage"] = self._rollbacks.across_stages
        replicas = self._scene.replicas
        leaders = {name for _, name in replicas.terms}
        happened |= {f"{each.name} lead": each.name in leaders for each in replicas.all}
        happened["a command line"] = len(minder.command_lines)
        happened["the metrics"] = minder.scrapes
        return [f"the run never saw {what}" for what, seen in happened.items() if not seen]
