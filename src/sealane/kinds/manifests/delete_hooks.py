"""Keeps a set's PreDelete and PostDelete hooks in its status, for when its source is gone.

They are encrypted, because they may hold Secrets or substituted secret values.
"""

import base64
import json
import zlib
from collections.abc import Mapping, Sequence

from cryptography.fernet import Fernet, InvalidToken

from sealane.apply.hooks import Hook
from sealane.base.errors import TerminalError
from sealane.clusters.ownership import Owner
from sealane.kinds.manifests.hooks import DELETE_EVENTS, as_hook
from sealane.reconciler.fingerprint import Fingerprints

MAX_BYTES = 128 * 1024
SKIP_ANNOTATION = "sealane.dev/skip-delete-hooks"


class DeleteHooks:
    def __init__(self, fingerprints: Fingerprints, owner: Owner) -> None:
        key = fingerprints.of(f"{owner.annotation}/delete-hooks", None)[-32:]
        self._fernet = Fernet(base64.urlsafe_b64encode(key.encode()))

    def encrypt(self, hooks: Sequence[Hook]) -> dict[str, str]:
        """Return the value for `status.deleteHooks`."""
        stored = {}
        for event in DELETE_EVENTS:
            if found := [[hook.obj, hook.origin] for hook in hooks if event in hook.events]:
                packed = zlib.compress(json.dumps(found).encode())
                stored[event] = self._fernet.encrypt(packed).decode()
        if sum(map(len, stored.values())) > MAX_BYTES:
            raise TerminalError(
                f"the PreDelete and PostDelete hooks take more than {MAX_BYTES} bytes when "
                "compressed, which is more than status can record; move their data into an image"
            )
        return stored

    def decrypt(self, stored: Mapping[str, str]) -> dict[str, list[Hook]]:
        """Return the hooks of each event."""
        try:
            packed = {event: self._fernet.decrypt(text) for event, text in stored.items()}
        except InvalidToken:
            raise TerminalError(
                "status.deleteHooks cannot be decrypted, since the operator's fingerprint key has "
                f'changed; restore the key, or annotate the set with {SKIP_ANNOTATION}: "true"'
            ) from None
        return {
            event: [as_hook(obj, origin) for obj, origin in json.loads(zlib.decompress(data))]
            for event, data in packed.items()
        }
