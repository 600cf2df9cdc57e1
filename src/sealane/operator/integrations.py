"""Starts the webhook receiver, the notifications and the state metrics."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from functools import partial

from sealane.base.errors import TerminalError
from sealane.base.metrics import result_counter
from sealane.operator.endpoints import addresses
from sealane.operator.metrics import StateGauges
from sealane.operator.notifications import RESULTS, Notifications, is_leader
from sealane.operator.settings import Settings
from sealane.operator.watched_secret import WatchedSecret
from sealane.operator.webhooks.dispatch import PushDispatcher
from sealane.operator.webhooks.receiver import Receiver
from sealane.operator.webhooks.server import Limits
from sealane.runtime.informer import Informer
from sealane.runtime.manager import Manager
from sealane.runtime.notifier import Notifier

log = logging.getLogger(__name__)


class Integrations:
    def __init__(self, mgr: Manager, settings: Settings, namespace: str) -> None:
        self._mgr, self._settings = mgr, settings
        self._secret = partial(WatchedSecret, mgr.client, namespace)
        self._pushes = PushDispatcher(mgr)
        self._flux: Notifier | None = None
        self._notifications: Notifications | None = None
        StateGauges(mgr)  # It registers itself.

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        """Serve the webhook receiver. A standby serves it too."""
        mgr, settings = self._mgr, self._settings
        if not addresses(settings.webhook_address):
            if settings.webhook_secret:
                log.warning("--webhook-secret has no effect: it needs --webhook-addr")
            yield
            return
        if not settings.webhook_secret:
            raise TerminalError(
                "--webhook-addr needs --webhook-secret, the name of a Secret in the operator's"
                " namespace whose key `token` signs pushes"
            )
        secret = self._secret(settings.webhook_secret, "--webhook-secret", ("token",))
        token = partial(secret.get, "token")
        receiver = Receiver(token, self._pushes.enqueue, mgr.metrics, Limits())
        async with receiver.serving(settings.webhook_address):
            mgr.tasks.spawn(secret.watch.run())
            mgr.tasks.spawn(self._pushes.run())
            yield

    def start_as_leader(self) -> None:
        mgr, settings = self._mgr, self._settings
        mgr.metrics.leader.set_function(partial(is_leader, mgr))
        if settings.events_address:
            count = result_counter(mgr.metrics.notifications, RESULTS, "flux")
            self._flux = Notifier(settings.events_address, mgr.clock, count)
            mgr.events.listeners.append(self._flux.notify)
            mgr.tasks.spawn(self._flux.run())
        if settings.notify_secret:
            secret = self._secret(settings.notify_secret, "--notify-secret", ("slack", "webhook"))
            self._notifications = Notifications(mgr, secret, settings.hub_name)
            self._notifications.start()

    def on_synced(self, informer: Informer) -> None:
        """Call this once a kind's cache has synced, before any of its objects is reconciled."""
        self._pushes.cached.add(informer.resource.kind)
        if self._notifications:
            self._notifications.watch(informer)

    async def flush(self, seconds: float) -> None:
        parts = (self._flux, self._notifications, self._pushes)
        await asyncio.gather(*(each.flush(seconds) for each in parts if each))
