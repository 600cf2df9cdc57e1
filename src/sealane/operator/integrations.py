"""What the operator tells the world outside the cluster, and hears from it."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator
from functools import partial

from sealane.base.errors import TerminalError
from sealane.base.metrics import tally
from sealane.operator.endpoints import addresses
from sealane.operator.metrics.flux import register_flux_gauges
from sealane.operator.metrics.state import StateGauges
from sealane.operator.notify.send import RESULTS, Notifications, leads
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
        self._followers = PushDispatcher(mgr)
        self._flux: Notifier | None = None
        self._notifications: Notifications | None = None
        register_flux_gauges(mgr)
        mgr.metrics.registry.register(StateGauges(mgr))

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        """For as long as the process lives, also as a standby."""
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
        receiver = Receiver(
            partial(secret.get, "token"), self._followers.tell, mgr.metrics, Limits()
        )
        async with receiver.serving(settings.webhook_address):
            mgr.tasks.spawn(secret.run())
            mgr.tasks.spawn(self._followers.run())
            yield

    def lead(self) -> None:
        mgr, settings = self._mgr, self._settings
        mgr.metrics.leader.set_function(partial(leads, mgr))
        if settings.events_address:
            count = tally(mgr.metrics.notifications, RESULTS, "flux")
            self._flux = Notifier(settings.events_address, mgr.clock, count)
            mgr.events.listeners.append(self._flux.notify)
            mgr.tasks.spawn(self._flux.run())
        if settings.notify_secret:
            secret = self._secret(settings.notify_secret, "--notify-secret", ("slack", "webhook"))
            self._notifications = Notifications(mgr, secret, settings.hub_name)
            self._notifications.start()

    def follow(self, informer: Informer) -> None:
        """Called once a kind's cache is full, before any pass over it."""
        self._followers.cached.add(informer.resource.kind)
        if self._notifications:
            self._notifications.follow(informer)

    async def flush(self, seconds: float) -> None:
        parts = (self._flux, self._notifications, self._followers)
        await asyncio.gather(*(each.flush(seconds) for each in parts if each))
