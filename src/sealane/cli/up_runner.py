"""The life of one `sealane up`: control plane, manifests, operator, and the way back down."""

import asyncio
import contextlib
import logging.handlers
import shlex
import signal
from collections.abc import Coroutine
from pathlib import Path
from typing import Any

from sealane.api.kinds import ROLLOUT
from sealane.api.model import Json
from sealane.api.view import View
from sealane.base.duration import format_duration
from sealane.base.errors import SealaneError
from sealane.base.key import key_of
from sealane.base.logs import configure_logs
from sealane.base.text import count
from sealane.cli.apply import apply_manifests
from sealane.cli.exits import Exit, Failure
from sealane.cli.local_settings import local_settings
from sealane.cli.progress import Progress, title
from sealane.cli.upgrade_failures import upgrade_causes
from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.kube.documents import Document
from sealane.kube.resources import Resource
from sealane.local.controlplane import ControlPlane
from sealane.operator.crds import install_crds
from sealane.operator.main import Operator
from sealane.registry import KINDS
from sealane.service.objects import release_of
from sealane.service.plans import waiting_plan
from sealane.service.rollouts.objects import is_moving, status_of
from sealane.tools.toolbox import Toolbox
from sealane.web.server import serving

_LOG_BYTES = 10 * 2**20
_LOG_BACKUPS = 2
_WAITS_FOR_ANOTHER = ("EarlierRollout", "EarlierUpgrade", "Skew")
# How many calls of `Operator.stop` each takes.
_DRAIN, _INTERRUPT, _ABANDON = 1, 2, 3
_STOP_NOTICES = {
    _DRAIN: "Stopping once runs have ended; Ctrl-C again interrupts them",
    _INTERRUPT: "Interrupting any runs; Ctrl-C abandons them",
    _ABANDON: "Abandoning any runs",
}


