"""Reads other objects during one reconcile. Each read is tracked, and each secret is masked."""

from collections.abc import Mapping

from sealane.api.model import Json
from sealane.base.errors import TransientError
from sealane.base.key import Key
from sealane.base.redaction import Redactor, shorten
from sealane.kube.resources import CONFIG_MAPS, SECRETS, Resource
from sealane.runtime.manager import Manager
from sealane.runtime.secret_cache import Data

# These keys of a Secret are not secret, and masking them would garble ordinary messages.
_PUBLIC_KEYS = {"username", "known_hosts", "ca.crt", "caFile", "tls.crt"}


class MissingReference(TransientError):
    default_reason = "ReferenceNotFound"


class Reader:
    def __init__(self, mgr: Manager, key: Key) -> None:
        self.mgr, self.key = mgr, key
        self.redactor = Redactor()
        self.tracked: set[Key] = set()
        self.data_read: dict[Key, Data] = {}
        self.fallback: Mapping[Key, Data] = {}
        """Used in place of Secrets and ConfigMaps that have been deleted."""
        self.requeue_delay: float | None = None

    def track(self, key: Key) -> None:
        self.tracked.add(key)
        self.mgr.tracker.track(self.key, key)

    def requeue_after(self, seconds: float) -> None:
        """Ask for another reconcile within this time, however this one ends."""
        self.requeue_delay = (
            seconds if self.requeue_delay is None else min(self.requeue_delay, seconds)
        )

    def finish(self) -> None:
        """Stop tracking what earlier reconciles read and this one did not."""
        self.mgr.tracker.keep_only(self.key, set(self.tracked))

    def redact(self, text: str) -> str:
        """Mask secrets and shorten the text, for status, events and logs."""
        return shorten(self.redactor.redact(text))

    def get(self, key: Key) -> Json | None:
        """Return a cached object of one of our kinds."""
        self.track(key)
        return self.mgr.cache.get(key)

    async def find(self, resource: Resource, name: str, namespace: str = "") -> Data | None:
        """Return a Secret's or ConfigMap's data. The caller must mask the values that it uses."""
        key = Key(resource.kind, namespace or self.key.namespace, name)
        self.track(key)
        data = await self.mgr.secret_cache.read(resource, key)
        data = self.fallback.get(key) if data is None else data
        if data is not None:
            self.data_read[key] = data
        return data

    async def read_all(
        self,
        resource: Resource,
        name: str,
        field: str,
        namespace: str = "",
        *,
        optional: bool = False,
    ) -> Data:
        """Return every key of a Secret or ConfigMap that the spec names in `field`."""
        data = await self.find(resource, name, namespace)
        if data is None and not optional:
            raise self._missing(resource, name, field, namespace)
        if data and resource is SECRETS:
            self.redactor.add(*(value for key, value in data.items() if key not in _PUBLIC_KEYS))
        return data or {}

    async def value(
        self, resource: Resource, name: str, key: str, field: str, namespace: str = ""
    ) -> str:
        """Return one key of a Secret or ConfigMap that the spec names in `field`."""
        data = await self.find(resource, name, namespace)
        if data is None:
            raise self._missing(resource, name, field, namespace)
        if key not in data:
            has = ", ".join(sorted(data)[:10]) or "none"
            raise MissingReference(
                f"{field}: {resource.kind} {name} has no key {key}; add it, or use one of: {has}",
                blocked_by=Key(resource.kind, namespace or self.key.namespace, name),
            )
        if resource is not CONFIG_MAPS:
            self.redactor.add(data[key])
        return data[key]

    def _missing(self, resource: Resource, name: str, field: str, namespace: str) -> Exception:
        where = namespace or self.key.namespace
        return MissingReference(
            f"{field}: there is no {resource.kind} {name} in namespace {where}; create it",
            blocked_by=Key(resource.kind, where, name),
        )
