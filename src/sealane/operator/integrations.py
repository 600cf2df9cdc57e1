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
from sealane.operator.watched_secret import OwnSecret
from sealane.operator.webhooks.dispatch import Followers
from sealane.operator.webhooks.receiver import Receiver
from sealane.operator.webhooks.server import Limits
from sealane.runtime.informer import Informer
from sealane.runtime.manager import Hub
from sealane.runtime.notifier import Notifier

log = logging.getLogger(__name__)


class Surroundings:
    def __init__(self, hub: Hub, settings: Settings, namespace: str) -> None:
        self._hub, self._settings = hub, settings
        self._secret = partial(OwnSecret, hub.client, namespace)
        self._followers = Followers(hub)
        self._flux: Notifier | None = None
        self._notifications: Notifications | None = None
        register_flux_gauges(hub)
        hub.metrics.registry.register(StateGauges(hub))

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[None]:
        """For as long as the process lives, also as a standby."""
        hub, settings = self._hub, self._settings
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
            partial(secret.get, "token"), self._followers.tell, hub.metrics, Limits()
        )
        async with receiver.serving(settings.webhook_address):
            hub.spawn(secret.run())
            hub.spawn(self._followers.run())
            yield

    def lead(self) -> None:
        hub, settings = self._hub, self._settings
        hub.metrics.leader.set_function(partial(leads, hub))
        if settings.events_address:
            count = tally(hub.metrics.notifications, RESULTS, "flux")
            self._flux = Notifier(settings.events_address, hub.clock, count)
            hub.events.listeners.append(self._flux.notify)
            hub.spawn(self._flux.run())
        if settings.notify_secret:
            secret = self._secret(settings.notify_secret, "--notify-secret", ("slack", "webhook"))
            self._notifications = Notifications(hub, secret, settings.hub_name)
            self._notifications.start()

    def follow(self, informer: Informer) -> None:
        """Called once a kind's cache is full, before any pass over it."""
        self._followers.cached.add(informer.resource.kind)
        if self._notifications:
            self._notifications.follow(informer)

    async def flush(self, seconds: float) -> None:
        parts = (self._flux, self._notifications, self._followers)
        await asyncio.gather(*(each.flush(seconds) for each in parts if each))
