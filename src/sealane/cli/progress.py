"""What `sealane up` shows: a live table on a terminal, and plain lines anywhere else."""

import contextlib
import json
import time
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from sealane.api.kinds import ROLLOUT
from sealane.api.model import Json
from sealane.base.duration import format_duration
from sealane.base.key import Key, key_of
from sealane.cli.text import one_line, short_revision
from sealane.service.display import Summary, summarize

_COLOURS = {
    "Ready": "green",
    "Failed": "red",
    "Stalled": "red",
    "Running": "cyan",
    "Completed": "green",
}
_BUSY = ("Pending", "Running", "Deleting", "RollingBack")
_ENDED = ("Completed", "Cancelled", "Failed", "RolledBack")


def title(key: Key) -> str:
    return str(key) if key.namespace in ("", "default") else f"{key} in {key.namespace}"


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """A reader that has gone away must not cut a deployment short."""
        self.quiet = True


class Progress:
    """Whatever an object says is wrapped in `Text`, so it is never read as markup."""

    def __init__(self) -> None:
        self._console = _Console(highlight=False)
        self._is_live = self._console.file.isatty() and self._console.is_interactive
        self._shown: dict[Key, tuple[Summary, float]] = {}
        self._spinner = Spinner("dots", style="cyan")
        self._activity = ""

    @contextlib.contextmanager
    def showing(self) -> Iterator[None]:
        if not self._is_live:
            yield
            return
        live = Live(console=self._console, get_renderable=self._draw, transient=True)
        live.start()
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                live.stop()

    def say(self, text: str) -> None:
        self._print(Text(one_line(text)))

    def doing(self, text: str) -> None:
        """A passing step. On a terminal, the next one takes its place."""
        self._activity = one_line(text)
        if text and not self._is_live:
            self.say(text)

    def update(self, obj: Json) -> None:
        key, summary = key_of(obj), summarize(obj)
        before, since = self._shown.get(key, (None, 0.0))
        is_history = before is None and key.kind == ROLLOUT.kind and summary.state in _ENDED
        if before == summary or is_history:
            return
        same_state = before is not None and before.state == summary.state
        self._shown[key] = summary, since if same_state else time.monotonic()
        if not self._is_live:
            now = datetime.now().astimezone().strftime("%H:%M:%S")
            message = "" if summary.state == "Pending" else one_line(summary.message, 300)
            self.say(f"{now} {title(key)} {summary.state}{': ' if message else ''}{message}")

    def keep_only(self, objects: list[Json]) -> None:
        for key in self._shown.keys() - set(map(key_of, objects)):
            del self._shown[key]
            if key.kind != ROLLOUT.kind:
                self.say(f"{title(key)} is gone")

    def report(self, objects: list[Json]) -> None:
        """Each object's state and outputs, in full. A FleetRelease stands for its Rollouts."""
        objects = [obj for obj in objects if obj["kind"] != ROLLOUT.kind]
        rows = [(title(key_of(obj)), summarize(obj)) for obj in sorted(objects, key=key_of)]
        width = max((len(name) for name, _ in rows), default=0)
        self._print(Text("" if rows else "There are no objects of Sealane's kinds."))
        for name, summary in rows:
            revision = one_line(short_revision(summary.revision))
            line = Text.assemble((name.ljust(width), "bold"), "  ", _state(summary), "  ", revision)
            line.rstrip()
            self._print(line)
            for output, value in sorted(summary.outputs.items()):
                self._print(Text(f"  {one_line(output)}: {one_line(_spell(value))}"))

    def _print(self, text: Text) -> None:
        with contextlib.suppress(OSError):
            self._console.print(text, soft_wrap=True)

    def _draw(self) -> RenderableType:
        """Runs on the display's thread. What is not Ready comes first if not all will fit."""
        rows = sorted(self._shown.copy().items())
        room = max(self._console.height - 4, 1)
        if len(rows) > room:
            rows.sort(key=lambda row: row[1][0].ready)
        table = Table.grid(padding=(0, 2), expand=True)
        # The terminal echoes ^C at the end of the last row. If that wrapped, a row would stay.
        table.width = max(self._console.width - 6, 10)
        for ratio in (None, None, None, None, 1):
            table.add_column(no_wrap=True, ratio=ratio)
        for key, (summary, since) in rows[:room]:
            busy = summary.state in _BUSY
            table.add_row(
                self._spinner if busy else Text(" "),
                Text(title(key), "bold"),
                _state(summary),
                Text(format_duration(time.monotonic() - since) if busy else "", "dim"),
                Text(one_line(summary.message, 300)),
            )
        more = f"and {len(rows) - room} more" if len(rows) > room else ""
        notes = [Text(text, "dim", no_wrap=True) for text in (more, self._activity) if text]
        return Group(table, *notes)


def _state(summary: Summary) -> Text:
    return Text(summary.state, _COLOURS.get(summary.state, "yellow"))


def _spell(value: Any) -> str:
    is_plain = isinstance(value, str) and value.isprintable() and value.strip() == value != ""
    return str(value) if is_plain else json.dumps(value, ensure_ascii=False)
