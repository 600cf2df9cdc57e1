"""Runs `sealane up`: starts a control plane, applies manifests, runs the operator, and stops."""

import asyncio
import contextlib
import shlex
import signal
from collections.abc import Awaitable
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

from sealane.api.model import Json
from sealane.base.duration import format_duration
from sealane.base.errors import SealaneError
from sealane.base.logs import configure_logs
from sealane.base.text import count
from sealane.cli.commands.setup.up.progress import Progress, title
from sealane.cli.exits import Exit, Failure
from sealane.kube.client import KubeClient
from sealane.kube.config import load_connection
from sealane.kube.documents import Document
from sealane.kube.resources import Resource
from sealane.local.controlplane import ControlPlane
from sealane.operator.crds import install_crds
from sealane.operator.main import Operator
from sealane.operator.settings import local_settings
from sealane.registry import KINDS
from sealane.service.apply import apply_manifests
from sealane.service.outcome import at_rest, readiness_of
from sealane.tools.toolbox import Toolbox
from sealane.web.server import serving

_LOG_BYTES = 10 * 2**20
_LOG_BACKUPS = 2
# The stop levels. Each is the number of calls of `Operator.stop` that reaches it.
_DRAIN, _INTERRUPT, _ABANDON = 1, 2, 3
_STOP_NOTICES = {
    _DRAIN: "Stopping once runs have ended; Ctrl-C again interrupts them",
    _INTERRUPT: "Interrupting any runs; Ctrl-C abandons them",
    _ABANDON: "Abandoning any runs",
}
_SIMULATED_NOTICE = "The local nodes are simulated: pods turn Ready, but no container runs"


class UpRunner:
    def __init__(self, data_dir: Path, *, once: bool, timeout: float | None, ui: bool) -> None:
        self._dir, self._once, self._timeout, self._ui = data_dir, once, timeout, ui
        self._progress = Progress()
        self._toolbox = Toolbox(progress=self._progress.set_activity)
        self._stopping = asyncio.Event()
        self._stop_reason: Exit | None = None
        self._starting: asyncio.Task[Any] | None = None
        self._operator: Operator | None = None
        self._stops = 0

    async def run(self, documents: list[Document]) -> None:
        """Run until stopped. Raise a Failure that lists the objects that are not Ready."""
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                loop.add_signal_handler(number, self._stop, Exit.INTERRUPTED)
        if self._timeout:
            loop.call_later(self._timeout, self._stop, Exit.TIMED_OUT)
        with self._progress.live_display():
            try:
                objects = await self._serve(documents)
            except asyncio.CancelledError:
                if self._stop_reason is None:
                    raise
                objects = None
        if objects is not None:
            self._progress.report(objects)
        self._exit(objects)

    def _stop(self, reason: Exit) -> None:
        """Go to the next stop level on each signal. A timeout interrupts runs at once."""
        if not self._stopping.is_set():
            self._stop_reason = reason
            self._stopping.set()
        if self._starting:
            self._starting.cancel()
            self._starting = None
        elif self._operator:
            level = _INTERRUPT if reason is Exit.TIMED_OUT else min(self._stops + 1, _ABANDON)
            self._stop_operator(level)
            self._progress.print_line(_STOP_NOTICES[level])

    def _stop_operator(self, level: int) -> None:
        while self._operator and self._stops < level:
            self._stops += 1
            self._operator.stop()

    async def _serve(self, documents: list[Document]) -> list[Json] | None:
        """Return the objects as they were at the end, or None if the operator never started."""
        self._starting = asyncio.current_task()
        self._progress.set_activity("Starting the control plane")
        async with (
            ControlPlane(self._dir, self._toolbox, workloads=True) as plane,
            KubeClient(load_connection(plane.kubeconfig)) as client,
            contextlib.AsyncExitStack() as web_ui,
        ):
            try:
                file = self._dir / "operator.log"
                handler = RotatingFileHandler(file, "a", _LOG_BYTES, _LOG_BACKUPS, encoding="utf-8")
                configure_logs("info", "console", handler)
                await install_crds(client)
            finally:
                # From here on, a signal cancels nothing, so that the files are never half applied.
                self._starting = None
            if documents:
                self._progress.set_activity(f"Applying {count(len(documents), 'object')}")
                await apply_manifests(client, documents)
            if self._stopping.is_set():
                return None
            self._progress.set_activity("")
            self._progress.print_line(_SIMULATED_NOTICE)
            if not self._once:
                kubeconfig = shlex.quote(str(plane.kubeconfig))
                self._progress.print_line(
                    f"Running until Ctrl-C. Use it with: export KUBECONFIG={kubeconfig}"
                )
            if self._ui:
                link = await web_ui.enter_async_context(serving(client, []))
                self._progress.print_line(f"The fleet page: {link}")
            return await self._operate(plane, client)

    async def _operate(self, plane: ControlPlane, client: KubeClient) -> list[Json]:
        settings = local_settings(self._dir / "cache", self._dir)
        operator = self._operator = Operator(settings, client, self._toolbox)
        operator.on_change(self._progress.update)
        running = asyncio.create_task(operator.run())
        try:
            await _first_completed(
                asyncio.shield(running),
                _raise_on_exit(plane),
                self._stopping.wait(),
                self._drop_deleted(operator),
                *([at_rest(operator)] if self._once else []),
            )
            # Read the objects now, since a retry or an interruption would replace their messages.
            objects = operator.objects()
            self._stopping.set()
            self._stop_operator(_DRAIN)
            await _first_completed(asyncio.shield(running), _raise_on_exit(plane))
        finally:
            if not running.done():
                self._stop_operator(_INTERRUPT)
                await asyncio.wait([running])
            self._operator = None
        self._progress.set_activity("Stopping the control plane")
        if self._stop_reason is Exit.INTERRUPTED or (self._stop_reason and not objects):
            return [obj for kind in KINDS for obj in await client.list(Resource.of(kind))]
        return objects

    async def _drop_deleted(self, operator: Operator) -> None:
        while True:
            await asyncio.sleep(1)
            self._progress.keep_only(operator.objects())

    def _exit(self, objects: list[Json] | None) -> None:
        """Raise the Failure that gives the exit code, unless the code is 0."""
        readiness = readiness_of(objects or [])
        causes = [f"{title(key)}: {cause}" for key, cause in readiness.failures.items()]
        totals = f"not Ready: {len(causes)} of {count(readiness.total, 'object')}"
        if readiness.waiting_plans:
            totals += f", with {count(readiness.waiting_plans, 'plan')} waiting for approval"
        if self._stop_reason is Exit.INTERRUPTED:
            if self._once:
                raise Failure("interrupted", Exit.INTERRUPTED, causes)
            for cause in causes:
                self._progress.print_line(cause)
        elif self._stop_reason and (self._once or causes or objects is None):
            detail = f"; {totals}" if causes else " while starting" if objects is None else ""
            after = format_duration(self._timeout or 0)
            raise Failure(f"timed out after {after}{detail}", Exit.TIMED_OUT, causes)
        elif causes:
            raise Failure(f"{totals}; the log is {self._dir / 'operator.log'}", details=causes)


async def _first_completed(*waits: Awaitable[object]) -> None:
    """Wait for the first to end, cancel the others, and raise its error if it failed."""
    tasks = [asyncio.ensure_future(wait) for wait in waits]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()


async def _raise_on_exit(plane: ControlPlane) -> None:
    raise SealaneError(str(await plane.failed()))
