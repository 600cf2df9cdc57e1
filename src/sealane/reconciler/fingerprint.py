"""Fingerprints: keyed hashes of a run's inputs, so that status does not help to guess a secret."""

import base64
import contextlib
import hmac
import json
import secrets
from typing import Any

from sealane.base.errors import TerminalError
from sealane.kube.client import KubeClient
from sealane.kube.errors import Conflict
from sealane.kube.resources import SECRETS

KEY_SECRET = "sealane-fingerprint-key"
# Stored fingerprints must keep matching after an upgrade. An engine that gains an input leaves it
# out of `fingerprint_inputs` while it is unset. Any other change needs a new scheme beside this.
SCHEME = "v1"


class Fingerprints:
    def __init__(self, key: bytes) -> None:
        self._keyed = hmac.new(key, digestmod="sha256")

    @classmethod
    async def load(cls, client: KubeClient, namespace: str) -> "Fingerprints":
        """Read the key that all replicas share. The first replica to start creates it."""
        if not await client.find(SECRETS, namespace, KEY_SECRET):
            metadata = {"name": KEY_SECRET, "namespace": namespace}
            fresh = {"metadata": metadata, "stringData": {"key": secrets.token_hex(32)}}
            with contextlib.suppress(Conflict):
                await client.create(SECRETS, fresh | {"immutable": True})
        stored = await client.get(SECRETS, namespace, KEY_SECRET)
        key = base64.b64decode((stored.get("data") or {}).get("key", ""))
        if len(key) < 32:
            raise TerminalError(
                f"Secret {namespace}/{KEY_SECRET} needs 32 bytes or more under `key`; restore it, "
                "or delete it and every deployable will run once"
            )
        return cls(key)

    def of(self, owner: str, content: Any) -> str:
        """Hash `content`. `owner` is mixed in, or an author could guess at another's secret."""
        text = json.dumps([owner, content], sort_keys=True, separators=(",", ":"))
        keyed = self._keyed.copy()
        keyed.update(text.encode())
        return f"{SCHEME}:{keyed.hexdigest()[:32]}"
