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
_ENDED = ("Completed", "Cancelled", "Failed", "RolledBack", "RollbackIncomplete")


def title(key: Key) -> str:
    return str(key) if key.namespace in ("", "default") else f"{key} in {key.namespace}"


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Stop printing and carry on, since a closed pipe must not interrupt a deployment."""
        self.quiet = True


class Progress:
    """Prints objects' states. Their text is wrapped in `Text`, so it is never read as markup."""

    def __init__(self) -> None:
        self._console = _Console(highlight=False)
        self._is_live = self._console.file.isatty() and self._console.is_interactive
        self._rows: dict[Key, tuple[Summary, float]] = {}
        self._spinner = Spinner("dots", style="cyan")
        self._activity = ""

    @contextlib.contextmanager
    def live_display(self) -> Iterator[None]:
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

    def print_line(self, text: str) -> None:
        self._print(Text(one_line(text)))

    def set_activity(self, text: str) -> None:
        """Show the current step. On a terminal, it replaces the previous one."""
        self._activity = one_line(text)
        if text and not self._is_live:
            self.print_line(text)

    def update(self, obj: Json) -> None:
        key, summary = key_of(obj), summarize(obj)
        before, since = self._rows.get(key, (None, 0.0))
        ended_earlier = before is None and key.kind == ROLLOUT.kind and summary.state in _ENDED
        if before == summary or ended_earlier:
            return
        same_state = before is not None and before.state == summary.state
        self._rows[key] = summary, since if same_state else time.monotonic()
        if not self._is_live:
            now = datetime.now().astimezone().strftime("%H:%M:%S")
            message = "" if summary.state == "Pending" else one_line(summary.message, 300)
            self.print_line(f"{now} {title(key)} {summary.state}{': ' if message else ''}{message}")

    def keep_only(self, objects: list[Json]) -> None:
        for key in self._rows.keys() - set(map(key_of, objects)):
            del self._rows[key]
            if key.kind != ROLLOUT.kind:
                self.print_line(f"{title(key)} is gone")

    def report(self, objects: list[Json]) -> None:
        """Print each object's final state and outputs. A FleetRelease represents its Rollouts."""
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
                self._print(Text(f"  {one_line(output)}: {one_line(_format_output(value))}"))

    def _print(self, text: Text) -> None:
        with contextlib.suppress(OSError):
            self._console.print(text, soft_wrap=True)

    def _draw(self) -> RenderableType:
        """Build the table, on rich's thread. If rows are cut off, unready objects come first."""
        rows = sorted(self._rows.copy().items())
        max_rows = max(self._console.height - 4, 1)
        if len(rows) > max_rows:
            rows.sort(key=lambda row: row[1][0].ready)
        table = Table.grid(padding=(0, 2), expand=True)
        # The terminal echoes ^C at the end of the last row. A wrap would leave a stale row.
        table.width = max(self._console.width - 6, 10)
        for ratio in (None, None, None, None, 1):
            table.add_column(no_wrap=True, ratio=ratio)
        for key, (summary, since) in rows[:max_rows]:
            busy = summary.state in _BUSY
            table.add_row(
                self._spinner if busy else Text(" "),
                Text(title(key), "bold"),
                _state(summary),
                Text(format_duration(time.monotonic() - since) if busy else "", "dim"),
                Text(one_line(summary.message, 300)),
            )
        more = f"and {len(rows) - max_rows} more" if len(rows) > max_rows else ""
        notes = [Text(text, "dim", no_wrap=True) for text in (more, self._activity) if text]
        return Group(table, *notes)


def _state(summary: Summary) -> Text:
    return Text(summary.state, _COLOURS.get(summary.state, "yellow"))


def _format_output(value: Any) -> str:
    is_plain = isinstance(value, str) and value.isprintable() and value.strip() == value != ""
    return str(value) if is_plain else json.dumps(value, ensure_ascii=False)
