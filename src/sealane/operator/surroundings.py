"""What the operator tells the world outside the cluster, and hears from it."""

import contextlib
from collections.abc import AsyncIterator

from sealane.operator.flux_metrics import FluxGauges
from sealane.operator.settings import Settings
from sealane.runtime.hub import Hub
from sealane.runtime.informer import Informer
from sealane.runtime.notifier import Notifier


class Surroundings:
    def __init__(self, hub: Hub, settings: Settings, namespace: str) -> None:
        self._hub, self._settings, self._namespace = hub, settings, namespace
        self._flux = Notifier(settings.events_address, hub.clock)
        hub.metrics.registry.register(FluxGauges(hub))

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        """For as long as the process lives, also as a standby."""
        yield

    def lead(self) -> None:
        if self._settings.events_address:
            self._hub.events.listeners.append(self._flux.notify)
            self._hub.spawn(self._flux.run())

    def follow(self, informer: Informer) -> None:
        """Called once a kind's cache is full, before any pass over it."""

    async def flush(self, seconds: float) -> None:
        await self._flux.flush(seconds)