class LocalRun:
    def __init__(
        self, data_dir: Path, *, once: bool, timeout: float | None, ui: bool = False
    ) -> None:
        self._dir, self._once, self._timeout, self._ui = data_dir, once, timeout, ui
        self._progress = Progress()
        self._toolbox = Toolbox(progress=self._progress.doing)
        self._stopping = asyncio.Event()
        self._cut_short: Exit | None = None
        self._starting: asyncio.Task[Any] | None = None
        self._operator: Operator | None = None
        self._stops = 0

    async def run(self, documents: list[Document]) -> None:
        """Returns if all went well, and raises a Failure with the causes if not."""
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                loop.add_signal_handler(number, self._stop, Exit.INTERRUPTED)
        if self._timeout:
            loop.call_later(self._timeout, self._stop, Exit.TIMED_OUT)
        with self._progress.showing():
            try:
                objects = await self._serve(documents)
            except asyncio.CancelledError:
                if self._cut_short is None:
                    raise
                objects = None
        if objects is not None:
            self._progress.report(objects)
        self._judge(objects)

    def _stop(self, why: Exit) -> None:
        """Each signal is firmer than the last. The timeout interrupts runs at once."""
        if not self._stopping.is_set():
            self._cut_short = why
            self._stopping.set()
        if self._starting:
            self._starting.cancel()
            self._starting = None
        elif self._operator:
            level = _INTERRUPT if why is Exit.TIMED_OUT else min(self._stops + 1, _ABANDON)
            self._stop_operator(level)
            self._progress.say(_STOP_NOTICES[level])

    def _stop_operator(self, level: int) -> None:
        while self._operator and self._stops < level:
            self._stops += 1
            self._operator.stop()

    async def _serve(self, documents: list[Document]) -> list[Json] | None:
        """The objects as they were at the end, or None if the operator never started."""
        self._starting = asyncio.current_task()
        self._progress.doing("Starting the control plane")
        async with (
            ControlPlane(self._dir, self._toolbox) as plane,
            KubeClient(load_connection(plane.kubeconfig)) as client,
            contextlib.AsyncExitStack() as page,
        ):
            try:
                self._open_log()
                await install_crds(client)
            finally:
                # From here a signal cancels nothing, so that the files are never half applied.
                self._starting = None
            if documents:
                self._progress.doing(f"Applying {count(len(documents), 'object')}")
                await apply_manifests(client, documents)
            if self._stopping.is_set():
                return None
            self._progress.doing("")
            if not self._once:
                kubeconfig = shlex.quote(str(plane.kubeconfig))
                self._progress.say(
                    f"Running until Ctrl-C. Use it with: export KUBECONFIG={kubeconfig}"
                )
            if self._ui:
                link = await page.enter_async_context(serving(client, []))
                self._progress.say(f"The fleet page: {link}")
            return await self._operate(plane, client)

    def _open_log(self) -> None:
        handler = logging.handlers.RotatingFileHandler(
            self._dir / "operator.log", "a", _LOG_BYTES, _LOG_BACKUPS, encoding="utf-8"
        )
        configure_logs("info", "console", handler)

    async def _operate(self, plane: ControlPlane, client: KubeClient) -> list[Json]:
        settings = local_settings(self._dir / "cache", self._dir)
        operator = self._operator = Operator(settings, client, self._toolbox)
        operator.on_change(self._progress.update)
        running = asyncio.create_task(operator.run())
        try:
            await _first(
                _ended(running),
                _lost(plane),
                self._stopping.wait(),
                self._drop_deleted(operator),
                *([at_rest(operator)] if self._once else []),
            )
            # Taken now, since a retry or an interruption would blur the causes.
            objects = operator.objects()
            self._stopping.set()
            self._stop_operator(_DRAIN)
            await _first(_ended(running), _lost(plane))
        finally:
            if not running.done():
                self._stop_operator(_INTERRUPT)
                await asyncio.wait([running])
            self._operator = None
        self._progress.doing("Stopping the control plane")
        if self._cut_short is Exit.INTERRUPTED or (self._cut_short and not objects):
            return [obj for kind in KINDS for obj in await client.list(Resource.of(kind))]
        return objects

    async def _drop_deleted(self, operator: Operator) -> None:
        while True:
            await asyncio.sleep(1)
            self._progress.keep_only(operator.objects())

    def _judge(self, objects: list[Json] | None) -> None:
        judged = sorted(
            (o for o in objects or [] if o["kind"] != "Rollout" and not release_of(o)), key=key_of
        )
        summaries = [(key_of(obj), View(obj)) for obj in judged]
        faults = dict(upgrade_causes(objects or [])) | {
            key: f"{summary.state}: {summary.message}".removesuffix(": ")
            for key, summary in summaries
            if not summary.ready
        }
        causes = [f"{title(key)}: {fault}" for key, fault in sorted(faults.items())]
        total = len({*faults, *map(key_of, judged)})
        tally = f"not Ready: {len(causes)} of {count(total, 'object')}"
        if waiting := [obj for obj in objects or [] if waiting_plan(obj)]:
            tally += f", with {count(len(waiting), 'plan')} waiting on a person"
        if self._cut_short is Exit.INTERRUPTED:
            if self._once:
                raise Failure("interrupted", Exit.INTERRUPTED, causes)
            for cause in causes:
                self._progress.say(cause)
        elif self._cut_short and (self._once or causes or objects is None):
            detail = f"; {tally}" if causes else " while starting" if objects is None else ""
            after = format_duration(self._timeout or 0)
            raise Failure(f"timed out after {after}{detail}", Exit.TIMED_OUT, causes)
        elif causes:
            raise Failure(f"{tally}; the log is {self._dir / 'operator.log'}", details=causes)


async def _first(*waits: Coroutine[Any, Any, object]) -> None:
    """Ends, or fails, as the first of them does."""
    tasks = [asyncio.create_task(wait) for wait in waits]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()


async def at_rest(operator: Operator) -> None:
    """The operator is idle during a soak, or before a window opens, yet there is more to come."""
    while True:
        await operator.settled()
        if not any(map(_moves_by_itself, operator.mgr.cache.all(ROLLOUT.kind).values())):
            return
        await asyncio.sleep(0.2)


def _moves_by_itself(rollout: Json) -> bool:
    """One that waits for another moves only if that one does."""
    wait = status_of(rollout).waiting_for
    return is_moving(rollout) and not (wait and wait.reason in _WAITS_FOR_ANOTHER)


async def _ended(task: asyncio.Task[None]) -> None:
    await asyncio.shield(task)


async def _lost(plane: ControlPlane) -> None:
    raise SealaneError(str(await plane.failed()))
