"""Writes one revision's record through its states, as Helm would have."""

from collections.abc import Iterable

from sealane.api.model import Json
from sealane.apply.hooks import Hook
from sealane.clusters.inventory import ObjectId
from sealane.kinds.helm.inputs import Context
from sealane.kinds.helm.model import ReleaseStatus
from sealane.kinds.helm.release.history import History, created_annotation
from sealane.kinds.helm.release.storage import StoredRevision


class RecordWriter:
    stored: StoredRevision

    def __init__(
        self, ctx: Context, history: History, release: Json, labels: dict[str, str]
    ) -> None:
        self._ctx, self._history, self.release, self._labels = ctx, history, release, labels

    async def begin(
        self, status: str, description: str, max_history: int, created: Iterable[ObjectId]
    ) -> None:
        """Write the pending record, which keeps every other Helm away from the release."""
        history, info, now = self._history, self.release["info"], self._ctx.now
        first = history.current and (await history.read(history.current))["info"].get(
            "first_deployed"
        )
        info |= {"first_deployed": first or now, "last_deployed": now}
        info |= {"status": status, "description": description}
        self.stored = await history.storage.write(
            self.release, self._labels, history.reused, created_annotation(created)
        )
        others = [each for each in history.revisions if each is not history.reused]
        excess = max(len(others) + 1 - max_history, 0) if max_history else 0
        for each in [each for each in reversed(others) if each is not history.current][:excess]:
            await history.storage.delete(each)
            others.remove(each)
        history.revisions, history.reused = [self.stored, *others], None

    def on_hook_result(self, hook: Hook, phase: str, started: str, completed: str) -> None:
        times = {"started_at": started, "completed_at": completed}
        for record in self.release.get("hooks") or ():
            named = (record.get("kind"), record.get("name", "")) == (hook.obj["kind"], hook.name)
            if named and hook.events == set(record["events"]):
                record["last_run"] = {key: at for key, at in times.items() if at} | {"phase": phase}
                record["delete_policies"] = record.get("delete_policies") or [
                    "before-hook-creation"
                ]

    async def end(self, status: str, description: str) -> None:
        history = self._history
        self.release["info"] |= {"status": status, "description": description}
        annotations: dict[str, str] | None = {} if status == "deployed" else None
        written = await history.storage.write(
            self.release, self.stored.labels, self.stored, annotations
        )
        self.stored.metadata = written.metadata
        if status != "deployed":
            return
        # In this order, a crash in between leaves two deployed revisions, and never none.
        earlier = history.revisions[1:]
        replaced = [each for each in earlier if each.status in ("deployed", "uninstalled")]
        for each in replaced or earlier[:1]:
            if each.status != "superseded":
                await history.storage.set_info(each, status="superseded")


def release_status(release: Json) -> ReleaseStatus:
    """Return what status shows of a record. Its values and manifest hold secrets."""
    chart = release["chart"]["metadata"]
    return ReleaseStatus(
        name=release["name"],
        namespace=release["namespace"],
        revision=release["version"],
        status=release["info"]["status"],
        chart=chart["name"],
        version=chart["version"],
        app_version=chart.get("appVersion", ""),
    )
