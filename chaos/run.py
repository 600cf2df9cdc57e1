"""One run: set the scene, play the plan, wait for the dust to settle, and judge."""

import asyncio
import signal
import time
import traceback
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

from chaos import aftermath, judges, report
from chaos.apps import MEMBERS, STAGES
from chaos.author import Author
from chaos.data_watch import DataWatch
from chaos.faults import Faults
from chaos.journal import Journal
from chaos.minder import Minder
from chaos.plan import APPS, FLEET, Fault, Plan, Refactoring
from chaos.refactorings import Refactorings
from chaos.scene import Scene, set_scene
from chaos.witness import Witness
from sealane.base.backoff import MAX_DELAY

PATIENCE = MAX_DELAY + 180
"""Nothing hurries a retry, so the longest wait for one must fit, with its run."""
_LAST_FAULTS, _TIDYING = 300, 30


async def run(plan: Plan, directory: Path) -> bool:
    journal, task = Journal(directory / "timeline.log"), asyncio.current_task()
    assert task
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)  # To leave no child.
    async with set_scene(directory, plan.soak) as scene:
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
        self._refactoring_tasks: list[asyncio.Task[None]] = []
        self.figures: list[str] = []

    async def play(self) -> None:
        await self._author.begin()
        self._scene.operator.start()
        async with asyncio.TaskGroup() as group:
            watches = [*self._witness.watches(), *self._minder.watches(), self._data.watch()]
            tasks = [*map(group.create_task, watches)]
            for cluster in MEMBERS:
                await self._scene.world.ready(f"cluster/{cluster}")
            await self._refactorings.begin()
            tasks += await self._storm(group)
            await self._converge()
            await self._look_for_leaks()
            await self._data.look()
            for task in (*tasks, *self._refactoring_tasks):
                task.cancel()
        self._judge()

    async def _storm(self, group: asyncio.TaskGroup) -> list[asyncio.Task[None]]:
        """Returns once every fault is mended. An object may still be waiting to be made again."""
        plan, began = self._plan, time.monotonic()
        faults = Faults(self._scene, self._author, self._journal)

        def schedule(at: float, act: Callable[[], Awaitable[None]]) -> asyncio.Task[None]:
            async def later() -> None:
                await asyncio.sleep(began + at - time.monotonic())
                await act()

            return group.create_task(later())

        async def repeat(refactoring: Refactoring) -> None:
            for at in plan.refactorings[refactoring]:
                delay = began + at - time.monotonic()
                if delay > 0 or not self._refactorings.done[refactoring]:
                    await asyncio.sleep(delay)
                    await self._refactorings.play(refactoring)
                    self._journal.note(f"over: {refactoring}")

        self._refactoring_tasks = [group.create_task(repeat(each)) for each in Refactoring]
        strikes = [schedule(each.at, partial(faults.strike, each)) for each in plan.strikes]
        pushes = [schedule(p.at, partial(self._author.push, p.app, p.edit)) for p in plan.pushes]
        await asyncio.sleep(plan.seconds)
        await self._author.fix_all()
        async with asyncio.timeout(_LAST_FAULTS):
            await asyncio.wait(strikes)
        operator = self._scene.operator
        self._journal.note(f"step the clock by {-operator.offset:+}s, to the true time")
        operator.step_clock(-operator.offset)
        return pushes

    async def _converge(self) -> None:
        scene, author, began = self._scene, self._author, time.monotonic()
        self._journal.note("every fault is mended")
        await author.fix_all()
        # A rollout may still fail of a fault that has only just ended. A third has no such excuse.
        pushes_left = 2
        while True:
            refactored = all(task.done() for task in self._refactoring_tasks)
            found = await aftermath.objects(scene)
            if pushes_left and aftermath.needs_a_push(found, author):
                pushes_left -= 1
                await author.push(FLEET)
            unmet = await aftermath.unconverged(scene, author, found)
            if not refactored:
                unmet.append(f"a refactoring waits for {sorted(self._refactorings.waiting)}")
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

    def _judge(self) -> None:
        journal, witness, operator = self._journal, self._witness, self._scene.operator
        log = operator.log.read_text(errors="replace")
        witness.search("the operator's log", log)
        traces = (line for line in log.splitlines() if "Traceback (most recent call last)" in line)
        journal.fail("crashes", *(f"its log has a stack trace: {line[-700:]}" for line in traces))
        skipped = judges.skipped_stages(witness.passage, STAGES, self._plan.soak, operator.steps)
        journal.fail("stages", *skipped)
        samples = (f"{at - operator.born:.0f} {size}\n" for at, size in operator.memory)
        operator.log.with_name("memory.log").write_text("".join(samples))
        memory = judges.Memory.of(operator.memory)
        journal.fail("memory", *memory.growth())
        journal.fail("coverage", *self._unexercised())
        self.figures[:0] = report.figures(
            journal, self._author, self._refactorings, witness, self._minder, memory
        )

    def _unexercised(self) -> list[str]:
        """A check that had nothing to look at has shown nothing."""
        witness, minder = self._witness, self._minder
        happened = {f"the fault `{fault}`": self._journal.struck[fault] for fault in Fault}
        happened |= {f"the end of `{each}`": self._refactorings.done[each] for each in Refactoring}
        for kind in {*APPS.values()} - {APPS[FLEET]}:
            happened[f"a good run of a {kind}"] = (kind, "Succeeded") in witness.runs.values()
        happened["a completed rollout"] = "COMPLETED" in witness.rollouts.values()
        happened["every stage"] = {cluster for cluster, _ in witness.passage.ready} == {*MEMBERS}
        happened["a command line"] = len(minder.command_lines)
        happened["the metrics"] = minder.scrapes
        return [f"the run never saw {what}" for what, seen in happened.items() if not seen]
