"""Moves the logs that release 0.1.0 stored into RunLogs, in the background after each start."""

import logging

from sealane.api.kinds import RUN_LOG
from sealane.base.errors import SealaneError
from sealane.base.key import Key
from sealane.kube.resources import CONFIG_MAPS
from sealane.operator.crds import check_crd
from sealane.reconciler.runs.old_logs import deployable_of, move_old_log
from sealane.runtime.lease import LeadershipLost
from sealane.runtime.manager import Manager

log = logging.getLogger(__name__)

_RETRY_SECONDS = 30.0


class LogMigration:
    """Lists the metadata of ConfigMaps once, and then reads one log at a time."""

    def __init__(self, mgr: Manager) -> None:
        self._mgr, self._reported = mgr, ""
        self._left: set[Key] | None = None
        """The deployables whose logs are still in ConfigMaps. None until those are listed."""
        self.busy = False

    def start(self) -> None:
        """Start it. The deployables' caches must be synced first."""
        if self._mgr.cache.deployables.keys() & self._mgr.cache.informers.keys():
            self.busy = True
            self._mgr.tasks.spawn(self._run())

    async def _run(self) -> None:
        while True:
            self.busy = True
            try:
                await self._move_all()
            except SealaneError as error:
                self._report(f"cannot look for logs in ConfigMaps: {error}")
            except LeadershipLost:
                return
            finally:
                self.busy = False
            if self._left == set():
                return
            await self._mgr.clock.sleep(_RETRY_SECONDS)

    async def _move_all(self) -> None:
        mgr = self._mgr
        if self._left is None:
            if problem := await check_crd(mgr.client, RUN_LOG, mgr.namespaces):
                self._report(f"runs go ahead, but their output is not kept: {problem}")
                return
            self._left = await self._list()
        failures = []
        for key in sorted(self._left):
            # Another shard may still run the old release. Its objects stay listed, in case they
            # move to this shard.
            if (obj := mgr.cache.get(key)) and mgr.shard.selects(obj):
                try:
                    await move_old_log(mgr.client, obj)
                    self._left.remove(key)
                except SealaneError as error:
                    failures.append(f"the log of {key} is still in a ConfigMap: {error}")
        if failures:
            self._report(failures[0])

    async def _list(self) -> set[Key]:
        found: set[Key] = set()
        for namespace in self._mgr.namespaces or [""]:
            async for page in self._mgr.client.pages(CONFIG_MAPS, namespace, metadata_only=True):
                found.update(filter(None, map(deployable_of, page["items"])))
        return found

    def _report(self, problem: str) -> None:
        if problem != self._reported:
            log.warning("%s", problem)
        self._reported = problem
